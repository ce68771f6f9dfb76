"""The step `synthetic`: removing generated text that loops or fills a template, and measuring diversity."""

import heapq
import math
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import numpy as np
import regex
from msgspec import Meta

from fewtok.corpus import Corpus, ReadOptions, to_utf8
from fewtok.curation.heavy_hitters import HeavyHitters, Occurrences, among
from fewtok.curation.step import (
    Account,
    Finding,
    Judge,
    Listing,
    Mebibytes,
    Page,
    PositiveShare,
    Removal,
    Step,
)
from fewtok.curation.text import UNSPACED_PATTERN, Letters, letters_of, run_hashes
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.kernels import kernel

# In a large corpus, ordinary phrases are in any fixed number of documents.
_ORDINARY_SHARE = 0.002


@dataclass(frozen=True)
class SyntheticOptions:
    max_loop_share: PositiveShare = 0.2
    max_template_share: PositiveShare = 0.5  # 1 turns the check, and its pass over the corpus, off
    # The documents that must share a template.
    min_documents: Annotated[int, Meta(ge=2, description="a whole number, 2 or more")] = 20
    reference: tuple[Path, ...] = ()
    memory_mib: Mebibytes = 128


class Synthetic(Step[SyntheticOptions]):
    name = "synthetic"
    description = "Removes documents that loop or fill in a template, and measures the variety of the rest."
    options_type = SyntheticOptions

    def __init__(self, options: SyntheticOptions) -> None:
        super().__init__(options)
        self.surveys = options.max_template_share < 1
        self._counter: HeavyHitters | None = None
        self._common = np.empty(0, np.uint64)
        self._reference = _read_reference(options.reference) if options.reference else None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_counter": None, "_reference": None}

    def survey(self, pages: Sequence[Page]) -> Any:
        return template_runs(letters_of(page.text if page.kind == "prose" else "" for page in pages))

    def learn(self, surveyed: Any) -> None:
        self._counter = self._counter or HeavyHitters(self.options.memory_mib << 20)
        self._counter.add(surveyed)

    def conclude(self) -> None:
        if counted := self._counter:
            fewest = max(self.options.min_documents, math.ceil(_ORDINARY_SHARE * counted.documents))
            self._common = counted.recurring(fewest).keys
        self._counter = None

    def examine(self, pages: Sequence[Page]) -> Iterator[Finding | None]:
        letters = letters_of(page.text for page in pages)
        shares = template_shares(letters, self._common)
        for number, page in enumerate(pages):
            own = slice(*letters.offsets[number : number + 2])
            # Prose that only counts on is a loop; code that does so is a table.
            loop = longest_loop((letters.exact if page.kind == "code" else letters.symbols)[own])
            if loop and (share := loop.length / (own.stop - own.start)) > self.options.max_loop_share:
                details = {"share": round(float(share), 2), "repeats": loop.length // loop.period}
                yield Finding(Removal("loop", details), at=int(letters.places[own][loop.start]))
            elif shares[number] > self.options.max_template_share and page.kind == "prose":
                yield Finding(Removal("template", {"share": round(float(shares[number]), 2)}))
            else:
                yield None

    def judge(self) -> Judge:
        return _DiversityJudge(self._reference)


# Degenerate repetition: the same letters over and over, back to back.

MIN_LOOP_REPEATS = 4
MIN_LOOP_LETTERS = 120

_ANCHOR = 12  # letters that must come again before their distance is tried as the period
_BITS = 14


class Loop(NamedTuple):
    start: int
    length: int
    period: int


def longest_loop(symbols: Array) -> Loop | None:
    if len(symbols) < MIN_LOOP_LETTERS:
        return None
    loop = Loop(*_longest(run_hashes(symbols, _ANCHOR), np.full(1 << _BITS, -1, np.int32)))
    return loop if loop.length >= MIN_LOOP_LETTERS else None


@kernel
def _longest(hashes: Array, last_seen: Array) -> tuple[int, int, int]:
    best = (0, 0, 0)
    period = since = 0
    for at in range(len(hashes)):
        slot = np.int64(hashes[at] >> np.uint64(64 - _BITS))
        if not period or hashes[at] != hashes[at - period]:
            earlier = last_seen[slot]
            period, since = at - earlier if earlier >= 0 and hashes[earlier] == hashes[at] else 0, at
        last_seen[slot] = at
        length = at - since + period + _ANCHOR
        if period and length >= MIN_LOOP_REPEATS * period and length > best[1]:
            best = (since - period, length, period)
    return best


# Templating: how much of a document is wording that many others have too.

RUN = 20  # letters
MIN_TEMPLATE_LETTERS = 80

_SAMPLED = np.uint64(3 << 30)  # one run in four, and the same ones in every document


def template_runs(letters: Letters) -> Occurrences:
    keys, _, documents = _runs(letters)
    neighbours = np.zeros((len(keys), 2), np.uint8)
    return Occurrences(keys, documents.astype(np.int32), neighbours, len(letters.offsets) - 1)


def template_shares(letters: Letters, common: Array) -> Array:
    """For each document, the share of its letters that lie in `common` runs; 0 if it is too short to tell."""
    keys, places, documents = _runs(letters)
    shared = among(keys, common)
    fresh = np.minimum(np.diff(places[shared], prepend=-RUN), RUN)
    lengths = np.diff(letters.offsets)
    covered = np.bincount(documents[shared], fresh, len(lengths))
    return np.where(lengths >= MIN_TEMPLATE_LETTERS, covered / np.maximum(lengths, 1), 0)


def _runs(letters: Letters) -> tuple[Array, Array, Array]:
    hashes = run_hashes(letters.symbols, RUN)
    places = np.flatnonzero(hashes & _SAMPLED == 0)
    documents = np.searchsorted(letters.offsets, places, "right") - 1
    whole = places + RUN <= letters.offsets[documents + 1]
    return hashes[places[whole]], places[whole], documents[whole]


# Distinct n-grams of the corpus and of a reference, in equal samples, since their share falls with size.

SAMPLE_DOCUMENTS = 1000
SAMPLE_WORDS = 100  # from the start of each
LOW = 0.9  # of the reference's distinct triples

_CHARACTERS = 1500
_WORD = regex.compile(rf"(?V1)[[\p{{L}}\p{{M}}]&&{UNSPACED_PATTERN}]|[\p{{L}}\p{{M}}]+")
_MEASURES = {
    "distinct_words": "Distinct words",
    "distinct_pairs": "Distinct pairs of words",
    "distinct_triples": "Distinct triples of words",
    "distinct_openings": "Distinct openings of three words",
    "compressed": "Size when compressed",
}


class Sample:
    """The starts of the documents with the least hashes, which no order of reading changes."""

    def __init__(self) -> None:
        self._heap: list[tuple[int, str]] = []

    def offer(self, text: str) -> None:
        entry = zlib.crc32(to_utf8(text)), text[: 2 * _CHARACTERS]
        (heapq.heappush if len(self._heap) < SAMPLE_DOCUMENTS else heapq.heappushpop)(self._heap, entry)

    def texts(self, conceal: Callable[[str], str] = str) -> list[str]:
        """Each is concealed before its last cut, which could leave half of an address."""
        return [conceal(text)[:_CHARACTERS] for _, text in sorted(self._heap)]


def diversity_stats(texts: Sequence[str], reference: Sequence[str] | None) -> Account:
    samples = {"corpus": _words(texts)} | ({} if reference is None else {"reference": _words(reference)})
    size = min(sum(map(len, sample)) for sample in samples.values())
    if not size:
        return Account()
    openings = min(map(len, samples.values()))
    figures = {name: _figures(sample, size, openings) for name, sample in samples.items()}
    rows: list[tuple[str | float, ...]] = [
        (title, *(each[key] for each in figures.values())) for key, title in _MEASURES.items()
    ]
    columns = "Share", *map(str.capitalize, figures)
    listings = [Listing(f"Variety in a sample of {size:,} words", columns, rows)]
    if reference is None or not figures["reference"]["distinct_triples"]:
        return Account({"diversity": {"words": size, **figures}}, listings=listings)
    ratio = round(figures["corpus"]["distinct_triples"] / figures["reference"]["distinct_triples"], 3)
    if overused := _overused(samples["corpus"], samples["reference"]):
        listings.append(
            Listing("Overused phrases", ("Phrase", "% of documents", "% in the reference"), overused)
        )
    summary = f"The wording is {ratio:.0%} as varied as the reference's{', which is low' * (ratio < LOW)}."
    values = {"words": size, **figures, "ratio": ratio, "low": ratio < LOW}
    return Account({"diversity": values}, summary, listings)


def _words(texts: Sequence[str]) -> list[list[str]]:
    return [words for text in texts if (words := _WORD.findall(text.lower())[:SAMPLE_WORDS])]


def _grams(words: list[str], length: int) -> list[str]:
    return [" ".join(words[at : at + length]) for at in range(len(words) - length + 1)]


def _figures(sample: list[list[str]], size: int, openings: int) -> dict[str, float]:
    words = [word for document in sample for word in document][:size]
    data = " ".join(words).encode()
    shares = [len(set(_grams(words, length))) / max(1, size - length + 1) for length in (1, 2, 3)]
    shares += [len({tuple(document[:3]) for document in sample[:openings]}) / openings]
    shares += [len(zlib.compress(data)) / len(data)]
    return {key: round(share, 3) for key, share in zip(_MEASURES, shares, strict=True)}


def _overused(corpus: list[list[str]], reference: list[list[str]]) -> list[tuple[str, float, float]]:
    """Triples that are in ten documents or more, and five times as common as in the reference."""
    ours, theirs = (
        Counter(gram for words in each for gram in set(_grams(words, 3))) for each in (corpus, reference)
    )
    rows = [
        (gram, round(100 * count / len(corpus), 1), round(100 * theirs[gram] / len(reference), 1))
        for gram, count in ours.items()
        if count >= 10 and count / len(corpus) >= 5 * (theirs[gram] + 1) / len(reference)
    ]
    return sorted(rows, key=lambda row: (-row[1], row[0]))[:20]


def _read_reference(paths: Sequence[Path]) -> Sample:
    sample = Sample()
    for document in Corpus(paths, options=ReadOptions(extract_html=True)).documents():
        sample.offer(document.text)
    if not sample.texts():
        raise InputError(f"The reference {paths[0]} holds no text. Check the path.")
    return sample


class _DiversityJudge(Judge):
    def __init__(self, reference: Sample | None) -> None:
        super().__init__()
        self._sample, self._reference = Sample(), reference

    def decide(self, pages: Sequence[Page], findings: Sequence[Finding | None]) -> Sequence[Removal | None]:
        for page, finding in zip(pages, findings, strict=True):
            if not finding:
                self._sample.offer(page.text)
        return super().decide(pages, findings)

    def account(self) -> Account:
        reference = self._reference.texts(self.conceal) if self._reference else None
        return diversity_stats(self._sample.texts(self.conceal), reference)
