"""Which genome is a read from? Species by macro F1, and one pathogen against a background by MCC.

python -m experiments.quality.dna_classes species
python -m experiments.quality.dna_classes pathogen
"""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.metrics import f1_score, matthews_corrcoef
from sklearn.svm import LinearSVC

from experiments.quality import shared
from experiments.quality.dna_cutters import Cutter, cutters, rows_of
from experiments.quality.dna_simulation import GENOMES, PLATFORMS, genome, regions, simulate
from fewtok.runtime.arrays import Array, Ragged

PATHOGEN = GENOMES.index("v_cholerae_O395")
SHARES = {"species": (0.25, 0.25, 0.25, 0.25), "pathogen": (0.3, 0.3, 0.3, 0.1)}
MEASURES = {"species": "Macro F1", "pathogen": "MCC"}
BASES = (1_000_000, 400_000, 800_000)  # to train, to validate and to test, each read once on average
PENALTIES = (0.03, 0.3, 3.0)


@dataclass(frozen=True)
class Side:
    fastq: bytes
    reads: Ragged
    labels: Array


def sides(task: str, platform: str, data: Path, seed: int) -> list[Side]:
    rng = np.random.default_rng(seed)
    runs = [
        [
            simulate(platform, region, 1, rng)
            for region in regions(genome(data, name), [round(share * bases) for bases in BASES], rng)
        ]
        for name, share in zip(GENOMES, SHARES[task], strict=True)
    ]
    found = []
    for side in zip(*runs, strict=True):
        labels = np.repeat(np.arange(len(side)), [len(run.reads) for run in side])
        reads = rows_of([read for run in side for read in run.reads])
        fastq = b"".join(run.fastq for run in side)
        found.append(Side(fastq, reads, labels if task == "species" else labels == PATHOGEN))
    return found


def judged(task: str, cutter: Cutter, training: Side, validation: Side, test: Side) -> float:
    """A linear machine over TF-IDF of the tokens. Validation chooses its penalty and any threshold."""
    weighting = TfidfTransformer()
    known = weighting.fit_transform(_bags(cutter, training.reads))
    checked, unseen = (weighting.transform(_bags(cutter, side.reads)) for side in (validation, test))

    def score(model: LinearSVC, bags: sparse.csr_array, labels: Array) -> float:
        if task == "species":
            return f1_score(labels, model.predict(bags), average="macro")
        threshold = np.quantile(model.decision_function(checked), 1 - training.labels.mean())
        return matthews_corrcoef(labels, model.decision_function(bags) > threshold)

    models = [
        LinearSVC(C=c, dual=True, tol=0.1, random_state=0).fit(known, training.labels) for c in PENALTIES
    ]
    return score(max(models, key=lambda model: score(model, checked, validation.labels)), unseen, test.labels)


def _bags(cutter: Cutter, reads: Ragged) -> sparse.csr_array:
    ids = cutter.ids(reads)
    parts = np.ones(len(ids.values)), ids.values.astype(np.int32), ids.offsets.astype(np.int32)
    bags = sparse.csr_array(parts, shape=(len(ids), cutter.size))
    bags.sum_duplicates()
    return bags


def main() -> None:
    parser = shared.parser(__doc__)
    parser.add_argument("task", choices=SHARES)
    options = parser.parse_args()
    results = shared.Results()
    for seed in shared.seeds(options.seeds):
        for platform, title in PLATFORMS.items():
            training, validation, test = sides(options.task, platform, options.data, seed)
            for name, cutter in cutters(training.fastq, seed).items():
                value = judged(options.task, cutter, training, validation, test)
                results.add(name, {f"{title}, {MEASURES[options.task]}": value})
    print(results.table())


if __name__ == "__main__":
    main()
