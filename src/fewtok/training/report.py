"""The report of `fewtok train`."""

from typing import NamedTuple

import numpy as np

from fewtok.certificate import Certificate, gap_percent
from fewtok.measure.bootstrap import RESAMPLES
from fewtok.measure.inspection import shown_tokens
from fewtok.measure.report import (
    FEWER_TOKENS,
    Axis,
    Bar,
    Bars,
    Block,
    Cell,
    Column,
    Cut,
    Lines,
    Page,
    Passage,
    Piece,
    Row,
    Section,
    Series,
    Table,
    TokenList,
    passages_section,
)
from fewtok.objective.certificates import PHRASES, WORDS
from fewtok.objective.objective import Objective
from fewtok.redaction.excerpts import redact
from fewtok.runtime.arrays import Array
from fewtok.runtime.messages import amount, percent, signed
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.manifest import BalanceEntry
from fewtok.training.convex import Solution
from fewtok.training.messages import against, balance_verdict, held_out_verdict
from fewtok.training.result import (
    RARE,
    HeldOut,
    Trained,
    change_percent,
    constraints_in_words,
    rare_tokens,
    training_tokens,
)

OURS, BPE, BOUND = 0, 1, 9  # colours

_LISTED = 24  # tokens
_RANKS = 80  # points on the curve of frequencies
_MAX_PLOTTED = 20  # bytes
_PASSES = Axis("Passes of the solver", include=[0])


class _Entry(NamedTuple):
    label: str
    tokenizer: Tokenizer
    colour: int

    @property
    def tokens(self) -> int:
        return training_tokens(self.tokenizer)

    @property
    def uses(self) -> Array:
        assert self.tokenizer.token_counts is not None
        return self.tokenizer.token_counts


class TrainingReport(NamedTuple):
    result: Trained

    def save_report(self, path: StrPath, *, overwrite: bool = False) -> None:
        _page(self.result).save(path, overwrite=overwrite)


def _page(result: Trained) -> Page:
    tokenizer, stats, held_out = result.tokenizer, result.counts.stats, result.held_out
    manifest = tokenizer.provenance
    entries = [_Entry("fewtok", tokenizer, OURS) if result.bpe else _Entry("BPE", tokenizer, BPE)]
    entries += [_Entry("BPE", result.bpe, BPE)] if result.bpe else []
    certificate, solution = tokenizer.certificate, result.solution
    sections = [
        _bound(entries, certificate, solution)
        if certificate and solution and not certificate.weighting
        else None,
        _stages(tokenizer) if manifest.phrases else None,
        _balance(manifest.balance) if manifest.balance else None,
        _compression(entries, stats.bytes, held_out),
        _vocabulary(entries, result.objective),
        _passages(entries, result) if result.passages else None,
    ]
    facts = [("Vocabulary", f"{tokenizer.vocab_size:,} ids"), ("Documents", f"{stats.documents:,}")]
    facts += [("Training text", amount(stats.bytes))]
    facts += [("Held-out text", amount(held_out.bytes))] if held_out else []
    facts += [("Split rule", str(tokenizer.split))]
    footnote = FEWER_TOKENS
    if result.bpe:
        alike = (
            " and size, but no token across words"
            if manifest.phrases
            else ", size, split rule and limit on a token's length"
        )
        alike += ", and is held to no constraint" * bool(constraints_in_words(tokenizer))
        footnote = f"BPE has the same counts{alike}. {footnote}"
    return Page(
        "Training report", _finding(result), [*filter(None, sections)], _remarks(result), facts, footnote
    )


def _finding(result: Trained) -> str:
    figures = result.to_json()
    needs = against(figures["vs_bpe_percent"]) if result.bpe else f"{figures['tokens']:,} tokens"
    said = f"This tokenizer needs {needs} for its training text"
    if figures["lower_bound"] is None:
        return f"{said}."
    scope = " under its constraints" if figures["constraints"] else ""
    if figures["tokens"] == figures["lower_bound"]:
        return f"{said}, and none of its size needs fewer{scope}."
    return f"{said}, and is within {percent(figures['gap_percent'])} of the fewest possible{scope}."


