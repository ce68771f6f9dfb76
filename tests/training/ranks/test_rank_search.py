"""The rank search against its slow twin: tiktoken's algorithm, run on every piece at every rank."""

import random
from collections import Counter

import numpy as np
import pytest
from encoder_twins import slow_tiktoken

from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.threads import Workers
from fewtok.tokenizer.encoder import merges_by_rank
from fewtok.training.merges import train_merges
from fewtok.training.ranks import search_ranks
from fewtok.training.ranks.candidates import Candidates
from fewtok.training.ranks.search import Search
from fewtok.training.ranks.traces import NEVER, usage

BYTES = [bytes([byte]) for byte in range(256)]
NONE = Ragged.of_bytes([])


def random_pieces(seed, count=40, letters=b"abcd", longest=14):
    chance = random.Random(seed)
    return {
        bytes(chance.choices(letters, k=chance.randint(1, longest))): chance.randint(1, 9)
        for _ in range(count)
    }


def slow_cost(pieces, learned, look_up):
    ids = {token: rank for rank, token in enumerate([b"\0", *learned, *BYTES[1:]])}
    # No token holds a zero byte, so one at the end keeps the twin from looking the piece up.
    end = b"" if look_up else b"\0"
    return sum(count * (len(slow_tiktoken(ids, piece + end)) - len(end)) for piece, count in pieces.items())


def started(pieces, look_up, seed):
    """A search at a random vocabulary in a random order."""
    limits = {"max_length": 6, "room": None, "charges": None, "kept": NONE, "min_weight": 1, "most": 9999}
    candidates = Candidates.of(Counts.from_mapping(pieces), Workers(1), look_up=look_up, **limits)
    table, search = candidates.table, Search(candidates, Ragged.of_bytes(BYTES), NONE, 99, Workers(1))
    chance = np.random.default_rng(seed)
    search.start(chance.permutation(np.argsort(table["length"] + 3 * chance.random(len(table)))[:40]), 3.0)
    return candidates, search


def learned_of(candidates):
    rows = np.argsort(candidates.table["rank"], kind="stable")
    return candidates.spell(rows[candidates.table["rank"][rows] != NEVER]).to_bytes()


def test_the_candidates_are_the_frequent_substrings_with_room():
    pieces = random_pieces(0)
    counts, weights = Counts.from_mapping(pieces), Counter()
    for piece, count in pieces.items():
        for start in range(len(piece)):
            for end in range(start + 2, min(start + 5, len(piece)) + 1):
                weights[piece[start:end]] += count
    limits = {"max_length": 5, "look_up": False, "kept": Ragged.of_bytes([b"ab"]), "min_weight": 9}
    limits["room"] = np.where(counts.pieces.values == ord("a"), 1, 5).astype(np.uint16)
    limits["charges"] = lambda tokens: np.array([np.inf if b"dd" in t else 0 for t in tokens.to_bytes()])

    def listed(most):
        candidates = Candidates.of(counts, Workers(1), most=most, **limits)
        tokens = candidates.spell(np.arange(len(candidates.table))).to_bytes()
        return dict(zip(tokens, candidates.table["weight"].tolist(), strict=True))

    allowed = {t: n for t, n in weights.items() if t == b"ab" or not (t.startswith(b"a") or b"dd" in t)}
    assert listed(9999) == {token: weight for token, weight in allowed.items() if weight >= 9}
    few = listed(30)
    assert len(few) <= 30
    assert few == {token: weight for token, weight in allowed.items() if weight >= min(few.values())}


