"""What each command costs a cluster's workers and its client, and what a terabyte would therefore take.

    python -m benchmarks.cluster [CORPUS] [--reads FASTQ] [--share 1.0]

Two workers of one thread run on loopback. Rates come from CPU time, so they hold for a core whatever else
runs. The cap is set by the client or the scheduler, whichever is busier. The projection leaves out the speed
of storage and network.
"""

import argparse
import hashlib
import math
import shutil
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import orjson
from distributed import Client

import fewtok
from benchmarks.loopback import dask_cluster
from benchmarks.peers import DATA, corpus_path, texts_of
from fewtok.corpus.distributed import MAX_PART_BYTES, PARTS_PER_THREAD
from fewtok.curation import curate

WORKERS = 2
CORES = (64, 1024)
TEXT_BYTES, BASES = 1e12, 1.7e12
CURATED_BYTES = 1e7
COPIES_OF_READS = WORKERS * PARTS_PER_THREAD


@dataclass
class Job:
    name: str
    run: Callable[..., Any]  # of the inputs, and of the keyword `scheduler`
    inputs: Path
    warm_up: Path
    amount: float  # bytes of text, or bases
    goal: float
    in_parts: bool = False  # whether the client's work grows with the parts, and not with the bytes


def write_lines(path: Path, texts: list[str], size: float) -> int:
    """Documents from all over the corpus, about `size` bytes of them. Returns their exact size."""
    chosen = texts[:: max(1, round(sum(map(len, texts)) / size))]
    path.write_bytes(b"".join(orjson.dumps({"text": text}) + b"\n" for text in chosen))
    return sum(len(text.encode()) for text in chosen)


def make_jobs(corpus: Path, reads: Path, share: float, scratch: Path) -> list[Job]:
    texts = texts_of(corpus)
    whole, some, few = (scratch / f"{name}.jsonl" for name in ("whole", "some", "few"))
    size = write_lines(whole, texts, share * sum(map(len, texts)))
    curated = write_lines(some, texts, share * CURATED_BYTES)
    write_lines(few, texts, 2e5)
    tokenizer = fewtok.train(some, vocab_size=32768, method="bpe")
    (scratch / "reads").mkdir()
    for number in range(COPIES_OF_READS):
        shutil.copy(reads, scratch / "reads" / f"{number}-{reads.name}")
    bases = COPIES_OF_READS * fewtok.count(reads).stats.bytes

    def encode(inputs: Path, **how: Any) -> None:
        fewtok.encode(tokenizer, inputs, scratch / "shards", format="megatron", overwrite=True, **how)

    def compare(inputs: Path, **how: Any) -> None:
        fewtok.compare(inputs, tokenizer, **how)

    def sort(inputs: Path, **how: Any) -> None:
        curate(inputs, scratch / "curated", overwrite=True, **how)

    def sample(inputs: Path, **how: Any) -> None:
        fewtok.count(inputs, sample_bases=100_000, **how)

    return [
        Job("`count`, `train`", fewtok.count, whole, few, size, TEXT_BYTES, in_parts=True),
        Job("`encode`", encode, whole, few, size, TEXT_BYTES),
        Job("`compare`", compare, whole, few, size, TEXT_BYTES),
        Job("`curate`", sort, some, few, curated, TEXT_BYTES),
        Job("DNA with `--sample-bases`", sample, scratch / "reads", reads, bases, BASES, in_parts=True),
    ]


def measure(job: Job, client: Client) -> list[str]:
    job.run(job.warm_up, threads=1)
    started = time.process_time()
    job.run(job.inputs, threads=1)
    local = time.process_time() - started
    for idle in client.nthreads():  # so that each worker in turn loads the kernels and the models
        client.run(_set_status, "paused", workers=[idle])
        job.run(job.warm_up, scheduler=client)
        client.run(_set_status, "running", workers=[idle])

    before = clocks(client)
    job.run(job.inputs, scheduler=client)
    theirs, *central = (now - then for now, then in zip(clocks(client), before, strict=True))
    own = max(central)

    scale = job.goal / job.amount
    if job.in_parts:
        files = [job.inputs] if job.inputs.is_file() else list(job.inputs.iterdir())
        parts = math.ceil(sum(file.stat().st_size for file in files) * scale / MAX_PART_BYTES)
        floor = own * parts / (WORKERS * PARTS_PER_THREAD)
    else:
        floor = own * scale
    return [
        job.name,
        f"{job.amount / 1e6 / local:,.1f}",
        f"{job.amount / 1e6 / theirs:,.1f}",
        f"{job.goal / 1e6 / floor:,.0f}",
        *(duration(max(theirs * scale / cores, floor)) for cores in CORES),
    ]


def clocks(client: Client) -> tuple[float, float, float]:
    """CPU time of the workers, of the scheduler, which is a thread of this process, and of the client."""
    scheduler = client.run_on_scheduler(time.thread_time)
    return sum(client.run(time.process_time).values()), scheduler, time.process_time() - scheduler


def _set_status(status: str, dask_worker: Any) -> None:
    dask_worker.memory_manager.memory_pause_fraction = False  # or it would resume by itself
    dask_worker.status = type(dask_worker.status)[status]


def hashing_rate() -> float:
    block, started = bytes(200_000_000), time.process_time()
    hashlib.sha256(block)
    return len(block) / (time.process_time() - started)


def duration(seconds: float) -> str:
    return f"{seconds / 60:.1f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", default="english")
    parser.add_argument("--reads", type=Path, default=DATA / "dna" / "illumina_SRR059298.fastq.gz")
    parser.add_argument("--share", type=float, default=1.0, help="of the text, for a quick run")
    arguments = parser.parse_args()

    columns = ["Job (rates in MB/s, or Mbases/s)", "A local core", "A worker's core", "The client's cap"]
    columns += [f"1 TB or 1.7 T bases on {cores:,} cores" for cores in CORES]
    print("|", " | ".join(columns), "|\n|---|" + "--:|" * (len(columns) - 1))
    with (
        tempfile.TemporaryDirectory() as scratch,
        dask_cluster(WORKERS) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        for job in make_jobs(corpus_path(arguments.corpus), arguments.reads, arguments.share, Path(scratch)):
            print("|", " | ".join(measure(job, client)), "|", flush=True)
    rate = hashing_rate()
    print(f"\nOne core hashes {rate / 1e6:,.0f} MB/s: one file of 1 TB takes {duration(TEXT_BYTES / rate)}.")


if __name__ == "__main__":
    warnings.simplefilter("ignore", fewtok.FewtokWarning)  # the reads are copies of one file
    main()
