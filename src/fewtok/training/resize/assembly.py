"""From the tokens that were chosen to the result: its files or definition, its certificate and manifest."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewtok.corpus import Corpus
from fewtok.objective.objective import Objective, token_counts, token_usage
from fewtok.runtime.arrays import Array, Ragged
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer import manifest as entries
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.auto import identity, public_name
from fewtok.tokenizer.backends.bpe_files import Change, edited_files
from fewtok.tokenizer.backends.bpe_model import BYTE_ROWS, BpeModel
from fewtok.tokenizer.backends.pretrained import PretrainedTokenizer
from fewtok.tokenizer.definition import checked_tokens
from fewtok.tokenizer.encoder import merges_by_rank
from fewtok.tokenizer.folder import ID_MAP
from fewtok.training.assembly import certificate_of, certified_tokenizer, record
from fewtok.training.convex import Solution, Stop
from fewtok.training.methods import Trainer
from fewtok.training.options import ExtendOptions
from fewtok.training.resize.base import Base
from fewtok.training.resize.drift import SAMPLE, measure_recut
from fewtok.training.resize.result import Resized, id_map
from fewtok.version import __version__


@dataclass(frozen=True)
class Assembly:
    base: Base
    trainer: Trainer
    objective: Objective  # that the certificate speaks of

    def of_appended(self, old: BpeModel, grown: BpeModel, specials: Sequence[str]) -> Resized:
        base, rows = self.base, np.flatnonzero(grown.ids >= self.base.size)
        rows = rows[np.argsort(grown.ids[rows])]
        parts = old.encoder.encode_pieces(grown.rows.take(rows))
        written = old.written.take(parts.values)
        new = Ragged(written.values, written.offsets[parts.offsets])
        old_ids = Ragged.joined([_one_each(np.arange(base.size)), new], np.uint32)
        if isinstance(base.tokenizer, PretrainedTokenizer):
            tokens = {grown.tokens[row]: grown.merge_of(row) for row in rows.tolist()}
            return self._of_files(old, Change(tokens, specials), old_ids)
        merges = np.where(grown.merges < 0, -1, grown.ids[grown.merges])
        return self.of_tokens(base.followed_by(grown.rows.take(rows)), old_ids, self._bound(), merges)

    def of_kept(self, old: BpeModel, kept: Array) -> Resized:
        if isinstance(self.base.tokenizer, PretrainedTokenizer):
            return self._of_files(old, Change(kept=kept), _one_each(kept))
        tokens = self.base.followed_by(Ragged.of_bytes([])).take(kept)
        if old.looks_up:  # merges may now reach a token that they did not
            merges = merges_by_rank(tokens)
        else:
            merges = np.searchsorted(kept, old.ids[old.merges[np.isin(old.ids[BYTE_ROWS:], kept)]])
        return self.of_tokens(tokens, _one_each(kept), self._bound(), merges)

    def of_tokens(
        self, tokens: Ragged, old_ids: Ragged, solution: Solution, merges: Array | None = None
    ) -> Resized:
        """A result in fewtok's own form."""
        old, objective, threads = self.base.tokenizer, self.objective, self.trainer.workers.count
        tokens = checked_tokens(tokens, old.alphabet)
        uses = token_usage(objective.encoder(tokens, merges), objective.counts, threads)
        retired = old.retired if isinstance(self.base.options, ExtendOptions) else None
        trained = certified_tokenizer(
            self.trainer,
            objective,
            tokens,
            uses,
            solution,
            merges=merges,
            retired=retired,
            gap=None if merges is None else np.inf,
            slots=objective.slots,
        )
        assert trained.solution
        before = int(token_counts(old.encoder, objective.counts, threads).sum())
        old_ids = _padded(old_ids, trained.tokenizer.vocab_size)
        return self._result(trained.tokenizer, old_ids, before, trained.solution.stop)

    def _bound(self) -> Solution:
        """The prices for tokens that came without any."""
        goal = replace(self.trainer.goal, for_bound=True)
        return self.trainer.solver(self.objective).solve(self.objective.slots, goal)

    def _of_files(self, old: BpeModel, change: Change, old_ids: Ragged) -> Resized:
        """A result in the base's files. It is those that are certified, as `verify` will read them."""
        base, counts, workers = self.base, self.objective.counts, self.trainer.workers
        old_ids = _padded(old_ids, len(old_ids) + len(change.specials))
        files = edited_files(open_tokenizer(base.tokenizer), change) | {ID_MAP: id_map(old_ids, base.size)}
        tokenizer, solution = PretrainedTokenizer.of_files(files, "fewtok"), self._bound()
        before, after = (
            each.count(counts.pieces, counts.counts, workers.count) for each in (old, tokenizer.bpe)
        )
        tokenizer.set_certificate(certificate_of(counts, tokenizer.bpe.vocabulary, after, solution, workers))
        record(
            tokenizer,
            fewtok=__version__,
            options=self.trainer.options.manifest_entry() | {"split": str(counts.split)},
            inputs=entries.input_files(counts.inputs),
            corpus=entries.CorpusEntry(tokens=after, **counts.stats.to_json()),
            solver=entries.SolverEntry(solution.stop.value, solution.passes),
        )
        return self._result(tokenizer, old_ids, before, solution.stop)

    def _result(self, tokenizer: Tokenizer, old_ids: Ragged, before: int, stop: Stop) -> Resized:
        base, options, opened = self.base, self.base.options, open_tokenizer(tokenizer)
        digest = identity(opened)["sha256"] if isinstance(tokenizer, PretrainedTokenizer) else None
        entry = entries.ResizeEntry(public_name(base.original), base.size, base.notes, digest)
        recorded = (tokenizer.provenance.options or {}) | ({"method": "bpe"} if base.model else {})
        if base.model and isinstance(options, ExtendOptions):
            recorded |= {"continued_bpe": True} if options.continued_bpe else {"max_recut": options.max_recut}
        record(
            tokenizer,
            options=recorded,
            **{"extend" if isinstance(options, ExtendOptions) else "shrink": entry},
        )

        recut, name = None, SAMPLE if options.ordinary is None else "the ordinary text"
        if base.ordinary or options.ordinary is not None:
            corpus = Corpus(texts=base.ordinary)
            recut = measure_recut(base.original, opened, base.size, corpus, name, options.threads)
        stats, notes = self.objective.counts.stats, (*base.notes,)
        return Resized(tokenizer, old_ids, base.original.name, base.size, stats, before, stop, recut, notes)


def _one_each(ids: Array) -> Ragged:
    return Ragged(ids.astype(np.uint32), np.arange(len(ids) + 1))


def _padded(old_ids: Ragged, size: int) -> Ragged:
    """No id of the base spells a new special."""
    return Ragged(old_ids.values, np.pad(old_ids.offsets, (0, size - len(old_ids)), "edge"))
