"""Which vocabulary gives the better model for the same training FLOPs.

    python -m experiments.equal_compute [STAGE ...] [--plan cpu] [--minutes 9]

prepare  splits the corpora and trains the tokenizers; it needs no GPU
rates    finds each corpus's learning rate, on passages set aside from the training text
search   trains under every setting, and scores the development text
test     trains under the chosen settings with new seeds, and scores the test and unrelated text
scale    repeats a part of the test with less text, and with a larger model; only the GPU's plan has it
tables   prints the results so far; it needs no GPU
picture  draws the test of the first corpus and size, as choosing.svg among the results

Finished work is kept, so the same command goes on where it stopped.
"""

import argparse
import functools
import multiprocessing
import sys
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

from experiments.equal_compute import corpora, runs
from experiments.equal_compute.picture import draw
from experiments.equal_compute.plan import PLANS, Plan
from experiments.equal_compute.tables import tables
from experiments.equal_compute.vocabularies import train_tokenizer
from fewtok.learn.device import pick_device
from fewtok.runtime.threads import thread_count

STAGES = ("prepare", "rates", "search", "test", "scale", "tables", "picture")
GPU_WORKERS = 8  # one process cannot keep a GPU busy with models this small
SPAWN = multiprocessing.get_context("spawn")


def prepare(plan: Plan, data: Path, folder: Path) -> None:
    for corpus in plan.corpora:
        corpora.split(data, folder, corpus)
    with ProcessPoolExecutor(thread_count(), SPAWN) as pool:
        cells = product(plan.corpora[::-1], plan.sizes, plan.settings)  # the slowest first
        for future in [pool.submit(train_tokenizer, folder, *cell) for cell in cells]:
            future.result()


def jobs_of(stage: str, plan: Plan, results: Path) -> Iterable[runs.Job]:
    rates, search = (runs.read_results(results / f"{name}.jsonl") for name in ("rates", "search"))
    if stage == "rates":
        return plan.rates()
    if not all(job in rates for job in plan.rates()):
        sys.exit(f"The stage {stage} needs the stage rates. Finish that first.")
    if stage == "search":
        return plan.search(rates)
    if not all(job in search for job in plan.search(rates)):
        sys.exit(f"The stage {stage} needs the stage search. Finish that first.")
    return plan.test(rates, search) if stage == "test" else plan.scale(rates, search)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("stages", nargs="*", metavar="STAGE", default=STAGES)
    parser.add_argument("--plan", choices=PLANS, default="cpu", help="how many models, and how large")
    parser.add_argument("--data", type=Path, default=Path("../shared/data"), help="the folder of corpora")
    parser.add_argument("--work", type=Path, default=Path("build/equal-compute"), help="text and tokenizers")
    parser.add_argument("--results", type=Path, help="a file for each stage; else build/PLAN")
    parser.add_argument("--minutes", type=float, default=1e9, help="no model starts after this long")
    parser.add_argument("--device")
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"There is no stage {min(unknown)}. Choose from {', '.join(STAGES)}.")
    plan, deadline = PLANS[options.plan], time.time() + 60 * options.minutes
    options.results = options.results or Path("build", options.plan)
    if "prepare" in options.stages:
        prepare(plan, options.data, options.work)

    cores = thread_count()
    workers = min(cores, GPU_WORKERS) if pick_device(options.device).type == "cuda" else cores
    work = functools.partial(runs.train, folder=options.work, device_name=options.device, deadline=deadline)
    with ProcessPoolExecutor(workers, SPAWN) as pool:
        for stage in (stage for stage in STAGES[1:-2] if stage in options.stages):
            jobs = jobs_of(stage, plan, options.results)
            if undone := runs.train_all(jobs, options.results / f"{stage}.jsonl", pool, work):
                sys.exit(f"The time is up, with {undone} models of {stage} to go. Run it again.")
    if "tables" in options.stages:
        print(*tables(options.work, options.results), sep="\n")
    if "picture" in options.stages:
        test = runs.read_results(options.results / "test.jsonl")
        draw(test, plan.corpora[0], plan.sizes[0], options.results / "choosing.svg")


if __name__ == "__main__":
    main()
