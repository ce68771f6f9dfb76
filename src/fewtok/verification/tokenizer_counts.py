"""A corpus as any tokenizer encodes it: the token count, the pieces, and the conditions on a bound."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewtok.certificate import MAX_TOKEN_LENGTH, Certificate
from fewtok.corpus import Corpus, Document, ReadOptions, Source
from fewtok.counts import Counts, MemoryLimit
from fewtok.counts.accumulator import Batch
from fewtok.counts.counters import PieceCounter
from fewtok.counts.hash_tables import Tally
from fewtok.counts.piece_table import digest_of, symbol_type
from fewtok.counts.reduce import Runner
from fewtok.counts.sorting import sum_sorted
from fewtok.counts.specials import SpecialSpellings
from fewtok.counts.statistics import Needs
from fewtok.domains import open_corpus
from fewtok.objective.certificates import PIECE_ENDS
from fewtok.objective.objective import token_counts
from fewtok.runtime import array_files, progress
from fewtok.runtime.arrays import Ragged, gather, padded
from fewtok.runtime.checkpoints import Folder
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.threads import Workers, batched
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.backends.pre_tokenizer import splitting_stages
from fewtok.tokenizer.backends.tiktoken import TiktokenTokenizer
from fewtok.verification import conditions
from fewtok.verification.conditions import Condition
from fewtok.verification.foreign_pre_tokenizers import (
    FIRST,
    LAST,
    OWN_SPLIT,
    Cut,
    Cutter,
    Spelling,
    at_marks,
    by_pattern,
    inferred_cutter,
    pre_tokenizer_cutter,
)
from fewtok.verification.options import TokenizerCorpusOptions

_BATCH_DOCUMENTS = 1 << 14
_MAX_UNCUT = 0.05  # of the documents; with more left whole, a bound would say little of the split rule
_MARKS_AS_SPACES = bytes.maketrans(bytes([FIRST, LAST]), b"  ")


@dataclass(frozen=True)
class EncodedCorpus:
    """All that a bound rests on. Where there is an `obstacle`, no bound can be given."""

    tokens: int
    counts: Counts  # the pieces, as symbols
    vocabulary: Ragged  # as symbols
    slots: int
    split: str
    unit: str  # what a symbol is, in the plural
    spelled: Counts  # the pieces, as bytes
    spelled_vocabulary: Ragged
    has_every_symbol: bool = True  # whether each symbol of the corpus has a token of its own
    conditions: tuple[Condition, ...] = ()
    obstacle: str | None = None

    @property
    def max_length(self) -> int:
        return int(self.vocabulary.lengths.max(initial=1))


def encode_corpus(
    tokenizer: AnyTokenizer,
    sources: list[Source],
    options: TokenizerCorpusOptions,
    reading: ReadOptions,
    limit: MemoryLimit | None = None,
    specials: Sequence[str] = (),
    checkpoints: Folder | None = None,
    trained_split: SplitRule | None = None,
) -> EncodedCorpus:
    """The spellings of `specials` are taken out of the text, as training takes them.

    With `trained_split`, another library's pieces get their holders too, if they are that split's.
    """
    if isinstance(tokenizer, FewtokTokenizer):
        own = tokenizer.native
        with open_corpus(
            options,
            sources,
            options.texts,
            specials,
            alphabet=own.alphabet,
            folder=checkpoints,
            split=own.split,
            reading=reading,
        ) as domain:
            found = _encode_own(own, domain.statistics(Needs(limit=limit)).counts, options.threads)
    else:
        if stored := next(filter(array_files.is_array_file, sources), None):
            raise InputError(f"{stored} holds no text, and {tokenizer.name} needs it. Give the text itself.")
        if options.scheduler:
            raise InputError(
                f"--scheduler serves fewtok's own tokenizers, and {tokenizer.library} runs "
                f"{tokenizer.name} in this process. Leave it out."
            )
        Runner(checkpoints=checkpoints).warn_of_checkpoints(f"the corpus with {tokenizer.library}")
        corpus = Corpus(sources, texts=options.texts, options=reading)
        removed, counter = Counter[str](), PieceCounter(trained_split, threads=1) if trained_split else None
        if specials or counter:
            corpus = Corpus(texts=_without(corpus, SpecialSpellings(specials), removed, counter))
        found = _encode_foreign(tokenizer, corpus, options.threads)
        found = replace(found, counts=replace(found.counts, specials=removed))
        if (
            counter
            and digest_of((own_table := counter.result()[0]).pieces, own_table.counts)
            == found.counts.digest()
        ):
            found = replace(found, counts=replace(found.counts, holders=own_table.holders))
    if not found.counts.stats.documents:
        raise no_text()
    if not found.tokens:
        return replace(found, obstacle=conditions.NO_TOKENS)
    if limit and (found.counts.left_out or len(found.counts.pieces.values) > limit.symbols):
        return replace(found, obstacle=conditions.TOO_LARGE.format(int(limit.symbols), found.unit))
    if found.max_length <= MAX_TOKEN_LENGTH:
        return found
    if found.counts.pieces.lengths.max(initial=0) > MAX_TOKEN_LENGTH:
        return replace(found, obstacle=conditions.TOO_LONG.format(MAX_TOKEN_LENGTH, found.unit))
    # No piece has room for the longer tokens, so cutting them short changes nothing.
    vocabulary = found.vocabulary
    lengths = np.minimum(vocabulary.lengths, MAX_TOKEN_LENGTH)
    return replace(found, vocabulary=gather(vocabulary.values, vocabulary.offsets[:-1], lengths))


def described(certificate: Certificate, found: EncodedCorpus) -> Certificate:
    """With the words of its scope taken from the corpus, since no check covers what a file says of it."""
    conditions = tuple(condition.text for condition in found.conditions)
    return replace(certificate, split=found.split, unit=found.unit, conditions=conditions)


def _without(
    corpus: Corpus, specials: SpecialSpellings, removed: Counter[str], counter: PieceCounter | None
) -> Iterator[bytes]:
    for texts in corpus.batches():
        batch = Batch(texts, specials=specials)
        removed.update(batch.runs.found)
        for job in counter.add(batch) if counter else ():
            job()
        yield from batch.runs.rows.to_bytes()


def _encode_own(tokenizer: Tokenizer, counts: Counts, threads: int | None) -> EncodedCorpus:
    alphabet = tokenizer.alphabet
    return EncodedCorpus(
        tokens=int(token_counts(tokenizer.encoder, counts, threads).sum()),
        counts=counts,
        vocabulary=tokenizer.tokens,
        slots=len(tokenizer.learned_ids),
        split=str(tokenizer.split or PIECE_ENDS[alphabet.name]),
        unit=f"{alphabet.unit}s",
        spelled=Counts(alphabet.spell_rows(counts.pieces), counts.counts),
        spelled_vocabulary=alphabet.spell_rows(tokenizer.tokens),
    )


def _encode_foreign(tokenizer: AnyTokenizer, corpus: Corpus, threads: int | None) -> EncodedCorpus:
    spelling = Spelling.of(tokenizer)
    cutter, obstacle, inferred = _choose_cutter(tokenizer, spelling)
    tally, seen = Tally(), Counter[str]()
    with progress.task(f"Encoding with {tokenizer.library}", corpus.size) as task:
        for documents in batched(corpus.documents(), lambda each: len(each.text), max_items=_BATCH_DOCUMENTS):
            cut = _cut(cutter, documents, threads)
            if not obstacle:
                tally.add(Ragged(padded(cut.spelled.values), cut.spelled.offsets[cut.starts]))
            seen.update(
                tokens=len(cut.ids.values),
                changed=_count_changed(cut, documents),
                unknown=int(np.count_nonzero(spelling.opaque[cut.ids.values])),
                added=int(np.count_nonzero(spelling.added[cut.ids.values])),
                crossing=cut.crossing,
                uncut=cut.uncut,
            )
            task.update(corpus.position, f"{corpus.stats.documents:,} documents, {seen['tokens']:,} tokens")
    if seen["uncut"] > max(1, _MAX_UNCUT * corpus.stats.documents):
        obstacle = conditions.HIDDEN_PIECES

    with Workers(threads) as workers:
        spelled = Counts(*sum_sorted([tally.contents()[:2]], np.dtype(np.uint8), workers), stats=corpus.stats)
        symbols, vocabulary = spelling.symbols(spelled.pieces), spelling.symbols(spelling.rows)
        counts = spelled if symbols is spelled.pieces else _renumbered(symbols, spelled, workers)
    singles = vocabulary.values[vocabulary.offsets[:-1][vocabulary.lengths == 1]]
    missing = len(np.setdiff1d(np.flatnonzero(np.bincount(symbols.values)), singles))
    seen.update(missing=missing, inferred=inferred)
    return EncodedCorpus(
        tokens=seen["tokens"],
        counts=counts,
        vocabulary=vocabulary,
        slots=spelling.slots,
        split=cutter.name,
        unit=spelling.unit,
        spelled=spelled,
        spelled_vocabulary=spelling.rows,
        has_every_symbol=not missing,
        conditions=conditions.that_apply(spelling, seen, corpus.stats.documents),
        obstacle=obstacle,
    )


def _choose_cutter(tokenizer: AnyTokenizer, spelling: Spelling) -> tuple[Cutter, str | None, bool]:
    """The cutter, the reason why no bound can be given if there is one, and whether the rule is inferred."""
    unsplit = Cutter(tokenizer, spelling, OWN_SPLIT, [])
    if isinstance(tokenizer, TiktokenTokenizer):
        rule = SplitRule.of(tokenizer.pattern)
        return Cutter(tokenizer, spelling, str(rule), [by_pattern(rule)]), None, False
    if isinstance(tokenizer, HuggingFaceTokenizer):
        if tokenizer.config["model"].get("type") == "WordLevel":
            return unsplit, conditions.WHOLE_WORDS, False
        if spelling.marked:
            return Cutter(tokenizer, spelling, unsplit.name, [at_marks]), None, False
        if splitting_stages(tokenizer.config):
            cutter = pre_tokenizer_cutter(tokenizer, spelling)
            return cutter or unsplit, None if cutter else conditions.HIDDEN_PIECES, False
    return inferred_cutter(tokenizer, spelling), None, True


def _cut(cutter: Cutter, documents: list[Document], threads: int | None) -> Cut:
    texts = [document.text for document in documents]
    with cutter.tokenizer.locating_failure(
        texts, lambda row: f"{documents[row].source}, line {documents[row].line}"
    ):
        return cutter.cut(texts, threads)


def _count_changed(cut: Cut, documents: list[Document]) -> int:
    """Documents whose tokens spell something else, one space at either end aside."""
    rows = Ragged(cut.spelled.values, cut.spelled.offsets[cut.ids.offsets]).to_bytes()
    return sum(
        row.translate(_MARKS_AS_SPACES) not in (text := document.text.encode(), b" " + text, text + b" ")
        for row, document in zip(rows, documents, strict=True)
    )


def _renumbered(symbols: Ragged, spelled: Counts, workers: Workers) -> Counts:
    """The counts over the symbols that occur, numbered from 0: the solver has tables by symbol."""
    numbers = np.cumsum(np.bincount(symbols.values, minlength=1) > 0, dtype=np.int32) - 1
    size = max(int(numbers[-1]) + 1, 1)
    pieces = Ragged(numbers[symbols.values], symbols.offsets)
    return Counts(
        *sum_sorted([(pieces, spelled.counts)], symbol_type(size), workers), size, stats=spelled.stats
    )
