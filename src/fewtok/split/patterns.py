"""The named split rules: their patterns, and what the scanner must know to follow each."""

from dataclasses import dataclass

# The scanner's styles. `words` and `nanochat` differ only in what counts as a letter.
GPT2, NANOCHAT, GPT4, O200K = range(4)

# The kind of a character is a set of these bits. A letter whose case does not matter has both case bits.
UPPER, LOWER, NUMBER, SPACE, NEWLINE, OTHER = 1, 2, 4, 8, 16, 32
LETTER = UPPER | LOWER


@dataclass(frozen=True)
class Named:
    pattern: str
    style: int
    kinds: dict[str, int]  # by class; a character in no class is OTHER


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
    ),
    "nanochat": Named(
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}+|\p{N}{1,2}"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*|\s*[\r\n]|\s+(?!\S)|\s+",
        NANOCHAT,
        _PLAIN,
    ),
    "gpt2": Named(
        r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+", GPT2, _PLAIN
    ),
    "gpt4": Named(
        r"'(?i:[sdmt]|ll|ve|re)|[^\r\n\p{L}\p{N}]?+\p{L}++|\p{N}{1,3}+"
        r"| ?[^\s\p{L}\p{N}]++[\r\n]*+|\s++$|\s*[\r\n]|\s+(?!\S)|\s",
        GPT4,
        _PLAIN,
    ),
    "o200k": Named(
        f"{_PREFIX}{_UPPER}*{_LOWER}+{_SUFFIX}|{_PREFIX}{_UPPER}+{_LOWER}*{_SUFFIX}"
        r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+",
        O200K,
        _PLAIN | _CASED,  # the cased classes come later, and so refine L
    ),
}
DEFAULT = "words"
