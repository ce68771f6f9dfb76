"""Training time and peak memory, beside other BPE trainers, and the certified gaps.

    python -m benchmarks.train [CORPUS ...] [--vocab-size 32768] [--runs 3] [--peers NAME ...]
    python -m benchmarks.train english --plot docs/race.svg
    python -m benchmarks.train --gaps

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

from benchmarks.peers import TRAINERS, corpus_path
from benchmarks.race_picture import draw

OURS = {
    "fewtok": [],
    "fewtok --gap 0.3": ["--gap", "0.3"],
    "fewtok --unconstrained": ["--unconstrained"],
    "fewtok --phrases": ["--phrases"],
    "fewtok --portable": ["--portable", "--split", "llama3"],
    "fewtok --portable --unconstrained": ["--portable", "--split", "llama3", "--unconstrained"],
    "fewtok --method bpe": ["--method", "bpe"],
}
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


def theirs(peer: str, corpus: Path, size: int, *count: str) -> dict:
    output, _, peak = measured([sys.executable, "-m", "benchmarks.peers", peer, corpus, size, *count])
    return json.loads(output) | {"peak": peak}


def race(corpus: Path, size: int, runs: int, peers: list[str]) -> dict[str, dict]:
    """For each trainer, its figures with the seconds of every run. A peer's tokens come from one run more."""
    found: dict[str, list[dict]] = {name: [] for name in [*OURS, *peers]}
    for _ in range(runs):
        for name, earlier in found.items():
            earlier.append(ours(corpus, size, OURS[name]) if name in OURS else theirs(name, corpus, size))
    return {
        name: (timed[-1] if name in OURS else theirs(name, corpus, size, "count"))
        | {"seconds": [run["seconds"] for run in timed], "peak": max(run["peak"] for run in timed)}
        for name, timed in found.items()
    }


def print_race(results: dict[str, dict]) -> None:
    print("| Trainer | Seconds | Range | Peak GB | Tokens | Certified gap |\n|---|--:|--:|--:|--:|--:|")
    for name, result in results.items():
        seconds = result["seconds"]
        times = f"{statistics.median(seconds):.1f} | {min(seconds):.1f}–{max(seconds):.1f}"
        tokens = f"{result['tokens']:,}{'' if result.get('lossless', True) else ', lossy'}"
        gap = "" if result.get("gap_percent") is None else f"{result['gap_percent']:.3f}%"
        print(f"| {name} | {times} | {result['peak']:.2f} | {tokens} | {gap} |", flush=True)


def gaps() -> None:
    print("| Corpus | Split | Ids | Lower bound | Tokens | Gap | BPE's gap | Stop | Seconds |")
    print("|---|---|--:|--:|--:|--:|--:|---|--:|")
    for split in "nanochat", "words":
        for name, size in (case for case in GAP_CASES if split == "nanochat" or case[1] == 32768):
            found = ours(corpus_path(name), size, ["--unconstrained"], split)
            bpe = ours(
                corpus_path(name),
                size,
                ["--method", "bpe", "--max-token-length", "32", "--unconstrained"],
                split,
            )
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
    parser.add_argument("--gaps", action="store_true", help="the gaps of --unconstrained, beside BPE's")
    parser.add_argument("--plot", type=Path, help="draw the first corpus's results in this SVG or PNG file")
    arguments = parser.parse_args()
    for options in OURS.values():  # so that no timed run compiles
        ours(Path(__file__).parents[1] / "docs", 1000, options)
    if arguments.gaps:
        return gaps()
    for name in arguments.corpora:
        results = race(corpus_path(name), arguments.vocab_size, arguments.runs, arguments.peers)
        print(f"\n{name}, {arguments.vocab_size:,} ids, median and range of {arguments.runs} runs\n")
        print_race(results)
        if arguments.plot and name == arguments.corpora[0]:
            draw(results, Path(name).name, arguments.plot)


if __name__ == "__main__":
    main()
