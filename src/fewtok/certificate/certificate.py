"""`Certificate`: a claimed lower bound, the dual prices that prove it, and its file format."""

import hashlib
from dataclasses import asdict, dataclass, field
from typing import Annotated, Any, TypedDict, cast

import msgspec
import numpy as np

from fewtok.certificate.constraints import (
    Constraints,
    ConstraintsHeader,
    Limit,
    TokenSizes,
    pack_tokens,
    unpack_tokens,
)
from fewtok.counts.counts import Counts, are_specials, symbols_in
from fewtok.runtime import array_files
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import Count, convert, validating
from fewtok.runtime.messages import counted, some_of
from fewtok.runtime.outputs import atomic_file
from fewtok.runtime.storage import StrPath

FILE_NAME = "certificate.safetensors"
KIND, VERSION = "certificate", 3

PRICE_SCALE = 1 << 24  # the integer that stands for one token
MAX_TOKEN_LENGTH = 1024
MAX_SYMBOLS, MAX_POSITIONS = 2**50, 2**31 - 1  # in the corpus, and in its distinct pieces

_CLAIMS = ("tokens", "lower_bound", "counts_sha256", "vocabulary_sha256", "split")
_SCOPE = ("slot_price", "slots", "max_length")
WEIGHTED_KEYS = ("weighted_tokens", "weighted_lower_bound", "weighted_gap_percent")


def check_size(counts: Counts) -> None:
    """Refuse counts that are too large for the checker's integers."""
    if len(counts.pieces.values) > MAX_POSITIONS or symbols_in(counts.pieces, counts.counts) > MAX_SYMBOLS:
        raise InputError(
            "A certificate covers up to 2^50 symbols, and 2^31 in the distinct pieces. "
            "Use a sample of the corpus."
        )


def gap_percent(tokens: int, lower_bound: float) -> float:
    """How far `tokens` lies above the bound."""
    return 0.0 if tokens == lower_bound else 100 * (tokens / max(lower_bound, 1) - 1)


def vocabulary_digest(tokens: Ragged) -> str:
    """SHA-256 of the tokens in the order of their ids."""
    digest = hashlib.sha256(len(tokens).to_bytes(8, "little"))
    digest.update(tokens.offsets.astype("<i8").data)
    digest.update(tokens.values.astype("<u4").data)
    return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Prices:
    """The proof of a bound for all vocabularies of `slots` tokens of 2 to `max_length` symbols."""

    values: Array = field(repr=False)  # int32, per position of the sorted distinct pieces, times PRICE_SCALE
    slot_price: int  # times PRICE_SCALE
    slots: int
    max_length: int
    constraints: Constraints | None = None


@dataclass(frozen=True)
class Weighting:
    """Says that a certificate counts each token as `scale` times its piece's quality to the power `alpha`."""

    alpha: Annotated[float, msgspec.Meta(ge=0, lt=1000)]
    scale: Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)]
    tokens: Count  # the plain count, which nothing is proved about


class _LeftOut(TypedDict):
    times: Limit
    parts: Limit
    distinct: Limit
    occurrences: Limit


class _Header(msgspec.Struct):
    tokens: Count
    lower_bound: Count
    counts_sha256: str
    vocabulary_sha256: str
    split: str
    slot_price: int  # wider than 64 bits
    slots: Count
    max_length: Count
    positions: Count
    unit: str | None = None
    conditions: tuple[str, ...] | None = None
    constraints: ConstraintsHeader | None = None
    vocabulary: TokenSizes = None
    weighting: Weighting | None = None
    left_out: _LeftOut | None = None
    specials: dict[str, int] | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.slot_price < 2**63 * PRICE_SCALE:
            raise ValueError("'slot_price' is missing or wrong")
        if not are_specials(self.specials or {}):
            raise ValueError("'specials' is missing or wrong")


