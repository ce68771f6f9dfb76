"""One task's share of the inputs, for job arrays whose tasks never talk to each other."""

import hashlib
import os
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import accumulate, groupby
from pathlib import Path

from fewtok.corpus.documents import Source
from fewtok.corpus.file_selection import rank_name
from fewtok.corpus.options import ReadOptions
from fewtok.corpus.output_manifests import read_manifest
from fewtok.corpus.sources import listed
from fewtok.options import Inputs
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.storage import StrPath, path_or_url, state_of

MAX_RANKS = 99_999
_SPANS_PER_SHARE = 4


@dataclass(frozen=True)
class _Manifest:
    listing: str | None = None


@dataclass(frozen=True)
class Rank:
    number: int
    world_size: int

    @classmethod
    def of(cls, rank: int | None, world_size: int | None) -> "Rank | None":
        if rank is None and world_size is None:
            return None
        if rank is None or world_size is None:
            raise InputError("--rank and --world-size go together. Give both, or neither.")
        if not 0 <= rank < world_size <= MAX_RANKS:
            raise InputError(
                f"--rank is {rank} and --world-size {world_size}. "
                f"Give a world size from 1 to {MAX_RANKS:,}, and a rank from 0 to one less than that."
            )
        return cls(rank, world_size)

    def output(self, folder: StrPath, inputs: Inputs, suffix: str = "") -> Path:
        """This rank's place in the folder that all ranks share."""
        for item in listed(inputs):
            root = Path(os.fspath(item).partition("**")[0]).expanduser().resolve()
            if Path(folder).resolve().is_relative_to(root):
                raise InputError(
                    f"With --rank, the output cannot lie in the input {item}, where later ranks would "
                    "read it. Choose another folder."
                )
        return Path(folder) / (rank_name(self.number, self.world_size) + suffix)

    @staticmethod
    def listing(sources: Sequence[Source]) -> str:
        """A digest of the names, sizes and times of all inputs. Ranks that differ in it do not add up."""
        return hashlib.sha256(ascii([(s.name, s.size, s.stamp) for s in sources]).encode()).hexdigest()

    def check_neighbours(self, folder: Path, kind: str, listing: str, overwrite: bool) -> None:
        """Refuse this rank's finished `folder` if the rank before or after it saw another `listing`.

        Of any two neighbours, the later to finish sees the other, so no change escapes all the ranks. With
        `overwrite` it only warns, since the other may be an earlier run's that is yet to be replaced.
        """
        for number in self.number - 1, self.number + 1:
            other, theirs = folder.with_name(rank_name(number, self.world_size)), None
            with suppress(InputError):  # which reading that folder will name
                if state_of(path_or_url(other / kind)):
                    theirs = read_manifest(other, kind, _Manifest).listing
            if theirs not in (None, listing):
                message = changed_between(path_or_url(other), path_or_url(folder))
                if not overwrite:
                    raise InputError(message)
                warn(message)

    def share(self, sources: Sequence[Source], options: ReadOptions, texts: object = None) -> list[Source]:
        """A stretch of the inputs in reading order, as near to an even share of their bytes as they allow."""
        from fewtok.corpus import spans  # which loads the readers

        if texts is not None or any(source.size is None for source in sources):
            raise InputError(
                "--rank divides files, and cannot divide a pipe, a dataset or `texts`. Give files."
            )
        even = sum(source.size or 0 for source in sources) / self.world_size
        size = max(1, int(even / _SPANS_PER_SHARE))
        units = [
            unit
            for source in sources
            for unit in (spans.divide(source, options, size) if (source.size or 0) > even else [source])
        ]
        if len(units) < self.world_size:
            raise InputError(
                f"The inputs can be divided among {len(units):,} ranks at most, and --world-size is "
                f"{self.world_size:,}. Give a smaller one, or more files."
            )
        edges = self._edges([unit.size or 0 for unit in units], even)
        mine = units[edges[self.number] : edges[self.number + 1]]
        return [_joined(list(run)) for _, run in groupby(mine, lambda unit: unit.path)]

    def _edges(self, sizes: list[int], even: float) -> list[int]:
        """A unit goes to the rank that its middle falls in, except that no rank goes without."""
        middles = [end - size / 2 for end, size in zip(accumulate(sizes), sizes, strict=True)]
        edges = [0]
        for rank in range(1, self.world_size):
            latest = len(sizes) - (self.world_size - rank)
            edges.append(min(max(bisect_left(middles, rank * even), edges[-1] + 1), latest))
        return [*edges, len(sizes)]


def changed_between(one: str, other: str) -> str:
    return (
        f"An input changed between the runs that wrote {one} and {other}: they saw other names, sizes or "
        "modification times. Run every rank again, with --overwrite, on files that no longer change."
    )


def _joined(units: list[Source]) -> Source:
    """Neighbouring spans of a file as one, whose name says which bytes it holds."""
    from fewtok.corpus import spans

    first, last = units[0].span, units[-1].span
    if not first or not last:
        return units[0]
    if first.start == 0 and last.end == last.file_size:
        return replace(units[0], size=last.file_size, span=None)
    source = spans.spanned(units[0], replace(first, end=last.end))
    return replace(source, name=f"{source.name}[{first.start}:{last.end}]")
