"""One pass of the primal-dual method over the working set."""

from typing import NamedTuple

import numpy as np

from fewtok.runtime import simd
from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import advance, pointer, pointer_as, prefetch, signed, trailing_zeros
from fewtok.runtime.kernels import kernel
from fewtok.runtime.simd import WIDTH
from fewtok.training.convex.edges import Edges
from fewtok.training.convex.pricing import MIN_PRICE

# Threads add up forces as integers, so the order of adding cannot change the result.
FORCE_UNIT = 1 << 18
MAX_FORCE = float(1 << 30)
# Beyond this many slot prices a count changes no decision, but would drown the forces in rounding error.
MAX_COUNT = float(1 << 14)
NO_FLOW = 1e-4
OVERSHOOT = 1.8  # of flows and prices; the method converges below 2
SHARE_OVERSHOOT = 1.3
SHARE_DAMPING = 0.2


class StepSizes(NamedTuple):
    scale: float  # the count that forces are measured in: about the price of a slot
    balance: float  # larger moves prices faster and flows slower
    averaging: float  # the weight of this pass in the mean prices
    unit: int  # see `price_unit`
    moving: bool  # false only measures the forces, as a new working set needs


@kernel
def primal_dual_pass(
    blocks: Array,
    block_counts: Array,
    edges: Edges,
    shares_: Array,
    prices_: Array,
    mean_: Array,
    steps_: Array,
    pace: StepSizes,
    forces_: Array,
    position_scratch: Array,
    edge_scratch: Array,
) -> None:
    """Move the flows, then the prices, then add each edge's pull and slope to `forces[slot]`.

    Forces are in `pace.scale` times FORCE_UNIT. The scratch arrays are float32, with two and three rows.
    """
    shares, forces, unit = pointer(shares_), pointer(forces_), np.float32(pace.unit)
    change, sums = pointer(position_scratch[0]), pointer_as(pointer(position_scratch[1]), np.int32)
    caps, pushed = pointer(edge_scratch[0]), pointer(edge_scratch[1])
    pulls, slopes = (
        pointer_as(pointer(edge_scratch[1]), np.int32),
        pointer_as(pointer(edge_scratch[2]), np.int32),
    )
    zero = simd.as_floats(simd.lane_numbers()) * 0
    for index in range(len(edges.blocks)):
        block, first = edges.blocks[index], edges.first[index]
        base, size, count = blocks[block], blocks[block + 1] - blocks[block], edges.first[index + 1] - first
        start, length = advance(pointer(edges.start), first), advance(pointer(edges.length), first)
        slot, flow = advance(pointer(edges.slot), first), advance(pointer(edges.flow), first)
        wish = advance(pointer(edges.wish), first)
        prices, mean = advance(pointer(prices_), base), advance(pointer(mean_), base)
        steps = advance(pointer(steps_), base)
        weight = min(block_counts[block] / pace.scale, MAX_COUNT)
        inertia = pace.balance * min(weight, 1.0)
        price_step, flow_step = inertia / weight, weight / inertia / pace.unit

        for edge in range(0, count, WIDTH):
            cap = simd.gather(shares, simd.load(slot, edge))
            simd.store(caps, edge, cap)
            if pace.moving:
                old, new = simd.load(flow, edge), simd.least(simd.most(simd.load(wish, edge), 0), cap)
                simd.store(pushed, edge, new + new - old)
                alive = new + simd.most(old, zero - old) > NO_FLOW
                simd.store(flow, edge, simd.only_where(alive, old + (new - old) * OVERSHOOT))
        for edge in range(count if pace.moving else 0):
            at, push = start[edge], pushed[edge]
            end = at + length[edge]
            change[at] += push
            change[end] -= push

        cover, running = zero, simd.as_ints(zero)
        for at in range(0, size, WIDTH):
            price = simd.load(prices, at)
            prefetch(prices, size + at)
            prefetch(mean, size + at)
            prefetch(steps, size + at)
            if pace.moving:
                cover = simd.running_sum(simd.load(change, at)) + simd.last_lane(cover)
                simd.store(change, at, zero)
                new = price + simd.load(steps, at) * price_step * (1 - cover)
                new = simd.most(simd.least(new, 1), MIN_PRICE)
                price = price + (new - price) * OVERSHOOT
                average = simd.load(mean, at)
                average = average + (new - average) * pace.averaging
                if at + WIDTH <= size:  # masked stores are slow on AMD's processors
                    simd.store(prices, at, price)
                    simd.store(mean, at, average)
                else:
                    simd.store_where(prices, at, price, simd.lane_numbers() < size - at)
                    simd.store_where(mean, at, average, simd.lane_numbers() < size - at)
            running = simd.running_sum(simd.as_ints(price * unit)) + simd.last_lane(running)
            simd.store(sums, at + 1, running)
        change[size] = 0

        for edge in range(0, count, WIDTH):
            begin, span, cap = simd.load(start, edge), simd.load(length, edge), simd.load(caps, edge)
            excess = simd.as_floats(simd.gather(sums, begin + span) - simd.gather(sums, begin) - pace.unit)
            prefetch(slot, count + edge)  # the next block's
            prefetch(flow, count + edge)
            prefetch(wish, count + edge)
            wanted = simd.load(flow, edge) + excess * flow_step / simd.as_floats(span)
            simd.store(wish, edge, wanted)
            stiffness = simd.as_floats(span) * (inertia * FORCE_UNIT)
            pull = simd.least(simd.most(wanted - cap, 0) * stiffness, MAX_FORCE)
            simd.store(pulls, edge, simd.as_ints(pull))
            simd.store(slopes, edge, simd.as_ints(simd.only_where(wanted > cap, stiffness)))
        for group in range(0, count, 64):
            pressing = 0  # about one edge in five
            for part in range(0, min(64, count - group), WIDTH):
                pressing |= signed(simd.bits(simd.load(slopes, group + part) > 0)) << part
            while pressing:
                edge = group + trailing_zeros(pressing)
                pressing &= pressing - 1
                forces[2 * slot[edge]] += pulls[edge]
                forces[2 * slot[edge] + 1] += slopes[edge]


@kernel
def move_shares(forces: Array, slot_price: float, bias: float, shares: Array) -> float:
    """A Newton step of each share against the price of its slot. Clears the forces; returns the shares' sum.

    `forces` has a row per thread, and `slot_price` is in their scale. `bias` lowers the price for a full
    share and raises it for an empty one, by that fraction.
    """
    total = 0.0
    for slot in range(len(shares) - 1):
        pull, slope = 0, 0
        for thread in range(len(forces)):
            pull, slope = pull + forces[thread, 2 * slot], slope + forces[thread, 2 * slot + 1]
            forces[thread, 2 * slot] = forces[thread, 2 * slot + 1] = 0
        net = pull / FORCE_UNIT - slot_price * (1 + bias * (1 - 2 * shares[slot]))
        moved = shares[slot] + SHARE_OVERSHOOT * net / (slope / FORCE_UNIT + SHARE_DAMPING)
        shares[slot] = min(max(moved, 0), 1)
        total += shares[slot]
    return total