@dataclass(frozen=True, eq=False)
class Certificate:
    """The claim that a vocabulary takes `tokens` on a corpus, and none of its size under `lower_bound`.

    It holds no text of the corpus.
    """

    tokens: int
    lower_bound: int
    prices: Prices
    counts_sha256: str
    vocabulary_sha256: str
    split: str  # for people; the hash of the counts is what ties the proof to its pieces
    unit: str = "symbols"  # for people too, as are the conditions
    conditions: tuple[str, ...] = ()  # what narrows the scope for this tokenizer, a few sentences each
    weighting: Weighting | None = None  # with one, `tokens` and `lower_bound` are of the weighted count
    # The learned tokens, where a tokenizer cannot give them: those of a stage whose symbols are other tokens.
    vocabulary: Ragged | None = field(default=None, repr=False)
    left_out: dict[str, int] | None = None  # as `LeftOut.to_json` gives it; both figures include those pieces
    specials: dict[str, int] = field(default_factory=dict)  # as in `Counts`; neither figure includes these
    version: int = field(default=VERSION, repr=False, compare=False)  # of the file that it was read from

    @property
    def gap_percent(self) -> float:
        return gap_percent(self.tokens, self.lower_bound)

    @property
    def scope(self) -> str:
        """What the bound speaks of, in a sentence."""
        count = f"{self.lower_bound:,} tokens"
        if self.weighting:
            count = (
                f"{self.lower_bound // self.weighting.scale:,} weighted tokens, where a token weighs its "
                f"piece's quality to the power {self.weighting.alpha:g}"
            )
        limits = self.prices.constraints or Constraints()
        rules = limits.in_words()
        spared = ""
        if self.left_out:
            spared = (
                "To save memory, {distinct:,} pieces seen at most {times:,} times "
                "({occurrences:,} occurrences) have no prices, and count only what they must at the least. "
            ).format(**self.left_out)
            if limits.min_count > 1 or limits.min_documents > 1 or limits.document_rule:
                rules += "; occurrences are those in the other pieces"
        corpus = "this corpus"
        if self.specials:
            spellings = counted(sum(self.specials.values()), "spelling")
            corpus += f" without its {spellings} of {some_of(sorted(self.specials))}"
        return (
            f"{spared}No vocabulary with up to {self.prices.slots:,} learned tokens of at most "
            f"{self.prices.max_length} {self.unit}{f' ({rules})' if rules else ''} "
            f"encodes {corpus}, split by {self.split}, "
            f"in fewer than {count}{', on these conditions:' if self.conditions else '.'}"
        )

    def summary(self) -> dict[str, Any]:
        claims: dict[str, Any] = {
            name: getattr(self, name) for name in ("tokens", "lower_bound", "gap_percent")
        }
        scale = self.weighting.scale if self.weighting else 1
        if self.weighting:
            weighted = self.tokens / scale, self.lower_bound / scale, self.gap_percent
            claims = dict.fromkeys(claims) | {"tokens": self.weighting.tokens, "alpha": self.weighting.alpha}
            claims |= zip(WEIGHTED_KEYS, weighted, strict=True)
        return claims | {
            "left_out": self.left_out,
            "slots": self.prices.slots,
            "max_token_length": self.prices.max_length,
            "slot_price": self.prices.slot_price / PRICE_SCALE / scale,
        }

    def to_bytes(self) -> bytes:
        header = {name: getattr(self, name) for name in _CLAIMS}
        header |= {name: getattr(self.prices, name) for name in _SCOPE}
        header |= {"unit": self.unit, "conditions": list(self.conditions)}
        header |= {"weighting": asdict(self.weighting)} if self.weighting else {}
        header |= {"left_out": self.left_out} if self.left_out else {}
        header |= {"specials": dict(sorted(self.specials.items()))} if self.specials else {}
        # All the lowest bytes, then all the next ones: the low ones are mostly zero, and pack to nothing.
        planes = self.prices.values.astype("<i4").view(np.uint8).reshape(-1, 4).T
        header["positions"] = len(self.prices.values)
        arrays = {"prices": array_files.compress(planes, level=1)}
        if self.prices.constraints:
            header["constraints"], lists = self.prices.constraints.pack()
            arrays |= lists
        if self.vocabulary is not None:
            header["vocabulary"], arrays["vocabulary"] = pack_tokens(self.vocabulary)
        return array_files.pack(KIND, self.version, header, arrays)

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        with atomic_file(path, overwrite=overwrite) as scratch:
            scratch.write_bytes(self.to_bytes())

    @classmethod
    def load(cls, path: StrPath) -> "Certificate":
        """Read a certificate. Whether its claim holds is for the checker to say."""
        version, fields, arrays = array_files.read(path, KIND, VERSION)
        with validating(path, "Restore it from a copy, or certify again."):
            header = convert(fields, _Header)
            array_files.check_expansion(size := 4 * header.positions, arrays)
            planes = np.frombuffer(array_files.decompress(arrays.get("prices"), size), np.uint8)
            constraints = Constraints.unpack(header.constraints, arrays) if header.constraints else None
            vocabulary = unpack_tokens(header.vocabulary, "vocabulary", arrays)
        values = np.ascontiguousarray(planes.reshape(4, -1).T).view("<i4").ravel()
        return cls(
            prices=Prices(values, header.slot_price, header.slots, header.max_length, constraints),
            unit=header.unit or cls.unit,
            conditions=header.conditions or (),
            vocabulary=vocabulary,
            weighting=header.weighting,
            left_out=cast(dict[str, int] | None, header.left_out),
            specials=header.specials or {},
            version=version,
            **{name: getattr(header, name) for name in _CLAIMS},
        )
