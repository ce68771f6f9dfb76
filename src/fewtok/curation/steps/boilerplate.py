"""The step `boilerplate`: dropping the menus, notices and footers that recur on the pages of a site.

Lines are counted in the main process, a batch ahead of the workers. So the corpus is read once, and the
result depends on the reading order alone.
"""

import functools
import re
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, pairwise
from typing import Annotated

import numpy as np
from msgspec import Meta

from fewtok.corpus.encodings import utf8_rows
from fewtok.corpus.fields import texts_at
from fewtok.curation.code_detection import form_of
from fewtok.curation.step import Account, Finding, Judge, Mebibytes, Page, Removal, Share, Step
from fewtok.curation.text import MULTIPLIER, SEED
from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import Pointer, Word, advance, folded_product, pointer, signed
from fewtok.runtime.kernels import kernel, subroutine

# Inside a page, recurring lines must be this many or this long together. Headings recur too.
MIN_RUN_LINES, MIN_RUN_CHARACTERS = 3, 40

_HOST = re.compile(r"(?:[\w+.-]+://)?(?:[^/?#@]*@)?(?:www\.)?([^/?#\s]*)", re.IGNORECASE)
# A line that may belong to a program, a table or Markdown's structure.
_MAYBE_CODE = re.compile(r"\t| {4}|\s*+(?:[a-z#/@<>$}\])|`]|.*?(?:[_=]|\w\(|[{}(\[;\\]\s*+$))")


@dataclass(frozen=True)
class BoilerplateOptions:
    min_pages: Annotated[int, Meta(ge=2, description="a whole number, 2 or more")] = 5
    min_share: Share = 0.25  # of the site's pages so far
    field: str | None = None  # that holds a page's address or site
    memory_mib: Mebibytes = 64


class Boilerplate(Step[BoilerplateOptions]):
    name = "boilerplate"
    description = "Lines that recur on many pages of one site, such as menus and footers, are dropped."
    options_type = BoilerplateOptions

    def examine_one(self, page: Page) -> Finding | None:
        if not page.preview:
            return None
        lines = page.text.split("\n")
        numbers = _unfenced(lines, page.preview) if "```" in page.text else page.preview
        if not (dropped := [number for run in _runs(lines, numbers) for number in _droppable(lines, run)]):
            return None
        edges = pairwise([-1, *dropped, len(lines)])
        kept = [lines[before + 1 : after] for before, after in edges if after > before + 1]
        text = "\n".join(chain.from_iterable(part for part in kept if any(map(str.strip, part)))).strip(
            "\r\n"
        )
        page.known_form = form_of(text, page.source, page.fields)  # by what it says, without the menus
        if page.known_form == "code":
            return None
        if not text:
            return Finding(Removal("only-boilerplate"))
        return Finding(text=text, counts={"lines": len(dropped)}, at=sum(map(len, lines[: dropped[0]])))

    def judge(self) -> Judge:
        return _BoilerplateJudge(self.options)


def _unfenced(lines: Sequence[str], numbers: Sequence[int]) -> list[int]:
    fences = list(accumulate(line.lstrip().startswith("```") for line in lines))
    return [number for number in numbers if fences[number] % 2 == 0]


def _runs(lines: Sequence[str], numbers: Sequence[int]) -> list[list[int]]:
    """The numbers, parted wherever a line that is not blank comes between two."""
    runs: list[list[int]] = []
    last = -1
    for number in numbers:
        if not runs or (number > last + 1 and any(map(str.strip, lines[last + 1 : number]))):
            runs.append([])
        runs[-1].append(last := number)
    return runs


def _droppable(lines: Sequence[str], run: Sequence[int]) -> list[int]:
    plain = [number for number in run if not _may_be_code(lines[number])]
    if len(plain) >= MIN_RUN_LINES or sum(len(lines[number]) for number in plain) >= MIN_RUN_CHARACTERS:
        return plain
    before, after = range(run[0] - 1, -1, -1), range(run[-1] + 1, len(lines))
    is_inside = all(any(lines[number].strip() for number in side) for side in (before, after))
    return [] if is_inside else plain


@functools.lru_cache(maxsize=1024)
def _may_be_code(line: str) -> bool:
    return bool(_MAYBE_CODE.match(line))


class _BoilerplateJudge(Judge):
    def __init__(self, options: BoilerplateOptions) -> None:
        super().__init__()
        self._options = options
        self._counts: LineCounts | None = None  # made for the first page with a site

    def preview(self, pages: Sequence[Page]) -> Sequence[list[int] | None] | None:
        """For each page that has a site, the numbers of its recurring lines."""
        sites = {at: site for at, page in enumerate(pages) if (site := self._site(page))}
        if not sites:
            return None
        options = self._options
        self._counts = self._counts or LineCounts(options.memory_mib << 20)
        texts = [pages[at].text for at in sites]
        found = self._counts.add(list(sites.values()), texts, options.min_pages, options.min_share)
        return list(map(dict(zip(sites, found, strict=True)).get, range(len(pages))))

    def account(self) -> Account:
        pages, lines = self._counts.pages if self._counts else 0, self.counts["lines"]
        summary = f"Dropped {lines:,} lines of the {pages:,} documents that have a site."
        return Account({"with_site": pages, "lines": lines}, summary if pages else "")

    def _site(self, page: Page) -> str | None:
        """None for a chat or several fields too, whose instructions recur on purpose."""
        fields, paths = page.fields, page.text_fields
        if name := self._options.field:
            address: object = texts_at(fields, [name]).joined
        else:
            nested = fields.get("metadata") or fields.get("meta")
            address = fields.get("url") or (nested.get("url") if isinstance(nested, dict) else None)
        if not isinstance(address, str) or not (host := _HOST.match(address)):
            return None
        is_one_text = not paths or fields.get(paths[0]) is page.text
        return host[1].lower() if is_one_text or len(texts_at(fields, paths).by_place) == 1 else None


