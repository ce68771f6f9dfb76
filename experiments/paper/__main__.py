"""Run what the cache lacks, then print the tables: python -m experiments.paper CORPUS --cache DIR"""

import argparse
import hashlib
import importlib.util
import sys
from pathlib import Path

from fewtok.training.options import parse_sizes

from . import convex, rivals
from .method import Method
from .results import Results
from .samples import THIRDS, samples
from .tables import tables

# Each trainer, the results that it gives, and the module that it needs.
TRAINERS: dict[str, tuple[Method, tuple[str, ...], str]] = {
    "bpe": (rivals.bpe, ("bpe",), "fewtok"),
    "unigram": (rivals.unigram, ("unigram",), "sentencepiece"),
    "greedtok": (rivals.greedtok, ("greedtok",), "pcatt"),
    "roundings": (convex.roundings, convex.ROUNDINGS, "fewtok"),
    "default": (convex.default, ("default",), "fewtok"),
}


def main() -> None:
    given = _arguments()
    with given.corpus.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    folder = given.cache / f"{digest[:16]}-{given.work_field}"
    counts, results = samples(given.corpus, given.work_field, folder), Results(folder)
    for name, sample in counts.items():
        print(f"{name}: {sample.stats.documents:,} documents, {sample.stats.bytes:,} bytes", file=sys.stderr)

    plan = {"training": given.sizes} | dict.fromkeys(THIRDS, given.stability_sizes)
    for name in given.run:
        train, methods, module = TRAINERS[name]
        for sample, sizes in plan.items():
            wanted = [size for size in sizes if not all(results.has(sample, m, size) for m in methods)]
            if wanted and not importlib.util.find_spec(module):
                print(
                    f"Leaving out {name}: {module} is not installed. See experiments/paper/README.md.",
                    file=sys.stderr,
                )
                break
            for learned in train(counts[sample], wanted) if wanted else ():
                tokens = results.add(sample, learned, counts[sample], counts["held-out"])["tokens"]
                print(f"{sample}, {learned.method}, {learned.size:,}: {tokens:,} tokens", file=sys.stderr)

    for title, table in tables(results, counts, given.sizes, given.stability_sizes):
        print(f"### {title}\n\n{table}\n")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m experiments.paper", description=__doc__)
    parser.add_argument("corpus", type=Path, help="a file of records, such as JSON Lines")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache" / "fewtok" / "paper")
    parser.add_argument("--work-field", default="title", help="documents that share it stay together")
    parser.add_argument("--sizes", type=parse_sizes, default="8k,16k,32k,64k,128k,256k")
    parser.add_argument("--stability-sizes", type=parse_sizes, default="8k,32k")
    parser.add_argument("--run", nargs="*", choices=TRAINERS, default=[*TRAINERS], help="none only prints")
    return parser.parse_args()


if __name__ == "__main__":
    main()
