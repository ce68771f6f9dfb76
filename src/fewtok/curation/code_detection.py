"""Telling code from prose, and running prose from text that is laid out by hand."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from fewtok.corpus.encodings import to_utf8
from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import Pointer, pointer
from fewtok.runtime.kernels import inline, kernel, subroutine

SAMPLE_CHARACTERS = 1 << 15
MAX_CODE_LINE = 160  # bytes, as all widths here
MIN_INDENTED_LINE = 30  # shorter ones are a web page's menus as often as not
WRAP_WIDTHS = (50, 100)

PATH_FIELDS = ("path", "file_path", "filepath", "file_name", "filename", "file", "max_stars_repo_path")
CODE_SUFFIXES = frozenset(
    "asm bash bat c cc cjs clj cmake cpp cs css cu cxx dart el erl ex exs f90 go groovy h hh hpp hs java jl "  # noqa: SIM905
    "js jsx kt lisp lua mjs ml mm nim php pl pm proto ps1 py pyi pyx r rb rs scala scm scss sh sol sql swift "
    "tcl tf toml ts tsx vb vue yaml yml zig zsh".split()
)


class Layout(NamedTuple):
    """Bytes in lines of each sort, without their indentation."""

    total: int
    statements: int  # lines that look like a program's
    comments: int
    fragments: int  # other short, indented lines, such as `end` and `return`
    indented: int
    wrapped: int  # lines of a fixed width that break off inside a sentence

    @property
    def is_code(self) -> bool:
        rest = self.total - self.statements - self.comments
        return 0 < self.statements >= rest / 2 and rest - self.fragments <= 0.4 * self.total

    @property
    def is_laid_out(self) -> bool:
        """Manuals, dictionaries, verse and mail, in which a line is not a paragraph."""
        return 10 * self.statements > self.total or 4 * (self.indented + self.wrapped) > self.total


def form_of(text: str, source: str = "", fields: Mapping[str, Any] | None = None) -> str:
    """It is "code" if a file's name in the record or the input's name says so, or its lines do.

    Otherwise it is "laid-out" or "running" prose.
    """
    named = any(map(_names_code, filter(None, (source, *map((fields or {}).get, PATH_FIELDS)))))
    if named or text.startswith(("#!/", "<?php")) or (layout := layout_of(text)).is_code:
        return "code"
    return "laid-out" if layout.is_laid_out else "running"


def _names_code(path: Any) -> bool:
    """An address does not count: what a server made of index.php is a page."""
    if not isinstance(path, str) or "." not in path or "://" in path:
        return False
    return path.rpartition(".")[2].lower() in CODE_SUFFIXES


def layout_of(text: str) -> Layout:
    return Layout(*_measure(np.frombuffer(to_utf8(text[:SAMPLE_CHARACTERS]) + b"\n\n\n", np.uint8)))


@inline
def _is_name(byte: int) -> bool:
    return (ord("a") <= byte | 32 <= ord("z")) | (byte == ord("_"))


@subroutine
def _is_statement(text: Pointer, first: int, last: int, indented: bool) -> bool:
    head, tail, size = text[first], text[last], last + 1 - first
    found = tail == ord("{") or tail == ord("}") or tail == ord("(") or tail == ord("[")
    found |= tail == ord("\\") and text[last - 1] == ord(" ")
    found |= head == ord("#") and (text[first + 1] == ord("!") or _is_name(text[first + 1])) and size < 40
    found |= tail == ord(";") and (size < 40 or not _is_name(text[last - 1]))
    found |= tail == ord(",") and indented and (size < 30 or not _is_name(text[last - 1]))
    for at in range(first + 1, last):
        before, byte, after = text[at - 1], text[at], text[at + 1]
        found |= (byte == ord("(")) & _is_name(before)
        found |= (byte == ord("_")) & _is_name(before) & _is_name(after) & (before != byte)
        found |= (byte == ord("=")) & (before != byte) & (after != byte)
        found |= (byte == ord("$")) & (_is_name(after) | (after == ord("{")) | (after == ord("(")))
        found |= (byte == ord(".")) & (tail == ord(";")) & _is_name(before) & _is_name(after)
        found |= (byte == after) & ((byte == ord("&")) | (byte == ord("|"))) & (before == ord(" "))
        found |= (byte == after) & (byte == ord(":")) & _is_name(before) & _is_name(text[at + 2])
    return found


@kernel
def _measure(text: Array) -> tuple[int, int, int, int, int, int]:
    """`text` ends with three line feeds, so that looking a little ahead is safe."""
    total = statements = comments = fragments = indented = wrapped = start = 0
    in_comment = in_docstring = False
    while start < len(text) - 3:
        end = start
        while text[end] != 10:
            end += 1
        first, last = start, end - 1
        while first < end and text[first] <= 32:
            first += 1
        while last > first and text[last] <= 32:
            last -= 1
        size = last + 1 - first
        total += size
        if size and end - start <= MAX_CODE_LINE:
            head, second, tail = text[first], text[first + 1], text[last]
            is_indented = first > start + 1 or text[start] == 9
            in_comment |= head == ord("/") and second == ord("*")
            comment = in_comment or in_docstring or head == ord("#") or head == second == ord("/")
            for at in range(first, last + 1):
                if text[at] == ord("*") and text[at + 1] == ord("/"):
                    in_comment = False
                if text[at] == text[at + 1] == text[at + 2] == ord('"') != text[at + 3]:
                    comment, in_docstring = True, not in_docstring
            statement = _is_statement(pointer(text), first, last, is_indented)
            statements += size * statement
            comments += size * (comment and not statement)
            fragments += size * (is_indented and size < MIN_INDENTED_LINE and not (comment or statement))
            indented += size * (is_indented and size >= MIN_INDENTED_LINE)
            goes_on = text[end + 1] != 10 and text[end + 1] != 13 and (_is_name(tail) or tail == ord(","))
            wrapped += size * (goes_on and WRAP_WIDTHS[0] <= last + 1 - start <= WRAP_WIDTHS[1])
        start = end + 1
    return total, statements, comments, fragments, indented, wrapped
