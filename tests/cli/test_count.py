import json

import pytest

from fewtok.counts import Counts


@pytest.fixture
def corpus(tmp_path):
    path = tmp_path / "corpus.jsonl"
    path.write_text('{"text": "a b b"}\n{"text": ""}\n{"text": "a\\ud83dz"}\n')
    return path


def test_json(cli, corpus, tmp_path):
    result = json.loads(cli("count", corpus, "-o", tmp_path / "out", "--split", "gpt2", "--json").stdout)
    expected = {"documents": 2, "bytes": 10, "pieces": 6, "distinct_pieces": 4, "empty": 1, "surrogates": 1}
    assert expected.items() <= result.items()
    assert Counts.load(tmp_path / "out").split.name == result["split"] == "gpt2"


def test_a_rerun_needs_overwrite_and_ignores_its_own_output(cli, corpus, tmp_path):
    command = ("count", tmp_path, "-o", tmp_path / "out")
    assert "Distinct pieces" in cli(*command).stdout
    first = (tmp_path / "out").read_bytes()
    assert "--overwrite" in cli(*command).stderr
    assert cli(*command, "--overwrite").exit_code == 0
    assert (tmp_path / "out").read_bytes() == first


def test_a_counts_file_grows_in_place(cli, corpus, tmp_path):
    cli("count", "-", "-o", tmp_path / "out", stdin="c")
    assert cli("count", tmp_path / "out", corpus, "-o", tmp_path / "out", "--overwrite").exit_code == 0
    assert Counts.load(tmp_path / "out").stats.documents == 3


def test_an_input_is_never_replaced(cli, corpus):
    before = corpus.read_bytes()
    assert "also an input" in cli("count", corpus, "-o", corpus, "--overwrite").stderr
    assert corpus.read_bytes() == before


@pytest.mark.parametrize(
    ("text", "options", "message"), [("a", ["--split", "gtp2"], "gpt2?"), ("", [], "no text")]
)
def test_refusals_write_nothing(cli, tmp_path, text, options, message):
    (tmp_path / "a.txt").write_text(text)
    result = cli("count", tmp_path / "a.txt", "-o", tmp_path / "out", *options)
    assert result.exit_code == 2
    assert message in result.stderr
    assert not (tmp_path / "out").exists()
