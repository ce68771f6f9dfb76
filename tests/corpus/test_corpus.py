import gzip
import hashlib
import io
import json
import os
import subprocess
import sys
import threading

import pytest
from corpus_samples import TEXTS, jsonl, opened, read, records, save, table, texts_of

from fewtok.corpus import Corpus, ReadStats, expand
from fewtok.corpus.file_selection import REPORT_MARK
from fewtok.runtime.errors import FewtokWarning, InputError

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"


def names(inputs):
    return [source.name for source in expand(inputs)]


def test_files_folders_and_globs_give_each_file_once_in_order(tmp_path):
    for name in "b.txt", "a[1].txt", "sub/c.txt":
        save(tmp_path / name, name)
    (tmp_path / "sub" / "loop").symlink_to(tmp_path)
    assert names(tmp_path) == ["a[1].txt", "b.txt", "sub/c.txt"]
    assert read([tmp_path / "b.txt", f"{tmp_path}/*.txt", tmp_path / "a[1].txt"]) == ["a[1].txt", "b.txt"]
    assert expand(expand(tmp_path)) == expand(tmp_path)


def test_names_that_clash_gain_their_folders(tmp_path):
    paths = [save(tmp_path / name, "x") for name in ("en/train.txt", "fr/train.txt", "fr/test.txt")]
    assert names(paths) == ["en/train.txt", "test.txt", "fr/train.txt"]


def test_a_folder_walk_says_what_it_leaves_out(tmp_path):
    for name, content in {"a.txt": "a", ".git/config": "x", ".notes": "hidden", "logo.png": PNG}.items():
        save(tmp_path / name, content)
    with pytest.warns(FewtokWarning, match="Left out 2 hidden"):
        corpus = Corpus(tmp_path)
    with pytest.warns(FewtokWarning, match=r"Left out 1 binary file .*logo\.png"):
        assert texts_of(corpus) == ["a"]
    assert [entry["name"] for entry in corpus.manifest()] == ["a.txt"]
    assert corpus.position == corpus.size
    assert read(tmp_path / ".notes") == ["hidden"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("absent.txt", "does not exist"),
        ("*.absent", "matches no file"),
        ("empty", "holds no files"),
        ("logo.png", "is a binary file"),
        ("pointer.txt", "git lfs pull"),
    ],
)
def test_inputs_that_cannot_be_read(tmp_path, name, cause):
    (tmp_path / "empty").mkdir()
    save(tmp_path / "logo.png", PNG)
    save(tmp_path / "pointer.txt", "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n")
    with pytest.raises(InputError, match=cause) as caught:
        read(tmp_path / name)
    assert name in str(caught.value)


def test_the_format_can_be_named(tmp_path):
    path = save(tmp_path / "a.txt", jsonl(records()))
    assert read(path) == TEXTS
    assert read(path, format="text") == [jsonl(records())]
    with pytest.raises(InputError, match="one of: text, jsonl"):
        read(path, format="xml")


@pytest.mark.parametrize(
    ("content", "texts"),
    [
        (jsonl(records()), TEXTS),
        (json.dumps(records(), indent=1), TEXTS),
        (table(records(["long " * 60_000] * 5)), ["long " * 60_000] * 5),
        ("Text, they say\nis text.\n", ["Text, they say\nis text.\n"]),
    ],
    ids=["jsonl", "json", "csv", "text"],
)
def test_standard_input_is_read_once(monkeypatch, content, texts):
    packed = gzip.compress(content.encode())
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(packed)))
    corpus = Corpus("-")
    assert corpus.size is None
    assert [document.text for document in corpus.documents()] == texts
    assert corpus.manifest() == [
        {"name": "<stdin>", "size": len(packed), "sha256": hashlib.sha256(packed).hexdigest()}
    ]
    with pytest.raises(InputError, match="only once"):
        list(corpus.batches())


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="no named pipes here")
def test_a_named_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[jsonl(records()).encode()], daemon=True).start()
    assert [document.text for document in Corpus(pipe).documents()] == TEXTS


def test_python_texts():
    corpus = Corpus(texts=["a\ud83d", b"\xff", "", None, {"Text": "b", "lang": "en"}])
    assert [batch.to_bytes() for batch in corpus.batches()] == [["a\ufffd".encode(), b"\xff", b"b"]]
    assert corpus.stats == ReadStats(documents=3, bytes=6, empty=2, surrogates=1)
    assert list(corpus.documents())[-1].fields["lang"] == "en"
    assert texts_of(Corpus(texts="one text")) == ["one text"]
    with pytest.raises(InputError, match="texts, item 2: the record is a number"):
        texts_of(Corpus(texts=["a", 5]))


def test_a_generator_is_streamed_once():
    texts = ("x" * 600_000 for _ in range(5))
    corpus = Corpus(texts=texts)
    assert len(next(corpus.batches())) == 2
    assert len(list(texts)) == 3
    with pytest.raises(InputError, match="only once"):
        next(corpus.batches())


def test_the_manifest_hashes_files_as_stored(tmp_path):
    stored = {"a.jsonl.gz": gzip.compress(jsonl(records()).encode()), "b.txt": b"", "c.csv": b"text\na\n"}
    corpus = opened([save(tmp_path / name, content) for name, content in reversed(stored.items())])
    assert corpus.manifest() == [
        {"name": name, "size": len(content), "sha256": hashlib.sha256(content).hexdigest()}
        for name, content in stored.items()
    ]


def test_stats_add_and_round_trip():
    total = ReadStats(1, 2, 3, 4, 5) + ReadStats(10, 20, 30, 40, 50)
    assert ReadStats.from_json(json.loads(json.dumps(total.to_json()))) == ReadStats(11, 22, 33, 44, 55)


def test_importing_is_light():
    code = "import sys, fewtok.corpus; print({'numpy', 'numba', 'pyarrow', 'chardet'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_english(data):
    corpus = Corpus(data / "english.jsonl.zst")
    assert sum(len(batch.values) for batch in corpus.batches()) == 97_070_159
    assert corpus.stats == ReadStats(documents=8953, bytes=97_070_159)


def test_links_are_read_in_the_order_of_their_own_paths(tmp_path):
    (folder := tmp_path / "snapshot").mkdir()
    for link, blob in [("a.txt", "z"), ("b.txt", "y"), ("c.txt", "y")]:
        (folder / link).symlink_to(save(tmp_path / blob, blob))
    with pytest.warns(FewtokWarning, match=r"1 linked file .*c\.txt"):
        assert names(folder) == ["a.txt", "b.txt"]


@pytest.mark.parametrize("at_url", [False, True])
def test_a_folder_s_corpus_is_the_same_at_a_url(tmp_path, at_url):
    save(tmp_path / "report.html", f"<html>{REPORT_MARK}")
    for name in ("curation.json", "mix.json", "page.html", "removed", "validation"):
        save(tmp_path / name, "a user's own")
    with pytest.warns(FewtokWarning, match="report.html"):
        found = names(tmp_path.as_uri() if at_url else tmp_path)
    assert found == ["curation.json", "mix.json", "page.html", "removed", "validation"]


@pytest.mark.parametrize("at_url", [False, True])
def test_hidden_files_are_treated_alike_on_disk_and_at_a_url(tmp_path, at_url):
    for name in "a.txt", ".git/config", ".git/objects/1", ".notes":
        save(tmp_path / name, name)
    root = tmp_path.as_uri() if at_url else tmp_path
    with pytest.warns(FewtokWarning, match=r"Left out 2 hidden .*\.git/, .*\.notes"):
        assert names(root) == ["a.txt"]
    assert names(f"{root}/.n*") == [".notes"]
