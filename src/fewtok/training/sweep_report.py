"""The results of `fewtok sweep` in words and columns, and its report."""

from collections.abc import Sequence

from fewtok.measure.flops import FORMULA, IGNORED, Model
from fewtok.measure.metric import Metric, Record
from fewtok.measure.report import (
    FEWER_TOKENS,
    Axis,
    Block,
    Cell,
    Column,
    Glossary,
    Lines,
    Page,
    Row,
    Section,
    Series,
    Table,
)
from fewtok.runtime.messages import amount, signed
from fewtok.training.messages import against, held_out_verdict
from fewtok.training.report import BOUND, BPE, OURS
from fewtok.training.result import RARE, SweepFigures, change_percent

_CLOSE = 1.0  # percent of the least FLOPs
_MANY_RARE = 0.1  # of the vocabulary
_MAX_TICKS = 6
_PERCENT = "{:.3g}%".format


def sweep_finding(result: SweepFigures) -> str:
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


def sweep_remarks(result: SweepFigures) -> list[str]:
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
_SWEEP_COLUMNS = (
    Metric("vocab_size", "Ids", meaning="Bytes, learned tokens and specials"),
    Metric("tokens", "Tokens", meaning="In the training text"),
    Metric("lower_bound", "Lower bound", meaning="No allowed vocabulary of this size needs fewer"),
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


def sweep_columns(result: SweepFigures) -> list[Metric]:
    return [figure for figure in _SWEEP_COLUMNS if figure.of(result.sizes[0]) is not None]


def sweep_page(result: SweepFigures) -> Page:
    corpus, held_out = result.corpus, result.sizes[0]["holdout"]
    sections = [_compression(result)]
    sections += [_held_out(result)] if held_out else []
    sections += [_compute(result, result.model)] if result.model else []
    facts = [("Documents", f"{corpus['documents']:,}"), ("Training text", amount(corpus["bytes"]))]
    facts += [("Held-out text", amount(held_out["bytes"]))] if held_out else []
    facts += [("Split rule", corpus["split"]), ("Sizes", str(len(result.sizes)))]
    footnote = (
        f"BPE is trained on the same counts. It and the bound have the same size, split rule and longest "
        f"token ({corpus['max_token_length']} bytes) as the tokenizer. {FEWER_TOKENS}"
    )
    sections.append(_table(result))
    return Page("Vocabulary sizes", sweep_finding(result), sections, sweep_remarks(result), facts, footnote)


def _lines(
    result: SweepFigures, title: str, note: str, y: Axis, *series: tuple[str, int, Sequence[float]]
) -> Lines:
    sizes = [row["size"] for row in result.sizes]
    x = Axis("Vocabulary size", log=True, format=_short, ticks=_ticks(sizes))
    names = [f"{size:,} ids" for size in sizes]
    drawn = [Series(label, values, sizes, names, colour, colour == BOUND) for label, colour, values in series]
    return Lines(title, drawn, x, y, note)


def _ticks(sizes: list[int]) -> list[int]:
    """The sizes themselves, less those that would crowd the one before."""
    ticks, least_step = sizes[:1], (sizes[-1] / sizes[0]) ** (1 / _MAX_TICKS)
    for size in sizes[1:]:
        ticks += [size] if size >= ticks[-1] * least_step else []
    return ticks


def _short(size: float) -> str:
    return f"{size // 1024:.0f}k" if size % 1024 == 0 else f"{size:,.0f}"


def _compression(result: SweepFigures) -> Section:
    def column(key: str) -> list[float]:
        return [row[key] for row in result.sizes]

    tokens = _lines(
        result,
        "Tokens in the training text",
        "fewer is better",
        Axis("Tokens"),
        ("BPE", BPE, column("bpe_tokens")),
        ("Lower bound", BOUND, column("lower_bound")),
        ("fewtok", OURS, column("tokens")),
    )
    gaps = _lines(
        result,
        "What is left to gain",
        "lower is better",
        Axis("Tokens above the bound", format=_PERCENT, include=[0]),
        ("BPE", BPE, column("bpe_gap_percent")),
        ("fewtok", OURS, column("gap_percent")),
    )
    text = (
        "No vocabulary that obeys fewtok's constraints can go below the bound; BPE obeys none. "
        "Where fewtok is close, the lines overlap."
    )
    return Section("Tokens by size", text, [Row([tokens, gaps])])


def _held_out(result: SweepFigures) -> Section:
    held = [row["holdout"] for row in result.sizes]
    compression = _lines(
        result,
        "Held-out compression",
        "more is better",
        Axis("Bytes per token", format="{:.4g}".format),
        ("BPE", BPE, [row["bytes"] / row["bpe_tokens"] for row in held]),
        ("fewtok", OURS, [row["bytes_per_token"] for row in held]),
    )
    saving = _lines(
        result,
        "Tokens saved against BPE",
        "more is better",
        Axis("Share of BPE's tokens", format=_PERCENT, include=[0]),
        ("Training text", BOUND, [-row["vs_bpe_percent"] for row in result.sizes]),
        ("Held-out text", OURS, [-row["vs_bpe_percent"] for row in held]),
    )
    text = f"Training saw none of these {held[0]['documents']:,} documents. The bound does not speak of them."
    return Section("Held-out text", text, [Row([compression, saving])])


def _compute(result: SweepFigures, model: Model) -> Section:
    extra = _lines(
        result,
        "FLOPs to train on the same text",
        "lower is better",
        Axis("Above the cheapest size", format=_PERCENT, include=[0]),
        ("fewtok", OURS, [row["extra_flops_percent"] for row in result.sizes]),
    )
    shares = [
        100 - 100 * model.flops_per_token(0) / model.flops_per_token(r["vocab_size"]) for r in result.sizes
    ]
    axis = Axis("Share of each token's FLOPs", format=_PERCENT, include=[0])
    head = _lines(result, "The cost of the output layer", "", axis, ("fewtok", OURS, shares))
    text = (
        f"A larger vocabulary gives fewer tokens, and makes each one dearer. For a transformer of {model}, "
        f"on the {'held-out' if result.has_holdout else 'training'} text, FLOPs are {FORMULA}. {IGNORED}"
    )
    return Section("Compute", text, [Row([extra, head])])


def _table(result: SweepFigures) -> Section:
    figures = sweep_columns(result)

    def cell(figure: Metric, row: Record) -> Cell:
        value = figure.of(row) or 0
        ends = row["holdout"].get(f"{figure.key}_interval") if figure.within else None
        note = " to ".join(map(signed, ends or ()))
        return Cell(figure.format(value), value, note, best=row["size"] == result.optimal_size)

    columns = [Column(figure.label, figure.meaning) for figure in figures]
    blocks: list[Block] = [
        Table(columns, [[cell(figure, row) for figure in figures] for row in result.sizes]),
        Glossary("Definitions", {figure.label: f"{figure.meaning}." for figure in figures}),
    ]
    text = "Click a heading to sort." + " Bold marks the cheapest size." * bool(result.model)
    return Section("All figures", text + " Small print is the 95% interval." * result.has_holdout, blocks)
