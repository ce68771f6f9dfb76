"""The pieces of another library's tokenizer: its tokens as strings of symbols, and which start a piece.

Text is held as bytes, with three values that UTF-8 never uses standing for what is not text.
For a `tokenizer.json`, `tokenizers` 0.23 tells each token's piece, and 1.0 only the number of pieces.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import orjson

from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.imports import require
from fewtok.split import SplitRule
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, stages
from fewtok.tokenizer.backends.pre_tokenizer import PreTokenizerCheck, rule_of_stage, splitting_stages
from fewtok.tokenizer.backends.sentencepiece import SentencePieceTokenizer

OPAQUE = 0xFD  # a token that spells no text, such as the unknown one
LAST = 0xFE  # after a symbol that is spelled as the end of a word: `e</w>`
FIRST = 0xFF  # before a symbol that is spelled as the start of a word: `t`, as against `##t`

# Byte-level vocabularies hold those three values too. No text uses such tokens, so only their length matters.
_WITHOUT_MARKS = bytes(min(byte, OPAQUE - 1) for byte in range(256))
_FIRST_BIT, _LAST_BIT, _OPAQUE_BIT = 1 << 21, 1 << 22, 1 << 23  # above every code point


@dataclass(frozen=True)
class Spelling:
    rows: Ragged  # per id
    opaque: Array  # per id: whether it spells no text
    added: Array  # per id: whether the library cuts it out of the text before it splits
    slots: int  # the ordinary ids, less one for each single symbol that has a token
    by_character: bool  # or else a symbol is a byte
    byte_fallback: bool
    marked: bool  # whether a symbol has a second spelling at one end of a word

    @classmethod
    def of(cls, tokenizer: AnyTokenizer) -> "Spelling":
        vocabulary = tokenizer.vocabulary
        bodies = vocabulary.tokens.to_bytes()
        first, last, added = np.zeros((3, len(bodies)), np.bool_)
        by_character = byte_fallback = False
        if isinstance(tokenizer, SentencePieceTokenizer):
            byte_fallback = any(map(tokenizer.native.is_byte, range(len(bodies))))
            by_character = not byte_fallback
        elif isinstance(tokenizer, HuggingFaceTokenizer):
            model, kinds = tokenizer.config["model"], {part["type"] for part in stages(tokenizer.config)}
            byte_fallback = bool(model.get("byte_fallback")) or "ByteFallback" in kinds
            by_character = not byte_fallback and "ByteLevel" not in kinds
            added[list(tokenizer.native.get_added_tokens_decoder())] = True
            _take_marks_off(tokenizer, bodies, added, first, last)

        opaque = ~vocabulary.ordinary | np.array([not body for body in bodies])
        rows, singles = [], set()
        for body, is_opaque, is_first, is_last in zip(
            bodies, opaque.tolist(), first.tolist(), last.tolist(), strict=True
        ):
            if is_opaque:
                rows.append(bytes([OPAQUE]))
                continue
            rows.append(bytes([FIRST] * is_first) + body.translate(_WITHOUT_MARKS) + bytes([LAST] * is_last))
            if len(body.decode() if by_character else body) == 1:
                singles.add((is_first, body, is_last))
        slots = int(np.count_nonzero(vocabulary.ordinary)) - len(singles)
        marked = bool(first.any() or last.any())
        return cls(Ragged.of_bytes(rows), opaque, added & ~opaque, slots, by_character, byte_fallback, marked)

    @property
    def unit(self) -> str:
        return "characters" if self.by_character else "bytes"

    def symbols(self, rows: Ragged) -> Ragged:
        """One integer per symbol: its byte or code point, and a bit for each mark."""
        if not (self.by_character or self.marked):
            return rows
        values = rows.values
        starts = text = values <= OPAQUE
        if self.by_character:
            starts = text & (values & 0xC0 != 0x80)
            characters = np.where(values == OPAQUE, np.uint8(0), values)[text].tobytes().decode()
            codes = np.frombuffer(characters.encode("utf-32-le"), "<u4").copy()
        else:
            codes = values[text].astype(np.uint32)
        before = offsets_of(starts)
        codes[before[:-1][values == OPAQUE]] = _OPAQUE_BIT
        codes[before[:-1][values == FIRST]] |= _FIRST_BIT
        codes[before[:-1][values == LAST] - 1] |= _LAST_BIT
        return Ragged(codes, before[rows.offsets])


def _take_marks_off(
    tokenizer: HuggingFaceTokenizer, bodies: list[bytes], added: Array, first: Array, last: Array
) -> None:
    """`Vocabulary` spells the edge of a word as a space, but here it is part of a symbol."""
    model = tokenizer.config["model"]
    prefix, suffix = model.get("continuing_subword_prefix"), model.get("end_of_word_suffix")
    if not (prefix or suffix):
        return
    for token, i in tokenizer.native.get_vocab(with_added_tokens=False).items():
        if added[i]:
            continue
        if prefix and (token == prefix or not token.startswith(prefix)) and bodies[i].startswith(b" "):
            first[i], bodies[i] = True, bodies[i][1:]
        if suffix and token.endswith(suffix) and bodies[i].endswith(b" "):
            last[i], bodies[i] = True, bodies[i][:-1]


# From rows of spelled text, the offsets at which a rule cuts them.
Rule = Callable[[Ragged], Array]

_SPACE = ord(" ")


@dataclass(frozen=True)
class Cut:
    """A batch of documents. Pieces start only where tokens do, so the tokens tile them."""

    ids: Ragged  # a row per document
    spelled: Ragged  # a row per token
    starts: Array  # per token, and once more for the end: whether a piece starts there
    crossing: int = 0  # tokens that the rule would have cut through; the pieces around each are joined
    uncut: int = 0  # documents that the library cuts otherwise than the rule, and that are left whole


class Cutter:
    """Cuts the text that the library's tokens spell by each of `rules` in turn. `name` is for people."""

    def __init__(self, tokenizer: AnyTokenizer, spelling: Spelling, name: str, rules: Sequence[Rule]) -> None:
        self.tokenizer, self.spelling, self.name, self.rules = tokenizer, spelling, name, rules
        self._alone = spelling.opaque | spelling.added

    def cut(self, texts: Sequence[str], threads: int | None) -> Cut:
        ids = self.tokenizer.encode_batch(texts, threads)
        spelled, walls = self.spelling.rows.take(ids.values), self.walls(ids)
        edges = spelled.offsets
        cuts = np.zeros(edges[-1] + 1, np.bool_)
        cuts[edges[walls]] = True
        for rule in self.rules:
            cuts[rule(Ragged(spelled.values, np.flatnonzero(cuts)))] = True
        before = offsets_of(cuts)
        crossing = (before[edges[1:]] > before[edges[:-1] + 1]) & ~self._alone[ids.values]
        return Cut(ids, spelled, cuts[edges], int(np.count_nonzero(crossing)))

    def walls(self, ids: Ragged) -> Array:
        """The starts that need no rule: at documents, and around added and unknown tokens."""
        walls, alone = np.zeros(len(ids.values) + 1, np.bool_), self._alone[ids.values]
        walls[ids.offsets] = True
        walls[:-1] |= alone
        walls[1:] |= alone
        return walls


