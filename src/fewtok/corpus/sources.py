"""From the paths, folders, globs and datasets that a user gives to a list of sources."""

import functools
import glob
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

from fewtok.corpus.documents import STDIN, Source
from fewtok.corpus.duplicate_inputs import refuse_copies
from fewtok.corpus.file_selection import (
    MARKERS,
    START_BYTES,
    Listing,
    entries_by_folder,
    is_clutter,
    is_own_output,
    is_page,
    literal_parts,
    of_all_ranks,
    set_aside,
)
from fewtok.corpus.manifests import with_noted_fields
from fewtok.corpus.messages import warn_left_out
from fewtok.options import Inputs
from fewtok.runtime import storage
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import is_a
from fewtok.runtime.messages import unsigned, without_secrets
from fewtok.runtime.outputs import RealPaths
from fewtok.runtime.storage import StrPath, local_state, url_of
from fewtok.runtime.uploads import PROBE, UNFINISHED

_PATH_LIKE = re.compile(r"[!-~]*[./\\][!-~]*[\w*/]", re.ASCII)

MAX_PAGES = 100  # in a folder with more, a report is known only when it is read


def listed(inputs: Inputs) -> list[StrPath]:
    """One input or several, as a list. A dataset becomes a `Source`, so that every item is path-like."""
    if isinstance(inputs, str | bytes | Mapping) or not isinstance(inputs, Iterable) or is_dataset(inputs):
        return [_path_like(inputs)]
    return [_path_like(item) for item in inputs]


def source_of_texts(texts: Iterable[Any]) -> Source:
    refuse_mapping(texts)
    if not isinstance(texts, Iterable) and not is_dataset(texts):
        raise InputError(f"texts= is a {type(texts).__name__}, not texts. Give paths as the inputs.")
    return Source("<texts>", "<texts>", None, data=[texts] if isinstance(texts, str | bytes) else texts)


def expand(inputs: Inputs, *, screen: bool = True) -> list[Source]:
    """The files that the inputs name, sorted, and then the datasets as given, each once."""
    sources = list_sources(items := listed(inputs), screen=screen)
    if screen and not all(isinstance(item, Source) for item in items):
        refuse_copies(sources)
    return sources


def list_sources(inputs: Inputs, *, screen: bool = True) -> list[Source]:
    """`expand`, for a caller that leaves an earlier output out before it refuses copies."""
    left_out: list[str] = []
    outputs: list[str] = []
    repeats: list[str] = []
    files: dict[str, Source] = {}
    datasets: dict[str, Source] = {}
    items, real_path = listed(inputs), RealPaths()
    for item in items:
        if isinstance(item, Source) and item.data is not None:
            name = f"<dataset {len(datasets) + 1}>" if datasets else "<dataset>"
            datasets.setdefault(item.path, replace(item, name=name))
            continue
        try:
            found = [item] if isinstance(item, Source) else _find(os.fspath(item), left_out, outputs, screen)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from error
        if not found:
            raise _absent(item, among_others=len(items) > 1)
        for source in found:
            key = STDIN if source.path == STDIN else real_path(source)
            first = files.setdefault(key, source)
            if first is not source:
                files[key], other = sorted((source, first), key=lambda s: (not s.named, _place_in_order(s)))
                repeats += [other.path] * (Path(other).name != Path(files[key]).name)
    warn_left_out(left_out, "hidden or special", "Name one as an input to read it.")
    warn_left_out(outputs, "tokenizer, shard or report", "Name one as an input to read it.")
    warn_left_out(repeats, "linked", "Each is the same file as another input; copy it to read it again.")
    in_order = _with_unique_names(sorted(files.values(), key=_place_in_order))
    is_listed = all(isinstance(item, Source) for item in items)
    return [*(in_order if is_listed else with_noted_fields(in_order)), *datasets.values()]


def origin_of(name: str) -> str:
    """The source of a record that names none, from its input's name: the first folder, or else the file."""
    return name.partition("/")[0]


