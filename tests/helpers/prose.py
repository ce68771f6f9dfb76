"""A small corpus with more distinct words than a test's vocabulary has room for."""

import hashlib
import random
from pathlib import Path

from compared import write_records

_SYLLABLES = [a + b for a in ("k", "st", "m", "r", "th", "l") for b in ("a", "en", "ö", "i", "ur")]


def prose(documents, seed=0):
    chance = random.Random(0)
    words = ["".join(chance.choices(_SYLLABLES, k=chance.randint(1, 4))) for _ in range(1500)]
    weights = [1 / rank for rank in range(1, len(words) + 1)]
    chance = random.Random(seed)
    return [" ".join(chance.choices(words, weights, k=chance.randint(20, 90))) for _ in range(documents)]


def telugu(documents):
    chance = random.Random(0)
    syllables = [letter + sign for letter in "కగచజటడతదనపబమయరలవస" for sign in ("", "ా", "ి", "ు", "ె")]
    words = ["".join(chance.choices(syllables, k=chance.randint(1, 4))) for _ in range(400)]
    return [" ".join(chance.choices(words, [1 / n for n in range(1, 401)], k=40)) for _ in range(documents)]


def write_texts(path, texts):
    return write_records(path, [{"text": text} for text in texts])


def sides(texts, share):
    """The texts to train on and those held out, by the rule in the docs."""
    held = {t for t in texts if int(hashlib.sha256(t.encode()).hexdigest()[:16], 16) < share * 2**64}
    return [text for text in texts if text not in held], [text for text in texts if text in held]


# Real English that every checkout has.
PROSE = (Path(__file__).parents[2] / "LICENSE").read_text()
