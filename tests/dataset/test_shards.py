"""What `encode` writes and refuses, and what `decode` makes of it."""

import dataclasses
import json
import pickle
import shlex
import shutil
import struct
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from prose import write_texts
from shard_samples import DOCUMENTS, contents, narrow, records, wide
from small_tokenizers import tiny

import fewtok
from fewtok import CheckFailed, InputError, Specials
from fewtok.corpus.file_selection import SHARD_SUFFIXES
from fewtok.corpus.output_manifests import SHARDS, NamedInside, read_manifest
from fewtok.dataset.chat_encoder import ChatEncoder
from fewtok.dataset.manifests import ShardsManifest
from fewtok.dataset.shard_encoder import ShardEncoder
from fewtok.dataset.shard_formats import LAYOUTS, ShardInfo, megatron_index
from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer.backends import open_tokenizer

FIXTURE = Path(__file__).parents[1] / "fixtures" / "shards-v1"
END = 262


def encode(folder, format="megatron", tokenizer=None, texts=DOCUMENTS, **options):
    return fewtok.encode(tokenizer or narrow(), output=folder, texts=texts, format=format, **options)


@pytest.mark.parametrize(("format", "width"), [(f, w) for f in LAYOUTS for w in LAYOUTS[f].widths])
def test_shards_decode_to_the_documents_with_or_without_their_manifest(format, width, tmp_path):
    result = encode(tmp_path, format, id_bytes=width, shard_size=900)
    assert (result.documents, result.bytes) == (len(DOCUMENTS), len("".join(DOCUMENTS).encode()))
    assert result.tokens == sum(len(narrow().encode(text)) + 1 for text in DOCUMENTS)
    assert sorted(map(Path, result.files)) == sorted(set(tmp_path.iterdir()) - {tmp_path / "shards.json"})
    decoded = fewtok.decode(narrow(), tmp_path)
    assert (list(decoded), decoded.tokens) == (DOCUMENTS, result.tokens)
    (tmp_path / "shards.json").unlink()
    assert list(fewtok.decode(narrow(), tmp_path)) == DOCUMENTS


def test_nanogpt_gets_bare_ids_with_one_end_after_each_document(tmp_path):
    held = write_texts(tmp_path / "held.jsonl", ["ok"])
    encode(tmp_path / "out", "nanoGPT", validation=held, shard_size=500)
    ids = np.memmap(tmp_path / "out/train.bin", np.uint16, "r").tolist()
    assert ids == [token for text in DOCUMENTS for token in narrow().encode(text, add_eos=True)]
    assert ids.count(END) == len(DOCUMENTS)
    assert np.fromfile(tmp_path / "out/val.bin", np.uint16).tolist() == [259, END]


@pytest.mark.parametrize(
    ("tokenizer", "marks", "type"), [(narrow, [20240520, 1], "<u2"), (wide, [20240801, 7], "<u4")]
)
def test_llmc_gets_its_header_and_an_end_before_each_document(tokenizer, marks, type, tmp_path):
    ids = []
    for file in encode(tmp_path, "llm.c", tokenizer(), shard_size=900).files:
        own = np.fromfile(file, type, offset=1024).tolist()
        assert np.fromfile(file, "<i4", 256).tolist() == [*marks, len(own)] + [0] * 253
        ids += own
    assert ids == [token for text in DOCUMENTS for token in [tokenizer().eos_id, *tokenizer().encode(text)]]


@pytest.mark.parametrize(("documents", "sizes"), [(24, [100, 140]), (25, [100, 100, 50]), (3, [30])])
def test_a_tiny_last_shard_joins_the_one_before(documents, sizes, tmp_path):
    result = encode(tmp_path, "llmc", texts=["x" * 9] * documents, shard_size=100)
    assert [np.fromfile(file, "<i4", 3)[2] for file in result.files] == sizes


def test_threads_and_batches_change_no_byte(tmp_path, monkeypatch):
    encode(tmp_path / "one", shard_size=700, threads=1)
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_BYTES", 100)
    encode(tmp_path / "two", shard_size=700, threads=3)
    assert contents(tmp_path / "one") == contents(tmp_path / "two")


