"""What a folder, a glob or an archive gives, where it holds a dataset or an output beside its text."""

import json
import shutil
import warnings
from dataclasses import replace

import pytest

import fewtok
from fewtok.certificate import FILE_NAME
from fewtok.corpus import Corpus, ReadOptions, duplicate_inputs, expand
from fewtok.runtime.errors import FewtokWarning, InputError

ROW = '{"text": "A row."}\n'
CARD = "---\nconfigs:\n- config_name: default\n{}---\n# Otters\n"
DECLARED = CARD.format(
    "  data_files:\n  - {split: train, path: 'parts/**/a*'}\n  - {split: held, path: [b.jsonl]}\n"
)
ABOUT = {"README.md": CARD.format(""), "dataset_infos.json": '{"default": {"splits": {}}}'}


def rows(*names):
    return dict.fromkeys(names, ROW)


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)
    return folder


@pytest.fixture(params=["path", "url"])
def spell(request):
    return str if request.param == "path" else lambda path: f"file://{path}"


def names(*inputs):
    with warnings.catch_warnings(action="ignore"):
        return [source.name for source in expand(inputs)]


@pytest.mark.parametrize(
    "others",
    [("a.md", "b.md", "c.txt"), ("app.py", "requirements.txt", "test_data.txt"), ("a.py", "b.py", "c.json")],
)
def test_a_licence_does_not_make_a_dataset_of_notes_or_a_program(others, spell, tmp_path):
    about = {"README.md": "---\nlicense: mit\n---\n", ".gitattributes": "*.arrow filter=lfs"}
    assert names(spell(make(tmp_path, about | rows(*others)))) == ["README.md", *others]


@pytest.mark.parametrize("is_packed", [False, True])
@pytest.mark.parametrize(
    "files",
    [
        rows("train.jsonl", "test.jsonl"),
        {"README.md": CARD.format("")} | rows("data/a.jsonl"),
        {"a.jsonl": json.dumps({"code": "US", "description": "A country. " * 9})},
    ],
)
def test_a_certificate_of_format_2_is_checked_on_all_that_was_read_for_it(files, is_packed, tmp_path, cli):
    corpus = make(tmp_path / "otters", files)
    corpus = shutil.make_archive(corpus, "tar", corpus) if is_packed else corpus
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings(action="ignore"):
        patch.setattr(ReadOptions, "screen", property(lambda _: False, lambda *_: None))  # as format 2 read
        tok = fewtok.train(expand(corpus, screen=False), vocab_size=258, threads=1, output=tmp_path / "tok")
    assert cli("verify", tmp_path / "tok", corpus).exit_code
    replace(tok.certificate, version=2).save(proof := tmp_path / "tok" / FILE_NAME, overwrite=True)
    again = fewtok.load(tmp_path / "tok")
    assert again.certificate.version == 2
    again.save(tmp_path / "again")
    for arguments in [tmp_path / "again"], [tmp_path / "tok", "--certificate", proof]:
        assert cli("verify", *arguments, corpus).exit_code == 0
    assert cli("verify", tmp_path / "tok", corpus, make(tmp_path / "more", rows("b.jsonl"))).exit_code == 1


@pytest.mark.parametrize(
    ("files", "splits"),
    [
        (ABOUT | rows("data/train-00000-of-00001.jsonl", "data/test-00000-of-00001.jsonl"), "test, train"),
        (ABOUT | rows("data/sft-00000-of-00001.jsonl", "data/gen-00000-of-00001.jsonl"), "gen, sft"),
        (ABOUT | rows("en/train/0.jsonl", "en/dev/0.jsonl"), "train, validation"),
        (ABOUT | rows("otters.jsonl", "otters_eval.jsonl"), "test, train"),
        ({"README.md": DECLARED} | rows("parts/a1.jsonl", "b.jsonl"), "held, train"),
        (
            {"README.md": "\ufeff---\r\nlicense: mit\r\n---\r\n"} | rows("a.train.csv", "a.test.csv"),
            "test, train",
        ),
        (
            {".gitattributes": "*.arrow filter=lfs diff=lfs"} | rows("train/a.txt", "test/a.txt"),
            "test, train",
        ),
        (
            rows("en/c4-train.00000-of-01024.json", "en/c4-validation.00000-of-00008.json"),
            "train, validation",
        ),
        (rows("train.jsonl", "test.jsonl"), "test, train"),
        ({"dataset_dict.json": "{}"} | rows("train/a.jsonl", "held/a.jsonl"), "held, train"),
    ],
)
def test_several_splits_are_refused_by_name_and_the_advice_gives_one(files, splits, spell, tmp_path):
    folder = make(tmp_path / "otters", files)
    with pytest.raises(InputError, match=f"holds the splits {splits} of a dataset") as caught:
        names(spell(folder))
    assert len(names(str(caught.value).partition("as in ")[2].removesuffix("."))) == 1
    for kind in "zip", "tar":
        with pytest.raises(InputError, match=f"holds the splits {splits} of a dataset. Unpack"):
            text = ReadOptions(on_error="skip", format="text")
            if ".gitattributes" in files:  # a hidden file is not looked at in an archive
                make(folder, ABOUT)
            with warnings.catch_warnings(action="ignore"):
                Corpus(shutil.make_archive(tmp_path / "packed", kind, folder), options=text).manifest()


