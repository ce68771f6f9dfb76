"""The steps that `extend` and `shrink` share."""

import time
from collections.abc import Iterable
from dataclasses import fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from fewtok.certificate.constraints import Constraints
from fewtok.corpus import Inputs, ReadOptions, expand
from fewtok.corpus.output_guard import tokenizer_files
from fewtok.counts import Counts
from fewtok.counts.specials import warn_of_removed
from fewtok.domains import corpus_for
from fewtok.domains.counting import counts_for
from fewtok.objective.recounting import token_counts
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.storage import StrPath
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer, check_output
from fewtok.tokenizer.backends import AnyTokenizer, TokenizerSpec, open_tokenizer
from fewtok.tokenizer.backends.auto import public_name
from fewtok.tokenizer.backends.import_vocabulary import import_vocabulary
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.encoder import Encoder
from fewtok.training.convex import Solution, Solver
from fewtok.training.problem import Problem
from fewtok.training.resize import recut
from fewtok.training.resize.result import Resized
from fewtok.training.settings import Settings
from fewtok.training.shaping import Shaping
from fewtok.training.trainer import finished


def check_resized_output(output: StrPath | None, base: TokenizerSpec, overwrite: bool) -> None:
    if output is None:
        return
    check_output(output, overwrite)
    if Path(output).resolve() in {file.resolve().parent for file in tokenizer_files(base)}:
        raise InputError(f"{output} holds the base, which the id map refers to. Choose another folder.")


class Job:
    """`old` is the base as a tokenizer of ours. The corpus is read when it is first needed."""

    def __init__(
        self,
        base: TokenizerSpec,
        split: SplitRule | str | None,
        digits: int | str | None,
        inputs: Inputs,
        texts: Iterable[str | bytes] | None,
        ordinary: Inputs | None,
        reading: ReadOptions,
        threads: int | None,
    ) -> None:
        self._started = time.monotonic()
        self._sources, self._texts, self._reading, self._threads = expand(inputs), texts, reading, threads
        ordinary_sources = [] if ordinary is None else expand(ordinary)
        original = open_tokenizer(base)
        if digits is not None:
            if not original.alphabet.is_bytes:
                raise InputError(
                    f"--digits is for text, and the base reads {original.alphabet}. Leave it out."
                )
            split = SplitRule.of(split or import_vocabulary(original).tokenizer.split, digits)
        self.base = import_vocabulary(original, split)
        self.base = replace(self.base, notes=(*self.base.notes, *_shaping_notes(self.base.original)))
        self.old = self.base.tokenizer
        self._ordinary = (
            corpus_for(self.old.alphabet, ordinary_sources, reading) if ordinary_sources else None
        )

    @cached_property
    def counts(self) -> Counts:
        corpus = self._sources, self._texts, self._reading
        counts = counts_for(self.old, *corpus, self._threads, specials=self.old.specials.texts)
        if not len(counts):
            raise no_text()
        warn_of_removed(counts.specials)
        return counts

    def settings(self, vocab_size: int, **options: Any) -> Settings:
        old = self.old
        return Settings(vocab_size=vocab_size, specials=old.specials, symbols=old.alphabet.size, **options)

    def solve(self, slots: int, constraints: Constraints, settings: Settings) -> Solution:
        if settings.memory is not None and len(self.counts.pieces.values) > settings.budget.limit.symbols:
            raise InputError(
                "The distinct pieces of this corpus do not fit in --memory, and resizing leaves none out. "
                "Raise it, or give a sample."
            )
        goal = settings.goal(self._started)
        with Workers(self._threads) as workers:
            return Solver(self.counts, settings.max_length, workers, constraints).solve(slots, goal)

    def uses(self, tokens: Ragged) -> Array:
        """How often each of these tokens occurs when they cut the corpus."""
        return token_counts(
            Encoder(self.old.split, tokens, None, self.old.alphabet), self.counts, self._threads
        )

    def finish(
        self, kind: str, draft: Tokenizer, old_ids: Ragged, solution: Solution, settings: Settings
    ) -> Resized:
        """Certify and measure `draft`. `kind` is the command, for the manifest."""
        counts, original, threads = self.counts, self.base.original, self._threads
        uses = token_counts(draft.encoder, counts, threads)
        with Workers(threads) as workers:
            problem = Problem(counts, workers, draft.alphabet)
            trained = finished(problem, settings, draft.tokens, uses, solution, retired=draft.retired)
        assert trained.solution
        trained.tokenizer.manifest[kind] = {
            "base": public_name(original),
            "base_size": self.base.size,
            "notes": list(self.base.notes),
        }
        return Resized(
            trained.tokenizer,
            old_ids,
            original.name,
            self.base.size,
            counts.stats,
            int(token_counts(self.old.encoder, counts, threads).sum()),
            trained.solution.stop,
            self._recut(draft),
            self.base.notes,
        )

    def _recut(self, tokenizer: Tokenizer) -> recut.Recut | None:
        if self._ordinary:
            corpus, name = self._ordinary, "the ordinary text"
        elif tokenizer.alphabet.is_bytes and (sample := recut.sample()):
            corpus, name = sample, recut.SAMPLE
        else:
            return None
        old, new = self.base.original, open_tokenizer(tokenizer)
        return recut.measure_recut(old, new, self.base.size, corpus, name, self._threads)


def _shaping_notes(base: AnyTokenizer) -> list[str]:
    """A folder does not keep its forbidden list, so its constraints cannot be applied again."""
    options = base.native.manifest.get("options") if isinstance(base, FewtokTokenizer) else None
    given = options.keys() - {"phrases"} if isinstance(options, dict) else set()
    flags = [f"--{each.name.replace('_', '-')}" for each in fields(Shaping) if each.name in given]
    return [f"The base was trained with {', '.join(flags)}. The result is not held to that."] * bool(flags)
