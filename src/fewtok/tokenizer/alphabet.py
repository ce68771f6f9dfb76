"""Base alphabets: bytes, DNA bases or market symbols. Each is spelled as text, so documents are too."""

import builtins
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise
from typing import Any

import numpy as np

from fewtok.corpus import to_utf8
from fewtok.runtime import json_files
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError

NAMES = ("bytes", "dna", "market")
BASES = b"ACGTN"
UNKNOWN_BASE = BASES.index(b"N")
GAP_MARKS = "-.*?="  # what sequence files write for a base that is missing or not given

# Market symbols are spelled as CJK ideographs: the longest run of visible characters of one UTF-8 width
# that no normalisation changes.
_FIRST_EVENT, MAX_EVENTS, _EVENT_BYTES = 0x4E00, 20_902, 3
_NO_BASE = 255


def _base_table() -> bytes:
    table = bytearray([_NO_BASE] * 256)
    for byte in range(128):
        letter = chr(byte).upper().replace("U", "T")
        if letter.isalpha() or letter in GAP_MARKS:
            table[byte] = BASES.index(ord(letter if letter in "ACGT" else "N"))
    return bytes(table)


_BASE_OF_BYTE = _base_table()
_LETTER_OF_BASE = BASES.ljust(256, b"N")


class NotInAlphabet(InputError):
    """Text with a character that spells no symbol of the alphabet."""


