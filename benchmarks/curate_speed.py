"""Near-deduplication with the quality rules beside datatrove's, and memory at ten times the input.

python -m benchmarks.curate_speed [--bytes 2e6] [--only peer|default|memory]
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import orjson

from fewtok.corpus import Corpus

CORES = len(os.sched_getaffinity(0))
DATA = Path(__file__).parents[2] / "shared" / "data" / "english.jsonl.zst"
SAME_JOB = ("--steps", "near-dedup,quality")


class Run(NamedTuple):
    seconds: float
    cpu_seconds: float
    peak_bytes: int  # of the largest process
    output: dict[str, Any]


def measured(*command: Any) -> Run:
    """A command that prints JSON, start-up included."""
    started = time.perf_counter()
    with tempfile.TemporaryFile() as log:
        process = subprocess.Popen([sys.executable, *map(str, command)], stdout=subprocess.PIPE, stderr=log)
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            log.seek(0)
            raise SystemExit(log.read().decode()[-3000:])
    cpu_seconds = usage.ru_utime + usage.ru_stime
    return Run(time.perf_counter() - started, cpu_seconds, usage.ru_maxrss * 1024, json.loads(output))


def ours(corpus: Path, *flags: Any) -> Run:
    with tempfile.TemporaryDirectory() as scratch:
        return measured("-m", "fewtok", "curate", corpus, "-o", Path(scratch, "out"), "--json", *flags)


def run_datatrove(corpus: str, scratch: str) -> None:
    """Its four filters and four stages of MinHash, all with their defaults, on every core.

    The filters come first, so that MinHash has less to do. Output is not compressed, since ours is not.
    """
    from datatrove.executor import LocalPipelineExecutor
    from datatrove.pipeline import dedup, filters
    from datatrove.pipeline.dedup import minhash
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.writers import JsonlWriter

    passed, signatures, buckets, clusters, kept = (f"{scratch}/{number}" for number in range(5))
    rules = [
        filters.GopherRepetitionFilter(),
        filters.GopherQualityFilter(),
        filters.C4QualityFilter(),
        filters.FineWebQualityFilter(),
    ]
    first = [JsonlReader(corpus), *rules, JsonlWriter(passed, compression=None)]
    last = [JsonlReader(passed), minhash.MinhashDedupFilter(clusters), JsonlWriter(kept, compression=None)]
    stages = [
        ([*first, dedup.MinhashDedupSignature(signatures)], CORES),
        ([minhash.MinhashDedupBuckets(signatures, buckets)], minhash.MinhashConfig().num_buckets),
        ([minhash.MinhashDedupCluster(buckets, clusters)], 1),
        (last, CORES),
    ]
    for number, (pipeline, tasks) in enumerate(stages):
        logs = f"{scratch}/logs{number}"
        # Forked workers start sooner than those of its default, and their CPU time is counted.
        LocalPipelineExecutor(pipeline, tasks, min(tasks, CORES), logs, start_method="fork").run()
    print(json.dumps({"kept": sum(file.read_bytes().count(b"\n") for file in Path(kept).iterdir())}))


def leading(path: Path, size: float) -> Iterator[str]:
    for document in Corpus(path).documents():
        if size <= 0:
            return
        size -= len(document.text.encode())
        yield document.text


def write(folder: Path, texts: Iterable[str]) -> Path:
    """One file for each core, which is how datatrove divides work."""
    folder.mkdir()
    files = [(folder / f"{number}.jsonl").open("wb") for number in range(CORES)]
    for number, text in enumerate(texts):
        files[number % CORES].write(orjson.dumps({"text": text}) + b"\n")
    for file in files:
        file.close()
    return folder


def reworded(texts: Iterable[str], seed: int) -> Iterator[str]:
    """With every fourth word changed, so that the index must hold each copy."""
    rng = random.Random(seed)
    for text in texts:
        words = text.split(" ")
        words[::4] = rng.choices(words, k=len(words[::4]))
        yield " ".join(words)


def table(columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def print_speeds(runs: dict[str, Run]) -> None:
    size, documents = (next(iter(runs.values())).output[key] for key in ("bytes", "documents"))
    rows = [
        [
            name,
            f"{run.seconds:.1f}",
            f"{run.cpu_seconds:.1f}",
            f"{size / run.seconds / 1e6:.2f}",
            run.output["kept"],
        ]
        for name, run in runs.items()
    ]
    table(
        [f"{size / 1e6:.0f} MB, {CORES} cores", "Seconds", "CPU seconds", "MB/s", f"Kept of {documents}"],
        rows,
    )


def print_memory(runs: Sequence[Run]) -> None:
    rows = []
    for run in runs:
        index = sum(step.get("index_bytes", 0) for step in run.output["steps"].values())
        sizes = (f"{size / 1e6:.0f}" for size in (run.output["bytes"], run.peak_bytes))
        rows.append([run.output["documents"], *sizes, f"{index / 1e6:.1f}"])
    table(["Documents", "Text, MB", "Largest process, MB", "Indexes, MB"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path, default=DATA)
    parser.add_argument("--bytes", type=float, default=float("inf"), help="how much of its text to use")
    parts = ("peer", "default", "memory")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    parser.add_argument("--datatrove", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.datatrove:
        return run_datatrove(*arguments.datatrove)
    with tempfile.TemporaryDirectory() as scratch:
        corpus = write(Path(scratch, "once"), leading(arguments.corpus, arguments.bytes))
        ours(write(Path(scratch, "warm"), leading(arguments.corpus, 1e6)))  # compiles the kernels
        runs = {"fewtok, near-dedup and quality": (same := ours(corpus, *SAME_JOB))}
        if "peer" in arguments.only:
            runs["datatrove, MinHash and its filters"] = peer = measured(
                __file__, "--datatrove", corpus, scratch
            )
        if "default" in arguments.only or "memory" in arguments.only:
            runs["fewtok, all default steps"] = default = ours(corpus)
        print_speeds(runs)
        if "peer" in arguments.only:
            wall, cpu = peer.seconds / same.seconds, peer.cpu_seconds / same.cpu_seconds
            print(f"\nfewtok is {wall:.1f} times as fast, and {cpu:.1f} times by CPU time.")
        if "memory" in arguments.only:
            copies = (reworded(leading(arguments.corpus, arguments.bytes), seed) for seed in range(10))
            print_memory([default, ours(write(Path(scratch, "ten"), (t for copy in copies for t in copy)))])


if __name__ == "__main__":
    main()
