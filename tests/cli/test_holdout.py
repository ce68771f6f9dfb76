"""`fewtok train` with --holdout and --report."""

import json
import shutil
import subprocess
import sys

import pytest
from prose import prose, sides, write_texts

import fewtok

TEXTS = prose(300)
TRAIN = ("train", "corpus.jsonl", "-o", "tok", "--vocab-size", 400)


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return write_texts(tmp_path / "corpus.jsonl", TEXTS)


def figures(run):
    assert run.exit_code == 0, run.stderr
    return json.loads(run.stdout)


@pytest.mark.parametrize("share", ["0.2", "20%", "0,2"])
def test_a_share_is_kept_from_training_and_verify_knows_it(cli, share):
    kept, held = sides(TEXTS, 0.2)
    result = figures(cli(*TRAIN, "--holdout", share, "--json"))
    tokenizer, held_out = fewtok.load("tok"), result["holdout"]
    assert tokenizer.tokens.to_bytes() == fewtok.train(texts=kept, vocab_size=400).tokens.to_bytes()
    assert (result["documents"], held_out["documents"]) == (len(kept), len(held))
    assert held_out["tokens"] == sum(len(tokenizer.encode(text)) for text in held)
    low, high = held_out["vs_bpe_percent_interval"]
    assert low < held_out["vs_bpe_percent"] < high

    verified = cli("verify", "tok", "corpus.jsonl", "--json")
    assert figures(verified)["tokens"] == result["tokens"]
    assert "20% of documents" in verified.stderr


@pytest.mark.parametrize("share", [0.3, 0, "0.2", 1.5, None])
def test_verify_fails_when_the_recorded_share_is_changed(cli, tmp_path, share):
    cli(*TRAIN, "--holdout", "0.2")
    path = tmp_path / "tok" / "manifest.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | {"holdout": {"share": share}}))
    assert cli("verify", "tok", "corpus.jsonl").exit_code == 1


def test_a_pipe_is_read_once_for_training_held_out_text_and_passages(cli, corpus, tmp_path):
    options = ("--holdout", "0.2", "--report", "piped/report.html", "--json")
    piped = figures(
        cli("train", "-", "-o", "piped", "--vocab-size", 400, *options, stdin=corpus.read_bytes())
    )
    assert piped["holdout"] == figures(cli(*TRAIN, "--holdout", "0.2", "--json"))["holdout"]
    assert "Random passages" in (tmp_path / "piped" / "report.html").read_text("utf-8")


def test_separate_inputs_and_a_report_leave_the_tokenizer_as_it_is(cli, tmp_path):
    plain = figures(cli(*TRAIN, "--json"))
    assert (plain["holdout"], plain["bpe_tokens"], plain["report"]) == (None, None, None)
    before = (tmp_path / "tok" / "certificate.safetensors").read_bytes()
    for seed in (1, 2):
        write_texts(tmp_path / f"test{seed}.jsonl", prose(3, seed))
    for options in (("--report", "r.html"), ("--holdout", "test1.jsonl", "--holdout", "test2.jsonl")):
        run = cli(*TRAIN, "--overwrite", *options)
        assert (tmp_path / "tok" / "certificate.safetensors").read_bytes() == before
    assert "6 documents" in run.stdout
    assert "too few documents for an interval" in run.stdout
    assert cli("verify", "tok", "corpus.jsonl").exit_code == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--holdout 5", "between 0 and 1"),
        ("--holdout 0", "between 0 and 1"),
        ("--holdout 1e-9", "took none of the 300"),
        ("--holdout 0.999999999", "took all of the 300"),
        ("--holdout 0.1 --holdout copy.jsonl", "one share"),
        ("--holdout missing.jsonl", "missing.jsonl does not exist"),
        ("--holdout corpus.jsonl", "also among the training inputs"),
        ("--holdout copy.jsonl", "same content as the training input corpus.jsonl"),
        ("--holdout empty.txt", "hold no text"),
        ("--holdout old.counts", "holds counts"),
        ("--report empty.txt", "already exists"),
        ("--report corpus.jsonl --overwrite", "also an input"),
        ("--report copy.jsonl --holdout copy.jsonl --overwrite", "also an input"),
        ("--report tok", "in the way"),
        ("--report tok/tokenizer.json", "ends in .html"),
        ("--report r.html --passages -1", "--passages is -1"),
    ],
)
def test_refusals_write_nothing(cli, tmp_path, options, message):
    shutil.copy("corpus.jsonl", "copy.jsonl")
    (tmp_path / "empty.txt").touch()
    fewtok.count(texts=["a"]).save("old.counts")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = cli(*TRAIN, *options.split())
    assert (run.exit_code, run.stdout) == (2, "")
    assert message in run.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_plain_training_loads_nothing_that_measures():
    command = [sys.executable, "-X", "importtime", "-m", "fewtok", *map(str, TRAIN)]
    imported = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    assert "fewtok.training.result" in imported
    assert "fewtok.measure." not in imported.replace("fewtok.measure.options", "")