@pytest.mark.parametrize("look_up", [True, False])
def test_a_proposal_is_the_best_of_all_ranks(look_up):
    pieces = random_pieces(1, count=60, letters=b"abcde", longest=9)
    candidates, search = started(pieces, look_up, 1)
    learned = learned_of(candidates)
    assert search.retrace(0) == slow_cost(pieces, learned, look_up)
    rows, checked = np.arange(len(candidates.table)), 0
    search.propose(rows, 0.0, 1e-4, 0)
    for token, found in zip(candidates.spell(rows).to_bytes(), candidates.table, strict=True):
        holding = {piece: count for piece, count in pieces.items() if token in piece}
        if any(piece.find(token) != piece.rfind(token) for piece in holding):
            continue  # where two windows of one piece grow together, the estimate is not exact
        others = [other for other in learned if other != token]
        without = slow_cost(holding, others, look_up)
        costs = [slow_cost(holding, [*others[:at], token, *others[at:]], look_up) for at in range(41)]
        assert found["best_saving"] == without - min(costs), token
        assert found["saving"] == without - slow_cost(holding, learned, look_up), token
        checked += len(set(costs)) > 1
    assert checked > 15


@pytest.mark.parametrize("look_up", [True, False])
def test_moves_keep_the_traces_true_and_never_lose(look_up):
    pieces = random_pieces(2) | {b"a" * 40: 2, b"ab" * 21: 1, b"aab" * 9: 3}
    candidates, search = started(pieces, look_up, 2)
    first = before = search.retrace(0) + 3 * 40
    for batch in np.array_split(np.arange(len(candidates.table)), 12) * 2:
        search.propose(batch, 0.0, 1e-4, 0)
        search.apply(batch, 0.0)
        learned = learned_of(candidates)
        tokens = slow_cost(pieces, learned, look_up)
        assert usage(search.traces)[1].sum() == tokens
        assert tokens + 3 * len(learned) <= before
        before = tokens + 3 * len(learned)
    assert before < 0.8 * first


def searched(counts, slots, threads=1, **options):
    bpe = train_merges(counts, slots, max_length=8)
    with Workers(threads) as workers:
        return bpe, search_ranks(counts, bpe, slots, workers, max_length=8, **options)


@pytest.mark.parametrize("look_up", [True, False])
def test_the_search_beats_bpe_and_is_the_same_on_any_threads(look_up):
    pieces = random_pieces(3, count=300) | {b"abc" * 200: 1}
    counts, kept = Counts.from_mapping(pieces), Ragged.of_bytes([b"dd", b"ddd"])
    bpe, (tokens, pairs) = searched(counts, 60, look_up=look_up, kept=kept)
    learned = tokens.to_bytes()[256:]
    assert len(set(learned)) == 60 and set(learned) >= set(kept.to_bytes())
    assert slow_cost(pieces, learned, look_up) < 0.99 * bpe.corpus_tokens[-1]
    assert (pairs == merges_by_rank(tokens)).all() and (look_up or pairs.min() >= 0)
    assert searched(counts, 60, 3, look_up=look_up, kept=kept)[1].tokens.to_bytes()[256:] == learned


def test_any_alphabet_gives_what_bytes_give():
    counts = Counts.from_mapping(pieces := random_pieces(4, count=200))
    wide = Ragged(counts.pieces.values.astype(np.uint16) + 900, counts.pieces.offsets)
    bpe, (tokens, _) = searched(Counts(wide, counts.counts, 2000), 40, look_up=False)
    learned = [bytes(symbol - 900 for symbol in token) for token in tokens.tolist()[2000:]]
    assert len(learned) == 40 and slow_cost(pieces, learned, False) < bpe.corpus_tokens[-1]


@pytest.mark.parametrize(("pieces", "size"), [({b"a": 3}, 0), ({b"abc": 1}, 3), ({b"aaaa": 2, b"ab": 1}, 4)])
def test_spare_slots_take_all_that_merges_reach(pieces, size):
    assert len(searched(Counts.from_mapping(pieces), 50, look_up=False)[1].pairs) == size


def test_without_time_it_is_bpe():
    bpe, (tokens, _) = searched(Counts.from_mapping(random_pieces(5)), 20, look_up=True, deadline=0.0)
    assert tokens.to_bytes() == bpe.tokens.to_bytes()
