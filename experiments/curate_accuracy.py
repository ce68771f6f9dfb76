"""How well curation finds planted duplicates, spares sound text, and names languages.

python -m experiments.curate_accuracy [--data ../shared/data]
"""

import argparse
import random
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fewtok.corpus import Corpus
from fewtok.curation import curate

Record = dict[str, Any]

GROUPINGS = {"english": ("source",), "code": ("language", "project"), "multilingual": ("lang", "source")}
UNSPACED = ("zh", "zh-Hant", "ja", "th")
BANDS = ((0.0, 0.7), (0.7, 0.8), (0.8, 0.85), (0.85, 0.88), (0.88, 0.95), (0.95, 1.01))
DEDUP = ("exact-dedup", "near-dedup")


def read(data: Path, name: str) -> list[Record]:
    return [dict(document.fields) for document in Corpus(next(data.glob(f"{name}.jsonl*"))).documents()]


def curated(records: Iterable[Record], **options: Any) -> list[Record]:
    """The records in their order, as curate wrote them: kept, or with the field `removed`."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "out")
        curate(texts=[record | {"n": n} for n, record in enumerate(records)], output=folder, **options)
        written = [dict(document.fields) for document in Corpus(sorted(folder.glob("*/*"))).documents()]
    return sorted(written, key=lambda record: record["n"])


def units(record: Record) -> list[str]:
    """What shingles are made of here, which is simpler than the product's own rule."""
    return list(record["text"]) if record.get("lang") in UNSPACED else record["text"].split()


def jaccard(one: Sequence[str], other: Sequence[str]) -> float:
    first, second = (set(zip(*(row[at:] for at in range(5)), strict=False)) for row in (one, other))
    return len(first & second) / len(first | second)


def edited(words: list[str], strangers: Sequence[str], rng: random.Random) -> list[str]:
    """A copy with words changed all over, a passage cut, or one added: about 0.6 to 1 in similarity."""
    change, copy = rng.uniform(0, 0.36) * len(words), list(words)
    kind, at = rng.choice(("scatter", "cut", "add")), rng.randrange(len(words))
    if kind == "scatter":
        for place in rng.sample(range(len(words)), 1 + int(change / 8)):
            copy[place] = rng.choice(strangers)
    elif kind == "cut":
        del copy[at : at + 1 + int(change)]
    else:
        copy[at:at] = rng.choices(strangers, k=1 + int(change))
    return copy


def planted_duplicates(records: Sequence[Record], seed: int = 0) -> list[tuple[float, bool]]:
    """For an edited copy of each record, its Jaccard similarity to the record and whether it was removed."""
    rng, copies = random.Random(seed), []
    for record in records:
        words = units(record)
        copy = edited(words, words, rng)
        text = ("" if record.get("lang") in UNSPACED else " ").join(copy)
        copies.append({"text": text, "jaccard": jaccard(words, copy)})
    results = curated([*records, *copies], steps=DEDUP)[len(records) :]
    return [(copy["jaccard"], "removed" in copy) for copy in results]


def losses(results: Sequence[Record], field: str) -> dict[str, tuple[int, int, int]]:
    """For each group: its documents, those removed as duplicates, and those removed otherwise."""
    groups: dict[str, Counter[str]] = defaultdict(Counter)
    for record in results:
        step = record.get("removed", {}).get("step")
        groups[record[field]]["duplicate" if step in DEDUP else "other" if step else "kept"] += 1
    return {name: (n.total(), n["duplicate"], n["other"]) for name, n in sorted(groups.items())}


def named_rightly(records: Sequence[Record]) -> list[tuple[str, bool]]:
    results = curated(records, steps="language")
    return [(record["lang"], record["language"] == record["lang"].partition("-")[0]) for record in results]


def table(title: str, columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    print(f"\n### {title}\n\n| {' | '.join(columns)} |\n|{'---|' * len(columns)}")
    for row in rows:
        print(f"| {' | '.join(map(str, row))} |", flush=True)


def share(flags: Sequence[bool]) -> str:
    return f"{sum(flags) / len(flags):.1%} of {len(flags):,}" if flags else "none"


def print_duplicates(corpora: dict[str, list[Record]], copies: int) -> None:
    found = {name: planted_duplicates(records[:copies]) for name, records in corpora.items()}
    rows = [
        [f"{low:.2f} to {min(high, 1):.2f}"]
        + [share([hit for similarity, hit in pairs if low <= similarity < high]) for pairs in found.values()]
        for low, high in (*BANDS, (0.85, 1.01))
    ]
    table("Planted copies that were removed", ["Jaccard", *found], rows)


def print_losses(corpora: dict[str, list[Record]]) -> None:
    bare = [{"text": record["text"], "language": record["language"]} for record in corpora["code"]]
    runs = [(name, records, GROUPINGS[name]) for name, records in corpora.items()]
    rows = []
    for name, records, fields in (*runs, ("code, without its paths", bare, ("language",))):
        results = curated(records)
        for field in fields:
            groups = losses(results, field)
            documents, duplicates, others = map(sum, zip(*groups.values(), strict=True))
            worst = sorted(groups.items(), key=lambda group: -group[1][2] / group[1][0])[:3]
            named = ", ".join(f"{key} {n[2] / n[0]:.1%}" for key, n in worst if n[2]) or "none"
            rows.append([name, f"{documents:,}", duplicates, f"{others / documents:.2%}", field, named])
    columns = ["Corpus", "Documents", "Duplicates", "Removed otherwise", "By", "Largest losses"]
    table("Sound text under the default steps", columns, rows)


def print_languages(records: list[Record]) -> None:
    verdicts = named_rightly(records)
    groups = {code: [right for other, right in verdicts if other == code] for code, _ in verdicts}
    worst = sorted(groups, key=lambda code: np.mean(groups[code]))[:3]
    rows = [
        ["all", share([right for _, right in verdicts])],
        *([code, share(groups[code])] for code in worst),
    ]
    table("Languages named rightly: all, and the worst", ["Language", "Right"], rows)


def print_agreement(records: list[Record]) -> None:
    good = np.array([record["label"] == 1 for record in records])
    kept = np.array(["removed" not in record for record in curated(records)])
    scored = curated(records, steps="quality", options={"quality": {"remove": False}})
    scores = np.array([record["quality"] for record in scored])
    order = np.sign(scores[good, None] - scores[None, ~good])
    rows = [
        ["Agreement of kept with label 1", share((kept == good).tolist())],
        ["The same for keeping everything", share(good.tolist())],
        ["Label 1 removed", share((~kept[good]).tolist())],
        ["Label 0 removed", share((~kept[~good]).tolist())],
        ["Area under the ROC curve of the score", f"{(order.mean() + 1) / 2:.3f}"],
    ]
    table("Against the labels of DataComp-LM", ["Measure", "Result"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path(__file__).parents[2] / "shared" / "data")
    parser.add_argument("--copies", type=int, default=2000, help="planted in each corpus")
    parts = ("duplicates", "losses", "languages", "agreement")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    corpora = {name: read(arguments.data, name) for name in GROUPINGS}
    if "duplicates" in arguments.only:
        print_duplicates(corpora, arguments.copies)
    if "losses" in arguments.only:
        print_losses(corpora)
    if "languages" in arguments.only:
        print_languages(corpora["multilingual"])
    if "agreement" in arguments.only:
        print_agreement(read(arguments.data / "web", "dclm_labelled"))


if __name__ == "__main__":
    main()
