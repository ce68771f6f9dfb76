"""Killed at any point or out of space, a command leaves nothing that looks whole, and a rerun mends all."""

import json
import os
import shutil
from pathlib import Path

import pytest
from prose import write_texts
from shard_samples import DOCUMENTS, contents, fails_for_space, in_child, killed, narrow, records
from small_tokenizers import tiny

import fewtok
from fewtok import CheckFailed, InputError
from fewtok.corpus import corpus
from fewtok.dataset.shard_formats import LAYOUTS
from fewtok.runtime import interrupts
from fewtok.runtime.outputs import FolderKind, atomic_file, atomic_folder
from fewtok.runtime.scratch import locked

MAX_STEPS = 100
RECIPE = {"sources": {"web": {"path": "corpus.jsonl"}}, "validation": 0.1}


@pytest.fixture(autouse=True)
def workplace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(os, "fsync", lambda _: None)  # it guards against a power cut, not a kill
    write_texts(Path("corpus.jsonl"), DOCUMENTS)


def encode(folder="out", format="megatron", tokenizer=None, **options):
    options = {"shard_size": 1500, "threads": 1} | options
    return fewtok.encode(tokenizer or narrow(), "corpus.jsonl", folder, format=format, **options)


def visible(folder):
    return {name: data for name, data in contents(Path(folder)).items() if not name.startswith(".")}


def leftovers():
    return [path for path in Path().glob(".fewtok-*/**/*") if path.is_file()] + list(Path().glob(".*.held"))


@pytest.mark.parametrize(
    ("format", "stride"), [("megatron", 2), ("nanogpt", 3), ("datatrove", 5), ("llmc", 5)]
)
def test_encode_resumes_after_a_kill_early_or_late(format, stride):
    encode("whole", format)
    whole, kept = contents(Path("whole")), set()
    for step in range(0, MAX_STEPS, stride):
        if not killed(lambda: encode(format=format), step):
            break
        found = visible("out")
        assert all(whole[name] == data for name, data in found.items() if name != "unfinished.jsonl")
        assert "shards.json" not in found or whole.keys() <= found.keys()
        kept.add(encode(format=format).kept_shards)
        assert contents(Path("out")) == whole and not Path("out/.partial").exists()
        shutil.rmtree("out")
    assert {0, 1, 2} <= kept


def test_a_kill_while_overwriting_loses_no_file_of_the_users():
    encode("whole", "llmc")
    for step in range(0, MAX_STEPS, 4):
        encode(overwrite=True)
        Path("out/notes.txt").write_text("mine")
        if not killed(lambda: encode(format="llmc", overwrite=True), step):
            break
        if Path("out/shards.json").exists() and not Path("out/unfinished.jsonl").exists():
            assert fewtok.check("out").files
        encode(format="llmc", overwrite=True)
        assert contents(Path("out")) == contents(Path("whole")) | {"notes.txt": b"mine"}
    assert 10 < step < MAX_STEPS - 4


def stop_after_two_shards():
    for step in range(10, MAX_STEPS, 2):
        shutil.rmtree("out", ignore_errors=True)
        assert killed(encode, step)
        if Path("out/train_000001.idx").exists():
            return


def test_an_unfinished_folder_says_so_and_its_shards_are_not_written_again():
    stop_after_two_shards()
    with pytest.raises(CheckFailed, match="unfinished"):
        fewtok.check("out")
    with pytest.raises(InputError, match="unfinished"):
        fewtok.decode(narrow(), "out")
    before = Path("out/train_000000.bin").stat().st_mtime_ns
    with Path("out/unfinished.jsonl").open("a") as journal:
        journal.write('{"part": "tra')
    assert encode().kept_shards == 2
    assert Path("out/train_000000.bin").stat().st_mtime_ns == before
    assert list(fewtok.decode(narrow(), "out")) == DOCUMENTS


