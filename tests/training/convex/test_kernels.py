"""Each kernel of the solver against its slow twin."""

from collections import Counter, defaultdict

import numpy as np
import pytest
from convex_twins import excesses, fewest_tokens, occurrences, random_counts, rows

from fewtok.runtime.simd import WIDTH
from fewtok.runtime.threads import Workers
from fewtok.training.convex import passes
from fewtok.training.convex.edges import EntryTest, Stripe
from fewtok.training.convex.layout import Layout
from fewtok.training.convex.polish import Polish
from fewtok.training.convex.pricing import MIN_PRICE, price, price_unit
from fewtok.training.convex.rounding import count_tokens
from fewtok.training.convex.subproblems import FULL_FRAGMENT
from fewtok.training.convex.suffixes import Suffixes

CASES = {
    "short": ({"pieces": 60}, 32),
    "capped": ({"pieces": 40, "longest": 12}, 4),
    "long": ({"pieces": 12, "letters": 2, "longest": 90, "most": 3}, 70),
    "wide alphabet": ({"pieces": 60, "letters": 5, "alphabet_size": 50_000}, 6),
}


class Case:
    def __init__(self, counts, max_length, workers):
        self.counts, self.workers, self.rng = counts, workers, np.random.default_rng(0)
        self.layout = layout = Layout.of(counts.pieces, counts.counts, counts.alphabet_size, max_length)
        self.suffixes = Suffixes.of(layout, workers)
        self.edges = list(occurrences(layout.symbols, layout.offsets, layout.counts, max_length))
        self.prices = self.rng.uniform(-0.1, 0.8, layout.positions + WIDTH).astype(np.float32)
        self.all_keys = price(self.suffixes, np.ones_like(self.prices), 0, 10**6, workers).keys

    def some_keys(self, share):
        return self.all_keys[self.rng.random(len(self.all_keys)) < share]

    def spelled(self, keys):
        return rows(self.suffixes.spell(keys))

    def stripe(self, keys, tight, frequent=np.inf, old=None):
        stripe, steps = old or Stripe(self.layout, 0, 1), np.zeros_like(self.prices)
        matches, slots = self.suffixes.match(keys, self.workers), np.arange(len(keys) + 1, dtype=np.int32)
        entry = EntryTest.of(matches, np.full(len(slots), tight, np.float32), self.layout.max_length)
        stripe.refresh(entry, slots, self.prices, frequent, steps)
        return stripe, steps

    def listed(self, stripe, keys):
        """(index, slot, position, length) of each edge that is not padding."""
        edges = stripe.edges
        bases = np.repeat(self.layout.blocks[edges.blocks], np.diff(edges.first))
        found = zip(
            range(len(bases)), edges.slot, bases + edges.start[: len(bases)], edges.length, strict=False
        )
        return [tuple(map(int, edge)) for edge in found if edge[1] < len(keys)]


@pytest.fixture(params=CASES)
def case(request):
    shape, max_length = CASES[request.param]
    with Workers(3) as workers:
        yield Case(random_counts(1, **shape), max_length, workers)


def test_layout_is_a_reordering_of_the_pieces(case):
    assert np.array_equal(case.layout.in_source_order(case.layout.symbols), case.counts.pieces.values)
    assert set(case.layout.blocks) <= set(case.layout.offsets)
    by_block = np.repeat(case.layout.block_counts, np.diff(case.layout.blocks))
    assert np.array_equal(by_block, case.layout.per_position(case.layout.counts))


def test_every_substring_has_exactly_one_key(case):
    assert sorted(case.spelled(case.all_keys)) == sorted({token for token, _, _ in case.edges})


def test_pricing_gives_every_excess_above_the_threshold(case):
    pricing = price(case.suffixes, case.prices, 0.5, 10**6, case.workers)
    expected = {t: e for t, e in excesses(case.edges, case.prices.tolist()).items() if e > 0.5}
    assert dict(zip(case.spelled(pricing.keys), pricing.excess, strict=True)) == pytest.approx(expected, 1e-4)
    total = case.layout.per_position(case.layout.counts) @ case.prices[:-WIDTH]
    assert pricing.total == pytest.approx(total, 1e-5)


def test_a_limit_keeps_the_best_and_settles_ties_alike_for_any_threads(case):
    tied = np.ones_like(case.prices)
    everything = price(case.suffixes, tied, 0, 10**6, case.workers)
    best = price(case.suffixes, tied, 0, 25, case.workers)
    assert sorted(best.excess) == sorted(everything.excess)[-25:]
    assert best.threshold == best.excess.min()
    assert np.array_equal(
        best.keys, price(Suffixes.of(case.layout, Workers(1)), tied, 0, 25, Workers(1)).keys
    )


