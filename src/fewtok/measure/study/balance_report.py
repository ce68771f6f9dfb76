"""The part of a training report that shows what each group gains or pays for balance."""

from fewtok.measure.metric import Record
from fewtok.measure.report.blocks import Block, Cell, Column, Table
from fewtok.measure.report.page import Section
from fewtok.measure.study.wording import balance_verdict
from fewtok.runtime.messages import signed
from fewtok.training.figures import change_percent

_COSTS = {
    "parallel": ("A cost is the tokens of the parallel text in that language.", "{:,.0f}"),
    "alone": ("A cost is a group's tokens over those that it needs with a vocabulary of its own.", "{:.3f}"),
    "weights": ("The multipliers follow the weights that were given.", ""),
}


def balance_section(account: Record) -> Section:
    meaning, form = _COSTS[account["measure"]]
    costs = ["plain_cost", "cost"] if form else []
    rows = []
    for name, group in sorted(account["groups"].items(), key=lambda item: -(item[1].get("plain_cost") or 0)):
        change = change_percent(group["tokens"], group["plain_tokens"])
        rows.append(
            [
                Cell(name),
                *(Cell("–" if group[key] is None else form.format(group[key]), group[key]) for key in costs),
                *(Cell(f"{group[key]:,}", group[key]) for key in ("plain_tokens", "tokens")),
                Cell(signed(change), change),
                Cell(f"{group['multiplier']:,}", group["multiplier"]),
            ]
        )
    labels = ["Cost, plain", "Cost, balanced"] * bool(costs)
    labels += ["Tokens, plain", "Tokens, balanced", "Change", "Multiplier"]
    blocks: list[Block] = [Table([Column("Group", numeric=False), *map(Column, labels)], rows)]
    text = f"Balance {balance_verdict(account)}. Plain is the vocabulary of fewest tokens. {meaning}"
    return Section("Balance", text, blocks)
