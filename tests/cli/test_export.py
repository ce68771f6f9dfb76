import json
import pickle

import pytest
import torch
from huggingface_hub import ModelCard
from prose import prose
from small_tokenizers import tiny

import fewtok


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


def test_nanochat_gets_an_encoding_with_its_specials_and_the_bytes_of_each_id(cli, bpe, tmp_path):
    result = cli("export", bpe, "--format", "nanochat", "-o", tmp_path / "out")
    assert "9 more special tokens, so its copy has 272 ids" in result.stderr
    encoding = pickle.loads((tmp_path / "out/tokenizer.pkl").read_bytes())
    assert encoding.encode_ordinary("the ok 🦉") == tiny("merges").encode("the ok 🦉")
    assert [*map(encoding.encode_single_token, ["<|endoftext|>", "<|bos|>", "<|output_end|>"])] == [
        262,
        263,
        271,
    ]
    lengths = torch.load(tmp_path / "out/token_bytes.pt")
    assert (lengths.dtype, lengths.tolist()) == (torch.int32, [1] * 256 + [2, 3, 4, 2, 3, 2] + [0] * 10)


def test_the_hub_gets_a_folder_that_verifies_and_a_card(cli, tmp_path):
    special = ["<|endoftext|>", "<a>\n```\n# b"]
    tok = fewtok.train(texts=prose(20), vocab_size=300, special=special, output=tmp_path / "tok")
    for more in [], ["--overwrite"]:
        assert (
            cli("export", tmp_path / "tok", "--format", "hub", "-o", tmp_path / "out", *more).exit_code == 0
        )
    assert fewtok.verify(tmp_path / "out", texts=prose(20)).tokens == tok.certificate.tokens
    card = ModelCard.load(tmp_path / "out/README.md")
    assert card.data.library_name == "transformers"
    for part in f"{tok.certificate.lower_bound:,}", "| llama.cpp | No |", '\n    299 "<a>\\n```\\n# b"\n':
        assert part in card.text
