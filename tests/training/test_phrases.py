import json
import random
from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from convex_twins import rows
from prose import PROSE, write_texts
from transformers import AutoTokenizer

import fewtok
from fewtok import Certificate, CheckFailed, InputError
from fewtok.certificate.certificate import Weighting
from fewtok.certificate.constraints import Constraints
from fewtok.counts.accumulator import Batch
from fewtok.counts.statistics import Statistics
from fewtok.counts.text_samples import PassageSample
from fewtok.objective.objective import Objective, Passages
from fewtok.objective.phrases import WordRuns
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule
from fewtok.training.convex import solver

DOCUMENTS = [f"{paragraph}\n\n" for paragraph in PROSE.split("\n\n")]


@pytest.fixture(scope="module")
def tokenizer():
    return fewtok.train(texts=DOCUMENTS, vocab_size=600, phrases=True, max_passes=60)


def test_phrases_save_tokens_and_each_stage_is_certified(tokenizer):
    plain, stages = fewtok.train(texts=DOCUMENTS, vocab_size=600), tokenizer.stage_certificates
    ids = tokenizer.encode_batch(DOCUMENTS)
    assert tokenizer.vocab_size == 600
    assert tokenizer.certificate is None
    assert b" of the" in tokenizer.tokens.to_bytes()
    assert len(ids.values) == tokenizer.manifest["corpus"]["tokens"] <= stages["phrases"].tokens
    assert len(ids.values) < plain.certificate.lower_bound
    assert sum(stage.prices.slots for stage in stages.values()) == 600 - 257
    assert [tokenizer.decode(row) for row in ids] == DOCUMENTS
    assert fewtok.verify(tokenizer, texts=DOCUMENTS).lower_bound == stages["phrases"].lower_bound


def test_hugging_face_gives_the_same_ids(tokenizer, tmp_path):
    tokenizer.save(tmp_path / "t")
    texts = [*DOCUMENTS, "of the 2026 ٣٣٣ \r\n\n  the\x85of the\u2028 \n", " 中文 of the🦉"]
    theirs = AutoTokenizer.from_pretrained(tmp_path / "t")(texts)["input_ids"]
    assert theirs == [row.tolist() for row in tokenizer.encode_batch(texts)]


def test_order_threads_and_a_pipe_change_no_token(tokenizer):
    again = fewtok.train(texts=iter(DOCUMENTS[::-1]), vocab_size=600, phrases=True, max_passes=60, threads=3)
    assert again.tokens.to_bytes() == tokenizer.tokens.to_bytes()


def test_the_slots_go_where_they_save_most():
    chance = random.Random(0)
    few, many = ([f" {''.join(chance.choices('abcdefgh', k=6))}" for _ in range(n)] for n in (40, 900))
    idioms = ["".join(chance.choices(few, k=3)) for _ in range(200)]

    def phrase_slots(parts):
        texts = ["".join(chance.choices(parts, k=40)) for _ in range(200)]
        trained = fewtok.train(texts=texts, vocab_size=557, phrases=True, max_passes=30)
        return trained.stage_certificates["phrases"].prices.slots

    assert phrase_slots(many) < 50 < 180 < phrase_slots(idioms)


def test_a_large_corpus_is_sampled_and_still_counted_whole(monkeypatch):
    monkeypatch.setattr("fewtok.training.memory._MAX_SAMPLE", 6000)
    tokenizer = fewtok.train(texts=iter(DOCUMENTS), vocab_size=500, phrases=True, max_passes=60)
    assert "a sample of" in fewtok.verify(tokenizer, texts=DOCUMENTS).conditions[-1]
    assert tokenizer.manifest["corpus"]["tokens"] == len(tokenizer.encode_batch(DOCUMENTS).values)


