import json
import random
from collections import Counter
from dataclasses import replace
from functools import partial

import numpy as np
import pytest
from convex_twins import brute_force, fewest_tokens, random_counts, rows
from prose import prose, write_texts

import fewtok
from fewtok import Certificate, CheckFailed, InputError
from fewtok.certificate.bound import lower_bound
from fewtok.counts import Counts, MemoryLimit
from fewtok.counts.accumulator import Batch
from fewtok.counts.counters import PieceCounter
from fewtok.counts.reduce import feed
from fewtok.counts.statistics import Needs, StatisticsBuilder
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule
from fewtok.training.convex import Goal, Solver

TEXTS = prose(300)


def counted(limit, threads=1, texts=TEXTS):
    counter = PieceCounter(SplitRule.of("words"), limit=limit, threads=threads)
    rows = (Ragged.of_bytes(map(str.encode, texts[i : i + 60])) for i in range(0, len(texts), 60))
    feed(map(Batch, rows), [counter], threads)
    table, left_out = counter.result()
    return Counts(table.pieces, table.counts, split=counter.split, left_out=left_out)


@pytest.fixture
def tight(monkeypatch):
    """A budget of 500MB then has room for about 3,000 symbols, and for 2,500 in one relaxation."""
    monkeypatch.setattr("fewtok.training.memory._BYTES_PER_CHECKED", 50_000)
    monkeypatch.setattr("fewtok.training.memory._BYTES_PER_SOLVED", 60_000)


def test_spilling_changes_no_count():
    assert counted(MemoryLimit(memory=1), threads=3).digest() == counted(None).digest()


def test_a_limit_with_a_refusal_keeps_every_piece_or_none():
    whole = counted(None)
    fitting = MemoryLimit(whole.table.peak_bytes, len(whole.pieces.values), refusal="Too many")
    assert counted(fitting, threads=3).digest() == whole.digest()
    for limit in fitting._replace(memory=fitting.memory - 1), fitting._replace(symbols=fitting.symbols - 1):
        with pytest.raises(InputError, match="Too many"):
            counted(limit, threads=3)


def test_the_commonest_pieces_are_kept_and_the_rest_are_still_counted():
    whole, kept = counted(None), counted(MemoryLimit(memory=1, symbols=3000))
    found = Counter()
    for pieces, counts in [(kept.pieces, kept.counts), *kept.left_out.tables()]:
        found.update(dict(zip(rows(pieces), counts.tolist(), strict=True)))
    assert found == dict(zip(rows(whole.pieces), whole.counts.tolist(), strict=True))
    assert 2900 < len(kept.pieces.values) <= 3000
    assert kept.counts.min() >= max(counts.max(initial=0) for _, counts in kept.left_out.tables())
    assert (len(kept) + kept.left_out.distinct, kept.total + kept.left_out.occurrences) == (
        len(whole),
        whole.total,
    )
    for other in (
        counted(MemoryLimit(10**9, 3000), 2, TEXTS[::-1]),
        counted(MemoryLimit(1, cutoff=kept.left_out.cutoff)),
    ):
        assert other.digest() == kept.digest()


@pytest.mark.parametrize("seed", range(20))
def test_the_bound_holds_for_the_whole_corpus(seed):
    whole, slots = random_counts(seed, pieces=10, longest=5, most=6), 1 + seed % 3
    builder = StatisticsBuilder(
        Needs(limit=MemoryLimit(10**9, random.Random(seed).randint(10, 16))), whole, 1
    )
    builder.add_counts(whole)
    kept = builder.statistics().counts
    prices = Solver(kept, 3, Workers(1)).solve(slots, Goal(gap=1, max_passes=60)).prices
    alone = lower_bound(replace(kept, left_out=None), prices, 1)
    assert alone + kept.left_out.occurrences <= lower_bound(kept, prices, 1) <= brute_force(whole, slots, 3)


