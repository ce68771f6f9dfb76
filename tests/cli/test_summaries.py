"""What the summaries must not leave unsaid."""

import json

import pytest
from prose import prose, write_texts

import fewtok
from fewtok.counts import MemoryLimit
from fewtok.training.memory import Budget


@pytest.fixture(autouse=True)
def corpus(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_texts(tmp_path / "a.jsonl", prose(60))


def test_phrases_say_why_each_stage_stopped(cli):
    run = cli("train", "a.jsonl", "-o", "t", "--vocab-size", 320, "--phrases", "--gap", 50)
    assert "words because the gap was reached; phrases because the gap was reached" in run.stdout


def test_verify_names_the_held_out_share_on_stdout(cli):
    fewtok.train("a.jsonl", vocab_size=300, holdout=0.25, output="t")
    assert "25% of the documents" in cli("verify", "t", "a.jsonl").stdout
    assert json.loads(cli("verify", "t", "a.jsonl", "--json").stdout)["holdout_share"] == 0.25


@pytest.mark.parametrize("command", ["extend --add 8", "shrink --vocab-size 280"])
def test_resizing_keeps_to_its_memory(cli, monkeypatch, command):
    fewtok.train("a.jsonl", vocab_size=300, output="t")
    words = [*command.split(), "t", "a.jsonl", "--memory", "1GB", "--json"]
    assert cli(*words, "-o", "whole").exit_code == 0
    assert "memory" not in fewtok.load("whole").manifest["options"]

    monkeypatch.setattr("fewtok.training.memory._BYTES_PER_SOLVED", 2_000_000)
    assert cli(*words, "-o", "subsamples").exit_code == 0
    assert fewtok.load("subsamples").manifest["options"]["memory"] == 10**9
    assert cli("verify", "subsamples", "a.jsonl").exit_code == 0

    monkeypatch.setattr(Budget, "limit", MemoryLimit(10**9, 10))
    run = cli(*words, "-o", "refused")
    assert (run.exit_code, "do not fit in --memory" in run.stderr) == (2, True)