def by_pattern(rule: SplitRule) -> Rule:
    return lambda rows: rule.cut(rows)[0].offsets


def at_marks(rows: Ragged) -> Array:
    return np.concatenate([np.flatnonzero(rows.values == FIRST), np.flatnonzero(rows.values == LAST) + 1])


def before_spaces(rows: Ragged) -> Array:
    return np.flatnonzero(rows.values == _SPACE)


def before_runs_of_spaces(rows: Ragged) -> Array:
    spaces = rows.values == _SPACE
    return np.flatnonzero(spaces[1:] & ~spaces[:-1]) + 1


def after_runs_of_spaces(rows: Ragged) -> Array:
    spaces = rows.values == _SPACE
    return np.flatnonzero(spaces[:-1] & ~spaces[1:]) + 1


def inferred_cutter(tokenizer: AnyTokenizer, spelling: Spelling) -> Cutter:
    """For a tokenizer that was split only in training: the cut at spaces that fewest of its tokens cross."""
    rules = {
        "a cut before each space": before_spaces,
        "a cut before each run of spaces": before_runs_of_spaces,
        "a cut after each run of spaces": after_runs_of_spaces,
    }
    tokens = spelling.rows.take(np.flatnonzero(~spelling.added))
    name = min(rules, key=lambda name: np.isin(rules[name](tokens), tokens.offsets, invert=True).sum())
    return Cutter(tokenizer, spelling, name, [rules[name]])


