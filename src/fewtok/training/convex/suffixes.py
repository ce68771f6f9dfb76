"""A suffix array over the pieces, which lists every substring without storing one.

The positions are ordered so that suffixes with a common prefix are neighbours. The occurrences of a
candidate token are then one run of that order, and its key is the start of the run and its length.
"""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from fewtok.runtime.arrays import Array, Ragged, gather
from fewtok.runtime.intrinsics import advance, pointer, prefetch, signed
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers
from fewtok.training.convex.layout import Layout

LENGTH_BITS = 11
LENGTH_MASK = (1 << LENGTH_BITS) - 1
_SPANS_PER_THREAD = 4
_INDICES_AT_ONCE = 1 << 17
_AHEAD = 16  # suffixes whose memory is fetched before it is needed
_MAX_PERIOD = 4  # one character of UTF-8


@dataclass(frozen=True)
class Matches:
    """Where a set of candidates occurs. A slot is an index into `keys`; slot `len(keys)` is no candidate."""

    keys: Array  # rising
    longest: Array  # per position: the slot of the longest candidate that starts there
    shorter: Array  # per slot: the slot of its longest proper prefix
    length: Array  # per slot


@dataclass(frozen=True)
class Suffixes:
    layout: Layout
    order: Array  # the positions that have room for two symbols
    shared: Array  # per suffix: symbols in common with the one before it, within the room of both
    room: Array  # per suffix
    weight: Array  # per suffix: the count of its piece
    spans: list[tuple[int, int]]  # units of work; no candidate's run crosses one

    @classmethod
    def of(cls, layout: Layout, workers: Workers) -> "Suffixes":
        order = np.flatnonzero(layout.room > 1).astype(np.uint32)
        shared = np.zeros(len(order) + 1, np.uint16)

        def group(runs: Array, depth: int, last_depth: int) -> None:
            largest, alphabet = int(np.diff(runs).max(initial=0)), layout.alphabet_size
            scratch = np.empty(4 * largest + 2 * alphabet + 8, np.uint32)
            _group(
                layout.symbols,
                layout.room,
                alphabet,
                order,
                shared,
                runs,
                depth,
                last_depth,
                largest,
                scratch,
            )

        def runs_in(span: tuple[int, int], depth: int) -> Array:
            return np.append(np.flatnonzero(shared[slice(*span)] < depth) + span[0], span[1])

        def spans_at(depth: int) -> list[tuple[int, int]]:
            runs = runs_in((0, len(order)), depth)
            wanted = np.linspace(0, len(order), _SPANS_PER_THREAD * workers.count + 1)
            cuts = np.unique(runs[np.searchsorted(runs, wanted)]).tolist()
            return list(pairwise(cuts))

        group(np.array([0, len(order)]), 0, 1)
        workers.map(lambda span: group(runs_in(span, 1), 1, layout.max_length), spans_at(1))
        room, weight = (in_order(values, order, workers) for values in (layout.room, _weights(layout)))
        return cls(layout, order, shared, room, weight, spans_at(2))

    def reweighted(self, counts: Array) -> "Suffixes":
        layout = self.layout.reweighted(counts)
        return replace(self, layout=layout, weight=_weights(layout).take(self.order))

    def match(self, keys: Array, workers: Workers) -> Matches:
        longest = np.full(self.layout.positions, len(keys), np.int32)
        shorter = np.full(len(keys) + 1, len(keys), np.int32)
        length = np.append(keys & LENGTH_MASK, 0).astype(np.int32)
        ended = np.append(keys, np.iinfo(np.int64).max)

        def run(span: tuple[int, int]) -> None:
            slot = int(np.searchsorted(keys, span[0] << LENGTH_BITS))
            _match(self.order, self.shared, *span, ended, slot, length, longest, shorter)

        workers.map(run, self.spans)
        return Matches(keys, longest, shorter, length)

    def spell(self, keys: Array) -> Ragged:
        """The symbols of each candidate."""
        return gather(
            self.layout.symbols, self.order[keys >> LENGTH_BITS].astype(np.int64), keys & LENGTH_MASK
        )

    def find(self, tokens: Ragged) -> Array:
        """The keys of those tokens that are candidates, rising."""
        children: dict[int, int] = {}
        alphabet, wanted = self.layout.alphabet_size, set()
        for token in map(tokens.__getitem__, range(len(tokens))):
            node = 0
            for symbol in token.tolist():
                node = children.setdefault(node * alphabet + symbol, len(children) + 1)
            wanted.add(node)
        branches, nodes = np.array(sorted(children.items()), np.int64).reshape(-1, 2).T.copy()
        keys = np.full(len(children) + 1, -1)
        _walk(self.layout.symbols, self.order, self.shared, self.room, alphabet, branches, nodes, keys)
        keys = keys[list(wanted)]
        return np.sort(keys[(keys >= 0) & (keys & LENGTH_MASK > 1)])

    def repetitive(self, keys: Array) -> Array:
        """Which candidates repeat one short pattern, as rules and indents do."""
        flags = np.zeros(len(keys), np.bool_)
        _flag_repeats(self.layout.symbols, self.order, keys, flags)
        return flags


def in_order(values: Array, order: Array, workers: Workers) -> Array:
    """`values[order]`, in parts whose widened indices stay in the cache."""
    result = np.empty(len(order), values.dtype)
    parts = (slice(start, start + _INDICES_AT_ONCE) for start in range(0, len(order), _INDICES_AT_ONCE))
    workers.map(lambda part: values.take(order[part], out=result[part], mode="clip"), parts)
    return result


