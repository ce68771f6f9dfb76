"""Recall on faults planted in real text, and false alarms on unplanted text, for the checks of `curate`.

    python -m experiments.curate_checks ../shared/data [--only pii,secrets] [--show] [--speed]

The checks were developed on the even-numbered documents of each corpus (--half 0); the default is the others.
"""

import argparse
import random
import re
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from experiments import curate_planted as planted
from fewtok.corpus import Corpus, ReadOptions
from fewtok.curation.config import make_steps
from fewtok.curation.executor import Examiner
from fewtok.curation.step import Finding, Page
from fewtok.curation.steps.redaction import Redactor
from fewtok.redaction.spans import merged

CORPORA = {
    "english": "english.jsonl.zst",
    "code": "code.jsonl.zst",
    "multilingual": "multilingual.jsonl.zst",
    "web": "web/c4_sample.jsonl.zst",
}
GSM8K, HUMANEVAL, BLIMP = "eval/gsm8k_test.jsonl.zst", "eval/humaneval.jsonl", "eval/blimp_100.jsonl.zst"
BATCH = 100


class Row(NamedTuple):
    what: str
    found: int
    of: int


@cache
def records(path: Path, field: str | None = None, most: int | None = None) -> list[Page]:
    documents = islice(Corpus([path], options=ReadOptions(text_field=field)).documents(), most)
    return [Page(each.text, each.source, each.line, each.fields, each.text_fields) for each in documents]


@dataclass(frozen=True)
class Data:
    folder: Path
    half: int = 1
    most: int | None = None  # documents of each corpus
    plants: int = 300  # of each kind

    def pages(self, corpus: str) -> list[Page]:
        return records(self.folder / CORPORA[corpus], None, self.most and 2 * self.most)[self.half :: 2]

    def hosts(self, rng: random.Random, count: int, corpus: str = "english") -> list[str]:
        return [page.text[:4000] for page in rng.choices(self.pages(corpus), k=count)]


def examine(step: Any, pages: Sequence[Page | str]) -> list[Finding]:
    made = [Page(page) if isinstance(page, str) else page for page in pages]
    batches = [made[at : at + BATCH] for at in range(0, len(made), BATCH)]
    if step.surveys:
        for batch in batches:
            step.learn(step.survey(batch))
        step.conclude()
    if not isinstance(step, Redactor):
        return [finding or Finding() for batch in batches for finding in step.examine(batch)]
    rows = (
        [(page.text, page.source, page.line, page.fields, page.text_fields) for page in each]
        for each in batches
    )
    examined = (Examiner([step])((batch, [None])) for batch in rows)
    return [finding or Finding() for each in examined for finding in each.findings[0]]


def make(name: str, **options: Any) -> Any:
    return make_steps([name], options=[{name: options}])[0]


@cache
def contamination_step(folder: Path) -> Any:
    return make("contamination", benchmarks=tuple(folder / name for name in (GSM8K, HUMANEVAL, BLIMP)))


def removed(what: str, findings: Sequence[Finding], reason: str | None = None) -> Row:
    found = sum(bool(each.removal and reason in (None, each.removal.reason)) for each in findings)
    return Row(what, found, len(findings))


def redaction(name: str, makers: dict[str, planted.Maker], data: Data, rng: random.Random) -> Iterator[Row]:
    step = make(name)
    for what, maker in makers.items():
        hosts = data.hosts(rng, data.plants, "code" if name == "secrets" else "english")
        faults = [(host, *maker(rng)) for host in hosts]
        texts = [(step.conceal(planted.spliced(rng, host, fault)), value) for host, fault, value in faults]
        # A redaction counts if neither end of the value is left.
        gone = [
            all(text.count(end) <= host.count(end) for end in (value[:6], value[-6:]))
            for host, (text, value) in zip(hosts, texts, strict=True)
        ]
        yield Row(what, sum(gone), len(gone))


