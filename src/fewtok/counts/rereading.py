"""The documents to train on, for jobs that read them more than once."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from typing import Self

from fewtok.corpus import Corpus, Inputs, ReadOptions
from fewtok.counts.counting import count_here, warn_read_here
from fewtok.counts.holdout import Sides
from fewtok.counts.left_out import MemoryLimit
from fewtok.counts.specials import Runs, SpecialSpellings
from fewtok.counts.spool import Spool
from fewtok.counts.table import Counts
from fewtok.runtime import array_files
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.work import Workers
from fewtok.split import SplitRule


class Rereading:
    """A corpus less its held-out share and the specials' spellings. Count it first, then iterate over it.

    Inputs that can be read only once wait on disk until the `with` block ends.
    """

    def __init__(
        self,
        inputs: Inputs,
        texts: Iterable[str | bytes] | None,
        options: ReadOptions,
        held_share: float = 0,
        limit: MemoryLimit | None = None,
        specials: Iterable[str] = (),
    ) -> None:
        self._limit, self.specials = limit, SpecialSpellings(specials)
        self.corpus, self._held_share = Corpus(inputs, texts=texts, options=options), held_share
        if stored := [source for source in self.corpus.sources if array_files.is_stored(source)]:
            raise InputError(f"{stored[0]} holds counts, and these options need documents. Give the corpus.")
        warn_read_here("text for --phrases, --balance, --robust and --min-documents")
        once = isinstance(texts, Iterator) or any(source.is_read_once for source in self.corpus.sources)
        self._spool, self._open = Spool("the text of a pipe") if once else None, ExitStack()

    def __enter__(self) -> Self:
        if self._spool:
            self._open.enter_context(self._spool)
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def __iter__(self) -> Iterator[Runs]:
        return map(self.specials.remove, self._spool or Sides(self._held_share).kept(self.corpus.batches()))

    def count(
        self, split: SplitRule, workers: Workers, watch: Callable[[Runs], None] | None = None
    ) -> Counts:
        return count_here(
            self.corpus, split, self.specials, workers.count, self._limit, self.first_pass(watch)
        )

    def first_pass(self, watch: Callable[[Runs], None] | None = None) -> Sides:
        """What the pass that counts the `corpus` must put its documents through."""

        def on_kept(batch: Ragged) -> None:
            if watch:
                watch(self.specials.remove(batch))
            if self._spool:
                self._spool.add(batch)

        return Sides(self._held_share, on_kept)
