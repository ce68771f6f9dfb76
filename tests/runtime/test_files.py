import errno

import numpy as np
import pytest

from fewtok import InputError
from fewtok.runtime import store
from fewtok.runtime.files import atomic_file, atomic_folder


def names(folder):
    return sorted(path.name for path in folder.iterdir())


@pytest.mark.parametrize(
    ("fault", "seen"), [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), InputError)]
)
def test_a_failed_write_leaves_the_old_file_and_no_litter(tmp_path, fault, seen):
    (tmp_path / "file").write_text("old")
    with pytest.raises(seen), atomic_file(tmp_path / "file", overwrite=True) as scratch:
        scratch.write_text("half")
        raise fault
    assert (names(tmp_path), (tmp_path / "file").read_text()) == (["file"], "old")


def test_a_file_that_appears_meanwhile_is_not_overwritten(tmp_path):
    with pytest.raises(InputError, match="already exists"), atomic_file(tmp_path / "file") as scratch:
        scratch.write_text("ours")
        (tmp_path / "file").write_text("theirs")
    assert (tmp_path / "file").read_text() == "theirs"


def test_replacing_a_folder_drops_our_files_and_keeps_the_rest(tmp_path):
    folder = tmp_path / "out"
    folder.mkdir()
    for name in "marker", "stale", "theirs":
        (folder / name).write_text("old")
    with atomic_folder(folder, overwrite=True, marker="marker", owned=frozenset({"stale"})) as scratch:
        (scratch / "marker").write_text("new")
    assert {name: (folder / name).read_text() for name in names(folder)} == {"marker": "new", "theirs": "old"}
    assert names(tmp_path) == ["out"]


def test_a_folder_of_other_files_is_never_replaced(tmp_path):
    (tmp_path / "thesis.tex").write_text("years")
    with (
        pytest.raises(InputError, match="did not write"),
        atomic_folder(tmp_path, overwrite=True, marker="m"),
    ):
        pass


def test_a_stored_file_notices_any_flipped_bit_that_matters(tmp_path):
    content, path = store.pack("thing", 1, {"size": 3}, {"values": np.arange(3)}), tmp_path / "thing"
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(store.DamagedFile):
            store.read(path, "thing", 1)


@pytest.mark.parametrize(("kind", "message"), [("thing", "Upgrade fewtok"), ("other", "not a other file")])
def test_a_later_version_or_another_kind_is_named(tmp_path, kind, message):
    (tmp_path / "file").write_bytes(store.pack("thing", 2, {}, {}))
    with pytest.raises(InputError, match=message):
        store.read(tmp_path / "file", kind, 1)
