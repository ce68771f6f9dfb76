"""Batches of records in flat arrays, as FASTQ, FASTA, BAM and Arrow give them, with no object per record."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from fewtok.corpus.documents import Record
from fewtok.corpus.streams import BLOCK
from fewtok.runtime.arrays import Array, Ragged, offsets_of

NO_QUALITY = 0  # in place of a quality character
_MAX_ROWS = 1 << 16


@dataclass(frozen=True)
class Sequences:
    """Records of one input, about a megabyte of them."""

    source: str  # the input's name in the manifest
    lines: Array  # where each record starts; in BAM, its number
    titles: Ragged
    bases: Ragged  # letters, as the file has them; from a column of strings, the texts
    qualities: Array | None = None  # one character for each base, as FASTQ spells it
    phred: str | None = None  # the qualities' encoding, if the format fixes it

    def __len__(self) -> int:
        return len(self.bases)

    def keep(self, wanted: Array) -> "Sequences":
        """The records where the mask is true."""
        if wanted.all():
            return self
        places = np.repeat(wanted, self.bases.lengths)
        return replace(
            self,
            lines=self.lines[wanted],
            titles=self.titles.take(np.flatnonzero(wanted)),
            bases=Ragged(self.bases.values[places], offsets_of(self.bases.lengths[wanted])),
            qualities=None if self.qualities is None else self.qualities[places],
        )

    def records(self) -> Iterator[Record]:
        spelled = [b""] * len(self)
        if self.qualities is not None:
            spelled = Ragged(self.qualities, self.bases.offsets).to_bytes()
        rows = zip(self.lines.tolist(), self.titles.to_bytes(), self.bases.to_bytes(), spelled, strict=True)
        for line, title, bases, qualities in rows:
            given = {"quality": qualities.decode()} if qualities and qualities[0] != NO_QUALITY else {}
            yield line, bases.decode(), {**title_fields(title), **given}


def title_fields(title: bytes) -> Mapping[str, Any]:
    """A title's first word, the rest, and the `key=value` pairs in it, as Nanopore and SRA write them."""
    name, *rest = title.decode(errors="replace").split(maxsplit=1) or [""]
    if not rest:
        return {"name": name}
    pairs = dict(word.split("=", 1) for word in rest[0].split() if "=" in word[1:])
    pairs.pop("quality", None)
    return pairs | {"name": name, "description": rest[0]}


def in_blocks(source: str, rows: Iterable[tuple[int, bytes, bytes]]) -> Iterator[Sequences]:
    """Batch records that are given as (line, title, bases)."""
    held: list[tuple[int, bytes, bytes]] = []
    size = 0

    def block() -> Sequences:
        lines, titles, bases = zip(*held, strict=True)
        return Sequences(source, np.array(lines, np.int64), Ragged.of_bytes(titles), Ragged.of_bytes(bases))

    for row in rows:
        held.append(row)
        size += len(row[1]) + len(row[2])
        if size >= BLOCK or len(held) >= _MAX_ROWS:
            yield block()
            held, size = [], 0
    if held:
        yield block()


def record_label(number: int, title: bytes) -> str:
    """A record's number and name, for a message."""
    name = title.decode(errors="replace").split(maxsplit=1)
    return f"record {number:,} ({name[0][:60]})" if name else f"record {number:,}"
