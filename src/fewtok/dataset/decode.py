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

from fewtok.corpus import limits, listed
from fewtok.corpus.output_guard import protect_inputs
from fewtok.corpus.output_manifests import JOURNAL, REMEDY, SHARDS, OutputFile, read_manifest
from fewtok.dataset.manifests import ShardsManifest
from fewtok.dataset.options import DecodeOptions
from fewtok.dataset.shard_encoder import find_end
from fewtok.dataset.shard_formats import LAYOUTS, PARQUET, Layout, Shard, layout_named
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import CheckFailed, DamagedFile, InputError
from fewtok.runtime.json_files import check_not_pointer
from fewtok.runtime.outputs import atomic_file
from fewtok.runtime.storage import url_of
from fewtok.tokenizer.backends import AnyTokenizer, Kind, open_tokenizer
from fewtok.tokenizer.backends.auto import vocabulary_digest


@dataclass(frozen=True)
class ShardSeries:
    """Shards whose ids follow one another: a split of a folder, or files with numbered names."""

    name: str
    paths: list[Path]
    layout: str | None
    end: int | None = None
    folder: Path = Path()
    files: list[OutputFile] = field(default_factory=list)  # from the manifest in `folder`
    bos: int | None = None  # that was put before each document


class Decoded:
    """The documents of some shards, read anew on each pass. The counts are those of the last pass."""

    def __init__(
        self,
        tokenizer: AnyTokenizer,
        series: list[ShardSeries],
        eos: str | int | None,
        verify: bool,
        limit: int | None,
    ) -> None:
        self.series, self.documents, self.bytes, self.tokens = series, 0, 0, 0
        self._tokenizer, self._verify, self._limit = tokenizer, verify, limit
        self._end = None if eos is None else find_end(tokenizer, eos)

    def __iter__(self) -> Iterator[str]:
        return (text for _, text in self.by_part())

    def __repr__(self) -> str:
        return f"<Decoded: the documents of {', '.join(each.name for each in self.series)}>"

    def by_part(self) -> Iterator[tuple[str, str]]:
        """Each document after the name of its part, such as train or val."""
        self.documents = self.bytes = self.tokens = 0
        for part, text in islice(self._documents(), self._limit):
            self.documents += 1
            self.bytes += len(text.encode())
            yield part, text

    def write(self, file: BinaryIO) -> None:
        """As JSON Lines. Where there are several parts, each record names its own."""
        with progress.task("Decoding") as task:
            for part, text in self.by_part():
                record = {"text": text, "part": part} if len(self.series) > 1 else {"text": text}
                file.write(orjson.dumps(record, option=orjson.OPT_APPEND_NEWLINE))
                task.update(status=f"{self.documents:,} documents")

    def to_json(self) -> dict[str, int]:
        return {"documents": self.documents, "bytes": self.bytes, "tokens": self.tokens}

    def _documents(self) -> Iterator[tuple[str, str]]:
        for each in self.series:
            for file in each.files if self._verify else ():
                if fault := file.mismatch(each.folder):
                    raise CheckFailed(f"{fault}. Copy it again, or run the same `fewtok encode` again.")
            end = next(
                (end for end in (self._end, each.end, self._tokenizer.end_id()) if end is not None), None
            )
            for shard, ids in self._rows(self._shards(each), end):
                yield each.name, self._text(shard, ids[1:] if len(ids) and ids[0] == each.bos else ids)

    def _shards(self, series: ShardSeries) -> Iterator[Shard]:
        """No checksum covers the manifest, so its end id is compared with the one in each shard."""
        for path in series.paths:
            shard = open_shard(path, series.layout)
            if series.end is not None and self._end is None and shard.tokens:
                found = shard.id_at(0 if LAYOUTS[shard.layout].end_first else shard.tokens - 1)
                if found != series.end:
                    raise DamagedFile(
                        f"{series.folder / SHARDS} has the end id {series.end}, and {path} has {found}. "
                        f"{REMEDY}"
                    )
            yield shard

    def _rows(self, shards: Iterable[Shard], end: int | None) -> Iterator[tuple[Shard, Array]]:
        for (is_indexed, _), alike in groupby(
            shards, lambda shard: (shard.offsets is not None, shard.layout)
        ):
            if not is_indexed:
                yield from self._split_at_end_ids(
                    alike, find_end(self._tokenizer, None) if end is None else end
                )
                continue
            for shard in alike:
                for ids in shard.documents():
                    self.tokens += len(ids)
                    yield shard, ids[:-1] if len(ids) and ids[-1] == end else ids

    def _split_at_end_ids(self, shards: Iterable[Shard], end: int) -> Iterator[tuple[Shard, Array]]:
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


