"""What `fewtok certify` found."""

from dataclasses import dataclass
from typing import Any

from fewtok.certificate import PRICE_SCALE, Certificate
from fewtok.corpus import ReadStats
from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.alphabet import BYTES, Alphabet
from fewtok.verification.conditions import Condition

FEW_TOKENS = 10  # a slot that saves fewer than this is filled by noise


@dataclass(frozen=True)
class Certification:
    """`lower_bound <= best_tokens <= resegmented_tokens <= tokens`. Without a bound, `reason` says why."""

    name: str
    library: str
    vocab_size: int
    stats: ReadStats
    tokens: int  # as the tokenizer's own library counts them
    conditions: tuple[Condition, ...]  # what narrows the bound's scope
    certificate: Certificate | None = None
    reason: str | None = None
    resegmented_tokens: int | None = None  # the same vocabulary, with each piece in its fewest tokens
    best_tokens: int | None = None  # the best vocabulary that was found within the scope
    stop: str | None = None  # why the solver stopped, or "stored" if the folder's certificate served
    alphabet: Alphabet = BYTES

    @property
    def lower_bound(self) -> int | None:
        return self.certificate.lower_bound if self.certificate else None

    @property
    def gap_percent(self) -> float | None:
        return self.certificate.gap_percent if self.certificate else None

    @property
    def segmentation_saving(self) -> int | None:
        """The tokens that better segmentation of the same vocabulary saves."""
        return None if self.resegmented_tokens is None else self.tokens - self.resegmented_tokens

    @property
    def vocabulary_saving(self) -> int | None:
        """The rest of the gap: the most that a better vocabulary could save beyond that."""
        if self.resegmented_tokens is None or self.lower_bound is None:
            return None
        return self.resegmented_tokens - self.lower_bound

    @property
    def small_corpus(self) -> bool | None:
        """Whether the best vocabulary learns this corpus by heart, so that new text would gain less."""
        if self.certificate is None:
            return None
        return self.certificate.prices.slot_price < FEW_TOKENS * PRICE_SCALE

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the certificate, for `fewtok verify --certificate`."""
        if self.certificate is None:
            raise InputError(f"There is no certificate to write to {path}. {self.reason}")
        self.certificate.save(path, overwrite)

    def __repr__(self) -> str:
        gap = "no bound" if self.gap_percent is None else f"gap {self.gap_percent:.3f}%"
        return f"<Certification of {self.name}: {self.tokens:,} tokens, {gap}>"

    def to_json(self) -> dict[str, Any]:
        certificate = self.certificate
        names = (
            *("name", "library", "vocab_size", "tokens", "lower_bound", "gap_percent", "resegmented_tokens"),
            *("best_tokens", "segmentation_saving", "vocabulary_saving", "small_corpus", "stop", "reason"),
        )
        return {
            **self.stats.to_json(),
            "symbols": self.stats.bytes // self.alphabet.width,
            **{name: getattr(self, name) for name in names},
            "slots": certificate and certificate.prices.slots,
            "max_token_length": certificate and certificate.prices.max_length,
            "scope": certificate and certificate.scope,
            "conditions": dict(self.conditions),
        }


@dataclass(frozen=True)
class Survey:
    """All that a bound rests on. Where there is an `obstacle`, no bound can be given."""

    tokens: int
    counts: Counts  # the pieces, as symbols
    vocabulary: Ragged  # as symbols
    slots: int
    split: str
    unit: str  # what a symbol is, in the plural
    spelled: Counts  # the pieces, as bytes
    spelled_vocabulary: Ragged
    has_every_symbol: bool = True  # whether each symbol of the corpus has a token of its own
    conditions: tuple[Condition, ...] = ()
    obstacle: str | None = None

    @property
    def max_length(self) -> int:
        return int(self.vocabulary.lengths.max(initial=1))
