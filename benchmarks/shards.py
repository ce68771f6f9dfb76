"""`fewtok encode` beside datatrove's tokenizing step, and the peak memory at ten times the input.

    python -m benchmarks.shards [CORPUS] [--bytes 10MB] [--runs 3] [--only speed|memory]

Both read the same .jsonl.zst files with the same tokenizer.json, use every core, and write datatrove's
format in order. fewtok is timed as a whole command. datatrove is timed from its reader's first document
to its last write, without Python's start or its imports, both as one task whose tokenizer uses every core
and as one task for each core.
"""

import argparse
import json
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from huggingface_hub import hf_hub_download

from benchmarks.peers import corpus_path
from benchmarks.train import measured
from fewtok.cli.numbers import PARSERS
from fewtok.corpus import Corpus
from fewtok.runtime.compression import zstd
from fewtok.runtime.threads import thread_count

FEWTOK = [sys.executable, "-m", "fewtok"]


def write_copy(corpus: Path, folder: Path, most: int, mark: str = "") -> int:
    """The first `most` bytes of text, dealt to a file for each core. Gives the bytes written."""
    folder.mkdir(exist_ok=True)
    files = [
        zstd.open(folder / f"{mark}{number}.jsonl.zst", "wb", level=1) for number in range(thread_count())
    ]
    size = 0
    for number, document in enumerate(Corpus(corpus).documents()):
        line = json.dumps({"text": mark + document.text}, ensure_ascii=False) + "\n"
        files[number % len(files)].write(line.encode())
        if (size := size + len(document.text.encode())) >= most:
            break
    for file in files:
        file.close()
    return size


def run_datatrove(tokenizer: str, corpus: str, output: str, rank: str, tasks: str) -> None:
    """One task, as datatrove's executors run it. Prints its seconds and its CPU seconds."""
    from datatrove.pipeline.readers import JsonlReader
    from datatrove.pipeline.tokens import DocumentTokenizer

    reader = JsonlReader(corpus)
    step = DocumentTokenizer(output, tokenizer, eos_token="<|endoftext|>", shuffle_documents=False)
    started, spent = time.perf_counter(), time.process_time()
    step.run(reader.run(None, int(rank), int(tasks)), int(rank), int(tasks))
    print(time.perf_counter() - started, time.process_time() - spent)


def theirs(file: Path, corpus: Path, output: Path, tasks: int) -> tuple[float, float]:
    environment = os.environ | ({"TOKENIZERS_PARALLELISM": "false"} if tasks > 1 else {})
    commands = (
        [sys.executable, "-m", "benchmarks.shards", "--task", file, corpus, output, str(n), str(tasks)]
        for n in range(tasks)
    )
    running = [
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, env=environment)
        for command in commands
    ]
    times = [[float(word) for word in process.communicate()[0].split()] for process in running]
    return max(seconds for seconds, _ in times), sum(spent for _, spent in times)


def ours(tokenizer: Path, corpus: Path, output: Path) -> tuple[float, float]:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    _, seconds, _ = measured([*FEWTOK, "encode", tokenizer, corpus, "-o", output, "--format", "datatrove"])
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return seconds, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def race(name: str, tokenizer: Path, corpus: Path, size: int, runs: int) -> None:
    file = tokenizer / "tokenizer.json" if tokenizer.is_dir() else tokenizer
    contenders = {"fewtok encode": lambda output: ours(tokenizer, corpus, output)}
    for tasks in dict.fromkeys([1, thread_count()]):
        contenders[f"datatrove, tasks={tasks}"] = lambda output, n=tasks: theirs(file, corpus, output, n)
    times: dict[str, list[tuple[float, float]]] = {contender: [] for contender in contenders}
    ids = {}
    for _ in range(runs):
        for contender, run in contenders.items():
            with tempfile.TemporaryDirectory() as output:
                times[contender].append(run(Path(output)))
                ids[contender] = b"".join(map(Path.read_bytes, sorted(Path(output).glob("*.ds"))))
    medians = {
        contender: [*map(statistics.median, zip(*own, strict=True))] for contender, own in times.items()
    }
    first = next(iter(contenders))
    for contender, (seconds, spent) in medians.items():
        same = "yes" if ids[contender] == ids[first] else "NO"
        print(
            f"| {name} | {contender} | {seconds:.2f} | {size / seconds / 1e6:.1f} | "
            f"{seconds / medians[first][0]:.1f}× | {spent:.2f} | {spent / medians[first][1]:.1f}× | {same} |",
            flush=True,
        )


def memory(tokenizer: Path, corpus: Path, work: Path, most: int) -> None:
    """Each copy's documents get another first word, so that they are no exact duplicates."""
    sizes = [write_copy(corpus, work / "tenfold", most, f"copy{number} ") for number in range(10)]
    print(
        f"\n| Peak memory, MB | {sizes[0] / 1e6:.0f} MB of text | {sum(sizes) / 1e6:.0f} MB |\n|---|--:|--:|"
    )
    peaks: dict[str, list[float]] = {}
    for folder in (work / "corpus", work / "tenfold"):
        recipe = f"tokenizer = '{tokenizer}'\nvalidation = '100k'\n[sources.text]\npath = '{folder}'"
        (work / "recipe.toml").write_text(recipe)
        with tempfile.TemporaryDirectory(dir=work) as output:
            commands = {
                "encode": [tokenizer, folder, "-o", f"{output}/shards", "--format", "megatron"],
                "budget": [tokenizer, folder],
                "mix": [work / "recipe.toml", "-o", f"{output}/mix"],
            }
            for name, arguments in commands.items():
                peaks.setdefault(name, []).append(measured([*FEWTOK, name, *arguments])[2])
    for name, (small, large) in peaks.items():
        print(f"| `{name}` | {1000 * small:.0f} | {1000 * large:.0f} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus", nargs="?", default="english")
    parser.add_argument("--bytes", type=PARSERS["SIZE"], default=10**15, help="use only so much of its text")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", choices=["speed", "memory"])
    parser.add_argument(
        "--tokenizer", type=Path, help="a fewtok folder; unasked, one of 32,768 ids is trained"
    )
    parser.add_argument("--task", nargs=5, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.task:
        run_datatrove(*options.task)
        return
    with tempfile.TemporaryDirectory() as name:
        work, source = Path(name), corpus_path(options.corpus)
        size, corpus = write_copy(source, work / "corpus", options.bytes), work / "corpus"
        tokenizer = options.tokenizer.resolve() if options.tokenizer else work / "tokenizer"
        if not options.tokenizer:
            measured([*FEWTOK, "train", corpus, "-o", tokenizer, "--vocab-size", 32768])
        if options.only != "memory":
            tokenizers = {
                "fewtok": tokenizer,
                "GPT-2": Path(hf_hub_download("openai-community/gpt2", "tokenizer.json")),
            }
            write_copy(source, work / "warm", 1)
            for number, each in enumerate(tokenizers.values()):  # compiles any kernel that is not cached
                ours(each, work / "warm", work / f"warm-{number}")
            print(f"{size / 1e6:.0f} MB of text, {thread_count()} cores, the median of {options.runs}\n")
            print("| Tokenizer | Tool | Seconds | MB/s | Ratio | CPU seconds | Ratio | Same ids |")
            print("|---|---|--:|--:|--:|--:|--:|---|")
            for label, each in tokenizers.items():
                race(label, each, corpus, size, options.runs)
        if options.only != "speed":
            memory(tokenizer, source, work, options.bytes)


if __name__ == "__main__":
    main()
