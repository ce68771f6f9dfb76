"""Constraints on a vocabulary. A bound under constraints covers only the vocabularies that obey them."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Annotated, Any

import msgspec
import numpy as np

from fewtok.runtime import array_files
from fewtok.runtime.arrays import Array, Ragged, gather, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import Count

if TYPE_CHECKING:
    from fewtok.counts import Counts

Limit = Annotated[int, msgspec.Meta(ge=0, lt=2**62)]
TokenSizes = tuple[Count, Count] | None  # of a stored list: its tokens, and their symbols


class ConstraintsHeader(msgspec.Struct, omit_defaults=True):
    """Constraints in a certificate's file."""

    whole_characters: bool
    min_count: Limit
    min_documents: Limit
    longest_bytes: Limit
    required: TokenSizes = None
    only: TokenSizes = None
    document_rule: bool = False


@dataclass(frozen=True, eq=False)
class Constraints:
    """Tokens are rows of two symbols or more. The required ones take no slot, and no rule applies to them."""

    required: Ragged | None = None
    only: Ragged | None = None  # the tokens that may be learned, if not all
    whole_characters: bool = False
    min_count: int = 1  # occurrences in the corpus, as a substring of its pieces
    min_documents: int = 1
    document_rule: bool = False  # in three distinct documents, as `counts/holders.py` counts them
    longest_bytes: int = 0  # where a symbol is more than a byte; 0 for no limit
    # A user's list may be secret, so a certificate stores no test, only where its corpus holds the
    # forbidden tokens that would have lowered the bound: rows of position and length.
    forbids: Callable[[bytes], bool] | None = field(default=None, repr=False)
    barred: Array | None = field(default=None, repr=False)
    # What `fitted` works out, and nothing stores. Without them a bound holds all the more.
    room: Array | None = field(default=None, repr=False)  # per position: the longest token within the limits
    spelling: Ragged | None = field(default=None, repr=False)  # the bytes of each symbol, if it is not one

    def fitted(
        self,
        counts: "Counts",
        max_length: int,
        documents: Ragged | None = None,
        spelling: Ragged | None = None,
        threads: int | None = None,
    ) -> "Constraints":
        """With the limits worked out on true counts. They then serve any weighting of the same pieces.

        `documents` lists those that hold each piece, up to `min_documents` of them.
        """
        from fewtok.certificate.min_support import supported_lengths, within_bytes  # loads Numba
        from fewtok.counts.holders import MIN_DOCUMENTS, as_lists

        max_length, room = min(max(max_length, 1), 0xFFFF), None  # a forged length is the checker's to name
        if self.min_count > 1 or self.min_documents > 1:
            room = supported_lengths(
                counts, max_length, self.min_count, self.min_documents, documents, threads
            )
        if self.document_rule:
            if counts.holders is None:
                raise InputError(
                    "The bound is for tokens that three documents hold, and these counts do not say which "
                    "hold each piece. Give the corpus itself, or count it again."
                )
            held = supported_lengths(counts, max_length, 1, MIN_DOCUMENTS, as_lists(counts.holders), threads)
            room = held if room is None else np.minimum(room, held)
        if self.longest_bytes and spelling is not None:
            fitting = within_bytes(counts.pieces, spelling.lengths, self.longest_bytes, max_length)
            room = fitting if room is None else np.minimum(room, fitting)
        if self.whole_characters and spelling is None:
            starts = np.where(counts.pieces.values & 0xC0 == 0x80, 1, max_length).astype(np.uint16)
            room = starts if room is None else np.minimum(room, starts)
        return replace(self, room=room, spelling=spelling)

    def or_none(self) -> "Constraints | None":
        """None if they rule nothing out."""
        return self if self.forbids or self.in_words() else None

    @property
    def reads_tokens(self) -> bool:
        return self.whole_characters or self.forbids is not None

    def spell(self, tokens: Ragged) -> Ragged:
        return tokens if self.spelling is None else spelled(tokens, self.spelling)

    def allows(self, tokens: Ragged) -> Array:
        """Which tokens pass the rules that read a token's own bytes."""
        allowed = np.ones(len(tokens), np.bool_)
        if self.whole_characters:
            allowed &= are_whole(self.spell(tokens))
        if self.forbids:
            rows = np.flatnonzero(allowed)
            texts = self.spell(tokens.take(rows)).to_bytes()
            allowed[rows] = [not self.forbids(token) for token in texts]
        return allowed

    def barred_tokens(self, symbols: Array) -> Ragged:
        places = np.zeros((0, 2), np.int64) if self.barred is None else self.barred
        return gather(symbols, places[:, 0], places[:, 1])

    def in_words(self) -> str:
        """What follows "No vocabulary with K learned tokens" in a certificate's scope."""
        barred = 0 if self.barred is None else len(self.barred)
        parts = [
            self.required and f"beside {len(self.required):,} required",
            self.only is not None and f"chosen from a list of {len(self.only):,}",
            self.whole_characters and "of whole characters",
            self.longest_bytes and f"of at most {self.longest_bytes} bytes",
            self.min_count > 1 and f"each occurring at least {self.min_count:,} times",
            self.min_documents > 1 and f"each in at least {self.min_documents:,} documents",
            self.document_rule and "each in at least 3 distinct documents",
            barred and f"avoiding {barred:,} forbidden",
        ]
        return ", ".join(part for part in parts if isinstance(part, str))

    def pack(self) -> tuple[dict[str, Any], dict[str, Array]]:
        limits = int(self.min_count), int(self.min_documents), int(self.longest_bytes)
        header, arrays = ConstraintsHeader(bool(self.whole_characters), *limits), {}
        header.document_rule = self.document_rule
        if self.required is not None:
            header.required, arrays["required"] = pack_tokens(self.required)
        if self.only is not None:
            header.only, arrays["only"] = pack_tokens(self.only)
        if self.barred is not None and len(self.barred):
            arrays["barred"] = self.barred.astype("<i8")
        return msgspec.to_builtins(header), arrays

    @classmethod
    def unpack(cls, header: ConstraintsHeader, arrays: Mapping[str, Array]) -> "Constraints":
        """Raises ValueError for arrays that `pack` cannot have written."""
        barred = arrays.get("barred")
        if barred is not None and (barred.dtype != np.int64 or barred.shape[1:] != (2,)):
            raise ValueError("its forbidden tokens are not pairs of integers")
        return cls(
            required=unpack_tokens(header.required, "required", arrays),
            only=unpack_tokens(header.only, "only", arrays),
            whole_characters=header.whole_characters,
            min_count=header.min_count,
            min_documents=header.min_documents,
            document_rule=header.document_rule,
            longest_bytes=header.longest_bytes,
            barred=barred,
        )


