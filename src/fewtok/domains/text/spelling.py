"""How near each piece's word is to a word of a dictionary, by exact edit distance."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence

import numpy as np
import regex

from fewtok.corpus import Corpus, ReadOptions
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.intrinsics import Pointer, Word, advance, count_ones, pointer
from fewtok.runtime.kernels import expanded, kernel
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule

DECAY = 0.5
# A dictionary that is derived from the corpus holds its commonest words.
MIN_COUNT, MAX_WORDS = 5, 30_000
MAX_WORD_LENGTH = 64  # characters, one for each bit of a machine word

_CODE_POINTS = 0x110000
_NONE, _ONE = np.uint64(0), np.uint64(1)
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
    common = [
        word for word, total in totals.items() if total >= MIN_COUNT and 0 < len(word) <= MAX_WORD_LENGTH
    ]
    return set(sorted(common, key=lambda word: (-totals[word], word))[:MAX_WORDS])


def read_dictionary(path: str, split: SplitRule) -> set[str]:
    """The first word of each line, cut as the corpus is: `didn't` makes `didn` and `t` correct."""
    words: set[str] = set()
    for document in Corpus(path, options=ReadOptions(encoding="auto", format="text")).documents():
        entries = _ENTRY.findall(document.text.replace("\r", "\n"))
        pieces, _ = split.cut(Ragged.of_bytes(entry.encode() for entry in entries))
        words.update(word_of(piece.decode()) for piece in pieces.to_bytes())
    if not (words := {word for word in words if 0 < len(word) <= MAX_WORD_LENGTH}):
        raise InputError(f"The dictionary {path} holds no words. Give a text file with a word on each line.")
    return words


def spelling_scores(words: Sequence[str], dictionary: Collection[str], workers: Workers) -> Array:
    """exp(-DECAY d) for each word, where d is the least edit distance over the longer word's length."""
    unknown = sorted({word for word in words if word and word not in dictionary})
    distances = dict.fromkeys(unknown, 1.0)  # a run of letters that is too long is near no word
    short = [word for word in unknown if len(word) <= MAX_WORD_LENGTH]
    rows = max(1, _PAIRS_PER_CALL // max(1, len(dictionary)))
    groups = [short[start : start + rows] for start in range(0, len(short), rows)]
    with progress.task("Spelling", len(groups)) as task:
        for done, least in enumerate(workers.stream(Dictionary(dictionary).distances, groups)):
            distances.update(zip(groups[done], least.tolist(), strict=True))
            task.update(done + 1)
        task.status = f"{len(unknown):,} distinct words are not among {len(dictionary):,} correct ones"
    return np.exp(-DECAY * np.array([distances.get(word, 0.0) for word in words]))


class Dictionary:
    """Entries and words have from 1 to MAX_WORD_LENGTH characters."""

    def __init__(self, entries: Iterable[str]) -> None:
        self._entries, self._signatures = _coded(sorted(entries, key=len))
        self._first_of_length = np.searchsorted(self._entries.lengths, np.arange(MAX_WORD_LENGTH + 2))

    def distances(self, words: Sequence[str]) -> Array:
        """For each word, the least of edits over the longer one's length; 1 if there is no entry."""
        coded, signatures = _coded(words)
        least, places = np.ones(len(words)), np.zeros(_CODE_POINTS, np.uint64)
        entries = self._entries.values, self._entries.offsets, self._signatures, self._first_of_length
        _search(coded.values, coded.offsets, signatures, *entries, places, least)
        return least


def _coded(words: Sequence[str]) -> tuple[Ragged, Array]:
    lengths = np.fromiter(map(len, words), np.int64, len(words))
    if len(words) and not 1 <= lengths.min() <= lengths.max() <= MAX_WORD_LENGTH:
        raise ValueError(f"a word must have 1 to {MAX_WORD_LENGTH} characters")
    coded = Ragged(np.frombuffer("".join(words).encode("utf-32-le"), "<u4").copy(), offsets_of(lengths))
    signatures = np.zeros(len(words), np.uint64)
    _sign(coded.values, coded.offsets, signatures)
    return coded, signatures


@kernel
def _sign(values: Array, offsets: Array, signatures: Array) -> None:
    """Characters fall into 32 classes. The low bits mark those that a word has, the high ones twice."""
    for word in range(len(signatures)):
        for at in range(offsets[word], offsets[word + 1]):
            bit = _ONE << np.uint64(values[at] & 31)
            signatures[word] |= bit | (signatures[word] & bit) << np.uint64(32)


@expanded
def _edits(places: Pointer, length: int, entry: Pointer, entry_length: int) -> int:
    """Myers's bit-parallel Levenshtein distance. `places[c]` marks where the word has the character c."""
    rising, falling, last, edits = ~_NONE, _NONE, _ONE << np.uint64(length - 1), length
    for at in range(entry_length):
        equal: Word = places[entry[at]] | falling
        level = (((equal & rising) + rising) ^ rising) | equal
        more, fewer = falling | ~(level | rising), level & rising
        edits += ((more & last) != _NONE) - ((fewer & last) != _NONE)
        more = more << _ONE | _ONE
        rising, falling = fewer << _ONE | ~(level | more), level & more
    return edits


@kernel
def _search(
    values: Array,
    offsets: Array,
    signatures: Array,
    entry_values: Array,
    entry_offsets: Array,
    entry_signatures: Array,
    first_of_length: Array,
    places: Array,
    least: Array,
) -> None:
    """Entries of near lengths come first. Each character that only one side has costs an edit, which rules
    out most entries at a glance.
    """
    theirs, letters = pointer(entry_signatures), pointer(entry_values)
    for word in range(len(least)):
        start, length, ours = offsets[word], offsets[word + 1] - offsets[word], signatures[word]
        for at in range(length):
            places[values[start + at]] |= _ONE << np.uint64(at)
        best, best_over = 1, 1
        for step in range(2 * MAX_WORD_LENGTH):
            other = length + (step + 1) // 2 if step % 2 else length - step // 2
            if not 1 <= other <= MAX_WORD_LENGTH:
                continue
            over = max(length, other)
            most = (best * over - 1) // best_over  # edits that would be nearer than the best
            for entry in range(first_of_length[other], first_of_length[other + 1]):
                if most < abs(other - length):
                    break
                only_ours, only_theirs = count_ones(ours & ~theirs[entry]), count_ones(theirs[entry] & ~ours)
                if max(only_ours + over - length, only_theirs + over - other) <= most:
                    spelling = advance(letters, entry_offsets[entry])
                    edits = _edits(pointer(places), length, spelling, other)
                    if edits <= most:
                        best, best_over, most = edits, over, edits - 1
        least[word] = best / best_over
        for at in range(length):
            places[values[start + at]] = _NONE
