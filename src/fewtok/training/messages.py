"""Warnings about a training run, and its results in words, for the terminal and the reports alike."""

import math
from typing import Any

from fewtok.domains import DomainOptions
from fewtok.runtime.errors import warn
from fewtok.runtime.messages import percent, signed
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.manifest import BalanceEntry
from fewtok.training.options import TrainOptions

_MEMORISED = 2  # uses


def warn_of_idle_flags(domain: DomainOptions, options: TrainOptions) -> None:
    idle = {}
    if not options.uses_quality:
        idle = dict.fromkeys(domain.for_quality()[:1], "without --method quality or --alpha")
    elif domain.affinity and options.method != "quality":
        idle["--affinity"] = "without --method quality"
    for flag, when in idle.items():
        warn(f"{flag} has no effect {when}.")


def warn_if_memorised(tokenizer: Tokenizer, options: TrainOptions) -> None:
    """For reads and market events, whose long pieces let spare ids spell out the training data."""
    assert tokenizer.token_counts is not None
    uses = tokenizer.token_counts[tokenizer.learned_ids]
    if 2 * (rare := int((uses <= _MEMORISED).sum())) > len(uses):
        method = " and give --method bpe or quality" * (options.method == "convex")
        message = (
            f"{rare:,} of the {len(uses):,} learned tokens are used at most twice: they memorise this data, "
            f"and will seldom recur. Train on more data, or lower --vocab-size{method}."
        )
        warn(message)


def warn_if_smaller(tokenizer: Tokenizer, options: TrainOptions) -> None:
    if tokenizer.vocab_size < options.vocab_size:
        cause = (
            "the `int` rounding leaves the slots of fractional tokens empty"
            if options.rounding == "int"
            else "the corpus has no use for more. Train on more text to fill it"
        )
        cause += f", or loosen {', '.join(options.aim_flags())}" * bool(options.aim_flags())
        message = f"The vocabulary has {tokenizer.vocab_size:,} ids, not {options.vocab_size:,}: {cause}."
        warn(message)


def against(change: float, rival: str = "BPE") -> str:
    if change == 0:
        return f"as many tokens as {rival}"
    return f"{percent(change)} {'fewer' if change < 0 else 'more'} tokens than {rival}"


def held_out_verdict(held_out: dict[str, Any], unit: str = "byte") -> str:
    """What the tokenizer needs on held-out text, and how sure that is."""
    if held_out["bpe_tokens"] is None:
        return f"{held_out['tokens']:,} tokens, at {held_out['bytes_per_token']:.3f} {unit}s each"
    said = against(held_out["vs_bpe_percent"])
    if held_out["vs_bpe_percent_interval"] is None:
        return f"{said} (too few documents for an interval)"
    low, high = held_out["vs_bpe_percent_interval"]
    doubt = ", which may be chance" if low < 0 < high else ""
    return f"{said}{doubt} (95% interval {signed(low)} to {signed(high)})"


def balance_verdict(balance: BalanceEntry) -> str:
    """What follows "Balance"."""
    said = f"costs {signed(balance.price_percent)} tokens overall"
    if balance.measure == "recipe":
        shares = {name: (g.weighted_share or 0, g.share or 0) for name, g in balance.groups.items()}
        largest = [
            f"{name} {share:.1%}" for name, (share, _) in sorted(shares.items(), key=lambda s: -s[1][0])
        ]
        miss = max(abs(weighted - share) for weighted, share in shares.values())
        listed = ", ".join(largest[:8]) + ", ..." * (len(largest) > 8)
        return f"weighs {listed}: within {100 * miss:.2f} points of the recipe, in this tokenizer's tokens"
    if balance.worst_cost is None:
        return said
    before = max(group.plain_cost or 0 for group in balance.groups.values())
    form = "{:,.0f}" if balance.measure == "parallel" else "{:.3f}"
    said += (
        f", and takes the worst group's cost from {form.format(before)} to {form.format(balance.worst_cost)}"
    )
    if bound := balance.worst_cost_bound:  # rounded down, to stay a bound
        said += f"; no vocabulary with these options gets it below {math.floor(1000 * bound) / 1000:.3f}"
    return said