def spelled(tokens: Ragged, spelling: Ragged) -> Ragged:
    """Each symbol replaced by its row of `spelling`."""
    parts = spelling.take(tokens.values)
    return Ragged(parts.values, parts.offsets[tokens.offsets])


def are_whole(tokens: Ragged) -> Array:
    """Which rows of bytes neither start nor end inside a character of UTF-8."""
    values, starts, ends = tokens.values, tokens.offsets[:-1], tokens.offsets[1:]
    whole = values[starts] & 0xC0 != 0x80
    for back, least_lead in (1, 0xC0), (2, 0xE0), (3, 0xF0):
        whole &= (ends - back < starts) | (values[np.maximum(ends - back, 0)] < least_lead)
    return whole


def pack_tokens(tokens: Ragged) -> tuple[tuple[int, int], Array]:
    """The numbers of tokens and symbols, and one frame of the lengths and then the symbols."""
    numbers = np.concatenate([tokens.lengths, tokens.values]).astype("<u4")
    return (len(tokens), len(tokens.values)), array_files.compress(numbers)


def unpack_tokens(sizes: TokenSizes, name: str, arrays: Mapping[str, Array]) -> Ragged | None:
    if sizes is None:
        return None
    array_files.check_expansion(4 * sum(sizes), arrays)
    numbers = np.frombuffer(array_files.decompress(arrays.get(name), 4 * sum(sizes)), "<u4")
    lengths = numbers[: sizes[0]].astype(np.int64)
    if lengths.sum() != sizes[1] or lengths.min(initial=2) < 2:
        raise ValueError("a list of tokens has wrong lengths")
    return Ragged(numbers[sizes[0] :].copy(), offsets_of(lengths))
