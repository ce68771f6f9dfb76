import signal
import subprocess
import sys
from itertools import count
from pathlib import Path

import pytest

from fewtok.runtime.outputs import FolderKind, atomic_folder

WRITING = """
import ctypes, sys
from fewtok.runtime import interrupts
from fewtok.runtime.outputs import atomic_file

def in_python():
    while True:
        pass

def in_compiled_code():  # as in a kernel: the GIL is free, and no bytecode runs again
    libc, mutex = ctypes.CDLL(None), ctypes.create_string_buffer(128)
    libc.pthread_mutex_init(mutex, None)
    libc.pthread_mutex_lock(mutex)
    libc.pthread_mutex_lock(mutex)

def in_a_library_that_swallows_it():
    while True:
        try:
            in_python()
        except KeyboardInterrupt:
            pass

def in_a_library_that_renames_it():
    try:
        in_python()
    except KeyboardInterrupt:
        raise RuntimeError("something else")

interrupts.signal.signal(2, interrupts.signal.default_int_handler)
with interrupts.handle_signals(), atomic_file("out", overwrite=True) as scratch:
    scratch.write_text("half")
    interrupts.threading.Timer(0.1, print, ["ready"], {"flush": True}).start()
    globals()[sys.argv[1]]()
"""


@pytest.mark.parametrize(
    ("place", "number"),
    [
        ("in_python", signal.SIGINT),
        ("in_python", signal.SIGTERM),
        ("in_compiled_code", signal.SIGINT),
        ("in_a_library_that_swallows_it", signal.SIGINT),
        ("in_a_library_that_renames_it", signal.SIGINT),
    ],
)
def test_a_signal_ends_the_program_and_leaves_the_old_output(place, number, tmp_path):
    (tmp_path / "out").write_text("old")
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", WRITING, place], cwd=tmp_path, **pipes) as run:
        try:
            assert run.stdout.readline() == "ready\n"
            run.send_signal(number)
            assert (run.wait(60), run.stderr.read()) == (128 + number, "")
        finally:
            run.kill()
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "old"}


@pytest.mark.parametrize("rename", range(4))
def test_ctrl_c_while_folders_are_swapped_loses_none_of_the_users_files(rename, tmp_path, monkeypatch):
    (folder := tmp_path / "out").mkdir()
    for name in "marker", "weights", "notes":
        (folder / name).write_text("old")
    calls, plain = count(), Path.rename

    def interrupted(path, target):
        if next(calls) == rename:
            signal.raise_signal(signal.SIGINT)
        return plain(path, target)

    monkeypatch.setattr(Path, "rename", interrupted)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with (
            pytest.raises(KeyboardInterrupt),
            atomic_folder(folder, FolderKind("marker"), overwrite=True) as new,
        ):
            (new / "marker").write_text("new")
    finally:
        signal.signal(signal.SIGINT, before)
    found = {path.name: path.read_text() for path in folder.iterdir()}
    assert found == {"marker": "new", "weights": "old", "notes": "old"}
    assert list(tmp_path.iterdir()) == [folder]
