"""What a training method learns from."""

from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.counts.rated import Affinity, Rated
from fewtok.objective.recounting import token_counts
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.work import Workers
from fewtok.tokenizer.alphabet import BYTES, Alphabet
from fewtok.tokenizer.encoder import Encoder
from fewtok.training.convex import Goal, Solution, Solver


class Problem:
    """One set of counts. It can serve several sizes, and each starts from the relaxation of the last."""

    def __init__(
        self,
        counts: Counts,
        workers: Workers,
        alphabet: Alphabet = BYTES,
        *,
        weighted: Counts | None = None,
        constraints: Constraints | None = None,
        rated: Rated | None = None,
        affinity: Affinity | None = None,
    ) -> None:
        """`weighted` are the same pieces counted by quality. The last two are for the quality method."""
        if not len(counts) and counts.left_out:
            raise InputError("Not even the commonest pieces fit in memory. Raise --memory, or cut long ones.")
        if not len(counts):
            raise no_text()
        if counts.alphabet_size != alphabet.size or (alphabet.is_bytes and counts.split is None):
            raise InputError("These counts have no split rule for text. Make them with `fewtok count`.")
        self.counts, self.alphabet, self.workers = counts, alphabet, workers
        self.judged = counts if weighted is None else weighted  # what the solver lowers and the bound covers
        self.constraints, self.rated, self.affinity = constraints, rated, affinity
        self._solver: Solver | None = None

    def solve(self, slots: int, max_length: int, goal: Goal) -> Solution:
        if self._solver is None:
            self._solver = Solver(self.judged, max_length, self.workers, self.constraints)
        return self._solver.solve(slots, goal)

    def vocabulary(self, learned: Ragged) -> Ragged:
        """The alphabet, the required tokens, and these."""
        return self.alphabet.with_tokens(self.constraints.required if self.constraints else None, learned)

    def uses(self, tokens: Ragged, pairs: Array | None = None) -> Array:
        """How often each token of a vocabulary occurs in the corpus."""
        encoder = Encoder(self.counts.split, tokens, pairs, self.alphabet)
        return token_counts(encoder, self.counts, self.workers.count)

    def judged_tokens(self, tokens: Ragged) -> int:
        encoder = Encoder(self.judged.split, tokens, None, self.alphabet)
        return int(token_counts(encoder, self.judged, self.workers.count).sum())
