"""The result of `compare` as plain data, its CSV file, and its finding in words."""

import csv
import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, TypedDict

from fewtok.measure.compare.metrics import METRICS, topics_in
from fewtok.measure.inspection import ShownToken
from fewtok.measure.metric import Metric, Record
from fewtok.runtime.messages import percent, short_names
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


def finding(result: ComparisonData) -> str:
    """The best tokenizer against the baseline, or against the next best. Lossless ones come first."""
    best, *others = _ranked(result)
    name, text = result.labels[best["name"]], "text" if result.unit == "byte" else "data"
    if not others:
        per_token = METRICS["bytes_per_token"].format(best["bytes_per_token"]) + f" {result.unit}s"
        return f"{name} needs {best['tokens']:,} tokens for this {text}, at {per_token} per token."
    other = _rival(result)
    rival = result.labels[other["name"]]
    if best["lossless"] and not other["lossless"] and other["tokens"] < best["tokens"]:
        return f"{rival} needs fewer tokens than {name} for this {text}, but only {name} keeps all of it."
    if best["tokens"] == other["tokens"]:
        return f"{name} and {rival} need the same number of tokens for this {text}."
    difference = _difference(result, best, other)
    if difference["interval"] and difference["interval"][1] >= 0:
        return f"{name} and {rival} cannot be told apart on this {text}."
    saving = f"needs {percent(difference['percent'])} fewer tokens than {rival}"
    if any(row["tokens"] < best["tokens"] for row in others):
        return f"Of the lossless tokenizers {name} is best: it {saving}."
    return f"{name} {saving} for this {text}."


def remarks(result: ComparisonData) -> list[str]:
    """The finding's confidence interval, and which tokenizers are lossy or failed."""
    labels, ranked, notes = result.labels, _ranked(result), []
    if len(ranked) > 1 and ranked[0]["tokens"] != _rival(result)["tokens"]:
        best, other = ranked[0], _rival(result)
        difference, form = _difference(result, best, other), METRICS["vs_baseline_percent"].format
        counts = f"{best['tokens']:,} tokens against {other['tokens']:,} is {form(difference['percent'])}"
        if difference["interval"]:
            low, high = map(form, difference["interval"])
            notes.append(f"{counts}, with a 95% interval of {low} to {high}.")
        else:
            notes.append(f"{counts}; there are too few documents for an interval.")
    if result.reference and (highest := ranked[0].get("highest_cost")):
        place = result.measured.index(ranked[0])
        costliest = next(g["name"] for g in result.groups if g["tokenizers"][place]["cost"] == highest)
        notes.append(
            f"With {labels[ranked[0]['name']]}, the same content costs {ranked[0]['median_cost']:.2f}× the "
            f"tokens of {result.reference} in the median group, and {highest:.2f}× in {costliest}."
        )
    if lossy := [labels[row["name"]] for row in ranked if not row["lossless"]]:
        verb, whose = ("is", "its") if len(lossy) == 1 else ("are", "their")
        notes.append(
            f"{_join_names(lossy)} {verb} lossy: decoding does not give the text back, "
            f"so {whose} counts look too good."
        )
    notes += [
        f"{labels[row['name']]} is left out: {row['error']}." for row in result.tokenizers if row["error"]
    ]
    if skipped := result.corpus["skipped"]:
        notes.append(f"Bad records skipped: {skipped:,}.")
    return notes


def _ranked(result: ComparisonData) -> list[Record]:
    return sorted(result.measured, key=lambda row: (not row["lossless"], row["tokens"]))


def _rival(result: ComparisonData) -> Record:
    best, second, *_ = _ranked(result)
    baseline = result[result.baseline]
    return baseline if baseline is not best and baseline["lossless"] == second["lossless"] else second


def _difference(result: ComparisonData, a: Record, b: Record) -> Difference:
    return next(pair for pair in result.differences if (pair["a"], pair["b"]) == (a["name"], b["name"]))


def _join_names(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
