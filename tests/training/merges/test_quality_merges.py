import math
import random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from slow_quality import SlowMerger, rated_of

from fewtok.runtime.errors import InputError
from fewtok.training.merges import Merger, Score, objective_of, quality, train_merges, train_quality_merges


class Hashed:
    """An affinity of arbitrary vectors, some of them zero."""

    def __init__(self, strength):
        self.strength, self.asked = strength, []

    def vector(self, token):
        rng = random.Random(repr(token))
        return np.array([rng.gauss(0, 1) for _ in range(3)]) * (rng.random() < 0.8)

    def vectors(self, tokens):
        rows = [tuple(tokens[row].tolist()) for row in range(len(tokens))]
        self.asked += rows
        return np.array([self.vector(row) for row in rows])


def random_rated(seed, alphabet_size=7, rows=10):
    rng = random.Random(seed)
    symbols = rng.sample(range(alphabet_size), rng.randint(1, 4))
    grades = rng.choice([[1.0], [0.0, 1.0], [0.05, 0.3, 0.6, 0.99]])
    pieces = [rng.choices(symbols, k=rng.randint(0, 30)) for _ in range(rng.randint(1, rows))]
    # A row's qualities are alike, so that taking some occurrences away moves a token's mean far.
    rated = [
        (piece, sorted(rng.choices(rng.choices(grades, k=2), k=len(piece))), rng.randint(1, 5))
        for piece in pieces
    ]
    return rated_of(rated, alphabet_size, rng.choice(["arithmetic", "geometric"]))


scores = st.builds(
    Score,
    st.sampled_from([0, 0.72, 2, 6]),
    st.sampled_from(["count", "pmi", "ratio"]),
    min_count=st.integers(1, 3),
)
seeds = st.integers(0, 10**6)


def pairs_of(merges):
    return list(map(tuple, merges.pairs.tolist()))


@settings(max_examples=150)
@given(seeds, scores, st.none() | st.integers(2, 7), st.sampled_from([0, 0, 0, 1.5, -1]))
def test_equals_the_slow_twin(seed, score, max_length, strength):
    rated, affinity = random_rated(seed), Hashed(strength) if strength else None
    merges = train_quality_merges(rated, 25, score, max_length=max_length, affinity=affinity)
    slow = SlowMerger(rated, score, max_length, affinity)
    assert pairs_of(merges) == slow.train(25)
    assert merges.corpus_tokens[-1] == np.dot([len(ids) for ids in slow.rows], rated.counts)
    assert len(set(slow.tokens)) == len(slow.tokens)


@settings(max_examples=60)
@given(seeds, scores)
def test_any_choice_among_the_leaders_equals_the_slow_twin(seed, score):
    rated, rng = random_rated(seed), random.Random(seed)
    fast, slow = Merger(rated, 15, score), SlowMerger(rated, score)
    while fast.made < fast.slots:
        leaders = fast.leaders(6)
        pairs = list(zip(leaders.left.tolist(), leaders.right.tolist(), strict=True))
        assert list(zip(pairs, leaders.scores.tolist(), strict=True)) == slow.ranked()[:6]
        if not pairs:
            break
        choice = rng.randrange(len(pairs))
        rows, _ = fast.occurrences(leaders.pairs[choice])
        assert rated.counts[rows].sum() == leaders.counts[choice]
        fast.merge(leaders.pairs[choice])
        slow.merge(pairs[choice])
    ids = fast.ids()
    assert [ids[row].tolist() for row in range(len(ids))] == slow.rows


def test_a_pair_overtakes_another_when_its_token_loses_its_bad_occurrences():
    # (0, 1) first trails (4, 5), because most of 0 is bad. Merging (0, 2) takes the bad ones away.
    rows = [([0, 1], [1, 1], 10), ([0, 2], [0, 1], 90), ([4, 5], [1, 1], 8)]
    merger = Merger(rated_of(rows, 6), 3, Score())
    assert merger.leaders(3).right.tolist() == [2, 5, 1]
    merger.merge_best(3)
    assert pairs_of(merger.result()) == [(0, 2), (0, 1), (4, 5)]


def test_a_market_sized_alphabet_and_pauses_change_nothing(monkeypatch):
    monkeypatch.setattr(quality, "_SITES_PER_CALL", 3)
    rated = random_rated(5, alphabet_size=7500, rows=60)
    assert pairs_of(train_quality_merges(rated, 60, Score(2))) == SlowMerger(rated, Score(2)).train(60)


