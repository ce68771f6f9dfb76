"""A trie of tokens, on any alphabet: their occurrences, their excess, and the fewest-token count."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from fewtok.certificate.certificate import PRICE_SCALE
from fewtok.certificate.fixed_point import CEILING, joined, times
from fewtok.counts import Counts
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.intrinsics import pointer, signed
from fewtok.runtime.kernels import expanded, kernel
from fewtok.runtime.threads import Workers

_SCATTER = np.uint64(0x9E3779B97F4A7C15)
_POSITIONS_PER_CALL = 1 << 20
_NO_SUMS, _NO_ROOM = np.zeros(0, np.int64), np.zeros(0, np.uint16)


class _Table(NamedTuple):
    """A hash table of branches, each a node and then a symbol. Node n is in slot n - 1."""

    branches: Array
    token: Array  # per node, or -1
    shift: int


class TokenTrie:
    """Tokens of two symbols or more. Of equal ones, the first stands for all."""

    def __init__(self, tokens: Ragged, threads: int | None = 1) -> None:
        self.tokens, self._threads = tokens, threads
        bits = (2 * len(tokens.values) + 1).bit_length()
        self._trie = _Table(np.full(1 << bits, -1), np.full((1 << bits) + 1, -1), 64 - bits)
        _follow(self._trie, tokens.values.astype(np.int64), tokens.offsets, True, np.empty(len(tokens), int))

    def holds(self, tokens: Ragged) -> Array:
        found = np.empty(len(tokens), np.int64)
        _follow(self._trie, tokens.values.astype(np.int64), tokens.offsets, False, found)
        return found >= 0

    def excesses(self, counts: Counts, sums: Array) -> list[int]:
        """In fixed point, given the running sums of the prices."""
        table, _ = self._walk(counts, sums=sums)
        return joined(table[:, 0], table[:, 1])

    def occurring(self, counts: Counts, room: Array | None = None) -> Array:
        """Which tokens occur; with `room`, at a position that has room for them."""
        return self._walk(counts, room=_NO_ROOM if room is None else room)[0][:, 2] > 0

    def fewest_tokens(self, counts: Counts) -> int:
        """The corpus's tokens, where these and the single symbols are the vocabulary."""
        return self._walk(counts)[1]

    def _walk(self, counts: Counts, sums: Array = _NO_SUMS, room: Array = _NO_ROOM) -> tuple[Array, int]:
        pieces, longest = counts.pieces, int(counts.pieces.lengths.max(initial=0))
        starts = np.searchsorted(pieces.offsets, range(0, len(pieces.values), _POSITIONS_PER_CALL))

        def walk(rows: tuple[int, int]) -> tuple[Array, int]:
            offsets, table = pieces.offsets[rows[0] : rows[1] + 1], np.zeros((len(self.tokens), 3), np.int64)
            own = slice(offsets[0], offsets[-1])
            corpus = pieces.values[own].astype(np.uint32), offsets - own.start, counts.counts[rows[0] :]
            scratch = np.zeros(longest + 1, np.int64)
            return table, _walk(self._trie, *corpus, sums[own.start :], room[own], scratch, table)

        table, total = np.zeros((len(self.tokens), 3), np.int64), 0
        with Workers(self._threads) as workers:
            for more, tokens in workers.stream(walk, pairwise([*starts.tolist(), len(pieces)])):
                table += more
                table[:, 0], total = np.minimum(table[:, 0], CEILING), total + tokens
        return table, total


@expanded
def _slot(trie: _Table, branch: int) -> int:
    """Where the branch is, or would go."""
    slot = np.int64(np.uint64(branch) * _SCATTER >> np.uint64(trie.shift))
    while trie.branches[slot] >= 0 and trie.branches[slot] != branch:
        slot = (slot + 1) & (len(trie.branches) - 1)
    return int(slot)


@kernel
def _follow(trie: _Table, symbols: Array, offsets: Array, grow: bool, found: Array) -> None:
    for row in range(len(found)):
        node = 0
        for at in range(offsets[row], offsets[row + 1]):
            branch = node << 32 | symbols[at]
            slot = _slot(trie, branch)
            if grow:
                trie.branches[slot] = branch
            node = slot + 1
            if trie.branches[slot] < 0:
                break
        if grow and trie.token[node] < 0:
            trie.token[node] = row
        found[row] = trie.token[node]


@kernel
def _walk(
    trie: _Table,
    symbols_: Array,
    offsets: Array,
    counts: Array,
    sums: Array,
    room: Array,
    remaining_: Array,
    table: Array,
) -> int:
    """Add to each token's whole excess, its fraction and its occurrences; return the fewest tokens.

    `sums` may be empty, for no excesses, and `room` for no limit.
    """
    symbols, remaining, total = pointer(symbols_), pointer(remaining_), 0
    branches, tokens = pointer(trie.branches), pointer(trie.token)
    for piece in range(len(offsets) - 1):
        base, end = offsets[piece], offsets[piece + 1]
        remaining[end - base] = 0
        for start in range(end - 1, base - 1, -1):
            node, fewest = 0, remaining[start + 1 - base]
            last = min(end, start + room[start]) if len(room) else end
            for stop in range(start + 1, last + 1):
                node = _slot(trie, node << 32 | signed(symbols[stop - 1])) + 1
                if branches[node - 1] < 0:
                    break
                token = tokens[node]
                if token >= 0:
                    table[token, 2] += 1
                    fewest = min(fewest, remaining[stop - base])
                    if len(sums):
                        whole, fraction = times(counts[piece], max(0, sums[stop] - sums[start] - PRICE_SCALE))
                        table[token, 0] = min(table[token, 0] + whole, CEILING)
                        table[token, 1] += fraction
            remaining[start - base] = fewest + 1
        total += remaining[0] * counts[piece]
    return total