def _remarks(result: Trained) -> list[str]:
    tokenizer, said = result.tokenizer, []
    if result.held_out:
        said.append(f"On held-out text it needs {held_out_verdict(result.held_out.to_json())}.")
    else:
        said.append("Every figure here is from the training text. Add --holdout to test on unseen text.")
    if result.bpe and constraints_in_words(tokenizer) and result.to_json()["vs_bpe_percent"] > 0:
        said.append(
            "BPE obeys no constraint, so on the training text it gains from tokens that are barred here."
        )
    if tokenizer.certificate is None and not tokenizer.stage_certificates:
        said.append("No lower bound was computed. Add --certify to see how much is left to gain.")
    if rare := rare_tokens(tokenizer):
        said.append(
            f"{rare:,} of its tokens occur fewer than {RARE} times in the training text. "
            "They fit noise, and a model would hardly learn them from this text."
        )
    return said


def _bound(entries: list[_Entry], certificate: Certificate, solution: Solution) -> Section:
    bound = certificate.lower_bound
    entries = [entry for entry in entries if entry.tokens >= bound]  # BPE, which is free, may lie below
    gaps = [gap_percent(entry.tokens, bound) for entry in entries]
    bars = [
        Bar(f"{entry.label}: {entry.tokens - bound:,} tokens over", gap, f"{gap:.3f}%", entry.colour)
        for entry, gap in zip(entries, gaps, strict=True)
    ]
    blocks: list[Block] = [Bars("Above the bound", bars, "lower is better")]
    if len(solution.history) > 1 and solution.tokens == certificate.tokens:  # else it only found the bound
        blocks.append(Row([_convergence(entries, bound, solution), _distance(bound, solution)]))
    text = f"{certificate.scope} The solver stopped after {solution.passes:,} passes: {solution.stop.reason}."
    return Section("The bound", text, blocks)


def _stages(tokenizer: Tokenizer) -> Section:
    proofs = [(name, tokenizer.stage_certificates[name]) for name in (WORDS, PHRASES)]
    labels = ["Slots", "Tokens", "Lower bound", "Gap"]
    rows = [
        [
            Cell(name.capitalize()),
            *(Cell(f"{n:,}", n) for n in (proof.prices.slots, proof.tokens, proof.lower_bound)),
            Cell(f"{proof.gap_percent:.3f}%", proof.gap_percent),
        ]
        for name, proof in proofs
    ]
    text = " ".join(part for _, proof in proofs for part in (proof.scope, *proof.conditions))
    return Section(
        "The two stages", text, [Table([Column("Stage", numeric=False), *map(Column, labels)], rows)]
    )


def _convergence(entries: list[_Entry], bound: int, solution: Solution) -> Lines:
    history = solution.history
    passes = [step.passes for step in history]
    names = [f"pass {number}" for number in passes]
    # The first bounds lie so far below the rest that they would flatten all else.
    floor = min(bound - 1.5 * (max(entry.tokens for entry in entries) - bound), history[-1].bound)
    bounds = [round(step.bound) if step.bound >= floor else None for step in history]
    series = [
        Series("BPE", [entry.tokens] * 2, [0, passes[-1]], ["at the end"] * 2, BPE)
        for entry in entries
        if entry.colour == BPE
    ]
    series += [
        Series("Lower bound", bounds, passes, names, BOUND, dashed=True),
        Series("fewtok", [step.tokens for step in history], passes, names, OURS),
    ]
    note = "the first, loose bounds lie below the plot" if None in bounds else ""
    return Lines("Tokens and bound converge", series, _PASSES, Axis("Tokens"), note)


def _distance(bound: int, solution: Solution) -> Lines:
    history = solution.history
    passes = [step.passes for step in history]
    names = [f"pass {number}" for number in passes]
    below = [100 * (1 - step.bound / solution.tokens) for step in history]
    above = [step.tokens and gap_percent(step.tokens, bound) for step in history]
    series = [
        Series("Bound, below the final tokens", below, passes, names, BOUND, dashed=True),
        Series("Tokens, above the final bound", above, passes, names, OURS),
    ]
    first = next(step.passes for step in history if step.tokens)
    axis = Axis("Distance", log=True, format="{:.3g}%".format)
    return Lines("The gap closes", series, _PASSES, axis, f"the first vocabulary is chosen at pass {first}")


