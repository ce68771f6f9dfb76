"""From a corpus to a tokenizer with its certificate."""

import time
import warnings
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from fewtok.certificate.check import issue
from fewtok.corpus import Inputs, ReadOptions
from fewtok.counts import Counts
from fewtok.counts.counting import count_corpus
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer import Specials, Tokenizer
from fewtok.tokenizer.encoder import Encoder
from fewtok.tokenizer.verification import token_counts
from fewtok.tokenizer.vocabulary import BYTES
from fewtok.training.convex import Goal, Solution, Solver
from fewtok.training.merges import train_merges
from fewtok.training.settings import DEFAULT_LENGTH, Settings
from fewtok.version import __version__


@dataclass(frozen=True)
class Trained:
    tokenizer: Tokenizer
    counts: Counts
    tokens: int  # in the training corpus
    solution: Solution | None  # of the convex solver, if it ran


def train(
    inputs: Inputs | Counts = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    vocab_size: int,
    method: str = "convex",
    split: SplitRule | str | None = None,
    special: Specials | Iterable[str] | None = None,
    max_token_length: int | None = None,
    gap: float = 0.1,
    rounding: str = "dive",
    time_limit: float | None = None,
    max_passes: int | None = None,
    certify: bool = False,
    text_field: str | None = None,
    on_error: str = "stop",
    encoding: str | None = None,
    format: str | None = None,
    threads: int | None = None,
    progress: bool = False,
) -> Tokenizer:
    """Train on files, folders, globs or counts, and on `texts`. The options are those of `fewtok train`.

    `vocab_size` counts every id. `special` lists the special tokens (`<|endoftext|>` unless given), or is a
    `Specials` with roles. The convex method stops within `gap` percent of its bound, after `time_limit`
    seconds, or when it no longer gains; `certify` gives BPE a bound too.
    """
    settings = Settings(
        vocab_size=vocab_size,
        specials=special if isinstance(special, Specials) else Specials.of(special),
        method=method,
        max_token_length=max_token_length,
        gap=gap,
        rounding=rounding,
        time_limit=time_limit,
        max_passes=max_passes,
        certify=certify,
    )
    reading = ReadOptions(text_field=text_field, on_error=on_error, encoding=encoding, format=format)
    with log.shown(progress):
        return count_and_train(inputs, texts, split, reading, settings, threads).tokenizer


def count_and_train(
    inputs: Inputs | Counts,
    texts: Iterable[str | bytes] | None,
    split: SplitRule | str | None,
    reading: ReadOptions,
    settings: Settings,
    threads: int | None,
) -> Trained:
    started = time.monotonic()
    settings.specials.check_split(SplitRule.of(split))
    if not isinstance(inputs, Counts):
        inputs = count_corpus(inputs, texts=texts, split=split, options=reading, threads=threads)
    elif texts is not None or (split is not None and str(SplitRule.of(split)) != str(inputs.split)):
        raise InputError("Counts are already split, and stand alone. Leave out `texts` and `split`.")
    with Workers(threads) as workers:
        return Trainer(inputs, workers).train(settings, started)


class Trainer:
    """Trains tokenizers on one set of counts. A later size starts from the relaxation of the one before."""

    def __init__(self, counts: Counts, workers: Workers) -> None:
        if not len(counts):
            raise InputError("The inputs hold no text. Check the paths and --text-field.")
        if counts.split is None or counts.alphabet_size != BYTES:
            raise InputError("These counts have no split rule for text. Make them with `fewtok count`.")
        self.counts, self._split, self._workers = counts, counts.split, workers
        self._solver: Solver | None = None

    def train(self, settings: Settings, started: float | None = None) -> Trained:
        """`started`, on `time.monotonic`, is when the time limit began to run."""
        counts, threads = self.counts, self._workers.count
        started = time.monotonic() if started is None else started
        merges, solution, certificate = None, None, None
        if settings.method == "convex":
            solution = self._solve(settings, settings.max_length, started)
            tokens, uses = self._commonest_first(solution.learned)
        else:
            learned = train_merges(counts, settings.slots, max_length=settings.max_length)
            tokens, merges = learned.tokens, learned.pairs
            uses = token_counts(Encoder(self._split, tokens, merges), counts, threads)
            if settings.certify:
                longest = max(int(tokens.lengths.max()), settings.max_token_length or DEFAULT_LENGTH)
                solution = self._solve(settings, longest, started)

        total = int(uses.sum())
        manifest = {
            "fewtok": __version__,
            "options": settings.to_json() | {"split": str(self._split)},
            "inputs": [dict(entry) for entry in counts.inputs],
            "corpus": counts.stats.to_json() | {"tokens": total},
        }
        if solution:
            with log.task("Certifying") as task:
                certificate = issue(counts, tokens, total, solution.prices, threads)
                task.status = f"bound {certificate.lower_bound:,}, gap {certificate.gap_percent:.3f}%"
            manifest["solver"] = {"stop": solution.stop.value, "passes": solution.passes}
        tokenizer = Tokenizer(
            self._split,
            tokens,
            merges=merges,
            specials=settings.specials,
            certificate=certificate,
            token_counts=uses,
            manifest=manifest,
        )
        _warn_if_smaller(tokenizer, settings)
        return Trained(tokenizer, counts, total, solution)

    def _solve(self, settings: Settings, max_length: int, started: float) -> Solution:
        if self._solver is None or self._solver.max_length != max_length:
            self._solver = Solver(self.counts, max_length, self._workers)
        deadline = None if settings.time_limit is None else started + settings.time_limit
        for_bound = settings.method != "convex"
        goal = Goal(settings.gap, settings.rounding, deadline, settings.max_passes, for_bound=for_bound)
        return self._solver.solve(settings.slots, goal)

    def _commonest_first(self, learned: Ragged) -> tuple[Ragged, Array]:
        """The bytes, then the learned tokens by falling use; and the use of each."""
        values = np.concatenate([np.arange(BYTES, dtype=np.uint8), learned.values])
        tokens = Ragged(values, offsets_of(np.concatenate([np.ones(BYTES, np.int64), learned.lengths])))
        uses = token_counts(Encoder(self._split, tokens), self.counts, self._workers.count)
        order = np.concatenate([np.arange(BYTES), BYTES + np.argsort(-uses[BYTES:], kind="stable")])
        return tokens.take(order), uses[order]


def _warn_if_smaller(tokenizer: Tokenizer, settings: Settings) -> None:
    if tokenizer.vocab_size < settings.vocab_size:
        cause = (
            "the `int` rounding leaves the slots of fractional tokens empty"
            if settings.rounding == "int"
            else "the corpus has no use for more. Train on more text to fill it"
        )
        message = f"The vocabulary has {tokenizer.vocab_size:,} ids, not {settings.vocab_size:,}: {cause}."
        warnings.warn(message, FewtokWarning, stacklevel=5)
