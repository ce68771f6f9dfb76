import math
import random
import time
from collections import Counter

import pytest
from convex_twins import brute_force, fewest_tokens, random_counts, relaxed_optimum, rows
from prose import PROSE

from fewtok import count
from fewtok.certificate.bound import lower_bound
from fewtok.counts import Counts
from fewtok.runtime.threads import Workers
from fewtok.training.convex import Goal, Solver, Stop, solver


def solve(counts, slots, max_length=32, threads=1, **goal):
    with Workers(threads) as workers:
        return Solver(counts, max_length, workers).solve(slots, Goal(**goal))


def outcome(solution):
    return rows(solution.learned), solution.prices.values.tobytes(), solution.prices.slot_price


@pytest.fixture(scope="module")
def words():
    return random_counts(0, pieces=6000, letters=7, longest=12, most=6)


@pytest.mark.parametrize("seed", range(24))
def test_the_bound_never_exceeds_the_brute_force_optimum(seed):
    counts, slots, max_length = random_counts(seed, pieces=5, longest=6), 1 + seed % 3, 2 + seed % 4
    solution = solve(counts, slots, max_length, gap=0)
    assert lower_bound(counts, solution.prices) <= brute_force(counts, slots, max_length) <= solution.tokens
    assert solution.tokens == fewest_tokens(counts, set(rows(solution.learned)))
    assert len(solution.learned) <= slots


@pytest.mark.parametrize("seed", range(12))
def test_the_bound_comes_within_a_tenth_of_a_percent_of_highs(seed):
    counts = random_counts(seed, pieces=40, letters=2 + seed % 4, longest=10, most=10 ** (1 + seed % 3))
    slots, max_length = 4 + 2 * seed, (4, 32)[seed % 2]
    bound = lower_bound(counts, solve(counts, slots, max_length).prices)
    optimum = relaxed_optimum(counts, slots, max_length)
    assert 0.999 * optimum <= bound <= math.ceil(optimum + 1e-6)


@pytest.mark.parametrize("slots", [20, 150])
def test_the_bound_agrees_with_highs_on_prose(slots):
    counts = count(texts=[PROSE[:4000]])
    optimum = relaxed_optimum(counts, slots, 32)
    assert 0.999 * optimum <= lower_bound(counts, solve(counts, slots).prices) <= math.ceil(optimum + 1e-6)


def test_any_integer_alphabet_is_served():
    counts = random_counts(5, pieces=80, letters=4, alphabet_size=100_000)
    solution = solve(counts, 12, max_length=6)
    assert solution.tokens == fewest_tokens(counts, set(rows(solution.learned)))
    assert lower_bound(counts, solution.prices) >= 0.999 * relaxed_optimum(counts, 12, 6)


@pytest.mark.parametrize(("length", "max_length"), [(400, 32), (270, 1024)])
def test_a_long_frequent_piece_keeps_its_tokens(length, max_length):
    rng = random.Random(0)
    short = {bytes(rng.choices(b"abcdefgh", k=rng.randint(2, 8))): rng.randint(1, 50) for _ in range(300)}
    counts = Counts.from_mapping(short | {bytes(rng.choices(range(128, 200), k=length)): 10_000})
    solution = solve(counts, 50, max_length)
    assert solution.tokens < 1.1 * lower_bound(counts, solution.prices)


def test_threads_change_nothing(words):
    assert len(words.pieces.values) > 2 * 2**14  # several stripes
    one, three = (solve(words, 300, threads=threads, max_passes=330) for threads in (1, 3))
    assert outcome(one) == outcome(three)


def test_a_run_cut_by_time_is_replayed_by_its_pass_count(words):
    solve(words, 300, max_passes=1)
    for seconds in 0, 0.15:
        cut = solve(words, 300, deadline=time.monotonic() + seconds, gap=0)
        if not seconds:
            assert cut.stop == Stop.TIME_LIMIT
        assert len(cut.learned) == 300
        assert words.total <= lower_bound(words, cut.prices) <= cut.tokens
        assert outcome(solve(words, 300, max_passes=cut.passes, gap=0)) == outcome(cut)


def test_a_wide_gap_stops_early_and_an_unreachable_one_says_so():
    counts = random_counts(1, pieces=300, letters=3, longest=12)
    easy, hard = solve(counts, 40, gap=50), solve(counts, 40, gap=0)
    assert (easy.stop, hard.stop) == (Stop.GAP, Stop.NO_GAIN)
    assert easy.passes < hard.passes
    assert hard.tokens <= easy.tokens <= 1.5 * lower_bound(counts, easy.prices)


def test_a_quick_solve_gives_up_only_a_large_problem_whose_gap_is_just_out_of_reach(words, monkeypatch):
    thorough = solve(words, 300)
    gap = 100 * (thorough.tokens / thorough.history[-1].bound - 1)
    monkeypatch.setattr(solver, "_SMALL_WORK", 0)
    monkeypatch.setattr(solver, "_WIDE_GAP", 100)
    small = solve(words, 300, gap=gap / 1.8, is_quick=True)
    monkeypatch.setattr(solver, "_LARGE_WORK", 0)
    large, far_off = (solve(words, 300, gap=gap / times, is_quick=True) for times in (1.8, 10))
    assert large.stop == Stop.NO_GAIN
    assert large.passes < min(small.passes, far_off.passes, solve(words, 300, gap=gap / 1.8).passes)


def test_the_papers_roundings():
    counts = count(texts=[PROSE])
    found = {rounding: solve(counts, 200, rounding=rounding) for rounding in ("dive", "det", "bias", "int")}
    assert [len(found[rounding].learned) for rounding in ("dive", "det", "bias")] == [200] * 3
    assert 0 < len(found["int"].learned) < 200
    assert found["dive"].tokens <= found["det"].tokens < found["int"].tokens
    assert found["bias"].learned.lengths.mean() < found["det"].learned.lengths.mean()
    for solution in found.values():
        assert solution.tokens == fewest_tokens(counts, set(rows(solution.learned)))


def test_a_warm_start_is_as_good_as_a_cold_one():
    counts = count(texts=[PROSE])
    warmed = Solver(counts, 32, Workers(1))
    warmed.solve(100, Goal())
    warm, cold = warmed.solve(250, Goal()), solve(counts, 250)
    assert lower_bound(counts, warm.prices) == pytest.approx(lower_bound(counts, cold.prices), 2e-3)
    assert warm.tokens == pytest.approx(cold.tokens, 1e-2)


@pytest.mark.parametrize(
    ("slots", "tokens", "learned"),
    [(0, 7 * 3 + 2 * 2 + 5, []), (2, 3 * 3 + 2 + 5, [b"abc", b"xy"]), (99, 16, [b"abc", b"xy"])],
)
def test_no_slots_or_enough_for_all_is_optimal_at_sight(slots, tokens, learned):
    counts = Counts.from_mapping(Counter({b"abcabca": 3, b"xy": 2, b"z": 5}))
    solution = solve(counts, slots, max_length=3)
    assert (solution.passes, solution.learned.to_bytes()) == (0, learned)
    assert solution.tokens == lower_bound(counts, solution.prices) == tokens
