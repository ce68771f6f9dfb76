"""The shard formats of Megatron, datatrove, nanoGPT, llm.c and `datasets`. All numbers are little-endian."""

import os
import shlex
import struct
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO, Literal

import numpy as np

from fewtok.dataset.parquet_shards import Packing, read_sequences, write_parquet
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import url_of

_IDS_PER_READ = 1 << 20


@dataclass(frozen=True)
class ShardInfo:
    """What a shard's index and metadata are made from."""

    lengths: Array  # of each document in ids, its end id included; empty for a layout without an index
    tokens: int
    id_bytes: int
    tokenizer: str


@dataclass(frozen=True)
class Shard:
    """A file of ids that is open for reading. Parquet's has no `tokens` or `offsets` but in its rows."""

    path: Path  # of the ids
    layout: str
    dtype: np.dtype
    tokens: int
    start: int = 0  # in bytes
    offsets: Array | None = None  # of the documents, in ids, if there is an index

    def documents(self) -> Iterator[Array]:
        assert self.offsets is not None
        with self.path.open("rb") as file:
            for start, end in pairwise(self.offsets):
                yield np.frombuffer(file.read((end - start) * self.dtype.itemsize), self.dtype)

    def id_at(self, place: int) -> int:
        offset = self.start + place * self.dtype.itemsize
        return int(np.fromfile(self.path, self.dtype, 1, offset=offset)[0])

    def blocks(self) -> Iterator[Array]:
        with self.path.open("rb") as file:
            file.seek(self.start)
            while block := file.read(_IDS_PER_READ * self.dtype.itemsize):
                yield np.frombuffer(block, self.dtype)


@dataclass(frozen=True)
class StageFiles:
    """The shards of one stage of training, from which the trainer's command line is made."""

    shards: dict[Path, int]  # each file of ids, with its size in bytes
    validation: dict[Path, int]
    id_bytes: int
    vocab_size: int
    tokenizer: str  # as `ShardInfo` names it
    is_loadable: bool  # whether transformers finds the tokenizer by that name
    is_packed: bool

    @property
    def folder(self) -> Path:
        return next(iter(self.shards)).parent


@dataclass(frozen=True)
class Layout:
    """One trainer's shard format: how it lays ids out in files, and how to tell the trainer about them."""

    name: str
    suffix: str  # of the file of ids
    open: Callable[[Path], Shard]  # any tool's shard, by its file of ids. It checks an index before use
    advice: Callable[[StageFiles], list[str]]  # shell lines that point the trainer at the shards
    recognises: Callable[[Path], bool] | None = None  # tells its shards from others with the same suffix
    header: Callable[[int, int], bytes] = lambda tokens, id_bytes: b""
    sidecars: Callable[[ShardInfo], dict[str, bytes]] | None = None  # the other files, by suffix
    # For a shard of rows with labels, and not of bare ids: writes batches of documents on so many threads.
    to_rows: Callable[[Iterable[Ragged], BinaryIO, Packing | None, int | None], None] | None = None
    found_by: str = ""  # the suffix by which the trainer finds a shard, if not `suffix`; that file comes last
    widths: tuple[int, ...] = (2, 4)
    end_first: bool = False  # the end id comes before each document
    one_file: bool = False  # a split is a single file, and a shard is only a stretch to resume from
    reads_folders: bool = False  # the trainer takes every shard under a folder, whatever its name
    reads_urls: bool = False
    default_tokens: int = 10**9
    max_bytes: int = 2 * 10**13  # of a file of ids

    def max_tokens(self, id_bytes: int) -> int:
        return (self.max_bytes - len(self.header(0, id_bytes))) // id_bytes

    @property
    def suffixes(self) -> list[str]:
        """Of all a shard's files, its ids first."""
        return [
            self.suffix,
            *(self.sidecars(ShardInfo(np.zeros(0, int), 0, 2, "")) if self.sidecars else ()),
        ]


def absolute(path: Path) -> str:
    """A path or URL that the trainer can open from any working directory."""
    return url_of(path) or os.path.abspath(path)  # noqa: PTH100 (a link keeps its own name)


def damaged(path: Path, problem: str) -> InputError:
    return InputError(f"{path} is damaged: {problem}. Copy it again, or encode again.")


def headerless_shard(path: Path, layout: str, width: int) -> Shard:
    tokens, over = divmod(path.stat().st_size, width)
    if over:
        raise damaged(path, "it ends within an id")
    return Shard(path, layout, np.dtype(f"<u{width}"), tokens)


