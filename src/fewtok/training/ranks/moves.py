"""Moving one candidate: into the vocabulary, out of it, or to another rank.

With all else fixed, what a candidate saves is a step function of its rank. It is found by merging again only
the tokens around each occurrence, with one more on each side. If those two come out as they were, nothing
beyond them changes, since a cut into tokens is BPE's own whenever each pair of neighbours is. Else the window
grows.
"""

from typing import Any, NamedTuple

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.intrinsics import Pointer, fetch_add, pointer, prefetch, signed
from fewtok.runtime.kernels import expanded, kernel, subroutine
from fewtok.training.ranks.traces import (
    AFTER,
    BEFORE,
    BREAK,
    EDGE,
    LOOKED_UP,
    NEVER,
    POSITION,
    ROW,
    TOKEN_COST,
    TOP_RANK,
    Traces,
    list_breaks,
    merge,
    new_window,
    open_window,
    pointers,
    record,
    set_rank,
    trace_piece,
)

CANDIDATE = np.dtype(
    [
        ("hash", "i8"),
        ("first", "u4"),  # its occurrences are `order[first : first + count]`
        ("count", "u4"),
        ("weight", "f4"),  # of those
        ("leading_weight", "f4"),  # of those that start a piece
        ("rank", "i4"),  # NEVER outside the vocabulary
        ("charge", "f4"),  # what it must save beyond the slot price
        ("length", "i2"),
        ("is_piece", "?"),
        # What `propose` found:
        ("is_reachable", "?"),  # by merges
        ("best_rank", "i4"),
        ("best_saving", "f8"),  # in tokens, against its absence
        ("saving", "f8"),  # at its present rank
        ("effort", "i8"),  # about the offers that were read
    ],
    align=True,
)
Candidate = Any  # one such record
TOO_COSTLY = -1  # as a best rank
_AHEAD = 12  # occurrences that are fetched before they are needed
_DIGIT_BITS, _FEW = 8, 40
_LOW_BITS = (1 << 32) - 1
_LATEST = 256  # a new candidate is tried only at ranks so late that it could merge about this many times
# Of equally good ranks, early ones do better in the end, so a uniform share of the interval is raised to the
# power `_LEAN`. A token that is in the chosen interval already is drawn again with the chance `_DRIFT`.
_LEAN, _DRIFT = 20, 0.3


