"""Choosing the merges to append to a BPE.

They rank after all of the base's, so the base cuts each piece first, and its tokens are then the alphabet.
"""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import compress, pairwise
from typing import NamedTuple

import numpy as np

from fewtok.certificate import PRICE_SCALE
from fewtok.certificate.constraints import spelled
from fewtok.certificate.token_trie import TokenTrie
from fewtok.counts import Counts, Frequency
from fewtok.counts.piece_table import symbol_type
from fewtok.objective.objective import Objective
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.backends.bpe_model import BYTE_ROWS, BpeModel, character_merges
from fewtok.training.merges import Merges, train_merges
from fewtok.training.merges.constraints import build_token
from fewtok.training.methods import Trainer
from fewtok.training.options import ExtendOptions
from fewtok.training.ranks import RankedTokens, search_ranks
from fewtok.training.resize.base import Base
from fewtok.training.resize.drift import OrdinaryPieces
from fewtok.training.user_tokens import shown_token

Charges = Mapping[bytes, float]  # what a token must save beyond the others; inf forbids it

_DAMPING, _WEIGHT_SCALE = 0.75, 4  # weights are whole numbers
_LEAST_RECUT = 1e-9  # percent, which stands for none


class _Symbols(NamedTuple):
    """A corpus whose symbols are the tokens of a BPE."""

    counts: Counts
    room: Array  # for each position, the most symbols of a new token that starts there
    rows: Array  # of each symbol
    spelling: Ragged


