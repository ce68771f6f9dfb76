"""One pass over a corpus with any number of tokenizers."""

import time
from collections.abc import Iterable
from functools import partial
from operator import call
from typing import Unpack

from fewtok.corpus import Inputs, expand
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.corpus.output_guard import protect_inputs
from fewtok.domains import corpus_for
from fewtok.measure.compare.batches import Grouping
from fewtok.measure.compare.encoding import encoded
from fewtok.measure.compare.probes import Probes
from fewtok.measure.compare.result import Comparison
from fewtok.measure.compare.sample import Sample
from fewtok.measure.compare.summary import Pass, summarise
from fewtok.measure.compare.tally import Tally
from fewtok.measure.compare.text_tally import TextTally
from fewtok.measure.report.page import report_or_warn
from fewtok.runtime import cluster
from fewtok.runtime import progress as log
from fewtok.runtime.errors import InputError, no_text, warn
from fewtok.runtime.keywords import public
from fewtok.runtime.outputs import check_file_output
from fewtok.runtime.storage import StrPath
from fewtok.runtime.work import Workers, thread_count
from fewtok.tokenizer.backends import TokenizerSpecs, common_alphabet, open_tokenizers


@public
def compare(
    inputs: Inputs = (),
    tokenizers: TokenizerSpecs = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    by: str | None = None,
    reference: str | None = None,
    align: str = "id",
    context: int = 8192,
    report: StrPath | None = None,
    csv: StrPath | None = None,
    passages: int = 6,
    seed: int = 0,
    threads: int | None = None,
    scheduler: cluster.Scheduler | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **keywords: Unpack[ReadKeywords],
) -> Comparison:
    """Measure tokenizers on a corpus, overall and for each value of the field `by`.

    The first tokenizer is the baseline; a mapping gives them names. Where the groups are translations of
    one another, matched by the field `align`, each also gets its cost against `reference` (English unasked).
    `passages` is how many excerpts of the corpus the result holds, cut by each tokenizer.
    `report` and `csv` are files to write. `scheduler` is a Dask cluster to encode on.
    """
    if context < 1 or passages < 0:
        raise InputError("--context must be 1 or more, and --passages 0 or more.")
    if reference is not None and by is None:
        raise InputError("--reference names one of the groups of --by. Give --by too, such as --by lang.")
    threads = thread_count(threads)
    sources, reading = expand(inputs), read_options(keywords)
    _check_outputs(report, csv, overwrite)
    protect_inputs([report, csv], sources, tokenizers)
    with log.shown(progress):
        opened = open_tokenizers(tokenizers)
    alphabet = common_alphabet({name: tokenizer.alphabet for name, tokenizer in opened.items()})
    corpus = corpus_for(alphabet, sources, reading, texts=texts)

    started = time.perf_counter()
    grouped = by is not None
    tallies = [Tally(name, tokenizer, context=context, grouped=grouped) for name, tokenizer in opened.items()]
    grouping = Grouping(by, align, by_position=reference is not None, seed=seed)
    text, sample = TextTally(), Sample(grouped=grouped)
    documents = size = 0
    with (
        log.shown(progress),
        cluster.using(scheduler),
        log.task("Comparing", corpus.size) as task,
        Workers(threads) as workers,
    ):
        for batch, rows in encoded(grouping.batches(corpus.documents()), tallies, threads):
            _working(tallies)
            sums = [partial(tally.add, batch, ids) for tally, ids in rows]
            workers.map(call, [*sums, partial(text.add, batch), partial(sample.add, batch)])
            documents, size = documents + len(batch.texts), size + len(batch.utf8.values)
            task.update(corpus.position, f"{documents:,} documents, {size / 1e6:,.1f} MB")
    if not documents:
        raise no_text()

    probes, probed = Probes(sample.rows(), alphabet), {}
    for tally in _working(tallies):
        with tally.contained("a sampled passage"):
            probed[tally.name] = probes.measure(tally, threads)
    _working(tallies)
    for tally in tallies:
        if tally.error:
            warn(f"{tally.name} is left out: {tally.error}.")
    timed_on = threads if scheduler is None else 1
    finished = Pass(grouping, text, tallies, probes.rows, probed, corpus.stats, timed_on, alphabet)
    result = summarise(finished, reference=reference, passages=passages, started=started)
    if csv:
        result.save_csv(csv, overwrite=overwrite)
    if report:
        report_or_warn(result, report, overwrite)
    return result


def _check_outputs(report: StrPath | None, csv: StrPath | None, overwrite: bool) -> None:
    if report:
        from fewtok.measure.report import check_report_output

        check_report_output(report, overwrite=overwrite)
    if csv:
        check_file_output(csv, overwrite=overwrite)


def _working(tallies: list[Tally]) -> list[Tally]:
    working = [tally for tally in tallies if tally.error is None]
    if not working:
        failures = "\n".join(f"  {tally.name}: {tally.error}" for tally in tallies)
        raise InputError(
            f"Every tokenizer failed. Remove the document, or add one that copes with it.\n{failures}"
        )
    return working
