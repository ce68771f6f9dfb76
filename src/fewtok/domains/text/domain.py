"""The text domain: plain counts, and passes over the documents with their qualities."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from fewtok.corpus import Corpus
from fewtok.counts import Counts
from fewtok.counts.counting import TextInputs, warn_read_here
from fewtok.counts.holdout import WHOLE, Sides
from fewtok.counts.left_out import MemoryLimit
from fewtok.counts.rated import Affinity, Rated
from fewtok.counts.specials import SpecialSpellings
from fewtok.domains.base import Domain
from fewtok.domains.text.batches import CutDocuments, Documents, Rater
from fewtok.domains.text.field_quality import GivenQuality
from fewtok.domains.text.sample import LabelledSample
from fewtok.domains.text.sums import TermSums, WorthSums
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import Alphabet

if TYPE_CHECKING:
    from fewtok.domains.text.social import SocialQuality


@dataclass(eq=False, repr=False)
class TextDomain(Domain):
    name = "text"
    alpha = 1.15
    holds_out = True

    sides: Sides = WHOLE
    _begun: bool = field(default=False, init=False)
    # Every full pass leaves them, so that a pipe need not be read again.
    _counts: Counts | None = field(default=None, init=False)
    _found: Counter[str] = field(default_factory=Counter, init=False)  # spellings, in the last rated pass

    @property
    def alphabet(self) -> Alphabet:
        return Alphabet.bytes()

    @property
    def split(self) -> SplitRule:
        return SplitRule.of(self._inputs.split)

    @property
    def affinity(self) -> Affinity | None:
        return self._social.embeddings.affinity(self.options.affinity) if self.options.affinity else None

    @property
    def held_share(self) -> float:
        return self.sides.share

    def divided(self, sides: Sides) -> Domain:
        return replace(self, sides=sides)

    def counts(self, limit: MemoryLimit | None = None) -> Counts:
        if self._counts is None:
            self._counts = self._inputs.count(self.threads, limit, self._begin_pass())
        return self._counts

    def rated(self, ordered: bool = False) -> Rated:
        """One row for each distinct piece or, if `ordered`, for each occurrence in a sample of documents."""
        rater = self._rater()
        labels = documents = None
        if ordered:
            sample = LabelledSample(len(rater.names), self.options.label_field)
            self._read(rater, sample.add)
            pieces, terms, labels, documents = sample.result()
            counts = np.ones(len(pieces), np.int64)
        else:
            sums = TermSums(len(rater.names))
            self._read(rater, lambda batch, terms: sums.add(batch.pieces, terms))
            with Workers(self.threads) as workers:
                pieces, counts, terms = sums.result(workers)
            self._keep_counts(pieces, counts)
        return Rated(
            pieces,
            counts,
            self.alphabet.size,
            terms,
            rater.names,
            rater.weights,
            "arithmetic",
            labels=labels,
            documents=documents,
            stats=self._documents.stats,
            inputs=tuple(self._documents.corpus.manifest()),
            specials=self._found,
        )

    def weighted(self, alpha: float) -> Counts:
        if not 0 <= alpha < np.inf:
            raise InputError(f"alpha is {alpha}; give 0 or more.")
        rater = self._rater()
        sums = WorthSums(rater.weights, alpha)
        self._read(rater, lambda batch, terms: sums.add(batch.pieces, terms))
        with Workers(self.threads) as workers:
            pieces, counts, worth = sums.result(workers)
        return replace(self._keep_counts(pieces, counts), counts=worth)

    def to_json(self) -> dict[str, Any]:
        description = super().to_json()
        for name in "dictionary", "embedding_model":
            if name in description["options"]:
                description["options"][name] = _without_root(description["options"][name])
        return description

    @cached_property
    def _inputs(self) -> TextInputs:
        return TextInputs(
            self.sources, self.texts, self.reading, self.asked_split, self.digits, self.specials
        )

    @cached_property
    def _documents(self) -> Documents:
        return Documents(Corpus(self.sources, texts=self.texts, options=self.reading), self.held_share)

    @cached_property
    def _social(self) -> "SocialQuality":
        from fewtok.domains.text.social import SocialQuality

        self._check_repeatable()
        return SocialQuality(self._documents, self.split, self.options, self.threads)

    def _rater(self) -> Rater:
        warn_read_here("text with qualities")
        if self.options.quality_from == "social":
            return self._social
        return GivenQuality(self.options, self.reading.on_error)

    def _read(self, rater: Rater, add: Callable[[CutDocuments, Array], None]) -> None:
        split, specials, self._found = self.split, SpecialSpellings(self.specials), Counter()
        for documents, texts in self._documents.read("Rating", self._begin_pass().on_held):
            batch = CutDocuments(documents, texts, *split.cut(texts))
            terms, runs = rater.terms(batch), specials.remove(texts)
            if runs.kept is not None:
                batch, terms = CutDocuments(documents, texts, *runs.cut(split)), terms.compress(runs.kept, 1)
                self._found.update(runs.found)
            add(batch, terms)
        rater.finish(self._documents.stats.documents)

    def _begin_pass(self) -> Sides:
        """Documents are shown only in the first pass, which is all that a pipe has."""
        if not self._begun:
            self._begun = True
            return self.sides
        self._check_repeatable()
        return Sides(self.held_share)

    def _check_repeatable(self) -> None:
        once = [str(source) for source in self.sources if source.is_read_once]
        if once or isinstance(self.texts, Iterator):
            raise InputError(
                f"{once[0] if once else '`texts`'} can be read only once, and this job reads it again. "
                "Save it to a file, and give that."
            )

    def _keep_counts(self, pieces: Ragged, counts: Array) -> Counts:
        stats, inputs = self._documents.stats, tuple(self._documents.corpus.manifest())
        self._counts = Counts(
            pieces, counts, self.alphabet.size, self.split, stats, inputs, specials=self._found
        )
        return self._counts


def _without_root(given: StrPath) -> str:
    """A manifest holds no absolute path: one is taken from the current folder, or else cut to its name."""
    path = Path(given)
    if not path.is_absolute():
        return path.as_posix()
    return path.relative_to(Path.cwd()).as_posix() if path.is_relative_to(Path.cwd()) else path.name
