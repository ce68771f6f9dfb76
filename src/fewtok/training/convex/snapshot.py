"""A relaxation between two rounds, as arrays that do not depend on the number of threads.

It must list all in `Relaxation` that one round hands to the next.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from fewtok.runtime.arrays import Array, gather, offsets_of
from fewtok.runtime.checkpoints import Saved
from fewtok.runtime.simd import WIDTH
from fewtok.training.convex.edges import RECENT_FLOW, Edges
from fewtok.training.convex.relaxation import Candidates, Relaxation
from fewtok.training.convex.suffixes import LENGTH_BITS, LENGTH_MASK, Suffixes

_COLUMNS = ("start", "length", "slot", "flow")


def values_of(relaxation: Relaxation) -> dict[str, Any]:
    # Beside float32, NumPy computes in 64 bits with one of its own floats and in 32 with one of Python's.
    price = relaxation.slot_price
    return {"relaxed_slot_price": float(price), "is_wide": isinstance(price, np.floating)}


def arrays_of(relaxation: Relaxation) -> Iterator[tuple[str, Array]]:
    """One at a time, and in the memory of the spare edges."""
    relaxation.release_spares()
    positions, candidates = relaxation.suffixes.layout.positions, relaxation.candidates
    yield "last_prices", relaxation.prices[:positions]
    yield "mean_prices", relaxation.mean_prices[:positions]
    yield "candidates", candidates.keys
    yield "shares", candidates.shares[:-1]
    yield "idle_rounds", candidates.idle
    yield "departed", relaxation.departed
    stripes = [stripe.edges for stripe in relaxation.stripes]
    pairs = [(edges, _in_use(edges)) for edges in stripes]
    yield "blocks", np.concatenate([edges.blocks for edges in stripes])
    yield "block_edges", np.concatenate([np.diff(np.searchsorted(kept, e.first)) for e, kept in pairs])
    for name in _COLUMNS:
        yield f"edge_{name}", np.concatenate([getattr(edges, name)[kept] for edges, kept in pairs])


def _in_use(edges: Edges) -> Array:
    """The next round begins by dropping the other edges, and by working out every wish anew."""
    flow, wish = edges.flow[: edges.first[-1]], edges.wish[: edges.first[-1]]
    return np.flatnonzero((flow > 0) & (wish > 0) | (abs(flow) > RECENT_FLOW))


def restore(relaxation: Relaxation, slots: int, saved: Saved) -> None:
    """Kernels trust these arrays, so a ValueError comes before anything has changed."""
    suffixes = relaxation.suffixes
    layout, keys = suffixes.layout, checked_keys(saved.array("candidates", np.int64), suffixes)
    prices, means = (
        saved.array(name, np.float32, layout.positions) for name in ("last_prices", "mean_prices")
    )
    shares, idle = (
        saved.array("shares", np.float32, len(keys)),
        saved.array("idle_rounds", np.int64, len(keys)),
    )
    departed = checked_keys(saved.array("departed", np.int64), suffixes)
    slot_price = saved.value("relaxed_slot_price", float)
    if not 0 < slot_price < np.inf or not _within(shares, 0, 1):
        raise ValueError("a share or the price of a slot is out of range")
    is_wide, edges = saved.value("is_wide", bool), _edges(relaxation, len(keys), saved)

    relaxation.slots, relaxation.slot_price = slots, np.float64(slot_price) if is_wide else slot_price
    relaxation.prices[: layout.positions], relaxation.mean_prices[: layout.positions] = prices, means
    relaxation.candidates = Candidates(keys, np.append(shares, np.float32(0)), idle)
    relaxation.departed = departed
    for stripe, own in zip(relaxation.stripes, edges, strict=True):
        stripe.edges = own
    relaxation.reprice()


def checked_keys(keys: Array, suffixes: Suffixes) -> Array:
    runs, lengths = keys >> LENGTH_BITS, keys & LENGTH_MASK
    if (
        not _within(runs, 0, len(suffixes.order) - 1)
        or (np.diff(keys) <= 0).any()
        or not _within(lengths, np.maximum(suffixes.shared[runs] + 1, 2), suffixes.room[runs])
    ):
        raise ValueError("a candidate is not in the corpus")
    return keys


def _edges(relaxation: Relaxation, idle_slot: int, saved: Saved) -> list[Edges]:
    """The saved edges, dealt to this run's threads."""
    layout, stripes = relaxation.suffixes.layout, relaxation.stripes
    block_sizes = np.diff(layout.blocks)
    blocks, sizes = (saved.array(name, np.int64, len(block_sizes)) for name in ("blocks", "block_edges"))
    place = np.argsort(blocks)
    if (blocks[place] != np.arange(len(blocks))).any() or not _within(
        sizes, 0, block_sizes[blocks] << LENGTH_BITS
    ):
        raise ValueError("its blocks are not those of the corpus")
    firsts = offsets_of(sizes)
    columns = {
        name: saved.array(f"edge_{name}", getattr(stripes[0].edges, name).dtype, int(firsts[-1]))
        for name in _COLUMNS
    }
    if not (
        _within(columns["slot"], 0, idle_slot)
        and _within(columns["length"], 1, layout.max_length)
        and _within(columns["start"], 0, np.repeat(block_sizes[blocks], sizes) - columns["length"])
    ):
        raise ValueError("an edge is out of range")
    dealt = []
    for stripe in stripes:
        own = place[stripe.edges.blocks]
        edges = Edges.empty(stripe.edges.blocks, max(len(stripe.edges.flow), int(sizes[own].sum()) + WIDTH))
        edges.first[:] = offsets_of(sizes[own])
        edges.wish[: edges.first[-1]] = 1  # in use
        for name, column in columns.items():
            getattr(edges, name)[: edges.first[-1]] = gather(column, firsts[own], sizes[own]).values
        dealt.append(edges)
    return dealt


def _within(values: Array, least: Array | float, most: Array | float) -> bool:
    return bool((values >= least).all() and (values <= most).all())
