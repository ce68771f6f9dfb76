"""The work that is sent to other processes: the pure parts of all steps, on one batch."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from fewtok.corpus import Document
from fewtok.curation.records import Draft
from fewtok.curation.redaction import Redactor, redact
from fewtok.curation.step import Finding, Page, Step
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
