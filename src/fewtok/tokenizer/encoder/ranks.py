"""Segmenting a piece by merge ranks: again and again, join the leftmost pair of the lowest rank.

Merge r makes id 256 + r, so the id that a pair would become is also its priority. A token may outrank its
parts. If some token has no merge, a piece is first looked up whole.
"""

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.intrinsics import (
    Pointer,
    advance,
    leading_zeros,
    least_of_16,
    signed,
    trailing_zeros,
    word_at,
)
from fewtok.runtime.kernels import expanded, kernel, subroutine
from fewtok.tokenizer.encoder import lookup

_ID_BITS = 21
MAX_IDS = _NO_MERGE = (1 << _ID_BITS) - 1
_NEVER = _NO_MERGE + 1  # of two bytes that are adjacent in no token: a piece can be parted between them

# The table is int32: the shift that turns a hash into a slot; the number of ids; where the look-up's table
# starts; what each pair of bytes becomes; a cuckoo table, whose 64-bit entries hold a left id, a right id and
# the id that they make; then the look-up's table.
_SHIFT, _ID_COUNT, _LOOKUP = range(3)
_BYTE_PAIRS = 4
_PAIRS = _BYTE_PAIRS + 256 * 256
_FIRST_HASH, _SECOND_HASH = np.uint64(0x9E3779B97F4A7C15), np.uint64(0xC2B2AE3D27D4EB4F)
_EMPTY = np.uint64(2**63 - 1)

_SHORT = 63  # bytes whose merges are found by scanning; a word has a bit for each, and one for the end
_ONE = np.uint64(1)

SCRATCH_PER_BYTE, SCRATCH_PER_ID = 9, 3