def test_a_sample_spans_the_sources_whatever_their_order():
    documents = [f"{source} {number}\n".encode() for source in "abc" for number in range(1000, 3000)]
    documents.append(b"".join(b"d %d of one long file\n" % number for number in range(90_000)))

    def sampled(order):
        sample = PassageSample(SplitRule.of("phrases"), 600_000)
        for first in range(0, len(order), 500):
            sample.add(Batch(Ragged.of_bytes(order[first : first + 500])))
        assert 400_000 < sample.bytes <= 600_000
        return sorted(row for batch in sample for row in batch.to_bytes())

    sources = Counter(row[:1] for row in sampled(documents))
    assert sampled(documents) == sampled(documents[::-1])
    assert sources[b"d"] > 3
    assert max(sources[s] for s in (b"a", b"b", b"c")) < 1.25 * min(sources[s] for s in (b"a", b"b", b"c"))


def test_runs_equal_a_recount():
    words = fewtok.train(texts=DOCUMENTS, vocab_size=400)
    rule = words.split.for_phrases()
    lines = [words.encode(piece) for text in DOCUMENTS for piece in rule.pieces(text.encode())]
    pairs, expected = Counter(pair for line in lines for pair in pairwise(line)), Counter()
    for line in lines:
        cuts = [0, *(i for i in range(1, len(line)) if pairs[line[i - 1], line[i]] < 3), len(line)]
        expected.update(tuple(line[start:end]) for start, end in pairwise(cuts))
    batches = [Ragged.of_bytes(map(str.encode, DOCUMENTS[i::2])) for i in (0, 1)]
    runs = WordRuns(
        [Passages(batch, np.arange(len(batch)), None) for batch in batches], words.encoder, rule, Workers(1)
    )
    counts = runs.counts(3)
    assert dict(zip(rows(counts.pieces), counts.counts.tolist(), strict=True)) == expected
    assert runs.pair_count(5) == pairs.most_common(5)[-1][1]


def test_weighted_runs_equal_those_of_repeated_passages():
    words = fewtok.train(texts=DOCUMENTS, vocab_size=400)
    weights = np.arange(len(DOCUMENTS)) % 4 + 1
    plain = Objective.of(Statistics(counts=fewtok.count(texts=DOCUMENTS)), 9, 32)

    def objective(texts, weights):
        batch = Passages(Ragged.of_bytes(map(str.encode, texts)), np.arange(len(texts)), weights)
        return WordRuns([batch], words.encoder, words.split.for_phrases(), Workers(1)).objective(
            plain, 9, 7, None
        )

    repeated = objective(np.repeat(DOCUMENTS, weights), None)
    assert objective(DOCUMENTS, weights).weighted.digest() == repeated.counts.digest()


def test_constraints_hold_for_phrases_too():
    texts = [*DOCUMENTS, "<|endoftext|>\n" * 50, "say it twice\n" * 60]
    options = {"require": [" fair use", "zz"], "forbid_pattern": "f the", "max_token_length": 12}
    tokenizer = fewtok.train(
        texts=texts, vocab_size=480, phrases=True, max_passes=60, min_documents=2, **options
    )
    tokens = tokenizer.tokens.to_bytes()
    assert {b" fair use", b"zz"} <= set(tokens)
    assert not [token for token in tokens if b"f the" in token or b"twice" in token or len(token) > 12]
    assert fewtok.verify(tokenizer, texts=texts)


def test_the_parts_of_a_long_document_are_one_document():
    long = "the work of this is not\n" * 7000
    tokenizer = fewtok.train(
        texts=[*DOCUMENTS, long], vocab_size=450, phrases=True, max_passes=30, min_documents=2
    )
    whole = "\0".join(DOCUMENTS).encode()
    assert [token for token in tokenizer.tokens.to_bytes()[256:] if token not in whole] == []


def test_a_special_is_never_learned_as_a_phrase():
    tokenizer = fewtok.train(
        texts=[*DOCUMENTS, *["<|endoftext|>"] * 99], vocab_size=500, phrases=True, max_passes=60
    )
    assert tokenizer.vocab_size == 500
    assert tokenizer.eos_id not in tokenizer.encode("<|endoftext|>")


@pytest.mark.parametrize("texts", [["a"], ["ab ab ab"], ["1\n2\n3"], ["x" * 5000]])
def test_tiny_corpora(texts):
    with pytest.warns(fewtok.FewtokWarning, match="The vocabulary has"):
        tokenizer = fewtok.train(texts=texts, vocab_size=900, phrases=True)
    assert fewtok.verify(tokenizer, texts=texts)


