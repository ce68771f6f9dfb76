import importlib
from types import SimpleNamespace

from fewtok.counts.statistics import Needs


class Rereading:
    def __init__(self, inputs, texts, options, held_share=0, limit=None, specials=()):
        self._given = {"inputs": inputs, "texts": texts, "reading": options, "specials": tuple(specials)}
        self._needs = {"holdout": held_share, "limit": limit, "sample_bytes": 1}

    def __enter__(self):
        return self

    def __exit__(self, *_):
        pass

    def __iter__(self):
        domain = self._domain
        if domain._replay:
            return (batch.runs for batch in domain._replay.batches(domain.specials, False))
        return (
            batch.runs
            for batch in domain._pass("", Needs(holdout=self._needs["holdout"])).batches(domain._corpus)
        )

    def statistics(self, split, workers, **more):
        opening = importlib.import_module("fewtok.domains.opening")
        self._domain = opening.open_domain(**self._given, domain="text", split=split, threads=workers.count)
        pipes = self._domain._corpus.read_once
        return self._domain.statistics(Needs(**self._needs | more | {"sample_bytes": 1 if pipes else None}))

    def count(self, split, workers, watch=None):
        counts = self.statistics(split, workers).counts
        for runs in self if watch else ():
            watch(SimpleNamespace(runs=runs, groups=[], terms=None))
        return counts
