"""A damaged file of any stored format is refused by name, or still gives a true answer.

FEWTOK_DAMAGES sets how many of each file's damages are tried; 20000 is all of them.
"""

import json
import os
import random
import shutil

import numpy as np
import pytest
from damage import damages
from shard_samples import narrow
from stored_files import FIXTURES, SAMPLES

import fewtok
from fewtok.certificate import Certificate
from fewtok.runtime import array_files, json_files
from fewtok.runtime.errors import CheckFailed, DamagedFile, FewtokError, InputError
from fewtok.runtime.json_files import MAX_DEPTH

CASES = int(os.environ.get("FEWTOK_DAMAGES", 25))
LFS_POINTER = b"version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n"


@pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning", "error::RuntimeWarning")
@pytest.mark.parametrize("name", SAMPLES)
def test_damage_is_named_or_harmless(name, tmp_path):
    sample, folder, chance = SAMPLES[name], tmp_path / "sample", random.Random(0)
    sample.make(folder)
    if name == "forged":
        with pytest.raises(CheckFailed, match="bound of 15, but its prices prove 14"):
            sample.use(folder)
    else:
        sample.use(folder)
    for path in map(folder.joinpath, sample.files):
        found = damages(clean := path.read_bytes(), chance)
        for label, damaged in chance.sample(found, min(CASES, len(found))):
            path.write_bytes(damaged())
            print(path.name, ascii(label))
            try:
                sample.use(folder)
            except FewtokError as error:
                assert any(place in str(error) for place in (str(tmp_path), path.name, *sample.others))
                assert len(str(error)) < 1000
        path.write_bytes(clean)


@pytest.mark.parametrize(
    "name", ["tokenizer-1", "plain", "shards", "mix", "curation", "huggingface", "tiktoken"]
)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_that_windows_and_an_editor_saved_again_are_the_same(name, encoding, tmp_path, recwarn):
    SAMPLES[name].make(folder := tmp_path / "sample")
    recwarn.clear()
    for path in [*folder.glob("*.json"), *folder.glob("*.tiktoken")]:
        text = path.read_text("utf-8")
        text = json.dumps(json.loads(text), indent="\t", sort_keys=True) if path.suffix == ".json" else text
        path.write_text(text, encoding, newline="\r\n")
    SAMPLES[name].use(folder)
    assert not [warning for warning in recwarn if str(folder) in str(warning.message)]


@pytest.mark.parametrize(
    ("name", "file"),
    [
        ("plain", "tokenizer.json"),
        ("plain", "certificate.safetensors"),
        ("counts", "v1.counts"),
        ("shards", "shards.json"),
        ("shards", "train_000000.bin"),
        ("nanogpt", "train.bin"),
        ("mix", "1-train/000000.jsonl"),
        ("huggingface", "tokenizer_config.json"),
        ("tiktoken", "encoding.json"),
    ],
)
def test_a_pointer_of_git_lfs_is_named(name, file, tmp_path):
    SAMPLES[name].make(folder := tmp_path / "sample")
    (folder / file).write_bytes(LFS_POINTER)
    with pytest.raises(FewtokError, match=f"{file}.*git lfs pull"):
        SAMPLES[name].use(folder)


def test_documents_whose_line_ends_git_changed_are_explained(tmp_path):
    path = shutil.copytree(FIXTURES / "mix-v1", tmp_path / "mix") / "1-train" / "000000.jsonl"
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    with pytest.raises(CheckFailed, match="gitattributes"):
        fewtok.check(tmp_path / "mix")


def test_a_journal_that_claims_more_documents_than_there_are_is_refused(tmp_path):
    SAMPLES["shards-unfinished"].make(folder := tmp_path / "sample")
    journal = folder / "unfinished.jsonl"
    journal.write_text(journal.read_text().replace('{"documents": 2,', '{"documents": 3,'))
    with pytest.raises(InputError, match="input has changed"):
        SAMPLES["shards-unfinished"].use(folder)


def test_a_damaged_manifest_at_a_url_is_named_by_its_url(tmp_path):
    path = shutil.copytree(FIXTURES / "mix-v1", tmp_path / "mix") / "mix.json"
    path.write_text(path.read_text().replace('"max_epochs": 4.0', '"max_epochs": "four"'))
    with pytest.raises(DamagedFile, match=r"file://.*mix\.json is damaged: 'sources\[0\]\.max_epochs'"):
        fewtok.budget(narrow(), path.parent.as_uri())


def test_ranks_that_were_cut_short_are_refused(tmp_path):
    SAMPLES["tiktoken"].make(tmp_path)
    ranks = tmp_path / "ranks.tiktoken"
    ranks.write_text("".join(ranks.read_text().splitlines(keepends=True)[:-1]))
    with pytest.raises(InputError, match=r"262 tokens, and encoding\.json says 263"):
        SAMPLES["tiktoken"].use(tmp_path)


def test_a_short_array_never_reaches_the_optimizer(tmp_path):
    _, header, arrays = array_files.read(FIXTURES / "checkpoint-v1.safetensors", "checkpoint", 1)
    arrays["19/exp_avg_sq"] = arrays["19/exp_avg_sq"][1:]
    (tmp_path / "checkpoint-v1.safetensors").write_bytes(array_files.pack("checkpoint", 1, header, arrays))
    with pytest.raises(DamagedFile, match="19/exp_avg_sq"):
        SAMPLES["checkpoint"].use(tmp_path)


def test_the_limits_on_size_and_nesting(tmp_path):
    path = tmp_path / "big.json"
    path.write_text("[" * MAX_DEPTH + "]" * MAX_DEPTH)
    assert json_files.read_json(path, "")
    for depth in MAX_DEPTH + 1, 100_000:
        path.write_text("[" * depth + "]" * depth)
        with pytest.raises(DamagedFile, match="more than 32 levels"):
            json_files.read_json(path, "")
    os.truncate(path, json_files.MAX_BYTES + 1)  # a hole, which takes no room
    with pytest.raises(InputError, match="over the limit of 1 GiB"):
        fewtok.load(path)


def test_a_small_file_cannot_ask_for_gigabytes(tmp_path):
    path = shutil.copy(FIXTURES / "certificate-v1.safetensors", tmp_path / "proof")
    _, header, _ = array_files.read(path, "certificate", 1)
    path.write_bytes(
        array_files.pack(
            "certificate", 1, header | {"positions": 2**30}, {"prices": np.zeros(10**5, np.uint8)}
        )
    )
    with pytest.raises(DamagedFile, match="over 1,000 times its size"):
        Certificate.load(path)
