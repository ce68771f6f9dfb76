"""Refusing inputs that hold a text twice: packed and unpacked, or raw and as `curate` or `mix` left it."""

import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from fewtok.corpus.documents import Source
from fewtok.corpus.output_manifests import CURATION, KEPT, MIX, listed_inputs
from fewtok.corpus.streams import COMPRESSED_SUFFIXES, RawFile, Stream, decompress
from fewtok.redaction.excerpts import redact
from fewtok.runtime import storage
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import path_or_url

COMPARED_BYTES = 1 << 20
HASHED_BYTES = 64 << 20  # a larger file is known by its name and size

_STAGE = re.compile(r"\d+-.*")


def refuse_duplicates(sources: Sequence[Source]) -> None:
    files = [source for source in sources if source.size and source.data is None]
    first: dict[str, str] = {}
    for path in (source.path for source in files):
        unpacked = path.rpartition(".")[0] if path.lower().endswith(COMPRESSED_SUFFIXES) else path
        if (twin := first.setdefault(unpacked, path)) != path:
            refuse_unpacked_copy(twin, path, _start_of(path))
    _refuse_raw(files)


def refuse_unpacked_copy(path: str, packed: str, start: bytes) -> None:
    """Refuse `path` if it begins with `start`, as the file that `packed` would unpack there does."""
    if start and start == _start_of(path):
        raise InputError(
            f"{path} is also in {packed}, so its text would be read twice. Choose one, with a glob."
        )


def _start_of(path: str) -> bytes:
    """Empty for a file whose fault reading will name."""
    raw = RawFile(Source(path, path, None))
    with suppress(InputError):
        return decompress(Stream(raw.blocks()), raw).peek(COMPARED_BYTES)
    return b""


def _refuse_raw(files: list[Source]) -> None:
    """Refuse raw files beside their curated copy, which would bring back what was redacted or held out."""
    homes = {source: home for source in files if (home := _home_of(source))}
    made_of: dict[tuple[int, str], list[tuple[Path, str]]] = {}
    for folder, kind in sorted(set(homes.values())) if len({homes.get(s) for s in files}) > 1 else ():
        for entry in listed_inputs(kind, folder):
            made_of.setdefault((entry.size, entry.sha256), []).append((folder, entry.name))
    if not made_of:
        return
    sizes = {size for size, _ in made_of}
    named = {
        (size, name.rpartition("/")[2]): folder
        for (size, _), made in made_of.items()
        for folder, name in made
    }
    # `curate raw -o raw/clean` names its inputs from a folder above its own. They may have grown since.
    beside = {
        os.path.abspath(parent / name): folder  # noqa: PTH100
        for made in made_of.values()
        for folder, name in made
        for parent in folder.parents[:1]
    }
    for source in files:
        size, own = source.size or 0, homes.get(source, (None, None))[0]
        found = [] if source.named else [beside.get(os.path.abspath(source))]  # noqa: PTH100
        if size > HASHED_BYTES:
            name = Path(source).name
            found.append(named.get((size, name)) or named.get((size, redact(name))))  # as `curate` lists it
        elif size in sizes:
            found += [folder for folder, _ in made_of.get((size, _sha256(source)), ())]
        for folder in filter(None, found):
            if folder != own:
                raise InputError(
                    f"{path_or_url(folder)} was made from {source}, and the inputs hold both. Give "
                    f"{path_or_url(folder)} alone, or the raw files without it, with a glob if need be."
                )


def _home_of(source: Source) -> tuple[Path, str] | None:
    """The folder and the manifest that the file would belong to, by its place."""
    name = os.path.basename(folder := os.path.dirname(source.path))  # noqa: PTH119, PTH120 (Path is slow)
    kind = CURATION if name == KEPT else MIX if _STAGE.fullmatch(name) else None
    return (Path(folder).parent, kind) if kind else None


def _sha256(source: Source) -> str:
    """Empty for a file whose fault reading will name."""
    with suppress(OSError), storage.open_input(source.path) as file:
        return hashlib.sha256(file.read()).hexdigest()
    return ""
