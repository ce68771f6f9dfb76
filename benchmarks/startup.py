"""What a user waits for before any work: help, loading a tokenizer, and the first run's compiling.

python -m benchmarks.startup
"""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import corpus_path

RUNS = 7
TRIVIAL = "import numba\n\n\n@numba.njit(cache=True)\ndef one(x):\n    return x + 1\n\n\none(1)\n"


def seconds(*arguments: object, cache: Path) -> float:
    started = time.perf_counter()
    environment = os.environ | {"NUMBA_CACHE_DIR": str(cache)}
    subprocess.run([sys.executable, *map(str, arguments)], env=environment, capture_output=True, check=True)
    return time.perf_counter() - started


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        cache, tokenizer = folder / "cache", folder / "tokenizer"
        train = (
            "-m",
            "fewtok",
            "train",
            corpus_path("code"),
            "-o",
            tokenizer,
            "--vocab-size",
            32768,
            "--overwrite",
        )
        first, second = (seconds(*train, cache=cache) for _ in range(2))
        (folder / "trivial.py").write_text(TRIVIAL)
        commands = {
            "`fewtok --help`": ("-m", "fewtok", "--help"),
            "Load 32,768 ids and encode a line": (
                "-c",
                f"import fewtok; fewtok.load({name!r} + '/tokenizer').encode('A line.')",
            ),
            "Call one trivial cached Numba kernel": (folder / "trivial.py",),
        }
        times = [[seconds(*command, cache=cache) for command in commands.values()] for _ in range(RUNS)]
    print("| A fresh process | Seconds |\n|---|--:|")
    for label, own in zip(commands, zip(*times, strict=True), strict=True):
        print(f"| {label} | {statistics.median(own):.2f} |")
    print(f"| Compiling, in the first `train` | {first - second:.0f} |")


if __name__ == "__main__":
    main()
