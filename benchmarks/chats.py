"""`fewtok encode` of chats, beside `datasets.map` with `apply_chat_template`.

    python -m benchmarks.chats TOKENIZER [CORPUS] [--bytes 100MB] [--turn-bytes 600] [--runs 1]

The chats have 2, 4 or 6 turns, which are cut from the corpus. fewtok is timed as a whole command, from JSON
Lines to Parquet with labels. Of `datasets` only `map` is timed, without Python's start, its imports or
`load_dataset`. It is batched, has a process for each core, and asks for the assistant's mask if the template
has `{% generation %}` tags. With `--one-process`, the tokenizer's own threads use the cores instead.
"""

import argparse
import json
import operator
import os
import resource
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from itertools import cycle, islice
from pathlib import Path

import datasets
import numpy as np
import pyarrow.parquet
from transformers import AutoTokenizer

from benchmarks.peers import corpus_path
from benchmarks.train import measured
from fewtok.cli.numbers import PARSERS
from fewtok.corpus import Corpus
from fewtok.runtime.threads import thread_count


def write_chats(corpus: Path, path: Path, most: int, turn_bytes: int) -> int:
    """Gives the number of chats."""
    texts = (document.text for document in Corpus(corpus).documents())
    turns = (text[at : at + turn_bytes] for text in texts for at in range(0, len(text), turn_bytes))
    chats = 0
    with path.open("w", encoding="utf-8") as file:
        for length in cycle([2, 4, 6]):
            said = zip(cycle(["user", "assistant"]), islice(turns, length))
            messages = [{"role": role, "content": content} for role, content in said]
            if len(messages) < length or most <= 0:
                break
            print(json.dumps({"messages": messages}, ensure_ascii=False), file=file)
            chats, most = chats + 1, most - sum(len(each["content"].encode()) for each in messages)
    return chats


def differing_rows(ours: pyarrow.Table, theirs: pyarrow.Table) -> list[int]:
    def column(table: pyarrow.Table, name: str) -> np.ndarray:
        return table[name].to_numpy()

    same = map(np.array_equal, column(ours, "input_ids"), column(theirs, "input_ids"))
    if "assistant_masks" in theirs.column_names:
        masks = (labels >= 0 for labels in column(ours, "labels"))
        same = map(operator.and_, same, map(np.array_equal, masks, column(theirs, "assistant_masks")))
    return [row for row, is_same in zip(range(max(len(ours), len(theirs))), same, strict=True) if not is_same]


def timed(job: Callable[[], object]) -> tuple[float, float, object]:
    """Its seconds, its CPU seconds with those of its children, and its result."""

    def spent() -> float:
        return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    started, before = time.perf_counter(), spent()
    result = job()
    return time.perf_counter() - started, spent() - before, result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tokenizer", help="a folder or a name on the Hub, with a chat template")
    parser.add_argument("corpus", nargs="?", default="english")
    parser.add_argument("--bytes", type=PARSERS["SIZE"], default=10**15, help="use only so much of its text")
    parser.add_argument("--turn-bytes", type=int, default=600)
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--one-process", action="store_true")
    options = parser.parse_args()
    os.environ["TOKENIZERS_PARALLELISM"] = str(options.one_process).lower()
    datasets.disable_progress_bars()
    tokenizer = AutoTokenizer.from_pretrained(options.tokenizer, model_max_length=10**9)
    has_tags = "endgeneration" in tokenizer.chat_template

    def tokenize(batch: dict) -> dict:
        found = tokenizer.apply_chat_template(batch["messages"], return_assistant_tokens_mask=has_tags)
        return {name: found[name] for name in ("input_ids", "assistant_masks") if name in found}

    with tempfile.TemporaryDirectory() as name:
        work, source = Path(name), corpus_path(options.corpus)
        count = write_chats(source, work / "chats.jsonl", options.bytes, options.turn_bytes)
        write_chats(source, work / "warm.jsonl", 1, options.turn_bytes)
        encode = [sys.executable, "-m", "fewtok", "encode", options.tokenizer, "-o", work / "shards"]
        encode += ["--format", "parquet", "--overwrite"]
        measured([*encode, work / "warm.jsonl"])  # compiles any kernel that is not cached
        data = datasets.load_dataset("json", data_files=str(work / "chats.jsonl"), cache_dir=name)["train"]
        settings = {"batched": True, "remove_columns": ["messages"], "load_from_cache_file": False}
        settings["num_proc"] = None if options.one_process else thread_count()
        jobs = {
            "fewtok encode": lambda: measured([*encode, work / "chats.jsonl"]),
            "datasets.map": lambda: data.map(tokenize, **settings),
        }
        runs = [{tool: timed(job) for tool, job in jobs.items()} for _ in range(options.runs)]
        ours = pyarrow.parquet.read_table(sorted((work / "shards").glob("*.parquet")))
        theirs = runs[-1]["datasets.map"][2].data.table
        rows = differing_rows(ours, theirs)
        spelling = sum(any(text in str(data[row]) for text in tokenizer.get_added_vocab()) for row in rows)
        size = (work / "chats.jsonl").stat().st_size
    print(f"{count:,} chats, {size / 1e6:.0f} MB, {thread_count()} cores, the median of {options.runs}")
    print(f"Other ids{' or masks' * has_tags} in {len(rows)}, of which {spelling} spell a special token\n")
    print("| Tool | Seconds | Ratio | CPU seconds | Ratio |\n|---|--:|--:|--:|--:|")
    medians = {tool: [statistics.median(run[tool][n] for run in runs) for n in (0, 1)] for tool in jobs}
    first = medians["fewtok encode"]
    for tool, (seconds, spent) in medians.items():
        print(
            f"| {tool} | {seconds:.1f} | {seconds / first[0]:.1f}× | {spent:.1f} | {spent / first[1]:.1f}× |"
        )


if __name__ == "__main__":
    main()
