import errno
from itertools import count
from pathlib import Path

import numpy as np
import pytest

from fewtok import InputError
from fewtok.runtime import array_files
from fewtok.runtime.errors import DamagedFile
from fewtok.runtime.outputs import FolderKind, atomic_file, atomic_folder, check_distinct, check_folder_output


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
    with atomic_folder(folder, FolderKind("marker", lambda _: {"stale"}), overwrite=True) as scratch:
        (scratch / "marker").write_text("new")
    assert {name: (folder / name).read_text() for name in names(folder)} == {"marker": "new", "theirs": "old"}
    assert names(tmp_path) == ["out"]


@pytest.mark.parametrize("failing", [{0}, {1}, {2}, {1, 2}], ids=str)
def test_a_swap_that_fails_loses_no_file_of_the_users(failing, tmp_path, monkeypatch):
    (folder := tmp_path / "out").mkdir()
    for name in "marker", "weights":
        (folder / name).write_text("old")
    calls, plain = count(), Path.rename

    def rename(path, target):
        if next(calls) in failing:
            raise PermissionError(errno.EACCES, "in use")
        return plain(path, target)

    monkeypatch.setattr(Path, "rename", rename)
    with (
        pytest.raises(InputError, match="in use") as caught,
        atomic_folder(folder, FolderKind("marker"), overwrite=True) as scratch,
    ):
        (scratch / "marker").write_text("new")
    with atomic_file(tmp_path / "later") as later:  # which sweeps
        later.touch()
    (kept,) = tmp_path.rglob("weights")
    assert kept.parent == folder or f"are in {kept.parent}" in str(caught.value)


def test_a_folder_that_finder_has_looked_at_is_still_empty(tmp_path):
    (tmp_path / ".DS_Store").touch()
    with atomic_folder(tmp_path, FolderKind("marker")) as scratch:
        (scratch / "marker").touch()
    assert names(tmp_path) == [".DS_Store", "marker"]


def test_another_name_of_an_input_is_no_output(tmp_path):
    (tmp_path / "corpus").touch()
    (tmp_path / "Corpus2").hardlink_to(tmp_path / "corpus")
    with pytest.raises(InputError, match="also an input"):
        check_distinct([tmp_path / "Corpus2"], [tmp_path / "corpus"])


def test_a_folder_of_other_files_is_never_replaced(tmp_path):
    (tmp_path / "thesis.tex").write_text("years")
    with (
        pytest.raises(InputError, match="did not write"),
        atomic_folder(tmp_path, FolderKind("m"), overwrite=True),
    ):
        pass


def test_a_stored_file_notices_any_flipped_bit_that_matters(tmp_path):
    content, path = array_files.pack("thing", 1, {"size": 3}, {"values": np.arange(3)}), tmp_path / "thing"
    for place in range(len(content)):
        path.write_bytes(content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :])
        with pytest.raises(DamagedFile):
            array_files.read(path, "thing", 1)


@pytest.mark.parametrize(("kind", "message"), [("thing", "Upgrade fewtok"), ("other", "not a other file")])
def test_a_later_version_or_another_kind_is_named(tmp_path, kind, message):
    (tmp_path / "file").write_bytes(array_files.pack("thing", 2, {}, {}))
    with pytest.raises(InputError, match=message):
        array_files.read(tmp_path / "file", kind, 1)


def test_a_mount_point_is_refused_before_the_work(tmp_path, monkeypatch):
    monkeypatch.setattr("os.path.ismount", tmp_path.__eq__)
    with pytest.raises(InputError, match="is a mount point"):
        check_folder_output(tmp_path, FolderKind("m"), overwrite=False)
    assert check_folder_output(tmp_path / "inside", FolderKind("m"), overwrite=False) == set()
