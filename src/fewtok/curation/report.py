"""The report of a run: the funnel, the losses of each source, and each step's account with examples."""

from collections.abc import Mapping, Sequence
from typing import Any

from fewtok.curation.manifest import CurationManifest, SourceStats, StepStats, share
from fewtok.curation.step import Listing
from fewtok.measure.report import Bar, Bars, Block, Cell, Choice, Column, Glossary, Page, Row, Section, Table
from fewtok.runtime.messages import amount

FULL_HEAT = 0.25  # the loss at which a cell's background is strongest

_UNITS = ("Documents", "Tokens")


def report_page(manifest: CurationManifest, steps: Mapping[str, StepStats]) -> Page:
    funnel = Row([_funnel(manifest, unit) for unit in _UNITS])
    sources = Choice("Count", {unit: _sources(manifest, unit) for unit in _UNITS})
    sections = [
        Section(
            "Funnel",
            "What is left after each step. A document counts under the first that removes it.",
            [funnel],
        ),
        Section(
            "Sources", "What each step took from each source. Look for one that loses far more.", [sources]
        ),
        *(_step(name, step) for name, step in steps.items()),
    ]
    facts = [
        ("Documents", f"{manifest.documents:,}"),
        ("Text", amount(manifest.bytes)),
        ("Tokens kept", f"{'' if manifest.tokenizer else 'about '}{manifest.tokens_kept:,}"),
        ("Tokenizer", manifest.tokenizer or "none"),
    ]
    footnote = "Examples are the first of their kind, without whatever this run redacts."
    return Page("Curation", manifest.headline(), sections, manifest.remarks(), facts, footnote)


def _counts(stats: CurationManifest | SourceStats, unit: str) -> tuple[int, int, dict[str, int]]:
    """What was read, kept, and removed by each step."""
    if unit == "Tokens":
        return stats.tokens, stats.tokens_kept, stats.tokens_removed
    return stats.documents, stats.kept, stats.removed


def _funnel(manifest: CurationManifest, unit: str) -> Bars:
    total, kept, removed = _counts(manifest, unit)
    bars, left = [Bar("Read", total, f"{total:,}")], total
    for step, count in removed.items():
        left -= count
        bars.append(Bar(step, left, f"−{count:,} ({share(count, total)})" if count else "none", hatched=True))
    bars.append(Bar("Kept", kept, f"{kept:,}", colour=2))
    change = kept - left
    return Bars(unit, bars, f"Repair and redaction changed the kept text by {change:+,}." if change else "")


def _sources(manifest: CurationManifest, unit: str) -> Table:
    steps = [step for step, count in manifest.removed.items() if count]
    columns = [Column(manifest.by or "Source", numeric=False), *map(Column, ("Read", "Kept", *steps))]
    rows = []
    for source in sorted(manifest.sources, key=lambda source: -_counts(source, unit)[0]):
        total, kept, removed = _counts(source, unit)
        kept_cell = Cell(f"{kept:,}", kept / (total or 1), share(kept, total))
        rows.append([Cell(source.name), _cell(total), kept_cell, *(_loss(removed[s], total) for s in steps)])
    return Table(columns, rows)


def _loss(count: int, total: int) -> Cell:
    part = count / (total or 1)
    return Cell(f"{count:,}", part, share(count, total) if count else "", heat=min(1, part / FULL_HEAT))


def _step(name: str, step: StepStats) -> Section:
    reasons = sorted(step.reasons.items(), key=lambda row: -row[1])
    listings = [Listing("Removed, by reason", ("Reason", "Documents"), reasons), *step.account.listings]
    tables = [_table(listing) for listing in listings if listing.rows]
    narrow = [table for table in tables if len(table.columns) <= 3]
    blocks: list[Block] = [*([Row(narrow)] if narrow else []), *(t for t in tables if len(t.columns) > 3)]
    if step.examples:
        rows = [
            [Cell(one.reason, note=f"{one.input}, line {one.line}"), Cell(one.excerpt, note=one.details)]
            for one in sorted(step.examples, key=lambda example: example.reason)
        ]
        blocks.append(Table([Column("Why", numeric=False), Column("Text", numeric=False)], rows, "Examples"))
    if step.options:
        blocks.append(Glossary("Options", {key: _setting(value) for key, value in step.options.items()}))
    removed = sum(count for _, count in reasons)
    rewrote = f" and rewrote {step.rewritten:,}" if step.rewritten else ""
    did = f"Of {step.examined:,} documents it removed {removed:,}{rewrote}."
    return Section(name, f"{step.description} {did} {step.account.summary}".strip(), blocks)


def _setting(value: Any) -> str:
    if isinstance(value, dict):
        value = [f"{key} = {item}" for key, item in value.items()]
    if isinstance(value, list):
        return ", ".join(map(str, value)) or "none"
    return str(value).lower() if value is None or isinstance(value, bool) else str(value)


def _table(listing: Listing) -> Table:
    first: Sequence[Any] = listing.rows[0]
    pairs = zip(listing.columns, first, strict=True)
    columns = [Column(label, numeric=not isinstance(value, str)) for label, value in pairs]
    return Table(columns, [[_cell(value) for value in row] for row in listing.rows], listing.title)


def _cell(value: str | int | float) -> Cell:
    if isinstance(value, str):
        return Cell(value)
    return Cell(f"{value:,}" if isinstance(value, int) else f"{value:.4g}", value)
