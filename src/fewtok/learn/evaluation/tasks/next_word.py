"""How often the likeliest continuation is the next word, for rare words and for frequent ones."""

from collections import Counter
from collections.abc import Sequence

import regex

from fewtok.learn.evaluation.tasks.base import (
    Case,
    Task,
    complete,
    find_cases,
    percent,
    task_figure,
    texts_of,
)
from fewtok.learn.models.model import LanguageModel
from fewtok.learn.passages import Passages

# Counts in the training text, as in "Learn Your Tokens".
MAX_FOR_RARE, MIN_FOR_FREQUENT = 10, 46

WORD = regex.compile(r"[\p{L}\p{M}]+")
NEXT_WORD = regex.compile(r" ([\p{L}\p{M}]{1,40}+)(?=[^\p{L}\p{M}\p{N}])")

_BYTES_TO_COUNT = 64 << 20


def guesses_right(model: LanguageModel, cases: Sequence[Case]) -> list[bool]:
    """A guess counts only if the model also ends the word: "there" is no guess of "the"."""
    prompts = [case.prompt for case in cases]
    written = complete(model, prompts, lambda number, text: not f" {cases[number].answer}".startswith(text))
    matches = map(NEXT_WORD.match, written)
    return [match is not None and match[1] == case.answer for match, case in zip(matches, cases, strict=True)]


class NextWord(Task):
    figures = (
        task_figure("next_word_percent", "Next word"),
        task_figure("rare_word_percent", "Rare words"),
        task_figure("frequent_word_percent", "Frequent words"),
    )

    def __init__(self, held_out: Passages, train: Passages) -> None:
        self.words = find_cases(held_out, NEXT_WORD)
        seen = Counter(word for text in texts_of(train.head(_BYTES_TO_COUNT)) for word in WORD.findall(text))
        counts = [seen[case.answer] for case in self.words]
        self.groups = {
            "next_word_percent": list(range(len(counts))),
            "rare_word_percent": [n for n, count in enumerate(counts) if count <= MAX_FOR_RARE],
            "frequent_word_percent": [n for n, count in enumerate(counts) if count >= MIN_FOR_FREQUENT],
        }
        self.cases = {key: len(members) for key, members in self.groups.items()}

    def run(self, model: LanguageModel) -> dict[str, float | None]:
        right = guesses_right(model, self.words)
        return {key: percent([right[n] for n in members]) for key, members in self.groups.items()}
