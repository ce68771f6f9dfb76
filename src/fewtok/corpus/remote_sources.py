"""From the URL of a file, a folder or a glob to a list of files, by the rules for local ones."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import PurePosixPath

from fewtok.corpus.own_files import MARKERS, START_BYTES, is_clutter, is_own_output, is_page, set_aside
from fewtok.corpus.values import Source
from fewtok.runtime import remote
from fewtok.runtime.errors import InputError
from fewtok.runtime.uploads import PROBE, UNFINISHED

MOST_PAGES = 100  # in a folder with more, none is opened to see whether it is a report


def find(url: str, left_out: list[str], outputs: list[str]) -> list[Source]:
    url = url.rstrip("/")
    is_glob = bool(set(url) & set("*?["))
    if (size := remote.size_of(url)) is not None:
        return [Source(url, url.rpartition("/")[2], size)]
    found: list[Source] = []
    listed = False
    for match, size in (remote.matches(url) if is_glob else {url: None}).items():
        name = match.rpartition("/")[2]
        if is_glob and is_clutter(name):
            continue
        files = {} if size is not None else remote.files_under(match)
        found += [Source(match, name, size, False)] if size is not None else []
        found += _in_folder(match, files, left_out, outputs)
        listed = listed or bool(files)
    if not found:
        problem = "holds no corpus" if listed else "matches no file" if is_glob else "does not exist"
        raise InputError(f"{url} {problem}. Check the URL.")
    return found


def _in_folder(root: str, files: dict[str, int], left_out: list[str], outputs: list[str]) -> Iterator[Source]:
    """Listing is one request for a thousand files, and opening is one for each."""
    paths = {PurePosixPath(name): name for name in files}
    opens_pages = sum(map(is_page, paths)) <= MOST_PAGES

    def start_of(path: PurePosixPath) -> bytes:
        return remote.head(f"{root}/{path}", START_BYTES) if opens_pages or not is_page(path) else b""

    entries: defaultdict[PurePosixPath, set[str]] = defaultdict(set)
    for path in paths:
        for step in (path, *path.parents[:-1]):
            entries[step.parent].add(step.name)
    aside = {
        folder / name
        for folder, names in entries.items()
        for name in set_aside(names, lambda name: start_of(folder / name))  # noqa: B023 (called at once)
    }
    for path, name in paths.items():
        url = f"{root}/{name}"
        if path.name == UNFINISHED and entries[path.parent].isdisjoint(MARKERS):
            raise InputError(
                f"{url.rpartition('/')[0]} is unfinished. Wait for the run that writes it, or run it again."
            )
        if (
            path.name == UNFINISHED
            or PROBE.fullmatch(path.name)
            or not aside.isdisjoint((path, *path.parents))
        ):
            continue
        if any(map(is_clutter, path.parts)):
            left_out.append(url)
        elif is_own_output(path, paths.__contains__, start_of):
            outputs.append(url)
        else:
            yield Source(url, name, files[name], named=False)