class Scratch(NamedTuple):
    """One thread's arrays; inside a kernel, pointers to them."""

    window: Array
    starts: Array  # of the occurrences at which a candidate's parts are ever neighbours
    steps: Array  # a rank above an index into `rises`
    rises: Array
    spare: Array
    tally: Array
    max_effort: int  # for weighing one candidate

    @classmethod
    def of(cls, occurrences: int, effort: int) -> "Scratch":
        """Pages that are never written cost nothing."""
        window = new_window()
        room = max(occurrences, effort // 4) + len(window)
        starts, steps, spare = (np.empty(room, np.int64) for _ in range(3))
        return cls(window, starts, steps, np.empty(room), spare, np.empty(1 << _DIGIT_BITS, np.int64), effort)


@expanded
def _scratch_pointers(scratch: Scratch) -> Scratch:
    window, starts, steps, rises, spare, tally, max_effort = scratch
    lists = pointer(starts), pointer(steps), pointer(rises), pointer(spare)
    return Scratch(pointer(window), *lists, pointer(tally), max_effort)


@subroutine
def _sort(scratch: Scratch, values: Pointer, count: int, first_bit: int) -> None:
    """By the 32 bits from `first_bit` on."""
    if count <= _FEW:
        for done in range(1, count):
            value, at = values[done], done
            while at and values[at - 1] > value:
                values[at] = values[at - 1]
                at -= 1
            values[at] = value
        return
    source, target, tally, mask = values, scratch.spare, scratch.tally, (1 << _DIGIT_BITS) - 1
    for shift in range(first_bit, first_bit + 32, _DIGIT_BITS):
        for digit in range(mask + 1):
            tally[digit] = 0
        for at in range(count):
            tally[source[at] >> shift & mask] += 1
        place = 0
        for digit in range(mask + 1):
            tally[digit], place = place, place + tally[digit]
        for at in range(count):
            digit = source[at] >> shift & mask
            target[tally[digit]] = source[at]
            tally[digit] += 1
        source, target = target, source


@subroutine
def _find_starts(
    traces: Traces, scratch: Scratch, order: Pointer, candidate: Candidate
) -> tuple[int, int, int]:
    """Returns the number of `starts`, the time by which the candidate's parts are made, and their cost."""
    window, length, token = scratch.window, signed(candidate.length), candidate.hash
    start = signed(order[candidate.first])
    size, _ = open_window(traces, window, start, start + length, signed(LOOKED_UP), token)
    cost, time = merge(traces, window, size, token, signed(NEVER))
    candidate.is_reachable = window[AFTER] == window[ROW * size + BEFORE]
    if not candidate.is_reachable:
        if not (candidate.is_piece and traces.look_up):
            return 0, time, cost
        time = EDGE
    count, last = signed(0), signed(candidate.first) + signed(candidate.count) - 1
    for suffix in range(signed(candidate.first), last + 1):
        prefetch(traces.times, order[min(suffix + _AHEAD, last)])
        start = scratch.starts[count] = signed(order[suffix])
        count += min(traces.times[start], traces.times[start + length]) >= time
    return count, time, cost


@subroutine
def _keep_latest(traces: Traces, scratch: Scratch, count: int, length: int) -> tuple[int, int]:
    """Keep about the `_LATEST` starts whose ends stand longest. Returns their number, and the first rank from
    which on no other could be merged."""
    starts = scratch.starts
    for done in range(count):
        starts[done] |= signed(min(traces.times[starts[done]], traces.times[starts[done] + length])) << 32
    _sort(scratch, starts, count, signed(32))
    time, kept = min((starts[count - _LATEST] >> 32) + 1, TOP_RANK - 8), signed(0)
    for done in range(count):
        entry = starts[done]
        starts[kept] = entry & _LOW_BITS
        kept += entry >> 32 >= time
    return kept, time


@expanded
def _is_looked_up(traces: Traces, start: int, length: int) -> bool:
    return traces.look_up and traces.times[start] == EDGE and traces.times[start + length] == EDGE


@expanded
def _cut_from(traces: Traces, at: int, step: int) -> int:
    while traces.times[at] < NEVER:
        at += step
    return at


@expanded
def _beyond(traces: Traces, cut: int, step: int) -> int:
    return cut if traces.times[cut] == EDGE else _cut_from(traces, cut + step, step)


@expanded
def _lost_cuts(window: Pointer, size: int, left: int, right: int) -> int:
    """Bit 0 says that the window's first token no longer ends at `left`; bit 1 is the like for `right`."""
    first, last = window[ROW * window[AFTER] + POSITION], window[ROW * window[ROW * size + BEFORE] + POSITION]
    lost_left = left != window[POSITION] and left != first
    return int(lost_left) | int(right != window[ROW * size + POSITION] and right != last) << 1


@subroutine
def _weigh_window(
    traces: Traces,
    scratch: Scratch,
    candidate: Candidate,
    size: int,
    cost: int,
    time: int,
    left: int,
    right: int,
    steps: int,
) -> tuple[int, int]:
    """Add an open window's steps to those so far. Returns their number, and `_lost_cuts`.

    `cost` is the window's under the present rank, and `left` and `right` are the cuts that must stand.
    """
    window, token, rank = scratch.window, candidate.hash, signed(candidate.rank)
    without, breaks = list_breaks(traces, window, size, token, time if rank == NEVER else NEVER)
    if rank == NEVER:
        without, lost = cost, signed(0)
    else:
        lost = _lost_cuts(window, size, left, right)
    low, saving, weight = signed(0), signed(0), traces.weights[window[POSITION]] / TOKEN_COST
    for step in range(breaks + 1):
        if lost or candidate.effort > scratch.max_effort:
            break
        high = window[ROW * step + BREAK] if step < breaks else NEVER
        own = without if step == breaks else cost
        if step < breaks and not low < rank < high:
            own, _ = merge(traces, window, size, token, high - 1)
            lost = _lost_cuts(window, size, left, right)
            candidate.effort += size * (size + 8)
        scratch.steps[steps], scratch.rises[steps] = low << 32 | steps, weight * (without - own - saving)
        steps += without - own != saving and low < TOP_RANK
        low, saving = high, without - own
    return steps, lost


@subroutine
def _visit(
    traces: Traces, scratch: Scratch, candidate: Candidate, count: int, time: int, rank: int
) -> tuple[int, float]:
    """Go through the windows around `starts`, to list the steps or, with a `rank`, to record their merges.

    Returns the number of steps, and the tokens saved by the new rank.
    """
    window, starts, length = scratch.window, scratch.starts, signed(candidate.length)
    _sort(scratch, starts, count, signed(0))
    steps, done, saved = signed(0), signed(0), 0.0
    while done < count and (rank != 0 or candidate.effort <= scratch.max_effort):
        soon = starts[min(done + 3, count - 1)]
        prefetch(traces.times, soon)
        prefetch(traces.made, soon)
        prefetch(traces.weights, soon)
        for offset in range(-6, 18, 8):
            prefetch(traces.prefixes, soon + offset)
        start = starts[done]
        done += 1
        if _is_looked_up(traces, start, length):
            continue
        left, right = _cut_from(traces, start, -1), _cut_from(traces, start + length, 1)
        while True:
            first, end = _beyond(traces, left, -1), _beyond(traces, right, 1)
            if done < count and starts[done] < end:
                right = max(right, _cut_from(traces, starts[done] + length, 1))
                done += 1
                continue
            size, cost = open_window(traces, window, first, end, time, candidate.hash)
            candidate.effort += size * (size + 8)
            if rank:
                cost -= merge(traces, window, size, candidate.hash, rank)[0]
                more, lost = steps, _lost_cuts(window, size, left, right)
            else:
                more, lost = _weigh_window(traces, scratch, candidate, size, cost, time, left, right, steps)
            if not lost:
                break
            left, right = first if lost & 1 else left, end if lost & 2 else right
        steps = more
        if rank:
            record(traces, window, size, candidate.hash)
            saved += traces.weights[start] / TOKEN_COST * cost
    return steps, saved


@subroutine
def _weights(traces: Traces, scratch: Scratch, count: int, length: int) -> tuple[float, float]:
    """Of the `starts` that are whole pieces and would be looked up, and of the others."""
    whole = part = 0.0
    for done in range(count):
        start = scratch.starts[done]
        if _is_looked_up(traces, start, length):
            whole += traces.weights[start]
        else:
            part += traces.weights[start]
    return whole, part


@expanded
def _uniform(seed: int) -> float:
    """In (0, 1), by a hash."""
    value = np.uint64(seed) * np.uint64(0xBF58476D1CE4E5B9)
    value = (value ^ value >> np.uint64(29)) * np.uint64(0x94D049BB133111EB)
    return ((value >> np.uint64(12)) + 0.5) / 2.0**52


@subroutine
def _choose_rank(
    scratch: Scratch,
    candidate: Candidate,
    steps: int,
    saving: float,
    temperature: float,
    seed: int,
    floor: int,
) -> None:
    """Draw a rank above `floor` in proportion to exp(saving / temperature), given the saving at rank 0."""
    scratch.steps[steps], scratch.rises[steps] = TOP_RANK << 32 | steps, 0
    _sort(scratch, scratch.steps, steps, signed(32))
    low, best = floor, -np.inf
    seed ^= candidate.hash
    for step in range(steps + 1):
        high = scratch.steps[step] >> 32
        is_own = low <= candidate.rank < high
        if is_own:
            candidate.saving = saving
        if high - low > 1 and saving + 24 * temperature > best:
            score = saving + temperature * np.log((high - low) / -np.log(_uniform(seed ^ high)))
            if score > best:
                best, candidate.best_saving = score, saving
                drawn = low + 1 + int((high - low - 1) * _uniform(seed ^ 1) ** _LEAN)
                stays = is_own and _uniform(seed ^ 2) > _DRIFT
                candidate.best_rank = candidate.rank if stays else min(drawn, high - 1)
        saving += scratch.rises[scratch.steps[step] & _LOW_BITS]
        low = max(low, high)


@kernel
def propose(
    arrays: Traces,
    scratch_arrays: Scratch,
    order: Array,
    candidates: Array,
    batch: Array,
    taken: Array,
    min_saving: float,
    temperature: float,
    seed: int,
) -> None:
    """Find a rank for each of a batch, and change no trace. Threads share the count of those `taken`."""
    traces, scratch = pointers(arrays), _scratch_pointers(scratch_arrays)
    while True:
        done = fetch_add(pointer(taken), 0, 1)
        if done >= len(batch):
            return
        candidate = candidates[batch[done]]
        count, time, cost = _find_starts(traces, scratch, pointer(order), candidate)
        floor = signed(0)
        if candidate.rank == NEVER and count > _LATEST and candidate.is_reachable:
            count, floor = _keep_latest(traces, scratch, count, signed(candidate.length))
            time = floor
        whole, part = _weights(traces, scratch, count, signed(candidate.length))
        saving, steps, candidate.effort = whole * (cost / TOKEN_COST - 1), signed(0), 0
        if candidate.rank != NEVER or saving + part >= min_saving:
            steps, _ = _visit(traces, scratch, candidate, count, time, signed(0))
        candidate.saving, candidate.best_rank = 0, TOO_COSTLY
        if candidate.effort <= scratch.max_effort:
            _choose_rank(scratch, candidate, steps, saving, temperature, seed, floor)


@subroutine
def _move(traces: Traces, scratch: Scratch, order: Pointer, candidate: Candidate, rank: int) -> float:
    """Returns the tokens saved."""
    count, time, cost = _find_starts(traces, scratch, order, candidate)
    length, entering = signed(candidate.length), int(candidate.rank == NEVER) - (rank == NEVER)
    set_rank(traces, candidate.hash, rank)
    candidate.rank, effort = rank, candidate.effort
    _, saved = _visit(traces, scratch, candidate, count, time, rank)
    for done in range(count if entering else 0):
        start = scratch.starts[done]
        if _is_looked_up(traces, start, length):
            saved += entering * traces.weights[start] * (cost / TOKEN_COST - 1)
            trace_piece(traces, scratch.window, start, start + length)
    candidate.effort = effort
    return saved


@kernel
def apply(
    arrays: Traces,
    scratch_arrays: Scratch,
    order: Array,
    candidates: Array,
    batch: Array,
    price: float,
    surplus: int,
    steepness: float,
) -> tuple[int, int]:
    """Make the proposed moves one by one, and take back each that those before it have spoiled.

    The slot price rises with the `surplus` of tokens. Returns the new surplus, and the new tokens tried.
    """
    traces, scratch, entered = pointers(arrays), _scratch_pointers(scratch_arrays), 0
    for row in batch:
        candidate = candidates[row]
        old = signed(candidate.rank)
        bar = price * np.exp(min(steepness * surplus, 20)) + candidate.charge
        rank = signed(candidate.best_rank) if candidate.best_saving > bar else NEVER
        if rank == old or candidate.best_rank == TOO_COSTLY:
            continue
        entering = int(old == NEVER) - (rank == NEVER)
        promised = entering * bar if entering else min(candidate.best_saving - candidate.saving, 0)
        saved = _move(traces, scratch, pointer(order), candidate, rank)
        entered += old == NEVER
        if saved < promised - 1e-3:
            _move(traces, scratch, pointer(order), candidate, old)
        else:
            surplus += entering
    return surplus, entered
