import json
import os
import re
import subprocess
import sys

import pytest
from prose import PROSE

import fewtok


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.jsonl"
    path.write_text("".join(json.dumps({"text": line}) + "\n" for line in PROSE.splitlines() if line))
    return path


@pytest.fixture
def train(cli, corpus, tmp_path):
    def run(*options, source=corpus, name="out"):
        return cli("train", source, "-o", tmp_path / name, "--vocab-size", 400, *options)

    return run


def command(corpus, output):
    return [sys.executable, "-m", "fewtok", "train", corpus, "-o", output, "--vocab-size", "400"]


def test_json_reports_what_was_read_and_proved(train, tmp_path):
    result = json.loads(train("--json").stdout)
    lines = [line for line in PROSE.splitlines() if line]
    tokenizer = fewtok.load(tmp_path / "out")
    assert (result["vocab_size"], result["documents"]) == (400, len(lines))
    assert result["bytes"] == len("".join(lines).encode())
    assert result["tokens"] == sum(len(tokenizer.encode(line)) for line in lines)
    assert result["gap_percent"] == pytest.approx(100 * (result["tokens"] / result["lower_bound"] - 1))
    assert result["seconds"] > 0
    assert str(tmp_path) not in (tmp_path / "out" / "manifest.json").read_text()


def test_bpe_has_a_bound_only_when_asked(train):
    plain, certified = (
        json.loads(train("--method", "bpe", "--json", "--overwrite", *more).stdout)
        for more in ([], ["--certify"])
    )
    assert (plain["lower_bound"], plain["gap_percent"]) == (None, None)
    assert certified["lower_bound"] < certified["tokens"] == plain["tokens"]


def test_the_summary_says_why_it_stopped_and_where_it_runs(train):
    assert re.search(
        r"Stopped +because the time limit .* --max-passes 4 replays", train("--time-limit", 0).stdout
    )
    summary = train("--gap", 20, "--overwrite").stdout
    assert re.search(r"Stopped +because the gap was reached", summary)
    assert re.search(r"Runs in +transformers", summary)
    assert re.search(r"Does not run in .*tiktoken", summary)


def test_counts_train_like_their_corpus(cli, train, corpus, tmp_path):
    cli("count", corpus, "-o", tmp_path / "counts")
    train()
    train(source=tmp_path / "counts", name="again")
    for file in (tmp_path / "out").iterdir():
        assert file.read_bytes() == (tmp_path / "again" / file.name).read_bytes()


def test_specials_count_toward_the_size(train, tmp_path):
    (tmp_path / "chat.jinja").write_text("{{ bos_token }}")
    train("--bos", "<|s|>", "--pad", "<|p|>", "--reserved", 2, "--chat-template", tmp_path / "chat.jinja")
    tokenizer = fewtok.load(tmp_path / "out")
    assert (tokenizer.vocab_size, len(tokenizer.specials)) == (400, 5)
    assert (tokenizer.eos_id, tokenizer.bos_id, tokenizer.pad_id) == (395, 396, 397)
    assert tokenizer.specials.chat_template == "{{ bos_token }}"
    train("--no-special", name="bare")
    assert len(fewtok.load(tmp_path / "bare").tokens) == 400


def test_nothing_is_overwritten_unasked(train, tmp_path):
    train()
    (tmp_path / "out" / "model.safetensors").write_text("weights")
    refused = train()
    assert (refused.exit_code, "Counting" in refused.stderr) == (2, False)
    assert train("--overwrite", "--method", "bpe").exit_code == 0
    assert (tmp_path / "out" / "model.safetensors").read_text() == "weights"
    assert fewtok.load(tmp_path / "out").certificate is None


def test_an_output_inside_the_input_folder_is_not_read_again(train, tmp_path):
    first, second = (json.loads(train("--json", "--overwrite", source=tmp_path).stdout) for _ in range(2))
    assert first["bytes"] == second["bytes"]


def test_a_bad_record_names_its_place_and_writes_nothing(train, corpus, tmp_path):
    corpus.write_text('{"text": "fine words"}\n{"text": broken}\n')
    result = train()
    assert (result.exit_code, result.stdout) == (2, "")
    assert "corpus.jsonl, line 2" in result.stderr
    assert not (tmp_path / "out").exists()
    assert json.loads(train("--on-error", "skip", "--json").stdout)["skipped"] == 1


def test_logs_are_plain_timed_lines_and_the_hash_seed_changes_nothing(corpus, tmp_path):
    for seed in "12":
        environment = os.environ | {"PYTHONHASHSEED": seed}
        log = subprocess.run(
            command(corpus, tmp_path / seed), capture_output=True, text=True, env=environment
        )
        assert re.fullmatch(r"(\[ *\d+\.\ds\] [ -~]+\n){3,}", log.stderr)
    for file in (tmp_path / "1").iterdir():
        assert file.read_bytes() == (tmp_path / "2" / file.name).read_bytes()


@pytest.mark.parametrize("with_log", [False, True])
def test_a_closed_pipe_costs_neither_the_run_nor_a_traceback(corpus, tmp_path, with_log):
    reader, writer = os.pipe()
    os.close(reader)
    log = writer if with_log else subprocess.PIPE
    result = subprocess.run(command(corpus, tmp_path / "out"), stdout=writer, stderr=log, text=True)
    os.close(writer)
    assert result.returncode == 0
    assert "Error" not in (result.stderr or "")
    assert fewtok.load(tmp_path / "out").vocab_size == 400


def test_the_demo_beats_bpe_on_the_standard_library(cli, monkeypatch):
    for name, value in {"_SWEEPS": 3, "_COLD_SWEEPS": 1}.items():
        monkeypatch.setattr(f"fewtok.training.ranks.search.{name}", value)
    result = json.loads(cli("demo", "--json").stdout)
    assert result["lower_bound"] <= result["tokens"] < result["portable_tokens"] < result["bpe_tokens"]
