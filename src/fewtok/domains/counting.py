"""Counting the inputs of any domain: `fewtok.count`, and in the pieces of a tokenizer that exists."""

from collections.abc import Iterable, Sequence
from typing import Unpack

from fewtok.corpus import Inputs, ReadOptions, listed
from fewtok.corpus.keywords import read_options
from fewtok.corpus.output_guard import find_sources, protect_inputs
from fewtok.corpus.ranks import Rank
from fewtok.counts import Counts
from fewtok.counts.left_out import MemoryLimit
from fewtok.counts.specials import warn_of_removed
from fewtok.domains.counted import counts_with_alphabet
from fewtok.domains.finding import find_domain
from fewtok.domains.opening import DomainKeywords, domain_from, open_domain
from fewtok.runtime import cluster
from fewtok.runtime import progress as log
from fewtok.runtime.array_files import is_stored
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.keywords import public
from fewtok.runtime.outputs import check_file_output
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Specials, Tokenizer


@public
def count(
    inputs: Inputs = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    output: StrPath | None = None,
    special: Iterable[str] | None = None,
    no_special: bool = False,
    threads: int | None = None,
    scheduler: cluster.Scheduler | None = None,
    rank: int | None = None,
    world_size: int | None = None,
    overwrite: bool = False,
    progress: bool = False,
    **keywords: Unpack[DomainKeywords],
) -> Counts:
    """Count the pieces of a corpus. Counts files among the inputs are added in, and give the split rule.

    Counts keep a market's bins, and no qualities. As in `train`, the spelling of each `special` token, by
    default `<|endoftext|>`, is not counted. `scheduler` is a Dask cluster to count on. `rank` counts one of
    `world_size` shares of the inputs, into a file inside `output`.
    """
    specials = Specials.given(special, no_special)
    if (ranked := Rank.of(rank, world_size)) and output is not None:
        output = ranked.output(output, inputs := listed(inputs), ".counts")
    if output is not None:
        check_file_output(output, overwrite=overwrite)
    sources = find_sources(inputs, besides=output)
    if output is not None and not is_stored(output):  # a counts file may grow in place
        protect_inputs([output], sources)
    if ranked:
        reading = read_options(keywords)
        keywords["domain"] = keywords.get("domain") or find_domain(sources, reading)
        if keywords["domain"] == "market":
            raise InputError("A market's bins are fitted on all of its files. Count them without --rank.")
        sources = ranked.share(sources, reading, texts)
    with log.shown(progress), cluster.using(scheduler):
        counts = counts_with_alphabet(domain_from(sources, texts, threads, keywords, specials.texts))
    warn_of_removed(counts.specials)
    if output is not None:
        if not len(counts):
            raise no_text()
        counts.save(output, overwrite)
    return counts


def counts_for(
    tokenizer: Tokenizer,
    inputs: Inputs,
    texts: Iterable[str | bytes] | None,
    reading: ReadOptions,
    threads: int | None,
    limit: MemoryLimit | None = None,
    specials: Sequence[str] = (),
) -> Counts:
    """By its split rule, or in its alphabet; for a market, with its saved bins. `limit` is for text."""
    alphabet = tokenizer.alphabet
    domain = open_domain(
        inputs,
        texts=texts,
        domain=alphabet.domain,
        reading=reading,
        split=tokenizer.split,
        threads=threads,
        alphabet=alphabet,
        specials=specials,
    )
    if domain.alphabet != alphabet:
        raise InputError("The counts were made with other market bins. Give the files of events themselves.")
    return domain.counts(limit)
