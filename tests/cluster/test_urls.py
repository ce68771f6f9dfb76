import gzip
import json
import subprocess
import sys
from pathlib import PureWindowsPath

import pytest

import fewtok
from benchmarks.loopback import SECRET
from fewtok.corpus import expand
from fewtok.corpus.file_selection import REPORT_MARK
from fewtok.runtime import storage, uploads
from fewtok.runtime.outputs import FolderKind, atomic_folder, streamed_folder
from fewtok.runtime.storage import url_of


@pytest.fixture
def stored(s3):
    def read(folder):
        return {name.removeprefix(f"{folder}/"): s3.cat(name) for name in s3.find(folder)}

    return read


@pytest.fixture
def uploaded(s3, corpus, tokenizer):
    if not s3.exists("bucket/in"):
        s3.put(str(corpus), "bucket/in", recursive=True)
        s3.put(str(tokenizer), "bucket/small", recursive=True)


@pytest.mark.parametrize(
    "command",
    [
        "train {corpus} --vocab-size 300 --method bpe",
        "curate {corpus} --steps exact-dedup --threads 1",
        "encode {tokenizer} {corpus} --format megatron --shard-size 60000",
    ],
)
def test_a_folder_at_a_url_is_the_local_one(
    command, run, uploaded, stored, corpus, tokenizer, contents, tmp_path
):
    name = command.split()[0]
    run(*command.format(corpus=corpus, tokenizer=tokenizer).split(), "-o", tmp_path / "out")
    remote = command.format(corpus="s3://bucket/in", tokenizer="s3://bucket/small").split()
    result = run(*remote, "-o", f"s3://bucket/{name}", "--json")
    assert stored(f"bucket/{name}") == contents(tmp_path / "out")
    assert json.loads(result.stdout)["output"] == f"s3://bucket/{name}"
    assert SECRET not in result.stdout + result.stderr
    if name == "curate":
        assert [source.name for source in expand("s3://bucket/curate")] == ["kept/00000.jsonl"]


def test_reports_counts_and_tokenizers_at_urls(run, s3, uploaded, corpus, tokenizer):
    run("compare", "s3://bucket/in/more/*.txt", "-t", "s3://bucket/small/", "--report", "s3://bucket/r.html")
    assert s3.cat("bucket/r.html").lower().startswith(b"<!doctype html")
    fewtok.count(corpus).save("s3://bucket/counts/all.counts")
    assert fewtok.count("s3://bucket/counts").digest() == fewtok.count(corpus).digest()
    assert fewtok.load("s3://bucket/small").tokens.to_bytes() == fewtok.load(tokenizer).tokens.to_bytes()


@pytest.mark.parametrize("pattern", ["", "/more", "/*.jsonl", "/**/*.txt", "/m*", "/more/packed.jsonl.gz"])
def test_urls_expand_as_paths_do(pattern, uploaded, corpus):
    def found(root):
        return [(source.name, source.size, source.named) for source in expand(f"{root}{pattern}")]

    assert found("s3://bucket/in") == found(corpus) == found(corpus.as_uri())


@pytest.mark.parametrize("protocol", ["s3", "file"])
def test_nothing_is_replaced_unasked_and_a_users_files_stay(protocol, cli, s3, corpus, tokenizer, tmp_path):
    url = "s3://bucket/again" if protocol == "s3" else (tmp_path / "again").as_uri()
    command = ["encode", tokenizer, corpus / "more", "-o", url, "--format", "llmc"]
    assert cli(*command, "--shard-size", 5000).exit_code == 0
    assert "train_000001.bin" in storage.files_under(url)
    storage.locate(url)[0].pipe_file(f"{url}/notes.bin", b"mine")
    assert f"{url} already exists" in cli(*command).stderr
    assert cli(*command, "--overwrite").exit_code == 0
    assert set(storage.files_under(url)) == {"notes.bin", "shards.json", "train_000000.bin"}
    assert "already exists" in cli("count", corpus, "-o", f"{url}/notes.bin").stderr
    assert "did not write" in cli("train", corpus, "--vocab-size", 300, "-o", url, "--overwrite").stderr


def test_a_folder_is_unfinished_until_its_marker_is_there(s3, stored, monkeypatch):
    order, put = [], uploads.put
    monkeypatch.setattr(uploads, "put", lambda path, url: (order.append(path.name), put(path, url)))
    with streamed_folder("s3://bucket/whole", FolderKind("a.json")) as (folder, release):
        for name in ("a.json", "early", "late"):
            (folder / name).write_text(name)
        release(folder / "early")
        assert not (folder / "early").exists()
        with pytest.raises(fewtok.InputError, match="s3://bucket/whole is unfinished"):
            expand("s3://bucket/whole")
    assert order == ["early", "late", "a.json"]
    assert stored("bucket/whole").keys() == set(order)


def test_a_failed_run_leaves_nothing_and_keeps_what_was_there(s3, stored):
    def write(fails):
        with streamed_folder("s3://bucket/failed", FolderKind("m"), overwrite=True) as (folder, release):
            (folder / "m").write_text(str(fails))
            release(folder / "m")
            if fails:
                raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        write(True)
    assert not stored("bucket/failed")
    with atomic_folder("s3://bucket/failed", FolderKind("m")) as folder:
        (folder / "m").write_text("first")
    with pytest.raises(KeyboardInterrupt):
        write(True)
    assert stored("bucket/failed") == {"m": b"first"}


