"""llm.c's shards: a header, and then the ids, with the end id before each document."""

import shlex
import struct
from pathlib import Path

import numpy as np

from fewtok.dataset.shards.layouts.base import Layout, Shard, Written, check_size, damaged, located

_HEADER = struct.Struct("<3i1012x")  # magic, version, tokens
_MARKS = {2: (20240520, 1), 4: (20240801, 7)}  # by bytes per id


def _claims(path: Path) -> bool:
    with path.open("rb") as file:
        return int.from_bytes(file.read(4), "little") in [magic for magic, _ in _MARKS.values()]


def _open(path: Path) -> Shard:
    with path.open("rb") as file:
        magic, version, tokens = _HEADER.unpack(file.read(_HEADER.size).ljust(_HEADER.size, b"\0"))
    width = next((width for width, marks in _MARKS.items() if marks == (magic, version)), None)
    if width is None or tokens < 0:
        raise damaged(path, "it does not begin as an llm.c shard does")
    check_size(path, _HEADER.size + tokens * width, "its header")
    return Shard(path, "llmc", np.dtype(f"<u{width}"), tokens, _HEADER.size)


def _advice(written: Written) -> list[str]:
    """Both of its GPT-2 trainers have the vocabulary size in their source.

    They would sample from GPT-2's end id and print with its tokens, so sampling stays off.
    """
    train = shlex.quote(located(written.folder / "train_*.bin"))
    val = written.validation and shlex.quote(located(next(iter(written.validation)).parent / "val_*.bin"))
    if written.id_bytes == 4:
        return [
            "# llm.c's GPT-2 trainers read only 16-bit ids. Its train_llama3.py reads these, and fine-tunes",
            f"# Llama 3.1, whose tokenizer they must come from: --input_bin {train}",
        ]
    ids, rows = written.vocab_size, -(-written.vocab_size // 128) * 128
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


LAYOUT = Layout(
    "llmc",
    ".bin",
    _open,
    _advice,
    claims=_claims,
    header=lambda tokens, id_bytes: _HEADER.pack(*_MARKS[id_bytes], tokens),
    end_first=True,
    usual_tokens=10**8,
    most_bytes=2**31,  # its loader casts an offset to int before it seeks
)
