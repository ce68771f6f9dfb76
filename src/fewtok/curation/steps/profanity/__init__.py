"""Offensive text, by a built-in model, a word list, or the user's own classifier."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from fewtok.curation.step import Account, Finding, Judge, Page, Removal, Step
from fewtok.curation.steps.profanity.classifiers import HubModel, checked_score
from fewtok.curation.steps.profanity.passages import Scorer, offences
from fewtok.curation.steps.profanity.word_list import WordList
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require


@dataclass(frozen=True)
class ProfanityOptions:
    words: Path | None = None
    model: str | None = None  # a Hugging Face text classifier, by name or folder
    labels: tuple[str, ...] = ()  # those of its labels that mean offensive
    classifier: Callable[[str], float] | None = None  # from a document to a score from 0 to 1
    threshold: float = 0.8  # at 0.5 the built-in model also takes pages on race, religion and sex
    max_share: float = 0.1  # of a document's characters, in passages that reach the threshold

    def __post_init__(self) -> None:
        if sum(each is not None for each in (self.words, self.model, self.classifier)) > 1:
            raise InputError(
                "The profanity step takes one of a word list, a model and a classifier. Choose one."
            )
        if self.classifier is not None and not callable(self.classifier):
            raise InputError(
                "profanity.classifier must be a function. Name it in --classifier MODULE:FUNCTION."
            )
        if not 0 < self.threshold <= 1:
            raise InputError(f"profanity.threshold is {self.threshold}; give a score above 0 and up to 1.")
        if not 0 <= self.max_share < 1:
            raise InputError(f"profanity.max-share is {self.max_share}; give a share from 0 to below 1.")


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
        return _Classifying(self.options, self._model) if self._by_judge else _EnglishOnly()


def _built_in(passages: Sequence[str]) -> Sequence[float]:
    import profanity_check

    return list(profanity_check.predict_prob(passages))


def _findings(texts: Sequence[str], scorer: Scorer, options: ProfanityOptions) -> list[Finding | None]:
    return [
        Finding(Removal("offensive", {"share": round(share, 2)}), at=at)
        if share > options.max_share
        else None
        for share, at in offences(texts, scorer, options.threshold)
    ]


class _EnglishOnly(Judge):
    def account(self) -> Account:
        left = self.counts["not_judged"]
        summary = f"Not judged, being code or not English: {left:,}." if left else ""
        return Account(super().account().values, summary)


class _Classifying(Judge):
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