def test_the_unit_of_work_pickles():
    settings = read_manifest(FIXTURE, SHARDS, ShardsManifest)
    framing = ShardEncoder(ChatEncoder(open_tokenizer(narrow()), END), settings, ())
    ids, _ = pickle.loads(pickle.dumps(framing))(Ragged.of_bytes([b"ok", b"the"]))
    assert ids.values.tolist() == [259, END, 257, END]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"format": "nanogpt", "tokenizer": wide}, "16 bits hold 65,536.*megatron"),
        ({"id_bytes": 2, "tokenizer": wide}, "16 bits hold 65,536"),
        ({"format": "nanogpt", "id_bytes": 4}, "only 16-bit"),
        ({"id_bytes": 16}, "give 2"),
        ({"format": "jsonl"}, "--input-format"),
        ({"input_format": "megatron"}, "--input-format 'megatron' is unknown"),
        ({"format": "llmc", "shard_size": 2**31}, "--shard-size"),
        ({"eos": "the"}, "ordinary text needs"),
        ({"eos": "<end>"}, "no token of"),
        ({"texts": ["", None]}, "holds no text"),
    ],
)
def test_refusals_leave_nothing(options, message, tmp_path):
    with pytest.raises(InputError, match=message):
        encode(tmp_path / "out", **options | {"tokenizer": options.get("tokenizer", narrow)()})
    assert not list(tmp_path.iterdir())


def test_a_tokenizer_without_an_end_is_told_how_to_add_one(tmp_path):
    bare = tiny(specials=Specials.of(()))
    with pytest.raises(InputError, match="Give --eos 262 to add an id; the model then needs 263"):
        encode(tmp_path, tokenizer=bare)
    assert encode(tmp_path, tokenizer=bare, eos="262").vocab_size == 263
    assert list(fewtok.decode(bare, tmp_path)) == DOCUMENTS


def test_byte_offsets_have_64_bits():
    index = megatron_index(ShardInfo(np.full(3, 2**30), 3 * 2**30, 4, ""))
    assert struct.unpack("<3i3q4q", index[34:]) == (*[2**30] * 3, 0, 2**32, 2**33, 0, 1, 2, 3)


