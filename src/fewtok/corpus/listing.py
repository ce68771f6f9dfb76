"""Listing the files that one input names: a file, a folder or a glob, on disk or at a storage URL.

The rules are written once, over `_Disk` or `_Store`. Only the store goes through fsspec, which does not
follow links to folders, and whose import would add 75 ms to every command.
"""

import functools
import glob
import os
import re
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePath, PurePosixPath
from typing import NamedTuple

from fewtok.corpus.documents import Source
from fewtok.corpus.file_selection import (
    MARKERS,
    START_BYTES,
    Selector,
    check_ranks,
    entries_by_folder,
    is_clutter,
    is_own_output,
    is_page,
    set_aside,
)
from fewtok.runtime import storage
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import FileState, local_state
from fewtok.runtime.uploads import PROBE, UNFINISHED

MAX_PAGES = 100  # at a URL with more HTML files, a report is recognised only when it is read

_WILDCARD = re.compile(r"[*?[]")


@dataclass
class LeftOut:
    """The paths that listing passed over, for one warning of each kind."""

    hidden: list[str] = field(default_factory=list)
    outputs: list[str] = field(default_factory=list)  # tokenizers, shards and reports


class _Entry(NamedTuple):
    path: str  # a folder's is the prefix of its entries' paths
    name: str
    is_folder: bool = False
    state: FileState | None = None  # of a regular file

    def source(self, name: str, named: bool = False) -> Source:
        size, stamp = self.state or (None, None)
        return Source(self.path, name, size, named, stamp=stamp)


def list_files(given: str, left_out: LeftOut, *, screen: bool) -> list[Source]:
    """The corpus files at a path, URL or glob. Empty if nothing is there."""
    tree = _Store(url) if (url := storage.url_of(given)) else _Disk(given)
    if not (matches := tree.matches()):
        return []
    if not tree.glob and not matches[0].is_folder:
        return [matches[0].source(matches[0].name, named=True)]
    found: list[Source] = []
    hidden: list[_Entry] = []
    seen: set[str] = set()
    for entry in matches:
        if tree.glob and is_clutter(entry.name) and not tree.glob[-1].startswith("."):
            hidden.append(entry)
        else:
            found += _walk(tree, entry.path, seen, hidden) if entry.is_folder else [entry.source(entry.name)]
    left_out.hidden += [e.path for e in hidden if e.name != UNFINISHED and not PROBE.fullmatch(e.name)]
    names = [source.path[len(tree.root) :].replace(os.sep, "/") for source in found]
    if isinstance(tree, _Store):
        tree.check_finished([*names, *(entry.path[len(tree.root) :] for entry in hidden)])
    if not found:
        raise InputError(f"{url or given} holds no files, hidden ones aside. Check the path.")
    kept = _corpus_among(tree, names, url or given, left_out, screen)
    found = [source for source, name in zip(found, names, strict=True) if name in kept]
    if not tree.glob:  # a glob chooses ranks freely
        check_ranks(url or given, found)
    return found


def _walk(tree: "_Disk | _Store", root: str, seen: set[str], hidden: list[_Entry]) -> Iterator[Source]:
    folders = [root]
    while folders:
        if (real := tree.real_path(folder := folders.pop())) in seen:  # a link back into the tree
            continue
        seen.add(real)
        entries = tree.entries(folder)
        aside = set_aside({entry.name for entry in entries}, functools.partial(_head_in, tree, folder))
        for entry in sorted(entries, key=lambda entry: entry.name):
            if entry.name in aside:
                continue
            if is_clutter(entry.name) or not (entry.is_folder or entry.state):
                hidden.append(entry)
            elif entry.is_folder:
                folders.append(entry.path)
            else:
                yield entry.source(entry.path[len(root) :].replace(os.sep, "/"))


def _head_in(tree: "_Disk | _Store", folder: str, name: str, size: int = START_BYTES) -> bytes:
    return tree.head(folder + name, size)


def _corpus_among(
    tree: "_Disk | _Store", names: list[str], given: str, left_out: LeftOut, screen: bool
) -> set[str]:
    """Without fewtok's own outputs, and what a dataset holds beside its data. Names start from the root."""
    head = functools.partial(_head_in, tree, tree.root)
    paths = {name: PurePosixPath(name) for name in names}
    opens_pages = isinstance(tree, _Disk) or sum(map(is_page, paths.values())) <= MAX_PAGES
    ours = {
        name
        for name, path in paths.items()
        if (opens_pages or not is_page(path)) and is_own_output(path, tree.is_file, lambda p: head(str(p)))
    }
    if len(ours) == len(paths):
        raise InputError(
            f"{given} holds a tokenizer, shards or a report, and no corpus. "
            "Check the order of the arguments, and that each tokenizer of compare has its own -t."
        )
    left_out.outputs += sorted(tree.root + name for name in ours)
    selector = Selector(
        tree.root.rstrip(os.sep + "/") or tree.root or ".", tree.names, head, tree.glob, screen
    )
    if not (kept := selector.corpus_among(paths.keys() - ours)):
        raise InputError(
            f"{given} holds no corpus, only files that describe or accompany one. Check the path."
        )
    return kept


