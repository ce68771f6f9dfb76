"""The measures taken on the sample: round trips, the cost of rare words, and passages to show."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
import regex

from fewtok.measure.resample import ratio
from fewtok.measure.sample import Passage
from fewtok.measure.tally import Tally
from fewtok.runtime.arrays import Array
from fewtok.tokenizer.foreign import AnyTokenizer, Kind

BANDS = ("common", "middling", "rare")

_COMMON_ONE_IN = 1_000
# A run of more than 24 letters is data, or a clause in a script without spaces, and is passed over.
_WORD = regex.compile(r"(?<![\p{L}\p{M}])[\p{L}\p{M}]{1,24}+(?![\p{L}\p{M}])")
_WORDS_PER_BAND = 500
_FEWEST_WORDS_PER_BAND = 8
_SHOWN_CHARACTERS = 280


@dataclass(frozen=True)
class _Words:
    """Words picked for each row and band; entry i is `distinct[index[i]]`, seen `weights[i]` times."""

    distinct: list[str]
    index: Array
    cells: Array  # row * len(BANDS) + band
    weights: Array


class Probes:
    """Prepared once from the sample, then run on each tokenizer."""

    def __init__(self, rows: list[list[Passage]]) -> None:
        self.rows = rows
        self._passages = {passage.key: passage for row in rows for passage in row}
        self._words = self._pick_words()

    def measure(self, tally: Tally, threads: int | None) -> dict[str, Array]:
        """One value per row of the sample, for each metric."""
        tokenizer, words = tally.tokenizer, self._words
        ids = tokenizer.encode_batch([passage.text for passage in self._passages.values()], threads)
        kept = {
            key: tally.round_trips(passage.text, ids[i], passage.source, passage.line)
            for i, (key, passage) in enumerate(self._passages.items())
        }
        round_trips = np.array([100 * sum(kept[p.key] for p in row) / len(row) for row in self.rows])
        space = "" if tokenizer.adds_space else " "
        lengths = tokenizer.encode_batch([space + word for word in words.distinct], threads).lengths
        cells = len(self.rows) * len(BANDS)
        per_word = ratio(
            np.bincount(words.cells, words.weights * lengths[words.index], cells),
            np.bincount(words.cells, words.weights, cells),
        ).reshape(-1, len(BANDS))
        by_band = {f"tokens_per_{band}_word": per_word[:, i] for i, band in enumerate(BANDS)}
        return {"round_trip_percent": round_trips, **by_band}

    def _pick_words(self) -> _Words:
        found = {key: _WORD.findall(passage.text) for key, passage in self._passages.items()}
        numbers: dict[str, int] = {}
        entries = []
        for row, passages in enumerate(self.rows):
            counts: Counter[str] = Counter()
            for passage in passages:
                counts.update(found[passage.key])
            common = max(2, counts.total() / _COMMON_ONE_IN)
            bands: list[list[str]] = [[], [], []]
            for word, count in counts.items():
                bands[0 if count > common else 1 if count > 1 else 2].append(word)
            share = _WORDS_PER_BAND // (len(self.rows) - 1 if row else 1)
            for band, words in enumerate(bands):
                for word in words[:: len(words) // max(share, _FEWEST_WORDS_PER_BAND) or 1]:
                    number = numbers.setdefault(word, len(numbers))
                    entries.append((number, row * len(BANDS) + band, counts[word]))
        return _Words(list(numbers), *np.array(entries, np.int64).reshape(-1, 3).T)


def excerpt(passage: Passage) -> str:
    """The start of a passage, short enough to read side by side."""
    text = passage.text.strip("\r\n") or passage.text
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    ends = (text.rfind(mark, _SHOWN_CHARACTERS // 2, _SHOWN_CHARACTERS) for mark in "\n ")
    return text[: next((end for end in ends if end > 0), _SHOWN_CHARACTERS)]


def cut(tokenizer: AnyTokenizer, text: str) -> list[dict[str, Any]]:
    """The tokens of a text, to show. Those that share a character are joined into one piece."""
    vocabulary = tokenizer.vocabulary
    pieces: list[list[Any]] = []
    for token in tokenizer.encode_batch([text], 1).values.tolist():
        spelling = vocabulary.tokens[token].tobytes()
        if pieces and spelling and spelling[0] & 0xC0 == 0x80:
            pieces[-1][0] += spelling
            pieces[-1][1] += 1
        else:
            pieces.append([spelling, 1, Kind(vocabulary.kinds[token]).name.lower()])
    return [{"text": data.decode(errors="replace"), "tokens": n, "kind": kind} for data, n, kind in pieces]
