"""A vocabulary for text that training has not seen. It is chosen by how widely pieces occur, not how often.

A name that one novel repeats says little about other text, and a token that few passages hold fits noise.
"""

from dataclasses import replace

import numpy as np

from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.counts.rereading import Rereading
from fewtok.counts.sample import parted
from fewtok.counts.specials import Runs
from fewtok.counts.spread import spread
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule

MIN_PASSAGES = 3


def discounted(
    counts: Counts,
    text: Rereading,
    split: SplitRule,
    constraints: Constraints | None,
    max_length: int,
    workers: Workers,
) -> tuple[Counts, Constraints]:
    """Each piece counted once for each passage that holds it, and `constraints` narrowed to match."""

    def passages(runs: Runs) -> tuple[Ragged, Array]:
        pieces, _ = split.cut(runs.rows)
        starts = parted(Ragged(runs.rows.values, runs.documents), split).offsets
        return pieces, np.searchsorted(pieces.offsets, starts)

    with progress.task("Finding how widely each piece occurs"):
        found = spread(counts, workers.stream(passages, text), MIN_PASSAGES)
        if found.documents.max(initial=0) < MIN_PASSAGES:
            raise InputError(
                f"--robust learns only text that {MIN_PASSAGES} passages hold, and no piece of this "
                "corpus is in so many. Give more documents, or leave --robust out."
            )
        room = Constraints(min_documents=MIN_PASSAGES).fitted(counts, max_length, found.first).room
    if constraints and constraints.room is not None and room is not None:
        room = np.minimum(room, constraints.room)
    return replace(counts, counts=found.documents), replace(constraints or Constraints(), room=room)
