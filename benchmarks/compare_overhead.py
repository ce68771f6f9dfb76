"""What `fewtok compare` adds to the tokenizers' own encoding time, and its memory at ten times the corpus.

    python -m benchmarks.compare_overhead CORPUS -t openai-community/gpt2 [-t ...] [--by lang]

Every run is a fresh process on one thread, timed in CPU seconds after the tokenizers are open and the kernels
are loaded. "Encoding" is the time inside the libraries' batch calls during the pass. "Reading" is a pass of
the corpus reader alone. "Own work" is all the rest, the sample's encoding and decoding included.
The long run reads numbered copies of every document, so that no copy is taken for a duplicate.
"""

import argparse
import json
import os
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from fewtok.corpus import Corpus


def measure(corpus: str, specs: list[str], by: str | None) -> dict[str, float]:
    from fewtok import compare
    from fewtok.tokenizer.backends import open_tokenizer

    tokenizers = [open_tokenizer(spec) for spec in specs]
    compare(texts=["Load the kernels: 1, 2, 3. " * 40], tokenizers=tokenizers, by="file", threads=1)

    started = time.process_time()
    result = compare([corpus], tokenizers, by=by, threads=1)
    total = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)

    started = time.process_time()
    for _ in Corpus([corpus]).documents():
        pass
    reading = time.process_time() - started
    encoding = sum(row["encode_cpu_seconds"] for row in result.measured)
    own = total - encoding - reading
    return {
        "bytes": result.corpus["bytes"],
        "encoding": encoding,
        "reading": reading,
        "own": own,
        "peak": peak,
    }


def write_copies(corpus: str, copies: int, by: str | None, path: Path) -> None:
    with path.open("w", encoding="utf-8") as file:
        for copy in range(copies):
            for document in Corpus([corpus]).documents():
                record = {"text": f"{document.text} {copy}"}
                if by:
                    record[by] = str(document.fields[by])
                if "id" in document.fields:
                    record["id"] = f"{document.fields['id']}.{copy}"
                file.write(json.dumps(record, ensure_ascii=False) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("corpus")
    parser.add_argument("-t", "--tokenizer", action="append", required=True)
    parser.add_argument("--by", help="a top-level field of every record")
    parser.add_argument("--copies", type=int, nargs="+", default=[1, 10])
    parser.add_argument("--child", action="store_true", help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure(args.corpus, args.tokenizer, args.by)))
        return

    flags = [f"--tokenizer={spec}" for spec in args.tokenizer] + ([f"--by={args.by}"] if args.by else [])
    one_thread = os.environ | dict.fromkeys(("RAYON_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    print("| Copies | MB | Encoding, s | Own work, s | Adds | Reading, s | Adds with reading | Peak MB |")
    print("|---:" * 8 + "|")
    for copies in args.copies:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "corpus.jsonl"
            write_copies(args.corpus, copies, args.by, path)
            command = [sys.executable, __file__, str(path), "--child", *flags]
            run = json.loads(
                subprocess.run(command, env=one_thread, stdout=subprocess.PIPE, check=True).stdout
            )
        encoding, own, reading = run["encoding"], run["own"], run["reading"]
        print(
            f"| {copies} | {run['bytes'] / 1e6:.1f} | {encoding:.2f} | {own:.2f} | {own / encoding:.1%} "
            f"| {reading:.2f} | {(own + reading) / encoding:.1%} | {run['peak'] / 1e6:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
