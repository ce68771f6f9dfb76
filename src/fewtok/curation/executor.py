"""Running the steps on one batch: a worker examines it, and the main process decides each document."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fewtok.corpus import Document
from fewtok.curation.manifest import Example
from fewtok.curation.record_editing import EditablePage
from fewtok.curation.step import Finding, Page, Removal, Step
from fewtok.curation.steps.redaction import Redactor, redact
from fewtok.runtime.threads import batched

BATCH_CHARACTERS = 1 << 20
BATCH_DOCUMENTS = 2048

Batch = list[tuple[str, str, int, dict[str, Any], tuple[str, ...]]]  # the first fields of each Page
Previews = list[Sequence[Any] | None]  # for each step, what `Judge.preview` gave for a batch


class Examined(NamedTuple):
    findings: list[list[Finding | None]]  # for each step, and in it for each document
    changed: dict[int, tuple[str, dict[str, Any]]]  # the text and fields to write, where they are not as read


def batches(documents: Iterable[Document]) -> Iterator[Batch]:
    rows = (
        (d.text, d.source, d.line, d.fields if type(d.fields) is dict else dict(d.fields), d.text_fields)
        for d in documents
    )
    return batched(rows, lambda row: len(row[0]), max_size=BATCH_CHARACTERS, max_items=BATCH_DOCUMENTS)


@dataclass(frozen=True)
class Surveyor:
    """A worker's function in the first pass."""

    steps: Sequence[Step[Any]]

    def __call__(self, batch: Batch) -> list[Any]:
        pages = [Page(*row) for row in batch]
        return [step.survey(pages) for step in self.steps]


@dataclass(frozen=True)
class Examiner:
    """A worker's function in the main pass."""

    steps: Sequence[Step[Any]]

    def __call__(self, work: tuple[Batch, Previews]) -> Examined:
        batch, previews = work
        editables = [EditablePage(Page(*row)) for row in batch]
        left = dict(enumerate(editables))
        findings: list[list[Finding | None]] = [[None] * len(batch) for _ in self.steps]
        for step, found, preview in zip(self.steps, findings, previews, strict=True):
            if left and not isinstance(step, Redactor):
                for at, editable in left.items() if preview else ():
                    editable.page.preview = preview and preview[at]
                examined = list(step.examine([editable.page for editable in left.values()]))
                for at, finding in zip(list(left), examined, strict=True):
                    found[at] = finding
                    if finding and finding.removal:
                        del left[at]
                    elif finding and finding.text is not None:
                        finding.text = _rewrite(editables[at], step, finding.text)
        # Removed documents are written too, so redaction is for all, and after whatever else changes them.
        redactors = {number: step for number, step in enumerate(self.steps) if isinstance(step, Redactor)}
        for at, found in redact(editables, list(redactors.values())).items() if redactors else ():
            for number, finding in zip(redactors, found, strict=True):
                findings[number][at] = finding
        changed = {
            at: (editable.page.text, editable.record)
            for at, editable in enumerate(editables)
            if editable.is_changed
        }
        return Examined(findings, changed)


def _rewrite(editable: EditablePage, step: Step[Any], text: str) -> str | None:
    """The page's new text, or None if it is the same."""
    page, (parts, _) = editable.page, editable.text_parts()
    old, new = page.text, [text]
    if len(parts) > 1:
        found = step.examine([replace(page, text=part) for part in parts])
        pairs = zip(parts, found, strict=True)
        new = [part if finding is None or finding.text is None else finding.text for part, finding in pairs]
    editable.set_parts(new)
    return None if page.text == old else page.text


# The main process's part, in reading order.

QUOTED_CHARACTERS = 240
REWRITTEN = "rewritten"


@dataclass(slots=True)
class Outcome:
    """What becomes of one document."""

    page: Page  # as it was read, but for its input's name, which is redacted
    current: Page  # with the text as the steps so far have left it
    final_text: str  # as it is written, whether it is kept or removed
    final_fields: Mapping[str, Any]
    added: dict[str, Any] = field(default_factory=dict)
    step: str | None = None  # that removed it
    removal: Removal | None = None