def test_the_commands_skip_and_count_odd_records(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    narrow().save("tok")
    Path("corpus").mkdir()
    Path("corpus/a.data").write_text('{"text":""}\n{"text":null}\n{"text":"a\\ud83dz"}\n{"text":"ok"}\n')
    Path("corpus/b.data").touch()
    command = [
        "encode",
        "tok",
        "corpus",
        "-o",
        "corpus/out",
        "--format",
        "megatron",
        "--input-format",
        "jsonl",
    ]
    (part,) = json.loads(cli(*command, "--json").stdout)["parts"]
    assert (part["documents"], part["empty"], part["surrogates"]) == (2, 3, 1)
    assert "Kept      1 shard" in cli(*command).stdout
    assert cli("decode", "tok", "corpus/out", "--limit", 1).stdout == '{"text":"a\ufffdz"}\n'
    summary = json.loads(cli("decode", "tok", "corpus/out/train_000000", "-o", "back.jsonl", "--json").stdout)
    assert (summary["documents"], summary["tokens"]) == (2, part["tokens"])
    assert records(Path("back.jsonl")) == [{"text": "a\ufffdz"}, {"text": "ok"}]
    assert cli("decode", "tok", "corpus/out", "-o", "back.jsonl").exit_code == 2
    assert str(tmp_path) not in Path("corpus/out/shards.json").read_text()


def test_validation_stays_apart(tmp_path):
    train, held = write_texts(tmp_path / "a.jsonl", DOCUMENTS), write_texts(tmp_path / "b.jsonl", ["ok"])
    with pytest.raises(InputError, match="both training and validation"):
        fewtok.encode(narrow(), [train, held], tmp_path / "out", format="datatrove", validation=held)
    fewtok.encode(narrow(), train, tmp_path / "out", format="datatrove", validation=held)
    assert list(fewtok.decode(narrow(), tmp_path / "out/train")) == DOCUMENTS
    assert list(fewtok.decode(narrow(), tmp_path / "out").by_part())[-1] == ("val", "ok")


def test_megatron_is_told_of_the_validation_shards(tmp_path):
    train, held = write_texts(tmp_path / "a.jsonl", DOCUMENTS), write_texts(tmp_path / "b.jsonl", ["ok"])
    shards = fewtok.encode(narrow(), train, out := tmp_path / "out", format="megatron", validation=held)
    assert shards.advice == f"--train-data-path {out}/train_000000 --valid-data-path {out}/val_000000"


def test_a_changed_byte_fails_the_check_and_decoding(cli, tmp_path):
    file = Path(encode(tmp_path, shard_size=900).files[2])
    assert cli("check", tmp_path).exit_code == 0
    file.write_bytes(b"\1" + file.read_bytes()[1:])
    run = cli("check", tmp_path)
    assert (run.exit_code, f"{file} does not match" in run.stderr) == (1, True)
    with pytest.raises(CheckFailed, match=file.name):
        list(fewtok.decode(narrow(), tmp_path))


def test_another_tokenizer_is_refused(tmp_path):
    encode(tmp_path, tokenizer=wide())
    with pytest.raises(InputError, match="has other tokens"):
        fewtok.decode(narrow(), tmp_path)
    with pytest.raises(InputError, match="holds the id 657"):
        list(fewtok.decode(narrow(), tmp_path / "train_000000.idx"))


@pytest.mark.parametrize(
    ("format", "suffix", "at", "damage"),
    [
        ("megatron", ".idx", 0, b"NOTIDX"),
        ("megatron", ".idx", 17, b"\7"),
        ("megatron", ".idx", 18, struct.pack("<Q", 2**61)),
        ("megatron", ".idx", 34, struct.pack("<i", -5)),
        ("megatron", ".idx", -8, struct.pack("<q", 2**40)),
        ("megatron", ".idx", 20, None),
        ("megatron", ".bin", -2, None),
        ("datatrove", ".ds.index", 0, struct.pack("<Q", 2**63)),
        ("datatrove", ".ds.index", -8, struct.pack("<Q", 2**50)),
        ("datatrove", ".ds.index", -3, None),
        ("datatrove", ".ds", -2, None),
        ("llmc", ".bin", 8, struct.pack("<i", 2**31 - 1)),
        ("llmc", ".bin", 100, None),
        ("nanogpt", ".bin", -1, None),
    ],
)
def test_a_damaged_shard_is_refused_before_any_document(format, suffix, at, damage, tmp_path):
    file = next(Path(file) for file in encode(tmp_path, format).files if file.endswith(suffix))
    data = file.read_bytes()
    file.write_bytes(data[:at] + (damage + data[at:][len(damage) :] if damage else b""))
    with pytest.raises(InputError, match=r"train.* is damaged"):
        fewtok.decode(narrow(), file)


def test_a_document_may_run_on_into_the_next_llmc_shard(tmp_path):
    for name, ids in {"web_train_01": [END, 259, END, 257], "web_train_02": [260, END, 257]}.items():
        header = np.array([20240520, 1, len(ids)] + [0] * 253, "<i4")
        (tmp_path / f"{name}.bin").write_bytes(header.tobytes() + np.array(ids, "<u2").tobytes())
    assert list(fewtok.decode(narrow(), tmp_path / "web_*")) == ["ok", "the ok", "the"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('"version": 1', '"version": 3', "later fewtok"),
        ('"train_000000.idx"', '"../x"', "damaged"),
        ("{", "[", "damaged"),
    ],
)
def test_a_manifest_is_not_trusted(old, new, message, tmp_path):
    manifest = shutil.copytree(FIXTURE, tmp_path / "out") / "shards.json"
    manifest.write_text(manifest.read_text().replace(old, new))
    with pytest.raises(InputError, match=message):
        encode(tmp_path / "out", overwrite=True)


def test_version_1_opens():
    assert fewtok.check(FIXTURE).files == 2
    assert list(fewtok.decode(narrow(), FIXTURE)) == ["the ok", "🦉"]


def test_the_reader_of_corpora_knows_every_layout_s_files():
    suffixes = {Path(f"a{suffix}").suffix for layout in LAYOUTS.values() for suffix in layout.suffixes}
    assert suffixes == set(SHARD_SUFFIXES)


@pytest.mark.parametrize("name", ["C:/a.bin", "C:a.bin", "/a.bin", "../a.bin", "a\\b.bin"])
def test_a_manifest_names_no_file_outside_its_folder_on_any_system(name):
    assert NamedInside(name="1-web/a.bin")
    with pytest.raises(ValueError, match="not that of a file inside the folder"):
        NamedInside(name=name)


