"""Training time and peak memory, beside other BPE trainers, and the certified gaps.

    python benchmarks/train.py [CORPUS ...] [--vocab-size 32768] [--runs 3] [--peers NAME ...]
    python benchmarks/train.py --gaps

Every run is a fresh process, and the contenders take turns. fewtok is timed as a whole command, from
start-up and the compressed file to the saved folder; a peer only while it trains.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from peers import TRAINERS, corpus_path

OURS = {"fewtok": [], "fewtok --gap 0.3": ["--gap", "0.3"], "fewtok --method bpe": ["--method", "bpe"]}
GAP_CASES = [
    ("english", 8192),
    ("english", 32768),
    ("english", 131072),
    ("code", 32768),
    ("multilingual", 32768),
]


def measured(command: list[object]) -> tuple[str, float, float]:
    """A command's last line of output, its seconds and its peak memory in GB."""
    started = time.perf_counter()
    with subprocess.Popen(map(str, command), stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        output = process.stdout.read().decode()
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed; run it to see why: {' '.join(map(str, command))}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return output.splitlines()[-1], time.perf_counter() - started, peak / 1e9


def ours(corpus: Path, size: int, options: list[str], split: str = "nanochat") -> dict:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "fewtok", "train", corpus, "-o", folder, "--vocab-size", size]
        output, seconds, peak = measured([*command, "--split", split, "--no-special", "--json", *options])
    return json.loads(output) | {"seconds": seconds, "peak": peak}


def theirs(peer: str, corpus: Path, size: int) -> dict:
    output, _, peak = measured([sys.executable, Path(__file__).with_name("peers.py"), peer, corpus, size])
    return {"seconds": float(output), "peak": peak}


def race(corpus: Path, size: int, runs: int, peers: list[str]) -> None:
    results: dict[str, list[dict]] = {name: [] for name in [*OURS, *peers]}
    for _ in range(runs):
        for name, found in results.items():
            found.append(ours(corpus, size, OURS[name]) if name in OURS else theirs(name, corpus, size))
    print(f"\n{corpus.name}, {size:,} ids, median and range of {runs} runs\n")
    print("| Trainer | Seconds | Range | Peak GB | Tokens | Certified gap |\n|---|--:|--:|--:|--:|--:|")
    for name, found in results.items():
        seconds, last = [run["seconds"] for run in found], found[-1]
        tokens = f"{last['tokens']:,}" if "tokens" in last else ""
        gap = "" if last.get("gap_percent") is None else f"{last['gap_percent']:.3f}%"
        times = f"{statistics.median(seconds):.1f} | {min(seconds):.1f}–{max(seconds):.1f}"
        print(
            f"| {name} | {times} | {max(run['peak'] for run in found):.2f} | {tokens} | {gap} |", flush=True
        )


def gaps() -> None:
    print("| Corpus | Split | Ids | Lower bound | Tokens | Gap | BPE's gap | Stop | Seconds |")
    print("|---|---|--:|--:|--:|--:|--:|---|--:|")
    for split in "nanochat", "words":
        for name, size in (case for case in GAP_CASES if split == "nanochat" or case[1] == 32768):
            found = ours(corpus_path(name), size, [], split)
            bpe = ours(corpus_path(name), size, ["--method", "bpe", "--max-token-length", "32"], split)
            print(
                f"| {name} | {split} | {size:,} | {found['lower_bound']:,} | {found['tokens']:,} "
                f"| {found['gap_percent']:.3f}% | {bpe['tokens'] / found['lower_bound'] - 1:.2%} "
                f"| {found['stop']} | {found['seconds']:.1f} |",
                flush=True,
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="*", default=["english", "multilingual"])
    parser.add_argument("--vocab-size", type=int, default=32768)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--peers", nargs="*", choices=list(TRAINERS), default=list(TRAINERS))
    parser.add_argument("--gaps", action="store_true", help="the gaps at default settings instead")
    arguments = parser.parse_args()
    for options in OURS.values():  # so that no timed run compiles
        ours(Path(__file__).parents[1] / "LICENSE", 400, options)
    if arguments.gaps:
        return gaps()
    for name in arguments.corpora:
        race(corpus_path(name), arguments.vocab_size, arguments.runs, arguments.peers)


if __name__ == "__main__":
    main()
