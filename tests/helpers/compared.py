"""Tokenizers and corpora for the tests of comparisons."""

import json
import random

import numpy as np
from small_tokenizers import BYTES

from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer.backends import AnyTokenizer, Kind, Vocabulary
from fewtok.tokenizer.backends.base import join_ids

WORDS = ["the", "ok", "then", "köln", "世界", "🦉", "1984", "42", "2001", "\n    x", "\n", "a,b", "other"]


class Greedy(AnyTokenizer):
    """Longest match over the bytes and some tokens. `prepare` stands for a normaliser, and may raise."""

    library = "greedy"

    def __init__(self, name, *learned, prepare=lambda text: text):
        self.name, self.prepare = name, prepare
        self.tokens = BYTES + [token.encode() if isinstance(token, str) else token for token in learned]
        self.ids = {token: number for number, token in enumerate(self.tokens)}
        self.longest = max(map(len, self.tokens))
        special = len(self.tokens)
        self.vocabulary = Vocabulary.of(dict(enumerate([*self.tokens, b"<end>"])), {special: Kind.SPECIAL})

    def encode(self, text):
        data, ids, at = self.prepare(text).encode(), [], 0
        while at < len(data):
            token = next(t for n in range(self.longest, 0, -1) if (t := data[at : at + n]) in self.ids)
            ids.append(self.ids[token])
            at += len(token)
        return ids

    def encode_batch(self, texts, threads=None):
        return join_ids([np.array(self.encode(text), np.uint32) for text in texts])

    def decode(self, ids):
        return b"".join(self.tokens[i] for i in ids).decode(errors="replace")


def plain():
    return Greedy("plain")


def learned(name="learned", **options):
    return Greedy(name, " the", " ok", "the", "19", "84", "200", "世界", "\n   ", "never", **options)


def sentences(count, seed=0):
    chance = random.Random(seed)
    return [" ".join(chance.choices(WORDS, k=chance.randint(3, 30))) + f" #{i}" for i in range(count)]


def translations(languages, segments=60):
    """Language n says each sentence n + 1 times over, so it costs n + 1 times the bytes."""
    return [
        {"lang": language, "id": i, "text": text * (n + 1)}
        for n, language in enumerate(languages)
        for i, text in enumerate(sentences(segments))
    ]


def write_records(path, records):
    path.write_text("".join(json.dumps(record) + "\n" for record in records))
    return path


def id_rows(rows):
    return join_ids([np.array(row, np.uint32) for row in rows])


def utf8_rows(texts):
    return Ragged.of_bytes(text.encode() for text in texts)


class PanicException(BaseException):
    """As a Rust library raises it."""


def failing_on(word, error):
    def prepare(text):
        if word in text:
            raise error("stack overflow")
        return text

    return Greedy("fragile", prepare=prepare)
