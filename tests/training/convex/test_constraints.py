import random
from collections import Counter, defaultdict
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from convex_twins import edges_of, excesses, fewest_tokens, random_counts, rows

from fewtok import CheckFailed
from fewtok.certificate import PRICE_SCALE, Certificate, Prices
from fewtok.certificate.bound import lower_bound
from fewtok.certificate.check import check, issue
from fewtok.certificate.constraints import Constraints, are_whole
from fewtok.certificate.min_support import supported_lengths, within_bytes
from fewtok.certificate.token_trie import TokenTrie
from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.runtime.threads import Workers
from fewtok.training.convex import Goal, Solver

LENGTH = 3


def ragged(tokens):
    return Ragged.of_bytes(map(bytes, tokens))


def case(seed):
    """Counts, constraints, and the tokens that may then be learned."""
    rng, counts = random.Random(seed), random_counts(seed, pieces=7)
    seen = Counter()
    for token, _, count in edges_of(counts, LENGTH + 2):
        seen[token] += count
    required = rng.sample(sorted(seen), rng.randint(0, 3)) + [(1, 2, 3)] * (seed % 2)
    forbidden = {token for token, _ in seen.most_common(6) if rng.random() < 0.5}
    only = rng.sample(sorted(seen), len(seen) // 2) if seed % 3 == 0 else None
    least = rng.choice([1, 1, 20])
    constraints = Constraints(
        required=ragged(required),
        only=only and ragged(only),
        min_count=least,
        forbids=lambda token: tuple(token) in forbidden,
    ).fitted(counts, LENGTH)
    free = {token for token in only or seen if len(token) <= LENGTH and seen[token] >= least}
    return counts, constraints, set(required), sorted(free - forbidden - set(required))


def solved(counts, constraints, slots):
    with Workers(1) as workers:
        solution = Solver(counts, LENGTH, workers, constraints).solve(slots, Goal(gap=0.5, max_passes=150))
    vocabulary = ragged([*rows(constraints.required), *rows(solution.learned)])
    return solution, vocabulary, issue(counts, vocabulary, solution.tokens, solution.prices, 1)


def optimum(counts, required, free, slots):
    return min(fewest_tokens(counts, required | set(c)) for c in combinations(free, min(slots, len(free))))


@pytest.mark.parametrize("seed", range(40))
def test_the_bound_never_exceeds_the_constrained_optimum(seed):
    counts, constraints, required, free = case(seed)
    slots = 1 + seed % 3
    solution, _, certificate = solved(counts, constraints, slots)
    best, learned = optimum(counts, required, free, slots), set(rows(solution.learned))
    assert learned <= set(free)
    assert solution.tokens == fewest_tokens(counts, required | learned)
    assert 0.85 * best <= certificate.lower_bound <= best <= solution.tokens <= 1.06 * best


@pytest.mark.parametrize("seed", range(12))
def test_any_prices_give_the_formula(seed):
    counts, constraints, required, free = case(seed)
    values = np.random.default_rng(seed).integers(0, PRICE_SCALE, len(counts.pieces.values), np.int32)
    prices = Prices(values, 7 * PRICE_SCALE, 2, LENGTH, constraints)
    excess = excesses(edges_of(counts, LENGTH + 2), (values / PRICE_SCALE).tolist())
    total = np.repeat(counts.counts, counts.pieces.lengths) @ (values / PRICE_SCALE)
    total -= 2 * 7 + sum(excess[token] for token in required) + sum(max(0, excess[t] - 7) for t in free)
    assert lower_bound(counts, prices, 1) == max(0, np.ceil(total))


def test_a_stored_certificate_keeps_its_constraints_but_not_the_forbidden_text(tmp_path):
    counts = Counts.from_mapping({b"secret": 90, b"sect": 20, b"retry": 9})
    constraints = Constraints(required=ragged([b"ry"]), forbids=lambda token: b"ec" in token)
    solution, vocabulary, certificate = solved(counts, constraints, 2)
    certificate.save(tmp_path / "c")
    for path in tmp_path / "c", Path(__file__).parents[2] / "fixtures" / "certificate-v2.safetensors":
        loaded = Certificate.load(path)
        assert "beside 1 required" in loaded.scope
        assert "forbidden" in loaded.scope
        assert lower_bound(counts, loaded.prices) == loaded.lower_bound
        assert b"sec" not in path.read_bytes()
    check(Certificate.load(tmp_path / "c"), counts, vocabulary, solution.tokens)


@pytest.mark.parametrize(
    ("forged", "message"),
    [
        ({"required": ragged([b"ry", b"zz"])}, "required token that this one lacks"),
        ({"only": ragged([b"zz"])}, "in the vocabulary are not"),
        ({"min_count": 500}, "in the vocabulary are not"),
        ({"barred": np.array([[p, n] for p in range(5, 9) for n in (2, 3)])}, "in the vocabulary are not"),
        ({"barred": np.array([[14, 3]])}, "outside the corpus"),
    ],
)
def test_constraints_that_leave_the_vocabulary_out_are_refused(forged, message):
    counts = Counts.from_mapping({b"secret": 90, b"sect": 20, b"retry": 9})
    solution, vocabulary, certificate = solved(counts, Constraints(required=ragged([b"ry"])), 2)
    constraints = replace(certificate.prices.constraints, **forged).fitted(counts, LENGTH)
    certificate = replace(certificate, prices=replace(certificate.prices, constraints=constraints))
    with pytest.raises(CheckFailed, match=message):
        check(certificate, counts, vocabulary, solution.tokens)


@pytest.mark.parametrize("seed", range(10))
def test_supported_lengths_equal_a_recount(seed):
    rng, counts = random.Random(seed), random_counts(seed, pieces=30, most=3, alphabet_size=300)
    holders = [rng.sample(range(6), rng.randint(1, 2)) for _ in range(len(counts))]
    documents = Ragged(np.concatenate(holders), offsets_of(np.array(list(map(len, holders)))))
    piece_of = np.repeat(np.arange(len(counts)), counts.pieces.lengths)
    seen, spread, expected = Counter(), defaultdict(set), np.ones(len(piece_of))
    for token, position, count in (edges := edges_of(counts, 4)):
        seen[token] += count
        spread[token].update(holders[piece_of[position]])
    for token, position, _ in edges:
        if seen[token] >= 4 and len(spread[token]) >= 3:
            expected[position] = max(expected[position], len(token))
    assert supported_lengths(counts, 4, 4, 3, documents).tolist() == expected.tolist()


def test_lengths_within_bytes():
    pieces = Ragged(np.array([0, 1, 2, 0, 0]), np.array([0, 5]))
    assert within_bytes(pieces, np.array([1, 3, 9]), 4, 8).tolist() == [2, 1, 1, 2, 1]


@pytest.mark.parametrize("seed", range(8))
def test_listed_tokens_equal_a_recount(seed):
    counts = random_counts(seed, pieces=20, alphabet_size=70_000)
    tokens = random.Random(seed).sample(sorted({token for token, _, _ in edges_of(counts, 5)}), 9)
    listed = TokenTrie(Ragged(np.concatenate(tokens), offsets_of(np.array(list(map(len, tokens))))))
    assert listed.fewest_tokens(counts) == fewest_tokens(counts, set(tokens))
    assert listed.holds(counts.pieces).tolist() == [piece in tokens for piece in rows(counts.pieces)]


def test_whole_characters_are_what_decodes():
    text = "aé中🦉b".encode()
    parts = [text[start:end] for start, end in combinations(range(len(text) + 1), 2)]
    assert are_whole(ragged(parts)).tolist() == ["\ufffd" not in p.decode(errors="replace") for p in parts]
