"""Surveying another library's tokenizer, whose pieces have to be found from its tokens."""

from collections import Counter

import numpy as np

from fewtok.corpus import Corpus, Document
from fewtok.counts import Counts
from fewtok.counts.sorting import sum_sorted
from fewtok.counts.table import symbol_type
from fewtok.counts.tally import Tally
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged, padded
from fewtok.runtime.work import Workers, batched
from fewtok.split import SplitRule
from fewtok.tokenizer.backends import AnyTokenizer
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer
from fewtok.tokenizer.backends.pre_tokenizer import splitting_stages
from fewtok.tokenizer.backends.tiktoken import TiktokenTokenizer
from fewtok.verification import conditions
from fewtok.verification.pieces import (
    OWN_SPLIT,
    Cut,
    Cutter,
    at_marks,
    by_pattern,
    inferred_cutter,
    pre_tokenizer_cutter,
)
from fewtok.verification.result import Survey
from fewtok.verification.spelling import FIRST, LAST, Spelling

_BATCH_DOCUMENTS = 1 << 14
_MAX_UNCUT = 0.05  # of the documents; with more left whole, a bound would say little of the split rule
_MARKS_AS_SPACES = bytes.maketrans(bytes([FIRST, LAST]), b"  ")


def survey_foreign(tokenizer: AnyTokenizer, corpus: Corpus, threads: int | None) -> Survey:
    spelling = Spelling.of(tokenizer)
    cutter, obstacle, inferred = _choose_cutter(tokenizer, spelling)
    tally, seen = Tally(), Counter[str]()
    with progress.task(f"Encoding with {tokenizer.library}", corpus.size) as task:
        for documents in batched(
            corpus.documents(), lambda each: len(each.text), most_items=_BATCH_DOCUMENTS
        ):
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
        spelled = Counts(*sum_sorted([tally.contents()], np.dtype(np.uint8), workers), stats=corpus.stats)
        symbols, vocabulary = spelling.symbols(spelled.pieces), spelling.symbols(spelling.rows)
        counts = spelled if symbols is spelled.pieces else _renumbered(symbols, spelled, workers)
    singles = vocabulary.values[vocabulary.offsets[:-1][vocabulary.lengths == 1]]
    missing = len(np.setdiff1d(np.flatnonzero(np.bincount(symbols.values)), singles))
    seen.update(missing=missing, inferred=inferred)
    return Survey(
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
    with cutter.tokenizer.blamed(texts, lambda row: f"{documents[row].source}, line {documents[row].line}"):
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