@dataclass
class StepRun:
    """A step with its judge, its counts and its examples for the report."""

    step: Step[Any]
    max_examples: int
    examined: int = 0
    rewritten: int = 0
    reasons: Counter[str] = field(default_factory=Counter)
    examples: list[Example] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.judge = self.step.judge()

    def count(self, findings: Sequence[Finding | None]) -> None:
        for finding in findings:
            if finding and finding.counts:
                for name, count in finding.counts.items():
                    self.judge.counts[name] += count

    def decide(self, outcomes: Sequence[Outcome], findings: Sequence[Finding | None]) -> None:
        self.examined += len(outcomes)
        verdicts = self.judge.decide([outcome.current for outcome in outcomes], findings)
        for outcome, finding, removal in zip(outcomes, findings, verdicts, strict=True):
            # A judge may not overrule a finding, since the later steps have not examined the document.
            if removal := removal or (finding.removal if finding else None):
                outcome.step, outcome.removal = self.step.name, removal
                self.reasons[removal.reason] += 1
                if self.reasons[removal.reason] <= self.max_examples:
                    self._quote(outcome, removal, finding.at if finding else 0)
            elif finding:
                if finding.fields:
                    outcome.added.update(finding.fields)
                if finding.text is not None:
                    outcome.current = replace(outcome.page, text=finding.text)
                    self.rewritten += 1
                    if self.rewritten <= self.max_examples:
                        self._quote(outcome, Removal(REWRITTEN, finding.counts or {}), finding.at)

    def _quote(self, outcome: Outcome, event: Removal, at: int) -> None:
        """The whole text is redacted before it is cut, or a cut could leave half of a secret in view."""
        conceal = self.judge.conceal
        text, current = conceal(outcome.final_text), outcome.current.text
        at = len(conceal(current[:at])) if text != current else at
        start = max(0, min(at - QUOTED_CHARACTERS // 3, len(text) - QUOTED_CHARACTERS))
        end = start + QUOTED_CHARACTERS
        excerpt = "…" * (start > 0) + conceal(" ".join(text[start:end].split())) + "…" * (end < len(text))
        details = conceal(_describe(dict(event.details)))[:QUOTED_CHARACTERS]
        self.examples.append(Example(event.reason, outcome.page.source, outcome.page.line, details, excerpt))


def previewed(runs: Sequence[StepRun], batch: Batch) -> tuple[Batch, Previews]:
    pages = [Page(*row) for row in batch]
    return batch, [run.judge.preview(pages) for run in runs]


def decide(
    runs: Sequence[StepRun], batch: Batch, examined: Examined, label: Callable[[str], str]
) -> list[Outcome]:
    findings, changed = examined
    names = {name: label(name) for name in dict.fromkeys(row[1] for row in batch)}
    pages = (Page(text, names[name], line, fields, paths) for text, name, line, fields, paths in batch)
    outcomes = [
        Outcome(page, page, *changed.get(at, (page.text, page.fields))) for at, page in enumerate(pages)
    ]
    for found in findings:
        for outcome, finding in zip(outcomes, found, strict=True):
            if finding and finding.removal:
                outcome.page.doomed = True
    left = list(range(len(outcomes)))
    for run, found in zip(runs, findings, strict=True):
        run.count(found if isinstance(run.step, Redactor) else [found[at] for at in left])
        if left:
            run.decide([outcomes[at] for at in left], [found[at] for at in left])
            left = [at for at in left if outcomes[at].step is None]
    return outcomes


def _describe(value: Any) -> str:
    if isinstance(value, dict):
        if value.keys() == {"input", "line"}:
            return f"{value['input']} line {value['line']}"
        return ", ".join(f"{str(key).replace('_', ' ')} {_describe(item)}" for key, item in value.items())
    return ", ".join(map(_describe, value)) if isinstance(value, list | tuple) else str(value)
