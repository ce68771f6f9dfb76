"""A comparison's headline and the remarks below it, for the terminal and the report."""

from fewtok.measure.compare.metrics import METRICS
from fewtok.measure.compare.result import ComparisonData, Difference
from fewtok.measure.metric import Record
from fewtok.runtime.messages import percent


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
    """How sure the finding is, which counts look too good, and which tokenizers failed."""
    labels, ranked, said = result.labels, _ranked(result), []
    if len(ranked) > 1 and ranked[0]["tokens"] != _rival(result)["tokens"]:
        best, other = ranked[0], _rival(result)
        difference, form = _difference(result, best, other), METRICS["vs_baseline_percent"].format
        counts = f"{best['tokens']:,} tokens against {other['tokens']:,} is {form(difference['percent'])}"
        if difference["interval"]:
            low, high = map(form, difference["interval"])
            said.append(f"{counts}, with a 95% interval of {low} to {high}.")
        else:
            said.append(f"{counts}; there are too few documents for an interval.")
    if result.reference and (highest := ranked[0].get("highest_cost")):
        place = result.measured.index(ranked[0])
        dearest = next(g["name"] for g in result.groups if g["tokenizers"][place]["cost"] == highest)
        said.append(
            f"With {labels[ranked[0]['name']]}, the same content costs {ranked[0]['median_cost']:.2f}× the "
            f"tokens of {result.reference} in the median group, and {highest:.2f}× in {dearest}."
        )
    if lossy := [labels[row["name"]] for row in ranked if not row["lossless"]]:
        verb, whose = ("is", "its") if len(lossy) == 1 else ("are", "their")
        said.append(
            f"{_listed(lossy)} {verb} lossy: decoding does not give the text back, "
            f"so {whose} counts look too good."
        )
    said += [
        f"{labels[row['name']]} is left out: {row['error']}." for row in result.tokenizers if row["error"]
    ]
    if skipped := result.corpus["skipped"]:
        said.append(f"Bad records skipped: {skipped:,}.")
    return said


def _ranked(result: ComparisonData) -> list[Record]:
    return sorted(result.measured, key=lambda row: (not row["lossless"], row["tokens"]))


def _rival(result: ComparisonData) -> Record:
    best, second, *_ = _ranked(result)
    baseline = result[result.baseline]
    return baseline if baseline is not best and baseline["lossless"] == second["lossless"] else second


def _difference(result: ComparisonData, a: Record, b: Record) -> Difference:
    return next(pair for pair in result.differences if (pair["a"], pair["b"]) == (a["name"], b["name"]))


def _listed(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
