"""Downstream tasks, which score a model beyond bits per byte. Every model gets the same cases."""

import codecs
import random
import statistics
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

import numpy as np
import regex
import torch

from fewtok.corpus import ReadOptions
from fewtok.corpus.encodings import utf8_rows
from fewtok.corpus.fields import look_up
from fewtok.corpus.messages import Remedies
from fewtok.learn.device import BYTES_PER_WEIGHT, mixed_precision
from fewtok.learn.models.head import greedy
from fewtok.learn.models.model import LanguageModel
from fewtok.learn.passages import Passages, as_corpus, micro_batches
from fewtok.measure.metric import Metric
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import short_bytes

MAX_CASES = 2_000
MIN_CONTEXT = 16  # characters

# Counts in the training text, as in "Learn Your Tokens".
_MAX_RARE_COUNT, _MIN_FREQUENT_COUNT = 10, 46

WORD = regex.compile(r"[\p{L}\p{M}]+")
NEXT_WORD = regex.compile(r" ([\p{L}\p{M}]{1,40}+)(?=[^\p{L}\p{M}\p{N}])")

_BYTES_TO_COUNT = 64 << 20

_TYPO_RATE = 0.2  # the share of words that are mistyped
_MIN_TYPO_LENGTH = 4

_BYTES_TO_SCORE = 100_000

# Written the English way. Zero has no exponent, and is left out.
_NUMBER = regex.compile(
    r" (?=[0,.]*[1-9])((?>[0-9]{1,18}(?:,[0-9]{3}){0,5}(?:\.[0-9]{1,18})?))(?![\p{L}\p{N}]|[,.]+[0-9])"
)
_UNFINISHED = regex.compile(r"(?: (?:[0-9][0-9,.]{0,24})?)?")

_GOOD, _BAD = "sentence_good", "sentence_bad"
_BLIMP_REMEDY = f"Give BLiMP's JSON Lines, or any records with the fields {_GOOD} and {_BAD}"
_TIE_BITS = 1e-4  # float32 sums of equal terms differ by less

_BYTES_TO_GENERATE = 1_000


def _metric(key: str, label: str, form: Callable[[float], str] = "{:.1f}%".format) -> Metric:
    return Metric(key, label, form, within="tasks")


class Task(ABC):
    metrics: tuple[Metric, ...]  # those that `run` returns
    cases: dict[str, int]  # the number of test cases, by metric

    @abstractmethod
    def run(self, model: LanguageModel) -> dict[str, float | None]:
        """A metric is None where it has no cases."""


class Case(NamedTuple):
    prompt: str
    answer: str


def _texts(passages: Passages) -> list[str]:
    return [text.decode(errors="replace") for text in passages.texts().to_bytes()]


def _utf8(texts: Sequence[str]) -> Ragged:
    return Ragged.of_bytes(text.encode() for text in texts)


def _percent(hits: Sequence[float]) -> float | None:
    return 100 * sum(hits) / len(hits) if hits else None


def _find_cases(passages: Passages, pattern: regex.Pattern[str]) -> list[Case]:
    """A fixed sample of the matches. The prompt stops before the space, where tokenizers cut too."""
    found = [
        match
        for text in _texts(passages.head(4 << 20))
        for match in pattern.finditer(text, MIN_CONTEXT)
        if not text[match.start() - 1].isspace()
    ]
    chosen = random.Random(0).sample(found, min(len(found), MAX_CASES))
    return [Case(match.string[: match.start()], match[1]) for match in chosen]


def _complete(model: LanguageModel, prompts: Sequence[str], enough: Callable[[int, str], bool]) -> list[str]:
    """Greedy continuations, each at least as long as `enough(number, text so far)` asks."""
    written = [""] * len(prompts)
    for numbers, group in micro_batches(_utf8(prompts), model.settings.pass_bytes):
        open_rows = {row: codecs.getincrementaldecoder("utf-8")("replace") for row in range(len(group))}
        for pieces in model.write(group, greedy):
            for row, decoder in list(open_rows.items()):
                number = int(numbers[row])
                written[number] += decoder.decode(pieces[row])
                if enough(number, written[number]):
                    del open_rows[row]
            if not open_rows:
                break
    return written


