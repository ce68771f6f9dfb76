"""What common, middling and rare words cost in tokens."""

from collections import Counter
from itertools import accumulate, pairwise

import numpy as np
import regex

from fewtok.measure.bootstrap import ratio
from fewtok.runtime.arrays import Array
from fewtok.tokenizer.backends import AnyTokenizer

BANDS = ("common", "middling", "rare")

_COMMON_ONE_IN = 1_000
_NO_LETTER = regex.compile(r"[^\p{L}\p{M}]")
_LONGEST_WORD = 24  # a longer run of letters is data, or a clause in a script without spaces
_WORDS_PER_BAND = 500
_FEWEST_WORDS_PER_BAND = 8


class WordBands:
    """Some words of each band of each text. The first text samples the corpus, and the others its groups."""

    def __init__(self, texts: list[str]) -> None:
        counted = count_words(list(dict.fromkeys(texts)))
        numbers: dict[str, int] = {}
        entries = []
        for row, text in enumerate(texts):
            words, counts = counted[text]
            bands = np.where(counts > max(2, counts.sum() / _COMMON_ONE_IN), 0, np.where(counts > 1, 1, 2))
            share = max(_WORDS_PER_BAND // (len(texts) - 1 if row else 1), _FEWEST_WORDS_PER_BAND)
            for band in range(len(BANDS)):
                members = np.flatnonzero(bands == band)
                for i in members[:: len(members) // share or 1].tolist():
                    number = numbers.setdefault(words[i], len(numbers))
                    entries.append((number, row * len(BANDS) + band, counts[i]))
        self._words, self._size = list(numbers), len(texts) * len(BANDS)
        self._numbers, self._cells, self._counts = np.array(entries, np.int64).reshape(-1, 3).T

    def costs(self, tokenizer: AnyTokenizer, threads: int | None) -> dict[str, Array]:
        """For each band, the tokens per word in each text."""
        space = "" if tokenizer.adds_space else " "
        lengths = tokenizer.encode_batch([space + word for word in self._words], threads).lengths
        per_word = ratio(
            np.bincount(self._cells, self._counts * lengths[self._numbers], self._size),
            np.bincount(self._cells, self._counts, self._size),
        ).reshape(-1, len(BANDS))
        return {f"tokens_per_{band}_word": per_word[:, i] for i, band in enumerate(BANDS)}


def count_words(texts: list[str]) -> dict[str, tuple[list[str], Array]]:
    """For each text, its distinct words and their counts. The pattern sees each character once."""
    codes = np.frombuffer("".join(texts).encode("utf-32-le"), "<u4")
    table = np.zeros(codes.max(initial=0) + 1, "<u4")
    table[codes] = 1
    seen = np.flatnonzero(table)
    table[seen] = list(map(ord, _NO_LETTER.sub(" ", "".join(map(chr, seen.tolist())))))
    letters = table.take(codes).tobytes().decode("utf-32-le")
    counted = {}
    for text, (start, end) in zip(texts, pairwise(accumulate(map(len, texts), initial=0)), strict=True):
        counts = {w: n for w, n in Counter(letters[start:end].split()).items() if len(w) <= _LONGEST_WORD}
        counted[text] = list(counts), np.fromiter(counts.values(), np.int64, len(counts))
    return counted
