"""`decode`: from shards back to documents."""

import glob
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby, islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import orjson

from fewtok.corpus import Inputs, limits, listed
from fewtok.corpus.manifests import JOURNAL, REMEDY, SHARDS, fault_of
from fewtok.corpus.output_guard import protect_inputs
from fewtok.dataset.encode import find_end
from fewtok.dataset.manifests import Record, damaged, read_manifest
from fewtok.dataset.shard_formats import LAYOUTS, Layout, Shard, layout_named
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import CheckFailed, DamagedFile, InputError
from fewtok.runtime.json_files import check_not_pointer
from fewtok.runtime.keywords import public
from fewtok.runtime.outputs import atomic_file
from fewtok.runtime.storage import StrPath, url_of
from fewtok.runtime.validation import check_whole
from fewtok.tokenizer.backends import AnyTokenizer, Kind, TokenizerSpec, open_tokenizer
from fewtok.tokenizer.backends.auto import vocabulary_digest


@dataclass(frozen=True)
class Run:
    """Shards whose ids follow one another."""

    name: str
    paths: list[Path]
    layout: str | None
    end: int | None = None
    folder: Path = Path()
    entries: list[Record] = field(default_factory=list)  # from the manifest in `folder`


class Decoded:
    """The documents of some shards, read anew on each pass. The counts are those of the last pass."""

    def __init__(
        self, tokenizer: AnyTokenizer, runs: list[Run], eos: str | int | None, verify: bool, limit: int | None
    ) -> None:
        self.runs, self.documents, self.bytes, self.tokens = runs, 0, 0, 0
        self._tokenizer, self._verify, self._limit = tokenizer, verify, limit
        self._end = None if eos is None else find_end(tokenizer, eos)

    def __iter__(self) -> Iterator[str]:
        return (text for _, text in self.by_part())

    def __repr__(self) -> str:
        return f"<Decoded: the documents of {', '.join(run.name for run in self.runs)}>"

    def by_part(self) -> Iterator[tuple[str, str]]:
        """Each document after the name of its part, such as train or val."""
        self.documents = self.bytes = self.tokens = 0
        for part, text in islice(self._all(), self._limit):
            self.documents += 1
            self.bytes += len(text.encode())
            yield part, text

    def write(self, file: BinaryIO) -> None:
        """As JSON Lines. Where there are several parts, each record names its own."""
        with log.task("Decoding") as task:
            for part, text in self.by_part():
                record = {"text": text, "part": part} if len(self.runs) > 1 else {"text": text}
                file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
                task.update(status=f"{self.documents:,} documents")

    def to_json(self) -> Record:
        return {"documents": self.documents, "bytes": self.bytes, "tokens": self.tokens}

    def _all(self) -> Iterator[tuple[str, str]]:
        for run in self.runs:
            for entry in run.entries if self._verify else ():
                if fault := fault_of(run.folder, entry):
                    raise CheckFailed(f"{fault}. Copy it again, or run the same `fewtok encode` again.")
            end = next(
                (end for end in (self._end, run.end, self._tokenizer.end_id()) if end is not None), None
            )
            for shard, ids in self._rows(self._shards(run), end):
                yield run.name, self._text(shard, ids)

    def _shards(self, run: Run) -> Iterator[Shard]:
        """No checksum covers the manifest, so its end id is held against the one that frames each shard."""
        for path in run.paths:
            shard = open_shard(path, run.layout)
            if run.end is not None and self._end is None and shard.tokens:
                found = shard.id_at(0 if LAYOUTS[shard.layout].end_first else shard.tokens - 1)
                if found != run.end:
                    raise DamagedFile(
                        f"{run.folder / SHARDS} has the end id {run.end}, and {path} has {found}. {REMEDY}"
                    )
            yield shard

    def _rows(self, shards: Iterable[Shard], end: int | None) -> Iterator[tuple[Shard, Array]]:
        for (is_indexed, _), alike in groupby(
            shards, lambda shard: (shard.offsets is not None, shard.layout)
        ):
            if not is_indexed:
                yield from self._between_ends(alike, find_end(self._tokenizer, None) if end is None else end)
                continue
            for shard in alike:
                for ids in shard.documents():
                    self.tokens += len(ids)
                    yield shard, ids[:-1] if len(ids) and ids[-1] == end else ids

    def _between_ends(self, shards: Iterable[Shard], end: int) -> Iterator[tuple[Shard, Array]]:
        """llm.c's own scripts let a document run on into the next shard, so this does too."""
        held: list[Array] = []
        size, is_open = 0, False
        for shard in shards:
            end_first = LAYOUTS[shard.layout].end_first
            for block in shard.blocks():
                start = 0
                for place in np.flatnonzero(block == end).tolist():
                    ids = np.concatenate([*held, block[start:place]])
                    self.tokens += len(ids) + 1
                    if len(ids) or is_open or not end_first:
                        yield shard, ids
                    held, size, is_open, start = [], 0, end_first, place + 1
                held.append(block[start:])
                if (size := size + len(held[-1])) > limits.RECORD_BYTES:
                    raise InputError(
                        f"{shard.path} has no id {end} in {size:,} ids. Give its end token in --eos."
                    )
        if size or is_open:
            self.tokens += size
            yield shard, np.concatenate(held)

    def _text(self, shard: Shard, ids: Array) -> str:
        kinds = self._tokenizer.vocabulary.kinds
        if len(ids) and (ids.min() < 0 or ids.max() >= len(kinds) or kinds[ids].min() == Kind.ABSENT):
            token = next(token for token in ids.tolist() if not (0 <= token < len(kinds) and kinds[token]))
            raise InputError(
                f"{shard.path} holds the id {token}, which {self._tokenizer.name} does not have. "
                "Decode with the tokenizer that made it, and check --format and --eos."
            )
        return self._tokenizer.decode(ids)


