"""What the quality experiments share: the controls, and results with their intervals over seeds."""

import argparse
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from benchmarks.markdown_table import markdown
from benchmarks.peers import DATA
from experiments.intervals import interval
from fewtok import Specials, Tokenizer
from fewtok.counts.quality_scores import Rated
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import Alphabet
from fewtok.training.merges import Merges, Score, train_merges, train_quality_merges

BASELINE = "BPE"


def parser(description: str | None, seeds: int = 5) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--data", type=Path, default=DATA, help="the folder of real corpora")
    parser.add_argument("--seeds", type=int, default=seeds, help="repetitions, two or more")
    return parser


def seeds(count: int) -> Iterator[int]:
    """0 to `count` - 1, with progress on stderr."""
    started = time.monotonic()
    for seed in range(count):
        yield seed
        print(f"[{time.monotonic() - started:6.1f}s] seed {seed + 1} of {count}", file=sys.stderr)


def tokenizer_of(merges: Merges, alphabet: Alphabet, split: SplitRule | None = None) -> Tokenizer:
    return Tokenizer(split, merges.tokens, alphabet=alphabet, merges=merges.pairs, specials=Specials.of([]))


def controls(
    rated: Rated,
    alphabet: Alphabet,
    slots: int,
    alpha: float,
    seed: int,
    *,
    split: SplitRule | None = None,
    kept: np.ndarray | None = None,
) -> dict[str, Tokenizer]:
    """The quality-aware tokenizer and its controls, all from the same data.

    `kept` marks the rows that pass a quality filter; by default, those of at least the median quality.
    """
    if kept is None:
        qualities = rated.run_quality(rated.pieces.offsets)
        kept = qualities >= np.median(qualities)
    trained = {
        BASELINE: train_merges(rated.to_counts(split), slots),
        "BPE on filtered data": train_merges(rated.take(kept).to_counts(split), slots),
        "Quality, α = 0": train_quality_merges(rated, slots, Score(0)),
        f"Quality, α = {alpha:g}": train_quality_merges(rated, slots, Score(alpha)),
        f"Quality, α = {alpha:g}, shuffled": train_quality_merges(rated.shuffled(seed), slots, Score(alpha)),
    }
    return {name: tokenizer_of(merges, alphabet, split) for name, merges in trained.items()}


class Results:
    """One value for each method, measure and seed. Every method must see the same seeds in the same order."""

    def __init__(self) -> None:
        self.values: dict[str, dict[str, list[float]]] = {}

    def add(self, method: str, measures: Mapping[str, float]) -> None:
        for measure, value in measures.items():
            self.values.setdefault(method, {}).setdefault(measure, []).append(float(value))

    def difference(self, method: str, measure: str, digits: int = 3, baseline: str = BASELINE) -> str:
        """Paired by seed, so that the luck of the data cancels. An interval that holds zero is a tie."""
        pairs = zip(self.values[method][measure], self.values[baseline][measure], strict=True)
        changes = [ours - theirs for ours, theirs in pairs]
        if not any(changes):
            return "" if method == baseline else "identical"
        mean, half = interval(changes)
        said = f"{mean:+.{digits}f} ± {half:.{digits}f}".replace("-", "−")
        return f"{said}, a tie" if abs(mean) <= half else said

    def table(self, compared: Sequence[str] | None = None, digits: int = 3, baseline: str = BASELINE) -> str:
        """Means with their intervals and, for the `compared` measures (all by default), the differences."""
        measures = list(self.values[baseline])
        compared = measures if compared is None else compared
        header, rows = ["Tokenizer"], [[method] for method in self.values]
        for measure in measures:
            header += [measure, f"Against {baseline}"] if measure in compared else [measure]
            for row in rows:
                mean, half = interval(self.values[row[0]][measure])
                row.append(f"{mean:.{digits}f} ± {half:.{digits}f}".replace("-", "−"))
                if measure in compared:
                    row.append(self.difference(row[0], measure, digits, baseline))
        return markdown(header, rows)
