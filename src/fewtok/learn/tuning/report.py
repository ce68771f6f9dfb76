"""A tuning run as an HTML report: how the parameters moved, and what the policy earned."""

from collections.abc import Mapping, Sequence

from fewtok.learn.tuning.result import Learned
from fewtok.measure.report import Axis, Cell, Column, Lines, Page, Row, Section, Series, Table

_CHOOSERS = {"policy": "Policy", "greedy": "Greedy", "random": "Random"}


def tuning_page(learned: Learned, build: str) -> Page:
    finding = f"Alpha went from {learned.start.alpha:.2f} to {learned.score.alpha:.2f}."
    sections = [_score_section(learned), _policy_section(learned)]
    if all(entry.loss is None for entry in learned.rounds):
        finding, sections = f"Stage 2 did not run, so alpha stays at {learned.score.alpha:.2f}.", sections[1:]
    remarks = [
        "These curves come from one seed and from the sample that was learned on, not from unseen data."
    ]
    facts = [
        ("Built", "by the policy" if build == "policy" else "greedily"),
        ("Probe predicts", learned.target),
        ("Sample", f"{learned.symbols:,} symbols"),
        ("Episode", f"{learned.merges:,} merges"),
        ("Seed", str(learned.plan.seed)),
    ]
    return Page("Tuning", finding, sections, remarks, facts)


def _score_section(learned: Learned) -> Section:
    rounds, start = learned.rounds, learned.start
    weights = zip(start.weights or (), *(entry.weights for entry in rounds), strict=True)
    gains = [
        None
        if entry.loss is None or entry.loss_at_start is None
        else 1e3 * (entry.loss_at_start - entry.loss)
        for entry in rounds
    ]
    last = len(rounds)
    alpha = _curves("Alpha", {"Alpha": [start.alpha, *(entry.alpha for entry in rounds)]}, last, [0, 2])
    terms = _curves("Weights of the quality terms", dict(zip(learned.terms, weights, strict=True)), last, [0])
    gain = _curves("Loss saved against the starting score", {"Nats per 1,000 examples": gains}, last, [0])
    text = (
        "Stage 2 moves the parameters toward the merges that help a small probe. Each round fits a new probe "
        "on half of the sample and learns from its loss on the other half, so the saving is optimistic."
    )
    weighed = [terms] if len(learned.terms) > 1 else []
    return Section("The score", text, [Row([alpha, gain]), Row([*weighed, _parameters(learned)])])


def _policy_section(learned: Learned) -> Section:
    rounds, last = learned.rounds, len(learned.rounds)
    rewards = {label: [entry.rewards[name] for entry in rounds] for name, label in _CHOOSERS.items()}
    lengths = {
        label: [entry.symbols_per_token[name] for entry in rounds] for name, label in _CHOOSERS.items()
    }
    even = [1 / len(learned.reward_names)] * len(learned.reward_names)
    weights = zip(even, *(entry.reward_weights for entry in rounds), strict=True)
    text = (
        "One vocabulary of the sample for each round and chooser. Rewards are in deviations from those of a "
        "random build at the start. They do not pay for fewer tokens, so the two can disagree."
    )
    curves = [
        _curves("Mean reward of a merge", rewards, last, [0]),
        _curves("Symbols per token", lengths, last),
    ]
    named = dict(zip(learned.reward_names, weights, strict=True))
    return Section("The policy", text, [Row(curves), _curves("Weights of the rewards", named, last, [0])])


def _parameters(learned: Learned) -> Table:
    scores = learned.start, learned.score
    values = zip(*((score.alpha, *(score.weights or ())) for score in scores), strict=True)
    rows = [
        [Cell(name), *(Cell(f"{value:.3f}", value) for value in pair)]
        for name, pair in zip(["alpha", *learned.terms], values, strict=True)
    ]
    return Table([Column("Parameter", numeric=False), Column("Start"), Column("Learned")], rows)


def _curves(
    title: str, curves: Mapping[str, Sequence[float | None]], last: int, include: Sequence[float] = ()
) -> Lines:
    """Every curve ends at round `last`; one that is a value longer begins with the start, round 0."""
    series = [
        Series(label, values, range(last + 1 - len(values), last + 1), colour=colour)
        for colour, (label, values) in enumerate(curves.items())
    ]
    across = Axis("Round", ticks=range(0, last + 1, -(-last // 6)))
    return Lines(title, series, across, Axis(format="{:.4g}".format, include=include))