def check_size(path: Path, size: int, declared_by: str) -> None:
    if (found := path.stat().st_size) != size:
        raise damaged(path, f"it has {found:,} bytes, and {declared_by} calls for {size:,}")


# Megatron's `IndexedDataset`: ids in a .bin file, and an index of them in an .idx file.

_MEGATRON_HEADER = struct.Struct("<9sQBQQ")  # magic, version, type of id, sequences, documents + 1
_MEGATRON_MAGIC = b"MMIDIDX\0\0"
_MEGATRON_TYPES = {1: "<u1", 2: "<i1", 3: "<i2", 4: "<i4", 5: "<i8", 8: "<u2"}


def megatron_index(info: ShardInfo) -> bytes:
    """Each document is one sequence. There is no unsigned 32-bit type, and ids stay far below 2^31."""
    count, code = len(info.lengths), {2: 8, 4: 4}[info.id_bytes]
    starts = offsets_of(info.lengths)[:-1] * info.id_bytes
    arrays = info.lengths.astype("<i4"), starts.astype("<i8"), np.arange(count + 1, dtype="<i8")
    return b"".join([_MEGATRON_HEADER.pack(_MEGATRON_MAGIC, 1, code, count, count + 1), *map(bytes, arrays)])


def _open_megatron(path: Path) -> Shard:
    index, header = path.with_suffix(".idx"), _MEGATRON_HEADER
    with index.open("rb") as file:
        head = file.read(header.size)
        if len(head) < header.size or not head.startswith(_MEGATRON_MAGIC):
            raise damaged(index, "it does not begin as a Megatron index does")
        _, version, code, sequences, edges = header.unpack(head)
        if version != 1 or code not in _MEGATRON_TYPES:
            raise damaged(
                index, f"it has version {version} and type {code}, not version 1 with whole numbers"
            )
        size = header.size + 12 * sequences + 8 * edges
        if not edges or index.stat().st_size not in (size, size + sequences):  # with a mode for each, or not
            raise damaged(index, f"its size does not fit the {sequences:,} sequences that it declares")
        lengths = np.fromfile(file, "<i4", sequences)
        starts, firsts = np.fromfile(file, "<i8", sequences), np.fromfile(file, "<i8", edges)
    dtype, offsets = np.dtype(_MEGATRON_TYPES[code]), offsets_of(lengths.astype(np.int64))
    if (lengths < 0).any() or not np.array_equal(starts, offsets[:-1] * dtype.itemsize):
        raise damaged(index, "its sequences do not follow one another")
    if firsts[0] != 0 or firsts[-1] != sequences or (firsts[1:] < firsts[:-1]).any():
        raise damaged(index, "its documents do not cover its sequences in order")
    check_size(path, int(offsets[-1]) * dtype.itemsize, index.name)
    return Shard(path, "megatron", dtype, int(offsets[-1]), offsets=offsets[firsts])


def _megatron_advice(stage: StageFiles) -> list[str]:
    if not stage.validation:
        return [f"--data-path {_blend(stage.shards)} --split 100,0,0 --eval-iters 0"]
    return [f"--train-data-path {_blend(stage.shards)} --valid-data-path {_blend(stage.validation)}"]


def _blend(shards: dict[Path, int]) -> str:
    """Without weights, Megatron reads several prefixes for one epoch at most, however long the run."""
    prefixes = [shlex.quote(absolute(file.with_suffix(""))) for file in shards]
    weighted = (f"{size} {prefix}" for prefix, size in zip(prefixes, shards.values(), strict=True))
    return " ".join(weighted if len(shards) > 1 else prefixes)


MEGATRON = Layout(
    "megatron",
    ".bin",
    _open_megatron,
    _megatron_advice,
    recognises=lambda path: path.with_suffix(".idx").exists(),
    sidecars=lambda info: {".idx": megatron_index(info)},
    found_by=".idx",
)


# datatrove's and nanotron's shards: ids, each document's end in .index, and the width in .metadata.