def _first_wildcard(parts: Sequence[str]) -> int:
    return next((at for at, part in enumerate(parts) if _WILDCARD.search(part)), len(parts))


class _Disk:
    """`root` is the prefix of every path that is found, and `glob` holds the pattern's parts after it."""

    def __init__(self, given: str) -> None:
        self._given = given if os.path.lexists(given) else os.path.expanduser(given)  # noqa: PTH111
        parts = Path(self._given).parts
        cut = len(parts) if os.path.lexists(self._given) else _first_wildcard(parts)
        self.root, self.glob = self._prefix(Path(*parts[:cut])), parts[cut:]

    def matches(self) -> list[_Entry]:
        pattern = self._given if self.glob else glob.escape(self._given)
        return [
            _Entry(self._prefix(path), path.name, True)
            if path.is_dir()
            else _Entry(str(path), path.name, state=local_state(path.stat()))
            for path in map(Path, sorted(glob.glob(pattern, recursive=True)))  # noqa: PTH207
        ]

    def entries(self, folder: str) -> list[_Entry]:
        def entry(name: str) -> _Entry:
            state = storage.disk_state(path := folder + name)
            is_folder = state is None and os.path.isdir(path)  # noqa: PTH112
            return _Entry(path + os.sep * is_folder, name, is_folder, state)

        return [entry(name) for name in os.listdir(folder or ".")]  # noqa: PTH208

    def names(self, folder: str) -> Collection[str]:
        return os.listdir(self.root + folder or ".")  # noqa: PTH208

    def is_file(self, name: PurePosixPath) -> bool:
        return os.path.isfile(self.root + str(name))  # noqa: PTH113

    def head(self, path: str, size: int) -> bytes:
        """Empty for a pipe, or for a file whose fault reading will report."""
        with suppress(OSError):
            if Path(path).is_file():
                with Path(path).open("rb") as file:
                    return file.read(size)
        return b""

    def real_path(self, folder: str) -> str:
        return os.path.realpath(folder)

    @staticmethod
    def _prefix(folder: PurePath) -> str:
        return str(folder / "_")[:-1]


class _Store:
    """The same for a URL. Listing is one request for a thousand files, so each tree is listed only once."""

    def __init__(self, url: str) -> None:
        self._url = url.rstrip("/")
        self._state = storage.state_of(self._url)
        parts = self._url.split("/")
        cut = len(parts) if self._state else max(_first_wildcard(parts), 3)
        self.root, self.glob = "/".join(parts[:cut]) + "/", parts[cut:]
        self._entries: dict[str, list[_Entry]] = {}
        self._names: dict[str, Collection[str]] = {}

    def matches(self) -> list[_Entry]:
        if not (self._state or self.glob or self.entries(self.root)):
            return []
        found = storage.matches(self._url) if self.glob else {self._url: self._state}
        return [self._entry(url, state) for url, state in found.items()]

    def entries(self, folder: str) -> list[_Entry]:
        if folder not in self._entries:
            files = storage.files_under(folder[:-1])
            listed = entries_by_folder(files) or {"": set()}
            for inner, names in listed.items():
                own = [self._entry(folder + inner + n, files[inner + n]) for n in names if inner + n in files]
                own += [self._entry(folder + inner + n, None) for n in names if f"{inner}{n}/" in listed]
                self._entries[folder + inner], self._names[folder + inner] = own, names
        return self._entries[folder]

    def names(self, folder: str) -> Collection[str]:
        if (url := self.root + folder) not in self._names:
            self._names[url] = storage.entries_of(url)
        return self._names[url]

    def is_file(self, name: PurePosixPath) -> bool:
        """Nothing above the root is looked at, since a role may not be allowed to list it."""
        return ".." not in name.parts and name.name in self.names(str(name).removesuffix(name.name))

    def head(self, path: str, size: int) -> bytes:
        return storage.head(path, size)

    def real_path(self, folder: str) -> str:
        return folder

    def check_finished(self, names: list[str]) -> None:
        for folder in entries_by_folder(name.rstrip("/") for name in names):
            if UNFINISHED in self.names(folder) and not any(each in self.names(folder) for each in MARKERS):
                raise InputError(
                    f"{(self.root + folder).rstrip('/')} is unfinished. "
                    "Wait for the run that writes it, or run it again."
                )

    @staticmethod
    def _entry(url: str, state: FileState | None) -> _Entry:
        return _Entry(url if state else f"{url}/", url.rpartition("/")[2], not state, state)
