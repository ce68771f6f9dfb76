"""Resolving a user's inputs (paths, folders, globs, URLs, datasets) to sorted, uniquely named sources."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from fewtok.corpus.documents import STDIN, Source
from fewtok.corpus.duplicate_inputs import refuse_duplicates
from fewtok.corpus.listing import LeftOut, list_files
from fewtok.corpus.messages import warn_left_out
from fewtok.corpus.output_manifests import with_noted_fields
from fewtok.options import Inputs
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import is_a
from fewtok.runtime.messages import unsigned, without_secrets
from fewtok.runtime.outputs import RealPaths
from fewtok.runtime.storage import StrPath

_PATH_LIKE = re.compile(r"[!-~]*[./\\][!-~]*[\w*/]", re.ASCII)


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
        refuse_duplicates(sources)
    return sources


def list_sources(inputs: Inputs, *, screen: bool = True) -> list[Source]:
    """`expand` without the check for duplicate inputs, for a caller that first drops an earlier output."""
    left_out = LeftOut()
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
            found = [item] if isinstance(item, Source) else _find(os.fspath(item), left_out, screen)
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}. Check the path.") from error
        if not found:
            raise _not_found(item, among_others=len(items) > 1)
        for source in found:
            key = STDIN if source.path == STDIN else real_path(source)
            first = files.setdefault(key, source)
            if first is not source:
                files[key], other = sorted((source, first), key=lambda s: (not s.named, _sort_key(s)))
                repeats += [other.path] * (Path(other).name != Path(files[key]).name)
    warn_left_out(left_out.hidden, "hidden or special", "Name one as an input to read it.")
    warn_left_out(left_out.outputs, "tokenizer, shard or report", "Name one as an input to read it.")
    warn_left_out(repeats, "linked", "Each is the same file as another input; copy it to read it again.")
    in_order = _with_unique_names(sorted(files.values(), key=_sort_key))
    is_listed = all(isinstance(item, Source) for item in items)
    return [*(in_order if is_listed else with_noted_fields(in_order)), *datasets.values()]


def origin_of(name: str) -> str:
    """The default `source` field of a record: the first folder in its input's name, or else the file."""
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


def _not_found(item: StrPath, *, among_others: bool) -> InputError:
    text = without_secrets(os.fspath(item))
    may_be_text = not _PATH_LIKE.fullmatch(text) and (
        among_others or not re.fullmatch(r"[\w-]+", text, re.ASCII)
    )
    problem = "matches no file" if set(text) & set("*?[") else "does not exist"
    remedy = " (in Python, text itself goes in texts=)" if may_be_text and isinstance(item, str) else ""
    shown = text[:300] if text.strip() and text.isprintable() else repr(text[:300])
    return InputError(f"{shown} {problem}. Check the path{remedy}.")


def _find(text: str, left_out: LeftOut, screen: bool) -> list[Source]:
    if text == STDIN:
        return [Source(STDIN, "<stdin>", None)]
    return list_files(text, left_out, screen=screen) if text and "\0" not in text else []


def _sort_key(source: Source) -> str:
    """The path, not a link's target, so that a copy of a folder is read as the folder is."""
    return source.path if source.path == STDIN else os.path.abspath(source.path).replace(os.sep, "/")  # noqa: PTH100


def _with_unique_names(sources: list[Source]) -> list[Source]:
    """Put parent folders in front of names that clash."""
    while True:
        uses = Counter(source.name for source in sources)
        longer = [_with_parent_folder(source) if uses[source.name] > 1 else source for source in sources]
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


def _with_parent_folder(source: Source) -> Source:
    parts = Path(source.path).absolute().parts[1:]
    return replace(source, name="/".join(parts[-source.name.count("/") - 2 :]))


def is_dataset(value: object) -> bool:
    return (
        is_a(value, "datasets", "Dataset", "IterableDataset", "Column", "IterableColumn")
        or is_a(value, "pandas", "DataFrame", "Series")
        or is_a(value, "pyarrow", "Table", "RecordBatch", "Array", "ChunkedArray")
    )


def refuse_mapping(value: object) -> None:
    """Refuse a dict or a DatasetDict: iterating it gives its keys, which would pass for paths or texts."""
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
