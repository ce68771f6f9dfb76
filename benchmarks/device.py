"""The solver on each device, beside the default: time per pass, whole training, and where the time goes.

    python -m benchmarks.device [CORPUS ...] [--devices cpu cuda torch-cpu] [--vocab-size 32768] [--runs 3]

Each corpus is counted once, and the devices take turns at training from its counts to a checked certificate.
A pass includes its part of the copies to and from the device, which also wait for the device to finish.
"""

import argparse
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from unittest.mock import patch

import torch

from benchmarks.peers import corpus_path
from fewtok import count
from fewtok.certificate import gap_percent
from fewtok.certificate.bound import lower_bound
from fewtok.counts import Counts
from fewtok.runtime.threads import Workers
from fewtok.tokenizer.alphabet import BYTES
from fewtok.training.convex import Goal, Solver
from fewtok.training.convex.relaxation import Relaxation
from fewtok.training.convex.tensors import TensorRelaxation
from fewtok.training.options import DEFAULT_TOKEN_LENGTH

STAGES = [
    (Relaxation, "_run", "passes"),
    (TensorRelaxation, "_run", "passes"),
    (Relaxation, "_refresh", "refresh"),
    (Relaxation, "reprice", "pricing"),
]


@contextmanager
def stages_timed(clock: Callable[[], float]) -> Iterator[Counter]:
    """Seconds by stage, and under "sweeps" the number of passes over the working set."""
    spent: Counter = Counter()

    def timed(method: Callable, stage: str) -> Callable:
        def run(relaxation: Relaxation, *arguments: object) -> object:
            started = clock()
            result = method(relaxation, *arguments)
            spent[stage] += clock() - started
            spent["sweeps"] += len(arguments[0]) + 1 if stage == "passes" else 0
            return result

        return run

    with ExitStack() as stack:
        for owner, name, stage in STAGES:
            stack.enter_context(patch.object(owner, name, timed(getattr(owner, name), stage)))
        yield spent


def trained(counts: Counts, size: int, device: str, options: argparse.Namespace) -> dict:
    clock, on_gpu = time.process_time if options.cpu_time else time.perf_counter, device.startswith("cuda")
    if on_gpu and torch.cuda.is_initialized():
        torch.cuda.reset_peak_memory_stats(device)
    started = clock()
    with stages_timed(clock) as spent, Workers(options.threads) as workers:
        solution = Solver(counts, DEFAULT_TOKEN_LENGTH, workers).solve(
            size - BYTES.size, Goal(options.gap, device=device)
        )
    bound = lower_bound(counts, solution.prices, options.threads)
    return {
        **spent,
        "seconds": clock() - started,
        "tokens": solution.tokens,
        "bound": bound,
        "peak": f"{torch.cuda.max_memory_allocated(device) / 1e9:.2f}" if on_gpu else "",
    }


def race(name: str, options: argparse.Namespace) -> None:
    counts = count(corpus_path(name), threads=options.threads)
    results: dict[str, list[dict]] = {device: [] for device in options.devices}
    for _ in range(options.runs):
        for device, found in results.items():
            found.append(trained(counts, options.vocab_size, device, options))
    print(f"\n{name}, {options.vocab_size:,} ids, median of {options.runs} run(s)\n")
    print(
        "| Device | Seconds | Sweeps | ms per pass | In passes | In refresh | In pricing "
        "| GPU GB | Tokens | Lower bound | Gap |\n|---|" + "--:|" * 10
    )
    for device, found in results.items():
        seconds, passes, refresh, pricing = (
            statistics.median(run[key] for run in found)
            for key in ("seconds", "passes", "refresh", "pricing")
        )
        last = found[-1]
        print(
            f"| {device} | {seconds:.1f} | {last['sweeps']} | {1000 * passes / last['sweeps']:.1f} "
            f"| {passes / seconds:.0%} | {refresh / seconds:.0%} | {pricing / seconds:.0%} | {last['peak']} "
            f"| {last['tokens']:,} | {last['bound']:,} | {gap_percent(last['tokens'], last['bound']):.3f}% |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="*", default=["english"])
    parser.add_argument(
        "--devices", nargs="+", default=["cpu", "cuda" if torch.cuda.is_available() else "torch-cpu"]
    )
    parser.add_argument("--vocab-size", type=int, default=32768)
    parser.add_argument("--gap", type=float, default=0.1)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--threads", type=int)
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; it hides a GPU's time")
    options = parser.parse_args()
    small = count(Path(__file__).parents[1] / "LICENSE")
    for device in options.devices:  # so that no timed run compiles, or starts the GPU
        trained(small, 400, device, options)
    for name in options.corpora:
        race(name, options)


if __name__ == "__main__":
    main()