@pytest.mark.parametrize(
    ("given", "output", "words"),
    [
        ("s3://bucket/absent", "out", "s3://bucket/absent does not exist"),
        ("s3://bucket/in/*.csv", "out", "matches no file"),
        ("s3://bucket/cut.jsonl.gz", "out", "s3://bucket/cut.jsonl.gz: this gzip archive is cut short"),
        ("s3://bucket/in", "s3://absent/out", "Cannot write s3://absent"),
        ("s3://bucket/in", "s3://bucket/in", "s3://bucket/in is a folder"),
        ("s3://me:hunter2@bucket/in", "out", "holds credentials"),
        ("s3://bucket/in?X-Amz-Signature=hunter2", "out", "holds credentials"),
        ("simplecache::s3://bucket/in", "out", "does not open"),
        ("s3://bucket/in::memory://x", "out", "does not open"),
        ("s3://bucket/in", "unknown://me:hunter2@127.0.0.1/out", "does not open"),
    ],
)
def test_bad_urls(given, output, words, cli, s3, uploaded, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    s3.pipe("bucket/cut.jsonl.gz", gzip.compress(b'{"text": "a"}\n' * 1000)[:-20])
    result = cli("count", given, "-o", output)
    assert result.exit_code == 2
    assert words in result.stderr
    assert "hunter2" not in result.stderr
    assert not list(tmp_path.iterdir())


def test_local_paths_load_neither_fsspec_nor_dask(corpus, tmp_path):
    """They are barred, not looked for, since other packages' Numba extensions may load them."""
    code = (
        "import sys; sys.modules.update(fsspec=None, dask=None, distributed=None);"
        "import fewtok.curation.pipeline; fewtok.encode, fewtok.compare, fewtok.train;"
        "fewtok.count(sys.argv[1]).save(sys.argv[2])"
    )
    command = [sys.executable, "-c", code, corpus / "big.jsonl", tmp_path / "out"]
    subprocess.run(command, check=True)
    assert fewtok.Counts.load(tmp_path / "out").stats.documents == 400


def test_a_missing_storage_package_is_installed_into_this_interpreter(monkeypatch):
    def lacking(*_, **__):
        raise ImportError

    monkeypatch.setattr("fsspec.core.url_to_fs", lacking)
    with pytest.raises(ImportError, match=r"needs the package 'gcsfs'.* gcsfs$") as caught:
        expand("gs://bucket/a.txt")
    assert sys.executable in str(caught.value)


@pytest.mark.parametrize("url", ["s3://bucket/a/b.jsonl", "file:///C:/a/b.jsonl"])
def test_a_url_survives_a_windows_path(url, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("os.sep", "\\")
        path = PureWindowsPath(url).parent / "b.jsonl"
        found = [url_of(path), url_of(str(path)), url_of(PureWindowsPath("C:/s3/b"))]
    assert found == [url, url, None]


def test_a_dataset_dict_at_a_url_is_refused_as_on_disk(s3, tmp_path):
    import datasets

    rows = datasets.Dataset.from_dict({"text": ["an otter"]})
    datasets.DatasetDict(train=rows, test=rows).save_to_disk(tmp_path)
    s3.put(str(tmp_path), "bucket/saved", recursive=True)
    for given in "s3://bucket/saved", "s3://bucket/saved/*/*.arrow":
        with pytest.raises(
            fewtok.InputError, match=r"splits test, train .* as in s3://bucket/saved/train\.$"
        ):
            expand(given)
    assert fewtok.count("s3://bucket/saved/train").stats.documents == 1


def test_an_object_that_is_replaced_after_it_was_listed(s3):
    s3.pipe("bucket/live/a.txt", b"an otter")
    sources = expand("s3://bucket/live")
    s3.pipe("bucket/live/a.txt", b"a  heron")
    with pytest.raises(fewtok.InputError, match=r"s3://bucket/live/a\.txt changed"):
        fewtok.count(sources)


def test_s3_gives_an_object_with_a_content_encoding_whole(s3, corpus):
    content = gzip.compress((corpus / "big.jsonl").read_bytes())
    s3.pipe("bucket/encoded.jsonl", content, ContentEncoding="gzip")
    assert fewtok.count("s3://bucket/encoded.jsonl").stats.documents == 400


def test_a_report_and_misnamed_counts_at_a_url_are_no_text(tmp_path, monkeypatch):
    monkeypatch.setattr("fewtok.corpus.listing.MAX_PAGES", 1)
    (tmp_path / "page.html").write_text("<p>An otter")
    (tmp_path / "report.html").write_text(REPORT_MARK)
    with pytest.warns(fewtok.FewtokWarning, match=r"Left out 1 report.*report\.html"):
        counts = fewtok.count(tmp_path.as_uri())
    assert counts.stats.documents == 1
    counts.save(tmp_path / "part-1")
    with pytest.raises(fewtok.InputError, match=r"end its name with \.counts"):
        fewtok.count(tmp_path.as_uri())
