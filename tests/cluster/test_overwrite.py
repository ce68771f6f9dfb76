"""`--overwrite` replaces what the old manifest lists, by one rule on a disk and at URLs."""

import json

import fsspec
import pytest

import fewtok
from fewtok.corpus import expand
from fewtok.runtime import uploads

# For each command: its first run, its second, and names for a user's files among its own.
RUNS = {
    "curate": (
        "curate {text} --steps exact-dedup --threads 1",
        "curate {text} --steps repair --compress --threads 1",
        ["kept/notes.txt", "kept/00007.jsonl", "removed/checked/a.txt"],
    ),
    "mix": ("mix {recipe}", "mix {recipe} --compress", ["1-train/notes.txt", "1-train/000003.jsonl"]),
    "encode": (
        "encode {tokenizer} {text} --format megatron --shard-size 500",
        "encode {tokenizer} {text} --format nanogpt",
        ["val.bin", "train_000999.bin", "old/train.bin"],
    ),
    "train": (
        "train {text} --vocab-size 270",
        "train {text} --vocab-size 280 --method bpe",
        ["model.safetensors", "config.json", "checkpoint-1/tokenizer.json"],
    ),
}


@pytest.fixture(params=["disk", "file", "s3"])
def place(request, tmp_path):
    if request.param != "s3":
        return str(tmp_path / "out") if request.param == "disk" else (tmp_path / "out").as_uri()
    request.getfixturevalue("s3")
    return f"s3://bucket/{tmp_path.name}/out"


@pytest.fixture
def write(run, corpus, tokenizer, tmp_path):
    text, recipe = tmp_path / "a.jsonl", tmp_path / "recipe.toml"
    text.write_text("".join((corpus / "big.jsonl").read_text().splitlines(True)[:20] * 2))
    recipe.write_text(f"tokenizer = '{tokenizer}'\n[sources.a]\npath = 'a.jsonl'\n")
    return lambda command, *more: run(
        *command.format(text=text, recipe=recipe, tokenizer=tokenizer).split(), "-o", *more
    )


def held(place):
    system, root = fsspec.url_to_fs(place, use_listings_cache=False)
    return {name.removeprefix(f"{root}/"): system.cat_file(name) for name in system.find(root)}


def put(place, files):
    for name, content in files.items():
        with fsspec.open(f"{place}/{name}", "wb") as file:
            file.write(content)


@pytest.mark.parametrize("command", RUNS)
def test_the_old_files_go_and_a_users_stay(command, place, write, tmp_path):
    first, second, names = RUNS[command]
    write(first, place)
    put(place, mine := {name: name.encode() for name in names})
    write(second, place, "--overwrite")
    write(second, tmp_path / "fresh")
    assert held(place) == held(str(tmp_path / "fresh")) | mine


def test_a_users_file_in_the_way_is_renamed(place, write):
    first, second, _ = RUNS["curate"]
    write(first, place)
    put(place, {"kept/00000.jsonl.zst": b"mine", "kept/00000.jsonl.zst~": b"older"})
    assert "is kept as kept/00000.jsonl.zst.~2~" in write(second, place, "--overwrite").stderr
    files = held(place)
    assert (files["kept/00000.jsonl.zst.~2~"], files["kept/00000.jsonl.zst~"]) == (b"mine", b"older")
    with pytest.warns(fewtok.FewtokWarning, match="hidden"):
        assert [source.name for source in expand(place)] == ["kept/00000.jsonl.zst"]


def test_files_that_would_pass_for_the_new_tokenizers_are_renamed(place, write):
    first, second, _ = RUNS["train"]
    write(first, place)
    names = ["special_tokens_map.json", "chat_template.jinja", "additional_chat_templates/tool_use.jinja"]
    put(place, mine := dict.fromkeys([*names, "certificate-mine.safetensors", "tuning.json"], b"mine"))
    write(second, place, "--overwrite")
    assert {name for name, content in held(place).items() if content == b"mine"} == {f"{n}~" for n in mine}


@pytest.mark.parametrize("manifest", [b"", b'{"format": "mine"}', b'{"fewtok": "mix", "version": 99}'])
def test_nothing_goes_on_the_word_of_a_manifest_that_cannot_be_read(manifest, place, write, cli, tmp_path):
    write("mix {recipe}", place)
    put(place, {"mix.json": manifest})
    before = held(place)
    assert "no telling which files" in cli("mix", tmp_path / "recipe.toml", "-o", place, "--overwrite").stderr
    assert held(place) == before


def test_links_and_empty_folders_stay_and_no_link_is_followed(write, tmp_path):
    first, second, _ = RUNS["curate"]
    write(first, out := tmp_path / "out")
    (out / "removed").rename(tmp_path / "elsewhere")
    (out / "removed").symlink_to(tmp_path / "elsewhere")
    (out / "kept" / "empty").mkdir()
    (out / "kept" / "link").symlink_to("nowhere")
    write(second, out, "--overwrite")
    assert (out / "kept" / "empty").is_dir() and (out / "kept" / "link").is_symlink()
    assert (out / "removed~" / "exact-dedup-00000.jsonl").is_file()


def test_a_folder_named_like_the_scratch_of_shards_is_not_cleared(cli, corpus, tokenizer, tmp_path):
    (tmp_path / ".partial").mkdir()
    (tmp_path / ".partial" / "download.tar").write_text("half")
    assert "did not write" in cli("encode", tokenizer, corpus, "-o", tmp_path, "--format", "llmc").stderr
    assert (tmp_path / ".partial" / "download.tar").exists()


def test_after_a_kill_only_the_files_that_the_run_announced_go(s3, write, tmp_path, monkeypatch):
    first, second, _ = RUNS["encode"]
    place, sending = "s3://bucket/killed", uploads.put

    def killed(path, url):
        sending(path, url)
        if "000002" in url:
            raise SystemExit(137)

    with monkeypatch.context() as patch, pytest.raises(AssertionError):
        patch.setattr(uploads, "put", killed)
        patch.setattr(uploads.FolderUpload, "roll_back", lambda _: None)
        write(first, place)
    assert "train_000002.bin" in json.loads(held(place)[uploads.UNFINISHED])
    put(place, {"train_000999.bin": b"mine"})
    write(second, place, "--overwrite")
    assert held(place).keys() == {"train.bin", "shards.json", "train_000999.bin"}


@pytest.mark.parametrize("command", RUNS)
def test_a_role_that_may_not_delete_keeps_its_run(command, s3, write, tmp_path, monkeypatch):
    denied = 403, {}, "<Error><Code>AccessDenied</Code><Message>Access Denied</Message></Error>"
    monkeypatch.setattr("moto.s3.responses.S3Response.delete_object", lambda _: denied)
    place, first = f"s3://bucket/write-once/{command}", RUNS[command][0]
    write(first, place)
    write(first, tmp_path / "local")
    files = held(place)
    assert uploads.UNFINISHED in files
    assert {n: c for n, c in files.items() if not n.startswith(".fewtok-")} == held(str(tmp_path / "local"))
    if command in ("curate", "mix"):
        assert [s.name for s in expand(place)] == [s.name for s in expand(tmp_path / "local")]
    with pytest.raises(AssertionError, match="may not remove its files"):
        write(first, place, "--overwrite")
    assert held(place) == files
