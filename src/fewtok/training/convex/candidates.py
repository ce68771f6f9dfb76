"""Sets of candidate tokens, as rising arrays of their keys, and the mask that constraints put on them."""

import numpy as np

from fewtok.certificate.constraints import Constraints
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.threads import Workers
from fewtok.training.convex.suffixes import LENGTH_BITS, LENGTH_MASK, Suffixes, in_order


def merged(*keys: Array) -> Array:
    """The union of arrays of keys, rising."""
    joined = np.sort(np.concatenate(keys), kind="stable")  # which merges sorted runs
    return joined[np.diff(joined, prepend=-1) != 0]


def looked_up(keys: Array, known: Array, values: Array, missing: int) -> Array:
    if not len(known):
        return np.full(len(keys), missing, values.dtype)
    places = np.minimum(np.searchsorted(known, keys), len(known) - 1)
    return np.where(known[places] == keys, values[places], missing).astype(values.dtype)


def among(keys: Array, known: Array) -> Array:
    return looked_up(keys, known, np.ones(len(known), np.bool_), False)


class CandidateMask:
    """Constraints in the solver's keys: which candidates are fixed, and which may compete for a slot."""

    def __init__(
        self, suffixes: Suffixes, max_length: int, constraints: Constraints | None, workers: Workers
    ) -> None:
        """The layout's own cap is above `max_length` where a required token is longer."""
        self.max_length, self.constraints = max_length, constraints
        self._suffixes, layout = suffixes, suffixes.layout
        self.room = suffixes.room  # per suffix: the longest token that may be learned there
        if max_length < layout.max_length:
            self.room = np.minimum(self.room, max_length)
        if constraints and constraints.room is not None:
            self.room = np.minimum(
                self.room, in_order(layout.in_own_order(constraints.room), suffixes.order, workers)
            )
        self.required = self._found(constraints.required if constraints else None)
        self.known = np.zeros(0, np.int64)  # admitted before, which spares them a user's slow test
        self.only: Array | None = None
        if constraints and constraints.only is not None:
            self.only = self.admitted(self._found(constraints.only))

    def admits(self, keys: Array) -> Array:
        """Which candidates may compete for a slot. Threads may ask at once."""
        if self.constraints is None:
            return np.ones(len(keys), np.bool_)
        admitted = (keys & LENGTH_MASK <= self.room[keys >> LENGTH_BITS]) & ~among(keys, self.required)
        if self.only is not None:
            return admitted & among(keys, self.only)
        if self.constraints.reads_tokens:
            new = np.flatnonzero(admitted & ~among(keys, self.known))
            admitted[new] = self.constraints.allows(self._suffixes.spell(keys[new]))
        return admitted

    def admitted(self, keys: Array) -> Array:
        return keys[self.admits(keys)]

    def _found(self, tokens: Ragged | None) -> Array:
        return self._suffixes.find(tokens) if tokens else np.zeros(0, np.int64)