def _path_like(item: Any) -> StrPath:
    if isinstance(item, str | os.PathLike):
        return item
    if is_dataset(item):  # the path tells one object from another, and is never shown
        return Source(f"<dataset at {id(item):x}>", "<dataset>", None, data=item)
    refuse_mapping(item)
    raise InputError(
        f"An input is a {type(item).__name__}, not a path or a dataset. Pass text itself as texts=."
    )


def _absent(item: StrPath, *, among_others: bool) -> InputError:
    text = without_secrets(os.fspath(item))
    may_be_text = not _PATH_LIKE.fullmatch(text) and (
        among_others or not re.fullmatch(r"[\w-]+", text, re.ASCII)
    )
    problem = "matches no file" if set(text) & set("*?[") else "does not exist"
    remedy = " (in Python, text itself goes in texts=)" if may_be_text and isinstance(item, str) else ""
    shown = text[:300] if text.strip() and text.isprintable() else repr(text[:300])
    return InputError(f"{shown} {problem}. Check the path{remedy}.")


def _find(text: str, left_out: list[str], outputs: list[str], screen: bool) -> list[Source]:
    """Nothing if there is no such path."""
    if text == STDIN:
        return [Source(STDIN, "<stdin>", None)]
    if not text or "\0" in text:
        return []
    if url := url_of(text):
        return of_all_ranks(url, find(url, left_out, outputs, screen))
    pattern = text if os.path.lexists(text) else os.path.expanduser(text)  # noqa: PTH111
    if os.path.lexists(pattern):
        paths, named = [Path(pattern)], True
    else:
        paths, named = [Path(p) for p in sorted(glob.glob(pattern, recursive=True))], False  # noqa: PTH207
    if not paths:
        return []
    found: list[Source] = []
    seen: set[Path] = set()
    for path in paths:
        if not named and is_clutter(path.name) and not Path(pattern).name.startswith("."):
            left_out.append(str(path))
        elif not path.is_dir():
            found.append(_source(path, path.name, named))
        else:
            found.extend(_walk(path, seen, left_out))
    if not found:
        raise InputError(f"{text} holds no files, hidden ones aside. Check the path.")
    ours = {s.path for s in found if not s.named and is_own_output(Path(s), os.path.isfile, _start_of)}
    if all(source.path in ours for source in found):
        raise InputError(
            f"{text} holds a tokenizer, shards or a report, and no corpus. "
            "Check the order of the arguments, and that each tokenizer of compare has its own -t."
        )
    outputs.extend(sorted(ours))
    found = [source for source in found if source.path not in ours]
    if not found[0].named and not (
        found := _corpus_among(found, Path(pattern), is_glob=not named, screen=screen)
    ):
        raise InputError(
            f"{text} holds no corpus, only files that describe or accompany one. Check the path."
        )
    return of_all_ranks(text, found)


def _source(path: Path, name: str, named: bool) -> Source:
    size, stamp = local_state(path.stat()) or (None, None)
    return Source(str(path), name, size, named, stamp=stamp)


def _corpus_among(found: list[Source], given: Path, *, is_glob: bool, screen: bool) -> list[Source]:
    cut = literal_parts(given.parts) if is_glob else len(given.parts)
    root = Path(*given.parts[:cut])
    listing = Listing(
        str(root),
        lambda folder: os.listdir(root / folder),  # noqa: PTH208
        lambda name, size: _start_of(root / name, size),
        list(given.parts[cut:]),
        screen=screen,
    )
    start = len(str(root / "_")) - 1
    names = [source.path[start:].replace(os.sep, "/") for source in found]
    kept = listing.corpus_among(names)
    return [source for source, name in zip(found, names, strict=True) if name in kept]


def _walk(root: Path, seen: set[Path], left_out: list[str]) -> Iterator[Source]:
    folders = [root]
    while folders:
        folder = folders.pop()
        if folder.resolve() in seen:  # a link back into the tree
            continue
        seen.add(folder.resolve())
        paths = {path.name: path for path in folder.iterdir()}
        aside = set_aside(paths, lambda name: _start_of(paths[name]))  # noqa: B023 (called at once)
        for path in sorted(paths[name] for name in paths.keys() - aside):
            if is_clutter(path.name) or not (path.is_dir() or path.is_file()):
                left_out.append(f"{path}{os.sep if path.is_dir() else ''}")
            elif path.is_dir():
                folders.append(path)
            else:
                yield _source(path, path.relative_to(root).as_posix(), named=False)