@settings(max_examples=30)
@given(seeds, scores)
def test_a_cap_at_each_position_equals_a_filter(seed, score):
    rated = random_rated(seed)
    longest = (2 + rated.pieces.values % 3).astype(np.uint16)  # by a token's first symbol
    capped = train_quality_merges(rated, 25, score, longest=longest)
    filtered = train_quality_merges(rated, 25, score, allows=lambda at, length: length <= longest[at])
    assert pairs_of(capped) == pairs_of(filtered)


@settings(max_examples=60)
@given(seeds)
def test_alpha_zero_is_bpe(seed):
    rated = random_rated(seed, rows=40)
    ours, bpe = train_quality_merges(rated, 200, Score(alpha=0)), train_merges(rated.to_counts(), 200)
    assert pairs_of(ours) == pairs_of(bpe)
    assert ours.corpus_tokens.tolist() == bpe.corpus_tokens.tolist()


def test_the_paper_preset_is_the_printed_formula():
    rated = rated_of([([0, 1], [0.5, 1], 30), ([0, 2], [0.5, 0.25], 10)], 3)
    leaders = Merger(rated, 1, Score.preset("paper", alpha=0.72)).leaders(2)
    assert leaders.scores == pytest.approx([30 / (40 * 30) * 0.75**0.72, 10 / (40 * 10) * 0.375**0.72])


def test_an_affinity_is_asked_for_each_token_once():
    affinity = Hashed(1)
    train_quality_merges(random_rated(5, rows=60), 80, affinity=affinity)
    assert 7 < len(affinity.asked) == len(set(affinity.asked))


def planted(seed):
    """Random reads with one of two motifs somewhere inside, equally often; the second is of low quality."""
    rng = np.random.default_rng(seed)
    motifs, rows = rng.integers(0, 4, (2, 20)).tolist(), []
    for read in range(600):
        bases, qualities, at = rng.integers(0, 4, 80).tolist(), [0.99] * 80, rng.integers(60)
        bases[at : at + 20], qualities[at : at + 20] = motifs[read % 2], [0.4 if read % 2 else 0.99] * 20
        rows.append((bases, qualities, 1))
    return rated_of(rows, 5, "geometric"), motifs


def delay(rated, motifs, alpha):
    """How many merges after the good motif the bad one enters: a token holds twelve of its bases in a row.

    The motif's ends go to tokens that they share with the bases around them.
    """
    tokens = train_quality_merges(rated, 500, Score(alpha)).tokens.to_bytes()
    good, bad = (
        next(n for n, token in enumerate(tokens) if any(bytes(motif[i : i + 12]) in token for i in range(9)))
        for motif in motifs
    )
    return bad - good


@pytest.mark.parametrize("seed", range(3))
def test_a_bad_motif_enters_later_the_more_so_as_alpha_grows(seed):
    rated, motifs = planted(seed)
    delays = [delay(rated, motifs, alpha) for alpha in (0, 0.5, 1, 2)]
    assert abs(delays[0]) < delays[1] < delays[2] < delays[3]
    assert abs(delay(rated.shuffled(seed), motifs, 2)) < delays[1]


def test_the_objective_by_hand():
    rated = rated_of([([0, 1, 0], [1, 0.25, 0.16], 3), ([1], [1], 2)], 2, "geometric")
    merger = Merger(rated, 1, Score(0))
    merger.merge_best(1)
    found = objective_of(merger.result().tokens, merger.ids(), rated, 0.5, lambdas=(1, 2, 3))
    assert found.likelihood == pytest.approx(6 * math.log(3 / 8) + 2 * math.log(2 / 8))
    assert found.complexity == pytest.approx(3 * math.log(3) + 2 * math.log(2))
    assert found.quality == pytest.approx((3 * 0.5**0.5 + 3 * 0.4 + 2) / 8)
    assert found.total == pytest.approx(found.likelihood - 2 * found.complexity + 3 * found.quality)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: Score(alpha=-1), "--alpha"),
        (lambda: Score(alpha=math.nan), "--alpha"),
        (lambda: Score(association="dice"), "count, pmi, ratio"),
        (lambda: Score(min_count=0), "min_count"),
        (lambda: Score.preset("best"), "default, paper"),
        (lambda: train_quality_merges(random_rated(0), 1, Score(weights=(1, 1))), "each of: given"),
        (lambda: train_quality_merges(rated_of([([0, 0], [1, 1], 2**42)], 1), 1), r"2\^42"),
        (lambda: Merger(random_rated(0), 1, Score()).merge(10**6), "one of `leaders`"),
    ],
)
def test_bad_options_are_named(make, message):
    with pytest.raises(InputError, match=message):
        make()