@takes(DecodeOptions)
def decode(options: DecodeOptions) -> Decoded:
    """An iterable of the documents in shards of any format, whoever wrote them.

    A folder that `encode` wrote is read by its manifest, and with `verify` its checksums are checked,
    unless a `limit` asks for the first documents only. They are written to `output` as JSON Lines.
    """
    verify = options.verify and options.limit is None
    layout = layout_named(options.format).name if options.format else None
    tokenizer = open_tokenizer(options.tokenizer)
    series: list[ShardSeries] = []
    loose: list[Path] = []
    for name in (os.fspath(item) for item in listed(options.shards)):
        if url := url_of(name):
            raise InputError(f"{url} is a URL, and decode reads local shards. Download them first.")
        folder = os.path.expanduser(name)  # noqa: PTH111
        if os.path.exists(os.path.join(folder, JOURNAL)):  # noqa: PTH110, PTH118
            raise InputError(f"{name} is unfinished. Run the same `fewtok encode` again, or name its shards.")
        if os.path.exists(os.path.join(folder, SHARDS)):  # noqa: PTH110, PTH118
            series += _series_of(Path(folder), tokenizer)
        else:
            loose += find_shards(name)
    series += [
        ShardSeries(name, list(paths), layout) for name, paths in groupby(dict.fromkeys(loose), _series_name)
    ]
    for each in series if verify else ():
        for path in [] if each.files else each.paths:
            open_shard(path, each.layout)
    decoded = Decoded(tokenizer, series, options.eos, verify, options.limit)
    if options.output is not None:
        protect_inputs([options.output], [path for each in series for path in each.paths], options.tokenizer)
        with (
            progress.shown(options.progress),
            atomic_file(options.output, overwrite=options.overwrite) as path,
            path.open("wb") as file,
        ):
            decoded.write(file)
    return decoded


def _series_name(path: Path) -> str:
    """fineweb_train_000001.bin goes on in fineweb_train_000002.bin."""
    return path.stem.rstrip("0123456789").rstrip("_-") or path.stem


def _series_of(folder: Path, tokenizer: AnyTokenizer) -> list[ShardSeries]:
    manifest = read_manifest(folder, SHARDS, ShardsManifest)
    if manifest.tokenizer.vocabulary_sha256 != vocabulary_digest(tokenizer.vocabulary):
        raise InputError(
            f"{folder} was made with {manifest.tokenizer.name}, and {tokenizer.name} has other tokens. "
            "Give that one."
        )
    suffix, series = LAYOUTS[manifest.format].suffix, []
    for part in manifest.parts:
        paths = [folder / file.name for file in part.files if file.name.endswith(suffix)]
        series.append(
            ShardSeries(
                part.name, paths, manifest.format, manifest.end_id, folder, part.files, manifest.bos_id
            )
        )
    return series


# Finding shards, ours or other tools', and recognising their format.

_SUFFIXES = sorted({layout.suffix for layout in LAYOUTS.values()})
_SIDECARS = {other: layout.suffix for layout in LAYOUTS.values() for other in layout.suffixes[1:]}


def find_shards(name: str) -> list[Path]:
    """The files of ids that a file, its index, a Megatron prefix, a folder or a glob stands for."""
    name = os.path.expanduser(name)  # noqa: PTH111
    given = [path for path in (name, f"{name}.bin") if os.path.exists(path)][:1]  # noqa: PTH110
    found: list[Path] = []
    for path in map(Path, given or sorted(glob.glob(name, recursive=True))):  # noqa: PTH207
        if path.is_dir():
            inside = sorted(file for file in path.rglob("*") if file.suffix in _SUFFIXES)
            found += [
                file for file in inside if file.suffix != PARQUET.suffix
            ] or inside  # it may be the text
        elif other := next(filter(path.name.endswith, _SIDECARS), None):
            found.append(path.with_name(path.name.removesuffix(other) + _SIDECARS[other]))
        elif given or path.suffix in _SUFFIXES:
            found.append(path)
    if not found:
        raise InputError(f"{name[:300]} holds no shards ({' or '.join(_SUFFIXES)} files). Check the path.")
    return list(dict.fromkeys(found))


def open_shard(path: Path, layout: str | None = None) -> Shard:
    try:
        for file in filter(Path.is_file, (path, *map(path.with_suffix, _SIDECARS))):
            with file.open("rb") as stream:
                check_not_pointer(file, stream.read(64))
        return (LAYOUTS[layout] if layout else _recognise(path)).open(path)
    except OSError as error:
        raise InputError(
            f"Cannot read {error.filename}: {error.strerror}. Check the path and --format."
        ) from error


def _recognise(path: Path) -> Layout:
    named = [layout for layout in LAYOUTS.values() if layout.suffix == path.suffix]
    recognising = [
        layout for layout in named or LAYOUTS.values() if layout.recognises and layout.recognises(path)
    ]
    if found := recognising or [layout for layout in named if not layout.recognises]:
        return found[0]
    raise InputError(
        f"{path} is not named like a shard ({' or '.join(_SUFFIXES)}). If it is one, give its --format."
    )