@pytest.mark.parametrize("given", ["file", "pipe", "ranks", "mix"])
def test_validation_documents_are_kept_out_of_training_and_counted(given, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    narrow().save("tok")
    texts = [f"the otter {number}\nswims" for number in range(40)]
    write_texts(Path("a.jsonl"), [*texts, texts[3]])
    held = write_texts(Path("b.jsonl"), [texts[3], texts[38].replace("\n", "\r\n") + "\n", "the heron"])
    command = ["encode", "tok", "a.jsonl", "-o", "out", "--format", "llmc", "--shard-size", 99, "--json"]
    if given == "mix":
        fewtok.mix({"sources": {"a": {"path": "a.jsonl"}}}, "mixed", tokenizer="tok")
        command[2] = "mixed"
    runs = [["--rank", rank, "--world-size", 2] for rank in range(2)] if given == "ranks" else [[]]
    source = "-" if given == "pipe" else held
    results = [
        json.loads(cli(*command, "--validation", source, *more, stdin=held.read_bytes()).stdout)
        for more in runs
    ]
    assert sum(result["duplicates_of_held_out"] for result in results) == 3
    assert sum(result["documents"] for result in results) == 38 + 3
    assert sorted(fewtok.decode("tok", "out/**/train_*.bin")) == sorted({*texts} - {texts[3], texts[38]})
    assert len(list(fewtok.decode("tok", "out/**/val_*.bin"))) == 3
    if given == "file":
        resumed = cli(*command[:-1], "--validation", held).stdout
        assert (
            "of an earlier run" in resumed and "3 training documents that the validation set holds" in resumed
        )


def test_a_copy_of_the_training_file_is_no_validation_set(tmp_path):
    train, held = (write_texts(tmp_path / name, DOCUMENTS) for name in ("a.jsonl", "b.jsonl"))
    with pytest.raises(InputError, match=f"All {len(DOCUMENTS)} documents of the train input are in the val"):
        fewtok.encode(narrow(), train, tmp_path / "out", format="nanogpt", validation=held)
    assert not (tmp_path / "out").exists()


def test_a_mixs_validation_is_not_trained_on_when_a_shell_spells_out_its_files(tmp_path):
    recipe = {
        "sources": {"a": {"path": str(write_texts(tmp_path / "a.jsonl", DOCUMENTS))}},
        "validation": 0.1,
    }
    fewtok.mix(recipe, tmp_path / "mixed", tokenizer=narrow())
    with pytest.raises(InputError, match="holds a mix's validation documents"):
        fewtok.encode(narrow(), list(tmp_path.glob("mixed/*/*.jsonl")), tmp_path / "out", format="llmc")


@pytest.mark.parametrize(("size", "width"), [(1_400_000_000, None), (2**30 - 511, 2), (600_000_000, 4)])
def test_an_llmc_shard_size_past_two_gibibytes_is_refused(size, width, tmp_path):
    with pytest.raises(InputError, match="its loader fails past 2 GiB"):
        encode(tmp_path / "out", "llmc", shard_size=size, id_bytes=width)


@pytest.mark.parametrize("size", [1000, 1300, 1488])
def test_neither_a_last_document_nor_a_joined_tail_takes_an_llmc_shard_past_the_limit(
    size, tmp_path, monkeypatch
):
    monkeypatch.setitem(LAYOUTS, "llmc", dataclasses.replace(LAYOUTS["llmc"], max_bytes=4000))
    monkeypatch.setattr("fewtok.dataset.shard_writer.SMALL_TAIL", 100)
    texts = ["z" * length for length in (900, 700, 600, 1380, 90)]
    result = fewtok.encode(narrow(), output=tmp_path / "out", texts=texts, format="llmc", shard_size=size)
    assert all(1024 + 200 <= Path(file).stat().st_size <= 4000 for file in result.files)
    assert list(fewtok.decode(narrow(), tmp_path / "out")) == texts
    with pytest.raises(InputError, match="all that a shard holds"):
        fewtok.encode(narrow(), output=tmp_path / "long", texts=["z" * 1500], format="llmc", shard_size=size)


def test_nanogpts_advice_makes_the_file_that_sets_its_vocabulary_size(tmp_path):
    held = write_texts(tmp_path / "held.jsonl", ["ok"])
    making, training = encode(out := tmp_path / "it's here", "nanogpt", validation=held).advice.split("\n")
    subprocess.run(making.replace("python", sys.executable, 1), shell=True, check=True)
    assert pickle.loads((out / "meta.pkl").read_bytes()) == {"vocab_size": 320}
    assert shlex.split(training) == ["python", "train.py", f"--dataset={out}"]
