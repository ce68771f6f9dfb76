"""`fewtok.count`: from the inputs of any domain to counts, and to a counts file."""

from dataclasses import replace

from fewtok.corpus import listed
from fewtok.corpus.limits import BASE_MEMORY
from fewtok.corpus.output_guard import find_sources, protect_inputs
from fewtok.corpus.ranks import Rank
from fewtok.counts import Counts, MemoryLimit
from fewtok.counts.counts import Aims
from fewtok.counts.specials import warn_of_removed
from fewtok.counts.statistics import Needs
from fewtok.domains.base import check_sides
from fewtok.domains.detection import find_domain
from fewtok.domains.factory import open_corpus
from fewtok.domains.options import CountOptions
from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.array_files import is_array_file
from fewtok.runtime.errors import InputError, no_text
from fewtok.runtime.outputs import check_file_output
from fewtok.tokenizer import Specials

_TOO_MANY_PIECES = (
    "A counts file holds every distinct piece, and those of this corpus do not fit in --memory. "
    "Raise it, or count the corpus in parts, as with --rank, and train on all of them."
)


@takes(CountOptions)
def count(options: CountOptions) -> Counts:
    """Count the pieces of a corpus. Counts files among the inputs are added in, and give the split rule.

    Counts keep a market's bins, and no qualities. As in `train`, the spelling of each `special` token, by
    default `<|endoftext|>`, is not counted. With `robust`, `balance`, `min_documents` or `holdout`, they also
    hold what `train` needs for that option. `scheduler` is a Dask cluster to count on. `rank` counts one of
    `world_size` shares of the inputs, into a file inside `output`.
    """
    specials = Specials.given(options.special, options.no_special)
    inputs, output, rank = listed(options.inputs), options.output, Rank.of(options.rank, options.world_size)
    if rank and output is not None:
        output = rank.output(output, inputs, ".counts")
    if output is not None:
        check_file_output(output, overwrite=options.overwrite)
    sources = find_sources(inputs, besides=output)
    if output is not None and not is_array_file(output):  # a counts file may grow in place
        protect_inputs([output], sources)
    name, listing, reading = options.domain, None, options.reading
    if rank:
        if (name := name or find_domain(sources, reading)) == "market":
            raise InputError("A market's bins are fitted on all of its files. Count them without --rank.")
        listing, sources = Rank.listing(sources), rank.share(sources, reading, options.texts)
    with (
        progress.shown(options.progress),
        open_corpus(
            options,
            sources,
            options.texts,
            specials.texts,
            outputs=[*inputs, output],
            domain=name,
            reading=reading,
        ) as domain,
    ):
        asked = options.part(Aims, holdout=options.holdout or 0)
        aims, memory = domain.stored.merged_aims(asked) if domain.stored else asked, reading.memory_bytes
        limit = None if memory is None else MemoryLimit(memory - BASE_MEMORY, refusal=_TOO_MANY_PIECES)
        needs = Needs(**vars(aims), limit=limit)
        counts = replace(domain.counts_for_file(needs), listing=listing)
    if needs.holdout and not rank:
        check_sides(counts.stats.documents, len(counts.extras.held_out))
    warn_of_removed(counts.specials)
    if output is not None:
        if not len(counts) and not len(counts.extras.held_out):
            raise no_text()
        counts.save(output, options.overwrite)
    return counts
