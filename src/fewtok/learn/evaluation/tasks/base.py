"""What tasks share: finding cases in held-out text, and letting a model continue them."""

import codecs
import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import NamedTuple

import regex

from fewtok.learn.models.head import greedy
from fewtok.learn.models.model import LanguageModel
from fewtok.learn.passages import Passages, passes
from fewtok.measure.metric import Metric
from fewtok.runtime.arrays import Ragged

MAX_CASES = 2_000
MIN_CONTEXT = 16  # characters


def task_figure(key: str, label: str, form: Callable[[float], str] = "{:.1f}%".format) -> Metric:
    return Metric(key, label, form, within="tasks")


class Task(ABC):
    figures: tuple[Metric, ...]  # how what `run` returns is shown
    cases: dict[str, int]  # how many stand behind a metric

    @abstractmethod
    def run(self, model: LanguageModel) -> dict[str, float | None]:
        """A metric is None where it has no cases."""


class Case(NamedTuple):
    prompt: str
    answer: str


def texts_of(passages: Passages) -> list[str]:
    return [text.decode(errors="replace") for text in passages.texts().to_bytes()]


def rows_of(texts: Sequence[str]) -> Ragged:
    return Ragged.of_bytes(text.encode() for text in texts)


def percent(hits: Sequence[float]) -> float | None:
    return 100 * sum(hits) / len(hits) if hits else None


def find_cases(passages: Passages, pattern: regex.Pattern[str]) -> list[Case]:
    """A fixed sample of the matches. The prompt stops before the space, where tokenizers cut too."""
    found = [
        match
        for text in texts_of(passages.head(4 << 20))
        for match in pattern.finditer(text, MIN_CONTEXT)
        if not text[match.start() - 1].isspace()
    ]
    chosen = random.Random(0).sample(found, min(len(found), MAX_CASES))
    return [Case(match.string[: match.start()], match[1]) for match in chosen]


def complete(model: LanguageModel, prompts: Sequence[str], enough: Callable[[int, str], bool]) -> list[str]:
    """Greedy continuations, each at least as long as `enough(number, text so far)` asks."""
    written = [""] * len(prompts)
    for numbers, group in passes(rows_of(prompts), model.settings.pass_bytes):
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
