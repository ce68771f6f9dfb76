"""Time and peak memory of `fewtok train` under a budget, by corpus size and by vocabulary size.

    python -m benchmarks.large_corpus
    python -m benchmarks.scaling [--corpus build/large] [--memory 4GB] [--plot FILE]
    python -m benchmarks.scaling --peers rustbpe gigatoken tokenizers

Each run is the whole command with default options, in a fresh process. Corpus sizes are its first files.
With --peers, only the largest run is made, and then theirs, as in `train.py`.
"""

import argparse
import json
import sys
import tempfile
from pathlib import Path

from benchmarks.peers import TRAINERS
from benchmarks.train import measured, ours, theirs

FILES, SIZE = (1, 4, 16), 131072
SIZES, FILES_FOR_SIZES = (8192, 32768, 131072, 262144), 1


def run(files: list[Path], size: int, memory: str) -> dict:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "fewtok", "train", *files, "-o", folder, "--vocab-size", size]
        output, seconds, peak = measured([*command, "--memory", memory, "--json"])
    return json.loads(output) | {"seconds": seconds, "peak": peak}


def race(corpus: Path, memory: str, peers: list[str]) -> None:
    print("| Trainer | Seconds | Peak GB |\n|---|--:|--:|")
    for name in "fewtok", *peers:
        found = theirs(name, corpus, SIZE) if name in peers else ours(corpus, SIZE, ["--memory", memory])
        gap = f", gap {found['gap_percent']:.3f}%" if "gap_percent" in found else ""
        print(f"| {name}{gap} | {found['seconds']:.1f} | {found['peak']:.2f} |", flush=True)


def plot(by_corpus: list[dict], by_size: list[dict], path: Path) -> None:
    import matplotlib.pyplot as pyplot

    pyplot.rcParams |= {"svg.fonttype": "none", "svg.hashsalt": "scaling"}
    figure, axes = pyplot.subplots(2, 2, figsize=(8, 5), sharex="col", layout="constrained")
    columns = (
        (by_corpus, [run["bytes"] / 1e6 for run in by_corpus], f"MB of text, at {SIZE:,} ids"),
        (by_size, [run["vocab_size"] for run in by_size], f"Ids, on {by_size[0]['bytes'] / 1e6:.0f} MB"),
    )
    for column, (runs, at, label) in enumerate(columns):
        for row, (key, name) in enumerate((("seconds", "Seconds"), ("peak", "Peak GB"))):
            values = [run[key] for run in runs]
            axes[row, column].plot(at, values, "o-")
            axes[row, column].set(ylabel=name, xlim=(0, None), ylim=(0, 1.15 * max(values)))
            axes[row, column].grid(alpha=0.3)
        axes[1, column].set_xlabel(label)
        axes[1, column].xaxis.set_major_formatter("{x:,.0f}")
        axes[1, column].locator_params(axis="x", nbins=4)
    figure.savefig(path, metadata={"Date": None, "Creator": None})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", type=Path, default=Path("build/large"))
    parser.add_argument("--memory", default="4GB")
    parser.add_argument("--plot", type=Path, default=Path("build/scaling.svg"))
    parser.add_argument("--peers", nargs="+", choices=list(TRAINERS))
    arguments = parser.parse_args()
    files, runs = sorted(arguments.corpus.glob("*.jsonl.zst")), {}
    if len(files) < max(FILES):
        sys.exit(f"{arguments.corpus} is not there. Run python -m benchmarks.large_corpus first.")
    run([Path(__file__).parents[1] / "docs"], 1000, arguments.memory)  # so that no timed run compiles
    if arguments.peers:
        return race(arguments.corpus, arguments.memory, arguments.peers)
    by_corpus, by_size = [(n, SIZE) for n in FILES], [(FILES_FOR_SIZES, size) for size in SIZES]
    print("| Text | Ids | Seconds | Peak GB | Gap | Stop |\n|--:|--:|--:|--:|--:|---|")
    for count, size in dict.fromkeys(by_size + by_corpus):
        found = runs[count, size] = run(files[:count], size, arguments.memory)
        print(
            f"| {found['bytes'] / 1e6:,.0f} MB | {size:,} | {found['seconds']:.1f} | {found['peak']:.2f} "
            f"| {found['gap_percent']:.3f}% | {found['stop']} |",
            flush=True,
        )
    plot([runs[key] for key in by_corpus], [runs[key] for key in by_size], arguments.plot)


if __name__ == "__main__":
    main()
