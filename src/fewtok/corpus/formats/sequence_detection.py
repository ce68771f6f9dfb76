"""Recognising sequence files. Their readers load NumPy and Numba, so each is imported on first use."""

import importlib
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import PurePath
from typing import TYPE_CHECKING

from fewtok.corpus.documents import Record
from fewtok.corpus.encodings import without_ctrl_z
from fewtok.corpus.reader_context import Reading
from fewtok.corpus.streams import Stream
from fewtok.runtime.errors import InputError

if TYPE_CHECKING:
    from fewtok.corpus.record_batch import Sequences

_HEAD = 1 << 16
_BASES = rb"[ACGTUNRYSWKMBDHVacgtunryswkmbdhv.\s]"
# After the title come plain bases, then any up to a + line. A long read's lies beyond what is looked at.
_FASTQ = re.compile(
    rb"\s*@[^\r\n]*[\r\n]++(?i:[ACGTUN.]{8}|[ACGTUN.]*+(?=[\s+]))(?:%s{1000}|%s*+(?<=[\r\n])\+)"
    % (_BASES, _BASES)
)
# After the title, a long line of letters or a short one of plain bases. A quotation in prose has neither.
_FASTA = re.compile(
    rb"\s*(?:;[^\r\n]*[\r\n]++)*+>[^\r\n]*[\r\n]++(?=-*+[A-Za-z])"
    rb"(?:[A-Za-z*-]{30,}+|[ACGTUNacgtun-]{8,}+)[ \t]*(?:[\r\n]|\Z)"
)
# A header line, or the first ten of an alignment's fields (section 1.4 of the specification). A long read's
# bases, or even its CIGAR, run past what is looked at.
_SAM = re.compile(
    rb"\s*(?:@(?:HD|SQ|RG|PG)\t[A-Za-z][A-Za-z0-9]:|@CO\t[^\n]*\n@(?:HD|SQ|RG|PG|CO)\t|(?:@CO\t[^\n]*\n)?"
    rb"[!-~]{1,254}\t\d+\t[!-~]+\t\d+\t\d+\t(?:\*|(?:\d++[MIDNSHPX=])++)"
    rb"(?:\t[!-~]+\t\d+\t[-+]?\d+\t(?:\*|[A-Za-z=.]++)(?:\t|\Z)|\d*\Z))"
)
_NOT_READ = {"SAM": _SAM, "CRAM": re.compile(rb"CRAM[\x02-\x04][\x00\x01]")}


@dataclass(frozen=True)
class SequenceReader:
    """A format's reader that can also give its records in blocks."""

    module: str

    def blocks(self, reading: Reading) -> Iterator["Sequences"]:
        return importlib.import_module(f"fewtok.corpus.formats.{self.module}").read(reading)

    def __call__(self, reading: Reading) -> Iterator[Record]:
        for block in self.blocks(reading):
            yield from block.records()


def sniff_fastq(reading: Reading) -> bool:
    return bool(_FASTQ.match(reading.stream.peek(_HEAD)))


def sniff_fasta(reading: Reading) -> bool:
    head = reading.stream.peek(_HEAD)
    # The suffix .fa alone proves nothing: parallel corpora give it to Persian.
    named = head.lstrip().startswith(b">") and ".fa" in PurePath(reading.source.path.lower()).suffixes
    return named or bool(_FASTA.match(head))


def refuse_alignments(reading: Reading) -> None:
    """SAM would otherwise pass for plain text, with or without the header that `samtools view` drops."""
    head = reading.stream.peek(_HEAD)
    for name, start in _NOT_READ.items():
        if start.match(head):
            raise InputError(
                f"{reading.source} is a {name} file, which is not read. Convert it with: samtools view -b"
            )


def with_line_feeds(stream: Stream) -> Stream:
    """The stream without a closing Ctrl-Z, and if need be with its lone carriage returns as line feeds."""
    stream = Stream(without_ctrl_z(stream))
    head = stream.peek(_HEAD)
    if b"\n" in head or b"\r" not in head[:-1]:
        return stream
    return Stream(chunk.replace(b"\r", b"\n") for chunk in stream)
