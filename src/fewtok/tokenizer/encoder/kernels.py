"""The two loops that an encoder runs: over whole texts, and over pieces that are already cut.

Each returns how many ids it wrote, or minus the length of a piece that needs more scratch space.
"""

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.kernels import kernel
from fewtok.split.keys import BLOCK, make_keys
from fewtok.split.machine import Pointer, advance, pointer_to, signed, subroutine
from fewtok.split.scanner import WINDOW, find_ends
from fewtok.tokenizer.encoder import fewest, ranks
from fewtok.tokenizer.encoder.cache import add_entries, prefetch_value, recall, recall_at_home, remember
from fewtok.tokenizer.encoder.texts import ADDRESS, LENGTH, write_utf8

MOST_PIECES = BLOCK + WINDOW  # that one call of `find_ends` writes
SCRATCH_PER_BYTE = max(fewest.SCRATCH_PER_BYTE, ranks.SCRATCH_PER_BYTE)

# Passing Numba a dozen arrays takes longer than encoding a sentence, so it gets one record of their
# addresses and sizes. `Workspace` fills it in, and keeps the arrays alive.
_FIELDS = (
    "rows row_count ends kinds style by_ranks model seed cache_table cache_words cache_heap cache_heap_bytes "
    "cache_used text offsets keys scratch longest_piece ids"
)
PLAN = np.dtype([(name, np.int64) for name in _FIELDS.split()])

_AHEAD = 4  # pieces


@subroutine
def _segment(
    by_ranks: int, model: Pointer, piece: Pointer, length: int, scratch: Pointer, ids: Pointer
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
def encode_texts(plans: Array) -> int:
    """Split and encode the texts that a plan lists, and write where each one's ids end."""
    plan = plans[0]
    rows, ends = pointer_to(plan.rows, np.int64), pointer_to(plan.ends, np.int64)
    kinds, model = pointer_to(plan.kinds, np.uint8), pointer_to(plan.model, np.int32)
    table, words = pointer_to(plan.cache_table, np.uint64), plan.cache_words
    heap, used = pointer_to(plan.cache_heap, np.uint8), pointer_to(plan.cache_used, np.int64)
    text, offsets = pointer_to(plan.text, np.uint8), pointer_to(plan.offsets, np.int64)
    keys, ids = pointer_to(plan.keys, np.uint64), pointer_to(plan.ids, np.uint32)
    scratch = pointer_to(plan.scratch, np.int32)

    written, entries = signed(0), 0
    for row in range(plan.row_count):
        at, size = signed(0), write_utf8(advance(rows, 3 * row), text)
        while at < size:
            offsets[0] = at
            count = find_ends(kinds, plan.style, text, at, size, advance(offsets, 1), signed(BLOCK))
            make_keys(text, offsets, count, table, words, plan.seed, keys)
            index, written = _recall_run(table, keys, signed(0), count, ids, written)
            while index < count:
                if index + _AHEAD < count:
                    prefetch_value(table, heap, signed(keys[3 * (index + _AHEAD) + 2]))
                piece, length = advance(text, offsets[index]), offsets[index + 1] - offsets[index]
                head, tail, slot = keys[3 * index], keys[3 * index + 1], signed(keys[3 * index + 2])
                target = advance(ids, written)
                found, slot = recall(table, words, heap, head, tail, slot, piece, target)
                if not found:
                    if length > plan.longest_piece:
                        return -length
                    found = _segment(plan.by_ranks, model, piece, length, scratch, target)
                    if slot >= 0:
                        entry, room = advance(table, slot), plan.cache_heap_bytes
                        entries += remember(entry, heap, room, used, head, tail, piece, target, found)
                index, written = _recall_run(table, keys, index + 1, count, ids, written + found)
            at = offsets[count]
        ends[row] = written
    if entries:
        add_entries(used, entries, words)
    return written


@kernel
def encode_uncut(plans: Array) -> int:
    """Encode each row of bytes as one piece. No cache: such pieces are mostly distinct."""
    plan = plans[0]
    rows, ends = pointer_to(plan.rows, np.int64), pointer_to(plan.ends, np.int64)
    model, scratch = pointer_to(plan.model, np.int32), pointer_to(plan.scratch, np.int32)
    ids, written = pointer_to(plan.ids, np.uint32), 0
    for row in range(plan.row_count):
        piece, length = pointer_to(rows[3 * row + ADDRESS], np.uint8), rows[3 * row + LENGTH]
        if length > plan.longest_piece:
            return -length
        written += _segment(plan.by_ranks, model, piece, length, scratch, advance(ids, written))
        ends[row] = written
    return written
