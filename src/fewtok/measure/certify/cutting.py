"""Running a tokenizer's library, and finding which of its tokens start a piece."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from fewtok.measure.certify.spelling import FIRST, LAST, Spelling
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.split import SplitRule
from fewtok.tokenizer.backends import AnyTokenizer

# From rows of spelled text, the offsets at which a rule cuts them.
Rule = Callable[[Ragged], Array]

_SPACE = ord(" ")


@dataclass(frozen=True)
class Cut:
    """A batch of documents. Pieces start only where tokens do, so the tokens tile them."""

    ids: Ragged  # a row per document
    spelled: Ragged  # a row per token
    starts: Array  # per token, and once more for the end: whether a piece starts there
    crossing: int = 0  # tokens that the rule would have cut through; the pieces around each are joined
    uncut: int = 0  # documents that the library cuts otherwise than the rule, and that are left whole


class Cutter:
    """Cuts the text that the library's tokens spell by each of `rules` in turn. `name` is for people."""

    def __init__(self, tokenizer: AnyTokenizer, spelling: Spelling, name: str, rules: Sequence[Rule]) -> None:
        self.tokenizer, self.spelling, self.name, self.rules = tokenizer, spelling, name, rules
        self._alone = spelling.opaque | spelling.added

    def cut(self, texts: Sequence[str], threads: int | None) -> Cut:
        ids = self.tokenizer.encode_batch(texts, threads)
        spelled, walls = self.spelling.rows.take(ids.values), self.walls(ids)
        edges = spelled.offsets
        cuts = np.zeros(edges[-1] + 1, np.bool_)
        cuts[edges[walls]] = True
        for rule in self.rules:
            cuts[rule(Ragged(spelled.values, np.flatnonzero(cuts)))] = True
        before = offsets_of(cuts)
        crossing = (before[edges[1:]] > before[edges[:-1] + 1]) & ~self._alone[ids.values]
        return Cut(ids, spelled, cuts[edges], int(np.count_nonzero(crossing)))

    def walls(self, ids: Ragged) -> Array:
        """The starts that need no rule: at documents, and around added and unknown tokens."""
        walls, alone = np.zeros(len(ids.values) + 1, np.bool_), self._alone[ids.values]
        walls[ids.offsets] = True
        walls[:-1] |= alone
        walls[1:] |= alone
        return walls


def by_pattern(rule: SplitRule) -> Rule:
    return lambda rows: rule.cut(rows)[0].offsets


def at_marks(rows: Ragged) -> Array:
    return np.concatenate([np.flatnonzero(rows.values == FIRST), np.flatnonzero(rows.values == LAST) + 1])


def before_spaces(rows: Ragged) -> Array:
    return np.flatnonzero(rows.values == _SPACE)


def before_runs_of_spaces(rows: Ragged) -> Array:
    spaces = rows.values == _SPACE
    return np.flatnonzero(spaces[1:] & ~spaces[:-1]) + 1


def after_runs_of_spaces(rows: Ragged) -> Array:
    spaces = rows.values == _SPACE
    return np.flatnonzero(spaces[:-1] & ~spaces[1:]) + 1


def inferred_cutter(tokenizer: AnyTokenizer, spelling: Spelling) -> Cutter:
    """For a tokenizer that was split only in training: the cut at spaces that fewest of its tokens cross."""
    rules = {
        "a cut before each space": before_spaces,
        "a cut before each run of spaces": before_runs_of_spaces,
        "a cut after each run of spaces": after_runs_of_spaces,
    }
    tokens = spelling.rows.take(np.flatnonzero(~spelling.added))
    name = min(rules, key=lambda name: np.isin(rules[name](tokens), tokens.offsets, invert=True).sum())
    return Cutter(tokenizer, spelling, name, [rules[name]])