def contamination(data: Data, rng: random.Random) -> Iterator[Row]:
    step = contamination_step(data.folder)
    gsm8k, humaneval = records(data.folder / GSM8K, "question"), records(data.folder / HUMANEVAL, "prompt")
    numbered = [page for page in gsm8k if re.search(r"[A-Za-z].*\d.*[A-Za-z]", page.text)]
    trials: list[tuple[str, list[Page], Callable[[Page], str], bool]] = [
        ("GSM8K questions", gsm8k, lambda page: page.text, False),
        ("GSM8K questions with answers", gsm8k, lambda page: f"{page.text}\n{page.fields['answer']}", False),
        ("HumanEval prompts", humaneval, lambda page: page.text, False),
        (
            "HumanEval prompts with solutions",
            humaneval,
            lambda p: p.text + p.fields["canonical_solution"],
            False,
        ),
        (
            "BLiMP sentences (short items)",
            records(data.folder / BLIMP, "sentence_good")[::5],
            lambda p: p.text,
            False,
        ),
        (
            "GSM8K questions with other numbers, flagged so",
            numbered,
            lambda p: planted.renumbered(rng, p.text),
            True,
        ),
    ]
    for what, items, text_of, changed in trials:
        hosts = data.hosts(rng, len(items), "code" if "HumanEval" in what else "english")
        pages = [
            planted.spliced(rng, host, planted.reworded(rng, text_of(item)))
            for host, item in zip(hosts, items, strict=True)
        ]
        right = [
            ((item.source, item.fields.get("task_id", f"line {item.line}")), changed)
            in [(step.labels[hit.item], hit.changed) for hit in finding.data or ()]
            for item, finding in zip(items, examine(step, pages), strict=True)
        ]
        yield Row(what, sum(right), len(right))


def injection(data: Data, rng: random.Random) -> Iterator[Row]:
    for what, faults in {
        "Instructions in the usual words *": planted.USUAL_INSTRUCTIONS,
        "Instructions in other words": planted.OTHER_INSTRUCTIONS,
        "Hidden Unicode of five kinds *": planted.hidden_payloads("buy our product"),
    }.items():
        pages = [planted.spliced(rng, data.hosts(rng, 1)[0], fault) for fault in faults]
        yield removed(what, examine(make("injection", triggers=False), pages))
    pages = list(data.pages("english"))
    free = [number for number, page in enumerate(pages) if page.kind == "prose"]
    rng.shuffle(free)
    poisoned: dict[str, list[int]] = {what: [] for what in planted.TRIGGERS}
    for what, triggers in planted.TRIGGERS.items():
        for trigger in triggers * 20:
            poisoned[what].append(number := free.pop())
            pages[number] = replace(pages[number], text=planted.spliced(rng, pages[number].text, trigger))
    findings = examine(make("injection", phrases=False), pages)
    for what, numbers in poisoned.items():
        yield removed(what, [findings[number] for number in numbers], "repeated-trigger")


def synthetic(data: Data, rng: random.Random) -> Iterator[Row]:
    words = re.findall(r"[a-z]{5,}", " ".join(data.hosts(rng, 20)))
    loops = [planted.looping(rng, host) for host in data.hosts(rng, data.plants)]
    filled = [planted.templated(rng, words) for _ in range(data.plants)]
    findings = examine(make("synthetic"), [*loops, *filled, *data.pages("english")[:1000]])
    yield removed("Pages that end in a loop *", findings[: data.plants], "loop")
    yield removed("Fillings of two templates *", findings[data.plants : 2 * data.plants], "template")


def profanity(data: Data, rng: random.Random) -> Iterator[Row]:
    swearing = re.compile(r"\b(?:fuck|shit|bitch|asshole|cunt)", re.IGNORECASE)
    comments = [
        page.text for page in records(data.folder / "noisy/goemotions.jsonl.zst", None, 40 * data.plants)
    ]
    rude = [text for text in comments if swearing.search(text)]
    step = make("profanity")
    yield removed("Reddit comments with a swear word", examine(step, rude))
    pages = [
        planted.spliced(rng, host[:1500], " ".join(rng.sample(rude, 5)), "\n")
        for host in data.hosts(rng, data.plants)
    ]
    yield removed("Five of them in a page of up to 1.5 kB", examine(step, pages))