def test_matches_list_every_occurrence(case):
    keys = case.some_keys(0.4)
    matches, tokens, found = case.suffixes.match(keys, case.workers), case.spelled(keys), set()
    for position, slot in enumerate(matches.longest):
        while slot < len(keys):
            found.add((tokens[slot], position))
            slot = matches.shorter[slot]
    wanted = set(tokens)
    assert found == {(token, position) for token, position, _ in case.edges if token in wanted}


def test_tokens_are_found_by_their_spelling(case):
    keys = case.some_keys(0.3)
    assert np.array_equal(case.suffixes.find(case.suffixes.spell(keys[::-1])), keys)


def test_repeats_are_flagged(case):
    expected = [
        any(token[period:] == token[:-period] for period in range(1, min(4, len(token) // 2) + 1))
        for token in case.spelled(case.all_keys)
    ]
    assert case.suffixes.repetitive(case.all_keys).tolist() == expected


def test_tokens_are_counted_by_the_shortest_cut(case):
    keys = case.some_keys(0.2)
    assert count_tokens(case.suffixes, keys, case.workers) == fewest_tokens(
        case.counts, set(case.spelled(keys))
    )


def test_the_working_set_holds_tight_edges_frequent_pieces_and_flows(case):
    case.prices = np.maximum(case.prices, 0.45)  # so that the look-ahead for uncovered positions adds nothing
    keys = case.some_keys(0.7)
    tokens = case.spelled(keys)
    stripe, steps = case.stripe(keys, tight=1.9, frequent=25.0)
    listed = case.listed(stripe, keys)
    wanted = set(tokens)
    assert sorted((tokens[slot], position) for _, slot, position, _ in listed) == sorted(
        (token, position)
        for token, position, count in case.edges
        if token in wanted and (count >= 25 or case.prices[position : position + len(token)].sum() > 1.9)
    )
    cover = Counter(position + step for _, _, position, length in listed for step in range(length))
    assert steps[:-WIDTH] == pytest.approx([1 / max(cover[p], 1) for p in range(case.layout.positions)])

    flowing = listed[::3]
    stripe.edges.flow[[edge[0] for edge in flowing]] = 0.5
    assert [edge[1:] for edge in case.listed(case.stripe(keys, np.inf, old=stripe)[0], keys)] == [
        edge[1:] for edge in flowing
    ]
    again = case.listed(case.stripe(keys, 1.9, 25.0, old=stripe)[0], keys)
    assert sorted(edge[1:] for edge in again) == sorted(edge[1:] for edge in listed)
    assert sum(stripe.edges.flow[edge[0]] for edge in again) == 0.5 * len(flowing)


def test_each_candidate_enters_by_its_own_limit(case):
    case.prices = np.maximum(case.prices, 0.45)
    keys = case.some_keys(0.7)
    limits = case.rng.choice([-np.inf, 1.2, 2.5, 9.0], len(keys) + 1)
    limit_of = dict(zip(case.spelled(keys), limits, strict=False))
    tokens, listed = case.spelled(keys), case.listed(case.stripe(keys, limits)[0], keys)
    assert sorted((tokens[slot], position) for _, slot, position, _ in listed) == sorted(
        (token, position)
        for token, position, _ in case.edges
        if case.prices[position : position + len(token)].sum() > limit_of.get(token, np.inf)
    )


def test_a_pass_follows_the_formulas(case):
    keys, layout, rng = case.some_keys(0.5), case.layout, case.rng
    stripe, steps = case.stripe(keys, tight=0.0)
    edges, listed, weights = stripe.edges, case.listed(stripe, keys), layout.per_position(layout.counts) / 10
    used = [edge[0] for edge in listed]
    edges.wish[:] = 0
    edges.flow[used], edges.wish[used] = rng.uniform(0.01, 0.3, len(used)), rng.uniform(-0.3, 0.5, len(used))
    shares = np.append(rng.random(len(keys)), 0).astype(np.float32)
    inertia = 0.7 * np.minimum(weights, 1)

    flow, cover = {}, np.zeros(layout.positions)
    for index, slot, position, length in listed:
        old, new = float(edges.flow[index]), min(max(edges.wish[index], 0), shares[slot])
        cover[position : position + length] += 2 * new - old
        flow[index] = old + 1.8 * (new - old)
    before = case.prices[:-WIDTH].astype(float)
    stepped = np.clip(before + steps[:-WIDTH] * inertia / weights * (1 - cover), MIN_PRICE, 1)
    prices, wish, expected = before + 1.8 * (stepped - before), {}, np.zeros((len(shares), 2))
    for index, slot, position, length in listed:
        stiffness = inertia[position] * length
        excess = weights[position] * (prices[position : position + length].sum() - 1)
        wish[index] = flow[index] + excess / stiffness
        if wish[index] > shares[slot]:
            expected[slot] += stiffness * (wish[index] - shares[slot]), stiffness

    mean, forces = np.zeros_like(case.prices), np.zeros(2 * len(shares), np.int64)
    pace = passes.StepSizes(10.0, 0.7, 0.25, price_unit(layout.max_length), True)
    state, scratch = (shares, case.prices, mean, steps), (stripe.position_scratch, stripe.edge_scratch)
    passes.primal_dual_pass(layout.blocks, layout.block_counts, edges, *state, pace, forces, *scratch)
    assert case.prices[:-WIDTH] == pytest.approx(prices, abs=1e-4)
    assert mean[:-WIDTH] == pytest.approx(stepped / 4, abs=1e-4)
    assert edges.flow[used] == pytest.approx(list(flow.values()), abs=1e-5)
    assert edges.wish[used] == pytest.approx(list(wish.values()), abs=1e-3)
    assert forces.reshape(-1, 2)[:-1] / passes.FORCE_UNIT == pytest.approx(expected[:-1], rel=1e-3, abs=1e-2)

    pull, slope = expected[:-1].T
    net = pull - 0.9 * (1 + 0.5 * (1 - 2 * shares[:-1]))
    moved = np.clip(shares[:-1] + 1.3 * net / (slope + 0.2), 0, 1)
    assert passes.move_shares(forces[None], 0.9, 0.5, shares) == pytest.approx(moved.sum(), 1e-3)
    assert shares[:-1] == pytest.approx(moved, abs=1e-2)
    assert not forces[:-2].any()


def polish_of(case, share):
    chosen = case.rng.random(len(case.all_keys)) < share
    return Polish(case.layout, case.suffixes.match(case.all_keys, case.workers), chosen, case.workers)


@pytest.mark.parametrize("longest", [7, 20])
def test_worth_is_what_a_flip_changes(longest):
    case = Case(random_counts(2, pieces=30, letters=4, longest=longest), 5, Workers(1))
    polish, tokens = polish_of(case, 0.3), case.spelled(case.all_keys)
    polish.descend(25.0, 2000)  # worths must stay true as the vocabulary moves
    homes = defaultdict(list)
    for token, position, _ in case.edges:
        homes[token].append(np.searchsorted(case.layout.offsets, position, "right"))
    vocabulary = {token for token, chosen in zip(tokens, polish.chosen, strict=True) if chosen}
    once = [slot for slot, token in enumerate(tokens) if len(set(homes[token])) == len(homes[token])]
    assert len(once) > 50
    for slot in once:
        without, within = (
            fewest_tokens(case.counts, v) for v in (vocabulary - {tokens[slot]}, vocabulary | {tokens[slot]})
        )
        assert polish.graph.worth[slot] == without - within


def test_moves_never_lose_and_settling_reaches_the_size(case):
    polish = polish_of(case, 0.3)

    def cost():
        return (
            count_tokens(case.suffixes, case.all_keys[polish.chosen], case.workers) + 9 * polish.chosen.sum()
        )

    start = cost()
    polish.descend(9.0, 10**8)
    descended = cost()
    polish.explore(np.arange(min(300, len(case.all_keys))), 9.0, 10**8)
    assert cost() <= descended < start
    for size in 3, 8:
        polish.settle(size)
        assert polish.chosen.sum() == size


def test_a_long_piece_is_cut_between_the_tokens_in_use():
    case = Case(random_counts(3, pieces=2, letters=2, longest=3000, most=1), 6, Workers(1))
    polish = polish_of(case, 0.5)
    fragments = polish.graph.fragments
    assert FULL_FRAGMENT <= fragments["size"].max() < FULL_FRAGMENT + 6
    true = count_tokens(case.suffixes, case.all_keys[polish.chosen], case.workers)
    assert fragments["tokens"].sum() + case.layout.positions - fragments["size"].sum() == true


def test_worths_do_not_depend_on_the_threads():
    counts = random_counts(4, pieces=200, letters=2, longest=30)
    one, many = (polish_of(Case(counts, 8, Workers(threads)), 0.1).graph.worth for threads in (1, 40))
    assert np.array_equal(one, many)
