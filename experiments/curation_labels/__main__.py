"""Score the default steps and datatrove's filters against the labels, or draw documents to label.

python -m experiments.curation_labels [score|draw|draw-fresh] [--data ../shared/data]
"""

import argparse
from collections.abc import Collection, Sequence
from pathlib import Path

from scipy.stats import binomtest

from experiments.curate_accuracy import DEDUP, table
from experiments.curation_labels import sample
from experiments.curation_labels.sample import Document, Label

Labelled = Sequence[tuple[Document, Label]]


def with_interval(part: int, whole: int) -> str:
    """A share, with Wilson's 95% interval."""
    if not whole:
        return "none"
    low, high = binomtest(part, whole).proportion_ci(method="wilson")
    return f"{part / whole:.1%} ({low:.0%} to {high:.0%})"


def census_row(labelled: Labelled, removed: Collection[str]) -> list[object]:
    """For a filter all of whose removals are labelled."""
    labels = [label.label for document, label in labelled if document.id in removed]
    sound = labels.count("sound")
    return [len(labels), len(labels) - sound, sound, with_interval(sound, len(labels))]


def weighted_row(labelled: Labelled, removed: Collection[str]) -> list[str]:
    """Estimates for the whole corpora, from the first sample."""
    weights = {(is_sound, is_removed): 0.0 for is_sound in (False, True) for is_removed in (False, True)}
    for document, label in labelled:
        weights[label.label == "sound", document.id in removed] += label.weight
    sound, junk = weights[True, True], weights[False, True]
    shares = (
        (sound, sound + junk),
        (sound, sound + weights[True, False]),
        (junk, junk + weights[False, False]),
    )
    return [f"{part / whole:.1%}" for part, whole in shares]


def score(everything: Sequence[Document]) -> None:
    by_id = {document.id: document for document in everything}
    labelled = [(by_id[label.id], label) for label in sample.read_labels()]
    if changed := [label.id for document, label in labelled if document.hash != label.hash]:
        raise SystemExit(f"{changed[0]} is not the text that was labelled. Check --data.")
    ours = {name for name, removal in sample.removals(everything).items() if removal["step"] not in DEDUP}
    if unlabelled := ours - {label.id for _, label in labelled}:
        raise SystemExit(f"{len(unlabelled)} removals have no label. Label those that draw-fresh prints.")
    filters = {
        "Default": ours,
        "Published limits": {d.id for d, label in labelled if label.stratum == "removed"},
    }
    held_out = [pair for pair in labelled if pair[0].part == "held-out"]
    views = {
        "Held out": held_out,
        **{
            f"Held out, {g}": [p for p in held_out if p[0].group == g]
            for g in dict.fromkeys(sample.CORPORA.values())
        },
        "Held out, fresh": [pair for pair in held_out if pair[1].stratum == "fresh"],
        "Development": [pair for pair in labelled if pair[0].part == "development"],
    }
    rows = [[view, name, *census_row(views[view], filters[name])] for view in views for name in filters]
    table("Every removal", ["Documents", "Rules", "Removed", "Junk", "Sound", "Share that is sound"], rows)

    first = [pair for pair in held_out if pair[1].weight]
    filters |= sample.datatrove_removals(document for document, _ in first)
    views = {"All": first, "Web": [pair for pair in first if pair[0].group == "web"]}
    rows = [[view, name, *weighted_row(views[view], filters[name])] for view in views for name in filters]
    columns = ["Held out", "Rules", "Removals that are sound", "Sound text removed", "Junk removed"]
    table(f"Beside datatrove, on {len(first)} documents", columns, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", nargs="?", choices=("score", "draw", "draw-fresh"), default="score")
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[3] / "shared" / "data")
    arguments = parser.parse_args()
    everything = sample.documents(arguments.data)
    if arguments.job == "score":
        return score(everything)
    is_fresh = arguments.job == "draw-fresh"
    drawn = sample.draw_fresh(everything, sample.read_labels()) if is_fresh else sample.draw(everything)
    for number, (document, _, _) in enumerate(drawn):
        print(number, sample.excerpt(document))
    print("\nThe rows of labels.tsv, not to be read before labelling:")
    for number, (document, stratum, weight) in enumerate(drawn):
        print(number, document.id, document.hash, stratum, f"{weight:.4g}", sep="\t")


if __name__ == "__main__":
    main()
