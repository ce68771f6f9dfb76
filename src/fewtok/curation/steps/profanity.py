"""The step `profanity`: removing offensive text by a built-in model, a word list or the user's classifier."""

import importlib
import re
import sys
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import regex
from msgspec import Meta

from fewtok.corpus import expand
from fewtok.corpus.config_files import read_entries
from fewtok.curation.step import Account, Finding, Judge, Page, PositiveShare, Removal, Step
from fewtok.curation.text import UNSPACED_PATTERN
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.runtime.messages import reason_of

# From a document to a score from 0 to 1.
Classifier = Annotated[
    Callable[[str], float], Meta(description="a function; --classifier MODULE:FUNCTION names one")
]


@dataclass(frozen=True)
class ProfanityOptions:
    words: Path | None = None
    model: str | None = None  # a Hugging Face text classifier, by name or folder
    labels: tuple[str, ...] = ()  # those of its labels that mean offensive
    classifier: Classifier | None = None
    threshold: PositiveShare = 0.8  # at 0.5 the built-in model also takes pages on race, religion and sex
    # Of a document's characters, in passages that reach the threshold.
    max_share: Annotated[float, Meta(ge=0, lt=1, description="a number from 0 to below 1")] = 0.1

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.words, self.model, self.classifier)) > 1:
            raise InputError(
                "The profanity step takes one of a word list, a model and a classifier. Choose one."
            )


class Profanity(Step[ProfanityOptions]):
    """The user's function or model runs in the main process: it need not pickle, and is loaded once."""

    name = "profanity"
    description = "Removes documents of which too much is offensive."
    options_type = ProfanityOptions

    def __init__(self, options: ProfanityOptions) -> None:
        super().__init__(options)
        self._words = None if options.words is None else WordList(options.words)
        self._model = None if options.model is None else HubModel(options.model, options.labels)
        self._by_judge = options.model is not None or options.classifier is not None
        if not (self._words or self._by_judge):
            require("profanity_check", extra="curate", purpose="The profanity step")

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_model": None, "options": replace(self.options, classifier=None)}

    def examine(self, pages: Sequence[Page]) -> Iterator[Finding | None]:
        if self._by_judge:
            yield from [None] * len(pages)
            return
        judged = [
            self._words is not None or (page.kind == "prose" and page.language in ("en", "und"))
            for page in pages
        ]
        texts = [page.text if wanted else "" for page, wanted in zip(pages, judged, strict=True)]
        findings = _findings(texts, self._words or _built_in, self.options)
        for wanted, finding in zip(judged, findings, strict=True):
            yield finding if wanted else Finding(counts={"not_judged": 1})

    def judge(self) -> Judge:
        return _ClassifierJudge(self.options, self._model) if self._by_judge else _ProfanityJudge()


# Scoring a document passage by passage, since classifiers of offence learn from short comments.

Scorer = Callable[[Sequence[str]], Sequence[float]]

# From 150 to 400 characters: up to the end of a sentence or a line if there is one, or else of a word.
_PASSAGE = re.compile(r".{150,399}?[.!?。\n]|.{1,400}\Z|.{150,399}\s|.{400}", re.DOTALL)
_AT_ONCE = 4096


def offensive_shares(texts: Sequence[str], scorer: Scorer, threshold: float) -> Iterator[tuple[float, int]]:
    """For each text, the share of it in passages that reach the threshold, and where the first one starts."""
    passages = ((number, match) for number, text in enumerate(texts) for match in _PASSAGE.finditer(text))
    lengths, firsts = [0] * len(texts), dict[int, int]()
    while batch := list(islice(passages, _AT_ONCE)):
        for (number, match), score in zip(batch, scorer([match[0] for _, match in batch]), strict=True):
            if score >= threshold:
                lengths[number] += len(match[0])
                firsts.setdefault(number, match.start())
    for number, text in enumerate(texts):
        yield lengths[number] / max(1, len(text)), firsts.get(number, 0)


# The user's own words and phrases, in any language.

# In a script without spaces each letter stands alone, so that an entry is found inside a sentence.
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED_PATTERN}]+|\S")


class WordList:
    """Entries that match as whole words in any case. One that starts with # is a comment."""

    def __init__(self, path: Path) -> None:
        found = (_words(_bare(entry)) for source in expand(path) for entry in read_entries(source.path))
        self._entries = {words for words in found if words and words[0] != "#"}
        if not self._entries:
            raise InputError(f"The word list {path} is empty. Put a word or a phrase on each line.")
        self._lengths: defaultdict[str, set[int]] = defaultdict(set)  # of the entries, by their first word
        for words in self._entries:
            self._lengths[words[0]].add(len(words))

    def __call__(self, passages: Sequence[str]) -> list[float]:
        return [float(self._is_in(_words(passage))) for passage in passages]

    def _is_in(self, words: tuple[str, ...]) -> bool:
        return not self._lengths.keys().isdisjoint(words) and any(
            words[at : at + length] in self._entries
            for at, word in enumerate(words)
            for length in self._lengths.get(word, ())
        )


def _bare(entry: str) -> str:
    """Without a list's bullet, a comment after it, or the quotes that a spreadsheet puts around a cell."""
    return regex.sub(r"^[-*•]\s|\s#\s.*", "", entry.strip()).strip().strip('"')


def _words(text: str) -> tuple[str, ...]:
    return tuple(_WORD.findall(unicodedata.normalize("NFKC", text).casefold().replace("’", "'")))


# The user's own classifiers: a Python function, or a Hugging Face model.

