"""Appraisals and sweeps in words and columns, for the terminal and the report alike."""

import math

from fewtok.measure.metric import Metric, Record
from fewtok.runtime.messages import percent, signed
from fewtok.training.figures import RARE, change_percent
from fewtok.training.sweep_result import Sweep

_CLOSE = 1.0  # percent of the least FLOPs
_MANY_RARE = 0.1  # of the vocabulary


def against(change: float, rival: str = "BPE") -> str:
    if change == 0:
        return f"as many tokens as {rival}"
    return f"{percent(change)} {'fewer' if change < 0 else 'more'} tokens than {rival}"


def held_out_verdict(held_out: Record, unit: str = "byte") -> str:
    """What the tokenizer needs on held-out text, and how sure that is."""
    if held_out["bpe_tokens"] is None:
        return f"{held_out['tokens']:,} tokens, at {held_out['bytes_per_token']:.3f} {unit}s each"
    said = against(held_out["vs_bpe_percent"])
    if held_out["vs_bpe_percent_interval"] is None:
        return f"{said} (too few documents for an interval)"
    low, high = held_out["vs_bpe_percent_interval"]
    doubt = ", which may be chance" if low < 0 < high else ""
    return f"{said}{doubt} (95% interval {signed(low)} to {signed(high)})"


def sweep_finding(result: Sweep) -> str:
    first, last = result.sizes[0], result.sizes[-1]
    if first is last:
        return f"At {first['vocab_size']:,} ids, fewtok needs {against(first['vs_bpe_percent'])}."
    if result.model:
        return (
            f"Of these sizes, {result.optimal_size:,} takes the fewest FLOPs to train a model of width "
            f"{result.model.width:,} on this text."
        )
    small, large = (row["holdout"] or row for row in (first, last))
    change = against(change_percent(large["tokens"], small["tokens"]), f"{first['size']:,}")
    return f"{last['size']:,} ids need {change} on {'held-out' if result.has_holdout else 'this'} text."


def sweep_remarks(result: Sweep) -> list[str]:
    rows, said = result.sizes, []
    if result.model and len(rows) > 1:
        close = [row["size"] for row in rows if row["extra_flops_percent"] <= _CLOSE]
        said.append(
            f"That is for {result.model}. It is a count of arithmetic, not a measure of model quality."
        )
        if len(close) > 1:
            said.append(f"Sizes within {_CLOSE:g}% of the least FLOPs: {'; '.join(f'{n:,}' for n in close)}.")
        if result.optimal_size in (rows[0]["size"], rows[-1]["size"]):
            side = "smaller" if result.optimal_size == rows[0]["size"] else "larger"
            said.append(f"No {side} size was tried, so the optimum may lie beyond it.")
    changes = [(row["holdout"] or row)["vs_bpe_percent"] for row in rows]
    if len(rows) > 1:
        said.append(
            f"Against BPE, {'held-out' if result.has_holdout else 'training'} tokens change by between "
            f"{signed(min(changes))} and {signed(max(changes))}. "
            f"No size is more than {max(row['gap_percent'] for row in rows):.3f}% above its lower bound."
        )
    elif result.has_holdout:
        said.append(f"On held-out text it needs {held_out_verdict(rows[0]['holdout'])}.")
    if starved := next((row for row in rows if row["rare_tokens"] > _MANY_RARE * row["vocab_size"]), None):
        said.append(
            f"At {starved['size']:,} ids, {starved['rare_tokens'] / starved['vocab_size']:.0%} of the "
            f"vocabulary is used fewer than {RARE} times, so this corpus is small for that size."
            + " Training text flatters large sizes: add --holdout."
            * (not result.has_holdout)
        )
    return said


_RATIO, _GAP = "{:.3f}".format, "{:.3f}%".format
_FIGURES = (
    Metric("vocab_size", "Ids", meaning="Bytes, learned tokens and specials"),
    Metric("tokens", "Tokens", meaning="In the training text"),
    Metric("lower_bound", "Lower bound", meaning="No vocabulary of this size needs fewer tokens"),
    Metric("gap_percent", "Gap", _GAP, meaning="How far the tokens lie above the bound"),
    Metric("bpe_gap_percent", "BPE's gap", _GAP, meaning="The same for BPE of this size"),
    Metric("bytes_per_token", "Bytes per token", _RATIO, meaning="In the training text"),
    Metric(
        "bytes_per_token",
        "Held-out bytes per token",
        _RATIO,
        meaning="In text that training did not see",
        within="holdout",
    ),
    Metric(
        "vs_bpe_percent",
        "Held-out against BPE",
        signed,
        meaning="Held-out tokens, against BPE's",
        within="holdout",
    ),
    Metric("rare_tokens", "Rare tokens", meaning=f"Learned tokens used fewer than {RARE} times in training"),
    Metric("extra_flops_percent", "Extra FLOPs", signed, meaning="Against the cheapest of these sizes"),
)


def sweep_figures(result: Sweep) -> list[Metric]:
    return [figure for figure in _FIGURES if figure.of(result.sizes[0]) is not None]


def balance_verdict(account: Record) -> str:
    """What follows "Balance", from the manifest's entry."""
    said = f"costs {signed(account['price_percent'])} tokens overall"
    if "worst_cost" not in account:
        return said
    before = max(group["plain_cost"] or 0 for group in account["groups"].values())
    worst, form = account["worst_cost"], "{:,.0f}" if account["measure"] == "parallel" else "{:.3f}"
    said += f", and takes the worst group's cost from {form.format(before)} to {form.format(worst)}"
    if bound := account.get("worst_cost_bound"):  # rounded down, to stay a bound
        said += f"; no vocabulary with these options gets it below {math.floor(1000 * bound) / 1000:.3f}"
    return said
