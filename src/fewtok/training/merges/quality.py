"""QA-Token's quality-aware merges: the score of a pair, and the greedy construction, whole or by steps."""

import math
from dataclasses import asdict, dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from fewtok.counts.counts import symbols_in
from fewtok.counts.quality_scores import EPSILON, Affinity, Rated
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.training.merges import ranking
from fewtok.training.merges.bpe import Merges, TokenFilter, begin, grown, merges_of, passes_filter, with_room
from fewtok.training.merges.kernels import NONE
from fewtok.training.merges.ranking import ONE, WANTS_ROOM, WANTS_VECTORS, Ranking
from fewtok.training.options import ASSOCIATIONS, MAX_ALPHA

MAX_SYMBOLS = 2**42  # so that sums of fixed-point qualities fit 64 bits
MAX_STRENGTH = 50
_SITES_PER_CALL = 2_000_000
_NEVER = 2**63 - 1  # a least count that keeps every pair out of BPE's own queue


@dataclass(frozen=True)
class Score:
    """A pair (a, b) scores `association * ((q_a + q_b) / 2 + 1e-8) ** alpha`.

    q_a is the mean quality of token a wherever it now stands. With counts f, out of N tokens in all, the
    association is f(a,b) for `count`; f(a,b) * log(N f(a,b) / (f(a) f(b))) for `pmi`, the logarithm being
    at least 1e-8; and f(a,b) / (f(a) f(b) + 1e-8) for `ratio`.
    """

    alpha: float = 1.0
    association: str = "count"
    weights: tuple[float, ...] | None = None  # of the quality terms, in place of the corpus's own
    min_count: int = 1  # no rarer pair is merged

    def __post_init__(self) -> None:
        if not 0 <= self.alpha <= MAX_ALPHA:
            raise InputError(f"--alpha is {self.alpha}; give a number from 0 to {MAX_ALPHA}, such as 1.")
        if self.association not in ASSOCIATIONS:
            raise InputError(
                f"There is no --association {self.association!r}. Choose from {', '.join(ASSOCIATIONS)}."
            )
        if not 1 <= self.min_count < math.inf:
            raise InputError(f"min_count is {self.min_count}; give 1 or more.")

    @classmethod
    def preset(cls, name: str, **changes: Any) -> "Score":
        """`paper` is QA-Token's formula as printed, `default` is count times quality."""
        presets = {"default": cls(), "paper": cls(association="ratio")}
        if name not in presets:
            raise InputError(f"There is no --score {name!r}. Choose from {', '.join(presets)}.")
        return replace(presets[name], **changes)

    def to_json(self) -> dict[str, Any]:
        return asdict(self) | {"weights": None if self.weights is None else list(self.weights)}


def train_quality_merges(
    rated: Rated,
    slots: int,
    score: Score | None = None,
    *,
    max_length: int | None = None,
    affinity: Affinity | None = None,
    longest: Array | None = None,
    allows: TokenFilter | None = None,
) -> Merges:
    """Merge the pair of the highest score `slots` times, or until no pair is left.

    Ties, overlaps and limits are as in `train_merges`, which this equals with alpha 0 and no affinity.
    """
    with progress.task("Merging pairs", slots) as task:
        merger = Merger(
            rated, slots, score or Score(), max_length=max_length, affinity=affinity, longest=longest
        )
        if allows:
            merger.merge_best_allowed(allows, task)
        else:
            merger.merge_best(slots, task)
        task.update(merger.made, f"{merger.made:,} merges")
    return merger.result()


class Candidates(NamedTuple):
    """Pairs that could merge next, the best first."""

    pairs: Array  # what `Merger.merge` takes
    scores: Array
    left: Array
    right: Array
    counts: Array


