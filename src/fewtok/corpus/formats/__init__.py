"""The file formats. To add one, write a function from a `Reading` to its records and list it in FORMATS."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from fewtok.corpus import archives
from fewtok.corpus.config_files import unfenced
from fewtok.corpus.encodings import as_utf8, looks_binary, unsupported_type
from fewtok.corpus.formats import (
    arrow_ipc,
    csv_tables,
    json_records,
    ocr,
    parquet,
    plain_text,
    warc,
    web_pages,
    wikipedia,
)
from fewtok.corpus.formats.sequence_detection import (
    SequenceReader,
    refuse_alignments,
    sniff_fasta,
    sniff_fastq,
)
from fewtok.corpus.options import ReadOptions
from fewtok.corpus.reader_context import Item, Reading
from fewtok.corpus.streams import BLOCK, Stream, suffix_of
from fewtok.redaction.excerpts import Quote
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import check_not_pointer

__all__ = ["FORMATS", "Format", "check_name", "choose", "suffix_of"]

Reader = Callable[[Reading], Iterator[Item]]


@dataclass(frozen=True)
class Format:
    read: Reader
    suffixes: tuple[str, ...] = ()
    magic: bytes | None = None  # marks a binary format, whose stream is not transcoded
    sniff: Callable[[Reading], bool] | None = None  # asked when the name gives no format
    claims: Callable[[Reading], bool] | None = None  # asked first: its files bear other formats' names


FORMATS = {
    "text": Format(plain_text.read),
    "jsonl": Format(json_records.read, (".jsonl", ".ndjson", ".jsonlines", ".jl"), sniff=json_records.sniff),
    "json": Format(json_records.read, (".json",)),
    "mediawiki": Format(wikipedia.read_dump, sniff=wikipedia.sniff_dump),
    "wikiextractor": Format(wikipedia.read_extract, sniff=wikipedia.sniff_extract),
    "csv": Format(csv_tables.read, (".csv",), sniff=csv_tables.sniff),
    "tsv": Format(csv_tables.read, (".tsv", ".tab")),
    "parquet": Format(parquet.read, (".parquet", ".pq"), magic=b"PAR1\x15"),
    "arrow": Format(arrow_ipc.read, (".arrow", ".feather"), magic=arrow_ipc.INDEXED + b"\0\0"),
    "fastq": Format(SequenceReader("fastq"), (".fastq", ".fq"), sniff=sniff_fastq),
    "fasta": Format(SequenceReader("fasta"), (".fasta", ".fna", ".ffn", ".faa", ".fsa"), sniff=sniff_fasta),
    "bam": Format(SequenceReader("bam"), (".bam", ".ubam"), magic=b"BAM\1"),
    "warc": Format(warc.read, (".warc",), magic=b"WARC/1."),
    "wet": Format(warc.read, (".wet",), magic=b"WARC/1."),
    "tesseract": Format(ocr.read_tsv, claims=ocr.is_tsv),
    "hocr": Format(ocr.read_hocr, (".hocr",), claims=ocr.is_hocr),
    "html": Format(web_pages.read),  # by its name only with `extract_html`, since HTML is source code too
}


def check_name(options: ReadOptions) -> None:
    if options.format is not None and options.format not in FORMATS:
        raise InputError(
            f"{options.remedies.format} {options.format!r} is unknown. Give one of: {', '.join(FORMATS)}."
        )


def choose(reading: Reading) -> Reader | None:
    """The reader for an input, with the stream made ready for it; None for a binary file or an archive."""
    options, formats = reading.options, FORMATS.values()
    head, suffix = reading.stream.peek(1024), suffix_of(reading.source.path)
    if archives.is_archive(reading):
        return None
    if options.format != "text":
        check_not_pointer(reading.source, head)
        refuse_alignments(reading)
    if options.format:
        chosen: Format | None = FORMATS[options.format]
    else:
        chosen = next((f for f in formats if f.magic and head.startswith(f.magic)), None)
        chosen = chosen or next((f for f in formats if suffix in f.suffixes), None)
        _refuse_misnamed(reading, head, suffix, chosen)
        if not chosen and options.extract_html and web_pages.is_page(reading, suffix):
            chosen = FORMATS["html"]
    if chosen is FORMATS["html"]:  # a page names its own charset
        return None if web_pages.is_binary(reading) else web_pages.read
    if chosen and chosen.magic:
        return chosen.read
    reading.stream = as_utf8(reading.stream, options.encoding)
    if options.format != "text":  # again, since PowerShell saves a program's output with a byte-order mark
        refuse_alignments(reading)
    # A file that is named as a corpus is never left out: if it is binary, its reader says so.
    insisted = options.format if reading.source.named else chosen and not options.format
    if not insisted and looks_binary(reading.stream):
        return None
    if not options.format:
        chosen = next((f for f in formats if f.claims and f.claims(reading)), chosen)
    chosen = chosen or next((f for f in formats if f.sniff and f.sniff(reading)), FORMATS["text"])
    if chosen is not FORMATS["text"]:
        reading.stream = _unfenced(reading.stream)
    return chosen.read


def _refuse_misnamed(reading: Reading, head: bytes, suffix: str, chosen: Format | None) -> None:
    if (chosen or suffix in archives.SUFFIXES) and suffix != ".hocr" and web_pages.starts_as_markup(head):
        raise InputError(
            f"{reading.source} is a web page, and no {suffix} file. "
            "Download the file itself, not the page that shows it or asks for a login."
        )
    if chosen and (kind := unsupported_type(head)):
        raise InputError(f"{reading.source} is no {suffix} file. It is {kind}.")
    if not chosen and suffix in archives.SUFFIXES and not looks_binary(reading.stream):
        start = Quote.of(head.decode(errors="replace"), 0, 40).redacted()
        raise InputError(
            f"{reading.source} is no {suffix} archive: it starts with {start!r}. "
            f"Download it again, or check {reading.remedies.format} if it is a corpus under a wrong name."
        )


def _unfenced(stream: Stream) -> Stream:
    """A small file without the Markdown code fence that it was pasted with. Its lines keep their numbers."""
    if stream.peek(3) == b"```" and len(head := stream.peek(BLOCK)) < BLOCK:
        return Stream([unfenced(head.decode("latin-1")).encode("latin-1")])
    return stream
