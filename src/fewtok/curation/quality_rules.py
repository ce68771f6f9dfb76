"""The quality rules: those of Gopher, C4 and FineWeb, our own for prose and code, and a score from them."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum, IntFlag, auto

import numpy as np

from fewtok.curation.text_stats import COLUMNS, Count
from fewtok.runtime.arrays import Array


class Trait(IntFlag):
    """Properties of a text. A rule applies only to texts that have all those that it `needs`."""

    ANY = 0
    CODE = auto()
    PROSE = auto()
    RUNNING = auto()  # prose in which a line is a paragraph, as in text from web pages
    SPACED = auto()  # in a script with spaces between words
    ENGLISH = auto()
    ENGLISH_OR_UNKNOWN = auto()
    CHOPPY = auto()  # a third of it is in short lines, which an article that ends with a list is not
    SIZEABLE = auto()  # MIN_WORDS or more
    LONG = auto()  # LONG_WORDS or more


MIN_WORDS, LONG_WORDS = 25, 75
STRICT = 2  # as `min_prose`, it spares no text


class Packing(IntEnum):
    """The columns that follow those of `statistics`: a generator's notice, and then `packed_bytes`."""

    MARKED = COLUMNS
    BYTES = auto()
    ENCODED = auto()
    MINIFIED = auto()


@dataclass(frozen=True)
class Rule:
    """A text fails if `part` / `whole` lies beyond `limit`, seen from `ideal`.

    The published limits remove about as much sound text as junk (experiments/curation_labels). So a text is
    spared if a share `min_prose` of it is in sentences, unless it lies beyond `outer` too.
    """

    name: str
    family: str
    group: str  # of the rules that see one fault, the score counts only the closest
    needs: Trait
    part: tuple[int, ...]  # columns of the statistics, which are summed
    whole: tuple[int, ...]  # none for a plain count
    limit: float
    outer: float | None = None
    min_prose: float = 0.42
    ideal: float = 0
    default: bool = True

    @property
    def is_minimum(self) -> bool:
        return self.name in _MINIMA

    def measure(self, counts: Array) -> Array:
        return counts[:, self.part].sum(axis=1) / np.maximum(counts[:, self.whole].sum(axis=1), 1)


_C, _P, _PROSE, _RUNNING = Count, Packing, Trait.PROSE, Trait.RUNNING
_SPACED, _ENGLISH, _WEB = Trait.SPACED, Trait.ENGLISH, Trait.RUNNING | Trait.ENGLISH_OR_UNKNOWN
_LENGTH, _LETTERS = (_C.REAL_WORDS, _C.UNSPACED_LETTERS), (_C.REAL_WORD_CHARACTERS,)
_WORDS, _REAL_WORDS, _LINES, _CHARACTERS = (_C.WORDS,), (_C.REAL_WORDS,), (_C.LINES,), (_C.CHARACTERS,)


def _gopher_repeats(name: str, part: int, whole: int, limit: float) -> Rule:
    return Rule(name, "gopher", "repeats", _RUNNING, (part,), (whole,), limit)


def _own(
    name: str,
    group: str,
    needs: Trait,
    part: tuple[int, ...],
    whole: tuple[int, ...],
    limit: float,
    ideal: float = 0,
) -> Rule:
    return Rule(name, "fewtok", group, needs, part, whole, limit, min_prose=STRICT, ideal=ideal)


_PASSAGES = (_C.PROSE_CHARACTERS, _C.OTHER_CHARACTERS)
_LITTLE_PROSE = _own("little-prose", "prose", _PROSE | Trait.SIZEABLE, _PASSAGES[:1], _PASSAGES, 0.25, 1)

