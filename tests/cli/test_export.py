import json

import pytest
from small_tokenizers import tiny


@pytest.fixture
def bpe(tmp_path):
    tiny("merges").save(tmp_path / "bpe")
    return tmp_path / "bpe"


def test_huggingface_gets_the_folders_own_two_files(cli, bpe, tmp_path):
    result = cli("export", bpe, "-o", tmp_path / "out")
    assert "transformers, tokenizers 0.23, tokenizers 1.0, tiktoken" in result.stdout
    written = {file.name: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    assert written == {
        name: (bpe / name).read_bytes() for name in ("tokenizer.json", "tokenizer_config.json")
    }


def test_json_names_the_files_and_the_runtimes(cli, bpe, tmp_path):
    result = json.loads(cli("export", bpe, "--format", "tiktoken", "-o", tmp_path / "out", "--json").stdout)
    assert result["format"] == "tiktoken"
    assert sorted(result["files"]) == sorted(map(str, (tmp_path / "out").iterdir()))
    assert {"name": "transformers", "works": True, "note": ""} in result["runtimes"]


def test_an_export_replaces_only_an_export_and_only_if_asked(cli, bpe, tmp_path):
    statuses = [
        cli("export", bpe, "-o", tmp_path / "out", *more).exit_code for more in ([], [], ["--overwrite"])
    ]
    assert statuses == [0, 2, 0]
    result = cli("export", bpe, "-o", bpe, "--overwrite")
    assert (result.exit_code, "Export to another folder" in result.stderr) == (2, True)


def test_fewest_tokens_do_not_go_to_tiktoken(cli, tmp_path):
    tiny().save(tmp_path / "tok")
    result = cli("export", tmp_path / "tok", "--format", "tiktoken", "-o", tmp_path / "out")
    assert (result.exit_code, "--method bpe" in result.stderr) == (2, True)
