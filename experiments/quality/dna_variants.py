"""Calling planted SNPs from tokens alone, by F1.

python -m experiments.quality.dna_variants

Reads are placed by the simulator's true alignment. A candidate is a site where some read differs from the
reference. The caller sees, for each read there, only the token over the site, so it gains from a tokenizer
whose cuts withstand the errors nearby.
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from experiments.quality import shared
from experiments.quality.dna_cutters import Cutter, Kmers, cutters, rows_of
from experiments.quality.dna_simulation import DNA, GENOMES, PLATFORMS, genome, regions, simulate
from fewtok.runtime.arrays import Array, Ragged

BASES = 25_000  # of each genome, on each side
DEPTH = 8
SNP_RATE = 0.005


@dataclass(frozen=True)
class Pileup:
    fastq: bytes
    reference: Ragged  # of one row
    is_snp: Array
    reads: Ragged
    bases: Array  # the places in `reads.values` of the bases over a candidate
    sites: Array  # for each of those, the candidate's number
    candidates: Array  # places in the reference


def pileup(reference: bytes, platform: str, rng: np.random.Generator) -> Pileup:
    symbols = DNA.symbols(reference)
    is_snp = rng.random(len(symbols)) < SNP_RATE
    sample = np.where(is_snp, (symbols + rng.integers(1, 4, len(symbols))) % 4, symbols)
    run = simulate(platform, DNA.spell(sample), DEPTH, rng)
    reads = rows_of([read.bases for read in run.aligned])
    places = np.concatenate([read.places for read in run.aligned])
    candidates = np.unique(places[(places >= 0) & (reads.values != symbols[places])])
    bases = np.flatnonzero(np.isin(places, candidates))
    sites = np.searchsorted(candidates, places[bases])
    return Pileup(run.fastq, rows_of([reference]), is_snp, reads, bases, sites, candidates)


def features(cutter: Cutter, pile: Pileup) -> Array:
    """The depth; the reads with the reference's token, and the two commonest others; and their shares."""
    tokens = cutter.covering(pile.reads)[pile.bases]
    agrees = tokens == cutter.covering(pile.reference)[pile.candidates][pile.sites]
    depth = np.bincount(pile.sites)
    width = int(tokens.max()) + 1
    groups, sizes = np.unique((pile.sites * width + tokens)[~agrees], return_counts=True)
    order = np.lexsort((-sizes, groups // width))
    sites, sizes = (groups // width)[order], sizes[order]
    ranks = np.arange(len(sites)) - np.searchsorted(sites, sites)
    counts = [np.bincount(pile.sites, agrees)]
    counts += [np.bincount(sites[ranks == rank], sizes[ranks == rank], len(depth)) for rank in (0, 1)]
    return np.column_stack([depth, *counts, *(count / depth for count in counts)])


def judged(cutter: Cutter, training: Pileup, test: Pileup) -> float:
    """F1 against every planted SNP, those that no read shows too. Training chooses the threshold."""
    known, truth = features(cutter, training), training.is_snp[training.candidates]
    model = make_pipeline(StandardScaler(), LogisticRegression()).fit(known, truth)

    def f1(calls: Array, pile: Pileup) -> float:
        return 2 * pile.is_snp[pile.candidates[calls]].sum() / (calls.sum() + pile.is_snp.sum())

    chances = model.predict_proba(known)[:, 1]
    threshold = max(np.arange(0.05, 1, 0.05), key=lambda least: f1(chances > least, training))
    return f1(model.predict_proba(features(cutter, test))[:, 1] > threshold, test)


def pileups(platform: str, data: Path, seed: int) -> list[Pileup]:
    rng = np.random.default_rng(seed)
    parts = [regions(genome(data, name), [BASES, BASES], rng) for name in GENOMES]
    return [pileup(b"".join(side), platform, rng) for side in zip(*parts, strict=True)]


def main() -> None:
    options = shared.parser(__doc__).parse_args()
    results = shared.Results()
    for seed in shared.seeds(options.seeds):
        for platform, title in PLATFORMS.items():
            training, test = pileups(platform, options.data, seed)
            for name, cutter in (cutters(training.fastq, seed) | {"Single bases": Kmers(1)}).items():
                results.add(name, {f"{title}, F1": judged(cutter, training, test)})
    print(results.table())


if __name__ == "__main__":
    main()