def _compression(entries: list[_Entry], size: int, held_out: HeldOut | None) -> Section:
    def table(title: str, note: str, size: int, tokens: list[int], used: list[int], ends: str = "") -> Table:
        labels = ["Tokens", *["Against BPE"] * (len(entries) - 1), "Bytes per token", "Ids used"]
        rows = []
        for entry, total, ids in zip(entries, tokens, used, strict=False):
            change, share = change_percent(total, tokens[-1]), ids / entry.tokenizer.vocab_size
            versus = Cell(signed(change), change, ends) if entry is entries[0] else Cell("–", 0)
            rows.append(
                [
                    Cell(entry.label),
                    Cell(f"{total:,}", total, best=total < max(tokens)),
                    *[versus] * (len(entries) - 1),
                    Cell(f"{size / total:.3f}", size / total),
                    Cell(f"{share:.1%}", share),
                ]
            )
        return Table([Column("Tokenizer", numeric=False), *map(Column, labels)], rows, title, note)

    tokens, used = [entry.tokens for entry in entries], [int(np.count_nonzero(e.uses)) for e in entries]
    blocks, text = [table("Training text", amount(size), size, tokens, used)], ""
    if held_out:
        tokens = [total for total in (held_out.tokens, held_out.bpe_tokens) if total is not None]
        used = [ids for ids in (held_out.ids_used, held_out.bpe_ids_used) if ids is not None]
        ends = " to ".join(map(signed, held_out.vs_bpe_percent_interval or ()))
        note = f"{held_out.documents:,} documents, {amount(held_out.bytes)}"
        blocks.append(table("Held-out text", note, held_out.bytes, tokens, used, ends))
        text = "Training saw none of the held-out documents, and the bound does not speak of them."
        text += f" Small print is the 95% interval, from {RESAMPLES:,} resamples of them." * bool(ends)
    return Section("Compression", text, blocks)


def _vocabulary(entries: list[_Entry], objective: Objective) -> Section:
    lengths = Lines(
        "Token lengths",
        [_lengths(entry) for entry in entries],
        Axis(f"Bytes; {_MAX_PLOTTED} stands for that or more"),
        Axis("Share of the learned tokens", format="{:.3g}%".format, include=[0]),
    )
    frequencies = Lines(
        "Token frequencies",
        [_frequencies(entry) for entry in entries],
        Axis("Rank among the learned tokens", log=True),
        Axis("Uses in the training text", log=True),
        "tokens that are never used are left out",
    )
    labels = [
        "Learned tokens",
        "Mean bytes",
        f"Used under {RARE} times",
        "In under 3 documents",
        "Never used",
    ]
    table = Table([Column("Tokenizer", numeric=False), *map(Column, labels)], [*map(_census, entries)])
    lists = (
        [_own_tokens(entries[0], entries[1]), _own_tokens(entries[1], entries[0], objective)]
        if entries[1:]
        else []
    )
    blocks: list[Block] = [Row([lengths, frequencies]), table, Row([each for each in lists if each.tokens])]
    blocks += [each for each in map(_under_trained, entries[:1]) if each.tokens]
    return Section("Vocabulary", "A model learns little about a token that it seldom sees.", blocks)


def _lengths(entry: _Entry) -> Series:
    lengths = np.minimum(entry.tokenizer.tokens.lengths[BYTES.size :], _MAX_PLOTTED)
    shares = 100 * np.bincount(lengths, minlength=_MAX_PLOTTED + 1)[2:] / max(len(lengths), 1)
    at = range(2, _MAX_PLOTTED + 1)
    return Series(entry.label, shares.tolist(), at, [f"{n} bytes" for n in at], entry.colour)


def _frequencies(entry: _Entry) -> Series:
    uses = np.sort(entry.uses[BYTES.size :][entry.uses[BYTES.size :] > 0])[::-1]
    # Even steps as well, since the fall among the last ranks takes little room on a log scale.
    steps = np.concatenate([space(1, max(len(uses), 1), _RANKS) for space in (np.geomspace, np.linspace)])
    ranks = np.unique(np.rint(steps).astype(np.int64))[: len(uses)]
    names = [f"rank {rank:,}" for rank in ranks]
    return Series(entry.label, uses[ranks - 1].tolist(), ranks.tolist(), names, entry.colour)


