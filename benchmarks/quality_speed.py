"""Time and peak memory of `--method quality` on the Nanopore reads, beside Hugging Face's BpeTrainer.

    python -m benchmarks.quality_speed [--runs 3] [--tune]

Every run is a fresh process. fewtok is timed as a whole command, from start-up and the compressed file to the
saved folder; the peer, which gets no qualities, only while it trains. The larger input is the reads and nine
copies, each with a tenth of its bases drawn again so that no read repeats.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

# Nothing large is imported up here: a child's peak memory is never less than its parent's.
READS = Path(__file__).resolve().parents[2] / "shared" / "data" / "dna" / "nanopore_barcode_1k.fastq.gz"
IDS = 1024


def train_peer(reads: Path) -> None:
    from tokenizers import Tokenizer, models, trainers

    texts = gzip.decompress(reads.read_bytes()).decode().splitlines()[1::4]
    tokenizer = Tokenizer(models.BPE())
    trainer = trainers.BpeTrainer(vocab_size=IDS, initial_alphabet=list("ACGTN"), show_progress=False)
    wall, cpu = time.perf_counter(), time.process_time()
    tokenizer.train_from_iterator(texts, trainer)
    taken = {"wall": time.perf_counter() - wall, "cpu": time.process_time() - cpu}
    print(json.dumps(taken | {"vocab_size": tokenizer.get_vocab_size()}))


def write_tenfold(reads: Path, target: Path) -> None:
    import numpy as np

    lines, rng = gzip.decompress(reads.read_bytes()).splitlines(), np.random.default_rng(0)
    with gzip.open(target, "wb", compresslevel=1) as file:
        for copy in range(10):
            for title, bases, qualities in zip(lines[::4], lines[1::4], lines[3::4], strict=True):
                letters = np.frombuffer(bases, np.uint8).copy()
                redrawn = rng.random(len(letters)) < (0.1 if copy else 0)
                letters[redrawn] = rng.choice(list(b"ACGT"), redrawn.sum())
                file.write(b"\n".join([title, letters.tobytes(), b"+", qualities, b""]))


def measured(*arguments: object) -> dict:
    """What a Python process prints, over its own seconds and peak memory."""
    command, started = [sys.executable, *map(str, arguments)], time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed; run it to see why: {' '.join(command)}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    taken = {"wall": time.perf_counter() - started, "cpu": usage.ru_utime + usage.ru_stime, "peak": peak}
    return taken | json.loads(output or "{}")


def ours(command: str, reads: Path, *options: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        common = ["-o", folder, "--vocab-size", IDS, "--no-special", "--json"]
        return measured("-m", "fewtok", command, reads, *common, *options)


def race(contenders: dict[str, Callable[[], dict]], runs: int) -> None:
    results: dict[str, list[dict]] = {name: [] for name in contenders}
    for _ in range(runs):
        for name, run in contenders.items():
            results[name].append(run())
    for name, found in results.items():
        wall, cpu, peak = (statistics.median(run[key] for run in found) for key in ("wall", "cpu", "peak"))
        print(f"| {name} | {found[-1]['vocab_size']:,} | {wall:.1f} | {cpu:.1f} | {peak:,.0f} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--reads", type=Path, default=READS, help="gzipped FASTQ, four lines to a read")
    parser.add_argument("--runs", type=int, default=3, help="the table gives their median")
    parser.add_argument("--tune", action="store_true", help="also time one `fewtok tune` at its defaults")
    parser.add_argument("--peer", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--tenfold", type=Path, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    reads = arguments.reads
    if arguments.peer:
        return train_peer(reads)
    if arguments.tenfold:
        return write_tenfold(reads, arguments.tenfold)

    quality = ("--method", "quality")
    ours("train", reads, *quality)  # so that no timed run compiles
    print("| Trainer | Ids | Seconds | CPU seconds | Peak MB |\n|---|--:|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as folder:
        larger = Path(folder, "tenfold.fastq.gz")
        measured(__file__, "--reads", reads, "--tenfold", larger)
        contenders = {
            "Hugging Face `BpeTrainer`": partial(measured, __file__, "--reads", reads, "--peer"),
            "`--method quality`": partial(ours, "train", reads, *quality),
            "`--method quality`, ten times the reads": partial(ours, "train", larger, *quality),
        }
        race(contenders, arguments.runs)
    if arguments.tune:
        race({"`fewtok tune`": partial(ours, "tune", reads)}, 1)


if __name__ == "__main__":
    main()