def test_forgeries_fail(tokenizer, tmp_path):
    tokenizer.save(folder := tmp_path / "t")
    path = folder / "certificate-phrases.safetensors"
    proof = Certificate.load(path)
    other = proof.vocabulary.take(np.arange(len(proof.vocabulary))[::-1])
    for forged, message in (
        (replace(proof, lower_bound=proof.tokens + 1), "its prices prove"),
        (replace(proof, prices=replace(proof.prices, constraints=Constraints(longest_bytes=2))), "are not"),
        (replace(proof, conditions=()), "misstates its scope"),
        (replace(proof, vocabulary=other), "another vocabulary"),
    ):
        forged.save(path, overwrite=True)
        with pytest.raises(CheckFailed, match=message):
            fewtok.verify(folder, texts=DOCUMENTS)
    with pytest.raises(CheckFailed, match="another corpus"):
        fewtok.verify(tokenizer, texts=DOCUMENTS[1:])


@pytest.mark.parametrize(
    ("stage", "changes", "message"),
    [("balance", {}, "not its own"), ("words", {"weighting": Weighting(1.0, 1, 5)}, "misstates its scope")],
)
def test_nothing_unchecked_is_called_verified(tokenizer, tmp_path, stage, changes, message):
    tokenizer.save(folder := tmp_path / "t")
    forged = replace(tokenizer.stage_certificates["words"], **changes)
    forged.save(folder / f"certificate-{stage}.safetensors", overwrite=True)
    with pytest.raises(CheckFailed, match=message):
        fewtok.verify(folder, texts=DOCUMENTS)


def test_certify_stays_within_memory(tokenizer, monkeypatch):
    texts = [change(text) for change in (str, str.upper, str.title, str.swapcase) for text in DOCUMENTS]
    size = len(fewtok.count(texts=texts, split=tokenizer.split).pieces.values)
    options = {"texts": texts, "memory": "500MB", "time_limit": 0}
    solved, build_relaxation = [], solver.build_relaxation
    monkeypatch.setattr(
        solver, "build_relaxation", lambda c, *a, **k: solved.append(c) or build_relaxation(c, *a, **k)
    )
    monkeypatch.setattr("fewtok.training.memory._BYTES_PER_SOLVED", 200_000_000 // size)
    found = fewtok.certify(tokenizer, **options)
    assert max(len(counts.pieces.values) for counts in solved) < 0.9 * size
    assert fewtok.verify(tokenizer, texts=texts, certificate=found.certificate).tokens == found.tokens

    monkeypatch.setattr("fewtok.training.memory._BYTES_PER_CHECKED", 200_000_000 // size)
    refused = fewtok.certify(tokenizer, **options)
    assert (refused.tokens, refused.lower_bound) == (found.tokens, None)
    assert "Raise --memory" in refused.reason


def test_the_commands(cli, tmp_path):
    corpus, folder = write_texts(tmp_path / "corpus.jsonl", DOCUMENTS), tmp_path / "t"
    options = "--vocab-size", 480, "--phrases", "--holdout", "20%", "--report", tmp_path / "r.html", "--json"
    result = json.loads(cli("train", corpus, "-o", folder, *options).stdout)
    checked = json.loads(cli("verify", folder, corpus, "--json").stdout)
    assert result["lower_bound"] is result["gap_percent"] is checked["lower_bound"] is None
    assert (checked["tokens"], checked["stages"]) == (result["tokens"], result["stages"])
    assert list(result["stages"]) == ["words", "phrases"]
    assert "The two stages" in (tmp_path / "r.html").read_text("utf-8")
    assert cli("verify", folder, corpus).stdout.count("Verified.") == 2


def test_what_cannot_have_phrases_is_refused():
    with pytest.raises(InputError, match="cannot build on the split gpt2"):
        fewtok.train(texts=DOCUMENTS, vocab_size=500, phrases=True, max_passes=60, split="gpt2")
    with pytest.raises(InputError, match="needs documents"):
        fewtok.train(fewtok.count(texts=DOCUMENTS), vocab_size=500, phrases=True, max_passes=60)
