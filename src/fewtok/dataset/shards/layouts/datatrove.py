"""datatrove's and nanotron's shards: ids, each document's end in .index, and the width in .metadata."""

from pathlib import Path

import numpy as np

from fewtok.dataset.shards.layouts.base import (
    Contents,
    Layout,
    Shard,
    Written,
    bare,
    check_size,
    damaged,
    located,
)
from fewtok.runtime.arrays import offsets_of
from fewtok.runtime.errors import InputError


def _companions(contents: Contents) -> dict[str, bytes]:
    power = min((len(str(contents.tokens)) - 1) // 3, 4)
    readable = f"{contents.tokens / 1000**power:.3g} {' kMGT'[power].strip()}T"
    return {
        ".ds.index": offsets_of(contents.lengths)[1:].astype("<u8").tobytes(),
        ".ds.metadata": f"{contents.tokenizer}|{contents.id_bytes}\n{contents.tokens}\n{readable}".encode(),
    }


def _open(path: Path) -> Shard:
    index, metadata, size = Path(f"{path}.index"), Path(f"{path}.metadata"), path.stat().st_size
    width = None
    if metadata.exists():
        with metadata.open("rb") as file:
            width = {b"2": 2, b"4": 4}.get(file.readline(1 << 16).strip().rpartition(b"|")[2])
    if not index.exists():  # datatrove can be told to write none
        if width is None:
            raise InputError(f"{path} has no .index or .metadata beside it to tell its width. Copy them too.")
        return bare(path, "datatrove", width)
    if index.stat().st_size % 8 or index.stat().st_size > 8 * size:
        raise damaged(index, f"its size does not fit {path.name}")
    offsets = np.append(0, np.fromfile(index, "<i8"))
    if (offsets[1:] < offsets[:-1]).any():
        raise damaged(index, "its documents are out of order")
    tokens = int(offsets[-1])
    width = width or (4 if size == 4 * tokens else 2)
    check_size(path, tokens * width, index.name)
    return Shard(path, "datatrove", np.dtype(f"<u{width}"), tokens, offsets=offsets)


def _advice(written: Written) -> list[str]:
    lines = [
        f"# datatrove: read {located(written.folder)} with token_size={written.id_bytes}, pattern *.ds",
        f"# nanotron: give it as dataset_folder, and {written.tokenizer} as tokenizer_name_or_path",
    ]
    missing = f"# it loads that name, so first save the tokenizer for transformers as ./{written.tokenizer}"
    return lines if written.is_loadable else [*lines, missing]


LAYOUT = Layout(
    "datatrove", ".ds", _open, _advice, companions=_companions, reads_folders=True, reads_urls=True
)
