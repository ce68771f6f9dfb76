import gzip
import hashlib
import io
import sys
import tarfile
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpus_samples import TEXTS, jsonl, opened, read, records, save, table, tarred, texts_of, zipped

from fewtok.corpus import Corpus
from fewtok.runtime.errors import FewtokWarning, InputError

CLEAN = jsonl(records())
PACKERS = {
    "a.zip": zipped,
    "a.tar": tarred,
    "a.tgz": lambda files: gzip.compress(tarred(files, tarfile.GNU_FORMAT)),
    "a.zip.gz": lambda files: gzip.compress(zipped(files)),
}
packers = pytest.mark.parametrize("name", PACKERS)


@packers
def test_an_archive_is_read_as_its_folder_is(tmp_path, name):
    pq.write_table(pa.Table.from_pylist(records()), parquet := io.BytesIO())
    files = {
        "a.jsonl.gz": gzip.compress(jsonl(records(field="body")).encode()),
        "b.csv": table(records()).encode("utf-16"),
        "c.parquet": parquet.getvalue(),
        "d.txt": b"",
        f"é/{'long' * 40}.txt": b"x" * 1500,
    }
    for member, content in files.items():
        save(tmp_path / "folder" / member, content)
    folder, corpus = (
        opened(tmp_path / "folder"),
        opened(save(tmp_path / name, packed := PACKERS[name](files))),
    )
    assert texts_of(corpus) == texts_of(folder) == [*TEXTS * 3, "x" * 1500]
    assert corpus.stats == folder.stats
    assert [d.source for d in corpus.documents()] == [f"{name}/{d.source}" for d in folder.documents()]
    assert corpus.manifest() == [
        {"name": name, "size": len(packed), "sha256": hashlib.sha256(packed).hexdigest()}
    ]


@packers
def test_a_pipe_and_a_named_format(monkeypatch, name):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PACKERS[name]({"a.jsonl": CLEAN}))))
    assert [document.text for document in opened("-", format="text").documents()] == [CLEAN]


@packers
def test_what_is_left_out_is_named(tmp_path, name):
    files = {"./a.txt": "a", "__MACOSX/._a.txt": "x", "desktop.ini": "x", "b.zip": zipped({"b.txt": "b"})}
    with pytest.warns(FewtokWarning) as caught:
        assert [d.text for d in Corpus(save(tmp_path / name, PACKERS[name](files))).documents()] == ["a"]
    hidden, binary = (str(warning.message) for warning in caught)
    assert "2 hidden" in hidden and f"{name}/b.zip" in binary
    with pytest.raises(InputError, match="no file of text"):
        read(save(tmp_path / name, PACKERS[name]({"logo.png": b"\x89PNG"})))


@packers
def test_a_bad_record_is_placed_in_its_member(tmp_path, name):
    path = save(tmp_path / name, PACKERS[name]({"a.jsonl": CLEAN + "{\n", "b.jsonl": "5\n" + CLEAN}))
    with pytest.raises(InputError, match=f"{name}/a.jsonl, line 4"):
        read(path)
    with pytest.warns(FewtokWarning, match="Skipped 2 bad records"):
        assert read(path, on_error="skip") == TEXTS * 2


@pytest.mark.parametrize(("name", "ends"), [("a.tar", range(512, 3073, 128)), ("a.zip", range(4, 300, 37))])
def test_an_archive_is_an_error_wherever_it_is_cut(tmp_path, name, ends):
    packed = PACKERS[name](
        {"a.txt": "a" * 600, "b.txt": "b" * 600} | ({"c.txt": "c"} if name == "a.zip" else {})
    )
    for end in ends:
        with pytest.raises(InputError, match=f"{name}: this ... archive is (cut short|damaged)"):
            read(save(tmp_path / name, packed[:end]), on_error="skip")


def test_damage_in_a_later_member(tmp_path):
    files = {"a.txt": "first", "b.txt": "second"}
    with pytest.raises(InputError, match="tar archive is damaged"):
        read(save(tmp_path / "a.tar", tarred(files).replace(b"b.txt", b"c.txt")))
    with pytest.raises(InputError, match="Bad CRC"):
        read(save(tmp_path / "a.zip", zipped(files, zipfile.ZIP_STORED).replace(b"second", b"Second")))


def test_joined_tars_are_both_read(tmp_path):
    assert read(save(tmp_path / "a.tar", tarred({"a": "a"}) + tarred({"b": "b"}))) == ["a", "b"]


def test_links_are_not_followed(tmp_path):
    save(tmp_path / "outside.txt", "outside")
    with tarfile.open(path := tmp_path / "a.tar", "w") as tar:
        link = tarfile.TarInfo("link.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "outside.txt")
        tar.addfile(link)
        tar.add(save(tmp_path / "sub/a.txt", "a").parent, "sub")
    with pytest.warns(FewtokWarning, match="link.txt"):
        assert read(path) == ["a"]


@pytest.mark.parametrize("unpacked", ["a.txt", "archive/a.txt"])
def test_an_archive_beside_its_own_files(tmp_path, unpacked):
    save(tmp_path / "archive.zip", zipped({"a.txt": "a"}))
    save(tmp_path / unpacked, "a")
    for folder in tmp_path, tmp_path.as_uri():
        with pytest.raises(InputError, match="read twice"):
            read(folder)
    save(tmp_path / unpacked, "b")
    assert sorted(read(tmp_path)) == ["a", "b"]


def test_a_compressed_file_beside_its_own_text(tmp_path):
    save(tmp_path / "a.txt.gz", gzip.compress(b"a"))
    save(tmp_path / "a.txt", "b")
    assert read(tmp_path) == ["b", "a"]
    save(tmp_path / "a.txt", "a")
    with pytest.raises(InputError, match=r"a\.txt is also in .*a\.txt\.gz"):
        read(tmp_path)


def test_sequences_in_a_pipe_or_an_archive_are_not_trained_on_as_text_unasked(cli, tmp_path):
    fasta, out = ">a\n" + "ACGT" * 20 + "\n", ["-o", tmp_path / "out", "--overwrite"]
    for given in "-", save(tmp_path / "a.tar", tarred({"a.fasta": fasta, "README": "Reads."})):
        refused = cli("count", given, *out, stdin=fasta)
        assert (refused.exit_code, "give --domain dna" in refused.stderr) == (2, True)
        assert cli("count", given, *out, "--domain", "text", stdin=fasta).exit_code == 0


def test_sequences_in_an_archive_are_pointed_out(tmp_path):
    with pytest.warns(FewtokWarning, match="--domain dna"):
        assert read(save(tmp_path / "a.tar", tarred({"a.fasta": ">a\nACGT\n"}))) == ["ACGT"]


def test_zips_that_are_not_read(tmp_path):
    locked = bytearray(zipped({"a.txt": "a"}))
    locked[locked.index(b"PK\x01\x02") + 8] |= 1
    workbook = zipped({"[Content_Types].xml": "<Types/>"})
    for name, content, cause in [
        ("a.zip", locked, "password"),
        ("a.zip", zipped({"a.txt": "a"}, zipfile.ZIP_BZIP2), "bzip2"),
        *((name, workbook, "Office file.* CSV") for name in ("a.zip", "a.xlsx", "a.docx", "a.csv")),
    ]:
        with pytest.raises(InputError, match=cause):
            read(save(tmp_path / name, bytes(content)))