class Appender:
    def __init__(
        self, base: Base, model: BpeModel, objective: Objective, trainer: Trainer, options: ExtendOptions
    ) -> None:
        self._base, self._model, self._objective = base, model, objective
        self._trainer, self._options = trainer, options
        self._counts = _damped(objective.counts, base.passages)
        self._taken = base.taken_spellings()
        self._forbids = (objective.constraints and objective.constraints.forbids) or (lambda token: False)

    def added(self, model: BpeModel) -> int:
        return int(np.count_nonzero(model.ids >= self._base.size))

    def with_required(self, required: list[bytes]) -> BpeModel:
        """The base, with the merges that build these tokens."""
        model = self._model
        if not required:
            return model
        if model.by_character:
            characters = {each.encode() for token in required for each in token.decode(errors="ignore")}
            model = self._with_characters(model, sorted(characters))
        for token in required:
            if (model.ids[[*token]] < 0).any() and not model.by_character:
                raise InputError(f"The base drops a byte of {shown_token(token)}. Leave it out of --require.")
        tokens, wanted = [*model.tokens], set(required)
        ranks = {(left, right): row for row, (left, right) in enumerate(model.merges.tolist(), BYTE_ROWS)}
        ranks.pop((-1, -1), None)
        known = len(ranks)
        for token in required:
            build_token(token, tokens, ranks, lambda part: part not in wanted and self._is_barred(part))
        return self._with(model, tokens[len(model.tokens) :], [*ranks][known:])

    def grown(self, start: BpeModel, slots: int) -> BpeModel:
        """`start` with up to `slots` more ids. The search charges a token for recutting ordinary text.

        At first, recutting all that is allowed must save 0.1% of the tokens. That leaves room for text
        that is not in the sample. The charge rises for as long as the sample itself is over the limit.
        """
        options, counts = self._options, self._counts
        if options.continued_bpe:
            return self._filled(start, slots, {})
        ordinary = OrdinaryPieces(start, self._base.ordinary, self._objective.max_length)
        runs, percents = ordinary.runs()
        occurrences = _occurrences(Ragged.of_bytes(runs), counts)
        charges = percents * start.count(counts.pieces, counts.counts) / 1000
        charges /= max(options.max_recut, _LEAST_RECUT)
        while True:
            charges[charges > occurrences] = np.inf
            grown = self._filled(start, slots, dict(zip(runs, charges.tolist(), strict=True)))
            if ordinary.percent(grown, len(start.tokens)) <= options.max_recut:
                return grown
            charges *= 4

    def _filled(self, model: BpeModel, slots: int, charges: Charges) -> BpeModel:
        wanted = self.added(model) + slots
        if model.by_character:
            model = self._with_characters(model, self._best_characters(model, slots, charges))
        grown = self._merged(model, wanted - self.added(model), charges)
        while model.by_character and (
            letters := self._best_letters(grown, wanted - self.added(grown), charges)
        ):
            model = self._with_characters(model, letters)
            grown = self._merged(model, wanted - self.added(model), charges)
        return grown

    def _merged(self, model: BpeModel, slots: int, charges: Charges) -> BpeModel:
        symbols = self._symbols(model)
        size = len(symbols.rows)
        bpe = self._continued(symbols, slots, charges)
        is_done = self._options.continued_bpe or not len(bpe.pairs)
        tokens, pairs = (bpe.tokens, bpe.pairs) if is_done else self._searched(symbols, bpe, slots, charges)
        learned = spelled(tokens.take(np.arange(size, len(tokens))), symbols.spelling).to_bytes()
        rows = np.concatenate([symbols.rows, len(model.tokens) + np.arange(len(learned)), [-1]])
        return self._with(model, learned, rows[pairs])

    def _searched(self, symbols: _Symbols, bpe: Merges, slots: int, charges: Charges) -> RankedTokens:
        def charged(candidates: Ragged) -> Array:
            tokens = spelled(candidates, symbols.spelling).to_bytes()
            return np.array([self._charge(token, charges) for token in tokens])

        return search_ranks(
            symbols.counts,
            bpe,
            slots,
            self._trainer.workers,
            max_length=self._objective.max_length,
            look_up=self._base.looks_up,
            room=symbols.room,
            charges=charged,
            deadline=self._trainer.goal.deadline,
        )

    def _continued(self, symbols: _Symbols, slots: int, charges: Charges) -> Merges:
        """BPE, going on from where the base stopped."""
        spelling, values = symbols.spelling.to_bytes(), symbols.counts.pieces.values

        def allows(position: int, length: int) -> bool:
            token = b"".join(spelling[each] for each in values[position : position + length])
            return self._charge(token, charges) < np.inf

        return train_merges(symbols.counts, slots, longest=symbols.room, allows=allows)

    def _charge(self, token: bytes, charges: Charges) -> float:
        return np.inf if self._is_barred(token) else charges.get(token, 0)

    def _is_barred(self, token: bytes) -> bool:
        return token in self._taken or not self._base.keeps_characters(token) or self._forbids(token)

    def _with(self, model: BpeModel, tokens: list[bytes], merges: Iterable[Iterable[int]]) -> BpeModel:
        return model.appended(tokens, merges, self._base.size + self.added(model))

    def _symbols(self, model: BpeModel) -> _Symbols:
        counts, constraints = self._counts, self._objective.constraints
        cut = model.encoder.encode_pieces(counts.pieces, self._options.threads)
        lengths, places = model.rows.lengths[cut.values], np.arange(len(cut.values))
        ends = np.cumsum(lengths)
        longest = np.full(len(ends), self._objective.max_length)
        if constraints and constraints.room is not None:
            longest = np.minimum(longest, constraints.room[ends - lengths])

        can_lead = can_follow = model.ids >= 0
        if model.by_character:  # as in SentencePiece's own tokens, a space comes first or not at all
            can_lead = can_lead & [b" " not in token[1:] for token in model.tokens]
            can_follow = can_follow & [b" " not in token for token in model.tokens]
        is_wall = np.append(~can_follow[cut.values], True)
        is_wall[1:] |= ~can_lead[cut.values]
        is_wall[cut.offsets] = True
        walls = np.flatnonzero(is_wall)
        stops = np.minimum(
            walls[np.searchsorted(walls, places, "right")],
            np.searchsorted(ends, ends - lengths + longest, "right"),
        )

        rows, values = np.unique(cut.values, return_inverse=True)
        pieces = Ragged(values.astype(symbol_type(len(rows))), cut.offsets)
        room = np.maximum(stops - places, 1).astype(np.uint16)
        return _Symbols(
            Counts(pieces, counts.counts, len(rows)), room, rows.astype(np.int64), model.rows.take(rows)
        )

    def _with_characters(self, model: BpeModel, characters: list[bytes]) -> BpeModel:
        """SentencePiece starts from characters, so one that is to be part of a token must be one itself."""
        rows, ids = {token: row for row, token in enumerate(model.tokens)}, model.ids.copy()
        letters = [rows[each] for each in characters if len(each) == 1 and ids[rows[each]] < 0]
        ids[letters] = self._base.size + self.added(model) + np.arange(len(letters))
        parts = {token: pair for token, pair in character_merges(characters).items() if token not in rows}
        rows |= {token: row for row, token in enumerate(parts, len(rows))}
        merges = [(rows[left], rows[right]) for left, right in parts.values()]
        return self._with(replace(model, ids=ids), [*parts], merges)

    def _best_characters(self, model: BpeModel, slots: int, charges: Charges) -> list[bytes]:
        """Of those that fall back on several bytes, the ones that save as much as the last merge would."""
        counts, uses = self._counts, Counter[bytes]()
        known = {token.decode(errors="ignore") for token in model.tokens if len(token) <= 4}
        for piece, count in zip(counts.pieces.to_bytes(), counts.counts.tolist(), strict=True):
            text = "" if piece.isascii() else piece.decode(errors="ignore")
            for each in (each for each in text if each not in known and not each.isascii()):
                uses[each.encode()] += count
        found = [each for each in sorted(uses) if len(each) <= self._objective.max_length]
        is_allowed = self._objective.allows(Ragged.of_bytes(found)) if found else ()
        found = [*compress(found, is_allowed)]
        savings = np.array([uses[each] * (len(each) - 1) - self._charge(each, charges) for each in found])
        merges = self._continued(self._symbols(self._with_characters(model, found)), slots, charges)
        best = np.argsort(np.concatenate([-savings, np.diff(merges.corpus_tokens)]), kind="stable")[:slots]
        return [found[place] for place in best.tolist() if place < len(found) and savings[place] > 0]

    def _best_letters(self, model: BpeModel, slots: int, charges: Charges) -> list[bytes]:
        """For ids that are left over: the ASCII letters that the commonest pair lacks, if all of it fits.

        Such a letter saves nothing itself, and only a base that has not seen the Latin script lacks one.
        """
        if slots < 2:
            return []
        counts, pairs = self._counts, Counter[tuple[int, int]]()
        lacking = {row for row in range(BYTE_ROWS) if model.ids[row] < 0 and model.tokens[row].isalpha()}
        cut = model.encoder.encode_pieces(counts.pieces).tolist() if lacking else []
        for rows, count in zip(cut, counts.counts.tolist(), strict=False):
            for pair in pairwise(rows):
                if lacking.intersection(pair) and all(row in lacking or model.ids[row] >= 0 for row in pair):
                    pairs[pair] += count
        for pair, count in pairs.most_common():
            token, letters = b"".join(model.tokens[row] for row in pair), lacking.intersection(pair)
            is_wanted = len(letters) < slots and count > self._charge(token, charges)
            if is_wanted and self._objective.allows(Ragged.of_bytes([token]))[0]:
                return [model.tokens[row] for row in sorted(letters)]
        return []


def _damped(counts: Counts, passages: Frequency | None) -> Counts:
    """Weights between a piece's occurrences and its passages: what one file repeats says little of others."""
    if passages is None:
        return counts
    weights = _WEIGHT_SCALE * counts.counts ** (1 - _DAMPING) * passages.counts**_DAMPING
    return replace(counts, counts=np.maximum(np.rint(weights), 1).astype(np.int64))


def _occurrences(tokens: Ragged, counts: Counts) -> Array:
    """At a price of 1 for every byte, an occurrence has an excess of its length less 1."""
    sums = PRICE_SCALE * np.arange(len(counts.pieces.values) + 1)
    return np.array(TokenTrie(tokens).excesses(counts, sums), np.float64) / PRICE_SCALE / (tokens.lengths - 1)