@pytest.mark.parametrize(
    "options", [{}, {"min_documents": 2}, {"phrases": True}, {"method": "bpe", "certify": True}]
)
def test_training_within_a_budget_counts_and_verifies_the_whole_corpus(tight, options):
    tokenizer = fewtok.train(texts=iter(TEXTS), vocab_size=400, memory="500MB", max_passes=40, **options)
    ids = np.concatenate(list(tokenizer.encode_batch(TEXTS)))
    assert tokenizer.manifest["left_out"]["distinct"] > 100
    assert np.array_equal(tokenizer.token_counts, np.bincount(ids, minlength=399))
    assert fewtok.verify(tokenizer, texts=TEXTS)
    with pytest.raises(CheckFailed, match="another corpus"):
        fewtok.verify(tokenizer, texts=[*TEXTS, "zqx"])


def test_the_commands_say_what_was_left_out(tight, cli, tmp_path):
    corpus, folder = write_texts(tmp_path / "corpus.jsonl", TEXTS), tmp_path / "t"
    run = cli("train", corpus, "-o", folder, "--vocab-size", 400, "--memory", "500MB", "--max-passes", 40)
    checked = json.loads(cli("verify", folder, corpus, "--json").stdout)
    for said in run.stdout, checked["scope"]:
        assert f"{checked['left_out']['distinct']:,} pieces seen at most" in said
    assert (
        checked["lower_bound"] <= fewtok.train(texts=TEXTS, vocab_size=400, max_passes=60).certificate.tokens
    )
    proof = Certificate.load(folder / "certificate.safetensors")
    replace(proof, left_out=proof.left_out | {"distinct": 1}).save(folder / "certificate.safetensors", True)
    assert "misstates" in cli("verify", folder, corpus).stderr


def test_what_cannot_leave_pieces_out_is_refused(tight):
    records = [{"text": text, "group": i % 2} for i, text in enumerate(TEXTS)]
    with pytest.raises(InputError, match="need every piece"):
        fewtok.train(texts=records, vocab_size=400, memory="500MB", balance="group")
    with pytest.raises(InputError, match="Not even the commonest"):
        fewtok.train(texts=["x" * 9000], vocab_size=400, memory="500MB")


@pytest.mark.parametrize("aim", [{"balance": "group"}, {"alpha": 1}, {"method": "quality"}, None])
def test_too_many_pieces_are_refused_before_the_end_of_the_pass(monkeypatch, aim):
    for module in "training.memory", "domains.count":
        monkeypatch.setattr(f"fewtok.{module}.BASE_MEMORY", 499_000_000)
    rng = random.Random(0)
    records = ({"text": rng.randbytes(20_000).hex(), "group": 1, "quality": 1} for _ in range(1000))
    run = fewtok.count if aim is None else partial(fewtok.train, vocab_size=400, **aim)
    with pytest.raises(InputError, match="do not fit in --memory"):
        run(texts=records, memory="500MB", threads=2)
    assert next(records)


def test_solving_in_subsamples_gives_true_tokens_and_a_near_bound():
    counts, goal = counted(None), Goal(gap=1, max_passes=60)
    whole = Solver(counts, 8, Workers(1)).solve(150, goal)
    parted = Solver(counts, 8, Workers(2)).solve(
        150, replace(goal, max_symbols=len(counts.pieces.values) // 3)
    )
    assert parted.subsampled
    assert parted.tokens == fewest_tokens(counts, set(rows(parted.learned)))
    assert 0.9 * whole.tokens < lower_bound(counts, parted.prices) <= whole.tokens


def test_counts_that_lack_their_rare_pieces_are_no_input():
    with pytest.raises(InputError, match="a memory limit left out"):
        fewtok.train(counted(MemoryLimit(10**9, 3000)), vocab_size=300)


def test_a_robust_bound_says_how_left_out_pieces_count(tight):
    tokenizer = fewtok.train(
        texts=TEXTS, vocab_size=300, memory="500MB", max_passes=10, phrases=True, robust=True
    )
    assert "once for each occurrence" in tokenizer.stage_certificates["words"].conditions[-1]
    assert fewtok.verify(tokenizer, texts=TEXTS)
