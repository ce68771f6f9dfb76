import json
import subprocess
import sys
from dataclasses import replace

import certified as c
import pytest
from compared import sentences, write_records

import fewtok
from fewtok.certificate import PRICE_SCALE, Certificate
from fewtok.training.convex import Solver


@pytest.fixture
def corpus(tmp_path):
    return write_records(tmp_path / "corpus.jsonl", [{"text": text} for text in c.TEXTS])


@pytest.fixture
def theirs(tmp_path):
    return c.saved(c.wordpiece(), tmp_path)


@pytest.fixture
def proof(cli, theirs, corpus, tmp_path):
    assert cli("certify", theirs, corpus, "-o", tmp_path / "proof").exit_code == 0
    return tmp_path / "proof"


def test_the_summary_splits_the_gap_and_states_the_scope(cli, theirs, corpus):
    found = json.loads(cli("certify", theirs, corpus, "--json").stdout)
    assert found["gap_percent"] == pytest.approx(100 * (found["tokens"] / found["lower_bound"] - 1))
    shown = cli("certify", theirs, corpus).stdout
    assert f"saves {found['segmentation_saving']}\n" in shown
    assert f"at most {found['vocabulary_saving']} more" in shown
    assert found["scope"] in shown and "3 characters" in shown and "corpus is small" in shown
    assert len(found["conditions"]) == 4 and all(text in shown for text in found["conditions"].values())


def test_a_saved_certificate_verifies_without_the_solver(theirs, corpus, proof):
    script = (
        "import sys, fewtok; print(fewtok.verify(*sys.argv[1:3], certificate=sys.argv[3]).lower_bound);"
        "assert not [name for name in sys.modules if name.startswith('fewtok.training')]"
    )
    output = subprocess.check_output([sys.executable, "-c", script, theirs, corpus, proof])
    assert int(output) == Certificate.load(proof).lower_bound > 0


def _price_above_one(certificate):
    values = certificate.prices.values.copy()
    values[0] = PRICE_SCALE + 1
    return replace(certificate, prices=replace(certificate.prices, values=values))


@pytest.mark.parametrize(
    ("forge", "message"),
    [
        (lambda proof: replace(proof, lower_bound=proof.lower_bound + 1), "its prices prove"),
        (lambda proof: replace(proof, tokens=proof.tokens - 1), "the tokenizer takes"),
        (lambda proof: replace(proof, prices=replace(proof.prices, slots=2)), "the vocabulary has 3"),
        (_price_above_one, "outside -8 to 1"),
    ],
)
def test_a_false_claim_fails(cli, theirs, corpus, proof, forge, message):
    forge(Certificate.load(proof)).save(proof, overwrite=True)
    result = cli("verify", theirs, corpus, "--certificate", proof)
    assert result.exit_code == 1 and message in result.stderr


def test_the_scope_in_a_file_is_not_believed(cli, theirs, corpus, proof):
    saved = Certificate.load(proof)
    assert len(saved.conditions) == 4
    replace(saved, conditions=(), split="any rule").save(proof, overwrite=True)
    shown = cli("verify", theirs, corpus, "--certificate", proof).stdout
    assert saved.scope in shown and all(text in shown for text in saved.conditions)


def test_ids_that_are_there_twice_still_count_toward_the_size(tmp_path):
    path = c.saved(c.byte_fallback(), tmp_path)
    proof = fewtok.certify(path, texts=c.TEXTS).certificate
    with pytest.raises(fewtok.CheckFailed, match="room for 3"):
        fewtok.verify(path, texts=c.TEXTS, certificate=replace(proof, prices=replace(proof.prices, slots=1)))


def test_another_corpus_tokenizer_or_a_damaged_file_fails(cli, theirs, corpus, proof, tmp_path):
    other = write_records(tmp_path / "other.jsonl", [{"text": "abc"}])
    (tmp_path / "half").write_bytes(proof.read_bytes()[:-5])
    for arguments, message in (
        ((theirs, other, "--certificate", proof), "another corpus"),
        ((c.saved(c.unigram(), tmp_path, "u.json"), corpus, "--certificate", proof), "another vocabulary"),
        ((theirs, corpus, "--certificate", tmp_path / "half"), "damaged"),
    ):
        result = cli("verify", *arguments)
        assert result.exit_code == 1 and message in result.stderr


def test_piped_input(theirs, corpus, proof):
    for command in (["certify"], ["verify", "--certificate", proof]):
        arguments = [sys.executable, "-m", "fewtok", *command, theirs, "-", "--json"]
        found = json.loads(subprocess.run(arguments, input=corpus.read_bytes(), capture_output=True).stdout)
        assert found["lower_bound"] == Certificate.load(proof).lower_bound


def test_refusals(cli, theirs, corpus, proof, tmp_path):
    fewtok.count(corpus).save(tmp_path / "counts")
    (tmp_path / "empty.txt").touch()
    no_unknown = c.saved(
        c.build(c.models.Unigram([(s, -1.0) for s in "abc "], None)), tmp_path, "strict.json"
    )
    words = c.saved(c.build(c.models.WordLevel({"?": 0}, "?")), tmp_path, "words.json")
    for arguments, message in (
        (("certify", theirs, corpus, "-o", proof), "--overwrite"),
        (("certify", theirs, corpus, "-o", corpus, "--overwrite"), "also an input"),
        (("certify", theirs, corpus, "-o", theirs, "--overwrite"), "also an input"),
        (("certify", theirs, corpus, "--gap", "nan"), "--gap"),
        (("certify", theirs, corpus, "--time-limit", "-1"), "--time-limit"),
        (("certify", theirs, tmp_path / "counts"), "Give the text itself"),
        (("certify", theirs, tmp_path / "empty.txt"), "hold no text"),
        (("certify", no_unknown, corpus), "corpus.jsonl, line 4"),
        (("certify", words, corpus, "-o", tmp_path / "none"), "no certificate to write"),
        (("verify", theirs, corpus), "--certificate FILE"),
    ):
        result = cli(*arguments)
        assert result.exit_code == 2 and message in result.stderr
    assert "none. The tokenizer only looks up" in cli("certify", words, corpus).stdout


def test_a_folder_is_solved_again_only_if_its_certificate_does_not_serve(tmp_path, monkeypatch):
    texts = sentences(80)
    ours = fewtok.train(texts=texts, vocab_size=280, unconstrained=True)
    ours.save(tmp_path / "ours")
    hurried = fewtok.train(texts=texts, vocab_size=280, time_limit=0, unconstrained=True)
    assert fewtok.certify(fewtok.train(texts=texts, vocab_size=280), texts=texts).stop != "stored"
    bpe = fewtok.train(texts=texts, vocab_size=280, method="bpe")
    assert fewtok.certify(ours, texts=texts[1:]).stop != "stored"
    assert fewtok.certify(ours, texts=texts, gap=0.01).stop != "stored"
    assert fewtok.certify(hurried, texts=texts).stop != "stored"
    found = fewtok.certify(bpe, texts=texts)
    assert found.tokens == sum(len(bpe.encode(text)) for text in texts) >= found.lower_bound > 0

    monkeypatch.delattr(Solver, "solve")
    found = fewtok.certify(tmp_path / "ours", texts=texts)
    assert (found.stop, found.lower_bound) == ("stored", ours.certificate.lower_bound)
    assert found.segmentation_saving == 0
