"""The step `quality`: the Gopher, C4 and FineWeb heuristic filters, and a score made from them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import IntFlag, auto

import numpy as np

from fewtok.curation.code_detection import layout_of
from fewtok.curation.language_id import UNKNOWN
from fewtok.curation.step import Account, Finding, Judge, Listing, Page, Removal, Share, Step
from fewtok.curation.text_stats import Count, statistics
from fewtok.runtime.arrays import Array
from fewtok.runtime.validation import check_known


class Trait(IntFlag):
    """Properties of a text. A rule applies only to texts that have all those that it `needs`."""

    ANY = 0
    PROSE = auto()
    RUNNING = auto()  # prose in which a line is a paragraph, as in text from web pages
    SPACED = auto()  # in a script with spaces between words
    ENGLISH = auto()
    ENGLISH_OR_UNKNOWN = auto()
    CHOPPY = auto()  # a third of it is in short lines, which an article that ends with a list is not


@dataclass(frozen=True)
class Rule:
    """A text fails if `part` / `whole` lies beyond `limit`, seen from `ideal`."""

    name: str
    family: str
    group: str  # of the rules that see one fault, the score counts only the closest
    needs: Trait
    part: tuple[int, ...]  # columns of the statistics, which are summed
    whole: int | None
    limit: float
    ideal: float = 0
    default: bool = True

    @property
    def is_minimum(self) -> bool:
        return self.name in _MINIMA

    def measure(self, counts: Array) -> Array:
        part = counts[:, self.part].sum(axis=1)
        return part if self.whole is None else part / np.maximum(counts[:, self.whole], 1)


_C, _PROSE, _RUNNING = Count, Trait.PROSE, Trait.RUNNING
_SPACED, _ENGLISH, _WEB = Trait.SPACED, Trait.ENGLISH, Trait.RUNNING | Trait.ENGLISH_OR_UNKNOWN
_LENGTH = (_C.REAL_WORDS, _C.UNSPACED_LETTERS)
_LETTERS = (_C.REAL_WORD_CHARACTERS,)


def _gopher_repeats(name: str, needs: Trait, part: int, whole: int, limit: float) -> Rule:
    return Rule(name, "gopher", "repeats", needs, (part,), whole, limit)


RULES: Sequence[Rule] = (
    Rule("too-few-words", "gopher", "length", _PROSE, _LENGTH, None, 50, ideal=400),
    Rule("too-many-words", "gopher", "length", _PROSE, (_C.REAL_WORDS,), None, 100_000, default=False),
    Rule("short-words", "gopher", "words", _ENGLISH, _LETTERS, _C.REAL_WORDS, 3, ideal=4.5),
    Rule("long-words", "gopher", "words", _ENGLISH, _LETTERS, _C.REAL_WORDS, 10, ideal=5.5),
    Rule("few-stop-words", "gopher", "words", _ENGLISH, (_C.STOP_WORDS,), None, 2, ideal=7),
    Rule("few-letter-words", "gopher", "symbols", _SPACED, (_C.LETTER_WORDS,), _C.WORDS, 0.8, ideal=1),
    Rule("hashes", "gopher", "symbols", _RUNNING, (_C.HASHES,), _C.WORDS, 0.1),
    Rule("ellipses", "gopher", "symbols", _SPACED, (_C.ELLIPSES,), _C.WORDS, 0.1),
    Rule("bullet-lines", "gopher", "lines", _WEB, (_C.BULLET_LINES,), _C.LINES, 0.9),
    Rule("ellipsis-lines", "gopher", "lines", _WEB, (_C.ELLIPSIS_LINES,), _C.LINES, 0.3),
    _gopher_repeats("repeated-paragraphs", _RUNNING, _C.REPEATED_PARAGRAPHS, _C.PARAGRAPHS, 0.3),
    _gopher_repeats(
        "repeated-paragraph-text", _RUNNING, _C.REPEATED_PARAGRAPH_CHARACTERS, _C.CHARACTERS, 0.2
    ),
    _gopher_repeats("repeated-lines", _RUNNING, _C.REPEATED_LINES, _C.LINES, 0.3),
    _gopher_repeats("repeated-line-text", _RUNNING, _C.REPEATED_LINE_CHARACTERS, _C.CHARACTERS, 0.2),
    *(
        _gopher_repeats(f"top-{n}-gram", _PROSE, _C.GRAMS + n - 2, _C.CHARACTERS, limit)
        for n, limit in enumerate((0.2, 0.18, 0.16), 2)
    ),
    *(
        _gopher_repeats(f"repeated-{n}-grams", _RUNNING, _C.GRAMS + n - 2, _C.CHARACTERS, limit)
        for n, limit in enumerate((0.15, 0.14, 0.13, 0.12, 0.11, 0.1), 5)
    ),
    Rule("lorem-ipsum", "c4", "symbols", _PROSE, (_C.LOREM_IPSUM,), None, 0),
    Rule("curly-bracket", "c4", "symbols", _RUNNING | _ENGLISH, (_C.BRACES,), None, 0, default=False),
    Rule("too-few-sentences", "c4", "length", _RUNNING | _ENGLISH, (_C.SENTENCES,), None, 3, ideal=12),
    Rule("unpunctuated-lines", "fineweb", "lines", _WEB | _SPACED, (_C.STOPPED_LINES,), _C.LINES, 0.12, 0.8),
    Rule("short-lines", "fineweb", "lines", _WEB | _SPACED | Trait.CHOPPY, (_C.SHORT_LINES,), _C.LINES, 0.67),
    Rule("boilerplate-lines", "fineweb", "repeats", _WEB, (_C.REPEATED_LINE_CHARACTERS,), _C.CHARACTERS, 0.1),
    Rule("list-like", "fineweb", "lines", _RUNNING | _SPACED, (_C.LINES,), _C.WORDS, 0.3),
    # Code and manuals repeat themselves for good reasons, so Gopher's limits do not suit them. This one does.
    Rule("mostly-repeats", "fewtok", "repeats", Trait.ANY, (_C.GRAMS + 8,), _C.CHARACTERS, 0.5),
)
FAMILIES = tuple(dict.fromkeys(rule.family for rule in RULES))
_MINIMA = frozenset(rule.name for rule in RULES if rule.ideal > rule.limit)


def apply_rules(rules: Sequence[Rule], counts: Array, traits: Array) -> tuple[Array, Array, Array]:
    """For each rule and text, its value and whether it fails; and for each text, a score from 0 to 1.

    A text's closeness to a rule runs from 0 at the ideal to 1 at the limit. The score is the product, over
    the groups, of 1 - closeness^2 / 2 for the group's closest rule.
    """
    values = np.zeros((len(rules), len(counts)))
    fails = np.zeros(values.shape, bool)
    closest: dict[str, Array] = {}
    for number, rule in enumerate(rules):
        suited = traits & int(rule.needs) == int(rule.needs)
        values[number] = value = rule.measure(counts)
        side = -1 if rule.is_minimum else 1
        fails[number] = suited & (side * value > side * rule.limit)
        if rule.default and (span := side * (rule.limit - rule.ideal)) > 0:
            closeness = suited * (side * (value - rule.ideal) / span).clip(0, 1)
            closest[rule.group] = np.maximum(closest.get(rule.group, 0), closeness)
    scores = np.ones(len(counts))
    for closeness in closest.values():
        scores *= 1 - closeness**2 / 2
    return values, fails, scores


JUDGED_CHARACTERS = 1 << 22  # of a longer document, the start stands for the whole

_TRAITS = {
    "code": Trait.ANY,
    "laid-out": Trait.PROSE,
    "running": Trait.PROSE | Trait.RUNNING,
}


@dataclass(frozen=True)
class QualityOptions:
    families: tuple[str, ...] = FAMILIES
    off: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    limits: Mapping[str, float] = field(default_factory=dict)
    min_score: Share = 0.0
    remove: bool = True  # False only scores

    def __post_init__(self) -> None:
        for family in self.families:
            check_known(family, FAMILIES, "family of rules")
        for name in (*self.off, *self.on, *self.limits):
            check_known(name, [rule.name for rule in RULES], "rule")


class Quality(Step[QualityOptions]):
    name = "quality"
    description = (
        "The Gopher, C4 and FineWeb rules, each applied only to the languages and kinds of text that it "
        "suits. A document counts under the first rule that it fails."
    )
    options_type = QualityOptions

    def __init__(self, options: QualityOptions) -> None:
        super().__init__(options)
        self.rules = [
            replace(rule, limit=options.limits.get(rule.name, rule.limit))
            for rule in RULES
            if rule.name not in options.off
            and (
                rule.name in (*options.on, *options.limits)
                or (rule.default and rule.family in options.families)
            )
        ]

    def examine(self, pages: Sequence[Page]) -> Iterator[Finding]:
        counts = statistics([page.text[:JUDGED_CHARACTERS] for page in pages])
        kinds = [_kind(page) for page in pages]
        values, fails, scores = apply_rules(self.rules, counts, _traits(pages, kinds, counts))
        failing = (fails.sum(axis=0) * self.options.remove).tolist()
        for at, (page, score) in enumerate(zip(pages, scores.round(3).tolist(), strict=True)):
            removal = None
            if failing[at]:
                first = int(fails[:, at].argmax())
                rule, value = self.rules[first], round(float(values[first, at]), 4)
                removal = Removal(rule.name, {"value": value, "limit": rule.limit, "family": rule.family})
            elif score < self.options.min_score:
                removal = Removal("low-score", {"value": score, "limit": self.options.min_score})
            name = "fewtok_quality" if "quality" in page.fields else "quality"
            yield Finding(removal, counts={kinds[at]: 1}, fields={name: score}, data=score)

    def judge(self) -> Judge:
        return _QualityJudge()


def _kind(page: Page) -> str:
    return "code" if page.kind == "code" else "laid-out" if layout_of(page.text).is_laid_out else "running"


def _traits(pages: Sequence[Page], kinds: Sequence[str], counts: Array) -> Array:
    traits = np.array([int(_TRAITS[kind]) for kind in kinds])
    languages = np.array([page.language for page in pages])
    prose = traits != 0
    spaced = 10 * counts[:, Count.UNSPACED_LETTERS] <= counts[:, Count.LETTERS]
    english = spaced & (languages == "en")
    traits[prose & spaced] |= int(Trait.SPACED)
    traits[prose & english] |= int(Trait.ENGLISH)
    traits[prose & (english | (languages == UNKNOWN))] |= int(Trait.ENGLISH_OR_UNKNOWN)
    traits[3 * counts[:, Count.SHORT_LINE_CHARACTERS] >= counts[:, Count.CHARACTERS]] |= int(Trait.CHOPPY)
    return traits


class _QualityJudge(Judge):
    def __init__(self) -> None:
        super().__init__()
        self.tenths = [0] * 10

    def decide(self, pages: Sequence[Page], findings: Sequence[Finding | None]) -> Sequence[Removal | None]:
        for finding in findings:
            if finding and not finding.removal:
                self.tenths[min(int(finding.data * 10), 9)] += 1
        return super().decide(pages, findings)

    def account(self) -> Account:
        kinds = {kind: self.counts[kind] for kind in _TRAITS}
        rows = [
            (f"{at / 10:.1f} to {(at + 1) / 10:.1f}", count) for at, count in enumerate(self.tenths) if count
        ]
        return Account(
            {"kinds": kinds, "scores_by_tenth": self.tenths},
            f"Judged {kinds['running']:,} as running prose, {kinds['laid-out']:,} as laid-out text "
            f"and {kinds['code']:,} as code.",
            [Listing("Scores of the documents that passed", ("Score", "Documents"), rows[::-1])],
        )
