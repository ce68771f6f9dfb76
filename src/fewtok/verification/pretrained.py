"""Checking the certificate of a base's own files that `extend` or `shrink` edited."""

from dataclasses import replace

from fewtok.certificate import Certificate
from fewtok.certificate.check import check
from fewtok.corpus import ReadOptions, Source
from fewtok.counts.statistics import Needs
from fewtok.objective.base_pieces import open_pieces
from fewtok.objective.objective import Objective, constrained
from fewtok.runtime import progress
from fewtok.runtime.errors import CheckFailed
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.backends.auto import identity
from fewtok.tokenizer.backends.pretrained import PretrainedTokenizer
from fewtok.verification.options import TokenizerCorpusOptions
from fewtok.verification.trained import min_documents_of


def check_pretrained(
    tokenizer: PretrainedTokenizer,
    sources: list[Source],
    options: TokenizerCorpusOptions,
    reading: ReadOptions,
) -> Certificate:
    certificate, entry = tokenizer.certificate, tokenizer.provenance.extend or tokenizer.provenance.shrink
    assert certificate
    if entry and entry.sha256 != identity(tokenizer.backend)["sha256"]:
        raise CheckFailed("Its files have changed since they were certified. Restore them from a copy.")
    model, prices, threads = tokenizer.bpe, certificate.prices, options.threads
    given = model, options, sources, options.texts, (), reading
    with open_pieces(*given, alphabet=BYTES, split=model.split) as pieces:
        statistics = pieces.statistics(Needs(min_documents=min_documents_of([certificate])))
    with progress.task("Checking the certificate"):
        objective, counts = Objective.of(statistics, 0, prices.max_length), statistics.counts
        objective = constrained(objective, prices.constraints, statistics.documents, threads=threads)
        fitted = replace(certificate, prices=replace(prices, constraints=objective.constraints))
        check(fitted, counts, model.vocabulary, model.count(counts.pieces, counts.counts, threads), threads)
    return certificate
