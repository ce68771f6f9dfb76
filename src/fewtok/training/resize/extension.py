"""The best further tokens for a corpus, on top of a vocabulary whose ids all stay as they are."""

from collections.abc import Iterable
from typing import Unpack

import numpy as np
import regex

from fewtok.certificate.constraints import Constraints
from fewtok.corpus import Inputs
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.counts import Counts
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.keywords import public
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_whole
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.backends import TokenizerSpec
from fewtok.training.resize.job import Job, check_resized_output
from fewtok.training.resize.result import Resized

MAX_ADDED = 1 << 20

_MARK = regex.compile(r"\p{M}")
_MANY_MARKS = 0.1  # of the pieces
_PIECES_LOOKED_AT = 20_000  # the commonest


@public
def extend(
    base: TokenizerSpec,
    inputs: Inputs = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    add: int,
    output: StrPath | None = None,
    split: SplitRule | str | None = None,
    digits: int | str | None = None,
    ordinary: Inputs | None = None,
    max_token_length: int | None = None,
    gap: float = 0.1,
    time_limit: float | None = None,
    max_passes: int | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Resized:
    """Give `base` the `add` ids that shorten a corpus most. The options are those of `fewtok extend`.

    `base` is ours or a byte-level tokenizer, whose split rule is kept unless `split` gives another.
    `ordinary` is text of the kind that a model has learned from, to measure how much is now cut differently.
    """
    check_whole("--add", add, 1, MAX_ADDED)
    check_resized_output(output, base, overwrite)
    with log.shown(progress):
        job = Job(base, split, digits, inputs, texts, ordinary, read_options(reading), threads)
        old, size = job.old, job.base.size + int(add)
        if size <= old.vocab_size:
            missing = old.vocab_size - job.base.size
            raise InputError(f"--add is {add}, and the bytes that the base lacks take {missing}. Give more.")
        settings = job.settings(
            size,
            max_token_length=max_token_length,
            gap=gap,
            time_limit=time_limit,
            max_passes=max_passes,
            memory=memory,
        )
        if split is None:
            _warn_of_marks(job.counts)
        required = old.tokens.take(old.learned_ids) if len(old.learned_ids) else None
        solution = job.solve(size - old.vocab_size, Constraints(required=required), settings)
        uses = job.uses(_after(old, solution.learned))[old.vocab_size :]
        tokens = _after(old, solution.learned.take(np.argsort(-uses, kind="stable")))
        draft = Tokenizer(
            old.split, tokens, alphabet=old.alphabet, specials=old.specials, retired=old.retired
        )
        if draft.vocab_size < size:
            message = (
                f"{draft.vocab_size - job.base.size:,} ids were added, not {add:,}: the corpus has no use "
                "for more. Give more text."
            )
            warn(message)
        result = job.finish("extend", draft, _old_ids(old, job.base.size, draft), solution, settings)
    if output is not None:
        result.save(output, overwrite)
    return result


def _warn_of_marks(counts: Counts) -> None:
    """A rule that takes marks for punctuation cuts the words of India's scripts at every vowel sign."""
    if counts.split is None:
        return
    rows = np.argsort(-counts.counts, kind="stable")[:_PIECES_LOOKED_AT]
    marked = [
        bool(_MARK.match(piece.decode(errors="replace"))) for piece in counts.pieces.take(rows).to_bytes()
    ]
    if (share := counts.counts[rows[marked]].sum() / counts.total) > _MANY_MARKS:
        message = (
            f"The base's split cuts marks from their letters, and {share:.0%} of this corpus's pieces start "
            f"with one. No new token can join those words up. --split "
            f"{'gpt2:marks' if counts.split.name == 'gpt2' else 'words'} keeps them whole."
        )
        warn(message)


def _after(old: Tokenizer, learned: Ragged) -> Ragged:
    """The old tokens, an empty row for each special that followed them, and then the new ones."""
    lengths = np.pad(old.tokens.lengths, (0, old.vocab_size - len(old.tokens)))
    values = np.concatenate([old.tokens.values, learned.values.astype(old.alphabet.dtype)])
    return Ragged(values, offsets_of(np.concatenate([lengths, learned.lengths])))


def _old_ids(old: Tokenizer, base_size: int, new: Tokenizer) -> Ragged:
    """Each old id itself, and each new token in the fewest old ones, less the bytes that the base lacks."""
    cut = old.encoder.encode_pieces(new.tokens.take(np.arange(base_size, new.vocab_size)))
    known = cut.values < base_size
    values = np.concatenate([np.arange(base_size, dtype=np.uint32), cut.values[known]])
    return Ragged(values, np.concatenate([np.arange(base_size), base_size + offsets_of(known)[cut.offsets]]))