def _predicts_word(model: LanguageModel, cases: Sequence[Case]) -> list[bool]:
    """A guess counts only if the model also ends the word: "there" is no guess of "the"."""
    prompts = [case.prompt for case in cases]
    written = _complete(model, prompts, lambda number, text: not f" {cases[number].answer}".startswith(text))
    matches = map(NEXT_WORD.match, written)
    return [match is not None and match[1] == case.answer for match, case in zip(matches, cases, strict=True)]


class NextWord(Task):
    """Next-word accuracy under greedy decoding, overall and for rare and frequent words."""

    metrics = (
        _metric("next_word_percent", "Next word"),
        _metric("rare_word_percent", "Rare words"),
        _metric("frequent_word_percent", "Frequent words"),
    )

    def __init__(self, held_out: Passages, train: Passages) -> None:
        self.words = _find_cases(held_out, NEXT_WORD)
        seen = Counter(word for text in _texts(train.head(_BYTES_TO_COUNT)) for word in WORD.findall(text))
        counts = [seen[case.answer] for case in self.words]
        self.groups = {
            "next_word_percent": list(range(len(counts))),
            "rare_word_percent": [n for n, count in enumerate(counts) if count <= _MAX_RARE_COUNT],
            "frequent_word_percent": [n for n, count in enumerate(counts) if count >= _MIN_FREQUENT_COUNT],
        }
        self.cases = {key: len(members) for key, members in self.groups.items()}

    def run(self, model: LanguageModel) -> dict[str, float | None]:
        right = _predicts_word(model, self.words)
        return {key: _percent([right[n] for n in members]) for key, members in self.groups.items()}


def with_typos(text: str, rng: random.Random) -> str:
    """Some words lose an inner letter or have two swapped. None grows, so passages still fit."""

    def mistype(match: regex.Match[str]) -> str:
        word = match[0]
        if len(word) < _MIN_TYPO_LENGTH or rng.random() >= _TYPO_RATE:
            return word
        at = rng.randrange(1, len(word) - 2)
        return word[:at] + word[at + 1] + word[at] * rng.randrange(2) + word[at + 2 :]

    return WORD.sub(mistype, text)


class Typos(Task):
    """Robustness to typing mistakes, which no model was trained on."""

    metrics = (
        _metric("typo_next_word_percent", "Next word after typos"),
        _metric("typo_extra_bits_percent", "Bits added by typos", "{:+.1f}%".format),
    )

    def __init__(self, held_out: Passages, train: Passages) -> None:
        rng, texts = random.Random(0), _texts(held_out.head(_BYTES_TO_SCORE))
        self.clean, self.mistyped = _utf8(texts), _utf8([with_typos(text, rng) for text in texts])
        self.words = [
            Case(with_typos(case.prompt, rng), case.answer) for case in _find_cases(held_out, NEXT_WORD)
        ]
        self.cases = {"typo_next_word_percent": len(self.words)}

    def run(self, model: LanguageModel) -> dict[str, float | None]:
        clean, mistyped = float(model.bits(self.clean).sum()), float(model.bits(self.mistyped).sum())
        return {
            "typo_next_word_percent": _percent(_predicts_word(model, self.words)),
            "typo_extra_bits_percent": 100 * (mistyped / clean - 1) if clean else None,
        }


def _value(digits: str) -> Decimal:
    return Decimal(digits.replace(",", ""))


