"""A model's input and output units: bytes, characters, whole words or a tokenizer's tokens."""

import hashlib
from abc import ABC, abstractmethod

import numpy as np

from fewtok.learn.models.text_segmentation import Cut, cut_characters, cut_words, hash_rows
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.tokenizer.backends import AnyTokenizer

MAX_CHARACTERS = 8_192
MAX_VOCABULARY_WORD_BYTES = 48


class Units(ABC):
    spellings: Ragged  # the bytes of each id

    def __len__(self) -> int:
        return len(self.spellings)

    @abstractmethod
    def encode(self, texts: Ragged) -> Ragged:
        """A row of ids for each row of bytes."""

    def spell(self, ids: Array) -> bytes:
        return self.spellings.take(ids).values.tobytes()

    def is_lossless(self, texts: Ragged) -> bool:
        """Whether the ids determine the texts. If not, a model is never charged for what was dropped."""
        return True

    def digest(self, texts: Ragged) -> str:
        """A hash of the units' spellings, and of the ids that they give `texts`."""
        arrays = self.spellings.values, self.spellings.offsets, self.encode(texts).values
        return hashlib.sha256(b"".join(array.tobytes() for array in arrays)).hexdigest()


class Bytes(Units):
    spellings = Ragged(np.arange(256, dtype=np.uint8), np.arange(257))

    def encode(self, texts: Ragged) -> Ragged:
        return texts


class _WithFallback(Units):
    """A vocabulary of `entries`. Any other part of a text falls back to the `smaller` units."""

    def __init__(self, entries: Ragged, smaller: Units) -> None:
        self.entries, self.smaller = entries, smaller
        self.spellings = Ragged.of_bytes(smaller.spellings.to_bytes() + entries.to_bytes())
        keys = hash_rows(entries)
        self._order = np.argsort(keys)
        self._keys = keys[self._order]

    @staticmethod
    @abstractmethod
    def cut(texts: Ragged) -> Cut: ...

    @classmethod
    def _commonest(cls, texts: Ragged, smaller: Units, count: int) -> Ragged:
        """The `count` most frequent parts that occur twice or more and take several smaller units."""
        parts = cls.cut(texts).parts
        rows = np.flatnonzero(smaller.encode(parts).lengths > 1)
        _, firsts, counts = np.unique(hash_rows(parts)[rows], return_index=True, return_counts=True)
        best = np.argsort(-counts, kind="stable")[:count]
        return parts.take(rows[firsts[best[counts[best] > 1]]])

    def encode(self, texts: Ragged) -> Ragged:
        if not len(self.entries):
            return self.smaller.encode(texts)
        parts, firsts = self.cut(texts)
        keys = hash_rows(parts)
        places = np.searchsorted(self._keys, keys) % len(self._keys)
        listed = self._keys[places] == keys
        spelled = self.smaller.encode(parts)
        ids, kept = spelled.values.astype(np.int64), np.repeat(~listed, spelled.lengths)
        starts = spelled.offsets[:-1][listed]
        ids[starts], kept[starts] = len(self.smaller) + self._order[places[listed]], True
        return Ragged(ids[kept], offsets_of(np.where(listed, 1, spelled.lengths))[firsts])


class Characters(_WithFallback):
    def __init__(self, entries: Ragged) -> None:
        super().__init__(entries, Bytes())

    @classmethod
    def seen_in(cls, texts: Ragged) -> "Characters":
        return cls(cls._commonest(texts, Bytes(), MAX_CHARACTERS))

    @staticmethod
    def cut(texts: Ragged) -> Cut:
        return cut_characters(texts)


class WholeWords(_WithFallback):
    @classmethod
    def seen_in(cls, texts: Ragged, size: int) -> "WholeWords":
        characters = Characters.seen_in(texts)
        return cls(cls._commonest(texts, characters, max(0, size - len(characters))), characters)

    @staticmethod
    def cut(texts: Ragged) -> Cut:
        return cut_words(texts, MAX_VOCABULARY_WORD_BYTES, at_punctuation=True)


class Tokens(Units):
    def __init__(self, tokenizer: AnyTokenizer) -> None:
        self.tokenizer, self.spellings = tokenizer, tokenizer.vocabulary.tokens

    def encode(self, texts: Ragged) -> Ragged:
        return self.tokenizer.encode_checked(texts, 1)

    def is_lossless(self, texts: Ragged) -> bool:
        ids = self.encode(texts)
        # SentencePiece spells a space before every text, which its decoder takes off again.
        return all(
            self.spell(ids[row]) == text or self.tokenizer.decode(ids[row]).encode() == text
            for row, text in enumerate(texts.to_bytes())
        )
