"""What a layout is, and what the modules of all share. All numbers in shards are little-endian."""

import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import url_of

_IDS_PER_READ = 1 << 20


@dataclass(frozen=True)
class Contents:
    """What a header or an index says of a shard."""

    lengths: Array  # of each document in ids, its end id included; empty for a layout without an index
    tokens: int
    id_bytes: int
    tokenizer: str


@dataclass(frozen=True)
class Shard:
    path: Path  # of the ids
    layout: str
    dtype: np.dtype
    tokens: int
    start: int = 0  # in bytes
    offsets: Array | None = None  # of the documents, in ids, if there is an index

    def documents(self) -> Iterator[Array]:
        assert self.offsets is not None
        with self.path.open("rb") as file:
            for start, end in pairwise(self.offsets):
                yield np.frombuffer(file.read((end - start) * self.dtype.itemsize), self.dtype)

    def id_at(self, place: int) -> int:
        offset = self.start + place * self.dtype.itemsize
        return int(np.fromfile(self.path, self.dtype, 1, offset=offset)[0])

    def blocks(self) -> Iterator[Array]:
        with self.path.open("rb") as file:
            file.seek(self.start)
            while block := file.read(_IDS_PER_READ * self.dtype.itemsize):
                yield np.frombuffer(block, self.dtype)


@dataclass(frozen=True)
class Written:
    """What a finished run wrote for one stage of training."""

    shards: dict[Path, int]  # each file of ids, with its size in bytes
    validation: dict[Path, int]
    id_bytes: int
    vocab_size: int
    tokenizer: str  # as `Contents` names it
    is_loadable: bool  # whether transformers finds the tokenizer by that name

    @property
    def folder(self) -> Path:
        return next(iter(self.shards)).parent


@dataclass(frozen=True)
class Layout:
    name: str
    suffix: str  # of the file of ids
    open: Callable[[Path], Shard]  # any tool's shard, by its file of ids. It checks an index before use
    advice: Callable[[Written], list[str]]  # what the trainer must be told, as lines for a shell
    claims: Callable[[Path], bool] | None = None  # tells its shards from others with the same suffix
    header: Callable[[int, int], bytes] = lambda tokens, id_bytes: b""
    companions: Callable[[Contents], dict[str, bytes]] | None = None  # the other files, by suffix
    found_by: str = ""  # the suffix by which the trainer finds a shard, if not `suffix`; that file comes last
    widths: tuple[int, ...] = (2, 4)
    end_first: bool = False
    one_file: bool = False
    reads_folders: bool = False  # the trainer takes every shard under a folder, whatever its name
    reads_urls: bool = False
    usual_tokens: int = 10**9
    most_bytes: int = 2 * 10**13  # of a file of ids

    def most_tokens(self, id_bytes: int) -> int:
        return (self.most_bytes - len(self.header(0, id_bytes))) // id_bytes

    @property
    def suffixes(self) -> list[str]:
        """Of all a shard's files, its ids first."""
        return [
            self.suffix,
            *(self.companions(Contents(np.zeros(0, int), 0, 2, "")) if self.companions else ()),
        ]


def located(path: Path) -> str:
    """As a trainer finds it from its own folder."""
    return url_of(path) or os.path.abspath(path)  # noqa: PTH100 (a link keeps its own name)


def damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path} is damaged: {problem}. Copy it again, or encode again.")


def bare(path: Path, layout: str, width: int) -> Shard:
    tokens, over = divmod(path.stat().st_size, width)
    if over:
        raise damaged(path, "it ends within an id")
    return Shard(path, layout, np.dtype(f"<u{width}"), tokens)


def check_size(path: Path, size: int, witness: str) -> None:
    if (found := path.stat().st_size) != size:
        raise damaged(path, f"it has {found:,} bytes, and {witness} calls for {size:,}")
