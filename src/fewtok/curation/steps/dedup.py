"""The steps `exact-dedup` (by hash) and `near-dedup` (by MinHash)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from msgspec import Meta

from fewtok.curation.duplicates import ExactIndex, Index, NearIndex, Sketcher, digests
from fewtok.curation.step import Account, Finding, Judge, Listing, Page, Removal, Step


@dataclass(frozen=True)
class ExactDedupOptions:
    pass


class ExactDedup(Step[ExactDedupOptions]):
    name = "exact-dedup"
    description = "Documents whose text is the same, to the byte, as that of an earlier one."
    options_type = ExactDedupOptions

    def examine(self, pages: Sequence[Page]) -> list[Finding]:
        return [Finding(data=digest) for digest in digests([page.text for page in pages])]

    def judge(self) -> Judge:
        return DuplicateJudge("exact-duplicate", lambda _: ExactIndex(), with_similarity=False)


@dataclass(frozen=True)
class NearDedupOptions:
    threshold: Annotated[float, Meta(ge=0.3, le=1, description="a number from 0.3 to 1")] = 0.8
    shingle: Annotated[int, Meta(ge=1, le=64, description="a whole number of words from 1 to 64")] = 5


class NearDedup(Step[NearDedupOptions]):
    name = "near-dedup"
    description = (
        "Documents that share most of their runs of words with an earlier, kept one. "
        "MinHash proposes each pair, and its true Jaccard similarity decides."
    )
    options_type = NearDedupOptions

    def __init__(self, options: NearDedupOptions) -> None:
        super().__init__(options)
        self.sketcher = Sketcher(options.threshold, options.shingle)

    def examine(self, pages: Sequence[Page]) -> list[Finding]:
        return [Finding(data=sketch) for sketch in self.sketcher([page.text for page in pages])]

    def judge(self) -> Judge:
        return DuplicateJudge("near-duplicate", self._index, with_similarity=True)

    def _index(self, scratch: Path | None) -> NearIndex:
        return NearIndex(self.options.threshold, self.options.shingle, scratch=scratch)


CLUSTERS_SHOWN = 5

_LINE_BITS = 36  # a label is an input's number above a line's


class DuplicateJudge(Judge):
    """Looks up each finding's sketch in the index, for both steps.

    A document that a later step removes is not indexed: even its exact copy may pass, under another licence
    or path.
    """

    def __init__(
        self, reason: str, make_index: Callable[[Path | None], Index], *, with_similarity: bool
    ) -> None:
        super().__init__()
        self._reason, self._make_index, self._with_similarity = reason, make_index, with_similarity
        self._inputs: list[str] = []

    def open(self, scratch: Path | None) -> None:
        self._index = self._make_index(scratch)

    def close(self) -> None:
        self._index.close()

    def decide(self, pages: Sequence[Page], findings: Sequence[Finding | None]) -> Sequence[Removal | None]:
        matches = self._index.add(
            [finding.data for finding in findings if finding],
            [self._label(page) for page in pages],
            [not page.doomed for page in pages],
        )
        pairs = zip(matches.labels.tolist(), matches.similarities.tolist(), strict=True)
        return [None if label < 0 else self._removal(label, similarity) for label, similarity in pairs]

    def account(self) -> Account:
        clusters = self._index.largest_clusters(CLUSTERS_SHOWN)
        rows = [(*self._place(label).values(), size) for label, size in clusters]
        columns = ("input", "line", "documents")
        values = {
            "indexed": len(self._index),
            "index_bytes": self._index.nbytes,
            "largest_clusters": [dict(zip(columns, row, strict=True)) for row in rows],
        }
        if not rows:
            return Account(values)
        name, line, size = rows[0]
        return Account(
            values,
            f"The largest cluster has {size:,} documents; its first is {name}, line {line}.",
            [Listing("The largest clusters", ("Input of the first", "Line", "Documents"), rows)],
        )

    def _label(self, page: Page) -> int:
        if self._inputs[-1:] != [page.source]:
            self._inputs.append(page.source)
        return len(self._inputs) - 1 << _LINE_BITS | page.line

    def _place(self, label: int) -> dict[str, Any]:
        number, line = divmod(label, 1 << _LINE_BITS)
        return {"input": self._inputs[number], "line": line}

    def _removal(self, label: int, similarity: float) -> Removal:
        measured = {"similarity": round(similarity, 4)} if self._with_similarity else {}
        return Removal(self._reason, {"duplicate_of": self._place(label)} | measured)
