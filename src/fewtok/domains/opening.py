"""From inputs to their domain. The command line imports this, so all that is slow to load waits."""

import importlib
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from fewtok.corpus import Inputs, ReadOptions, expand
from fewtok.corpus.keywords import ReadKeywords, read_options
from fewtok.domains.base import Domain
from fewtok.domains.keywords import SymbolKeywords, domain_options
from fewtok.domains.options import DOMAINS, DomainOptions
from fewtok.runtime.errors import InputError

if TYPE_CHECKING:
    from fewtok.corpus import Corpus
    from fewtok.counts import Counts
    from fewtok.split import SplitRule
    from fewtok.tokenizer.alphabet import Alphabet

_CLASSES = {"text": "TextDomain", "dna": "DnaDomain", "market": "MarketDomain"}


class DomainKeywords(SymbolKeywords, ReadKeywords, total=False):
    domain: str | None
    split: "SplitRule | str | None"
    digits: int | str | None


def domain_from(
    inputs: "Inputs | Counts",
    texts: Iterable[str | bytes] | None,
    threads: int | None,
    keywords: DomainKeywords,
    specials: Sequence[str] = (),
) -> Domain:
    """`open_domain`, from the keywords of a public function."""
    return open_domain(
        inputs,
        texts=texts,
        domain=keywords.get("domain"),
        options=domain_options(keywords),
        reading=read_options(keywords),
        split=keywords.get("split"),
        digits=keywords.get("digits"),
        threads=threads,
        specials=specials,
    )


def open_domain(
    inputs: "Inputs | Counts" = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    domain: str | None = None,
    options: DomainOptions = DomainOptions(),  # noqa: B008
    reading: ReadOptions = ReadOptions(),  # noqa: B008
    split: "SplitRule | str | None" = None,
    digits: int | str | None = None,
    threads: int | None = None,
    alphabet: "Alphabet | None" = None,
    specials: Sequence[str] = (),
) -> Domain:
    """The inputs as data of the named domain, or of the one that their files belong to.

    `alphabet` is a saved tokenizer's, and takes the place of one fitted to the inputs.
    Text is counted without the spellings of `specials`.
    """
    from fewtok.counts import Counts
    from fewtok.counts.counting import check_split
    from fewtok.counts.specials import warn_if_counted
    from fewtok.domains.counted import CountedDomain
    from fewtok.domains.finding import find_domain
    from fewtok.runtime.array_files import is_stored

    if isinstance(inputs, Counts):
        if texts is not None:
            raise InputError("Counts stand alone. Leave out `texts`, or count those too and merge the two.")
        check_split(inputs.split, split, digits, "The Counts object")
        warn_if_counted(inputs, specials)
        return CountedDomain(inputs, domain, options, threads)
    sources = expand(inputs)
    name = domain or find_domain(sources, reading)
    if name not in DOMAINS:
        raise InputError(f"There is no --domain {name!r}. Choose from {', '.join(DOMAINS)}.")
    options.check_for(name)
    reading = replace(reading, domain_is_guessed=domain is None and alphabet is None)
    kind: type[Domain] = getattr(importlib.import_module(f"fewtok.domains.{name}"), _CLASSES[name])
    opened = kind(sources, texts, options, reading, threads, split, digits, alphabet, specials)
    if name == "text":  # which adds counts files in as it counts, within a memory limit
        return opened
    if flag := "--split" if split is not None else "--digits" if digits is not None else None:
        raise InputError(f"{flag} is for text, and the inputs are read as {name}. Leave it out.")
    if stored := [source for source in sources if is_stored(source)]:
        others = [source for source in sources if source not in stored]
        return CountedDomain.load(stored, replace(opened, sources=others))
    return opened


def corpus_for(
    alphabet: "Alphabet",
    inputs: Inputs,
    reading: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    texts: Iterable[str | bytes] | None = None,
) -> "Corpus":
    """The inputs as documents spelled in a tokenizer's alphabet; for a market, with its saved bins."""
    from fewtok.corpus import Corpus

    if alphabet.name == "market" and texts is None:
        from fewtok.domains.market import MarketCorpus

        return MarketCorpus(alphabet, inputs, reading)
    if alphabet.name == "dna":
        from fewtok.domains.dna import DnaCorpus

        return DnaCorpus(inputs, texts=texts, options=reading)
    return Corpus(inputs, texts=texts, options=reading)