@pytest.mark.parametrize("finished", [False, True])
def test_a_changed_job_is_noticed(finished):
    encode() if finished else stop_after_two_shards()
    before = visible("out")
    for changes, message in [
        ({"tokenizer": tiny("merges")}, "another tokenizer"),
        ({"shard_size": 1000}, "another --shard-size"),
        ({"id_bytes": 4}, "another --id-bytes"),
        ({"format": "llmc"}, "another --format"),
        ({"text_field": "Text"}, "other reading options"),
    ]:
        with pytest.raises(InputError, match=f"{message}.*--overwrite"):
            encode(**changes)
    corpus = Path("corpus.jsonl")
    corpus.write_text(corpus.read_text().replace("stays", "STAYS"))
    with pytest.raises(InputError, match="input has changed"):
        encode()
    write_texts(corpus, [*DOCUMENTS, "more"])
    with pytest.raises(InputError, match="other inputs"):
        encode()
    assert visible("out") == before
    encode(overwrite=True)
    assert list(fewtok.decode(narrow(), "out")) == [*DOCUMENTS, "more"]


@pytest.mark.parametrize("format", ["megatron", "nanogpt"])
def test_a_rerun_mends_missing_and_damaged_shards(format):
    files = encode(format=format).files
    whole = contents(Path("out"))
    Path(files[-1]).unlink()
    encode(format=format)
    assert contents(Path("out")) == whole
    Path(files[0]).write_bytes(b"\0" * Path(files[0]).stat().st_size)
    encode(format=format)
    assert contents(Path("out")) == whole


def test_a_run_that_a_bad_record_stopped_goes_on_past_it(monkeypatch):
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_BYTES", 100)
    with Path("corpus.jsonl").open("a") as corpus:
        corpus.write("{broken")
    with pytest.raises(InputError, match="line 65"):
        encode()
    with pytest.warns(fewtok.FewtokWarning, match="Skipped 1"):
        assert encode(on_error="skip").kept_shards
    assert list(fewtok.decode(narrow(), "out")) == DOCUMENTS


def test_other_files_and_other_runs_are_left_alone():
    Path("out").mkdir()
    with locked(Path("out")), pytest.raises(InputError, match="Another run"):
        encode()
    Path("out/train_000000.bin").write_text("mine")
    with pytest.raises(InputError, match="did not write"):
        encode(overwrite=True)
    with atomic_file("first") as first:
        first.write_text("still running")
        with atomic_file("second") as second:
            second.touch()
    assert Path("first").read_text() == "still running"


def test_a_killed_replacement_keeps_the_users_files():
    def replace():
        with atomic_folder("out", FolderKind("ours"), overwrite=True) as new:
            (new / "ours").touch()

    for step in range(MAX_STEPS):
        shutil.rmtree("out", ignore_errors=True)
        replace()
        Path(f"out/mine-{step}").touch()
        if not killed(replace, step):
            break
        replace()
        assert list(Path().rglob(f"mine-{step}"))
    assert 5 < step < MAX_STEPS - 1


def test_mix_gives_the_same_bytes_after_a_kill_early_or_late():
    def mix():
        return fewtok.mix(RECIPE, "out", tokenizer=narrow(), threads=1, overwrite=True)

    mix()
    whole = contents(Path("out"))
    for step in range(0, MAX_STEPS, 3):
        if not killed(mix, step):
            break
        assert contents(Path("out")) in (whole, {})
        mix()
        assert (contents(Path("out")), leftovers()) == (whole, [])
    assert 10 < step < MAX_STEPS - 3


def test_decode_leaves_no_half_of_a_file(cli):
    narrow().save("tok")
    encode()
    command = ["decode", "tok", "out", "-o", "back.jsonl"]
    assert fails_for_space(lambda: cli(*command), 2000)
    assert killed(lambda: cli(*command), 4)
    assert leftovers() and not Path("back.jsonl").exists()
    assert cli(*command).exit_code == 0 and not leftovers()


@pytest.mark.parametrize("format", ["megatron", "nanogpt"])
@pytest.mark.parametrize("limit", [100, 3900])
def test_encode_resumes_after_a_full_disk(format, limit, cli):
    narrow().save("tok")
    command = [
        "encode",
        "tok",
        "corpus.jsonl",
        "--format",
        format,
        "--shard-size",
        1500,
        "--threads",
        1,
        "-o",
    ]
    cli(*command, "whole")
    whole = contents(Path("whole"))
    assert fails_for_space(lambda: cli(*command, "out"), limit)
    assert all(whole[name] == data for name, data in visible("out").items() if name != "unfinished.jsonl")
    assert not Path("out/shards.json").exists()
    assert cli(*command, "out").exit_code == 0
    assert contents(Path("out")) == whole