RULES: Sequence[Rule] = (
    _own("minified", "packing", Trait.ANY, (_P.MINIFIED,), (_P.BYTES,), 0.5),
    _own("encoded-data", "packing", Trait.ANY, (_P.ENCODED,), (_P.BYTES,), 0.5),
    _own("generated", "packing", Trait.CODE, (_P.MARKED,), (), 0.5),
    Rule("too-few-words", "gopher", "length", _PROSE, _LENGTH, (), 50, MIN_WORDS, 0.85, ideal=400),
    Rule("too-many-words", "gopher", "length", _PROSE, _REAL_WORDS, (), 100_000, default=False),
    Rule("short-words", "gopher", "words", _ENGLISH, _LETTERS, _REAL_WORDS, 3, 2, ideal=4.5),
    Rule("long-words", "gopher", "words", _ENGLISH, _LETTERS, _REAL_WORDS, 10, 20, ideal=5.5),
    Rule("few-stop-words", "gopher", "words", _ENGLISH, (_C.STOP_WORDS,), (), 2, ideal=7),
    Rule("few-letter-words", "gopher", "symbols", _SPACED, (_C.LETTER_WORDS,), _WORDS, 0.8, ideal=1),
    Rule("hashes", "gopher", "symbols", _RUNNING | _SPACED, (_C.HASHES,), _WORDS, 0.1, 0.4),
    Rule("ellipses", "gopher", "symbols", _SPACED, (_C.ELLIPSES,), _WORDS, 0.1, 0.4),
    Rule("bullet-lines", "gopher", "lines", _WEB, (_C.BULLET_LINES,), _LINES, 0.9),
    Rule("ellipsis-lines", "gopher", "lines", _WEB, (_C.ELLIPSIS_LINES,), _LINES, 0.3),
    _gopher_repeats("repeated-paragraphs", _C.REPEATED_PARAGRAPHS, _C.PARAGRAPHS, 0.3),
    _gopher_repeats("repeated-paragraph-text", _C.REPEATED_PARAGRAPH_CHARACTERS, _C.CHARACTERS, 0.2),
    _gopher_repeats("repeated-lines", _C.REPEATED_LINES, _C.LINES, 0.3),
    _gopher_repeats("repeated-line-text", _C.REPEATED_LINE_CHARACTERS, _C.CHARACTERS, 0.2),
    *(
        Rule(f"top-{n}-gram", "gopher", "repeats", _SPACED, (_C.GRAMS + n - 2,), _CHARACTERS, limit, 0.4)
        for n, limit in enumerate((0.2, 0.18, 0.16), 2)
    ),
    *(
        _gopher_repeats(f"repeated-{n}-grams", _C.GRAMS + n - 2, _C.CHARACTERS, limit)
        for n, limit in enumerate((0.15, 0.14, 0.13, 0.12, 0.11, 0.1), 5)
    ),
    Rule("lorem-ipsum", "c4", "symbols", _PROSE, (_C.LOREM_IPSUM,), (), 0, min_prose=STRICT),
    Rule("curly-bracket", "c4", "symbols", _RUNNING | _ENGLISH, (_C.BRACES,), (), 0, default=False),
    Rule("too-few-sentences", "c4", "length", _RUNNING | _ENGLISH, (_C.SENTENCES,), (), 3, ideal=12),
    Rule(
        "unpunctuated-lines", "fineweb", "lines", _WEB | _SPACED, (_C.STOPPED_LINES,), _LINES, 0.12, ideal=0.8
    ),
    Rule("short-lines", "fineweb", "lines", _WEB | _SPACED | Trait.CHOPPY, (_C.SHORT_LINES,), _LINES, 0.67),
    Rule("boilerplate-lines", "fineweb", "repeats", _WEB, (_C.REPEATED_LINE_CHARACTERS,), _CHARACTERS, 0.1),
    Rule("list-like", "fineweb", "lines", _RUNNING | _SPACED, _LINES, _WORDS, 0.3),
    # Code and manuals repeat themselves for good reasons, so Gopher's limits do not suit them. This one does.
    _own("mostly-repeats", "repeats", Trait.ANY, (_C.GRAMS + 8,), _CHARACTERS, 0.5),
    _LITTLE_PROSE,
    _own(
        "keywords",
        "words",
        _RUNNING | _ENGLISH | Trait.LONG,
        (_C.STOP_WORD_USES,),
        (_C.PLAIN_WORDS,),
        0.06,
        ideal=0.12,
    ),
)
FAMILIES = ("gopher", "c4", "fineweb", "fewtok")
_MINIMA = frozenset(rule.name for rule in RULES if rule.ideal > rule.limit)


def apply_rules(rules: Sequence[Rule], counts: Array, traits: Array) -> tuple[Array, Array, Array]:
    """For each rule and text, its value and whether it fails; and for each text, a score from 0 to 1.

    A text's closeness to a rule runs from 0 at the ideal to 1 at the limit. The score is the product, over
    the groups, of 1 - closeness^2 / 2 for the group's closest rule.
    """
    values = np.zeros((len(rules), len(counts)))
    fails = np.zeros(values.shape, bool)
    prose = _LITTLE_PROSE.measure(counts)
    closest: dict[str, Array] = {}
    for number, rule in enumerate(rules):
        suited = traits & int(rule.needs) == int(rule.needs)
        values[number] = value = rule.measure(counts)
        side = -1 if rule.is_minimum else 1
        fails[number] = suited & (side * value > side * rule.limit) & (prose < rule.min_prose)
        if rule.outer is not None:
            fails[number] |= suited & (side * value > side * rule.outer)
        if rule.default and (span := side * (rule.limit - rule.ideal)) > 0:
            closeness = suited * (side * (value - rule.ideal) / span).clip(0, 1)
            closest[rule.group] = np.maximum(closest.get(rule.group, 0), closeness)
    scores = np.ones(len(counts))
    for closeness in closest.values():
        scores *= 1 - closeness**2 / 2
    return values, fails, scores
