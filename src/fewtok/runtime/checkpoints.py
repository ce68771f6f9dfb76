"""The folder in which a command keeps finished work, each file named after a hash of its inputs."""

import hashlib
import json
import re
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from fewtok.runtime import array_files
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.outputs import atomic_file, check_file_output
from fewtok.runtime.scratch import locked
from fewtok.runtime.storage import StrPath, url_of

T = TypeVar("T")

KIND, VERSION = "training checkpoint", 1
MIN_SECONDS = 60.0  # of work between two saves
WORK_PER_SAVING = 10  # and this many times as long as the last one took

_NAME = re.compile(r"(read|counted|solving|solved)-[0-9a-f]{32}\.(safetensors|counts)")


class Saved:
    """What one file holds. Its methods raise ValueError or KeyError for what was not saved that way."""

    def __init__(self, path: Path) -> None:
        _, self._header, self._frames = array_files.read(path, KIND, VERSION)
        if self._header["name"] != path.name:
            raise ValueError("it was saved for other work")

    def holds(self, name: str) -> bool:
        return name in self._header["values"]

    def value(self, name: str, *kinds: type) -> Any:
        if type(value := self._header["values"][name]) not in kinds:
            raise ValueError(f"its {name} has the wrong type")
        return value

    def array(self, name: str, dtype: Any, size: int | None = None) -> Array:
        kind, found = np.dtype(dtype), self._header["sizes"][name]
        if size not in (None, found):
            raise ValueError(f"its {name} have the wrong size")
        array = np.frombuffer(array_files.decompress(self._frames[name], found * kind.itemsize), kind).copy()
        if not np.isfinite(array).all():
            raise ValueError(f"its {name} are not finite")
        return array


class Folder:
    def __init__(self, root: Path, asked: Any, prunes: bool = True) -> None:
        self._root, self.asked, self._prunes = root, asked, prunes
        self._named: set[Path] = set()
        self._saved_at, self.interval = time.monotonic(), MIN_SECONDS

    def path(self, stage: str, identity: Any, suffix: str = ".safetensors") -> Path:
        """The same in every release that keeps this version of the format."""
        digest = hashlib.sha256(
            json.dumps([VERSION, identity], sort_keys=True, default=str).encode()
        ).hexdigest()
        self._named.add(path := self._root / f"{stage}-{digest[:32]}{suffix}")
        return path

    def files(self, stage: str = "") -> list[Path]:
        return sorted(path for path in self._root.glob(f"{stage}*") if _NAME.fullmatch(path.name))

    @property
    def is_due(self) -> bool:
        return time.monotonic() - self._saved_at >= self.interval

    @contextmanager
    def saving(self) -> Iterator[None]:
        """The time that the block takes sets the `interval` until the next save."""
        started = time.monotonic()
        yield
        self._saved_at = time.monotonic()
        self.interval = max(MIN_SECONDS, WORK_PER_SAVING * (self._saved_at - started))

    def save(self, path: Path, values: Mapping[str, Any], arrays: Iterable[tuple[str, Array]] = ()) -> None:
        sizes, frames = {}, {}
        for name, array in arrays:
            sizes[name], frames[name] = len(array), array_files.compress(array, level=1)
        header = {"name": path.name, "values": values, "sizes": sizes}
        with atomic_file(path, overwrite=True) as scratch:
            scratch.write_bytes(array_files.pack(KIND, VERSION, header, frames))

    def load(self, path: Path, parse: Callable[[Saved], T]) -> T | None:
        """None if there is no such file or, with a warning, if it cannot be used."""
        if not path.exists():
            return None
        try:
            return parse(Saved(path))
        except (ValueError, KeyError, TypeError, IndexError, OverflowError) as error:
            reason = str(error).split(". ")[0] if isinstance(error, ValueError) else "it is incomplete"
            message = f"Cannot use the checkpoint {path}, so its work is done again: {reason}."
            warn(message)
            return None

    def remove(self, paths: Iterable[Path]) -> None:
        for path in paths:
            path.unlink(missing_ok=True)

    def prune(self, outdated: Iterable[Path]) -> None:
        """Remove files of earlier runs that this one has no use for."""
        if self._prunes:
            self.remove(outdated)

    def remove_other_solves(self) -> None:
        """Which solves a run needs is known only at its end."""
        if any(path.name.startswith("solv") for path in self._named):
            self.prune(set(self.files("solv")) - self._named)


@contextmanager
def open_folder(
    folder: StrPath | None, apart: Iterable[StrPath] = (), asked: Any = None, prunes: bool = True
) -> Iterator[Folder | None]:
    """Lock the folder for one run. It must lie outside `apart`, the inputs and outputs.

    `asked` is the constraints as JSON, to tell one list of forbidden tokens from another in the names.
    Unless the run `prunes`, it removes nothing that another run saved.
    """
    if folder is None:
        yield None
        return
    root = _checked_folder(folder, apart)
    with locked(root) as held:
        if held is False:
            raise InputError(f"Another run keeps its checkpoints in {root}. Give each run its own folder.")
        yield (opened := Folder(root, asked, prunes))
        opened.remove_other_solves()


def _checked_folder(folder: StrPath, apart: Iterable[StrPath]) -> Path:
    if url := url_of(folder):
        raise InputError(f"--checkpoints {url} is a URL. Give a folder on a disk that outlasts the run.")
    root = Path(folder)
    resolved = root.resolve()
    for other in map(Path, apart):
        if _NAME.fullmatch(other.name) or (other.name != "-" and resolved.is_relative_to(other.resolve())):
            raise InputError(
                f"--checkpoints {root} overlaps {other}. Choose a folder outside the inputs and the output."
            )
    check_file_output(root / "checkpoint", overwrite=True)
    root.mkdir(parents=True, exist_ok=True)
    return root
