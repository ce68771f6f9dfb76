"""The measures taken on the sample: round trips, the cost of rare words, and passages to show."""

import numpy as np

from fewtok.measure.compare.sample import Passage
from fewtok.measure.compare.tally import Tally
from fewtok.measure.compare.word_bands import WordBands
from fewtok.redaction.quotes import redact
from fewtok.runtime.arrays import Array
from fewtok.tokenizer.alphabet import Alphabet

_SHOWN_CHARACTERS = 280
_SHOWN_EVENTS = 60


class Probes:
    """Prepared once from the sample, then run on each tokenizer."""

    def __init__(self, rows: list[list[Passage]], alphabet: Alphabet) -> None:
        self.rows = rows
        self._passages = {passage.key: passage for row in rows for passage in row}
        texts = [" ".join(passage.text for passage in row) for row in rows]
        self._words = WordBands(texts) if alphabet.is_bytes else None

    def measure(self, tally: Tally, threads: int | None) -> dict[str, Array]:
        """One value per row of the sample, for each metric."""
        ids = tally.tokenizer.encode_batch([passage.text for passage in self._passages.values()], threads)
        kept = {
            key: tally.round_trips(passage.quote, ids[i], passage.source, passage.line)
            for i, (key, passage) in enumerate(self._passages.items())
        }
        round_trips = np.array([100 * sum(kept[p.key] for p in row) / len(row) for row in self.rows])
        costs = self._words.costs(tally.tokenizer, threads) if self._words else {}
        return {"round_trip_percent": round_trips, **costs}


def excerpt(passage: Passage, alphabet: Alphabet) -> str:
    """The start of a passage, short enough to read side by side."""
    if alphabet.name == "market":
        return passage.text[:_SHOWN_EVENTS]
    text = passage.quote.redacted()
    text = text.strip("\r\n") or text
    if len(text) <= _SHOWN_CHARACTERS:
        return text
    ends = (text.rfind(mark, _SHOWN_CHARACTERS // 2, _SHOWN_CHARACTERS) for mark in "\n ")
    return redact(text[: next((end for end in ends if end > 0), _SHOWN_CHARACTERS)])