class Merger:
    """A vocabulary under construction, and the corpus as that vocabulary cuts it."""

    def __init__(
        self,
        rated: Rated,
        slots: int,
        score: Score,
        *,
        max_length: int | None = None,
        affinity: Affinity | None = None,
        longest: Array | None = None,
    ) -> None:
        if symbols_in(rated.pieces, rated.counts) > MAX_SYMBOLS:
            raise InputError(
                "The rated pieces count more than 2^42 symbols. Train on a sample of the corpus."
            )
        strength = affinity.strength if affinity else 0.0
        if not abs(strength) <= MAX_STRENGTH:
            raise InputError(
                f"The affinity's strength is {strength}; give at most {MAX_STRENGTH}, such as 1."
            )
        self.rated, self.score = rated, score
        self.affinity = affinity if strength else None
        levels = rated.levels(score.weights)
        self._state = state = begin(rated, slots, max_length, _NEVER)
        self.slots = len(state.merges)
        self._spelled: list[Array] = []

        ratings = np.zeros(len(state.tokens), ranking.RATING)
        ratings["waking"] = NONE
        rules = np.zeros(1, ranking.RULES)
        rules["alpha"], rules["strength"] = score.alpha, strength
        rules["ceiling"] = (1 + EPSILON) ** score.alpha * math.exp(abs(strength)) * 1.001  # past rounding
        rules["association"] = ASSOCIATIONS.index(score.association)
        rules["min_count"] = min(score.min_count, _NEVER)
        rules["geometric"], rules["alphabet_size"] = rated.mean == "geometric", rated.alphabet_size
        rules["embedded"] = 0 if self.affinity else len(ratings)
        self._ranking = Ranking(
            levels=np.zeros(len(state.sites) + 1, np.int64),
            ratings=ratings,
            ranks=np.empty(0, ranking.RANK),
            queue=np.empty(0, ranking.ENTRY),
            vectors=np.empty((len(ratings), 0), np.float32),
            rules=rules,
            longest=np.zeros(0, np.uint16) if longest is None else longest,
        )
        for first in range(0, len(state.sites), _SITES_PER_CALL):
            last = min(first + _SITES_PER_CALL, len(state.sites))
            ranking.rate_symbols(state, self._ranking, levels, first, last)

    @property
    def made(self) -> int:
        """The merges so far."""
        return int(self._state.tally["merges"][0])

    @property
    def size(self) -> int:
        """The tokens in the vocabulary, the alphabet among them."""
        return self.rated.alphabet_size + self.made

    @property
    def total(self) -> int:
        """The tokens in the corpus."""
        return int(self._ranking.rules["total"][0])

    def counts(self, tokens: Array) -> Array:
        return self._ranking.ratings["count"][tokens]

    def lengths(self, tokens: Array) -> Array:
        return self._state.tokens["length"][tokens]

    def qualities(self, tokens: Array) -> Array:
        """The mean quality of each token's occurrences; 0 if it has none."""
        return self._ranking.ratings["quality"][tokens] / (np.maximum(self.counts(tokens), 1) * ONE)

    def affinities(self, pairs: Array) -> Array:
        """What the affinity multiplies each candidate's score by."""
        return self._ranking.ranks["affinity"][pairs]

    def leaders(self, most: int) -> Candidates:
        entries = np.empty(most, ranking.ENTRY)
        while (found := ranking.find_leaders(self._state, self._ranking, entries)) < 0:
            self._supply(found)
        pairs, known = entries["pair"][:found], self._state.pairs
        return Candidates(
            pairs,
            entries["score"][:found],
            known["left"][pairs],
            known["right"][pairs],
            known["count"][pairs],
        )

    def occurrences(self, pair: int) -> tuple[Array, Array]:
        """The row of each place where a candidate stands, and the quality that its token would have there."""
        state, levels = self._state, self._ranking.levels
        _, start, size, left, right = state.pairs[pair].item()
        places = state.lists[start : start + size]
        places = places[state.sites["pair"][places] == pair]
        length = self.lengths(left) + self.lengths(right)
        means = (levels[places + length] - levels[places]) / (length * ONE)
        return state.sites["piece"][places], np.exp(means) if self.rated.mean == "geometric" else means

    def merge(self, pair: int) -> None:
        """Merge one of the latest `leaders`."""
        rules, pairs = self._ranking.rules[0], self._state.pairs
        ranked = rules["ranked"] == self._state.tally["pairs"][0] and 0 <= pair < rules["ranked"]
        if self.made == self.slots or not ranked or pairs["count"][pair] < rules["min_count"]:
            raise InputError(
                f"The pair {pair} cannot be merged. Take one of `leaders`, while a slot is free."
            )
        self._supply(2 * int(pairs["size"][pair]))
        ranking.merge(self._state, self._ranking, int(pair))

    def merge_best(self, until: int, task: progress.Task | None = None) -> None:
        """Merge greedily until there are `until` merges, or no pair is left."""
        until = min(until, self.slots)
        while (wanted := ranking.merge_best(self._state, self._ranking, until, _SITES_PER_CALL)) != NONE:
            self._supply(wanted)
            if task:
                task.update(self.made, f"{self.made:,} merges")

    def merge_best_allowed(self, allows: TokenFilter, task: progress.Task) -> None:
        """Merge greedily until the slots are full, and pass over the pairs that the filter refuses."""
        while self.made < self.slots and len(best := self.leaders(1).pairs):
            if passes_filter(self._state, best[0], allows):
                self.merge(best[0])
                task.update(self.made, f"{self.made:,} merges")

    def ids(self) -> Ragged:
        """Every row as tokens."""
        sites = self._state.sites
        firsts = np.flatnonzero(sites["token"] != NONE)
        ends = firsts + self.lengths(sites["token"][firsts])
        # A site inside a token still names an older token, which reaches no further than the one around it.
        firsts = firsts[np.diff(np.maximum.accumulate(ends), prepend=0) > 0]
        sizes = np.bincount(sites["piece"][firsts], minlength=len(self.rated))
        return Ragged(sites["token"][firsts], offsets_of(sizes))

    def result(self) -> Merges:
        return merges_of(self._state, self.rated)

    def _supply(self, wanted: int) -> None:
        """Give the kernels what they stopped for: room for a merge, a longer queue, or vectors."""
        if wanted == WANTS_ROOM:
            _, _, ranks, queue, _, rules, _ = self._ranking
            needed = self._state.tally["pairs"][0]
            self._ranking = self._ranking._replace(
                ranks=grown(ranks, rules["ranked"][0], needed), queue=grown(queue, rules["queued"][0], needed)
            )
        elif wanted == WANTS_VECTORS:
            self._embed()
        else:
            self._state = with_room(self._state, wanted)

    def _embed(self) -> None:
        """Fetch the vectors of all the tokens that have none yet."""
        assert self.affinity is not None
        spelled, first, alphabet_size = self._spelled, len(self._spelled), self.rated.alphabet_size
        if not spelled:
            spelled += list(np.arange(alphabet_size, dtype=np.min_scalar_type(alphabet_size - 1))[:, None])
        for left, right, _ in self._state.merges[len(spelled) - alphabet_size : self.made].tolist():
            spelled.append(np.concatenate([spelled[left], spelled[right]]))
        new = spelled[first:]
        tokens = Ragged(np.concatenate(new), offsets_of(np.array([len(token) for token in new])))
        vectors = np.asarray(self.affinity.vectors(tokens), np.float64)
        if vectors.ndim != 2 or len(vectors) != len(new) or not np.isfinite(vectors).all():
            raise InputError("The affinity gave unusable vectors. It must give a finite row for each token.")
        if not first:
            room = np.empty((len(self._ranking.ratings), vectors.shape[1]), np.float32)
            self._ranking = self._ranking._replace(vectors=room)
        norms = np.linalg.norm(vectors, axis=1, keepdims=True)
        self._ranking.vectors[first : len(spelled)] = vectors / np.where(norms > 0, norms, 1)
        self._ranking.rules["embedded"] = len(spelled)