def test_the_card_and_its_like_are_no_documents(spell, tmp_path):
    folder = make(tmp_path / "otters", ABOUT | rows("data/train-00000-of-00001.jsonl"))
    assert names(spell(folder)) == ["data/train-00000-of-00001.jsonl"]
    assert [d.text for d in Corpus(shutil.make_archive(tmp_path / "a", "gztar", folder)).documents()] == [
        "A row."
    ]
    make(folder, {"LICENSE": "MIT", "otters.py": "import datasets"})
    with pytest.warns(FewtokWarning, match="Left out 2 other files .*LICENSE, .*otters.py"):
        assert len(expand(spell(tmp_path / "otters"))) == 1
    assert len(names(spell(folder / "**"))) == len(names(spell(folder / "*.md"))) == 1


def test_a_card_that_declares_its_files_decides(spell, tmp_path):
    make(tmp_path, {"README.md": DECLARED} | rows("parts/x/a1.jsonl", "parts/a2.jsonl", "stats.json"))
    assert names(spell(tmp_path)) == ["parts/a2.jsonl", "parts/x/a1.jsonl"]


def test_a_source_tree_is_no_dataset(spell, tmp_path):
    files = {"README.md": "---\ntitle: A blog\n---\n"} | rows(
        "train.py", "test.py", "test/train.csv", "test/test.csv"
    )
    assert names(spell(make(tmp_path, files))) == sorted(files)


@pytest.fixture
def raw(tmp_path):
    lines = (
        json.dumps({"text": f"Otter {number % 30} writes to ines@not-example.org."}) for number in range(40)
    )
    return make(tmp_path / "dd", {"a.jsonl": "\n".join(lines)})


def curate(raw, output, **keywords):
    return fewtok.curate(raw, output, steps="exact-dedup", threads=1, **keywords)


@pytest.mark.parametrize("hashed", [0, duplicate_inputs.HASHED_BYTES])
def test_raw_files_and_their_curated_copies_are_refused_together(raw, spell, hashed, tmp_path, monkeypatch):
    monkeypatch.setattr(duplicate_inputs, "HASHED_BYTES", hashed)
    curate(raw, raw / "clean")
    curate(raw, raw / "clean", overwrite=True)
    curate(raw / "clean", tmp_path / "cleaner")
    given = [[raw], [raw / "**/*.jsonl"], [raw / "a.jsonl", raw / "clean/kept/00000.jsonl"]]
    for inputs in [*given, [raw / "clean", tmp_path / "cleaner"]]:
        with pytest.raises(InputError, match=r"clean(er)? was made from .*jsonl, and the inputs hold both"):
            names(*map(spell, inputs))
    make(tmp_path, rows("more/a.jsonl"))
    assert len(names(spell(raw / "clean"), spell(tmp_path / "more"))) == 2


@pytest.mark.parametrize("change", ["renamed", "grown"])
def test_a_raw_file_is_known_after_a_change(raw, change):
    curate(raw, raw / "clean")
    if change == "renamed":
        (raw / "a.jsonl").rename(raw / "b.jsonl")
    else:
        make(raw, {"a.jsonl": (raw / "a.jsonl").read_text() + "\n" + ROW})
    with pytest.raises(InputError, match="the inputs hold both"):
        fewtok.count(raw)


def test_a_mix_inside_its_source_is_made_again_but_not_read_with_it(raw, spell):
    tokenizer = fewtok.train(raw, vocab_size=260, method="bpe")
    recipe = {"sources": {"a": {"path": str(raw)}}, "validation": 0.2}
    for dry_run in False, False, True:
        with warnings.catch_warnings(action="ignore"):
            fewtok.mix(recipe, raw / "mixed", tokenizer=tokenizer, overwrite=True, dry_run=dry_run)
    with pytest.raises(InputError, match="mixed was made from"):
        names(spell(raw))
    assert names(spell(raw / "mixed/**/*.jsonl")) == names(spell(raw / "mixed/*")) == ["000000.jsonl"]


def test_a_glob_takes_removed_documents_only_if_it_is_aimed_at_them(raw, spell, tmp_path):
    curate(raw, out := tmp_path / "out")
    assert names(spell(out / "**/*.jsonl")) == names(spell(out / "*")) == ["00000.jsonl"]
    assert (
        names(spell(tmp_path / "o*/removed/*")) == names(spell(out / "rem*")) == ["exact-dedup-00000.jsonl"]
    )
    with pytest.raises(InputError, match="Unpack it"), warnings.catch_warnings(action="ignore"):
        packed = shutil.make_archive(tmp_path / "out", "zip", out)
        fewtok.count(packed, on_error="skip")
