"""How near each piece's word is to a word of a dictionary."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import regex

from fewtok.corpus import Corpus, ReadOptions
from fewtok.domains.text.nearest import LONGEST_WORD, Dictionary
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule

DECAY = 0.5
# A dictionary that is derived from the corpus holds its commonest words.
MIN_COUNT, MAX_WORDS = 5, 30_000

_PAIRS_PER_CALL = 1 << 26
_LETTERS = regex.compile(r"\p{L}(?:.*[\p{L}\p{M}])?", regex.DOTALL)
# Hunspell puts flags after a slash, and a list of frequencies has a second column.
_ENTRY = re.compile(r'^[ \t"]*([^\s/,;#"]+)', re.MULTILINE)


def word_of(piece: str) -> str:
    """From the first letter to the last, without case; empty if there is no letter."""
    letters = _LETTERS.search(piece)
    return letters[0].casefold() if letters else ""


def common_words(words: Sequence[str], counts: Iterable[int]) -> set[str]:
    totals: Counter[str] = Counter()
    for word, count in zip(words, counts, strict=True):
        totals[word] += count
    common = [word for word, total in totals.items() if total >= MIN_COUNT and 0 < len(word) <= LONGEST_WORD]
    return set(sorted(common, key=lambda word: (-totals[word], word))[:MAX_WORDS])


def read_dictionary(path: str, split: SplitRule) -> set[str]:
    """The first word of each line, cut as the corpus is: `didn't` makes `didn` and `t` correct."""
    words: set[str] = set()
    for document in Corpus(path, options=ReadOptions(encoding="auto", format="text")).documents():
        entries = _ENTRY.findall(document.text.replace("\r", "\n"))
        pieces, _ = split.cut(Ragged.of_bytes(entry.encode() for entry in entries))
        words.update(word_of(piece.decode()) for piece in pieces.to_bytes())
    if not (words := {word for word in words if 0 < len(word) <= LONGEST_WORD}):
        raise InputError(f"The dictionary {path} holds no words. Give a text file with a word on each line.")
    return words


def spelling_scores(words: Sequence[str], dictionary: Collection[str], workers: Workers) -> Array:
    """exp(-DECAY d) for each word, where d is the least edit distance over the longer word's length."""
    unknown = sorted({word for word in words if word and word not in dictionary})
    distances = dict.fromkeys(unknown, 1.0)  # a run of letters that is too long is near no word
    short = [word for word in unknown if len(word) <= LONGEST_WORD]
    rows = max(1, _PAIRS_PER_CALL // max(1, len(dictionary)))
    groups = [short[start : start + rows] for start in range(0, len(short), rows)]
    with progress.task("Spelling", len(groups)) as task:
        for done, least in enumerate(workers.stream(Dictionary(dictionary).distances, groups)):
            distances.update(zip(groups[done], least.tolist(), strict=True))
            task.update(done + 1)
        task.status = f"{len(unknown):,} distinct words are not among {len(dictionary):,} correct ones"
    return np.exp(-DECAY * np.array([distances.get(word, 0.0) for word in words]))
