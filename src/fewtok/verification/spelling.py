"""Any tokenizer's tokens as strings of symbols, which is what a bound speaks of.

Text is held as bytes, with three values that UTF-8 never uses standing for what is not text.
"""

from dataclasses import dataclass

import numpy as np

from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, stages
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
