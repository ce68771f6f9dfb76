"""What a mistaken name or a bad file is met with. The Hub here is a stand-in."""

import sys
from pathlib import Path

import huggingface_hub
import pytest
from huggingface_hub import errors
from small_tokenizers import tiny

from fewtok.runtime.errors import InputError, MissingExtra
from fewtok.tokenizer.backends import open_tokenizer, open_tokenizers


@pytest.fixture(autouse=True)
def asked(monkeypatch, tmp_path):
    """The files that were asked of the Hub, which has one repository."""
    monkeypatch.chdir(tmp_path)
    tiny().save("models/mine")
    requests = []

    def download(repository, name, *, revision):
        requests.append((repository, name, revision))
        if repository == "far/away":
            raise errors.LocalEntryNotFoundError("no connection")
        if repository not in ("owner/tok", "owner/empty"):
            raise OSError("404 Client Error")
        if repository == "owner/empty" or not Path("models/mine", name).exists():
            raise errors.EntryNotFoundError("404")
        return f"models/mine/{name}"

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    return requests


@pytest.mark.parametrize(
    "spec", ["models/mien", "./mine", "/no/such", "~/no-such", "tok.json", "a/b/c", "", "x" * 999 + "/."]
)
def test_a_mistyped_path_makes_no_request(spec, asked):
    with pytest.raises(InputError, match="no such tokenizer file or folder"):
        open_tokenizer(spec)
    assert not asked


def test_a_hub_name_fetches_only_data_files(asked):
    assert open_tokenizer("hf:owner/tok@v2").vocabulary.size == tiny().vocab_size
    assert asked == [("owner/tok", name, "v2") for name in ("tokenizer.json", "tokenizer_config.json")]


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("modles", r"no file or folder here.*404.*Did you mean models\?"),
        ("far/away", "could not be reached"),
        ("owner/empty", "has none of tokenizer.json"),
        ("models", "holds no fewtok.json"),
        ("models/mine/tokenizer.json#gpt2", "only a tiktoken file"),
        ("tiktoken:no_such_base", "Unknown encoding"),
    ],
)
def test_names_that_lead_nowhere(spec, message):
    with pytest.raises(InputError, match=message):
        open_tokenizer(spec)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "none of the known formats"),
        (b"plain words", "none of the known formats"),
        (b'{"text": "a"}', "no 'model'"),
        (b'{"model": {"vocab', "line 1"),
        (b'{"model": {"type": "Other"}}', ""),
        (b"\n\x0e\n\x05<unk", ""),
        (b"YQ== 0\nYg==\n", "line 2"),
        (b"YQ== 0\nYg== 0\n", "same rank"),
        (b"YQ== 0\nYQ== 1\n", "second rank"),
        (b"YQ== 4000000000\n", "must lie below"),
        (b"YQ== 16000000\n", "are unused"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_bad_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "r50k_base.bad").write_bytes(content)
    with pytest.raises(InputError, match=rf"r50k_base.bad (as a tokenizer:|is a) .*{cause}"):
        open_tokenizer("r50k_base.bad")


def test_a_missing_library_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(MissingExtra, match=r"\[compare\]"):
        open_tokenizer("models/mine/tokenizer.json")


def test_objects_of_one_name_are_numbered_and_a_repeated_path_is_refused():
    assert list(open_tokenizers(iter([tiny(), "models/mine", tiny()]))) == [
        "fewtok",
        "models/mine",
        "fewtok (2)",
    ]
    with pytest.raises(InputError, match="models/mine is given twice"):
        open_tokenizers(["models/mine", "models/mine"])
