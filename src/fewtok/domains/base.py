"""What trainers need of a kind of data: its alphabet, its counts, and how reliable each symbol is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

from fewtok.corpus import ReadOptions, Source
from fewtok.counts import Counts
from fewtok.counts.precomputed import CountsInputs
from fewtok.counts.quality_scores import Affinity, Rated
from fewtok.counts.reduce import Runner
from fewtok.counts.statistics import Needs, Statistics, StatisticsBuilder
from fewtok.domains.options import DomainOptions
from fewtok.runtime.errors import InputError, only_for_text
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import Alphabet


@dataclass(eq=False, repr=False)
class Domain(ABC):
    """Inputs of one kind, as `open_domain` was given them. Nothing is read until it is asked for."""

    name: ClassVar[str]
    alpha: ClassVar[float]  # the exponent on quality that QA-Token learned for such data

    sources: list[Source]  # with the counts files among them
    texts: Iterable[str | bytes] | None = None
    options: DomainOptions = field(default_factory=DomainOptions)
    reading: ReadOptions = field(default_factory=ReadOptions)
    runner: Runner = field(default_factory=Runner)
    split: SplitRule | None = None  # only text has one
    saved_alphabet: Alphabet | None = None
    specials: Sequence[str] = ()  # their spellings are taken out of text
    stored: CountsInputs | None = None

    @property
    @abstractmethod
    def alphabet(self) -> Alphabet: ...

    @property
    def affinity(self) -> Affinity | None:
        """The paper's psi, as `train_quality_merges` takes it; None where it is 1."""
        return None

    @property
    def files(self) -> list[Source]:
        """The sources that hold documents."""
        return [each for each in self.sources if not self.stored or each.path not in self.stored.paths]

    @property
    def has_documents(self) -> bool:
        return not self.stored or bool(self.files) or self.texts is not None

    def statistics(self, needs: Needs = Needs()) -> Statistics:  # noqa: B008
        """All that `needs` asks for, from one pass over the documents and from counts among the inputs."""
        found = self._gather(needs).statistics()
        if found.held_out is not None:
            check_sides(found.counts.stats.documents, found.held_out.documents)
        if needs.has_qualities and found.rated is None and found.weighted is None:  # the pass summed none
            rated = self.rated()
            weighted = None if needs.alpha is None else rated.weighted(needs.alpha)
            return replace(found, weighted=weighted, rated=rated if needs.rated else None)
        return found

    def counts(self) -> Counts:
        return self.statistics().counts

    def counts_for_file(self, needs: Needs) -> Counts:
        """Counts with the extra columns that a counts file stores for `needs`."""
        return self._gather(needs).counts()

    @abstractmethod
    def rated(self, ordered: bool = False) -> Rated:
        """The pieces with each symbol's quality; if `ordered`, one row per occurrence, in reading order."""

    def to_json(self) -> dict[str, Any]:
        """What `verify` needs, besides the tokenizer, to read the same inputs in the same way."""
        return {"name": self.name, "options": self.options.to_json()}

    @abstractmethod
    def _read(self, builder: StatisticsBuilder, needs: Needs) -> Sequence[Any]:
        """Add the documents to the builder. Returns the manifest of their inputs."""

    def _builder(self, needs: Needs) -> StatisticsBuilder:
        if flag := replace(needs.aims, holdout=0).flags.partition(" ")[0] or "--phrases" * needs.has_sample:
            raise only_for_text(flag, self.name)
        self._check_stored(needs)
        like = replace(Counts.from_mapping({}, self.alphabet.size), alphabet=self.alphabet.to_json())
        # Outside text, pieces hardly repeat, so qualities stay with each occurrence and are not summed.
        limit = None if needs.has_qualities else needs.limit
        return StatisticsBuilder(
            replace(needs, alpha=None, rated=False, limit=limit), like, self.runner.threads
        )

    def _check_stored(self, needs: Needs) -> None:
        if self.stored:
            self.stored.check_serves(needs)

    def _gather(self, needs: Needs) -> StatisticsBuilder:
        builder = self._builder(needs)
        for counts in self.stored.read(self.specials) if self.stored else ():
            builder.add_counts(counts)
        if self.has_documents:
            inputs = self._read(builder, needs)
            if self.stored:
                self.stored.check_distinct(inputs)
        return builder


def check_sides(kept: int, held: int) -> None:
    """The documents on each side of --holdout."""
    if bool(kept) != bool(held):
        raise InputError(
            f"--holdout takes whole documents, and took {'all' if held else 'none'} of the {kept + held:,} "
            "(a plain text file is one). Give another share, or give --holdout a separate file."
        )