def build_table(tokens: Ragged, merges: Array) -> Array:
    if merges.shape != (len(tokens) - 256, 2):
        raise InputError(
            f"There are {len(tokens):,} tokens, so there must be {len(tokens) - 256:,} merged pairs."
        )
    ranks = np.flatnonzero((merges != -1).any(axis=1))
    whole = lookup.NOTHING if len(ranks) == len(merges) else lookup.build_table(tokens)
    merges, made, lengths = merges[ranks].astype(np.int64), 256 + ranks, tokens.lengths
    left, right = merges.T
    if ((merges < 0) | (merges >= len(tokens))).any() or (
        lengths[left] + lengths[right] != lengths[made]
    ).any():
        raise InputError("Each merge must join two tokens into the token of its rank.")
    pairs = left << _ID_BITS | right
    if not np.diff(np.sort(pairs)).all():
        raise InputError("A pair of tokens is merged twice. Merges must be distinct.")

    of_bytes = (left < 256) & (right < 256)
    byte_pairs = np.full((256, 256), _NEVER, np.int32)
    byte_pairs[tokens.values[tokens.offsets[left + 1] - 1], tokens.values[tokens.offsets[right]]] = _NO_MERGE
    byte_pairs[left[of_bytes], right[of_bytes]] = made[of_bytes]
    entries = (pairs << _ID_BITS | made)[~of_bytes].astype(np.uint64)
    bits = (len(entries) * 9 // 4 + 1).bit_length()
    while not _place(entries, slots := np.full(1 << bits, _EMPTY), 64 - bits):
        bits += 1
    header = np.array([64 - bits, len(tokens), _PAIRS + 2 * len(slots), 0], np.int32)
    return np.concatenate([header, byte_pairs.ravel(), slots.view(np.int32), whole])


@expanded
def _slots(pair: int, shift: int) -> tuple[int, int]:
    spread = np.uint64(pair) * _FIRST_HASH
    return signed(spread >> shift), signed((spread ^ spread >> 32) * _SECOND_HASH >> shift)


@kernel
def _place(entries: Array, slots: Array, shift: int) -> bool:
    for entry in entries:
        slot = -1
        for _ in range(500):
            first, second = _slots(signed(entry >> _ID_BITS), shift)
            slot = second if slot == first else first
            entry, slots[slot] = slots[slot], entry
            if entry == _EMPTY:
                break
        else:
            return False
    return True


@expanded
def _merged(table: Pointer, left: int, right: int) -> int:
    """The id that a pair becomes, or _NO_MERGE. Exclusive-or leaves a small number only of its own entry."""
    pair = signed(left) << _ID_BITS | right
    first, second = _slots(pair, signed(table[_SHIFT]))
    one, other = signed(word_at(table, _PAIRS + 2 * first)), signed(word_at(table, _PAIRS + 2 * second))
    return min(one ^ pair << _ID_BITS, other ^ pair << _ID_BITS, _NO_MERGE)


@expanded
def _merged_bytes(table: Pointer, piece: Pointer, at: int) -> int:
    return signed(table[_BYTE_PAIRS + (signed(piece[at]) << 8 | piece[at + 1])])


@subroutine
def _merge_short(table: Pointer, piece: Pointer, length: int, scratch: Pointer, ids: Pointer) -> int:
    """Each position holds its merge above its own index, so a minimum finds both the merge and the place."""
    offers, nothing = scratch, _NO_MERGE << 6
    for at in range(64):
        offers[at] = nothing
    for at in range(length - 1):
        ids[at], offers[at] = piece[at], _merged_bytes(table, piece, at) << 6 | at
    ids[length - 1] = piece[length - 1]
    alive = (_ONE << length << 1) - _ONE
    while True:
        best = least_of_16(offers, 0)
        if length > 16:
            best = min(best, least_of_16(offers, 16), least_of_16(offers, 32), least_of_16(offers, 48))
        if best >= nothing:
            break
        at, token = best & 63, best >> 6
        gone = at + 1 + trailing_zeros(alive >> (at + 1))
        alive ^= _ONE << gone
        after = gone + trailing_zeros(alive >> gone)
        before = 63 - leading_zeros(alive & ((_ONE << at) - _ONE) | _ONE)
        ids[at], offers[gone] = token, nothing
        # Both look-ups are made even at the ends of the piece, where their results are dropped: no branches.
        offers[before] = _merged(table, signed(ids[before]), token) << 6 | before
        offer = _merged(table, token, signed(ids[min(after, length - 1)])) << 6 | at
        offers[at] = offer | (nothing if after == length else 0)
    count = 0
    while alive & (alive - _ONE):
        ids[count] = ids[trailing_zeros(alive)]
        alive &= alive - _ONE
        count += 1
    return count


@expanded
def _enqueue(queues: Pointer, waiting: Pointer, links: Pointer, used: int, token: int, at: int) -> int:
    """Append a position to the queue of a merge. A link is a position and the next link."""
    if token >= _NO_MERGE:
        return used
    links[2 * used], links[2 * used + 1] = at, -1
    if waiting[token >> 4] >> (token & 15) & 1:
        links[2 * signed(queues[2 * token + 1]) + 1] = used
    else:
        waiting[token >> 4] |= 1 << (token & 15)
        queues[2 * token] = used
    queues[2 * token + 1] = used
    return used + 1


@subroutine
def _merge_long(table: Pointer, piece: Pointer, length: int, scratch: Pointer, ids: Pointer) -> int:
    """Linear time, with a linked list of tokens and a queue of positions for each merge.

    One pass over the ranks is enough: an earlier merge that a new token offers is the lowest of all, and is
    made on the spot. All of a queue is added while the later of its two tokens is being made, from left to
    right, so it needs no sorting.
    """
    groups = table[_ID_COUNT] // 16 + 1
    waiting, queues = scratch, advance(scratch, groups)  # a bit for each id; its first and last link
    offers = advance(queues, 2 * table[_ID_COUNT])
    befores, afters, links = advance(offers, length), advance(offers, 2 * length), advance(offers, 3 * length)
    for group in range(groups):
        waiting[group] = 0
    used = signed(0)
    for at in range(length):
        ids[at], befores[at], afters[at] = piece[at], at - 1, at + 1
        offers[at] = _merged_bytes(table, piece, at) if at + 1 < length else _NO_MERGE
        used = _enqueue(queues, waiting, links, used, signed(offers[at]), at)
    for group in range(groups):
        while waiting[group]:
            token = 16 * group + trailing_zeros(waiting[group])
            waiting[group] &= waiting[group] - 1
            link = signed(queues[2 * token])
            while link >= 0:
                at, link = signed(links[2 * link]), signed(links[2 * link + 1])
                if offers[at] != token:
                    continue
                before = at
                while offers[at] <= token:
                    made, gone, before = signed(offers[at]), afters[at], signed(befores[at])
                    after = afters[at] = afters[gone]
                    ids[at], offers[at], offers[gone] = made, _NO_MERGE, _NO_MERGE
                    if after < length:
                        befores[after], offers[at] = at, _merged(table, made, signed(ids[after]))
                    if before >= 0:
                        offers[before] = _merged(table, signed(ids[before]), made)
                        if offers[before] <= min(offers[at], token):
                            at = before
                if before >= 0:
                    used = _enqueue(queues, waiting, links, used, signed(offers[before]), before)
                used = _enqueue(queues, waiting, links, used, signed(offers[at]), at)
    count = at = 0
    while at < length:
        ids[count] = ids[at]
        count += 1
        at = afters[at]
    return count


@subroutine
def segment(table: Pointer, piece: Pointer, length: int, scratch: Pointer, ids: Pointer) -> int:
    """Write the ids, and return their number. `ids` has room for one per byte."""
    whole = lookup.find(advance(table, table[_LOOKUP]), piece, length)
    if whole >= 0:
        ids[0] = whole
        return 1
    count = start = 0
    while start < length:
        end = length
        if length - start > 16:
            end = start + 16
            while end > start and _merged_bytes(table, piece, end - 1) != _NEVER:
                end -= 1
            if end == start:
                end = start + 17
                while end < length and _merged_bytes(table, piece, end - 1) != _NEVER:
                    end += 1
        if end - start <= _SHORT:
            count += _merge_short(table, advance(piece, start), end - start, scratch, advance(ids, count))
        else:
            count += _merge_long(table, advance(piece, start), end - start, scratch, advance(ids, count))
        start = end
    return count
