"""Running the steps on one batch of documents."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from fewtok.corpus import Document
from fewtok.curation.records import Draft
from fewtok.curation.step import Finding, Page, Removal, Step
from fewtok.curation.steps.redaction import Redactor, redact
from fewtok.runtime.work import batched

BATCH_CHARACTERS = 1 << 20
BATCH_DOCUMENTS = 2048

Batch = list[tuple[str, str, int, dict[str, Any], tuple[str, ...]]]  # the first fields of each Page


class Examined(NamedTuple):
    findings: list[list[Finding | None]]  # for each step, and in it for each document
    changed: dict[int, tuple[str, dict[str, Any]]]  # the text and fields to write, where they are not as read


def batches(documents: Iterable[Document]) -> Iterator[Batch]:
    rows = (
        (d.text, d.source, d.line, d.fields if type(d.fields) is dict else dict(d.fields), d.text_fields)
        for d in documents
    )
    return batched(rows, lambda row: len(row[0]), most_size=BATCH_CHARACTERS, most_items=BATCH_DOCUMENTS)


@dataclass(frozen=True)
class Surveyor:
    steps: Sequence[Step[Any]]

    def __call__(self, batch: Batch) -> list[Any]:
        pages = [Page(*row) for row in batch]
        return [step.survey(pages) for step in self.steps]


@dataclass(frozen=True)
class Examiner:
    steps: Sequence[Step[Any]]

    def __call__(self, batch: Batch) -> Examined:
        drafts = [Draft(Page(*row)) for row in batch]
        left = dict(enumerate(drafts))
        findings: list[list[Finding | None]] = [[None] * len(batch) for _ in self.steps]
        for step, found in zip(self.steps, findings, strict=True):
            if left and not isinstance(step, Redactor):
                examined = list(step.examine([draft.page for draft in left.values()]))
                for at, finding in zip(list(left), examined, strict=True):
                    found[at] = finding
                    if finding and finding.removal:
                        del left[at]
                    elif finding and finding.text is not None:
                        finding.text = _rewrite(drafts[at], step, finding.text)
        # Removed documents are written too, so redaction is for all, and after whatever else changes them.
        redactors = {number: step for number, step in enumerate(self.steps) if isinstance(step, Redactor)}
        for at, found in redact(drafts, list(redactors.values())).items() if redactors else ():
            for number, finding in zip(redactors, found, strict=True):
                findings[number][at] = finding
        changed = {at: (draft.page.text, draft.record) for at, draft in enumerate(drafts) if draft.is_changed}
        return Examined(findings, changed)


def _rewrite(draft: Draft, step: Step[Any], text: str) -> str | None:
    """The page's new text, or None if it is the same."""
    page, (parts, _) = draft.page, draft.spelled_text()
    old, new = page.text, [text]
    if len(parts) > 1:
        found = step.examine([replace(page, text=part) for part in parts])
        pairs = zip(parts, found, strict=True)
        new = [part if finding is None or finding.text is None else finding.text for part, finding in pairs]
    draft.set_parts(new)
    return None if page.text == old else page.text


# The ordered part of a run: from the findings on a batch to each document's fate.

QUOTED_CHARACTERS = 240
REWRITTEN = "rewritten"


@dataclass(slots=True)
class Fate:
    page: Page  # as it was read, but for its input's name, which is redacted
    text: str  # as the steps so far have left it
    final_text: str  # as it is written, whether it is kept or removed
    final_fields: Mapping[str, Any]
    added: dict[str, Any] = field(default_factory=dict)
    step: str | None = None  # that removed it
    removal: Removal | None = None


@dataclass(frozen=True)
class Example:
    reason: str  # or REWRITTEN
    input: str
    line: int
    details: str
    excerpt: str


@dataclass
class Stage:
    """A step, its judge, and what happened there."""

    step: Step[Any]
    most_examples: int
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

    def decide(self, fates: Sequence[Fate], findings: Sequence[Finding | None]) -> None:
        self.examined += len(fates)
        pages = [f.page if f.text is f.page.text else replace(f.page, text=f.text) for f in fates]
        verdicts = self.judge.decide(pages, findings)
        for fate, finding, removal in zip(fates, findings, verdicts, strict=True):
            # A judge may not overrule a finding, since the later steps have not examined the document.
            if removal := removal or (finding.removal if finding else None):
                fate.step, fate.removal = self.step.name, removal
                self.reasons[removal.reason] += 1
                if self.reasons[removal.reason] <= self.most_examples:
                    self._quote(fate, removal, finding.at if finding else 0)
            elif finding:
                if finding.fields:
                    fate.added.update(finding.fields)
                if finding.text is not None:
                    fate.text = finding.text
                    self.rewritten += 1
                    if self.rewritten <= self.most_examples:
                        self._quote(fate, Removal(REWRITTEN, finding.counts or {}), finding.at)

    def _quote(self, fate: Fate, event: Removal, at: int) -> None:
        """The whole text is concealed before it is cut, or a cut could leave half of a secret in view."""
        conceal = self.judge.conceal
        text = conceal(fate.final_text)
        at = len(conceal(fate.text[:at])) if text != fate.text else at
        start = max(0, min(at - QUOTED_CHARACTERS // 3, len(text) - QUOTED_CHARACTERS))
        end = start + QUOTED_CHARACTERS
        excerpt = "…" * (start > 0) + conceal(" ".join(text[start:end].split())) + "…" * (end < len(text))
        details = conceal(_worded(dict(event.details)))[:QUOTED_CHARACTERS]
        self.examples.append(Example(event.reason, fate.page.source, fate.page.line, details, excerpt))


def decide(
    stages: Sequence[Stage], batch: Batch, examined: Examined, label: Callable[[str], str]
) -> list[Fate]:
    findings, changed = examined
    names = {name: label(name) for name in dict.fromkeys(row[1] for row in batch)}
    fates = [
        Fate(Page(text, names[name], line, fields, paths), text, *changed.get(at, (text, fields)))
        for at, (text, name, line, fields, paths) in enumerate(batch)
    ]
    for found in findings:
        for fate, finding in zip(fates, found, strict=True):
            if finding and finding.removal:
                fate.page.doomed = True
    left = list(range(len(fates)))
    for stage, found in zip(stages, findings, strict=True):
        stage.count(found if isinstance(stage.step, Redactor) else [found[at] for at in left])
        if left:
            stage.decide([fates[at] for at in left], [found[at] for at in left])
            left = [at for at in left if fates[at].step is None]
    return fates


def _worded(value: Any) -> str:
    if isinstance(value, dict):
        if value.keys() == {"input", "line"}:
            return f"{value['input']} line {value['line']}"
        return ", ".join(f"{str(key).replace('_', ' ')} {_worded(item)}" for key, item in value.items())
    return ", ".join(map(_worded, value)) if isinstance(value, list | tuple) else str(value)
