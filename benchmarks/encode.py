"""Batch encoding speed beside other encoders, on all cores, in a warm process with a cold piece cache.

    python -m benchmarks.encode [CORPUS ...] [--runs 3] [--tokenizer DIR]

All get GPT-2's vocabulary and split, or those of a folder that `fewtok train --portable` wrote. So all but
fewest-token segmentation must give the same number of tokens. Each run gets a new encoder and new strings,
since Python keeps a string's UTF-8 once it is made.
"""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from pathlib import Path

import gigatoken
import numpy as np
import tiktoken
from huggingface_hub import hf_hub_download

from benchmarks.peers import corpus_path, texts_of
from fewtok import Specials, Tokenizer, load
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.threads import thread_count
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS

END = "<|endoftext|>"


def gpt2() -> tuple[Tokenizer, str]:
    """As a tokenizer of ours, and as its own `tokenizer.json`."""
    source = Path(hf_hub_download("openai-community/gpt2", "tokenizer.json")).read_text("utf-8")
    merges = [m.split(" ") if isinstance(m, str) else m for m in json.loads(source)["model"]["merges"]]
    ids = {text: number for number, text in enumerate([*BYTE_CHARACTERS, *map("".join, merges)])}
    tokens = [bytes(ids[character] for character in text) for text in ids]
    pairs = np.array([[ids[left], ids[right]] for left, right in merges])
    return Tokenizer("gpt2", Ragged.of_bytes(tokens), merges=pairs), source


def contenders(folder: Path | None) -> dict[str, Callable[[], Callable]]:
    """For each name, a function that builds an encoder and returns its batch method."""
    bpe, source = (load(folder), (folder / "tokenizer.json").read_text("utf-8")) if folder else gpt2()

    def ours(pairs: np.ndarray | None) -> Callable:
        return Tokenizer(bpe.split, bpe.tokens, merges=pairs, specials=Specials.of(())).encode_batch

    def openai() -> Callable:
        ranks = {token: rank for rank, token in enumerate(bpe.spellings)}
        encoding = tiktoken.Encoding("", pat_str=bpe.split.pattern, mergeable_ranks=ranks, special_tokens={})
        return lambda texts: encoding.encode_ordinary_batch(texts, num_threads=thread_count())

    def giga() -> Callable:
        tokenizer = gigatoken.Tokenizer.from_json(source)
        return lambda texts: tokenizer.encode_batch(texts, parallel=True)

    return {
        "fewtok, fewest tokens": lambda: ours(None),
        "fewtok, merge ranks": lambda: ours(bpe.merges),
        "gigatoken": giga,
        "tiktoken": openai,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="*", default=["english", "code", "multilingual"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--tokenizer", type=Path)
    arguments = parser.parse_args()
    builders = contenders(arguments.tokenizer)
    print(f"MB/s on {thread_count()} threads, median of {arguments.runs} runs\n")
    print(f"| Corpus | {' | '.join(builders)} |\n|---|{'--:|' * len(builders)}")
    for corpus in arguments.corpora:
        documents = [text.encode() for text in texts_of(corpus_path(corpus)) if END not in text]
        speeds, tokens = {name: [] for name in builders}, {}
        for _ in range(arguments.runs):
            for name, build in builders.items():
                encode, texts = build(), [document.decode() for document in documents]
                encode(["a", "é"])
                started = time.perf_counter()
                rows = encode(texts)
                speeds[name].append(sum(map(len, documents)) / 1e6 / (time.perf_counter() - started))
                tokens[name] = sum(map(len, rows))
                del rows
        fewest, *by_rank = tokens.values()
        if len(set(by_rank)) != 1 or fewest > by_rank[0]:
            raise SystemExit(f"The encoders disagree on {corpus}: {tokens}")
        print(
            f"| {corpus} | {' | '.join(f'{statistics.median(s):.0f}' for s in speeds.values())} |", flush=True
        )


if __name__ == "__main__":
    main()
