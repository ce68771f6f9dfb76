"""The result of a comparison, as plain data, and its CSV file."""

import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from fewtok.measure.compare.metrics import METRICS, topics_in
from fewtok.measure.inspection import ShownToken
from fewtok.measure.metric import Metric, Record
from fewtok.runtime.messages import short_names
from fewtok.runtime.outputs import atomic_file
from fewtok.runtime.storage import StrPath

_SIZES = ("documents", "bytes")
_FORMULA_STARTS = ("=", "+", "-", "@", "＝", "＋", "－", "＠")


class Difference(TypedDict):
    """How many percent more tokens `a` needs than `b`."""

    a: str
    b: str
    percent: float
    interval: list[float] | None


class Overlap(TypedDict):
    a: str
    b: str
    shared_tokens: int
    jaccard: float


class ShownPassage(TypedDict):
    source: str
    line: int
    group: str | None
    text: str
    cuts: dict[str, list[ShownToken]]  # by tokenizer


@dataclass(frozen=True)
class ComparisonData:
    """The fields are the keys of `fewtok compare --json`; docs/compare.md describes them."""

    corpus: Record
    tokenizers: list[Record]  # by the keys of `METRICS`
    by: str | None
    groups: list[Record]
    baseline: str
    reference: str | None
    differences: list[Difference]
    overlap: list[Overlap]
    passages: list[ShownPassage]
    context: int
    seed: int
    threads: int
    seconds: float
    unit: str = "byte"  # or "base" or "symbol": what the keys that speak of bytes count

    def __getitem__(self, name: str) -> Record:
        """The overall metrics of the tokenizer with this name."""
        return {row["name"]: row for row in self.tokenizers}[name]

    @property
    def topics(self) -> dict[str, tuple[Metric, ...]]:
        """The metrics that were taken of the whole corpus, worded for its kind of data."""
        taken = {key for row in self.measured for key in row}
        topics = {
            name: tuple(m for m in each if m.key in taken) for name, each in topics_in(self.unit).items()
        }
        return {name: metrics for name, metrics in topics.items() if metrics}

    @property
    def metrics(self) -> dict[str, Metric]:
        return {metric.key: metric for topic in topics_in(self.unit).values() for metric in topic}

    @property
    def measured(self) -> list[Record]:
        """The tokenizers that did not fail."""
        return [row for row in self.tokenizers if row["error"] is None]

    @property
    def labels(self) -> dict[str, str]:
        """A short form of each tokenizer's name, to show."""
        return short_names([row["name"] for row in self.tokenizers])

    def ranked_groups(self, metric: str, tokenizer: int = 0) -> list[Record]:
        """The groups from best to worst for one of the measured tokenizers, then those without a value."""
        sign = -1 if METRICS[metric].better == "high" else 1

        def place(group: Record) -> float:
            value = group["tokenizers"][tokenizer].get(metric)
            return math.inf if value is None else sign * value

        return sorted(self.groups, key=place)

    def __repr__(self) -> str:
        rows = ("{name} {tokens:,} tokens".format(**row) for row in self.measured)
        return f"<Comparison: {'; '.join(rows)}>"

    def to_json(self) -> Record:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def save_csv(self, path: StrPath, *, overwrite: bool = False) -> None:
        """One row per tokenizer for the whole corpus (an empty `group`), then one per group and tokenizer."""
        rows = list(self._flat_rows())
        present = {key for row in rows for key in row}
        wanted = ["group", "name", *_SIZES, "lossless"]
        wanted += [key + end for key in METRICS for end in ("", "_low", "_high")]
        columns = [key for key in [*wanted, "error"] if key in present]
        with (
            atomic_file(path, overwrite=overwrite) as scratch,
            scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
        ):
            writer = csv.writer(file)
            writer.writerow(columns)
            writer.writerows([_escape_formula(row.get(key)) for key in columns] for row in rows)

    def _flat_rows(self) -> Iterator[Record]:
        lossless = {row["name"]: row["lossless"] for row in self.tokenizers}
        for group in [{**self.corpus, "name": "", "tokenizers": self.tokenizers}, *self.groups]:
            for row in group["tokenizers"]:
                flat = {"group": group["name"], "lossless": lossless[row["name"]], **row}
                for key in METRICS:
                    if f"{key}_interval" in row:
                        flat[f"{key}_low"], flat[f"{key}_high"] = row[f"{key}_interval"] or (None, None)
                yield flat | {key: group[key] for key in _SIZES}


def _escape_formula(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula; an apostrophe before it keeps it text."""
    is_formula = isinstance(cell, str) and (
        cell.lstrip().startswith(_FORMULA_STARTS) or cell[:1] in ("\t", "\r")
    )
    return "'" + cell if is_formula else cell