# Counting the pages of each site that hold each line, in a fixed amount of memory.

WAYS = 4
MIN_NEW_SHARE = 0.1  # a page with less that its site has not shown before is a copy, and is not counted

_KEY, _PAGES, _LAST = range(3)
_SLOT = 3


class LineCounts:
    """A hash table in which a new line takes the place of the stalest of those that were seen once."""

    def __init__(self, size: int) -> None:
        self._table = np.zeros((max(1, size // (8 * _SLOT * WAYS)), WAYS * _SLOT), np.int64)
        self.pages = 0

    def add(
        self, sites: Sequence[str], texts: Sequence[str], min_pages: int, min_share: float
    ) -> list[list[int]]:
        """Count the pages, and then give the numbers of each one's lines that recur so often."""
        rows = utf8_rows(f"{site}\n{text}\n" for site, text in zip(sites, texts, strict=True))
        keys = np.empty(np.count_nonzero(rows.values == 10), np.int64)
        sizes, recurs, firsts = (
            np.empty_like(keys),
            np.zeros(len(keys), bool),
            np.zeros(len(rows) + 1, np.int64),
        )
        _hash_lines(rows.values, rows.offsets, keys, sizes, firsts)
        _count(keys, sizes, firsts, self._table, self.pages, min_pages, float(min_share), recurs)
        self.pages += len(texts)
        places = np.flatnonzero(recurs)
        ends = np.searchsorted(places, firsts)
        numbers = (places - np.repeat(firsts[:-1] + 1, np.diff(ends))).tolist()
        return [numbers[start:end] for start, end in zip(ends[:-1].tolist(), ends[1:].tolist(), strict=True)]


@kernel
def _hash_lines(text: Array, offsets: Array, keys: Array, sizes: Array, firsts: Array) -> None:
    """A row's first line is its site, whose key goes into those of the others. White space is left out."""
    line = 0
    for row in range(len(offsets) - 1):
        start: Word = SEED
        key, size = start, 0
        for byte in text[offsets[row] : offsets[row + 1]]:
            if byte > 32:
                key, size = key * np.uint64(257) + np.uint64(byte), size + 1
            elif byte == 10:
                key = folded_product(key, MULTIPLIER)
                keys[line], sizes[line] = signed(key), size
                start = key if line == firsts[row] else start
                key, size, line = start, 0, line + 1
        firsts[row + 1] = line


@subroutine
def _slot(table: Pointer, buckets: int, key: int) -> Pointer:
    """The key's slot, or else the weakest of its bucket."""
    weakest = first = (
        WAYS * _SLOT * signed((np.uint64(key) >> np.uint64(32)) * np.uint64(buckets) >> np.uint64(32))
    )
    for at in range(first, first + WAYS * _SLOT, _SLOT):
        if table[at + _KEY] == key:
            return advance(table, at)
        pages, least = table[at + _PAGES], table[weakest + _PAGES]
        if pages < least or (pages == least and table[at + _LAST] < table[weakest + _LAST]):
            weakest = at
    return advance(table, weakest)


@subroutine
def _pages(table: Pointer, buckets: int, key: int) -> int:
    slot = _slot(table, buckets, key)
    return signed(slot[_PAGES]) if slot[_KEY] == key else 0


@kernel
def _count(
    keys: Array,
    sizes: Array,
    firsts: Array,
    counts: Array,
    earlier: int,
    min_pages: int,
    min_share: float,
    recurs: Array,
) -> None:
    table, buckets = pointer(counts), len(counts)
    for row in range(len(firsts) - 1):
        first, end, page = firsts[row], firsts[row + 1], earlier + row + 1
        total = new = 0
        for line in range(first + 1, end):
            total += sizes[line]
            new += sizes[line] if sizes[line] and not _pages(table, buckets, keys[line]) else 0
        for line in range(first, end if new >= MIN_NEW_SHARE * total else first):
            if sizes[line]:
                slot = _slot(table, buckets, keys[line])
                if slot[_KEY] == keys[line]:
                    slot[_PAGES] += slot[_LAST] != page
                    slot[_LAST] = page
                elif slot[_PAGES] > 1:  # as in Misra-Gries, so that sites which are long past make room
                    slot[_PAGES] -= 1
                else:
                    slot[_KEY], slot[_PAGES], slot[_LAST] = keys[line], 1, page
    for row in range(len(firsts) - 1):
        first, pages = firsts[row], _pages(table, buckets, keys[firsts[row]])
        needed = max(min_pages, min_share * pages)
        for line in range(first + 1, firsts[row + 1] if pages >= min_pages else first):
            recurs[line] = sizes[line] > 0 and _pages(table, buckets, keys[line]) >= needed