def _datatrove_sidecars(info: ShardInfo) -> dict[str, bytes]:
    power = min((len(str(info.tokens)) - 1) // 3, 4)
    readable = f"{info.tokens / 1000**power:.3g} {' kMGT'[power].strip()}T"
    return {
        ".ds.index": offsets_of(info.lengths)[1:].astype("<u8").tobytes(),
        ".ds.metadata": f"{info.tokenizer}|{info.id_bytes}\n{info.tokens}\n{readable}".encode(),
    }


def _open_datatrove(path: Path) -> Shard:
    index, metadata, size = Path(f"{path}.index"), Path(f"{path}.metadata"), path.stat().st_size
    width = None
    if metadata.exists():
        with metadata.open("rb") as file:
            width = {b"2": 2, b"4": 4}.get(file.readline(1 << 16).strip().rpartition(b"|")[2])
    if not index.exists():  # datatrove can be told to write none
        if width is None:
            raise InputError(f"{path} has no .index or .metadata beside it to tell its width. Copy them too.")
        return headerless_shard(path, "datatrove", width)
    if index.stat().st_size % 8 or index.stat().st_size > 8 * size:
        raise damaged(index, f"its size does not fit {path.name}")
    offsets = np.append(0, np.fromfile(index, "<i8"))
    if (offsets[1:] < offsets[:-1]).any():
        raise damaged(index, "its documents are out of order")
    tokens = int(offsets[-1])
    width = width or (4 if size == 4 * tokens else 2)
    check_size(path, tokens * width, index.name)
    return Shard(path, "datatrove", np.dtype(f"<u{width}"), tokens, offsets=offsets)


def _datatrove_advice(stage: StageFiles) -> list[str]:
    lines = [
        f"# datatrove: read {absolute(stage.folder)} with token_size={stage.id_bytes}, pattern *.ds",
        f"# nanotron: give it as dataset_folder, and {stage.tokenizer} as tokenizer_name_or_path",
    ]
    missing = f"# it loads that name, so first save the tokenizer for transformers as ./{stage.tokenizer}"
    return lines if stage.is_loadable else [*lines, missing]


DATATROVE = Layout(
    "datatrove",
    ".ds",
    _open_datatrove,
    _datatrove_advice,
    sidecars=_datatrove_sidecars,
    reads_folders=True,
    reads_urls=True,
)


# nanoGPT's train.bin and val.bin: 16-bit ids and nothing else.

_NANOGPT_VOCAB_SIZE = 50_304  # what its model assumes without a meta.pkl


def _nanogpt_advice(stage: StageFiles) -> list[str]:
    """No flag sets the folder or the vocabulary size. An absolute `dataset` replaces its `data/`."""
    lines = [] if stage.validation else ["# nanoGPT also needs a val.bin, which --validation makes"]
    if (rows := -(-stage.vocab_size // 64) * 64) != _NANOGPT_VOCAB_SIZE:
        code = f"import pickle, sys; pickle.dump(dict(vocab_size={rows}), sys.stdout.buffer)"
        lines.append(f"python -c '{code}' > {shlex.quote(absolute(stage.folder / 'meta.pkl'))}")
    return [*lines, f"python train.py --dataset={shlex.quote(absolute(stage.folder))}"]


NANOGPT = Layout(
    "nanogpt",
    ".bin",
    lambda path: headerless_shard(path, "nanogpt", 2),
    _nanogpt_advice,
    widths=(2,),
    one_file=True,
)


# llm.c's shards: a header, and then the ids, with the end id before each document.

_LLMC_HEADER = struct.Struct("<3i1012x")  # magic, version, tokens
_LLMC_MARKS = {2: (20240520, 1), 4: (20240801, 7)}  # by bytes per id


def _is_llmc(path: Path) -> bool:
    with path.open("rb") as file:
        return int.from_bytes(file.read(4), "little") in [magic for magic, _ in _LLMC_MARKS.values()]


def _open_llmc(path: Path) -> Shard:
    with path.open("rb") as file:
        magic, version, tokens = _LLMC_HEADER.unpack(
            file.read(_LLMC_HEADER.size).ljust(_LLMC_HEADER.size, b"\0")
        )
    width = next((width for width, marks in _LLMC_MARKS.items() if marks == (magic, version)), None)
    if width is None or tokens < 0:
        raise damaged(path, "it does not begin as an llm.c shard does")
    check_size(path, _LLMC_HEADER.size + tokens * width, "its header")
    return Shard(path, "llmc", np.dtype(f"<u{width}"), tokens, _LLMC_HEADER.size)


def _llmc_advice(stage: StageFiles) -> list[str]:
    """Both of its GPT-2 trainers have the vocabulary size in their source.

    They would sample from GPT-2's end id and print with its tokens, so sampling stays off.
    """
    train = shlex.quote(absolute(stage.folder / "train_*.bin"))
    val = stage.validation and shlex.quote(absolute(next(iter(stage.validation)).parent / "val_*.bin"))
    if stage.id_bytes == 4:
        return [
            "# llm.c's GPT-2 trainers read only 16-bit ids. Its train_llama3.py reads these, and fine-tunes",
            f"# Llama 3.1, whose tokenizer they must come from: --input_bin {train}",
        ]
    ids, rows = stage.vocab_size, -(-stage.vocab_size // 128) * 128
    flags = f"--input_bin {train}" + (f" --input_val_bin {val} --val_loss_every 20" if val else "")
    return [
        rf"sed -i.bak -E 's/(config\.vocab_size = |, vocab_size=)[0-9]+/\1{ids}/; "
        rf"s/(config\.padded_vocab_size = )[0-9]+/\1{rows}/' train_gpt2.cu train_gpt2.py",
        f"make train_gpt2cu && ./train_gpt2cu -e d12 -s 0 -i {train} -j {val}"
        if val
        else "# train_gpt2cu also needs shards for -j, which --validation makes",
        "# or, in PyTorch:",
        f"python train_gpt2.py --model d12 --write_tensors 0 --overfit_single_batch 0 {flags}",
    ]


LLMC = Layout(
    "llmc",
    ".bin",
    _open_llmc,
    _llmc_advice,
    recognises=_is_llmc,
    header=lambda tokens, id_bytes: _LLMC_HEADER.pack(*_LLMC_MARKS[id_bytes], tokens),
    end_first=True,
    default_tokens=10**8,
    max_bytes=2**31,  # its loader casts an offset to int before it seeks
)


# Parquet that `datasets` loads, for transformers' `Trainer` and TRL's `SFTTrainer`.


class _ParquetShard(Shard):
    def documents(self) -> Iterator[Array]:
        try:
            yield from read_sequences(self.path)
        except ValueError as error:
            raise damaged(self.path, str(error)) from None


def _parquet_advice(stage: StageFiles) -> list[str]:
    files = {"train": absolute(stage.folder / "train_*.parquet")}
    if stage.validation:
        files["validation"] = absolute(next(iter(stage.validation)).parent / "val_*.parquet")
    collator = "default_data_collator" if stage.is_packed else "DataCollatorForSeq2Seq(tokenizer)"
    return [
        f"data = datasets.load_dataset('parquet', data_files={files!r})",
        f"# transformers: Trainer(model, args, {collator}, data['train'])",
        "# TRL: SFTTrainer(model, SFTConfig(max_length=None), train_dataset=data['train'])",
    ]


PARQUET = Layout(
    "parquet",
    ".parquet",
    lambda path: _ParquetShard(path, "parquet", np.dtype("<i4"), 0, offsets=np.zeros(1, np.int64)),
    _parquet_advice,
    to_rows=write_parquet,
    widths=(4,),
    reads_urls=True,
    default_tokens=10**8,
)


# To add a format, list its `Layout` here and its name in `options.SHARD_FORMATS`.
LAYOUTS = {layout.name: layout for layout in (MEGATRON, DATATROVE, NANOGPT, LLMC, PARQUET)}


def layout_named(name: str) -> Layout:
    """`llm.c` and `nanoGPT` are understood too."""
    if layout := LAYOUTS.get(name.lower().replace(".", "")):
        return layout
    raise InputError(
        f"--format {name} is no shard format. Give one of: {', '.join(LAYOUTS)}. "
        "The format of a corpus goes in --input-format."
    )


def choose_width(layout: Layout, ids: int, wanted: int | None) -> Literal[2, 4]:
    """Bytes per id: `wanted`, or the fewest that hold `ids` different ones."""
    needed = 2 if ids <= 1 << 16 else 4
    width = wanted or max(needed, layout.widths[0])
    wider = ", ".join(other.name for other in LAYOUTS.values() if 4 in other.widths)
    if width not in layout.widths or width < needed:
        problem = f"The tokenizer has {ids:,} ids, and 16 bits hold 65,536. " if needed == 4 else ""
        if 4 in layout.widths:
            raise InputError(f"{problem}Leave out --id-bytes.")
        raise InputError(
            f"{problem}The {layout.name} format has only 16-bit ids. For 32, choose from {wider}."
        )
    return 2 if width == 2 else 4
