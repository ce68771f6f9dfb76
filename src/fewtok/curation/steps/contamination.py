"""The step `contamination`: decontamination, which removes documents that hold a benchmark's items."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from msgspec import Meta

from fewtok.corpus import Corpus, Document, ReadOptions, Source, expand, fields, messages
from fewtok.corpus.messages import NoTextField, Remedies
from fewtok.curation.step import Account, Finding, Judge, Listing, Page, Removal, Step
from fewtok.curation.text import NUMBER, Letters, letters_of, run_hashes
from fewtok.runtime.arrays import Array, gather, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.kernels import kernel

_NAMED_ITEMS = 20  # in one removal's details


@dataclass(frozen=True)
class ContaminationOptions:
    benchmarks: tuple[Path, ...] = ()
    fields: tuple[str, ...] = ()  # those that hold an item's text; found by their names if none is given
    min_overlap: Annotated[float, Meta(ge=0.2, le=1, description="a number from 0.2 to 1")] = 0.5
    variants: Literal["remove", "keep"] = "remove"  # documents whose only hits have other numbers


class Contamination(Step[ContaminationOptions]):
    name = "contamination"
    description = "Removes documents that hold a benchmark's items, as they are or with other numbers."
    options_type = ContaminationOptions

    def __init__(self, options: ContaminationOptions) -> None:
        super().__init__(options)
        if not options.benchmarks:
            raise InputError("The contamination step has nothing to look for. Give --benchmark FILE.")
        items = read_benchmarks(options.benchmarks, options.fields)
        self.index = ItemIndex(items, options.min_overlap)
        self.labels = [(item.benchmark, item.name) for item in items]
        searched = {self.labels[item][0] for item in self.index.searched}
        if unusable := sorted({benchmark for benchmark, _ in self.labels} - searched):
            raise InputError(
                f"No item of {unusable[0]} has the {TILE} letters that a search needs. "
                "Name the fields with its text in --set contamination.fields=NAME."
            )

    def examine(self, pages: Sequence[Page]) -> Iterator[Finding | None]:
        for hits in self.index.search([page.text for page in pages]):
            if not hits:
                yield None
                continue
            named = [
                dict(zip(("benchmark", "item"), self.labels[hit.item], strict=True))
                | {"overlap": round(hit.overlap, 2), "changed_numbers": hit.changed}
                for hit in hits[:_NAMED_ITEMS]
            ]
            variant = hits[0].changed
            removal = Removal("changed-numbers" if variant else "benchmark-item", {"items": named})
            kept = variant and self.options.variants == "keep"
            yield Finding(None if kept else removal, at=hits[0].at, data=hits)

    def judge(self) -> Judge:
        return _ContaminationJudge(self.labels, self.index.searched)


class _ContaminationJudge(Judge):
    def __init__(self, labels: list[tuple[str, str]], searched: set[int]) -> None:
        super().__init__()
        self._labels, self._searched = labels, searched
        self._verbatim: set[int] = set()
        self._varied: set[int] = set()
        self._documents: Counter[str] = Counter()

    def decide(self, pages: Sequence[Page], findings: Sequence[Finding | None]) -> Sequence[Removal | None]:
        for finding in filter(None, findings):
            self._documents.update({self._labels[hit.item][0] for hit in finding.data})
            for hit in finding.data:
                (self._varied if hit.changed else self._verbatim).add(hit.item)
        return super().decide(pages, findings)

    def account(self) -> Account:
        values, rows = {}, []
        for benchmark, size in Counter(benchmark for benchmark, _ in self._labels).items():
            hit, varied, searched = (
                [self._labels[item][1] for item in sorted(items) if self._labels[item][0] == benchmark]
                for items in (self._verbatim, self._varied, self._searched)
            )
            counts = size, size - len(searched), len(hit), len(varied), self._documents[benchmark]
            keys = "items", "too_short", "items_hit", "items_with_changed_numbers", "documents"
            values[benchmark] = dict(zip(keys, counts, strict=True)) | {"hit": hit, "changed_numbers": varied}
            rows.append((benchmark, *counts))
        columns = (
            "Benchmark",
            "Items",
            "Too short to search",
            "Found",
            "Found with other numbers",
            "Documents",
        )
        summary = (
            f"Found {len(self._verbatim):,} of {len(self._labels):,} benchmark items, "
            f"and {len(self._varied):,} with other numbers."
        )
        return Account({"benchmarks": values}, summary, [Listing("Items by benchmark", columns, rows)])


# The items of benchmark files, in any format that a corpus may have.

QUESTIONS = (
    *("question", "prompt", "problem", "problem_statement", "instruction", "query", "input", "ctx", "goal"),
    *("sentence_good", "premise", "text", "sentence"),
)
# These count only when they are long: a short answer is found in any text.
ANSWERS = ("answer", "solution", "canonical_solution", "code", "output", "response", "target")
NAMES = ("task_id", "id", "question_id", "instance_id")
PARAGRAPH_LINES = 20  # on average, at most

_NAME_FIELDS = "Name the fields with an item's text in --set contamination.fields=NAME"


class Item(NamedTuple):
    benchmark: str
    name: str
    questions: tuple[str, ...]
    answers: tuple[str, ...] = ()


def read_benchmarks(paths: Sequence[Path], wanted: Sequence[str]) -> list[Item]:
    items: list[Item] = []
    records = []
    for source in expand(paths):
        documents = _documents(source, wanted)
        found = [item for document in documents for item in _items(document, wanted)]
        if not found:
            raise InputError(f"The benchmark {source} holds no items. Check the path.")
        items += found
        records += [document.fields for document in documents if document.fields]
    for field in wanted if records else ():
        if not any(_strings(fields.look_up(record, field)) for record in records):
            known = messages.quoted_names(records[0])
            raise InputError(
                f"No benchmark has text in the field {field!r} (found: {known}). {_NAME_FIELDS}."
            )
    return items


def _documents(source: Source, wanted: Sequence[str]) -> list[Document]:
    """The records, read by the first of the fields that they have."""

    def read(field: str | None) -> list[Document]:
        options = ReadOptions(text_field=field, remedies=Remedies.of_side_file(_NAME_FIELDS))
        return list(Corpus([source], options=options).documents())

    candidates: Sequence[str | None] = wanted or (*QUESTIONS, None)
    for field in candidates[:-1]:
        with suppress(NoTextField):
            return read(field)
    return read(candidates[-1])


def _items(document: Document, wanted: Sequence[str]) -> Iterator[Item]:
    record = document.fields
    if not record:
        yield from _plain_items(document)
        return
    given = [record[name] for key in NAMES for name in fields.matching(record, key)]
    name = str(given[0]) if given and isinstance(given[0], str | int) else f"line {document.line}"
    if wanted:
        questions = [text for field in wanted for text in _strings(fields.look_up(record, field))]
        yield Item(document.source, name, tuple(questions))
    else:
        answers = [text for field in ANSWERS for text in _strings(fields.look_up(record, field))]
        yield Item(document.source, name, (document.text,), tuple(answers))


def _plain_items(document: Document) -> Iterator[Item]:
    """A text file has an item in each paragraph or, if it has few blank lines or none, in each line."""
    text, line = re.sub(r"\r\n?", "\n", document.text), document.line
    gaps = len(re.findall(r"\n[ \t]*\n\s*", text.strip()))
    paragraphs = gaps and len(re.findall(r"\S.*", text)) <= PARAGRAPH_LINES * (gaps + 1)
    for part in re.split(r"(?<=\n)(?=[ \t]*\n)" if paragraphs else r"(?<=\n)", text):
        if part.strip():
            first = line + part[: -len(part.lstrip())].count("\n")
            yield Item(document.source, f"line {first}", (part,))
        line += part.count("\n")


def _strings(value: Any) -> list[str]:
    return [each for each in (value if isinstance(value, list) else [value]) if isinstance(each, str)]


# Finding items in documents by n-gram overlap.
#
# An item's text is cut into tiles: overlapping n-grams of letters. Every n-gram of a document is looked up
# among them. A document with enough of one text's tiles is then compared with that text, in one window.

TILE = 12  # letters
STRIDE = 4
MIN_TILES = 12  # a text with fewer tiles of its own, about 56 letters, must be found whole
ANSWER_TILES = 25
ANSWER_OVERLAP = 0.8  # short solutions share much with any code
SHARED_BY = 16  # a tile in more texts than this is the benchmark's own boilerplate

_DISTINCTIVE = 32  # letters that mark an item even without the numbers at its ends
_FIRST_UNSPACED = 0x0E00


class Hit(NamedTuple):
    changed: bool  # whether its numbers differ from the item's
    item: int
    overlap: float
    at: int


class ItemIndex:
    def __init__(
        self,
        items: Sequence[Item],
        min_overlap: Annotated[float, Meta(ge=0.2, le=1, description="a number from 0.2 to 1")],
    ) -> None:
        texts = [
            (number, text, answer)
            for number, item in enumerate(items)
            for answer, group in enumerate((item.questions, item.answers))
            for text in group
        ]
        self._items = [number for number, _, _ in texts]
        letters = letters_of(text for _, text, _ in texts)
        self._exact, self._offsets = letters.exact.copy(), letters.offsets
        hashes = run_hashes(letters.symbols, TILE)
        tiles = [_tiles(hashes, start, end) for start, end in pairwise(letters.offsets.tolist())]
        owners = np.repeat(np.arange(len(texts)), [len(each) for each in tiles])
        places = np.concatenate([np.empty(0, np.int64), *tiles])
        _, inverse, uses = np.unique(hashes[places], return_inverse=True, return_counts=True)
        uses = uses[inverse]

        answers = np.array([answer for _, _, answer in texts], bool)
        own = np.bincount(owners[uses <= SHARED_BY], minlength=len(texts))
        self._partial = own >= np.where(answers, ANSWER_TILES, MIN_TILES)
        rarest = np.lexsort((uses, owners))[np.unique(owners, return_index=True)[1]]
        kept = (uses <= SHARED_BY) & self._partial[owners]
        kept[rarest[~answers[owners[rarest]]]] = True
        owners, self._places = owners[kept], places[kept]
        sizes = np.bincount(owners, minlength=len(texts))
        shares = np.where(answers, max(min_overlap, ANSWER_OVERLAP), min_overlap)
        self._needed = np.ceil(sizes * shares)
        self._first_tiles = offsets_of(sizes)
        self._tiles = hashes[self._places]
        self.searched = {self._items[text] for text in np.flatnonzero(sizes)}

        order = np.argsort(self._tiles, kind="stable")
        self._keys, firsts = np.unique(self._tiles[order], return_index=True)
        self._owners, self._first_owners = owners[order], np.append(firsts, len(order))
        bits = max(8, len(self._keys).bit_length() + 2)
        self._shift = np.uint64(64 - bits)
        buckets = np.bincount((self._keys >> self._shift).astype(np.int64), minlength=1 << bits)
        self._buckets = offsets_of(buckets).astype(np.int32)

    def search(self, texts: Sequence[str]) -> Iterator[list[Hit]]:
        """For each text, the best hit on each item that it holds, those with unchanged numbers first."""
        letters = letters_of(texts)
        hashes = run_hashes(letters.symbols, TILE)
        places, keys = np.empty((2, len(hashes)), np.int64)
        places = places[: _look_up(hashes, self._keys, self._buckets, self._shift, places, keys)]
        for start, end in pairwise(letters.offsets.tolist()):
            inside = slice(*np.searchsorted(places, (start, end - TILE + 1)))
            best: dict[int, Hit] = {}
            for text, at in self._candidates(places[inside], keys[inside]):
                if self._partial[text]:
                    hit = self._overlap(text, at, hashes, letters.exact)
                else:
                    hit = self._whole(text, at, letters, start, end)
                if hit and (hit.item not in best or hit.changed < best[hit.item].changed):
                    best[hit.item] = hit._replace(at=int(letters.places[hit.at]))
            yield sorted(best.values(), key=lambda hit: (hit.changed, -hit.overlap, hit.item))

    def _candidates(self, places: Array, keys: Array) -> Iterator[tuple[int, Array]]:
        """The texts of which a document has enough tiles, each with the places of those tiles."""
        order = np.argsort(keys, kind="stable")
        distinct, firsts, counts = np.unique(keys[order], return_index=True, return_counts=True)
        starts = self._first_owners[distinct]
        owners = gather(self._owners, starts, self._first_owners[distinct + 1] - starts)
        by_text = np.argsort(owners.values, kind="stable")
        tiles = np.repeat(np.arange(len(distinct)), owners.lengths)[by_text]
        texts, begins, found = np.unique(owners.values[by_text], return_index=True, return_counts=True)
        for number in np.flatnonzero(found >= self._needed[texts]):
            its = tiles[begins[number] : begins[number] + found[number]]
            yield int(texts[number]), np.sort(places[gather(order, firsts[its], counts[its]).values])

    def _whole(self, text: int, at: Array, letters: Letters, first: int, last: int) -> Hit | None:
        start, end = self._offsets[text : text + 2]
        at = at - (self._places[self._first_tiles[text]] - start)
        at = at[(at >= first) & (at + end - start <= last)]
        for step, symbol in enumerate(self._exact[start:end].tolist()):
            # A number at either end may have run together with one beside it in the document.
            if symbol >> 31 and step in (0, end - start - 1) and end - start >= _DISTINCTIVE:
                at = at[letters.symbols[at + step] == NUMBER]
            else:
                at = at[letters.exact[at + step] == symbol]
            if not len(at):
                return None
        for place in at.tolist():
            if not any(
                first < edge < last and _inside_word(letters, edge) for edge in (place, place + end - start)
            ):
                return Hit(False, self._items[text], 1.0, place)
        return None

    def _overlap(self, text: int, at: Array, hashes: Array, exact: Array) -> Hit | None:
        start, end = self._offsets[text : text + 2]
        own = slice(*self._first_tiles[text : text + 2])
        tiles, places = self._tiles[own], self._places[own]  # the tiles are in order of their hashes
        which = np.searchsorted(tiles, hashes[at])
        found, first, last = _best_window(at, which, 2 * (end - start), np.zeros(len(tiles), np.int64))
        if found < self._needed[text]:
            return None
        steps = places[which, None] + np.arange(TILE)
        same = (exact[at[:, None] + np.arange(TILE)] == self._exact[steps]) | np.isin(steps, (start, end - 1))
        changed = not np.isin(which[first:last], which[same.all(axis=1)]).all()
        return Hit(changed, self._items[text], found / len(tiles), int(at[first]))


def _inside_word(letters: Letters, at: int) -> bool:
    """Whether the letter at `at` goes on from the one before it, in a script that spaces its words."""
    pair = letters.exact[at - 1 : at + 1]
    return bool(letters.places[at] - letters.places[at - 1] == 1 and pair.max() < _FIRST_UNSPACED)


def _tiles(hashes: Array, start: int, end: int) -> Array:
    """Where the distinct tiles of one text start, in the order of their hashes."""
    if end - start < TILE:
        return np.empty(0, np.int64)
    places = np.append(np.arange(start, end - TILE, STRIDE), end - TILE)
    return places[np.unique(hashes[places], return_index=True)[1]]


@kernel
def _look_up(
    hashes: Array, keys: Array, buckets: Array, shift: np.uint64, places: Array, found: Array
) -> int:
    size = 0
    for place in range(len(hashes)):
        bucket = np.int64(hashes[place] >> shift)
        for key in range(buckets[bucket], buckets[bucket + 1]):
            if keys[key] == hashes[place]:
                places[size], found[size] = place, key
                size += 1
    return size


@kernel
def _best_window(places: Array, tiles: Array, width: int, seen: Array) -> tuple[int, int, int]:
    """The most distinct tiles within `width` letters, and the range of `places` that holds them."""
    best = first = last = distinct = left = 0
    for right in range(len(places)):
        distinct += seen[tiles[right]] == 0
        seen[tiles[right]] += 1
        while places[right] - places[left] > width:
            seen[tiles[left]] -= 1
            distinct -= seen[tiles[left]] == 0
            left += 1
        if distinct > best:
            best, first, last = distinct, left, right + 1
    return best, first, last
