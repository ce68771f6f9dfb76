"""Documents that are known to be nucleotides, from sequence files or from any other format."""

import string
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby

import numpy as np

from fewtok.corpus import Corpus, Source, fields, to_utf8
from fewtok.corpus.groups import class_of
from fewtok.corpus.reader_context import Reading, Record
from fewtok.corpus.record_batch import Sequences, in_blocks, title_fields
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.alphabet import GAP_MARKS, Alphabet

FILE_LABEL = "file"

_DNA = Alphabet.dna()
_ALLOWED = (string.ascii_letters + GAP_MARKS).encode()
# No IUPAC code for nucleotides is one of these, and about a third of a protein is.
_AMINO_ONLY = b"EFIJLOPQZefijlopqz"
_PROTEIN_SHARE, _MIN_AMINO_LETTERS = 0.1, 3
_IS_AMINO = bytes(byte in _AMINO_ONLY for byte in range(256))


class DnaCorpus(Corpus):
    """Spells sequences in ACGTN, and refuses protein and prose. In other formats, a line is a sequence."""

    def sequences(self, label_field: str | None = None) -> Iterator[tuple[Sequences, list[str | None]]]:
        """Blocks of records, with each record's label if a field is named."""
        items = self.read_pass(wants_fields=label_field is not None, wants_blocks=True)
        for source, run in groupby(items, lambda item: item[1] if isinstance(item, tuple) else None):
            if source is None:
                for block in run:
                    assert isinstance(block, Sequences)
                    yield block, _title_labels(block, label_field) if label_field else []
            else:
                yield from _blocks_of_lines(
                    source, (item for item in run if isinstance(item, tuple)), label_field
                )

    def records(self, reading: Reading) -> Iterator[Record | Sequences]:
        for item in super().records(reading):
            if isinstance(item, Sequences):
                yield _respelled(_without_protein(reading, item))
            elif item[1]:
                yield from _lines(reading, item)
            else:
                yield item

    def meet_sequences(self, source: Source, are_most: bool) -> None:
        pass


def _lines(reading: Reading, record: Record) -> Iterator[Record]:
    line, text, given = record
    rows = [row.strip() for row in to_utf8(text or b"").splitlines()]
    for number, row in enumerate(rows):
        place = line if given or reading.unit != "line" else line + number
        if strays := row.translate(None, _ALLOWED):
            stray = strays.decode(errors="replace")[0]
            remedy = f"Check --domain and {reading.remedies.text_field}"
            reading.reject(place, f"the text has {stray!a}, which is no base. {remedy}")
        elif _is_protein(amino_only := len(row) - len(row.translate(None, _AMINO_ONLY)), len(row)):
            _reject_protein(reading, place)
        elif amino_only >= max(1, _PROTEIN_SHARE * len(row)):  # a heading such as "seq", or a table's "Total"
            reading.reject(place, f"{row.decode()!r} is a word, not a sequence. Remove it")
        elif row or len(rows) == 1:
            yield place, _DNA.respell(row), given


def _respelled(block: Sequences) -> Sequences:
    letters = bytearray(_DNA.respell(block.bases.values.tobytes()))
    return replace(block, bases=Ragged(np.frombuffer(letters, np.uint8), block.bases.offsets))


def _without_protein(reading: Reading, block: Sequences) -> Sequences:
    marks = block.bases.values.tobytes().translate(_IS_AMINO)
    if b"\1" not in marks:
        return block
    found = np.diff(np.searchsorted(np.flatnonzero(np.frombuffer(marks, np.bool_)), block.bases.offsets))
    protein = np.array([_is_protein(*row) for row in zip(found, block.bases.lengths, strict=True)])
    for line in block.lines[protein].tolist():
        _reject_protein(reading, line)
    return block.keep(~protein)


def _is_protein(amino_only: int, length: int) -> bool:
    return amino_only >= max(_MIN_AMINO_LETTERS, _PROTEIN_SHARE * length)


def _reject_protein(reading: Reading, line: int) -> None:
    reading.reject(
        line,
        "the sequence looks like protein, with letters such as E, L and P that are no bases. "
        "Give nucleotides, or train on it with --domain text",
    )


def _blocks_of_lines(
    source: str, items: Iterator[tuple[bytes, str, Record]], label_field: str | None
) -> Iterator[tuple[Sequences, list[str | None]]]:
    labels: list[str | None] = []

    def rows() -> Iterator[tuple[int, bytes, bytes]]:
        for data, _, (line, _, given) in items:
            if label_field:
                labels.append(_label(fields.look_up(given, label_field), label_field, source))
            yield line, b"", data

    for block in in_blocks(source, rows()):
        yield block, labels.copy()
        labels.clear()


def _title_labels(block: Sequences, field: str) -> list[str | None]:
    values = (title_fields(title).get(field, fields.MISSING) for title in block.titles.to_bytes())
    return [_label(value, field, block.source) for value in values]


def _label(value: object, field: str, source: str) -> str | None:
    if value is fields.MISSING:
        return source if field == FILE_LABEL else None
    if isinstance(value, dict | list):
        raise InputError(f"{source}: {field!r} holds several values. Give --label-field a field with one.")
    label = class_of(value)
    return None if label and label.lower() == "nan" else label  # a title or a table has no null
