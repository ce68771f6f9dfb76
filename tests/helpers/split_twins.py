"""What the split rules must equal, and text that is hard on them."""

import functools
import random

import regex

from fewtok.split import SplitRule
from fewtok.split.patterns import NAMED, RULES
from fewtok.split.unicode import installed_classes

NAMES = tuple(NAMED)

# One or more of every kind of character that a rule tells apart, in every byte length.
CHARACTERS = [
    *"aAsStTlLvVeErRdm'''   \t\n\n\r/!.1234\0\x1c\x0b",
    *"ſKéÉǅʰ中\u0301\u093e\U000e0100٣²𝟙\xa0\x85\u3000\u2028’¿🦉𝐀𝐚",
    *("'ll", "'re", "'s", "'ſ", " " * 9, "the ", "\r\n"),
]
BROKEN = [b"\xff", b"\xc5", b"\xbf", b"\xe4\xb8", b"\xf0\x9f\xa6", b"\xed\xa0\x80", b"\xf4\x90\x80\x80"]
BROKEN += [b"\xc1\x81", b"\xe0\x81\x81", b"\xf0\x80\x81\x81", b"\xf8\x90\x80\x80"]


@functools.cache
def installed_rule(name):
    """A named rule with the classes of the installed `regex`, whatever its version of Unicode."""
    named = RULES[name]
    return SplitRule(name, named.pattern, {key: installed_classes()[key] for key in named.kinds})


def slow_pieces(pattern, data):
    text = data.decode(errors="surrogateescape")
    return [piece.encode(errors="surrogateescape") for piece in regex.findall(pattern, text)]


def awkward_documents(count, seed=0, longest=120):
    """Each mixes a few kinds of character, so that runs and rare neighbours are common."""
    generator = random.Random(seed)
    parts = [character.encode() for character in CHARACTERS] + BROKEN
    for _ in range(count):
        few = generator.sample(parts, generator.randint(1, 12))
        yield b"".join(generator.choices(few, k=generator.randint(0, generator.choice([8, longest]))))
