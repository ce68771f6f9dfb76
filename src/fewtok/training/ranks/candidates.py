"""The candidates of the rank search: the substrings that are frequent enough, and where they occur."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fewtok.counts import Counts
from fewtok.runtime.arrays import Array, Ragged, gather, offsets_of
from fewtok.runtime.kernels import kernel
from fewtok.runtime.threads import Workers
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.suffixes import Suffixes
from fewtok.training.ranks.moves import CANDIDATE
from fewtok.training.ranks.traces import EDGE, NEVER, Traces, hashes_at

Charges = Callable[[Ragged], Array]  # what each token must save beyond the slot price; inf forbids it

_LONGEST_PIECE = 256  # a window is merged in quadratic time
_SYMBOLS_PER_TOKEN = 4  # a guess, for what the look-up of a whole piece saves
_CHARGED_AT_ONCE = 1 << 17


@dataclass(frozen=True)
class Candidates:
    pieces: Ragged
    traces: Traces
    order: Array  # the positions in `pieces`, such that the occurrences of a substring are one run
    table: Array  # CANDIDATE, by rising hash
    charges: Array  # -inf for one that must stay

    @classmethod
    def of(
        cls,
        counts: Counts,
        workers: Workers,
        *,
        max_length: int,
        look_up: bool,
        room: Array | None,
        charges: Charges | None,
        kept: Ragged,
        min_weight: float,
        most: int,
    ) -> "Candidates":
        """`min_weight` is raised until there are at most `most`."""
        pieces, weights = _cut_long_pieces(counts, max(_LONGEST_PIECE, 2 * max_length + 2))
        layout = Layout.of(pieces, weights, counts.alphabet_size, max_length)
        suffixes, pieces = Suffixes.of(layout, workers), Ragged(layout.symbols, layout.offsets)
        traces, order = Traces.of(pieces, layout.counts, look_up), suffixes.order
        room = layout.room if room is None else layout.in_own_order(room.astype(np.uint16, copy=False))
        table, open_runs = np.zeros(most, CANDIDATE), np.zeros((max_length + 1, 4))
        arrays = traces, order, suffixes.shared, suffixes.room, room, open_runs, table
        while (found := _list_frequent(*arrays, float(min_weight))) > most:
            min_weight *= max(1.2, (found / most) ** 0.5)
        table = table[:found]
        table["hash"], table["rank"] = hashes_at(traces, order[table["first"]], table["length"]), NEVER
        table = table[np.argsort(table["hash"], kind="stable")]

        listed = cls(pieces, traces, order, table, np.zeros(found, np.float32))
        listed.charges[table["best_rank"] < 0] = np.inf
        rows = np.flatnonzero(listed.charges == 0)
        if charges and len(rows):
            for part in np.array_split(rows, -(-len(rows) // _CHARGED_AT_ONCE)):
                listed.charges[part] = charges(listed.spell(part))
        listed.charges[listed.rows_of(kept)] = -np.inf
        is_allowed, table["best_rank"] = listed.charges < np.inf, 0
        return cls(pieces, traces, order, table[is_allowed], listed.charges[is_allowed])

    def spell(self, rows: Array) -> Ragged:
        starts = self.order[self.table["first"][rows]].astype(np.int64)
        return gather(self.pieces.values, starts, self.table["length"][rows].astype(np.int64))

    def holds(self, tokens: Ragged) -> Array:
        return np.isin(_hashes_of(tokens), self.table["hash"])

    def rows_of(self, tokens: Ragged) -> Array:
        """Of those that are candidates, in their order."""
        return np.searchsorted(self.table["hash"], _hashes_of(tokens)[self.holds(tokens)])


def _hashes_of(tokens: Ragged) -> Array:
    return hashes_at(Traces.of(tokens, np.ones(len(tokens)), False), tokens.offsets[:-1], tokens.lengths)


def _cut_long_pieces(counts: Counts, longest: int) -> tuple[Ragged, Array]:
    """Into equal parts, which are too long to be taken for pieces that a token could spell whole."""
    pieces = counts.pieces
    parts = -(-pieces.lengths // longest)
    owners = np.repeat(np.arange(len(pieces)), parts)
    numbers = np.arange(len(owners)) - offsets_of(parts)[owners]
    starts = pieces.offsets[owners] + pieces.lengths[owners] * numbers // parts[owners]
    return Ragged(pieces.values, np.append(starts, pieces.offsets[-1])), counts.counts[owners]


@kernel
def _list_frequent(
    traces: Traces,
    order: Array,
    shared: Array,
    depths: Array,
    room: Array,
    open_runs: Array,
    table: Array,
    min_weight: float,
) -> int:
    """Returns their number, also if they do not fit. One that has room nowhere gets the best rank -1.

    For each length, `open_runs` holds the first suffix of the present run, the weight and the leading weight
    of all suffixes before that, and the weight of the piece that it spells.
    """
    found, weight, leading, length = 0, 0.0, 0.0, 1
    for suffix in range(len(order) + 1):
        while length > max(shared[suffix], 1):
            first, before, whole = int(open_runs[length, 0]), open_runs[length, 1], open_runs[length, 3]
            if weight - before + traces.look_up * whole * (length - 2) / _SYMBOLS_PER_TOKEN >= min_weight:
                entry = table[min(found, len(table) - 1)]
                entry.first, entry.count, entry.length, entry.is_piece = (
                    first,
                    suffix - first,
                    length,
                    whole > 0,
                )
                entry.weight, entry.leading_weight = weight - before, leading - open_runs[length, 2]
                while first < suffix and room[order[first]] < length:
                    first += 1
                entry.best_rank = 0 if first < suffix else -1
                found += 1
            length -= 1
        if suffix < len(order):
            while length < depths[suffix]:
                length += 1
                open_runs[length, 0], open_runs[length, 1] = suffix, weight
                open_runs[length, 2], open_runs[length, 3] = leading, 0
            start = np.int64(order[suffix])
            weight += traces.weights[start]
            if traces.times[start] == EDGE:
                leading += traces.weights[start]
                open_runs[length, 3] += traces.weights[start] * (traces.times[start + length] == EDGE)
    return found
