"""Several commands, and runs with other options, in one folder of checkpoints."""

from functools import partial

import pytest
from prose import prose, write_texts

import fewtok
from fewtok.counts.counters import PieceCounter
from fewtok.runtime import array_records
from fewtok.training.convex.relaxation import Relaxation


@pytest.fixture
def corpus(tmp_path):
    return write_texts(tmp_path / "corpus.jsonl", prose(40))


@pytest.fixture
def kept(tmp_path):
    return tmp_path / "kept"


@pytest.fixture
def train(corpus, kept):
    return partial(fewtok.train, corpus, vocab_size=290, max_passes=10, threads=1, checkpoints=kept)


def contents(folder, pattern="*"):
    return {file.name: file.read_bytes() for file in folder.glob(pattern)}


def test_verify_takes_no_checkpoints(cli, corpus, kept):
    with pytest.raises(TypeError, match="no keyword 'checkpoints'"):
        fewtok.verify("tokenizer", corpus, checkpoints=kept)
    result = cli("verify", "tokenizer", corpus, "--checkpoints", kept)
    assert (result.exit_code, "--checkpoints" in result.stderr) == (2, True)


def test_certify_keeps_its_solve_and_deletes_nothing(train, kept, tmp_path, monkeypatch):
    tokenizer, before = train(), contents(kept)
    other = write_texts(tmp_path / "other.jsonl", prose(30, 1))
    certify = partial(fewtok.certify, tokenizer, other, max_passes=10, threads=1, checkpoints=kept)
    first = certify()
    assert contents(kept).items() > before.items()
    monkeypatch.delattr(Relaxation, "advance")
    assert certify().to_json() == first.to_json()


def test_a_report_reads_only_for_its_excerpts(train, kept, tmp_path, monkeypatch):
    train(report=tmp_path / "expected.html", checkpoints=None)
    train()
    before = contents(kept, "counted-*")
    monkeypatch.setattr(PieceCounter, "add", None)
    train(report=tmp_path / "report.html")
    assert contents(kept, "counted-*").items() > before.items()
    assert (tmp_path / "report.html").read_text() == (tmp_path / "expected.html").read_text()


def test_another_memory_draws_only_the_sample_again(train, kept, monkeypatch):
    monkeypatch.setattr("fewtok.training.memory._BYTES_PER_SAMPLED", 200_000)
    expected = train(phrases=True, memory="2GB", checkpoints=None)
    assert expected.manifest["phrases"]["sample_share"] < 1
    train(phrases=True, memory="1GB")
    before = contents(kept, "counted-*")
    monkeypatch.setattr(PieceCounter, "add", None)
    assert train(phrases=True, memory="2GB").spellings == expected.spellings
    assert contents(kept, "counted-*").items() > before.items()


def test_a_resumed_run_decodes_each_saved_sum_once(corpus, kept, monkeypatch):
    expected = fewtok.count(corpus, checkpoints=kept).digest()
    decode, kinds = array_records.from_bytes, []
    monkeypatch.setattr(array_records, "from_bytes", lambda *given: kinds.append(given[1]) or decode(*given))
    assert fewtok.count(corpus, checkpoints=kept).digest() == expected
    assert len(kinds) == len(set(kinds)) == 2