@dataclass(frozen=True)
class Alphabet:
    """Make one with `bytes`, `dna` or `market`. `settings` is JSON that says what a market symbol means."""

    name: str
    size: int
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False, repr=False)

    @classmethod
    def bytes(cls) -> "Alphabet":
        return cls("bytes", 256)

    @classmethod
    def dna(cls) -> "Alphabet":
        """A, C, G, T and N are 0 to 4. Case is ignored, U is T, and other letters and gap marks are N."""
        return cls("dna", len(BASES))

    @classmethod
    def market(cls, size: int, settings: Mapping[str, Any]) -> "Alphabet":
        if type(size) is not int or not 2 <= size <= MAX_EVENTS:
            raise InputError(f"A market alphabet has 2 to {MAX_EVENTS:,} symbols, not {size!r}.")
        try:
            # Through JSON now, so that an alphabet equals its saved copy.
            return cls("market", size, json_files.parse(json.dumps(dict(settings), allow_nan=False)))
        except (TypeError, ValueError, RecursionError) as error:
            raise InputError(f"The settings of a market alphabet must be plain JSON: {error}.") from None

    def __str__(self) -> str:
        return {"bytes": "text", "dna": "DNA", "market": "market events"}[self.name]

    def to_json(self) -> dict[str, Any]:
        extras = {"size": self.size, "settings": self.settings} if self.name == "market" else {}
        return {"type": self.name} | extras

    @classmethod
    def from_json(cls, saved: Mapping[str, Any]) -> "Alphabet":
        name = saved.get("type")
        if name not in NAMES:
            raise InputError(f"There is no alphabet {name!r}; it must be one of {', '.join(NAMES)}.")
        if name != "market":
            return cls.dna() if name == "dna" else cls.bytes()
        if not isinstance(saved.get("settings"), dict):
            raise InputError('The market alphabet lacks its "settings".')
        return cls.market(saved.get("size", 0), saved["settings"])

    @property
    def is_bytes(self) -> bool:
        return self.name == "bytes"

    @property
    def domain(self) -> str:
        return "text" if self.is_bytes else self.name

    @property
    def unit(self) -> str:
        """The name of one symbol, for messages."""
        return {"bytes": "byte", "dna": "base", "market": "symbol"}[self.name]

    @property
    def width(self) -> int:
        """The bytes that spell one symbol."""
        return _EVENT_BYTES if self.name == "market" else 1

    @property
    def dtype(self) -> np.dtype:
        return np.min_scalar_type(self.size - 1)

    def checked(self, symbols: Array | Sequence[int]) -> Array:
        """`symbols` in the alphabet's own integer type, if all of them belong to it."""
        values = np.asarray(symbols)
        if self.is_bytes and values.dtype == np.uint8:
            return values
        if values.size and (values.dtype.kind not in "iu" or values.min() < 0 or values.max() >= self.size):
            raise InputError(
                f"Symbols of {self} are whole numbers from 0 to {self.size - 1:,}, and these are not. "
                "Give the alphabet that they were made with."
            )
        return values.astype(self.dtype, copy=False)

    def with_tokens(self, *parts: Ragged | None) -> Ragged:
        """A vocabulary: each symbol alone, and then the rows of the parts."""
        singles = Ragged(np.arange(self.size), np.arange(self.size + 1))
        return Ragged.joined([singles, *(part for part in parts if part is not None)], self.dtype)

    def spell(self, symbols: Array | Sequence[int]) -> builtins.bytes:
        values = self.checked(symbols)
        if self.name == "market":
            return (values.astype("<u2") + _FIRST_EVENT).tobytes().decode("utf-16-le").encode()
        return values.tobytes().translate(_LETTER_OF_BASE if self.name == "dna" else None)

    def symbols(self, text: str | builtins.bytes) -> Array:
        """The symbols that a text spells. Raises `NotInAlphabet` at a character that spells none."""
        data = to_utf8(text)
        if self.is_bytes:
            return np.frombuffer(data, np.uint8)
        if self.name == "dna":
            values = np.frombuffer(data.translate(_BASE_OF_BYTE), np.uint8)
        else:
            points = np.frombuffer(data.decode(errors="replace").encode("utf-32-le"), "<u4")
            values = points - np.uint32(_FIRST_EVENT)  # a lower character wraps round to a high number
        if values.max(initial=0) >= self.size:
            raise self._not_in_alphabet(data.decode(errors="replace"), int(np.argmax(values >= self.size)))
        return values.astype(self.dtype, copy=False)

    def respell(self, text: builtins.bytes) -> builtins.bytes:
        """A text as decoding gives it back: DNA in the letters ACGTN."""
        if self.name == "dna" and _NO_BASE not in (bases := text.translate(_BASE_OF_BYTE)):
            return bases.translate(_LETTER_OF_BASE)
        return self.spell(self.symbols(text))

    def shown(self, spelling: builtins.bytes) -> builtins.bytes:
        """A token's spelling for people. Market symbols are shown by number, as 17+4203."""
        if self.name != "market":
            return spelling
        return "+".join(map(str, self.symbols(spelling).tolist())).encode()

    def spell_rows(self, rows: Ragged) -> Ragged:
        """Rows of symbols as rows of bytes."""
        if self.is_bytes:
            return Ragged(self.checked(rows.values), rows.offsets)
        return Ragged(np.frombuffer(self.spell(rows.values), np.uint8), rows.offsets * self.width)

    def symbol_rows(self, texts: Ragged) -> Ragged:
        """Rows of bytes as rows of symbols. A fault is reported with its row."""
        if self.is_bytes:
            return texts
        start, end = texts.offsets[0], texts.offsets[-1]
        offsets, leftover = np.divmod(texts.offsets - start, self.width)
        try:
            if not leftover.any():
                return Ragged(self.symbols(texts.values[start:end].tobytes()), offsets)
        except NotInAlphabet:
            pass
        for number, text in enumerate(texts.to_bytes()):
            try:
                self.symbols(text)
            except NotInAlphabet as error:
                raise error if len(texts) == 1 else NotInAlphabet(f"Text {number:,}: {error}") from None
        raise AssertionError("rows that are each whole symbols join to whole symbols")

    def _not_in_alphabet(self, text: str, place: int) -> NotInAlphabet:
        remedy = {
            "dna": "a base. Give FASTQ, FASTA or BAM, or one sequence without a header or spaces",
            "market": "a market symbol. Give the file of events or bars, which is read with the saved bins",
        }[self.name]
        return NotInAlphabet(f"Character {place + 1:,}, {text[place]!r}, is not {remedy}.")


BYTES = Alphabet.bytes()


def _byte_characters() -> str:
    visible = {*range(0x21, 0x7F), *range(0xA1, 0xAD), *range(0xAE, 0x100)}
    stand_ins = count(0x100)
    return "".join(chr(byte if byte in visible else next(stand_ins)) for byte in range(256))


# GPT-2's byte alphabet: one visible character per byte, which is how Hugging Face spells tokens.
BYTE_CHARACTERS = _byte_characters()


def to_byte_characters(tokens: Ragged) -> list[str]:
    units = np.frombuffer(BYTE_CHARACTERS.encode("utf-16-le"), "<u2")
    text = units[tokens.values].tobytes().decode("utf-16-le")
    return [text[start:end] for start, end in pairwise(tokens.offsets.tolist())]
