"""The named split rules: their patterns, and what the scanner must know to follow each."""

from dataclasses import dataclass, replace

# The scanner's styles. `words` and `nanochat` differ only in what counts as a letter.
# From PHRASES on, a style is matched a character at a time.
GPT2, NANOCHAT, GPT4, O200K, PHRASES, SENTENCEPIECE = range(6)
STYLE_BITS = 3  # kernels get the style and, above it, the digits in a group

# Threes from the right, as numbers are read. Looking no further than the last digits keeps the time linear.
FROM_RIGHT, ALIGNED_DIGITS = 4, 33

# The kind of a character is a set of these bits. A letter whose case does not matter has both case bits.
# A MARK is OTHER too, but it continues a run of letters.
UPPER, LOWER, NUMBER, SPACE, NEWLINE, OTHER, MARK = 1, 2, 4, 8, 16, 32, 64
LETTER = UPPER | LOWER


@dataclass(frozen=True)
class Named:
    pattern: str
    style: int
    kinds: dict[str, int]  # by class; a character in no class is OTHER
    digits: int = 0  # in a group; 0 where a number is one piece, or is cut in a way of the rule's own
    nfc: bool = False  # whether text is put in Unicode's normal form C before it is cut


_PLAIN = {"L": LETTER, "N": NUMBER, "whitespace": SPACE}
_CASED = {"Lu": UPPER, "Lt": UPPER, "Ll": LOWER, "Lm": LETTER, "Lo": LETTER, "M": LETTER | OTHER}

_PREFIX = r"[^\r\n\p{L}\p{N}]?"
_UPPER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]"
_LOWER = r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
_SUFFIX = r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"

NAMED = {
    "words": Named(
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{M}\p{N}]?+[\p{L}\p{M}]+|\p{N}{1,2}"
        r"| ?[^\s\p{L}\p{M}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        NANOCHAT,
        _PLAIN | {"M": LETTER},
        2,
    ),
    "nanochat": Named(
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        NANOCHAT,
        _PLAIN,
        2,
    ),
    "gpt2": Named(
        r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+", GPT2, _PLAIN
    ),
    "gpt4": Named(
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
        GPT4,
        _PLAIN,
        3,
    ),
    "o200k": Named(
        f"{_PREFIX}{_UPPER}*{_LOWER}+{_SUFFIX}|{_PREFIX}{_UPPER}+{_LOWER}*{_SUFFIX}"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        O200K,
        _PLAIN | _CASED,  # the cased classes come later, and so refine L
        3,
    ),
    # Other runtimes know this pattern by its spelling, and with single digits it is Qwen2's.
    "llama3": Named(
        r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
        r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        NANOCHAT,
        _PLAIN,
        3,
    ),
}
DEFAULT = "words"

# The split of a phrase tokenizer: pieces end only at line breaks and digits.
PHRASE_RULE = "phrases"
_LINES = Named(
    r"[^\r\n\p{N}]+(?:\s*[\r\n])?|\s*[\r\n]|\p{N}{1,2}", PHRASES, {"N": NUMBER, "whitespace": SPACE}, 2
)

GROUPINGS = {"1": 1, "2": 2, "3": 3, "3-right": FROM_RIGHT}
_GROUPS = {
    1: r"\p{N}",
    2: r"\p{N}{1,2}",
    3: r"\p{N}{1,3}",
    FROM_RIGHT: r"\p{N}{1,3}(?=(?:\p{N}{3}){0,10}(?!\p{N}))|\p{N}{1,3}",
}


def grouped(name: str, grouping: str) -> str:
    """The name of a rule that is like this one, but for how it groups digits."""
    base = name.partition(":")[0]
    return base if RULES[base].digits == GROUPINGS[grouping] else f"{base}:digits={grouping}"


def _regrouped(named: Named, digits: int) -> Named:
    old = _GROUPS[named.digits]
    return replace(
        named, pattern=named.pattern.replace(f"{old}+", old).replace(old, _GROUPS[digits]), digits=digits
    )


# GPT-2's split, with every mark taken for a letter.
_MARKS = Named(
    NAMED["gpt2"].pattern.replace(r"\p{L}\p{N}", r"\p{L}\p{M}\p{N}").replace(r"?\p{L}+", r"?[\p{L}\p{M}]+"),
    GPT2,
    _PLAIN | {"M": LETTER},
)

# SmolLM2 cuts digits out, and then runs GPT-2's pattern. To that, the place before a digit is an end.
_SMOLLM2 = Named(
    r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+", GPT2, _PLAIN, 1
)
# SentencePiece encodes without a split, but its trainer keeps letters, digits and punctuation apart. Whether
# this rule cuts between two characters depends on those two alone.
_SENTENCEPIECE = Named(
    r" *[\p{L}\p{M}]+| *[^ \p{L}\p{M}\p{N}]+| +|\p{N}",
    SENTENCEPIECE,
    {"L": LETTER, "M": LETTER, "N": NUMBER},
    1,
)


def keeping_marks(pattern: str) -> str:
    """The pattern, with a run of letters going on through marks. Those of emoji are cut as before."""
    return pattern.replace(r"\p{L}+", r"\p{L}[\p{L}\p{M}]*")


RULES = NAMED | {PHRASE_RULE: _LINES, "gpt2:marks": _MARKS}
RULES |= {
    grouped(name, grouping): _regrouped(named, digits)
    for name, named in RULES.items()
    for grouping, digits in GROUPINGS.items()
    if named.digits not in (0, digits)
}
GROUPING_RULES = frozenset(name for name, named in RULES.items() if named.digits)  # that --digits can change
RULES |= {"smollm2": _SMOLLM2, "sentencepiece": _SENTENCEPIECE}

# Those of other runtimes. SuperBPE's cuts only around numbers, and before the threes
# that end a run of ASCII digits. Looking no further than so many of those keeps the time linear.
SUPERBPE, SUPERBPE_GROUPS = "superbpe", 333
RULES["qwen2"] = replace(RULES["llama3:digits=1"], nfc=True)
RULES["qwen35"] = Named(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}"
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+",
    NANOCHAT,
    _PLAIN | {"M": LETTER},
    1,
    nfc=True,
)
RULES["gpt2:bytelevel"] = NAMED["gpt2"]  # exported as Hugging Face's ByteLevel, with its Unicode tables
RULES[SUPERBPE] = Named(
    rf"\P{{N}}+|\p{{N}}(?:(?!(?:[0-9]{{3}}){{1,{SUPERBPE_GROUPS}}}(?![0-9]))\p{{N}})*", PHRASES, {"N": NUMBER}
)

RULES |= {
    f"{name}:letter-marks": replace(
        named, pattern=keeping_marks(named.pattern), kinds=named.kinds | {"M": OTHER | MARK}
    )
    for name, named in RULES.items()
    if "L" in named.kinds and "M" not in named.kinds
}