def _census(entry: _Entry) -> list[Cell]:
    lengths = entry.tokenizer.tokens.lengths[BYTES.size :]
    mean = float(lengths.sum() / max(len(lengths), 1))
    few = entry.tokenizer.under_trained_ids
    rare, dead = rare_tokens(entry.tokenizer), int(np.count_nonzero(entry.uses[BYTES.size :] == 0))
    return [
        Cell(entry.label),
        Cell(f"{len(lengths):,}", len(lengths)),
        Cell(f"{mean:.2f}", mean),
        Cell(f"{rare:,}", rare),
        Cell("") if few is None else Cell(f"{len(few):,}", len(few)),
        Cell(f"{dead:,}", dead),
    ]


def _under_trained(entry: _Entry) -> TokenList:
    ids = entry.tokenizer.under_trained_ids
    ids = np.zeros(0, np.int64) if ids is None else ids[np.argsort(-entry.uses[ids], kind="stable")]
    tokens = entry.tokenizer.tokens.take(ids[:_LISTED]).to_bytes()
    return TokenList(
        f"Under-trained: the commonest of the {len(ids):,} tokens that fewer than 3 documents use",
        [redact(token.decode(errors="backslashreplace")) for token in tokens],
        entry.colour,
    )


def _own_tokens(entry: _Entry, other: _Entry, objective: Objective | None = None) -> TokenList:
    """Without those that `objective` bars: BPE obeys nothing, so its list would pick out just the secrets."""
    tokens, shared = entry.tokenizer.tokens, set(other.tokenizer.tokens.to_bytes())
    ids = np.argsort(-entry.uses, kind="stable")
    ids = ids[[token not in shared for token in tokens.take(ids).to_bytes()]]
    title = f"The commonest of the {len(ids):,} tokens that only {entry.label} has"
    if objective and len(ids) and not (allowed := objective.allows(tokens.take(ids))).all():
        ids, title = ids[allowed], f"{title}, without {np.count_nonzero(~allowed):,} that the constraints bar"
    shown = tokens.take(ids[:_LISTED]).to_bytes()
    return TokenList(
        title, [redact(token.decode(errors="backslashreplace")) for token in shown], entry.colour
    )


def _passages(entries: list[_Entry], result: Trained) -> Section:
    opened = [FewtokTokenizer(entry.label, entry.tokenizer) for entry in entries]
    passages = []
    for passage in result.passages:
        cuts = [
            Cut(entry.label, [Piece(**piece) for piece in shown_tokens(tokenizer, passage)], entry.colour)
            for entry, tokenizer in zip(entries, opened, strict=True)
        ]
        passages.append((f"{' '.join(passage.split())[:28]}…", Passage("", cuts)))
    return passages_section("Passages", passages, f"the {'held-out' if result.held_out else 'training'} text")


_COSTS = {
    "parallel": ("A cost is the tokens of the parallel text in that language.", "{:,.0f}"),
    "alone": ("A cost is a group's tokens over those that it needs with a vocabulary of its own.", "{:.3f}"),
    "weights": ("The multipliers follow the weights that were given.", ""),
    "recipe": ("A multiplier follows how often the recipe's mix repeats that source.", ""),
}


def _balance(balance: BalanceEntry) -> Section:
    meaning, form = _COSTS[balance.measure]
    rows = []
    for name, group in sorted(balance.groups.items(), key=lambda item: -(item[1].plain_cost or 0)):
        costs = [group.plain_cost or None, group.cost or None] if form else []
        change = change_percent(group.tokens, group.plain_tokens) if group.plain_tokens else 0
        rows.append(
            [
                Cell(name),
                *(Cell("–" if cost is None else form.format(cost), cost) for cost in costs),
                *(Cell(f"{tokens:,}", tokens) for tokens in (group.plain_tokens, group.tokens)),
                Cell(signed(change), change),
                Cell(f"{group.multiplier:,}", group.multiplier),
            ]
        )
    labels = ["Cost, plain", "Cost, balanced"] * bool(form)
    labels += ["Tokens, plain", "Tokens, balanced", "Change", "Multiplier"]
    blocks: list[Block] = [Table([Column("Group", numeric=False), *map(Column, labels)], rows)]
    text = f"Balance {balance_verdict(balance)}. Plain is the vocabulary of fewest tokens. {meaning}"
    return Section("Balance", text, blocks)
