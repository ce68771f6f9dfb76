"""What trainers need of a kind of data: its alphabet, its pieces, and how reliable each symbol is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

from fewtok.corpus import ReadOptions, Source
from fewtok.domains.options import DomainOptions

if TYPE_CHECKING:
    from fewtok.counts import Counts
    from fewtok.counts.holdout import Sides
    from fewtok.counts.left_out import MemoryLimit
    from fewtok.counts.rated import Affinity, Rated
    from fewtok.split import SplitRule
    from fewtok.tokenizer.alphabet import Alphabet


@dataclass(eq=False, repr=False)
class Domain(ABC):
    """Inputs of one kind, as `open_domain` was given them. Nothing is read until it is asked for."""

    alpha: ClassVar[float]  # the exponent on quality that QA-Token learned for such data
    holds_out: ClassVar[bool] = False  # whether it can be `divided`

    sources: list[Source]
    texts: Iterable[str | bytes] | None
    options: DomainOptions
    reading: ReadOptions
    threads: int | None
    asked_split: "SplitRule | str | None" = None
    digits: int | str | None = None
    saved_alphabet: "Alphabet | None" = None
    specials: Sequence[str] = ()  # their spellings are taken out of text

    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    def held_share(self) -> float:
        return 0

    @property
    @abstractmethod
    def alphabet(self) -> "Alphabet": ...

    @property
    def split(self) -> "SplitRule | None":
        """Only text has a split rule."""
        return None

    @property
    def affinity(self) -> "Affinity | None":
        """The paper's psi, as `train_quality_merges` takes it; None where it is 1."""
        return None

    def divided(self, sides: "Sides") -> "Domain":
        """The same inputs, yet to be read, less a share that is held out."""
        assert not sides.share
        return self

    @abstractmethod
    def counts(self, limit: "MemoryLimit | None" = None) -> "Counts":
        """The distinct pieces and how often each occurs. Text stays within the `limit` of its first call."""

    @abstractmethod
    def rated(self, ordered: bool = False) -> "Rated":
        """The pieces with each symbol's quality; if `ordered`, one row per occurrence, in reading order."""

    def weighted(self, alpha: float) -> "Counts":
        """The pieces of `counts`, each counted as `Rated.SCALE` times its occurrences' sum of q^alpha."""
        return self.rated(ordered=True).weighted(alpha, self.split)

    def to_json(self) -> dict[str, Any]:
        """What `verify` needs, besides the tokenizer, to read the same inputs in the same way."""
        return {"name": self.name, "options": self.options.to_json()}
