"""Byte-pair encoding from counts: the arrays that the merge loop works on, the loop, and its result."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.training.merges import kernels
from fewtok.training.merges.kernels import NONE, State

if TYPE_CHECKING:
    from fewtok.counts import Counts
    from fewtok.counts.quality_scores import Rated

# Sites and pairs are numbered in 32 bits, and a site starts at most three pairs in its life.
MAX_SITES = (2**31 - 1) // 3
_SITES_PER_CALL = 2_000_000

# Whether the symbols at this position of the pieces, and of this length, may become a token.
TokenFilter = Callable[[int, int], bool]


@dataclass(frozen=True)
class Merges:
    """No two tokens have the same symbols: wherever those stand between two token boundaries they were
    merged as if alone, so the merge that first joins them joins them everywhere.
    """

    tokens: Ragged  # the alphabet, then one token for each merge
    pairs: Array  # int32 [n, 2]: the tokens that each merge joins
    corpus_tokens: Array  # int64 [n + 1]: the tokens in the corpus after 0 to n merges


def train_merges(
    counts: "Counts",
    slots: int,
    *,
    max_length: int | None = None,
    min_count: int = 1,
    longest: Array | None = None,
    allows: TokenFilter | None = None,
) -> Merges:
    """Merge the most frequent pair `slots` times, or until no pair is left.

    Ties go to the lowest left token, then the lowest right one. Overlapping pairs all count, so `aaa` holds
    `aa` twice. No token gets more than `max_length` symbols, and no pair rarer than `min_count` is merged.
    `longest` is a further cap for each position of the pieces, as `Constraints.room` gives it.
    """
    with progress.task("Merging pairs", slots) as task:
        state = begin(counts, slots, max_length, min_count)
        # With no effort to spend, the kernel only brings the best pair to the top of its heap.
        symbols, effort = int(counts.alphabet_size), 0 if allows else _SITES_PER_CALL
        caps = np.zeros(0, np.uint16) if longest is None else longest
        while (room := kernels.merge_some(state, symbols, effort, caps)) != NONE:
            state = with_room(state, room)
            if allows and passes_filter(state, state.heap["pair"][0], allows):
                kernels.merge_some(state, symbols, 1, caps)
            done = int(state.tally["merges"][0])
            task.update(done, f"{done:,} merges")
        merges = merges_of(state, counts)
        task.update(len(merges.pairs), f"{len(merges.pairs):,} merges")
    return merges


def passes_filter(state: State, pair: int, allows: TokenFilter) -> bool:
    """A pair that fails gets the count 0. Counts only fall, so it is never merged."""
    _, start, _, left, right = state.pairs[pair].item()
    site, lengths = state.lists[start], state.tokens["length"]
    if allows(int(site - state.sites["piece"][site] - 1), int(lengths[left] + lengths[right])):
        return True
    state.pairs["count"][pair] = 0
    return False


def begin(counts: "Counts | Rated", slots: int, max_length: int | None, min_count: int) -> State:
    """The state before the first merge."""
    for name, value, least in ("slots", slots, 0), ("max_length", max_length, 1), ("min_count", min_count, 1):
        if value is not None and value < least:
            raise InputError(f"{name} is {value}; give {least} or more.")
    if len(counts.pieces.values) + len(counts.pieces) >= MAX_SITES:
        raise InputError(
            f"The distinct pieces hold more than {MAX_SITES:,} symbols. Train on a sample of the corpus."
        )
    return _count_pairs(_lay_out(counts, slots, max_length or MAX_SITES, min_count), counts)


def merges_of(state: State, counts: "Counts | Rated") -> Merges:
    """The merges made so far."""
    merges = state.merges[: state.tally["merges"][0]]
    pairs = np.stack([merges["left"], merges["right"]], axis=1)
    corpus_tokens = counts.pieces.lengths @ state.weights - offsets_of(merges["saved"])
    return Merges(_spell(pairs, int(counts.alphabet_size), counts.pieces.values.dtype), pairs, corpus_tokens)


def _lay_out(counts: "Counts | Rated", slots: int, max_length: int, min_count: int) -> State:
    pieces = counts.pieces
    slots = min(slots, len(pieces.values))
    sites = np.empty(len(pieces.values) + len(pieces) + 1, kernels.SITE)
    is_symbol = np.ones(len(sites), bool)
    is_symbol[pieces.offsets + np.arange(len(pieces) + 1)] = False
    sites["token"] = sites["pair"] = NONE
    sites["token"][is_symbol] = pieces.values
    sites["back"] = np.arange(-1, len(sites) - 1, dtype=np.int32)
    sites["piece"][1:] = np.repeat(np.arange(len(pieces), dtype=np.int32), pieces.lengths + 1)

    tokens = np.empty(counts.alphabet_size + slots, kernels.TOKEN)
    tokens[:] = 1, NONE, NONE
    tally = np.zeros(1, kernels.TALLY)
    tally["max_length"], tally["min_count"] = min(max_length, MAX_SITES), min(min_count, 2**63 - 1)
    return State(
        sites=sites,
        weights=np.array(counts.counts, np.int64),
        tokens=tokens,
        merges=np.empty(slots, kernels.MERGE),
        pairs=np.empty(0, kernels.PAIR),
        lists=np.empty(0, np.int32),
        heap=np.empty(0, kernels.ENTRY),
        tally=tally,
    )


def _count_pairs(state: State, counts: "Counts | Rated") -> State:
    """Introduce the symbols one by one, each with the pairs that it starts."""
    symbols = counts.pieces.values.astype(np.min_scalar_type(counts.alphabet_size - 1), copy=False)
    places = np.flatnonzero(state.sites["token"] != NONE).astype(np.int32)[np.argsort(symbols, kind="stable")]
    bounds = offsets_of(np.bincount(symbols.astype(np.int32)))
    state = with_room(state, len(places))
    for symbol in np.flatnonzero(np.diff(bounds)).tolist():
        kernels.add_pairs(state, symbol, places[bounds[symbol] : bounds[symbol + 1]], False)
    return state


def with_room(state: State, room: int) -> State:
    used = state.tally[0]
    return state._replace(
        pairs=grown(state.pairs, used["pairs"], used["pairs"] + room),
        heap=grown(state.heap, used["queued"], used["pairs"] + room),
        lists=grown(state.lists, used["listed"], used["listed"] + room),
    )


def grown(array: Array, used: int, needed: int) -> Array:
    if needed <= len(array):
        return array
    larger = np.empty(2 * needed, array.dtype)  # pages that are never written cost nothing
    larger[:used] = array[:used]
    return larger


def _spell(pairs: Array, alphabet_size: int, dtype: np.dtype) -> Ragged:
    if np.iinfo(dtype).max < alphabet_size - 1:
        dtype = np.min_scalar_type(alphabet_size - 1)
    rows = Ragged(np.arange(alphabet_size, dtype=dtype), np.arange(alphabet_size + 1)).to_bytes()
    for left, right in pairs.tolist():
        rows.append(rows[left] + rows[right])
    spelled = Ragged.of_bytes(rows)
    return Ragged(spelled.values.view(dtype), spelled.offsets // dtype.itemsize)
