"""The two loops that an encoder runs: over whole texts, and over pieces that are already cut.

Each returns how many ids it wrote, or minus the length of a piece that needs more scratch space.
"""

from typing import Any

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import Pointer, advance, pointer_to, signed
from fewtok.runtime.kernels import expanded, inline, kernel, subroutine
from fewtok.runtime.piece_keys import BLOCK, make_keys
from fewtok.split.scanner import WINDOW, find_ends
from fewtok.tokenizer.encoder import fewest, ranks
from fewtok.tokenizer.encoder.cache import add_entries, prefetch_value, recall, recall_at_home, remember
from fewtok.tokenizer.encoder.utf8 import ADDRESS, LENGTH, write_utf8

MAX_PIECES = BLOCK + WINDOW  # that `find_ends` writes for one block
SHARED_BYTES = 4096  # short texts share a block of pieces until they add up to this

# Passing Numba a dozen arrays takes longer than encoding a sentence, so it gets one record of their
# addresses and sizes. `Workspace` fills it in, and keeps the arrays alive.
_FIELDS = (
    "rows row_count ends kinds style by_ranks model seed cache_table cache_words cache_heap cache_heap_bytes "
    "cache_used text offsets keys scratch longest_piece ids numbering"
)
PLAN = np.dtype([(name, np.int64) for name in _FIELDS.split()])

_AHEAD = 4  # pieces


def scratch_size(longest_piece: int, id_count: int) -> int:
    """The 32-bit integers that merge ranks need, which is more than fewest tokens do."""
    return ranks.SCRATCH_PER_BYTE * longest_piece + ranks.SCRATCH_PER_ID * id_count


@expanded
def _segment(plan: Any, piece: Pointer, length: int, ids: Pointer) -> int:
    model, scratch = pointer_to(plan.model, np.int32), pointer_to(plan.scratch, np.int32)
    if plan.by_ranks:
        count = ranks.segment(model, piece, length, scratch, ids)
    else:
        count = fewest.segment(model, piece, length, scratch, ids)
    return _renumber(plan, ids, count)  # before the cache takes the ids, so that a known piece costs no more


@expanded
def _renumber(plan: Any, ids: Pointer, count: int) -> int:
    if plan.numbering:
        numbering = pointer_to(plan.numbering, np.uint32)
        for at in range(count):
            ids[at] = numbering[signed(ids[at])]
    return count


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


@expanded
def _encode_pieces(plan: Any, index: int, stop: int, count: int, written: int) -> tuple[int, int]:
    """Encode pieces `index` to `stop` of a block of `count`. Return the ids so far, and the new entries."""
    table, words = pointer_to(plan.cache_table, np.uint64), plan.cache_words
    heap, used = pointer_to(plan.cache_heap, np.uint8), pointer_to(plan.cache_used, np.int64)
    text, offsets = pointer_to(plan.text, np.uint8), pointer_to(plan.offsets, np.int64)
    keys, ids = pointer_to(plan.keys, np.uint64), pointer_to(plan.ids, np.uint32)
    entries = 0
    while True:
        index, written = _recall_run(table, keys, index, stop, ids, written)
        if index == stop:
            return written, entries
        if index + _AHEAD < count:
            prefetch_value(table, heap, signed(keys[3 * (index + _AHEAD) + 2]))
        piece, length = advance(text, offsets[index]), offsets[index + 1] - offsets[index]
        head, tail, slot = keys[3 * index], keys[3 * index + 1], signed(keys[3 * index + 2])
        target = advance(ids, written)
        found, slot = recall(table, words, heap, head, tail, slot, piece, target)
        if not found:
            if length > plan.longest_piece:
                return -length, entries
            found = _segment(plan, piece, length, target)
            if slot >= 0:
                entry, room = advance(table, slot), plan.cache_heap_bytes
                entries += remember(entry, heap, room, used, head, tail, piece, target, found)
        index, written = index + 1, written + found


@kernel
def encode_texts(plans: Array) -> int:
    """Split and encode the texts that a plan lists, and write where each one's ids end.

    Pieces go through in blocks, so that their cache entries come from memory side by side.
    """
    plan = plans[0]
    rows, ends = pointer_to(plan.rows, np.int64), pointer_to(plan.ends, np.int64)
    text, offsets = pointer_to(plan.text, np.uint8), pointer_to(plan.offsets, np.int64)
    kinds, keys = pointer_to(plan.kinds, np.uint8), pointer_to(plan.keys, np.uint64)
    written = entries = row = at = size = signed(0)
    while row < plan.row_count:
        if at == size:
            at = size = signed(0)
        first_row, count, offsets[0] = row, signed(0), at
        while row < plan.row_count and count < BLOCK and (at < size or size < SHARED_BYTES):
            if at == size:
                size += write_utf8(advance(rows, 3 * row), advance(text, size))
            count += find_ends(kinds, plan.style, text, at, size, advance(offsets, count + 1), BLOCK - count)
            at = offsets[count]
            if at == size:
                ends[row] = count  # in pieces for now
                row += 1

        make_keys(
            text, offsets, count, pointer_to(plan.cache_table, np.uint64), plan.cache_words, plan.seed, keys
        )
        index = signed(0)
        for current in range(first_row, row + 1):
            stop = ends[current] if current < row else count
            written, added = _encode_pieces(plan, index, stop, count, written)
            if written < 0:
                return written
            if current < row:
                ends[current] = written
            index, entries = stop, entries + added
    if entries:
        add_entries(pointer_to(plan.cache_used, np.int64), entries, plan.cache_words)
    return written


@kernel
def encode_uncut_by_ranks(plans: Array) -> int:
    return _encode_uncut(plans[0], ranks.segment)


@kernel
def encode_uncut_into_fewest(plans: Array) -> int:
    """A kernel of its own, so that training compiles only the segmentation that it uses."""
    return _encode_uncut(plans[0], fewest.segment)


@inline
def _encode_uncut(plan: Any, segment: Any) -> int:
    """Encode each row of bytes as one piece. No cache: such pieces are mostly distinct."""
    model, scratch = pointer_to(plan.model, np.int32), pointer_to(plan.scratch, np.int32)
    rows, ends = pointer_to(plan.rows, np.int64), pointer_to(plan.ends, np.int64)
    ids, written = pointer_to(plan.ids, np.uint32), 0
    for row in range(plan.row_count):
        piece, length = pointer_to(rows[3 * row + ADDRESS], np.uint8), rows[3 * row + LENGTH]
        if length > plan.longest_piece:
            return -length
        target = advance(ids, written)
        written += _renumber(plan, target, segment(model, piece, length, scratch, target))
        ends[row] = written
    return written
