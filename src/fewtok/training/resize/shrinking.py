"""The part of a vocabulary that encodes a corpus in the fewest tokens."""

from collections.abc import Iterable
from typing import Unpack

import numpy as np

from fewtok.certificate import LONGEST_TOKEN
from fewtok.certificate.constraints import Constraints
from fewtok.certificate.token_trie import TokenTrie
from fewtok.corpus import Inputs
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.runtime import progress as log
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.keywords import public
from fewtok.runtime.storage import StrPath
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.backends import TokenizerSpec
from fewtok.training.resize.job import Job, check_resized_output
from fewtok.training.resize.result import Resized


@public
def shrink(
    base: TokenizerSpec,
    inputs: Inputs = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    vocab_size: int,
    output: StrPath | None = None,
    split: SplitRule | str | None = None,
    digits: int | str | None = None,
    ordinary: Inputs | None = None,
    gap: float = 0.1,
    time_limit: float | None = None,
    max_passes: int | None = None,
    memory: int | str | None = None,
    threads: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **reading: Unpack[ReadKeywords],
) -> Resized:
    """Keep the `vocab_size` ids of `base` that serve a corpus best. The options are those of `fewtok shrink`.

    The alphabet and the specials always stay, and all keep their order. Room that the corpus has no use
    for goes to the lowest ids, which are the commonest tokens of most vocabularies.
    """
    check_resized_output(output, base, overwrite)
    with log.shown(progress):
        job = Job(base, split, digits, inputs, texts, ordinary, read_options(reading), threads)
        old, lengths = job.old, job.old.tokens.lengths
        candidates = np.flatnonzero((lengths > 1) & (lengths <= LONGEST_TOKEN))
        longest = int(lengths[candidates].max(initial=2))
        settings = job.settings(
            vocab_size,
            max_token_length=longest,
            gap=gap,
            time_limit=time_limit,
            max_passes=max_passes,
            memory=memory,
        )
        if vocab_size >= job.base.size:
            raise InputError(
                f"--vocab-size is {vocab_size:,}, and the base has {job.base.size:,} ids. "
                "Give fewer, or add to it with `fewtok extend`."
            )
        offered = old.tokens.take(candidates)
        solution = job.solve(settings.slots, Constraints(only=offered), settings)
        chosen_first = np.argsort(~TokenTrie(solution.learned).holds(offered), kind="stable")
        specials = np.array(list(old.special_ids.values()), np.int64)
        kept = np.sort(
            np.concatenate(
                [np.flatnonzero(lengths == 1), specials, candidates[chosen_first[: settings.slots]]]
            )
        )
        tokens = old.tokens.take(kept[kept < len(old.tokens)])
        draft = Tokenizer(old.split, tokens, alphabet=old.alphabet, specials=old.specials)
        known = kept < job.base.size
        result = job.finish(
            "shrink", draft, Ragged(kept[known].astype(np.uint32), offsets_of(known)), solution, settings
        )
    if output is not None:
        result.save(output, overwrite)
    return result
