"""BAM, aligned or not, as section 4.2 of the SAM specification lays it out. It needs no index or reference.

Each read comes once, from its primary record, and as the machine read it.
"""

from collections.abc import Iterator

import numpy as np

from fewtok.corpus import limits
from fewtok.corpus.reader_context import Reading
from fewtok.corpus.record_batch import NO_QUALITY, Sequences
from fewtok.corpus.streams import BLOCK
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.kernels import inline, kernel

_MAGIC = b"BAM\1"
_LAST_BLOCK = bytes.fromhex("1f8b08040000000000ff0600424302001b0003000000000000000000")
_FIXED = 36  # bytes of a record before its name, its own size included
_REVERSED, _SECONDARY_OR_SUPPLEMENTARY = 0x10, 0x900
_ABSENT = 0xFF  # in place of every quality
# Each of the 16 codes has one bit for A, C, G and T; then their complements.
_LETTERS = np.frombuffer(b"=ACMGRSVTWYHKDBN" + b"=TGKCYSBAWRDMHVN", np.uint8)
_AGAIN = "Download or copy it again"


def read(reading: Reading) -> Iterator[Sequences]:
    reading.unit = "record"
    _skip_header(reading)
    ahead, number = b"", 0
    while block := reading.stream.read(max(BLOCK, len(ahead))):
        data = np.frombuffer(ahead + block, np.uint8)
        found = np.zeros((len(data) // _FIXED + 1, 3), np.int64)
        names, bases, qualities = (np.empty(len(data), np.uint8) for _ in range(3))
        used, seen, kept, is_damaged = _unpack(data, limits.RECORD_BYTES, found, names, bases, qualities)
        if is_damaged:
            raise reading.error(number + seen + 1, f"its fields do not fit its size. {_AGAIN}")
        numbers, base_ends, name_ends = np.ascontiguousarray(found[: kept + 1].T)
        records = Sequences(
            reading.source.name,
            numbers[1:] + number,
            Ragged(names[: name_ends[-1]], name_ends),
            Ragged(bases[: base_ends[-1]], base_ends),
            qualities[: base_ends[-1]],
            phred="33",
        )
        if len(records := _without_reference_bases(reading, records)):
            yield records
        ahead, number = data[used:].tobytes(), number + seen
    if ahead:
        reading.reject(number + 1, f"the file is cut short inside this record. {_AGAIN}")
    elif reading.raw and reading.raw.head[12:14] == b"BC" and not reading.raw.tail.endswith(_LAST_BLOCK):
        reading.reject(number + 1, f"the file lacks BAM's end marker, so it was probably cut short. {_AGAIN}")


def _skip_header(reading: Reading) -> None:
    stream = reading.stream
    if stream.read(len(_MAGIC)) != _MAGIC:
        raise InputError(f"{reading.source} is not a BAM file. Check {reading.remedies.format}.")

    def number_after(skipped: int) -> int:
        while skipped and (passed := len(stream.read(min(skipped, BLOCK)))):
            skipped -= passed
        if len(number := stream.read(4)) < 4:
            raise InputError(f"{reading.source}: the BAM header is cut short or damaged. {_AGAIN}.")
        return int.from_bytes(number, "little")

    for _ in range(number_after(number_after(0))):  # the text, then each reference's name and length
        number_after(number_after(0))


def _without_reference_bases(reading: Reading, records: Sequences) -> Sequences:
    """Without the reads that write = for a base of the reference."""
    rows = (
        np.searchsorted(records.bases.offsets, np.flatnonzero(records.bases.values == ord("=")), "right") - 1
    )
    wanted = np.ones(len(records), np.bool_)
    wanted[rows] = False
    for number in records.lines[~wanted].tolist():
        reading.reject(number, "the read has '=' for bases of the reference. Export it with its own bases")
    return records.keep(wanted)


@inline
def _unsigned(data: Array, start: int, size: int) -> int:
    value = 0
    for place in range(size):
        value |= data[start + place] << (8 * place)
    return value


@kernel
def _unpack(
    data: Array, most: int, found: Array, names: Array, bases: Array, qualities: Array
) -> tuple[int, int, int, bool]:
    """Returns the bytes used, the records seen and kept, and whether the next one is damaged.

    From row 1, `found` gets each kept record's number and where its bases and its name end.
    """
    used = seen = kept = 0
    while used + _FIXED <= len(data):
        size = 4 + _unsigned(data, used, 4)
        name_size, operations = np.int64(data[used + 12]), _unsigned(data, used + 16, 2)
        flags, length = _unsigned(data, used + 18, 2), _unsigned(data, used + 20, 4)
        packed = used + _FIXED + name_size + 4 * operations
        scores = packed + (length + 1) // 2
        if not name_size or scores + length > used + size or size > most:
            return used, seen, kept, True
        if used + size > len(data):
            break
        seen += 1
        if not flags & _SECONDARY_OR_SUPPLEMENTARY:
            begin, name_begin = found[kept, 1], found[kept, 2]
            for place in range(name_size - 1):
                names[name_begin + place] = data[used + _FIXED + place]
            turned = (flags & _REVERSED) != 0
            rated = length > 0 and data[scores] != _ABSENT
            for place in range(length):
                code = (data[packed + (place >> 1)] >> (0 if place & 1 else 4)) & 15
                target = begin + (length - 1 - place if turned else place)
                bases[target] = _LETTERS[code + 16 * turned]
                qualities[target] = min(data[scores + place] + 33, 126) if rated else NO_QUALITY
            kept += 1
            found[kept, 0], found[kept, 1], found[kept, 2] = seen, begin + length, name_begin + name_size - 1
        used += size
    return used, seen, kept, False