def test_mix_leaves_nothing_on_a_full_disk(cli):
    narrow().save("tok")
    Path("recipe.toml").write_text('tokenizer = "tok"\ntokens = "12k"\n[sources.web]\npath = "corpus.jsonl"')
    before = set(Path().iterdir())
    for limit in (3000, 25_000):  # too little for the scratch, and for the stage
        assert fails_for_space(lambda: cli("mix", "recipe.toml", "-o", "out", "--threads", 1), limit)
        assert set(Path().iterdir()) == before


def stopping_after(count):
    yield from DOCUMENTS[:count]
    raise KeyboardInterrupt


def interrupted(monkeypatch, count, folder="out", **options):
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_BYTES", 100)
    options = {"format": "megatron", "shard_size": 1500, "threads": 1} | options
    with pytest.raises(KeyboardInterrupt):
        fewtok.encode(narrow(), (), folder, texts=stopping_after(count), **options)


@pytest.mark.parametrize("format", ["megatron", "nanogpt"])
def test_overwriting_keeps_the_old_shards_until_a_new_one_is_ready(format, monkeypatch):
    encode(format=format)
    before = contents(Path("out"))
    with pytest.raises(InputError, match="there is no field"):
        encode(format=format, text_field="absent", overwrite=True)
    interrupted(monkeypatch, 8, format=format, overwrite=True)
    assert contents(Path("out")) == before and not Path("out/.partial").exists()


def test_overwriting_keeps_what_an_unfinished_file_resumes_from(monkeypatch):
    interrupted(monkeypatch, 60, format="nanogpt")
    before = contents(Path("out"))
    interrupted(monkeypatch, 8, format="nanogpt", overwrite=True)
    assert contents(Path("out")) == before and before[".partial/train.ids"]


def test_ctrl_c_before_the_first_shard_leaves_no_folder(monkeypatch):
    Path("mine").mkdir()
    interrupted(monkeypatch, 8, "mine/new/out")
    assert not list(Path("mine").iterdir())


@pytest.mark.parametrize("format", ["megatron", "nanogpt"])
def test_ctrl_c_leaves_only_what_resuming_needs(format, monkeypatch):
    interrupted(monkeypatch, 60, format=format)
    _, *shards = records(Path("out/unfinished.jsonl"))
    scratch = {name: len(data) for name, data in contents(Path("out/.partial")).items()}
    assert scratch == ({"train.ids": 2 * sum(s["tokens"] for s in shards)} if format == "nanogpt" else {})
    resumed = fewtok.encode(narrow(), (), "out", texts=DOCUMENTS, format=format, shard_size=1500)
    assert resumed.kept_shards == len(shards) > 0
    assert list(fewtok.decode(narrow(), "out")) == DOCUMENTS


@pytest.mark.parametrize("at_url", [False, True])
def test_a_run_that_cannot_unwind_is_tidied_too(at_url):
    def texts():
        yield from DOCUMENTS[: 60 if at_url else 8]
        interrupts._clean_up_and_exit(2)  # as the watching thread does

    def job():
        corpus.BATCH_BYTES = 100
        output = Path("new/out").absolute().as_uri() if at_url else "new/out"
        fewtok.encode(narrow(), (), output, texts=texts(), format="llmc", shard_size=1500, threads=1)

    assert in_child(job, lambda: None) == 130
    assert not contents(Path("new")) and (at_url or not Path("new").exists())


@pytest.mark.parametrize("format", [name for name, layout in LAYOUTS.items() if not layout.to_rows])
def test_a_wrong_end_id_in_the_manifest_is_noticed(format):
    encode(format=format)
    manifest = Path("out/shards.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"end_id": 3}))
    with pytest.raises(InputError, match=r"shards\.json has the end id 3"):
        list(fewtok.decode(narrow(), "out"))
