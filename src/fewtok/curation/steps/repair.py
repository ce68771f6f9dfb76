"""The step `repair`: undoing mojibake, dropping control codes, and removing what is beyond repair."""

import functools
import re
import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from fewtok.corpus.encodings import utf8_rows
from fewtok.curation.step import Account, Finding, Judge, Page, Removal, Share, Step
from fewtok.curation.text import read_character
from fewtok.runtime.arrays import Array
from fewtok.runtime.imports import require
from fewtok.runtime.intrinsics import signed
from fewtok.runtime.kernels import kernel

# A terminal's colour codes; a character that a backspace strikes over; any other control code.
_CONTROLS = re.compile(
    r"\x1b\[[0-9;?]{0,32}[A-Za-z]|[^\n\x08]\x08(?=\S)|[\x00-\x08\x0e-\x1f\x7f-\x84\x86-\x9f\ufeff]"
)
_C1 = re.compile(r"[\x80-\x9f]")
_FAULTS = {"mojibake": "mojibake", "controls": "control codes", "nfc": "characters not in NFC"}


@dataclass(frozen=True)
class RepairOptions:
    mojibake: bool = True
    controls: bool = True
    nfc: bool = False
    max_lost: Share = 0.05  # of the characters, those that may be U+FFFD


class Repair(Step[RepairOptions]):
    name = "repair"
    description = "Text that was decoded with the wrong encoding is restored, and control codes are dropped."
    options_type = RepairOptions

    def __init__(self, options: RepairOptions) -> None:
        super().__init__(options)
        if options.mojibake:
            _fix_encoding("")

    def examine(self, pages: Sequence[Page]) -> Iterator[Finding | None]:
        for page, found in zip(pages, damage_counts([page.text for page in pages]).tolist(), strict=True):
            yield self._repair(page, *found) if any(found) or self.options.nfc else None

    def judge(self) -> Judge:
        return _RepairJudge()

    def _repair(self, page: Page, misread: int, controls: int, lost: int) -> Finding | None:
        counts: dict[str, int] = {}
        text, at = page.text, 0
        stages = {
            "mojibake": self.options.mojibake and (misread or controls) and _without_mojibake,
            "controls": self.options.controls and controls and page.kind != "code" and _without_controls,
            "nfc": self.options.nfc and _composed,
        }
        for fault, repair in stages.items():
            if repair and (repaired := repair(text)) != text:
                at = at if counts else _first_difference(text, repaired)
                text, counts[fault] = repaired, 1
        if not text:
            return Finding(Removal("only-control-codes"), text=text)
        if lost and (share := text.count("\ufffd") / len(text)) > self.options.max_lost:
            details = {"value": round(share, 4), "limit": self.options.max_lost}
            return Finding(Removal("unreadable", details), text=text)  # a sound document may have such a part
        return Finding(text=text, counts=counts, at=at) if counts else None


def _fix_encoding(text: str) -> str:
    return str(require("ftfy", extra="curate", purpose="Repairing text").fix_encoding(text))


def _without_mojibake(text: str) -> str:
    """Line by line, since a page may be pieced together from sound and misread parts."""
    lines = text.split("\n")
    misread = damage_counts(lines)[:, MISREAD].tolist()
    pairs = zip(lines, misread, strict=True)
    return "\n".join(_fix_encoding(line) if found or _C1.search(line) else line for line, found in pairs)


def _without_controls(text: str) -> str:
    return _CONTROLS.sub("", text)


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


def _first_difference(one: str, other: str) -> int:
    return next((at for at, (a, b) in enumerate(zip(one, other, strict=False)) if a != b), len(other))


class _RepairJudge(Judge):
    def account(self) -> Account:
        counts = {fault: self.counts[fault] for fault in _FAULTS if self.counts[fault]}
        found = ", ".join(f"{_FAULTS[fault]} in {count:,}" for fault, count in counts.items())
        return Account({"counts": counts}, f"Mended {found}." if found else "")


# A fast pre-filter, so that only damaged text goes through ftfy.

# The code pages that ftfy can undo, of those in which UTF-8 gets misread.
CODE_PAGES = (
    "latin-1", "cp1252", "cp1251", "cp1250", "cp1253", "cp1254", "cp1257", "iso-8859-2", "mac-roman", "cp437",
)  # fmt: skip
MISREAD, CONTROLS, LOST = range(3)

_LAST = 0xFFFF
_TWO, _THREE, _FOLLOWS = range(3)


def damage_counts(texts: Sequence[str]) -> Array:
    """For each text: runs that would be UTF-8 in one of CODE_PAGES, control characters, and U+FFFD."""
    rows = utf8_rows(texts)
    found = np.zeros((len(rows), 3), np.int64)
    _count(rows.values, rows.offsets, _roles(), found)
    return found


@functools.cache
def _roles() -> Array:
    """For each character, the code pages in which its byte starts a sequence of two or more, or follows."""
    roles = np.zeros((_LAST + 1, 3), np.uint16)
    for bit, name in enumerate(CODE_PAGES):
        for byte in range(0x80, 0xF5):
            code = ord(bytes([byte]).decode(name, "ignore") or chr(byte))
            if byte not in (0xC0, 0xC1):
                roles[code, _FOLLOWS if byte < 0xC0 else _TWO if byte < 0xE0 else _THREE] |= 1 << bit
    return roles


@kernel
def _count(text: Array, offsets: Array, roles: Array, found: Array) -> None:
    for row in range(len(found)):
        at, end = offsets[row], offsets[row + 1]
        one_short = two_short = previous = 0  # the code pages in which a sequence lacks so many bytes
        while at < end:
            code, at = read_character(text, at)
            if 32 <= code < 127 and previous < 128:
                continue
            role = min(code, _LAST)
            follows = signed(roles[role, _FOLLOWS])
            # The second byte of "à" is a no-break space, which often arrives as a plain one.
            found[row, MISREAD] += (one_short & follows != 0) or (previous == ord("Ã") and code == 32)
            one_short = signed(roles[role, _TWO]) | two_short & follows
            two_short, previous = signed(roles[role, _THREE]), code
            is_control = (code < 32 and not 9 <= code <= 13) or 127 <= code < 160 or code == 0xFEFF
            found[row, CONTROLS] += is_control
            found[row, LOST] += code == 0xFFFD