OWN_SPLIT = "its own pre-tokenizer"


def pre_tokenizer_cutter(tokenizer: HuggingFaceTokenizer, spelling: Spelling) -> Cutter | None:
    """None if the library does not tell its pieces, and they cannot be found from the text either."""
    parts = splitting_stages(tokenizer.config)
    pattern = rule_of_stage(parts[0]) if len(parts) == 1 else None
    named = pattern if pattern and pattern.name else None
    if hasattr(tokenizer.native, "encode_batch_fast"):
        return _AskingCutter(tokenizer, spelling, named)
    if any(
        part["type"] == "ByteLevel" for part in stages({"normalizer": tokenizer.config.get("normalizer")})
    ):
        return None
    rules: list[Rule] = []
    for part in parts:
        if part["type"] == "Metaspace" or part.get("pattern") == {"String": "▁"}:
            rules.append(before_spaces)
        elif pattern := rule_of_stage(part):
            rules.append(by_pattern(pattern))
        elif part["type"] != "WhitespaceSplit" or parts[-1]["type"] != "Metaspace":
            return None
    return _CountingCutter(tokenizer, spelling, str(named or OWN_SPLIT), rules)


class _AskingCutter(Cutter):
    """Takes each token's piece from the library, or from our scanner for a batch that both cut alike."""

    def __init__(self, tokenizer: HuggingFaceTokenizer, spelling: Spelling, named: SplitRule | None) -> None:
        super().__init__(tokenizer, spelling, str(named or OWN_SPLIT), [by_pattern(named)] if named else [])
        self._native = tokenizer.native
        rewrites = tokenizer.config.get("normalizer") or spelling.by_character
        self._trial = PreTokenizerCheck(tokenizer, named) if named and not rewrites else None

    def cut(self, texts: Sequence[str], threads: int | None) -> Cut:
        if self._trial and not self._trial.differing_characters("".join(texts)):
            cut = super().cut(texts, threads)
            if not cut.crossing and cut.spelled.values.tobytes() == "".join(texts).encode():
                return cut
        rows = self._native.encode_batch(texts, add_special_tokens=False)
        offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        values = np.fromiter(chain.from_iterable(row.ids for row in rows), np.uint32, offsets[-1])
        words = np.fromiter(chain.from_iterable(row.word_ids for row in rows), np.int64, offsets[-1])
        ids = Ragged(values, offsets)
        starts = self.walls(ids)
        starts[1:-1] |= words[1:] != words[:-1]
        return Cut(ids, self.spelling.rows.take(values), starts)


class _CountingCutter(Cutter):
    """Cuts by rules, and checks each document against a copy of the tokenizer that makes one id per piece.

    A document that differs is left whole, which can only lower the bound.
    """

    def __init__(
        self, tokenizer: HuggingFaceTokenizer, spelling: Spelling, name: str, rules: list[Rule]
    ) -> None:
        super().__init__(tokenizer, spelling, name, rules)
        library = require("tokenizers", extra="compare", purpose="A Hugging Face tokenizer")
        copy = library.Tokenizer.from_str(orjson.dumps(tokenizer.config).decode())
        copy.truncation = copy.padding = copy.post_processor = copy.decoder = None
        copy.model = library.models.WordLevel({"piece": 0}, unk_token="piece")
        self._counter = copy.compile()

    def cut(self, texts: Sequence[str], threads: int | None) -> Cut:
        cut = super().cut(texts, threads)
        rows = self._counter.encode_batch(texts, add_special_tokens=False, encode_special_tokens=True)
        pieces = np.diff(offsets_of(cut.starts)[cut.ids.offsets])
        opaque = np.diff(offsets_of(self.spelling.opaque[cut.ids.values])[cut.ids.offsets])
        more = pieces - np.fromiter(map(len, rows), np.int64, len(rows))
        differs = (more < 0) | (more > 2 * opaque)  # an unknown token may part a piece in three
        starts = cut.starts & ~np.append(np.repeat(differs, cut.ids.lengths), False) | self.walls(cut.ids)
        return replace(cut, starts=starts, uncut=int(np.count_nonzero(differs)))
