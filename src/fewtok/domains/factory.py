"""From a command's inputs and options to their domain. Only the domain that is used gets imported."""

import importlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import fields, replace
from typing import TYPE_CHECKING, Any

from fewtok.corpus import Corpus, Inputs, ReadOptions, expand, listed
from fewtok.domains.options import DOMAINS, CorpusOptions, DomainOptions
from fewtok.options import InputOptions, Options
from fewtok.runtime import checkpoints, cluster
from fewtok.runtime.array_files import is_array_file
from fewtok.runtime.errors import InputError, only_for_text
from fewtok.runtime.json_files import validating
from fewtok.runtime.storage import StrPath
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTES, Alphabet

if TYPE_CHECKING:
    from fewtok.counts import Counts
    from fewtok.counts.precomputed import CountsInputs
    from fewtok.counts.reduce import Runner
    from fewtok.domains.base import Domain

_CLASSES = {"text": "TextDomain", "dna": "DnaDomain", "market": "MarketDomain"}


@contextmanager
def open_corpus(
    options: Options,
    inputs: "Inputs | Counts" = (),
    texts: Iterable[str | bytes] | None = None,
    specials: Sequence[str] = (),
    alphabet: Alphabet | None = None,
    outputs: Iterable[StrPath | None] = (),
    solve_key: Any = None,
    folder: checkpoints.Folder | None = None,
    default_split: str | None = None,
    **overrides: Any,
) -> Iterator["Domain"]:
    """`open_domain` for a command, with its cluster connected and its checkpoints locked for the block.

    It takes the fields of `CorpusOptions` and `DomainOptions` that `options` has, or else their `overrides`,
    among which `reading` is a whole `ReadOptions`. `solve_key` is JSON that names the solver's checkpoints.
    A `folder` that the caller has opened takes the place of `options.checkpoints`.
    """
    from fewtok.counts import Counts
    from fewtok.counts.reduce import Runner
    from fewtok.domains.detection import find_recipe

    def part(kind: Any) -> Any:
        return options.part(kind, **{f.name: overrides[f.name] for f in fields(kind) if f.name in overrides})

    given = part(CorpusOptions)
    named = [] if isinstance(inputs, Counts) else listed(inputs)
    if recipe := find_recipe(named, given.format):
        raise InputError(
            f"{recipe} is taken for a recipe, which only `train` and `verify` read. Give its sources, or a "
            "folder that `mix` made of it. To read it as text, give --format text."
        )
    sources = expand(named)
    apart = [path for path in (*named, *sources, *outputs) if isinstance(path, str | os.PathLike)]
    with (
        cluster.connect(given.scheduler) as connected,
        nullcontext(folder)
        if folder
        else checkpoints.open_folder(given.checkpoints, apart, solve_key) as kept,
    ):
        yield open_domain(
            inputs if isinstance(inputs, Counts) else sources,
            texts=texts,
            domain=given.domain,
            options=part(DomainOptions),
            reading=overrides.get("reading") or given.part(InputOptions).part(ReadOptions),
            split=given.split,
            default_split=default_split,
            digits=given.digits,
            alphabet=alphabet,
            specials=specials,
            runner=Runner(given.threads, connected, kept),
        )


def open_domain(
    inputs: "Inputs | Counts" = (),
    *,
    texts: Iterable[str | bytes] | None = None,
    domain: str | None = None,
    options: DomainOptions = DomainOptions(),  # noqa: B008
    reading: ReadOptions = ReadOptions(),  # noqa: B008
    split: SplitRule | str | None = None,
    default_split: str | None = None,
    digits: int | str | None = None,
    threads: int | None = None,
    alphabet: Alphabet | None = None,
    specials: Sequence[str] = (),
    runner: "Runner | None" = None,
) -> "Domain":
    """The inputs as data of the named domain, or of the one that their files belong to.

    `alphabet` is a saved tokenizer's, and takes the place of one fitted to the inputs. Text is counted
    without the spellings of `specials`. A `runner` takes the place of `threads`. `default_split` is for
    text that has no `split` and no stored counts.
    """
    from fewtok.counts import Counts
    from fewtok.counts.precomputed import CountsInputs
    from fewtok.counts.reduce import Runner
    from fewtok.domains.detection import find_domain

    if isinstance(inputs, Counts) and texts is not None:
        raise InputError("Counts stand alone. Leave out `texts`, or count those too and merge the two.")
    sources = [] if isinstance(inputs, Counts) else expand(inputs)
    name = alphabet.domain if alphabet else domain
    reading = replace(reading, domain_is_guessed=name is None)
    name = name or (None if isinstance(inputs, Counts) else find_domain(sources, reading))
    if name is not None and name not in DOMAINS:
        raise InputError(f"There is no --domain {name!r}. Choose from {', '.join(DOMAINS)}.")
    counted = inputs if isinstance(inputs, Counts) else [*filter(is_array_file, sources)]
    stored = CountsInputs(counted) if isinstance(counted, Counts) or counted else None
    if stored:
        alphabet = _stored_alphabet(stored, name, alphabet)
        name = alphabet.domain
    assert name
    options.check_for(name)

    rule = None
    if name != "text":
        if flag := "--split" if split is not None else "--digits" if digits is not None else None:
            raise only_for_text(flag, name)
    elif stored:
        stored.check_split(split, digits)
        rule = stored.first.split
    else:
        rule = SplitRule.of(default_split if split is None else split, digits)
    kind: type[Domain] = getattr(importlib.import_module(f"fewtok.domains.{name}"), _CLASSES[name])
    return kind(sources, texts, options, reading, runner or Runner(threads), rule, alphabet, specials, stored)


def _stored_alphabet(stored: "CountsInputs", name: str | None, asked: Alphabet | None) -> Alphabet:
    counts, alphabet = stored.first, BYTES
    if counts.alphabet is not None:
        with validating(stored.name, "Count the corpus again."):
            if (alphabet := Alphabet.from_json(counts.alphabet)).size != counts.alphabet_size:
                raise ValueError("its alphabet has another size than its symbols")
    if name not in (None, alphabet.domain):
        remedy = "Give those of the tokenizer's domain" if asked else "Leave --domain out"
        raise InputError(f"{stored.name} holds counts of the domain {alphabet.domain}, not {name}. {remedy}.")
    if asked and asked != alphabet:
        raise InputError("The counts were made with other market bins. Give the files of events themselves.")
    return alphabet


def corpus_for(
    alphabet: Alphabet,
    inputs: Inputs,
    reading: ReadOptions = ReadOptions(),  # noqa: B008
    *,
    texts: Iterable[str | bytes] | None = None,
) -> Corpus:
    """The inputs as documents spelled in a tokenizer's alphabet; for a market, with its saved bins."""
    if alphabet.name == "market" and texts is None:
        from fewtok.domains.market import MarketCorpus

        return MarketCorpus(alphabet, inputs, reading)
    if alphabet.name == "dna":
        from fewtok.domains.dna import DnaCorpus

        return DnaCorpus(inputs, texts=texts, options=reading)
    return Corpus(inputs, texts=texts, options=reading)