def _start_of(path: Path, size: int = START_BYTES) -> bytes:
    """Nothing for a pipe, or for a file whose fault reading will name."""
    with suppress(OSError):
        if path.is_file():
            with path.open("rb") as file:
                return file.read(size)
    return b""


def _place_in_order(source: Source) -> str:
    """By the path and not by where a link leads, so that a copy of a folder is read as the folder is."""
    return source.path if source.path == STDIN else os.path.abspath(source.path).replace(os.sep, "/")  # noqa: PTH100


def _with_unique_names(sources: list[Source]) -> list[Source]:
    """Put parent folders in front of names that clash."""
    while True:
        uses = Counter(source.name for source in sources)
        longer = [_lengthened(source) if uses[source.name] > 1 else source for source in sources]
        if longer == sources:
            return list(_without_signatures(sources))
        sources = longer


def _without_signatures(sources: list[Source]) -> Iterator[Source]:
    """wget names a download after its whole URL, and names go into manifests and records."""
    uses = Counter[str]()
    for source in sources:
        if (name := unsigned(source.name)) != source.name:
            uses[name] += 1
            source = replace(source, name=name + (f" {uses[name]}" if uses[name] > 1 else ""))
        yield source


def _lengthened(source: Source) -> Source:
    parts = Path(source.path).absolute().parts[1:]
    return replace(source, name="/".join(parts[-source.name.count("/") - 2 :]))


def find(url: str, left_out: list[str], outputs: list[str], screen: bool) -> list[Source]:
    url = url.rstrip("/")
    if state := storage.state_of(url):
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
        return storage.entries_of(f"{root}/{folder}") if is_glob else listed[folder]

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
        return storage.head(f"{root}/{path}", START_BYTES) if opens_pages or not is_page(path) else b""

    shown = {
        name: source for name, source in found.items() if not any(map(is_clutter, source.name.split("/")))
    }
    hidden = (source.path for name, source in found.items() if name not in shown)
    left_out += [path for path in hidden if not _is_bookkeeping(path.rpartition("/")[2])]
    listing = Listing(
        root, entries_of, lambda name, size: storage.head(f"{root}/{name}", size), parts[cut:], screen=screen
    )
    kept = listing.corpus_among(shown)
    ours = {name for name in kept if is_own_output(PurePosixPath(name), is_file, start_of)}
    outputs += sorted(found[name].path for name in ours)
    if kept == ours:
        raise InputError(f"{url} holds no corpus. Check the URL.")
    return [source for name, source in found.items() if name in kept and name not in ours]


def _matches(url: str, is_glob: bool) -> Iterator[Source]:
    for match, state in (storage.matches(url) if is_glob else {url: None}).items():
        name = match.rpartition("/")[2]
        if state:
            yield Source(match, name, state.size, False, stamp=state.stamp)
        elif not (is_glob and is_clutter(name)):
            for name, (size, stamp) in storage.files_under(match).items():
                yield Source(f"{match}/{name}", name, size, False, stamp=stamp)


def _is_bookkeeping(name: str) -> bool:
    return name == UNFINISHED or bool(PROBE.fullmatch(name))


def is_dataset(value: object) -> bool:
    return (
        is_a(value, "datasets", "Dataset", "IterableDataset", "Column", "IterableColumn")
        or is_a(value, "pandas", "DataFrame", "Series")
        or is_a(value, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray")
    )


def refuse_mapping(value: object) -> None:
    """Iterating one would give its keys, which would pass for paths or for texts."""
    if is_a(value, "datasets", "DatasetDict", "IterableDatasetDict") and isinstance(value, Mapping):
        splits = [str(split) for split in value] or ["train"]
        raise InputError(
            f"This {type(value).__name__} holds the splits {', '.join(splits)}. "
            f"Choose a split, as in dataset[{'train' if 'train' in splits else splits[0]!r}]."
        )
    if isinstance(value, Mapping):
        raise InputError(
            f"A {type(value).__name__} is no corpus. Give paths, or a list of texts or records in texts=."
        )
