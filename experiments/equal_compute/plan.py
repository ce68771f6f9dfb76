"""The study's stages, each a list of models to train. Earlier seeds come first, so a cut leaves pairs."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import product
from statistics import fmean
from typing import Any

from experiments.equal_compute.corpora import CORPORA
from experiments.equal_compute.runs import BASELINE, Job
from experiments.equal_compute.vocabularies import SETTINGS

WORD_POOLED = "word-pooled"
RATES = (5e-4, 1e-3, 2e-3, 4e-3)
SEARCH_SEEDS, TEST_SEEDS = range(1, 3), range(10, 15)
ALWAYS_TESTED = (BASELINE, "default", "unconstrained", "phrases")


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
    corpora: tuple[str, ...] = CORPORA
    sizes: tuple[int, ...] = (8192, 32768)
    settings: tuple[str, ...] = tuple(SETTINGS)
    depth: int = 4
    width: int = 256
    share: float = 0.75  # so that phrases, which read about a quarter more, repeat next to nothing

    def _job(self, corpus: str, size: int, setting: str) -> Job:
        batch = 65_536 if corpus == "english" else 16_384  # about a thousand steps
        return Job(corpus, size, setting, 0, self.depth, self.width, self.share, batch, 0, "")

    def rates(self) -> Iterator[Job]:
        """Every tokenizer takes BPE's best rate, which can only favour BPE."""
        cells = [*product(self.corpora, self.sizes, [BASELINE])]
        cells += product(self.corpora, self.sizes[:1], [WORD_POOLED])
        return (replace(self._job(*cell), rate=rate) for rate, cell in product(RATES, cells))

    def search(self, rates: Mapping[Job, Any]) -> Iterator[Job]:
        return self._jobs(SEARCH_SEEDS, self.settings, "development", rates)

    def test(self, rates: Mapping[Job, Any], search: Mapping[Job, Any]) -> Iterator[Job]:
        """The search chooses two more: its best setting without phrases, and its best with them."""
        ranked = [name for name in ranking(search) if name not in ALWAYS_TESTED]
        best = [[name for name in ranked if name.startswith("phrases") == kind][:1] for kind in (False, True)]
        settings = [*ALWAYS_TESTED, *best[0], *best[1], WORD_POOLED]
        return self._jobs(TEST_SEEDS, settings, "test,unrelated", rates)

    def scale(self, rates: Mapping[Job, Any], search: Mapping[Job, Any]) -> Iterator[Job]:
        """The first corpus at the last size again: with a quarter of the text, then with a larger model."""
        jobs = [
            job
            for job in self.test(rates, search)
            if (job.corpus, job.size) == (self.corpora[0], self.sizes[-1])
            and job.seed in TEST_SEEDS[:3]
            and job.setting != WORD_POOLED
        ]
        yield from (replace(job, share=job.share / 4, batch=job.batch // 2) for job in jobs)
        yield from (replace(job, depth=2 * job.depth, width=2 * job.width, rate=job.rate / 2) for job in jobs)

    def _jobs(
        self, seeds: range, settings: Iterable[str], scored: str, rates: Mapping[Job, Any]
    ) -> Iterator[Job]:
        for seed, setting, corpus, size in product(seeds, settings, self.corpora, self.sizes):
            tuned = (self.sizes[0], setting) if setting == WORD_POOLED else (size, BASELINE)
            tried = [replace(self._job(corpus, *tuned), rate=rate) for rate in RATES]
            best = min(
                (job for job in tried if rates[job]["bits"]), key=lambda j: rates[j]["bits"]["validation"]
            )
            yield replace(best, size=size, setting=setting, seed=seed, scored=scored)


REHEARSAL = Plan(("code",), (1024,), ALWAYS_TESTED, depth=1, width=64, share=0.005)
