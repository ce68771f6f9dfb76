import json
import os
import pickle
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from small_tokenizers import CHAT, tiny, with_tokens

from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.tokenizer import check_output, load
from fewtok.tokenizer.manifest import Manifest

TESTS = Path(__file__).resolve().parents[1]
TEXT = "the ok 🦉<s>"
MANIFEST = {"inputs": [{"name": "caf\udce9.txt", "size": 3, "sha256": None}], "options": {"vocab_size": 269}}


def full(segmentation="merges"):
    counts = np.arange(262) + 2**32
    return tiny(segmentation, specials=CHAT, token_counts=counts, provenance=Manifest.from_json(MANIFEST))


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


@pytest.fixture
def folder(tmp_path):
    full().save(tmp_path / "tok")
    return tmp_path / "tok"


@pytest.mark.parametrize("segmentation", ["fewest", "merges"])
def test_everything_survives_saving(segmentation, tmp_path):
    tok = full(segmentation)
    tok.save(tmp_path / "a")
    back = load(str(tmp_path / "a"))
    assert (back.split, back.specials, back.manifest) == (tok.split, CHAT, MANIFEST)
    assert (back.segmentation, back.certificate) == (segmentation, None)
    assert back.token_counts.tolist() == tok.token_counts.tolist()
    assert back.encode(TEXT, allowed_special="all") == tok.encode(TEXT, allowed_special="all")
    back.save(tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


def test_the_bytes_alone_with_no_merges_survive(tmp_path):
    with_tokens(merges=np.empty((0, 2), int), split=r"\S+").save(tmp_path)
    back = load(tmp_path)
    assert (back.segmentation, back.split.pattern, back.encode("a b")) == ("merges", r"\S+", [97, 32, 98])


def test_the_bytes_depend_on_neither_hash_seed_nor_place(folder, tmp_path):
    script = "import sys, test_folder; test_folder.full().save(sys.argv[1])"
    path = os.pathsep.join([str(TESTS), str(TESTS / "tokenizer"), *sys.path])
    environment = os.environ | {"PYTHONHASHSEED": "123", "PYTHONPATH": path}
    subprocess.run([sys.executable, "-c", script, tmp_path / "other"], env=environment, check=True)
    assert contents(tmp_path / "other") == contents(folder)
    assert sorted(contents(folder)) == [
        "chat_template.jinja",
        "fewtok.json",
        "manifest.json",
        "tokenizer.json",
        "tokenizer_config.json",
    ]


def test_tokens_are_readable_one_to_a_line(folder):
    lines = (folder / "fewtok.json").read_text("utf-8").splitlines()
    assert lines[lines.index('    " the",') :][:4] == [
        '    " the",',
        '    "ok",',
        '    " ok",',
        "    [240, 159]",
    ]


def test_a_format_1_folder_opens():
    tok = load(TESTS / "fixtures" / "tokenizer-v1")
    assert tok.encode(TEXT, allowed_special="all", add_eos=True) == [257, 260, 32, 261, 166, 137, 264, 265]
    assert (tok.specials, tok.manifest["options"]) == (CHAT, {"vocab_size": 269})


def test_fewtok_json_is_complete_on_its_own(folder, tmp_path):
    shutil.copy(folder / "fewtok.json", tmp_path / "renamed.json")
    assert load(tmp_path / "renamed.json").encode(TEXT) == load(folder / "fewtok.json").encode(TEXT)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_that_an_editor_saved_again_opens(folder, encoding):
    file = folder / "fewtok.json"
    file.write_text(file.read_text("utf-8"), encoding, newline="\r\n")
    assert load(folder).encode(TEXT) == full().encode(TEXT)


def test_nothing_is_replaced_unasked(folder, tmp_path):
    before = contents(folder)
    for attempt in (tiny().save, check_output):
        with pytest.raises(InputError, match="already exists"):
            attempt(folder)
        with pytest.raises(InputError, match="did not write"):
            attempt(tmp_path, True)
    assert contents(folder) == before


def test_overwriting_drops_the_old_certificate_and_keeps_other_files(folder):
    (folder / "model.safetensors").write_bytes(b"weights")
    (folder / "certificate.safetensors").write_bytes(b"of the old vocabulary")
    with pytest.warns(UserWarning, match="kept as certificate.safetensors~"):
        tiny().save(folder, overwrite=True)
    assert (load(folder).vocab_size, load(folder).certificate) == (263, None)
    assert contents(folder)["model.safetensors"] == b"weights"


def test_a_failed_save_leaves_the_old_folder(folder, monkeypatch):
    before, write = contents(folder), Path.write_bytes

    def fill_up(path, content):
        if path.name == "tokenizer.json":
            raise OSError(28, "No space left on device")
        write(path, content)

    monkeypatch.setattr(Path, "write_bytes", fill_up)
    with pytest.raises(InputError, match="No space left"):
        tiny().save(folder, overwrite=True)
    assert contents(folder) == before
    assert list(folder.parent.iterdir()) == [folder]


def test_a_damaged_certificate_stops_nothing_but_its_own_use(folder, tmp_path):
    damaged = b"\0" * 1_000_000
    (folder / "certificate.safetensors").write_bytes(damaged)
    pickled = pickle.dumps(load(folder))
    assert len(pickled) < 50_000
    tok = pickle.loads(pickled)
    assert tok.encode("the") == [257]
    with pytest.raises(InputError, match=r"certificate\.safetensors is damaged"):
        _ = tok.certificate
    tok.save(folder, overwrite=True)
    tok.save(tmp_path / "copy")
    assert contents(tmp_path / "copy")["certificate.safetensors"] == damaged


def test_a_certificate_that_was_replaced_after_loading_is_not_taken_for_ours(folder, tmp_path):
    (folder / "certificate.safetensors").write_bytes(b"ours")
    tok = load(folder)
    (folder / "certificate.safetensors").write_bytes(b"another's")
    with pytest.raises(InputError, match="removed or replaced"):
        _ = tok.certificate
    with pytest.warns(FewtokWarning, match="without a certificate"):
        tok.save(tmp_path / "copy")
    assert load(tmp_path / "copy").certificate is None


@pytest.mark.parametrize("content", ["{", "[]", '{"format": "fewtok-manifest", "version": 2}'])
def test_a_damaged_manifest_costs_a_warning(folder, content):
    (folder / "manifest.json").write_text(content)
    with pytest.warns(FewtokWarning, match=r"manifest\.json (is damaged|has manifest format 2).*without it"):
        assert load(folder).manifest == {}


RELEASED_MANIFESTS = json.loads((TESTS / "fixtures" / "manifests-v1.json").read_text())


@pytest.mark.parametrize("name", RELEASED_MANIFESTS)
def test_a_released_manifest_is_read_and_saved_whole(name, folder, tmp_path):
    saved = RELEASED_MANIFESTS[name]
    (folder / "manifest.json").write_text(json.dumps(saved))
    load(folder).save(tmp_path / "again")
    again = json.loads((tmp_path / "again" / "manifest.json").read_text())
    assert again | {"files": None} == saved | {"files": None}


def test_a_wrong_entry_of_the_manifest_is_named(folder):
    saved = json.loads((folder / "manifest.json").read_text())
    (folder / "manifest.json").write_text(json.dumps(saved | {"holdout": {"share": 1.5}}))
    with pytest.warns(FewtokWarning, match=r"'holdout\.share' is missing or wrong"):
        assert load(folder).manifest == {}


@pytest.mark.parametrize(
    ("place", "value", "message"),
    [
        (["format"], "other", 'lacks "format"'),
        (["version"], 4, "reads up to 3. Upgrade fewtok"),
        (["alphabet", "type"], "protein", "alphabet 'protein'. Upgrade fewtok"),
        (["segmentation"], "greedy", "segmentation 'greedy'. Upgrade fewtok"),
        (["vocab_size"], 300, "269 tokens and specials"),
        (["tokens", 257], 5, "Token 257 is neither"),
        (["tokens", 257], [256], "Token 257 is neither"),
        (["tokens", 257], "", "Token 257 is empty"),
        (["tokens", 257], "ok", "Tokens 257 and 259"),
        (["tokens", 65], "B", "No token is the byte 65"),
        (["merges", "left", 1], 104, "Merge 1"),
        (["merges", "right"], [1], "differ in length"),
        (["specials", 0, "id"], 5, "id 5 where 262 is next"),
        (["roles", "eos"], "<nope>", "eos token '<nope>'"),
        (["roles", "cls"], "<s>", "none of bos, eos, pad"),
        (["token_counts", 0], -1, "token counts"),
        (["split", "classes"], {}, "split rule"),
    ],
)
def test_a_wrong_field_is_named(folder, place, value, message):
    change(folder / "fewtok.json", place, value)
    with pytest.raises(InputError, match=rf"fewtok\.json.*{message}"):
        load(folder)


@pytest.mark.parametrize("junk", [None, True, -1.5, 2**63, "x", [[]], {"x": []}])
def test_junk_in_any_field_is_a_clear_error(folder, junk):
    file = folder / "fewtok.json"
    original = file.read_bytes()
    places = [[name] for name in json.loads(original) if name not in ("chat_template", "token_counts")]
    places += [
        ["tokens", 256],
        ["merges", "left"],
        ["merges", "left", 0],
        ["specials", 2],
        ["specials", 2, "text"],
    ]
    for place in [*places, ["token_counts", 0]] if junk is not True else places:
        file.write_bytes(original)
        change(file, place, junk)
        with pytest.raises(InputError, match=r"fewtok\.json"):
            load(folder)


def change(file, place, value):
    fields = parent = json.loads(file.read_bytes())
    for key in place[:-1]:
        parent = parent[key]
    parent[place[-1]] = value
    file.write_text(json.dumps(fields))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b'{\n"format": "fewtok-tok', r"not valid JSON \(line 2"),
        (b"", "not valid JSON"),
        (b'{"a": "\xff"}', "byte 7: not UTF-8"),
        (b"version https://git-lfs.github.com/spec/v1\n", "git lfs pull"),
    ],
)
def test_a_file_that_is_not_json_is_explained(folder, content, message):
    (folder / "fewtok.json").write_bytes(content)
    with pytest.raises(InputError, match=message):
        load(folder)


def test_a_wrong_path_is_explained(folder):
    for path, message in [
        (folder / "absent", "no such tokenizer"),
        (folder.parent, "has no fewtok.json"),
        (folder / "tokenizer.json", "is not a fewtok.json"),
    ]:
        with pytest.raises(InputError, match=message):
            load(path)


def test_a_folder_with_only_hugging_faces_files_is_explained(tmp_path):
    tiny().export(tmp_path)
    with pytest.raises(InputError, match="save_pretrained"):
        load(tmp_path)