def _weights(layout: Layout) -> Array:
    return np.repeat(layout.block_counts.astype(np.float32), np.diff(layout.blocks))


@kernel
def _walk(
    symbols: Array,
    order: Array,
    shared: Array,
    room: Array,
    alphabet: int,
    branches: Array,
    children: Array,
    keys: Array,
) -> None:
    """Follow every suffix down a trie, and give each node the key of the first suffix to reach it."""
    left_at = 0  # the length at which the last walk left the trie; one that shares as much would too
    for suffix in range(len(order)):
        if suffix and shared[suffix] >= left_at:
            continue
        node, left_at = 0, room[suffix] + 1
        for length in range(1, room[suffix] + 1):
            branch, low, high = node * alphabet + symbols[order[suffix] + length - 1], 0, len(branches)
            while low < high:
                middle = (low + high) // 2
                low, high = (middle + 1, high) if branches[middle] < branch else (low, middle)
            if low == len(branches) or branches[low] != branch:
                left_at = length
                break
            node = children[low]
            if keys[node] < 0:
                keys[node] = suffix << LENGTH_BITS | length


@kernel
def _flag_repeats(symbols: Array, order: Array, keys: Array, flags: Array) -> None:
    for slot in range(len(keys)):
        start, length = np.int64(order[keys[slot] >> LENGTH_BITS]), keys[slot] & LENGTH_MASK
        for period in range(1, min(_MAX_PERIOD, length // 2) + 1):
            same = period
            while same < length and symbols[start + same] == symbols[start + same - period]:
                same += 1
            flags[slot] |= same == length


@kernel
def _group(
    symbols_: Array,
    room_: Array,
    alphabet: int,
    order_: Array,
    shared_: Array,
    runs: Array,
    first: int,
    last: int,
    largest: int,
    scratch: Array,
) -> None:
    """Split each run by the symbol at depth `first`, then its parts by the next one, down to `last`.

    The parts come in order of appearance, so a split costs the size of its run whatever the alphabet.
    """
    symbols, room, order, shared = pointer(symbols_), pointer(room_), pointer(order_), pointer(shared_)
    tally = pointer(scratch)
    seen, next_symbol = advance(tally, alphabet + 1), advance(tally, 2 * alphabet + 3)
    moved, stack = advance(next_symbol, largest), advance(next_symbol, 2 * largest)
    for symbol in range(alphabet + 1):
        tally[symbol] = 0
    for run in range(len(runs) - 1):
        stack[0], stack[1], stack[2] = runs[run], runs[run + 1] - runs[run], first
        top = 3
        while top:
            top -= 3
            start, size, depth = signed(stack[top]), signed(stack[top + 1]), signed(stack[top + 2])
            if size == 2 and last > first + 1:
                a, b = order[start], order[start + 1]
                while depth < min(room[a], room[b]) and symbols[a + depth] == symbols[b + depth]:
                    depth += 1
                shared[start + 1] = depth
                continue
            while True:  # a symbol that follows in every suffix splits nothing
                differs = 0
                for i in range(size):
                    soon = np.int64(order[start + min(i + _AHEAD, size - 1)])
                    prefetch(symbols, soon + depth)
                    prefetch(room, soon)
                    position = moved[i] = order[start + i]
                    left = signed(room[position])
                    symbol = symbols[position + min(depth, left - 1)]
                    next_symbol[i] = symbol if depth < left else alphabet
                    differs |= signed(next_symbol[i] ^ next_symbol[0])
                if differs or next_symbol[0] == alphabet or depth + 1 == last:
                    break
                depth += 1
            kinds = 0
            for i in range(size):
                seen[kinds] = next_symbol[i]
                kinds += tally[next_symbol[i]] == 0
                tally[next_symbol[i]] += 1
            at = start
            for kind in range(kinds):
                part, tally[seen[kind]] = np.int64(tally[seen[kind]]), at
                if at > start:
                    shared[at] = depth
                if seen[kind] == alphabet or depth + 1 == last:
                    for i in range(at + 1, at + part):
                        shared[i] = depth if seen[kind] == alphabet else last
                elif part > 1:
                    stack[top], stack[top + 1], stack[top + 2] = at, part, depth + 1
                    top += 3
                at += part
            for i in range(size):
                order[tally[next_symbol[i]]] = moved[i]
                tally[next_symbol[i]] += 1
            for kind in range(kinds):
                tally[seen[kind]] = 0


@kernel
def _match(
    order_: Array,
    shared_: Array,
    start: int,
    end: int,
    keys_: Array,
    slot: int,
    length_: Array,
    longest_: Array,
    shorter_: Array,
) -> None:
    order, shared, keys, length = pointer(order_), pointer(shared_), pointer(keys_), pointer(length_)
    longest, shorter = pointer(longest_), pointer(shorter_)
    current = len(keys_) - 1
    for suffix in range(start, end):
        prefetch(longest, order[min(suffix + _AHEAD, end - 1)])
        while length[current] > shared[suffix]:
            current = shorter[current]
        while keys[slot] >> LENGTH_BITS == suffix:
            shorter[slot], current = current, slot
            slot += 1
        longest[order[suffix]] = current