_OFFENSIVE = re.compile(r"toxic|offens|hate|obscen|insult|threat|abus|profan|nsfw|unsafe", re.IGNORECASE)
_NEGATED = re.compile(r"no[nt]?[ _-]|no[nt](?:toxic|hate|offens|abus)|inoffens", re.IGNORECASE)
_BATCH = 32


def import_classifier(name: str) -> Callable[[str], float]:
    """The function that `--classifier MODULE:FUNCTION` names. It runs code, so no file may name one."""
    module, _, function = name.partition(":")
    if not (function.isidentifier() and all(part.isidentifier() for part in module.split("."))):
        raise InputError(f"--classifier is {name!r}; give MODULE:FUNCTION, such as my_filters:toxicity.")
    sys.path.append(folder := str(Path.cwd()))
    try:
        found = getattr(importlib.import_module(module), function)
    except Exception as error:
        raise InputError(
            f"--classifier {name} cannot be loaded ({type(error).__name__}: {error}). "
            "The module must be installed, or be in the current folder."
        ) from error
    finally:
        sys.path.remove(folder)
    if not callable(found):
        raise InputError(f"--classifier {name} is not a function. Name one that scores a text from 0 to 1.")
    return found


def checked_score(classifier: Any, page: Page) -> float:
    try:
        score = float(classifier(page.text))
    except Exception as error:
        problem = f"failed ({type(error).__name__}: {error})"
        raise _bad_score(page, problem) from error
    if not 0 <= score <= 1:
        raise _bad_score(page, f"gave {score}")
    return score


def _bad_score(page: Page, problem: str) -> InputError:
    return InputError(
        f"{page.source}, line {page.line}: the classifier {problem}. "
        "It must take a text and give a score from 0 to 1."
    )


class HubModel:
    """A text-classification model. It is read from safetensors, and none of its repository's code is run."""

    def __init__(self, name: str, labels: Sequence[str]) -> None:
        purpose = "A Hugging Face classifier"
        self._torch = require("torch", extra="classifier", purpose=purpose)
        transformers = require("transformers", extra="classifier", purpose=purpose)
        try:
            self._tokenizer = transformers.AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            self._model, loading = transformers.AutoModelForSequenceClassification.from_pretrained(
                name, trust_remote_code=False, use_safetensors=True, output_loading_info=True
            )
        except (OSError, ValueError) as error:
            raise InputError(
                f"The model {name} cannot be loaded ({reason_of(error)}). "
                "Give a text classifier with safetensors weights and no code of its own."
            ) from error
        if loading["missing_keys"]:
            raise InputError(f"The model {name} has no trained classifier. Give a text-classification model.")
        self._model.to("cuda" if self._torch.cuda.is_available() else "cpu").eval()
        config = self._model.config
        self._columns = _offensive_columns(name, config.id2label, labels)
        self._exclusive = config.num_labels > 1 and config.problem_type != "multi_label_classification"
        self._longest = min(
            self._tokenizer.model_max_length, 512, getattr(config, "max_position_embeddings", 512)
        )

    def __call__(self, passages: Sequence[str]) -> list[float]:
        scores: list[float] = []
        for start in range(0, len(passages), _BATCH):
            batch = list(passages[start : start + _BATCH])
            inputs = self._tokenizer(
                batch, padding=True, truncation=True, max_length=self._longest, return_tensors="pt"
            )
            with self._torch.inference_mode():
                logits = self._model(**inputs.to(self._model.device)).logits.float()
            if self._exclusive:
                scores += logits.softmax(1)[:, self._columns].sum(1).tolist()
            else:
                scores += logits.sigmoid()[:, self._columns].amax(1).tolist()
        return scores


def _offensive_columns(name: str, known: dict[int, str], wanted: Sequence[str]) -> list[int]:
    usual = [label for label in known.values() if _OFFENSIVE.search(label) and not _NEGATED.match(label)]
    chosen = {label.lower() for label in wanted or usual}
    columns = [column for column, label in known.items() if label.lower() in chosen]
    if not chosen or len(columns) < len(chosen):
        raise InputError(
            f"The labels of {name} are {', '.join(known.values())}. "
            "Name those that mean offensive in --set profanity.labels=NAME."
        )
    return columns


def _built_in(passages: Sequence[str]) -> Sequence[float]:
    import profanity_check

    return list(profanity_check.predict_prob(passages))


def _findings(texts: Sequence[str], scorer: Scorer, options: ProfanityOptions) -> list[Finding | None]:
    return [
        Finding(Removal("offensive", {"share": round(share, 2)}), at=at)
        if share > options.max_share
        else None
        for share, at in offensive_shares(texts, scorer, options.threshold)
    ]


class _ProfanityJudge(Judge):
    def account(self) -> Account:
        left = self.counts["not_judged"]
        summary = f"Not judged, being code or not English: {left:,}." if left else ""
        return Account(super().account().values, summary)


class _ClassifierJudge(Judge):
    def __init__(self, options: ProfanityOptions, model: HubModel | None) -> None:
        super().__init__()
        self._options, self._model = options, model

    def decide(self, pages: Sequence[Page], findings: Sequence[Finding | None]) -> Sequence[Removal | None]:
        if self._model:
            return super().decide(pages, _findings([page.text for page in pages], self._model, self._options))
        scores = [checked_score(self._options.classifier, page) for page in pages]
        return [
            Removal("classifier", {"score": round(score, 3)}) if score >= self._options.threshold else None
            for score in scores
        ]
