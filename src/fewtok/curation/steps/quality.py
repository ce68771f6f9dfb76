"""The step `quality`: finding which rules suit each document, and removing it if it fails one."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from fewtok.curation.generated_code import is_marked_generated, packed_bytes
from fewtok.curation.language_id import UNKNOWN
from fewtok.curation.quality_rules import (
    FAMILIES,
    LONG_WORDS,
    MIN_WORDS,
    RULES,
    STRICT,
    Packing,
    Trait,
    apply_rules,
)
from fewtok.curation.step import Account, Finding, Judge, Listing, Page, Removal, Share, Step
from fewtok.curation.text_stats import COLUMNS, Count, statistics
from fewtok.runtime.arrays import Array
from fewtok.runtime.validation import check_known

JUDGED_CHARACTERS = 1 << 22  # of a longer document, the start stands for the whole

_TRAITS = {
    "code": Trait.CODE,
    "laid-out": Trait.PROSE,
    "running": Trait.PROSE | Trait.RUNNING,
}


@dataclass(frozen=True)
class QualityOptions:
    families: tuple[str, ...] = FAMILIES
    off: tuple[str, ...] = ()
    on: tuple[str, ...] = ()
    limits: Mapping[str, float] = field(default_factory=dict)
    strict: bool = False  # spare no text for its sentences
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
        "The Gopher, C4 and FineWeb rules, which spare a text that is largely sentences, and rules for "
        "generated code. Each applies only to the languages and kinds of text that it suits. A document "
        "counts under the first rule that it fails."
    )
    options_type = QualityOptions

    def __init__(self, options: QualityOptions) -> None:
        super().__init__(options)
        self.rules = []
        for rule in RULES:
            is_named = rule.name in (*options.on, *options.limits)
            if is_named or options.strict:
                limit = options.limits.get(rule.name, rule.limit)
                rule = replace(rule, limit=limit, outer=None, min_prose=STRICT)
            is_on = is_named or (rule.default and rule.family in options.families)
            if is_on and rule.name not in options.off:
                self.rules.append(rule)

    def examine(self, pages: Sequence[Page]) -> Iterator[Finding]:
        kinds = [page.form for page in pages]
        counts = _counts([page.text[:JUDGED_CHARACTERS] for page in pages], kinds)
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


def _counts(texts: Sequence[str], kinds: Sequence[str]) -> Array:
    counts = np.pad(statistics(texts), ((0, 0), (0, len(Packing))))
    # Minified code and data that no file name marks pass for prose, but for their long words.
    is_dense = counts[:, Count.REAL_WORD_CHARACTERS] > 12 * _length(counts)
    for at, (text, kind, dense) in enumerate(zip(texts, kinds, is_dense.tolist(), strict=True)):
        if kind == "code" or dense:
            counts[at, COLUMNS:] = is_marked_generated(text), *packed_bytes(text)
        if kind == "laid-out":  # a sound manual has far more outside its sentences than a sound web page
            counts[at, Count.OTHER_CHARACTERS] //= 3
    return counts


def _length(counts: Array) -> Array:
    length: Array = counts[:, Count.REAL_WORDS] + counts[:, Count.UNSPACED_LETTERS]
    return length


def _traits(pages: Sequence[Page], kinds: Sequence[str], counts: Array) -> Array:
    traits = np.array([int(_TRAITS[kind]) for kind in kinds])
    languages = np.array([page.language for page in pages])
    prose, length = traits != int(Trait.CODE), _length(counts)
    spaced = 10 * counts[:, Count.UNSPACED_LETTERS] <= counts[:, Count.LETTERS]
    english = spaced & (languages == "en")
    traits[prose & spaced] |= int(Trait.SPACED)
    traits[prose & english] |= int(Trait.ENGLISH)
    traits[prose & (english | (languages == UNKNOWN))] |= int(Trait.ENGLISH_OR_UNKNOWN)
    traits[3 * counts[:, Count.SHORT_LINE_CHARACTERS] >= counts[:, Count.CHARACTERS]] |= int(Trait.CHOPPY)
    traits[length >= MIN_WORDS] |= int(Trait.SIZEABLE)
    traits[length >= LONG_WORDS] |= int(Trait.LONG)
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
