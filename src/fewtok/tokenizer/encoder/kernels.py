"""The two loops that an encoder runs: over whole texts, and over pieces that are already cut.

Each returns how many ids it wrote, or minus the length of a piece that needs more scratch space.
"""

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.kernels import kernel
from fewtok.split.keys import BLOCK, make_keys
from fewtok.split.machine import Pointer, advance, fetch_add, pointer, pointer_to, signed, subroutine
from fewtok.split.scanner import WINDOW, find_ends
from fewtok.tokenizer.encoder import fewest, ranks
from fewtok.tokenizer.encoder.cache import ENTRIES, recall, recall_at_home, remember
from fewtok.tokenizer.encoder.texts import ADDRESS, LENGTH, write_utf8

MOST_PIECES = BLOCK + WINDOW  # that one call of `find_ends` writes
SCRATCH_PER_BYTE = max(fewest.SCRATCH_PER_BYTE, ranks.SCRATCH_PER_BYTE)


@subroutine
def _segment(
    by_ranks: bool, model: Pointer, piece: Pointer, length: int, scratch: Pointer, ids: Pointer
) -> int:
    if by_ranks:
        return ranks.segment(model, piece, length, scratch, ids)
    return fewest.segment(model, piece, length, scratch, ids)


@subroutine
def _recall_run(
    table: Pointer, keys: Pointer, index: int, count: int, ids: Pointer, written: int
) -> tuple[int, int]:
    """Take pieces from `index` on while they are the common case. Alone, this loop keeps to registers."""
    while index < count:
        key = advance(keys, 3 * index)
        found = recall_at_home(table, key[0], key[1], signed(key[2]), advance(ids, written))
        if not found:
            break
        written += found
        index += 1
    return index, written


@kernel
def encode_texts(
    rows: Array,
    ends: Array,
    kinds: Array,
    style: int,
    by_ranks: bool,
    model: Array,
    seed: int,
    cache_table: Array,
    cache_heap: Array,
    cache_used: Array,
    text_space: Array,
    offset_space: Array,
    key_space: Array,
    scratch: Array,
    id_space: Array,
) -> int:
    """Encode the texts of `rows`, and write where each one's ids end."""
    table, words, heap, used = (
        pointer(cache_table),
        len(cache_table),
        pointer(cache_heap),
        pointer(cache_used),
    )
    text, offsets, keys, ids = (
        pointer(text_space),
        pointer(offset_space),
        pointer(key_space),
        pointer(id_space),
    )
    written, entries = signed(0), 0
    for row in range(len(rows)):
        at, size = 0, write_utf8(advance(pointer(rows), 3 * row), text)
        while at < size:
            offsets[0] = at
            count = find_ends(pointer(kinds), style, text, at, size, advance(offsets, 1), signed(BLOCK))
            make_keys(text, offsets, count, table, words, seed, keys)
            index, written = _recall_run(table, keys, signed(0), count, ids, written)
            while index < count:
                piece, length = advance(text, offsets[index]), offsets[index + 1] - offsets[index]
                head, tail, target = keys[3 * index], keys[3 * index + 1], advance(ids, written)
                found, slot = recall(
                    table, words, heap, head, tail, signed(keys[3 * index + 2]), piece, target
                )
                if not found:
                    if length * SCRATCH_PER_BYTE > len(scratch):
                        return -length
                    found = _segment(by_ranks, pointer(model), piece, length, pointer(scratch), target)
                    if slot >= 0:
                        entry = advance(table, slot)
                        entries += remember(
                            entry, heap, len(cache_heap), used, head, tail, piece, target, found
                        )
                index, written = _recall_run(table, keys, index + 1, count, ids, written + found)
            at = offsets[count]
        ends[row] = written
    fetch_add(used, ENTRIES, entries)
    return written


@kernel
def encode_uncut(rows: Array, ends: Array, by_ranks: bool, model: Array, scratch: Array, ids: Array) -> int:
    """Encode each row of bytes as one piece. No cache: such pieces are mostly distinct."""
    written = 0
    for row in range(len(rows)):
        piece, length = pointer_to(rows[row, ADDRESS], np.uint8), rows[row, LENGTH]
        if length * SCRATCH_PER_BYTE > len(scratch):
            return -length
        written += _segment(
            by_ranks, pointer(model), piece, length, pointer(scratch), advance(pointer(ids), written)
        )
        ends[row] = written
    return written
