"""From any tokenizer and a corpus to the bound, and to where the gap comes from."""

import time
from collections.abc import Iterable
from dataclasses import replace
from typing import Unpack

import numpy as np

from fewtok.certificate import Certificate, gap_percent
from fewtok.certificate.check import check
from fewtok.corpus import Inputs
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.corpus.output_guard import find_sources, protect_inputs
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import CheckFailed, InputError
from fewtok.runtime.kernels import kernel
from fewtok.runtime.keywords import public
from fewtok.runtime.outputs import check_file_output
from fewtok.runtime.storage import StrPath
from fewtok.runtime.work import Workers
from fewtok.tokenizer import Specials
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.backends import AnyTokenizer, TokenizerSpec, open_tokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.encoder import LARGEST_VOCABULARY
from fewtok.training.convex import Solver, Stop
from fewtok.training.settings import Settings
from fewtok.training.trainer import certified
from fewtok.verification.result import Certification, Survey
from fewtok.verification.survey import survey
from fewtok.verification.verify import described

STORED = "stored"


@public
def certify(
    tokenizer: TokenizerSpec,
    inputs: Inputs = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    output: StrPath | None = None,
    gap: float = 0.1,
    time_limit: float | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Certification:
    """A tokenizer's tokens on a corpus, and the fewest that any vocabulary of its size could take.

    The solver stops once it has a vocabulary within `gap` percent of the bound, which shows the bound to be
    that tight; or `time_limit` seconds after the corpus has been read; or when it no longer gains.
    The certificate is saved as `output`.
    """
    settings = Settings(
        vocab_size=BYTES.size, specials=Specials.of(()), gap=gap, time_limit=time_limit, memory=memory
    )
    options, sources = read_options(reading), find_sources(inputs, besides=output)
    protect_inputs([output], sources, tokenizer)
    if output is not None:
        check_file_output(output, overwrite=overwrite)
    with Workers(threads) as workers, log.shown(progress):
        opened = open_tokenizer(tokenizer)
        settings = replace(
            settings, vocab_size=min(max(opened.vocabulary.size, BYTES.size), LARGEST_VOCABULARY)
        )
        found = survey(opened, sources, texts, options, threads, settings.budget.limit)
        result = _solved(opened, found, settings, workers)
    if output is not None:
        result.save(output, overwrite=overwrite)
    return result


def _solved(opened: AnyTokenizer, found: Survey, settings: Settings, workers: Workers) -> Certification:
    goal = settings.goal(time.monotonic(), for_bound=True)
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
    if stored := _stored_certificate(opened, found, settings.gap, workers.count):
        return replace(result, certificate=stored, stop=STORED)

    solution = Solver(found.counts, max(found.max_length, 2), workers).solve(found.slots, goal)
    certificate = certified(found.counts, found.vocabulary, found.tokens, solution, workers)
    # The solver counts on a token for every symbol, which a vocabulary of this size may have no room for.
    best = min(fewest, solution.tokens) if found.has_every_symbol else fewest
    stop = solution.stop
    if solution.subsampled and stop == Stop.GAP and gap_percent(best, certificate.lower_bound) > settings.gap:
        stop = Stop.MEMORY
    return replace(result, certificate=described(certificate, found), best_tokens=best, stop=stop.value)


def _stored_certificate(
    tokenizer: AnyTokenizer, found: Survey, gap: float, threads: int | None
) -> Certificate | None:
    """The one from training, if it holds for this corpus and was solved at least as far as is asked now."""
    if not isinstance(tokenizer, FewtokTokenizer):
        return None
    manifest = tokenizer.native.manifest
    try:
        finished = (
            manifest["solver"]["stop"] in (Stop.GAP, Stop.NO_GAIN) and manifest["options"]["gap"] <= gap
        )
        if any(aim in manifest["options"] for aim in ("balance", "robust")):  # not the best that was found
            return None
    except (KeyError, TypeError):
        return None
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
