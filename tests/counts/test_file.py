from pathlib import Path

import numpy as np
import pytest
from split_twins import awkward_documents

from fewtok import count
from fewtok.counts import Counts
from fewtok.runtime import array_files
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError

V2 = Path(__file__).parents[1] / "fixtures" / "v2.counts"


@pytest.mark.parametrize(
    "make",
    [
        lambda: count(texts=list(awkward_documents(300)), split="o200k"),
        lambda: Counts.from_mapping({(69_999, 0): 2**32 + 5, (3,): 1}, 70_000),
        lambda: count(texts=[], split=r"\S+"),
    ],
)
def test_round_trip(make, tmp_path):
    counts = make()
    counts.save(tmp_path / "a")
    loaded = Counts.load(tmp_path / "a")
    assert loaded.digest() == counts.digest()
    for field in ("alphabet_size", "split", "stats", "inputs"):
        assert getattr(loaded, field) == getattr(counts, field)
    make().save(tmp_path / "b")
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes()
    with pytest.raises(InputError, match="already exists"):
        counts.save(tmp_path / "a")


def test_version_1_opens():
    counts = Counts.load(Path(__file__).parents[1] / "fixtures" / "v1.counts")
    assert counts.pieces.to_bytes() == [b" be", b" not", b" or", b" to", b",", b"To"]
    assert counts.counts.tolist() == [2, 1, 1, 1, 1, 1]
    assert (counts.split.name, counts.stats.documents, counts.stats.bytes) == ("words", 1, 19)


def test_version_2_opens_and_saves_the_same_bytes(tmp_path):
    counts = Counts.load(V2)
    extras = counts.extras
    assert extras.aims.flags == "--holdout 0.25 --min-documents 2 --robust --balance lang"
    assert (counts.pieces.to_bytes()[:3], counts.counts[:3].tolist()) == (
        [b" be", b" nicht", b" not"],
        [3, 2, 1],
    )
    assert extras.frequencies["documents"].counts[:3].tolist() == [2, 2, 1]
    assert extras.frequencies["passages"].holders.tolist()[:3] == [[0, 2], [1, 3], [0]]
    assert {name: int(group.counts.sum()) for name, group in extras.groups.items()} == {"de": 6, "en": 12}
    assert extras.held_out.to_bytes() == [b"to be"]
    counts.save(tmp_path / "a")
    assert (tmp_path / "a").read_bytes() == V2.read_bytes()


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("documents.ids", lambda ids: ids + 5, "its documents do not match"),
        ("documents.ids", lambda ids: ids[1:], "its documents do not match"),
        ("passages.counts", lambda counts: counts + 9, "its passages do not match"),
        ("groups.0.counts", lambda counts: counts + 1, "groups do not add up"),
        ("held_out.lengths", lambda lengths: lengths + 1, "lengths do not match"),
    ],
)
def test_a_forged_column_of_version_2_is_refused(name, change, message, tmp_path):
    version, header, frames = array_files.read(V2, "counts", 2)
    shape = header["columns"][name]
    column = change(np.frombuffer(array_files.decompress(frames[name], shape["items"]), np.uint8))
    shape["items"], frames[name] = len(column), array_files.compress(column)
    (tmp_path / "a").write_bytes(array_files.pack("counts", version, header, frames))
    with pytest.raises(InputError, match=f"a is damaged: .*{message}"):
        Counts.load(tmp_path / "a")


@pytest.mark.parametrize("damage", [lambda data: data[:-9], lambda data: data[:-9] + b"?" + data[-8:]])
def test_a_damaged_file_is_named(damage, tmp_path):
    path = tmp_path / "a.counts"
    count(texts=["one two"]).save(path)
    path.write_bytes(damage(path.read_bytes()))
    with pytest.raises(InputError, match=r"a\.counts is damaged"):
        count(path)


@pytest.mark.parametrize(
    ("pieces", "counts", "alphabet_size", "message"),
    [
        ([b"b", b"a"], [1, 1], 256, "out of order"),
        ([b"ab", b"a"], [1, 1], 256, "out of order"),
        ([b"a", b"a"], [1, 1], 256, "repeated"),
        ([b"", b"a"], [1, 1], 256, "lengths"),
        ([b"a"], [1, 1], 256, "lengths"),
        ([b"a"], [0], 256, "zero"),
        ([b"aa"], [2**62], 256, "too large"),
        ([b"a"], [1], 4, "alphabet"),
    ],
)
def test_a_sound_checksum_is_not_enough(pieces, counts, alphabet_size, message, tmp_path):
    Counts(Ragged.of_bytes(pieces), np.array(counts), alphabet_size).save(tmp_path / "a")
    with pytest.raises(InputError, match=message):
        Counts.load(tmp_path / "a")


@pytest.mark.parametrize(
    "column", [{"items": 1, "item_bytes": 1}, {"items": 2**50, "item_bytes": 1}, {}, None]
)
def test_a_header_that_misdescribes_a_column(column, tmp_path):
    path = tmp_path / "a"
    count(texts=["one two"]).save(path)
    version, header, frames = array_files.read(path, "counts", 2)
    header["columns"]["symbols"] = column
    path.write_bytes(array_files.pack("counts", version, header, frames))
    with pytest.raises(InputError, match="a is damaged"):
        Counts.load(path)
