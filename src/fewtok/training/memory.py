"""The memory budget of training: what `--memory` leaves for counting, the solver and the phrase sample."""

import math
from dataclasses import dataclass

from fewtok.corpus.limits import BASE_MEMORY
from fewtok.counts import Counts, MemoryLimit
from fewtok.runtime.errors import InputError
from fewtok.runtime.threads import machine_memory
from fewtok.runtime.validation import size_in_bytes
from fewtok.training.convex.subsampling import loads

# Peak memory by slot, and by symbol of the distinct pieces: in the checker, in the solver, and beside the
# solver for those that wait their turn.
_BYTES_PER_SLOT = 1500
_BYTES_PER_CHECKED, _BYTES_PER_SOLVED, _BYTES_PER_WAITING = 65, 170, 10
_BYTES_PER_SAMPLED, _MAX_SAMPLE, _BYTES_PER_PHRASE_SYMBOL = 40, 256_000_000, 40


@dataclass(frozen=True)
class Budget:
    given: int | str | None
    slots: int

    @property
    def bytes(self) -> int:
        return machine_memory() // 2 if self.given is None else size_in_bytes(self.given) or 0

    @property
    def limit(self) -> MemoryLimit:
        """What is left for counting, and for the distinct pieces that get prices."""
        return MemoryLimit(self.bytes - BASE_MEMORY, self._room // _BYTES_PER_CHECKED)

    @property
    def limit_for_every_piece(self) -> MemoryLimit | None:
        """For the aims that weigh pieces, and so can neither leave any out nor take them in subsamples."""
        if self.given is None:
            return None
        refusal = (
            "Qualities and --balance need every piece, and the distinct pieces of this corpus do not fit in "
            "--memory. Raise it, or train on a sample."
        )
        return MemoryLimit(self.bytes - BASE_MEMORY, self._room // _BYTES_PER_SOLVED, refusal=refusal)

    @property
    def max_solved(self) -> float:
        """The load, in symbols of distinct pieces, that the solver can take at once."""
        return (self._room - self.limit.symbols * _BYTES_PER_WAITING) // _BYTES_PER_SOLVED

    @property
    def sample_bytes(self) -> int:
        """Of the text that phrases are learned from."""
        return min(self.bytes // _BYTES_PER_SAMPLED, _MAX_SAMPLE)

    @property
    def max_phrase_symbols(self) -> float:
        """A sample comes near this only if its word tokens are mostly single bytes, in very long runs."""
        return math.inf if self.given is None else self._room // _BYTES_PER_PHRASE_SYMBOL

    def check_fits(self, counts: Counts, max_length: int | None) -> None:
        """`limit_for_every_piece` after the pass, with what pieces that repeat themselves cost the solver.

        `max_length` is the solver's, or None for merges.
        """
        if not (limit := self.limit_for_every_piece):
            return
        load = len(counts.pieces.values) if max_length is None else loads(counts.pieces, max_length).sum()
        if load > limit.symbols:
            raise InputError(limit.refusal)

    @property
    def _room(self) -> int:
        room = self.bytes - BASE_MEMORY
        return max(room - _BYTES_PER_SLOT * self.slots, room // 4)
