"""One pass over a corpus: a tokenizer's tokens, the pieces that they tile, and how far a bound can speak."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from fewtok.certificate import LONGEST_TOKEN
from fewtok.corpus import Corpus, Inputs, ReadOptions, expand
from fewtok.counts import Counts
from fewtok.counts.left_out import MemoryLimit
from fewtok.counts.specials import SpecialSpellings
from fewtok.domains.counting import counts_for
from fewtok.objective.recounting import PIECES, token_counts
from fewtok.runtime import array_files
from fewtok.runtime.arrays import gather
from fewtok.runtime.errors import InputError, no_text
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.verification import conditions
from fewtok.verification.foreign_survey import survey_foreign
from fewtok.verification.result import Survey


def survey(
    tokenizer: AnyTokenizer,
    inputs: Inputs,
    texts: Iterable[str | bytes] | None,
    options: ReadOptions,
    threads: int | None,
    limit: MemoryLimit | None = None,
    specials: Sequence[str] = (),
) -> Survey:
    """The spellings of `specials` are taken out of the text, as training takes them."""
    if isinstance(tokenizer, FewtokTokenizer):
        counts = counts_for(tokenizer.native, inputs, texts, options, threads, limit, specials)
        found = _survey_own(tokenizer.native, counts, threads)
    else:
        sources = expand(inputs)
        if stored := next(filter(array_files.is_stored, sources), None):
            raise InputError(f"{stored} holds no text, and {tokenizer.name} needs it. Give the text itself.")
        corpus, removed = Corpus(sources, texts=texts, options=options), Counter[str]()
        if specials:
            corpus = Corpus(texts=_without(corpus, SpecialSpellings(specials), removed))
        found = survey_foreign(tokenizer, corpus, threads)
        found = replace(found, counts=replace(found.counts, specials=removed))
    if not found.counts.stats.documents:
        raise no_text()
    if not found.tokens:
        return replace(found, obstacle=conditions.NO_TOKENS)
    if limit and (found.counts.left_out or len(found.counts.pieces.values) > limit.symbols):
        return replace(found, obstacle=conditions.TOO_LARGE.format(int(limit.symbols), found.unit))
    if found.max_length <= LONGEST_TOKEN:
        return found
    if found.counts.pieces.lengths.max(initial=0) > LONGEST_TOKEN:
        return replace(found, obstacle=conditions.TOO_LONG.format(LONGEST_TOKEN, found.unit))
    # No piece has room for the longer tokens, so cutting them short changes nothing.
    vocabulary = found.vocabulary
    lengths = np.minimum(vocabulary.lengths, LONGEST_TOKEN)
    return replace(found, vocabulary=gather(vocabulary.values, vocabulary.offsets[:-1], lengths))


def _without(corpus: Corpus, specials: SpecialSpellings, removed: Counter[str]) -> Iterator[bytes]:
    for runs in map(specials.remove, corpus.batches()):
        removed.update(runs.found)
        yield from runs.rows.to_bytes()


def _survey_own(tokenizer: Tokenizer, counts: Counts, threads: int | None) -> Survey:
    alphabet = tokenizer.alphabet
    return Survey(
        tokens=int(token_counts(tokenizer.encoder, counts, threads).sum()),
        counts=counts,
        vocabulary=tokenizer.tokens,
        slots=len(tokenizer.learned_ids),
        split=str(tokenizer.split or PIECES[alphabet.name]),
        unit=f"{alphabet.unit}s",
        spelled=Counts(alphabet.spell_rows(counts.pieces), counts.counts),
        spelled_vocabulary=alphabet.spell_rows(tokenizer.tokens),
    )
