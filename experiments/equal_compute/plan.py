"""The study's stages, each a list of models to train. Earlier seeds come first, so a cut leaves pairs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Any

from experiments.equal_compute.runs import BASELINE, Job
from experiments.equal_compute.vocabularies import SETTINGS

WORD_POOLED = "word-pooled"
POOLED_SHAPES = (WORD_POOLED, "word-pooled:width=full")
RATE_TIE = 0.0025
SEARCH_SEED, FIRST_TEST_SEED = 1, 10
ALWAYS_TESTED = (BASELINE, "default", "unconstrained", "portable", "phrases")


def against_baseline(results: Mapping[Job, Any], part: str) -> dict[Job, float]:
    """Percent more bits per byte than BPE's, with the same corpus, size, model and seed."""
    bits = {replace(job, rate=0): line["bits"][part] for job, line in results.items() if line["bits"]}
    pairs = ((job, replace(job, setting=BASELINE)) for job in bits)
    return {job: 100 * (bits[job] / bits[baseline] - 1) for job, baseline in pairs if baseline in bits}


def ranking(search: Mapping[Job, Any]) -> dict[str, float]:
    """The settings from best to worst, by their mean over corpora and sizes of the mean over seeds."""
    cells = defaultdict(lambda: defaultdict(list))
    for job, percent in against_baseline(search, "development").items():
        cells[job.setting][job.corpus, job.size].append(percent)
    means = {setting: fmean(map(fmean, found.values())) for setting, found in cells.items()}
    return dict(sorted(means.items(), key=lambda item: item[1]))


@dataclass(frozen=True)
class Plan:
    batches: Mapping[str, int]  # BPE's bytes in a step, for each corpus
    sizes: tuple[int, ...]
    settings: tuple[str, ...]
    depth: int
    width: int
    context: int
    share: float  # of the training text, which BPE reads in the test
    search_share: float  # the same for the rates and the search
    scored_bytes: int
    learning_rates: tuple[float, ...]
    seeds: int
    scales: bool = False

    @property
    def corpora(self) -> tuple[str, ...]:
        return tuple(self.batches)

    def _job(self, corpus: str, size: int, setting: str, rate: float) -> Job:
        model = self.depth, self.width, self.context, self.search_share, self.batches[corpus]
        return Job(corpus, size, setting, 0, *model, rate, "", self.scored_bytes)

    def rates(self) -> Iterator[Job]:
        """Every tokenizer takes the rate that is chosen for BPE. Pooling picks its own, and a shape."""
        cells = [*product(self.corpora, self.sizes, [BASELINE])]
        cells += product(self.corpora, self.sizes[:1], POOLED_SHAPES)
        return (self._job(*cell, rate) for rate, cell in product(self.learning_rates, cells))

    def search(self, rates: Mapping[Job, Any]) -> Iterator[Job]:
        return self._jobs([SEARCH_SEED], self.settings, "development", rates, 0)

    def test(self, rates: Mapping[Job, Any], search: Mapping[Job, Any]) -> Iterator[Job]:
        """The search's best setting is tested too, if it is not one of those that always are."""
        best = [name for name in [*ranking(search)][:1] if name not in ALWAYS_TESTED]
        tie = RATE_TIE if self.share > self.search_share else 0  # a longer run wants a lower rate
        seeds = range(FIRST_TEST_SEED, FIRST_TEST_SEED + self.seeds)
        jobs = self._jobs(seeds, [*ALWAYS_TESTED, *best, WORD_POOLED], "test,unrelated", rates, tie)
        return (replace(job, share=self.share) for job in jobs)

    def scale(self, rates: Mapping[Job, Any], search: Mapping[Job, Any]) -> Iterator[Job]:
        """The first corpus at the last size again: with a quarter of the text, then with a larger model."""
        cell = self.corpora[0], self.sizes[-1]
        jobs = [job for job in self.test(rates, search) if self.scales and (job.corpus, job.size) == cell]
        yield from (replace(job, share=job.share / 4, batch=job.batch // 2) for job in jobs)
        yield from (replace(job, depth=2 * job.depth, width=2 * job.width, rate=job.rate / 2) for job in jobs)

    def _jobs(
        self, seeds: Iterable[int], settings: Iterable[str], scored: str, rates: Mapping[Job, Any], tie: float
    ) -> Iterator[Job]:
        """At the lowest rate whose bits are within `tie` of the best one's."""
        for seed, setting, corpus, size in product(seeds, settings, self.corpora, self.sizes):
            if setting == WORD_POOLED and size != self.sizes[0]:
                continue  # with the FLOPs of a large head, it would read the text several times
            tuned = POOLED_SHAPES if setting == WORD_POOLED else [BASELINE]
            tried = (self._job(corpus, size, *each) for each in product(tuned, self.learning_rates))
            bits = {job: rates[job]["bits"]["validation"] for job in tried if rates[job]["bits"]}
            ties = [job for job in bits if bits[job] <= min(bits.values()) * (1 + tie)]
            best = min(ties, key=lambda job: job.rate)
            yield replace(
                best, setting=best.setting if setting == WORD_POOLED else setting, seed=seed, scored=scored
            )


_GPU = Plan(
    batches={"english": 65_536, "code": 16_384, "multilingual": 16_384},  # about a thousand steps
    sizes=(8192, 32768),
    settings=tuple(SETTINGS),
    depth=4,
    width=256,
    context=1024,
    share=0.75,  # so that phrases, which read about a quarter more, repeat next to nothing
    search_share=0.75,
    scored_bytes=4_000_000,
    learning_rates=(1e-3, 2e-3, 4e-3, 8e-3),
    seeds=3,
    scales=True,
)
_CPU = Plan(
    batches={"english": 8192},
    sizes=(4096,),
    settings=tuple(name for name in SETTINGS if name not in ("length-12", "digits-3", "o200k")),
    depth=2,
    width=64,
    context=256,
    share=0.19,
    search_share=0.038,
    scored_bytes=750_000,
    learning_rates=(2e-3, 4e-3, 8e-3),
    seeds=3,
)
_REHEARSAL = replace(
    _GPU,
    batches={"code": 2048},
    sizes=(1024,),
    settings=(*ALWAYS_TESTED, "robust"),
    depth=1,
    width=32,
    share=0.002,
    search_share=0.001,
    scored_bytes=4000,
    seeds=2,
)
PLANS = {"gpu": _GPU, "cpu": _CPU, "rehearsal": _REHEARSAL}