class Numbers(Task):
    """Where a number comes next: whether the model writes one, and how near it is."""

    metrics = (
        _metric("number_parse_percent", "Numbers parsed"),
        _metric("number_exponent_percent", "Right exponent"),
        _metric("number_median_error_percent", "Median error"),
    )

    def __init__(self, held_out: Passages, train: Passages) -> None:
        self.numbers = _find_cases(held_out, _NUMBER)
        self.cases = {"number_parse_percent": len(self.numbers)}

    def run(self, model: LanguageModel) -> dict[str, float | None]:
        prompts = [case.prompt for case in self.numbers]
        matches = [
            _NUMBER.match(text)
            for text in _complete(model, prompts, lambda _, t: not _UNFINISHED.fullmatch(t))
        ]
        pairs = [
            (_value(m[1]), _value(case.answer)) for m, case in zip(matches, self.numbers, strict=True) if m
        ]
        errors = [float(100 * abs(guess - truth) / truth) for guess, truth in pairs]
        return {
            "number_parse_percent": _percent([match is not None for match in matches]),
            "number_exponent_percent": _percent(
                [guess.adjusted() == truth.adjusted() for guess, truth in pairs]
            ),
            "number_median_error_percent": statistics.median(errors) if errors else None,
        }


class MinimalPairs(Task):
    """BLiMP (Warstadt et al., 2020): whether a model prefers the grammatical sentence of a minimal pair."""

    metrics = (_metric("blimp_percent", "BLiMP"),)

    def __init__(self, good: Sequence[str], bad: Sequence[str]) -> None:
        self.good, self.bad = (utf8_rows(sentences) for sentences in (good, bad))
        self.cases = {"blimp_percent": len(good)}

    @classmethod
    def read(cls, inputs: Any) -> "MinimalPairs":
        options = ReadOptions(text_field=_GOOD, remedies=Remedies.of_side_file(_BLIMP_REMEDY))
        documents = list(as_corpus(inputs, options).documents())
        if not documents:
            raise InputError(f"--blimp names no pairs. {_BLIMP_REMEDY}.")
        good, bad = [], []
        for document in documents:
            other = look_up(document.fields, _BAD)
            if not isinstance(other, str) or not other.strip():
                raise InputError(
                    f"{document.source}, line {document.line}: there is no {_BAD}. {_BLIMP_REMEDY}."
                )
            good.append(document.text.strip())
            bad.append(other.strip())
        return cls(good, bad)

    def run(self, model: LanguageModel) -> dict[str, float | None]:
        """A tie counts half."""
        margins = model.bits(self.bad) - model.bits(self.good)
        return {"blimp_percent": _percent(np.where(abs(margins) < _TIE_BITS, 0.5, margins > 0).tolist())}


def training_memory(model: LanguageModel, texts: Ragged) -> int:
    """Weights and optimizer, and what one pass over `texts` keeps for its backward pass.

    Counted from tensors, since a process's resident size remembers the models before.
    """
    kept: dict[int, int] = {}

    def keep(tensor: torch.Tensor) -> torch.Tensor:
        kept[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage().nbytes()
        return tensor.detach()

    with (
        torch.autograd.graph.saved_tensors_hooks(keep, lambda tensor: tensor),
        mixed_precision(model.device),
    ):
        features, targets, _ = model(texts)
        model.head.loss(features, targets)
    for weight in model.parameters():
        kept.pop(weight.untyped_storage().data_ptr(), None)
    return BYTES_PER_WEIGHT * model.parameter_count + sum(kept.values())


class Cost(Task):
    """The memory that training takes, and the speed of generating."""

    metrics = (
        _metric("generated_bytes_per_second", "Generating speed", lambda speed: f"{short_bytes(speed)}/s"),
        _metric("training_memory_bytes", "Training memory", short_bytes),
    )

    def __init__(self, held_out: Passages, train: Passages) -> None:
        self.train, self.cases = train, {}

    def run(self, model: LanguageModel) -> dict[str, float | None]:
        _, texts = next(
            micro_batches(self.train.head(model.settings.batch_bytes).texts(), model.settings.pass_bytes)
        )
        started = time.perf_counter()
        model.generate_bytes(size=_BYTES_TO_GENERATE, temperature=1)
        seconds = time.perf_counter() - started
        return {
            "training_memory_bytes": training_memory(model, texts),
            "generated_bytes_per_second": _BYTES_TO_GENERATE / seconds,
        }


# By the names that --task takes. Each is built from the held-out passages and the training passages.
TASKS: dict[str, type[NextWord | Numbers | Typos | Cost]] = {
    "next-word": NextWord,
    "numbers": Numbers,
    "typos": Typos,
    "cost": Cost,
}
