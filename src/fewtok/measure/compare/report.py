"""The report of `fewtok compare`."""

from fewtok.measure.bootstrap import RESAMPLES
from fewtok.measure.compare.catalogue import COMPRESSION, FAIRNESS, FIDELITY, LENGTH, VOCABULARY
from fewtok.measure.compare.legend import Legend
from fewtok.measure.compare.report_groups import group_section
from fewtok.measure.compare.result import Comparison
from fewtok.measure.compare.wording import finding, remarks
from fewtok.measure.metric import Metric
from fewtok.measure.report.blocks import (
    Block,
    Cell,
    Column,
    Cut,
    Glossary,
    Passage,
    Piece,
    Row,
    Table,
    TokenList,
)
from fewtok.measure.report.page import FEWER_TOKENS, Page, Section, passages_section
from fewtok.measure.report.plots import Bar, Bars
from fewtok.runtime.messages import amount, counted


def comparison_page(result: Comparison) -> Page:
    legend, corpus, is_text = Legend(result), result.corpus, result.unit == "byte"
    sections = [
        _overall(result, legend),
        group_section(result, legend) if result.groups else None,
        _passages(result, legend) if result.passages else None,
        _vocabularies(result, legend),
        _details(result, legend),
    ]
    facts = [
        ("Documents", f"{corpus['documents']:,}"),
        ("Text" if is_text else "Data", amount(corpus["bytes"], result.unit)),
    ]
    facts += [(f"Groups by {result.by}", f"{len(result.groups):,}")] if result.groups else []
    facts += [("Tokenizers", str(len(legend.rows))), ("Baseline", legend.label(result[result.baseline]))]
    sampled = "Round trips and word costs" if is_text else "Round trips"
    footnote = (
        f"Each tokenizer was run by its own library, with no special tokens added. Intervals are 95%, from "
        f"{RESAMPLES:,} resamples of the documents (seed {result.seed}). {sampled} are "
        f"measured on {corpus['sampled_passages']:,} random passages. {FEWER_TOKENS}"
    )
    return Page(
        "Tokenizer comparison", finding(result), [*filter(None, sections)], remarks(result), facts, footnote
    )


def _overall(result: Comparison, legend: Legend) -> Section:
    plots = [
        _bars(legend, result.metrics["tokens"], "Tokens for the whole corpus", "fewer is better"),
        _bars(
            legend,
            result.metrics["context_bytes"],
            f"{result.unit.title()}s in a context of {result.context:,} tokens",
            "more is better",
        ),
    ]
    text = (
        "Bold marks the best lossless tokenizer, and small print the 95% interval. Click a heading to sort."
    )
    lossy = " Hatched bars are lossy tokenizers." * any(not row["lossless"] for row in legend.rows)
    return Section("Compression", text + lossy, [Row(plots), legend.table(result.topics[COMPRESSION])])


def _bars(legend: Legend, metric: Metric, title: str, note: str) -> Bars:
    rows = [row for row in legend.rows if row[metric.key] is not None]
    rows.sort(key=lambda row: row["tokens"])
    bars = [
        Bar(
            legend.flagged(row),
            row[metric.key],
            metric.format(row[metric.key]),
            legend.colour(row),
            hatched=not row["lossless"],
        )
        for row in rows
    ]
    return Bars(title, bars, note)


def _passages(result: Comparison, legend: Legend) -> Section:
    passages = []
    for passage in result.passages:
        place = f"{passage['source']}, line {passage['line']:,}"
        cuts = [
            Cut(
                legend.flagged(row),
                [Piece(**piece) for piece in passage["cuts"][row["name"]]],
                legend.colour(row),
            )
            for row in legend.rows
        ]
        group = passage["group"] or ""
        passages.append((group or place, Passage(group, cuts, place)))
    lossy = "A lossy tokenizer shows what it kept." * any(not row["lossless"] for row in legend.rows)
    return passages_section("Side by side", passages, note=lossy)


def _vocabularies(result: Comparison, legend: Legend) -> Section:
    blocks: list[Block] = [legend.table(result.topics[VOCABULARY])]
    if result.overlap:
        blocks.append(_overlap(result, legend))
    dead = [
        TokenList(f"Never used by {legend.label(row)}", row["dead_examples"][:12], legend.colour(row))
        for row in legend.rows
        if row["dead_examples"]
    ]
    text = "This text would never train the embedding of a dead token. A small corpus leaves many."
    return Section("Vocabulary", text, [*blocks, Row(dead)])


def _overlap(result: Comparison, legend: Legend) -> Table:
    pairs = {frozenset((pair["a"], pair["b"])): pair for pair in result.overlap}

    def cell(a: str, b: str) -> Cell:
        if (pair := pairs.get(frozenset((a, b)))) is None:
            return Cell("–")
        return Cell(
            f"{pair['jaccard']:.1%}", pair["jaccard"], f"{pair['shared_tokens']:,}", heat=pair["jaccard"]
        )

    rows = [[legend.cell(a), *(cell(a["name"], b["name"]) for b in legend.rows)] for a in legend.rows]
    note = "tokens in both vocabularies, as a share of the tokens in either"
    return Table([Column("Tokenizer", numeric=False), *legend.columns()], rows, "Overlap", note)


def _details(result: Comparison, legend: Legend) -> Section:
    notes = {
        LENGTH: f"in tokens per document; the context is {result.context:,} tokens",
        FIDELITY: f"speed with {counted(result.threads, 'thread')}",
    }
    shown = {COMPRESSION, VOCABULARY, *([FAIRNESS] if result.reference else [])}
    blocks: list[Block] = [
        legend.table(metrics, name, notes.get(name, ""))
        for name, metrics in result.topics.items()
        if name not in shown
    ]
    lossy = [row for row in legend.rows if row["loss"]]
    if lossy and result.passages:
        columns = [Column(label, numeric=False) for label in ("Tokenizer", "Text", "Decoded")]
        rows = [[legend.cell(row), Cell(row["loss"]["text"]), Cell(row["loss"]["decoded"])] for row in lossy]
        blocks.append(Table(columns, rows, "What is lost", "the first difference that was found"))
    blocks.append(
        Glossary("Definitions", {metric.label: f"{metric.meaning}." for metric in result.metrics.values()})
    )
    return Section("Details", "", blocks)
