"""Qualities that the records give: one for the document, one for each word, or one for each character."""

import json
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from fewtok.corpus import Document, fields, messages
from fewtok.counts.accumulator import Batch
from fewtok.domains.options import DomainOptions
from fewtok.domains.text.field_values import as_number, parsed
from fewtok.domains.text.rating import Rater
from fewtok.redaction.excerpts import quoted
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import warn

DEFAULT_FIELD = "quality"
WORDS_FIELD = "words"

_WORD = re.compile(r"\S+")
_PLAIN = {int, float, type(None)}


class BadValue(Exception):
    """A field that cannot be used. The message ends with its remedy, and lacks the place."""


@dataclass(eq=False)
class GivenQuality(Rater):
    names = ("quality",)
    weights = (1.0,)
    outcome = "the quality 0"

    options: DomainOptions
    scale: float | None  # if None, the first batch decides

    def __post_init__(self) -> None:
        super().__post_init__()
        self._field, self._missing = self.options.quality_field or DEFAULT_FIELD, self.options.missing_quality

    def key(self) -> Any:
        return [self._field, self.scale, self._missing]

    def calibrate(self, batches: Iterable[Batch]) -> None:
        if self.scale is None and (first := next((batch for batch in batches if len(batch.texts)), None)):
            self.scale = self._found_scale([*map(self._value, first.documents)])

    def terms(self, batch: Batch) -> Array:
        documents = batch.documents
        values = [self._value(document) for document in documents]
        if self.scale is None:
            self.scale = self._found_scale(values)
        # One number in range is the usual record, and costs no more than this.
        levels = np.array([value if type(value) is float else math.nan for value in values]) / self.scale
        quality = np.repeat(levels.clip(-1, 2).astype(np.float32), batch.texts.lengths)
        for row in np.flatnonzero(~((levels >= 0) & (levels <= 1))).tolist():
            part = quality[batch.texts.offsets[row] : batch.texts.offsets[row + 1]]
            try:
                part[:] = self._of_bytes(documents[row], values[row], batch.texts[row])
            except BadValue as fault:
                self.fault(documents[row], str(fault))
                part[:] = 0
        return quality[None]

    def _value(self, document: Document) -> float | Array | BadValue:
        """What the field holds, with NaN for an absent value."""
        value = fields.look_up(document.fields, self._field)
        if type(value) is float:
            return value
        if isinstance(value, np.ndarray | np.generic):
            value = value.tolist()
        elif isinstance(value, str):
            value = parsed(value)
        if not isinstance(value, list | tuple):
            number = as_number(value)
            return self._no_number(value) if number is None else number
        if set(map(type, value)) <= _PLAIN:
            try:
                return np.array(value, np.float64)
            except OverflowError:
                pass
        numbers = [as_number(item) for item in value]
        return self._no_number(value[numbers.index(None)]) if None in numbers else np.array(numbers)

    def _found_scale(self, values: list[float | Array | BadValue]) -> float:
        """From the first batch. Had another order found the other scale, that one would end in an error."""
        numbers = np.hstack([[], *(value for value in values if not isinstance(value, BadValue))])
        if 2 * np.count_nonzero(numbers > 10) <= np.count_nonzero(numbers > 0):
            return 1.0
        message = f"Most values of {self._field!r} are above 10, so it is read on a scale of 0 to 100."
        warn(f"{message} Give --quality-scale to state the scale.")
        return 100.0

    def _of_bytes(self, document: Document, value: float | Array | BadValue, text: Array) -> Array:
        if isinstance(value, BadValue):
            raise value
        if isinstance(value, float):
            return self._scaled(document, np.array([value]))
        value, ends = self._runs(document, value)
        by_character = np.repeat(self._scaled(document, value), np.diff(ends, prepend=0))
        is_first = text & 0xC0 != 0x80
        if np.count_nonzero(is_first) != len(by_character):
            raise BadValue(
                "the split rule's normalizer moves the text's characters; put the text in NFC first"
            )
        return by_character[np.cumsum(is_first) - 1]

    def _runs(self, document: Document, values: Array) -> tuple[Array, Array]:
        """The values that count, and the character at which each one's run ends.

        The space before a word is of its run, as it is of its piece.
        """
        text = document.text
        listed = _listed_ends(text, fields.look_up(document.fields, WORDS_FIELD), len(values))
        if listed is not None:
            ends = np.array(listed, np.int64)
            spelled = np.diff(ends, prepend=0) > 0  # OCR engines list empty words, with a confidence of -1
            values, ends = values[spelled], ends[spelled]
        elif len(values) == len(text):
            return values, np.arange(1, len(text) + 1)
        else:
            ends = np.array([word.end() for word in _WORD.finditer(text)], np.int64)
        if len(values) != len(ends):
            raise BadValue(
                f"{self._field!r} has {len(values):,} values, and the text has {len(ends):,} words and "
                f"{len(text):,} characters. Give one value for each word or each character, "
                f"or list the words that the values belong to in {WORDS_FIELD!r}"
            )
        if not len(ends):  # nothing but spaces, which no one misread
            return np.array([self.scale]), np.array([len(text)])
        ends[-1] = len(text)
        return values, ends

    def _scaled(self, document: Document, values: Array) -> Array:
        levels = values / self.scale
        if (outside := (levels < 0) | (levels > 1)).any():
            value = values[outside][0]
            remedy = (
                "Give the top of its scale in --quality-scale"
                if 0 < value < math.inf
                else "Mend it; null stands for an unknown quality"
            )
            raise BadValue(f"{self._field!r} holds {value:g}, outside 0 to {self.scale:g}. {remedy}")
        if (absent := np.isnan(levels)).any():
            if self._missing is None:
                raise self._absent(document)
            levels[absent] = self._missing
        return levels

    def _absent(self, document: Document) -> BadValue:
        default = "give a quality for such gaps in --missing-quality"
        if fields.look_up(document.fields, self._field) is not fields.MISSING:
            return BadValue(f"{self._field!r} holds null, NaN or nothing. Mend it, or {default}")
        return BadValue(
            f"there is no field {self._field!r} (found: {messages.quoted_names(document.fields) or 'none'}). "
            f"Name the field with the quality in --quality-field, score the text itself with "
            f"--quality-from social, or {default}"
        )

    def _no_number(self, value: Any) -> BadValue:
        return BadValue(
            f"{self._field!r} holds {quoted(value)}, not a number. "
            "Mend it, or name another field in --quality-field"
        )


def _listed_ends(text: str, words: Any, count: int) -> list[int] | None:
    """Where each of a record's own words ends, if it lists `count` of them and the text has them in order."""
    if isinstance(words, str):  # a table's cell
        with suppress(ValueError, RecursionError):
            words = json.loads(words)
    if not isinstance(words, list | tuple) or len(words) != count:
        return None
    ends, at = [], 0
    for word in words:
        if not isinstance(word, str) or (at := text.find(word := word.strip(), at)) < 0:
            return None
        at += len(word)
        ends.append(at)
    return ends
