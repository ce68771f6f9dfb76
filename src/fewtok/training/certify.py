"""`fewtok.certify`: a lower bound for any tokenizer on a corpus, and where its gap comes from."""

from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from fewtok.certificate import PRICE_SCALE, Certificate, gap_percent
from fewtok.certificate.check import check
from fewtok.corpus import ReadStats, listed
from fewtok.corpus.output_guard import find_sources, protect_inputs
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.checkpoints import Folder, open_folder
from fewtok.runtime.errors import CheckFailed, InputError
from fewtok.runtime.kernels import kernel
from fewtok.runtime.outputs import check_file_output
from fewtok.runtime.storage import StrPath
from fewtok.runtime.threads import Workers
from fewtok.tokenizer.alphabet import BYTES, Alphabet
from fewtok.tokenizer.backends import AnyTokenizer, open_tokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.training.assembly import certificate_of, reason_to_stop
from fewtok.training.convex import Goal, Solver, Stop
from fewtok.training.convex.devices import check_device
from fewtok.training.memory import Budget
from fewtok.training.methods import goal_of
from fewtok.training.options import CertifyOptions
from fewtok.verification.conditions import Condition
from fewtok.verification.tokenizer_counts import EncodedCorpus, described, encode_corpus

STORED = "stored"  # in place of a reason to stop
FEW_TOKENS = 10  # a slot that saves fewer than this is filled by noise


@dataclass(frozen=True)
class Certification:
    """`lower_bound <= best_tokens <= resegmented_tokens <= tokens`. Without a bound, `reason` says why."""

    name: str
    library: str
    vocab_size: int
    stats: ReadStats
    tokens: int  # as the tokenizer's own library counts them
    conditions: tuple[Condition, ...]  # what narrows the bound's scope
    certificate: Certificate | None = None
    reason: str | None = None
    resegmented_tokens: int | None = None  # the same vocabulary, with each piece in its fewest tokens
    best_tokens: int | None = None  # the best vocabulary that was found within the scope
    stop: str | None = None  # why the solver stopped, or "stored" if the folder's certificate served
    alphabet: Alphabet = BYTES

    @property
    def lower_bound(self) -> int | None:
        return self.certificate.lower_bound if self.certificate else None

    @property
    def gap_percent(self) -> float | None:
        return self.certificate.gap_percent if self.certificate else None

    @property
    def segmentation_saving(self) -> int | None:
        """The tokens that better segmentation of the same vocabulary saves."""
        return None if self.resegmented_tokens is None else self.tokens - self.resegmented_tokens

    @property
    def vocabulary_saving(self) -> int | None:
        """The rest of the gap: the most that a better vocabulary could save beyond that."""
        if self.resegmented_tokens is None or self.lower_bound is None:
            return None
        return self.resegmented_tokens - self.lower_bound

    @property
    def small_corpus(self) -> bool | None:
        """Whether the best vocabulary learns this corpus by heart, so that new text would gain less."""
        if self.certificate is None:
            return None
        return self.certificate.prices.slot_price < FEW_TOKENS * PRICE_SCALE

    def save(self, path: StrPath, overwrite: bool = False) -> None:
        """Write the certificate, for `fewtok verify --certificate`."""
        if self.certificate is None:
            raise InputError(f"There is no certificate to write to {path}. {self.reason}")
        self.certificate.save(path, overwrite)

    def __repr__(self) -> str:
        gap = "no bound" if self.gap_percent is None else f"gap {self.gap_percent:.3f}%"
        return f"<Certification of {self.name}: {self.tokens:,} tokens, {gap}>"

    def to_json(self) -> dict[str, Any]:
        certificate = self.certificate
        names = (
            *("name", "library", "vocab_size", "tokens", "lower_bound", "gap_percent", "resegmented_tokens"),
            *("best_tokens", "segmentation_saving", "vocabulary_saving", "small_corpus", "stop", "reason"),
        )
        return {
            **self.stats.to_json(),
            "symbols": self.stats.bytes // self.alphabet.width,
            **{name: getattr(self, name) for name in names},
            "slots": certificate and certificate.prices.slots,
            "max_token_length": certificate and certificate.prices.max_length,
            "scope": certificate and certificate.scope,
            "conditions": dict(self.conditions),
        }


@takes(CertifyOptions)
def certify(options: CertifyOptions) -> Certification:
    """A tokenizer's tokens on a corpus, and the fewest that any vocabulary of its size could take.

    The solver stops once it has a vocabulary within `gap` percent of the bound, which shows the bound to be
    that tight; or `time_limit` seconds after the corpus has been read; or when it no longer gains.
    The certificate is saved as `output`.
    """
    check_device(options.device)
    reading, output = options.reading, options.output
    sources = find_sources(options.inputs, besides=output)
    protect_inputs([output], sources, options.tokenizer)
    if output is not None:
        check_file_output(output, overwrite=options.overwrite)
    apart = [path for path in (*listed(options.inputs), *sources, output) if isinstance(path, str | PathLike)]
    with (
        Workers(options.threads) as workers,
        progress.shown(options.progress),
        open_folder(options.checkpoints, apart, prunes=False) as folder,  # it may be training's
    ):
        opened = open_tokenizer(options.tokenizer)
        budget = Budget(options.memory, max(opened.vocabulary.size - BYTES.size, 0))
        found = encode_corpus(opened, sources, options, reading, budget.limit, checkpoints=folder)
        result = _solved(opened, found, replace(goal_of(options, budget), for_bound=True), workers, folder)
    if output is not None:
        result.save(output, overwrite=options.overwrite)
    return result