@public
def decode(
    tokenizer: TokenizerSpec,
    shards: Inputs,
    *,
    output: StrPath | None = None,
    format: str | None = None,
    limit: int | None = None,
    eos: str | int | None = None,
    verify: bool = True,
    overwrite: bool = False,
    progress: bool = False,
) -> Decoded:
    """An iterable of the documents in shards of any format, whoever wrote them.

    A folder that `encode` wrote is read by its manifest, and with `verify` its checksums are checked,
    unless a `limit` asks for the first documents only. They are written to `output` as JSON Lines.
    """
    if limit is not None:
        check_whole("--limit", limit, 0, 10**15)
    verify = verify and limit is None
    layout = layout_named(format).name if format else None
    opened = open_tokenizer(tokenizer)
    runs: list[Run] = []
    loose: list[Path] = []
    for name in (os.fspath(item) for item in listed(shards)):
        if url := url_of(name):
            raise InputError(f"{url} is a URL, and decode reads local shards. Download them first.")
        folder = os.path.expanduser(name)  # noqa: PTH111
        if os.path.exists(os.path.join(folder, JOURNAL)):  # noqa: PTH110, PTH118
            raise InputError(f"{name} is unfinished. Run the same `fewtok encode` again, or name its shards.")
        if os.path.exists(os.path.join(folder, SHARDS)):  # noqa: PTH110, PTH118
            runs += _runs_of(Path(folder), opened)
        else:
            loose += find_shards(name)
    runs += [Run(name, list(paths), layout) for name, paths in groupby(dict.fromkeys(loose), _series)]
    for run in runs if verify else ():
        for path in [] if run.entries else run.paths:
            open_shard(path, run.layout)
    decoded = Decoded(opened, runs, eos, verify, limit)
    if output is not None:
        protect_inputs([output], [path for run in runs for path in run.paths], tokenizer)
        with log.shown(progress), atomic_file(output, overwrite=overwrite) as path, path.open("wb") as file:
            decoded.write(file)
    return decoded


def _series(path: Path) -> str:
    """fineweb_train_000001.bin goes on in fineweb_train_000002.bin."""
    return path.stem.rstrip("0123456789").rstrip("_-") or path.stem


def _runs_of(folder: Path, tokenizer: AnyTokenizer) -> list[Run]:
    manifest = read_manifest(folder, SHARDS)
    if (layout := LAYOUTS.get(manifest["format"])) is None:
        raise damaged(folder / SHARDS)
    end, name, digest = manifest["end_id"], *map(manifest["tokenizer"].get, ("name", "vocabulary_sha256"))
    if digest != vocabulary_digest(tokenizer.vocabulary):
        raise InputError(
            f"{folder} was made with {name}, and {tokenizer.name} has other tokens. Give that one."
        )
    runs = []
    for part in manifest["parts"]:
        paths = [folder / file["name"] for file in part["files"] if file["name"].endswith(layout.suffix)]
        runs.append(Run(part["name"], paths, layout.name, end, folder, part["files"]))
    return runs


# Finding shards, ours or other tools', and telling their layouts.

_SUFFIXES = sorted({layout.suffix for layout in LAYOUTS.values()})
_COMPANIONS = {other: layout.suffix for layout in LAYOUTS.values() for other in layout.suffixes[1:]}


def find_shards(name: str) -> list[Path]:
    """The files of ids that a file, its index, a Megatron prefix, a folder or a glob stands for."""
    name = os.path.expanduser(name)  # noqa: PTH111
    given = [path for path in (name, f"{name}.bin") if os.path.exists(path)][:1]  # noqa: PTH110
    found: list[Path] = []
    for path in map(Path, given or sorted(glob.glob(name, recursive=True))):  # noqa: PTH207
        if path.is_dir():
            found += sorted(file for file in path.rglob("*") if file.suffix in _SUFFIXES)
        elif other := next(filter(path.name.endswith, _COMPANIONS), None):
            found.append(path.with_name(path.name.removesuffix(other) + _COMPANIONS[other]))
        elif given or path.suffix in _SUFFIXES:
            found.append(path)
    if not found:
        raise InputError(f"{name[:300]} holds no shards ({' or '.join(_SUFFIXES)} files). Check the path.")
    return list(dict.fromkeys(found))


def open_shard(path: Path, layout: str | None = None) -> Shard:
    try:
        for file in filter(Path.is_file, (path, *map(path.with_suffix, _COMPANIONS))):
            with file.open("rb") as stream:
                check_not_pointer(file, stream.read(64))
        return (LAYOUTS[layout] if layout else _recognise(path)).open(path)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path and --format."
        ) from error


def _recognise(path: Path) -> Layout:
    named = [layout for layout in LAYOUTS.values() if layout.suffix == path.suffix]
    claiming = [layout for layout in named or LAYOUTS.values() if layout.claims and layout.claims(path)]
    if found := claiming or [layout for layout in named if not layout.claims]:
        return found[0]
    raise InputError(
        f"{path} is not named like a shard ({' or '.join(_SUFFIXES)}). If it is one, give its --format."
    )
