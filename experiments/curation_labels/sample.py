"""The documents, the filters' verdicts on them, and the stratified sample that was labelled."""

import csv
import hashlib
import random
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from experiments.curate_accuracy import DEDUP, curated, read

LABELS = Path(__file__).with_name("labels.tsv")
CORPORA = {
    "web/c4_sample": "web",
    "web/dclm_labelled": "web",
    "web/dolma_cc_sample": "web",
    "english": "english",
    "noisy/ocr_pages": "scans",
    "code": "code",
    "multilingual": "languages",
}
# How many of the kept documents are drawn. Each of the 25 languages is a stratum of its own.
KEPT = {"web": 100, "web, datatrove removes": 110, "english": 60, "scans": 10, "code": 100, "languages": 3}
SHOWN = (420, 280, 220)  # characters from the start, the middle and the end


@dataclass(frozen=True)
class Document:
    id: str  # its corpus, and its place there from 1
    record: dict[str, Any]

    @property
    def group(self) -> str:
        return CORPORA[self.id.partition(":")[0]]

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.record["text"].encode()).hexdigest()[:12]

    @property
    def part(self) -> str:
        return "held-out" if int(self.hash, 16) % 2 else "development"


class Label(NamedTuple):
    id: str
    hash: str
    stratum: str
    weight: float  # the documents of its stratum that it stands for
    label: str


def documents(data: Path, names: Iterable[str] = CORPORA) -> list[Document]:
    return [
        Document(f"{name}:{number}", record)
        for name in names
        for number, record in enumerate(read(data, name), 1)
    ]


def read_labels() -> list[Label]:
    with LABELS.open(newline="") as file:
        rows = csv.DictReader(file, delimiter="\t")
        return [Label(**row | {"weight": float(row["weight"])}) for row in rows]


def removals(chosen: Sequence[Document], **options: Any) -> dict[str, dict[str, Any]]:
    """What `curate` says of each document that it removes. Each corpus is a run of its own."""
    found = {}
    for name in CORPORA:
        if own := [document for document in chosen if document.id.startswith(f"{name}:")]:
            results = curated([document.record for document in own], **options)
            found |= {d.id: r["removed"] for d, r in zip(own, results, strict=True) if "removed" in r}
    return found


def datatrove_removals(chosen: Iterable[Document]) -> dict[str, set[str]]:
    """The documents that each family of filters removes, with its default settings."""
    from datatrove import data
    from datatrove.pipeline import filters

    families = {
        "Gopher": [filters.GopherRepetitionFilter(), filters.GopherQualityFilter()],
        "C4": [filters.C4QualityFilter()],
        "FineWeb": [filters.FineWebQualityFilter()],
    }
    found: dict[str, set[str]] = {name: set() for name in families}
    for document in chosen:
        for name, rules in families.items():
            if any(rule.filter(data.Document(document.record["text"], "")) is not True for rule in rules):
                found[name].add(document.id)
    return found


def draw(everything: Sequence[Document], seed: int = 0) -> list[tuple[Document, str, float]]:
    """All that the filters remove and some of what they keep, shuffled, each with its stratum and weight."""
    removed = removals(everything)
    web = [document for document in everything if document.group == "web" and document.id not in removed]
    disputed = set().union(*datatrove_removals(web).values())
    strata = defaultdict(list)
    for document in everything:
        if document.id not in removed:
            name = document.group + ", datatrove removes" * (document.id in disputed)
            language = f" {document.record['lang']}" if name == "languages" else ""
            strata[f"kept {name}{language}", KEPT[name]].append(document)
        elif removed[document.id]["step"] not in DEDUP:
            strata["removed", len(everything)].append(document)
    rng, drawn = random.Random(seed), []
    for (name, size), members in strata.items():
        chosen = rng.sample(members, min(size, len(members)))
        drawn += [(document, name, len(members) / len(chosen)) for document in chosen]
    rng.shuffle(drawn)
    return drawn


def draw_fresh(
    everything: Sequence[Document], labels: Sequence[Label], seed: int = 1
) -> list[tuple[Document, str, float]]:
    """Every removal that has no label yet, shuffled among as many kept documents so that none stands out.

    They weigh nothing, since the first sample stands for them already.
    """
    removed, known = removals(everything), {label.id for label in labels}
    others = [document for document in everything if document.id not in known]
    fresh = [d for d in others if d.id in removed and removed[d.id]["step"] not in DEDUP]
    kept = [d for d in others if d.id not in removed and d.group in ("web", "code")]
    rng = random.Random(seed)
    drawn = [(d, "fresh", 0.0) for d in fresh] + [(d, "decoy", 0.0) for d in rng.sample(kept, len(fresh))]
    rng.shuffle(drawn)
    return drawn


def excerpt(document: Document) -> str:
    """What the labeller sees: the length and the text, and nothing of where it is from or what befell it."""
    text = re.sub(r"(\W)\1{4,}", r"\1\1\1\1", document.record["text"].strip()).replace("\n", "↵")
    start, middle, end = SHOWN
    if len(text) > sum(SHOWN):
        text = f"{text[:start]} ⟦…⟧ {text[(len(text) - middle) // 2 :][:middle]} ⟦…⟧ {text[-end:]}"
    return f"({len(document.record['text'])}) {text}"