def _solved(
    opened: AnyTokenizer, found: EncodedCorpus, goal: Goal, workers: Workers, folder: Folder | None
) -> Certification:
    result = Certification(
        opened.name,
        opened.library,
        opened.vocabulary.size,
        found.counts.stats,
        found.tokens,
        (),
        alphabet=opened.alphabet,
    )
    if found.obstacle:
        return replace(result, reason=found.obstacle)

    fewest = int(
        fewest_tokens(found.spelled.pieces, found.spelled_vocabulary, workers) @ found.spelled.counts
    )
    result = replace(result, conditions=found.conditions, resegmented_tokens=fewest, best_tokens=fewest)
    if stored := _stored_certificate(opened, found, goal.gap, workers.count):
        return replace(result, certificate=stored, stop=STORED)

    solver = Solver(found.counts, max(found.max_length, 2), workers, checkpoints=folder)
    solution = solver.solve(found.slots, goal)
    certificate = certificate_of(found.counts, found.vocabulary, found.tokens, solution, workers)
    # The solver counts on a token for every symbol, which a vocabulary of this size may have no room for.
    best = min(fewest, solution.tokens) if found.has_every_symbol else fewest
    stop = reason_to_stop(solution, found.counts, gap_percent(best, certificate.lower_bound) > goal.gap)
    return replace(result, certificate=described(certificate, found), best_tokens=best, stop=stop.value)


def _stored_certificate(
    tokenizer: AnyTokenizer, found: EncodedCorpus, gap: float, threads: int | None
) -> Certificate | None:
    """The one from training, if it holds for this corpus and was solved at least as far as is asked now."""
    if not isinstance(tokenizer, FewtokTokenizer):
        return None
    manifest = tokenizer.native.provenance
    if manifest.option("balance") or manifest.option(
        "robust"
    ):  # its tokens are not the fewest that were found
        return None
    asked = manifest.option("gap")
    is_settled = manifest.solver and manifest.solver.stop in (Stop.GAP, Stop.NO_GAIN)
    finished = is_settled and isinstance(asked, int | float) and asked <= gap
    try:
        certificate = tokenizer.native.certificate
        if not (finished and certificate and certificate.prices.slots == found.slots):
            return None
        if certificate.prices.constraints:  # it speaks of fewer vocabularies than are asked about here
            return None
        check(certificate, found.counts, found.vocabulary, found.tokens, threads)
    except (CheckFailed, InputError):
        return None
    return described(certificate, found)


UNSPELLABLE = 1 << 40
_JOB_BYTES = 1 << 18


def fewest_tokens(pieces: Ragged, tokens: Ragged, workers: Workers) -> Array:
    """Per piece of bytes, the length of its shortest segmentation, or `UNSPELLABLE`."""
    tokens = Ragged.of_bytes(sorted(set(tokens.to_bytes()) - {b""}))
    by_first_byte = np.searchsorted(tokens.values[tokens.offsets[:-1]], np.arange(257))
    text, fewest = np.array(pieces.values), np.empty(len(pieces), np.int64)
    jobs = np.unique([*np.searchsorted(pieces.offsets, np.arange(0, len(text), _JOB_BYTES)), len(pieces)])

    def run(job: int) -> None:
        offsets = np.array(pieces.offsets[jobs[job] : jobs[job + 1] + 1])
        costs = np.empty(np.diff(offsets).max() + 1, np.int64)
        _segment(text, offsets, tokens.values, tokens.offsets, by_first_byte, costs, fewest[jobs[job] :])

    workers.map(run, range(len(jobs) - 1))
    return fewest


@kernel
def _segment(
    text: Array,
    offsets: Array,
    tokens: Array,
    starts: Array,
    by_first_byte: Array,
    costs: Array,
    fewest: Array,
) -> None:
    """Tokens are sorted, so those that go on as the text does are a range, with the shortest one first."""
    for piece in range(len(offsets) - 1):
        first, size = offsets[piece], offsets[piece + 1] - offsets[piece]
        costs[size] = 0
        for at in range(size - 1, -1, -1):
            best, length, byte = UNSPELLABLE, 1, int(text[first + at])
            low, high = by_first_byte[byte], by_first_byte[byte + 1]
            while low < high:
                if starts[low + 1] - starts[low] == length:
                    best = min(best, costs[at + length] + 1)
                    low += 1
                if at + length == size:
                    break
                byte = int(text[first + at + length])
                low = _first_from(tokens, starts, low, high, length, byte)
                high = _first_from(tokens, starts, low, high, length, byte + 1)
                length += 1
            costs[at] = best
        fewest[piece] = costs[0]


@kernel
def _first_from(tokens: Array, starts: Array, low: int, high: int, place: int, byte: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if tokens[starts[middle] + place] < byte:
            low = middle + 1
        else:
            high = middle
    return low
