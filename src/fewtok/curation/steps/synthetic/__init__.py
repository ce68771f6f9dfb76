"""The faults of generated text: loops, templates, and less variety than people's text has."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from fewtok.corpus import Corpus, ReadOptions
from fewtok.curation.letters import letters_of
from fewtok.curation.recurrence import Recurrence, check_memory
from fewtok.curation.step import Account, Finding, Judge, Page, Removal, Step
from fewtok.curation.steps.synthetic import diversity, loops, templates
from fewtok.runtime.errors import InputError

# In a large corpus, ordinary phrases are in any fixed number of documents.
_ORDINARY_SHARE = 0.002


@dataclass(frozen=True)
class SyntheticOptions:
    max_loop_share: float = 0.2
    max_template_share: float = 0.5  # 1 turns the check, and its pass over the corpus, off
    min_documents: int = 20  # that share a template
    reference: tuple[Path, ...] = ()
    memory_mib: int = 128

    def __post_init__(self) -> None:
        for name, share in (
            ("max-loop-share", self.max_loop_share),
            ("max-template-share", self.max_template_share),
        ):
            if not 0 < share <= 1:
                raise InputError(f"synthetic.{name} is {share}; give a share above 0 and up to 1.")
        if self.min_documents < 2:
            raise InputError(f"synthetic.min-documents is {self.min_documents}; give 2 or more.")
        check_memory("synthetic", self.memory_mib)


class Synthetic(Step[SyntheticOptions]):
    name = "synthetic"
    description = "Removes documents that loop or fill in a template, and measures the variety of the rest."
    options_type = SyntheticOptions

    def __init__(self, options: SyntheticOptions) -> None:
        super().__init__(options)
        self.surveys = options.max_template_share < 1
        self._recurrence: Recurrence | None = None
        self._common = np.empty(0, np.uint64)
        self._reference = _read_reference(options.reference) if options.reference else None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_recurrence": None, "_reference": None}

    def survey(self, pages: Sequence[Page]) -> Any:
        return templates.sample(letters_of(page.text if page.kind == "prose" else "" for page in pages))

    def learn(self, surveyed: Any) -> None:
        self._recurrence = self._recurrence or Recurrence(self.options.memory_mib << 20)
        self._recurrence.add(surveyed)

    def conclude(self) -> None:
        if counted := self._recurrence:
            fewest = max(self.options.min_documents, math.ceil(_ORDINARY_SHARE * counted.documents))
            self._common = counted.recurring(fewest).keys
        self._recurrence = None

    def examine(self, pages: Sequence[Page]) -> Iterator[Finding | None]:
        letters = letters_of(page.text for page in pages)
        shares = templates.shares(letters, self._common)
        for number, page in enumerate(pages):
            own = slice(*letters.offsets[number : number + 2])
            # Prose that only counts on is a loop; code that does so is a table.
            loop = loops.longest((letters.exact if page.kind == "code" else letters.symbols)[own])
            if loop and (share := loop.length / (own.stop - own.start)) > self.options.max_loop_share:
                details = {"share": round(float(share), 2), "repeats": loop.length // loop.period}
                yield Finding(Removal("loop", details), at=int(letters.places[own][loop.start]))
            elif shares[number] > self.options.max_template_share and page.kind == "prose":
                yield Finding(Removal("template", {"share": round(float(shares[number]), 2)}))
            else:
                yield None

    def judge(self) -> Judge:
        return _Variety(self._reference)


def _read_reference(paths: Sequence[Path]) -> diversity.Sample:
    sample = diversity.Sample()
    for document in Corpus(paths, options=ReadOptions(extract_html=True)).documents():
        sample.offer(document.text)
    if not sample.texts():
        raise InputError(f"The reference {paths[0]} holds no text. Check the path.")
    return sample


class _Variety(Judge):
    def __init__(self, reference: diversity.Sample | None) -> None:
        super().__init__()
        self._sample, self._reference = diversity.Sample(), reference

    def decide(self, pages: Sequence[Page], findings: Sequence[Finding | None]) -> Sequence[Removal | None]:
        for page, finding in zip(pages, findings, strict=True):
            if not finding:
                self._sample.offer(page.text)
        return super().decide(pages, findings)

    def account(self) -> Account:
        reference = self._reference.texts(self.conceal) if self._reference else None
        return diversity.account(self._sample.texts(self.conceal), reference)