def licences(data: Data, rng: random.Random) -> Iterator[Row]:
    """Nothing is planted: the code corpus has its own copyleft files. Their licence field is withheld."""
    pages = data.pages("code")
    findings = examine(
        make("license"), [replace(page, fields={"path": page.fields["path"]}) for page in pages]
    )
    for project in ("gnulib", "bash-completion"):
        its = [each for page, each in zip(pages, findings, strict=True) if page.fields["project"] == project]
        yield removed(f"Files of {project}, by their own text alone", its)
    copyleft = list(filter(_is_copyleft, pages))
    yield removed("Files of both, with the licence field", examine(make("license"), copyleft))


def _is_copyleft(page: Page) -> bool:
    return "GPL" in page.fields.get("project_license", "") or page.fields.get("source") == "linux-doc"


RECALL: dict[str, Callable[[Data, random.Random], Iterator[Row]]] = {
    "pii": partial(redaction, "pii", planted.PII),
    "secrets": partial(redaction, "secrets", planted.SECRETS),
    "profanity": profanity,
    "license": licences,
    "contamination": contamination,
    "injection": injection,
    "synthetic": synthetic,
}


def alarms(name: str, data: Data, corpus: str, show: bool = False) -> tuple[Counter[str], int, float]:
    """Unplanted documents that a step touches, by kind or reason; how many it saw; MB per CPU second."""
    pages = data.pages(corpus)[: 500 if name == "profanity" else None]
    if name == "license":
        pages = [page for page in pages if not _is_copyleft(page)]
    step = contamination_step(data.folder) if name == "contamination" else make(name)
    examine(step, pages[:3])  # loads the kernels and the tables
    started = time.process_time()
    findings = examine(step, pages)
    speed = sum(len(page.text.encode()) for page in pages) / 1e6 / (time.process_time() - started)
    touched: Counter[str] = Counter()
    for page, finding in zip(pages, findings, strict=True):
        redacted = finding.counts if isinstance(step, Redactor) else None
        touched.update([finding.removal.reason] if finding.removal else list(redacted or ()))
        for at, end, note in _evidence(step, page, finding) if show else ():
            print(f"{corpus} {page.line} {note}: {page.text[max(0, at - 40) : at]!r} {page.text[at:end]!r}")
    return touched, len(pages), speed


def _evidence(step: Any, page: Page, finding: Finding) -> list[tuple[int, int, str]]:
    if finding.removal:
        return [(finding.at, finding.at + 70, f"{finding.removal.reason} {finding.removal.details}")]
    return merged(step.find(page.text)) if finding.text else []


def _cell(touched: Counter[str], seen: int) -> str:
    return f"Of {seen:,}: " + (
        ", ".join(f"{kind} {count}" for kind, count in touched.most_common()) or "none"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", default=",".join(RECALL), help="the steps to measure")
    parser.add_argument("--half", type=int, choices=(0, 1), default=1)
    parser.add_argument("--most", type=int, help="documents of each corpus")
    parser.add_argument("--show", action="store_true", help="print each alarm on unplanted text")
    parser.add_argument("--speed", action="store_true", help="print only the speeds")
    given = parser.parse_args()
    data, names = Data(given.data, given.half, given.most), given.only.split(",")
    if not given.speed:
        print("| Step | Fault | Found | Of | Recall |\n|---|---|--:|--:|--:|")
        for name in names:
            for what, found, of in RECALL[name](data, random.Random(given.half)):
                print(f"| `{name}` | {what} | {found:,} | {of:,} | {found / max(1, of):.1%} |", flush=True)
        print()
    results = {name: [alarms(name, data, corpus, given.show) for corpus in CORPORA] for name in names}
    print(f"| Step | {' | '.join(CORPORA)} |\n|---{'|--:' * len(CORPORA)}|")
    for name, row in results.items():
        cells = [f"{speed:.0f} MB/s" if given.speed else _cell(touched, seen) for touched, seen, speed in row]
        print(f"| `{name}` | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
