"""How soon each command ends after Ctrl-C, and what it leaves.

    python -m benchmarks.interrupts [CORPUS] [--moments 0.3 1 2 4 8] [--only COMMAND ...]

Each command starts afresh for each moment, and its process group gets SIGINT as from a terminal. `compiling`
is `train` with an empty cache of kernels. A command that finishes before a moment is not counted there.
"""

import argparse
import os
import shlex
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.peers import DATA, corpus_path

FEWTOK = [sys.executable, "-m", "fewtok"]
PREPARATION = [
    "train {corpus} -o {ready}/tok --vocab-size 32k",
    "encode {ready}/tok {corpus} -o {ready}/shards --format megatron",
]
COMMANDS = {
    "compiling": "train {corpus} -o out --vocab-size 32k",
    "train": "train {corpus} -o out --vocab-size 8k --report out.html",
    "train --phrases": "train {corpus} -o out --vocab-size 32k --phrases",
    "train, DNA": "train {reads} -o out --vocab-size 1k",
    "count": "count {corpus} -o out",
    "verify": "verify {ready}/tok {corpus}",
    "sweep": "sweep {corpus} --sizes 8k,16k,32k -o out",
    "extend": "extend {ready}/tok {corpus} --add 4k -o out",
    "shrink": "shrink {ready}/tok {corpus} --vocab-size 8k -o out",
    "tune": "tune {reads} -o out --vocab-size 1k",
    "certify": "certify google-t5/t5-small {corpus} -o out",
    "compare": "compare {corpus} -t openai-community/gpt2 -t {ready}/tok --report out.html",
    "evaluate": "evaluate -t {ready}/tok -t bytes --train {corpus} --test {other}",
    "word-pooled": "word-pooled train {corpus} -o out",
    "curate": "curate {corpus} -o out",
    "budget": "budget google-t5/t5-small {corpus}",
    "mix": "mix {ready}/recipe.toml -o out",
    "encode": "encode google-t5/t5-small {corpus} -o out --format megatron",
    "decode": "decode {ready}/tok {ready}/shards -o out",
    "check": "check {ready}/shards",
    "inspect": "inspect {ready}/tok",
    "export": "export {ready}/tok -o out",
    "demo": "demo",
}


def interrupted(words: list[str], moment: float, is_cold: bool) -> tuple[float, list[str]] | None:
    """The seconds from the signal to the end, and the faults; None if the command finished first."""
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as cache:
        environment = os.environ | {"TMPDIR": folder} | ({"NUMBA_CACHE_DIR": cache} if is_cold else {})
        with subprocess.Popen(
            [*FEWTOK, *words],
            cwd=folder,
            env=environment,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.PIPE,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            try:
                _, said = process.communicate(timeout=moment)
            except subprocess.TimeoutExpired:
                sent = time.perf_counter()
                os.killpg(process.pid, signal.SIGINT)
                _, said = process.communicate()
                seconds = time.perf_counter() - sent
            else:
                return sys.exit(said.decode()) if process.returncode else None
        if process.returncode == 0:
            return None
        left = [path.name for path in Path(folder).iterdir()]
        faults = [f"left {name}" for name in left if not name.startswith("torchinductor")]  # PyTorch's cache
        faults += ["a traceback"] * (b"Traceback" in said)
        return seconds, faults + [f"exit {process.returncode}"] * (process.returncode != 130)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus", nargs="?", default="english")
    parser.add_argument("--moments", nargs="+", type=float, default=[0.3, 1, 2, 4, 8])
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as ready:
        corpus, reads = corpus_path(arguments.corpus).resolve(), DATA / "dna/nanopore_barcode_1k.fastq.gz"
        places = {"corpus": corpus, "other": corpus_path("code"), "reads": reads, "ready": ready}

        def words(command: str) -> list[str]:
            return [word.format(**places) for word in shlex.split(command)]

        for command in PREPARATION:
            subprocess.run([*FEWTOK, *words(command)], check=True, capture_output=True)
        Path(ready, "recipe.toml").write_text(f"tokenizer = 'tok'\n[sources.all]\npath = '{corpus}'\n")
        print("| Command | Signals | Slowest end, seconds | Faults |\n|---|--:|--:|---|")
        for name in arguments.only:
            ends = []
            for moment in sorted(arguments.moments):
                if not (end := interrupted(words(COMMANDS[name]), moment, name == "compiling")):
                    break
                ends.append((moment, *end))
            faults = "; ".join(f"at {moment} s {', '.join(found)}" for moment, _, found in ends if found)
            slowest = f"{max(seconds for _, seconds, _ in ends):.2f}" if ends else ""
            print(f"| {name} | {len(ends)} | {slowest} | {faults} |", flush=True)


if __name__ == "__main__":
    main()
