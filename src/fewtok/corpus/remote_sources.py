"""From the URL of a file, a folder or a glob to a list of files, by the rules for local ones."""

import functools
from collections.abc import Iterator
from pathlib import PurePosixPath

from fewtok.corpus.listing import Listing, entries_by_folder, literal_parts
from fewtok.corpus.own_files import MARKERS, START_BYTES, is_clutter, is_own_output, is_page
from fewtok.corpus.values import Source
from fewtok.runtime import remote
from fewtok.runtime.errors import InputError
from fewtok.runtime.uploads import PROBE, UNFINISHED

MAX_PAGES = 100  # in a folder with more, a report is known only when it is read


def find(url: str, left_out: list[str], outputs: list[str]) -> list[Source]:
    url = url.rstrip("/")
    if state := remote.state_of(url):
        return [Source(url, url.rpartition("/")[2], state.size, stamp=state.stamp)]
    parts = url.split("/")
    cut = max(literal_parts(parts), 3) if (is_glob := bool(set(url) & set("*?["))) else len(parts)
    root = "/".join(parts[:cut])
    if not (found := {source.path[len(root) + 1 :]: source for source in _matches(url, is_glob)}):
        raise InputError(f"{url} {'matches no file' if is_glob else 'does not exist'}. Check the URL.")
    listed = entries_by_folder(found)

    @functools.cache
    def entries_of(folder: str) -> set[str]:
        """Listing is one request for a thousand files, and opening is one for each."""
        return remote.entries_of(f"{root}/{folder}") if is_glob else listed[folder]

    for folder in listed:
        if UNFINISHED in entries_of(folder) and entries_of(folder).isdisjoint(MARKERS):
            raise InputError(
                f"{f'{root}/{folder}'.rstrip('/')} is unfinished. "
                "Wait for the run that writes it, or run it again."
            )
    opens_pages = sum(is_page(PurePosixPath(name)) for name in found) <= MAX_PAGES

    def is_file(path: PurePosixPath) -> bool:
        return path.name in entries_of(path.as_posix().removesuffix(path.name))

    def start_of(path: PurePosixPath) -> bytes:
        return remote.head(f"{root}/{path}", START_BYTES) if opens_pages or not is_page(path) else b""

    shown = {
        name: source for name, source in found.items() if not any(map(is_clutter, source.name.split("/")))
    }
    hidden = (source.path for name, source in found.items() if name not in shown)
    left_out += [path for path in hidden if not _is_bookkeeping(path.rpartition("/")[2])]
    listing = Listing(root, entries_of, lambda name, size: remote.head(f"{root}/{name}", size), parts[cut:])
    kept = listing.corpus_among(shown)
    ours = {name for name in kept if is_own_output(PurePosixPath(name), is_file, start_of)}
    outputs += sorted(found[name].path for name in ours)
    if kept == ours:
        raise InputError(f"{url} holds no corpus. Check the URL.")
    return [source for name, source in found.items() if name in kept and name not in ours]


def _matches(url: str, is_glob: bool) -> Iterator[Source]:
    for match, state in (remote.matches(url) if is_glob else {url: None}).items():
        name = match.rpartition("/")[2]
        if state:
            yield Source(match, name, state.size, False, stamp=state.stamp)
        elif not (is_glob and is_clutter(name)):
            for name, (size, stamp) in remote.files_under(match).items():
                yield Source(f"{match}/{name}", name, size, False, stamp=stamp)


def _is_bookkeeping(name: str) -> bool:
    return name == UNFINISHED or bool(PROBE.fullmatch(name))
