"""Setting data aside in temporary files, so that memory stays flat and a pipe need be read only once."""

import tempfile
import weakref
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import BinaryIO, Self

import numpy as np

from fewtok.corpus.corpus import BATCH_BYTES
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.runtime.errors import InputError


class ScratchFile:
    """It is made by the first write, and goes with the object. `what` and `remedy` word a full disk."""

    def __init__(self, what: str, remedy: str) -> None:
        self._what, self._remedy = what, remedy

    @cached_property
    def _file(self) -> BinaryIO:
        file = tempfile.TemporaryFile()  # noqa: SIM115
        weakref.finalize(self, file.raw.close)  # closing the buffer would try a failed write again
        return file

    def append(self, data: bytes | memoryview) -> int:
        """Returns where the data starts."""
        try:
            start = self._file.seek(0, 2)
            self._file.write(data)
            self._file.flush()
        except OSError as error:
            raise InputError(
                f"Cannot set {self._what} aside in {tempfile.gettempdir()}: {error.strerror}. "
                f"{self._remedy}, or point TMPDIR at a folder with more room."
            ) from error
        return start

    def read(self, start: int, size: int) -> bytes:
        self._file.seek(start)
        return self._file.read(size)


class Spool:
    """Documents on disk: added first, then read any number of times, in batches of about a megabyte.

    Its files go with the object, or at the end of a `with` block.
    """

    def __init__(self, what: str = "the held-out text") -> None:
        self._lengths, self._text = (ScratchFile(what, "Give less of it") for _ in range(2))
        self.documents = self.bytes = 0
        self._edges = [(0, 0)]  # the documents and bytes before each batch

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        del self._lengths, self._text

    def add(self, batch: Ragged) -> None:
        self._lengths.append(batch.lengths.data)
        self._text.append(batch.values.data)
        ends = self.bytes + batch.offsets[1:]
        while (last := int(np.searchsorted(ends, self._edges[-1][1] + BATCH_BYTES))) < len(ends):
            self._edges.append((self.documents + last + 1, int(ends[last])))
        self.documents += len(batch)
        self.bytes += len(batch.values)

    def __iter__(self) -> Iterator[Ragged]:
        for (first, start), (last, end) in pairwise(sorted({*self._edges, (self.documents, self.bytes)})):
            lengths = np.frombuffer(self._lengths.read(8 * first, 8 * (last - first)), np.int64)
            text = np.frombuffer(bytearray(self._text.read(start, end - start)), np.uint8)
            yield Ragged(text, offsets_of(lengths))
