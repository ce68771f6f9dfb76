"""The variety of a corpus's wording beside a reference's, in samples of one size: it falls with size."""

import heapq
import zlib
from collections import Counter
from collections.abc import Callable, Sequence

import regex

from fewtok.corpus import to_utf8
from fewtok.curation.characters import UNSPACED_PATTERN
from fewtok.curation.step import Account, Listing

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


def account(texts: Sequence[str], reference: Sequence[str] | None) -> Account:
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
