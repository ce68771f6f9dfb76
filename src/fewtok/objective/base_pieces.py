"""Counting a corpus as a pretrained BPE sees it: after its normalizer, and without its added tokens.

`extend`, `shrink` and `verify` share this.
"""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from fewtok.corpus import Corpus, Inputs, ReadOptions, expand
from fewtok.counts import Counts
from fewtok.counts.statistics import Needs, Statistics
from fewtok.domains import Domain, open_corpus
from fewtok.options import Options
from fewtok.runtime.array_files import is_array_file
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.backends.bpe_model import BpeModel


@dataclass(frozen=True)
class BasePieces:
    domain: Domain
    source: Corpus | None  # of the domain's texts, if those are rewritten on the way

    def statistics(self, needs: Needs) -> Statistics:
        found = self.domain.statistics(needs)
        if self.source is None:
            return found
        return replace(
            found, counts=replace(found.counts, stats=self.source.stats, inputs=self.source.manifest())
        )


@contextmanager
def open_pieces(
    model: BpeModel | None,
    options: Options,
    inputs: "Inputs | Counts",
    texts: Iterable[str | bytes] | None,
    specials: Sequence[str],
    reading: ReadOptions,
    **corpus: Any,
) -> Iterator[BasePieces]:
    """`open_corpus`, whose further keywords are `corpus`. Without a `model`, the text is counted as it is."""
    source = None
    if model:
        specials = [*dict.fromkeys([*specials, *model.added])]
    if model and model.rewrites:
        if isinstance(inputs, Counts) or any(map(is_array_file, sources := expand(inputs))):
            raise InputError(
                "The base rewrites text before it cuts it, so counts do not serve. Give the text."
            )
        source = Corpus(sources, texts=texts, options=reading)
        documents = (text for batch in source.batches() for text in batch.to_bytes())
        inputs, texts = (), (model.rewrite(text.decode(errors="replace")) for text in documents)
    with open_corpus(options, inputs, texts, specials, reading=reading, **corpus) as domain:
        yield BasePieces(domain, source)
