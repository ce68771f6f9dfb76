"""What published tokenizers, and a BPE that Hugging Face trains on the corpus itself, waste on a corpus.

    python -m experiments.certify_peers CORPUS [-t TOKENIZER ...] [--vocab-size 32768] [--threads N]

Prints the table in README.md, and each run's CPU seconds on stderr. The name `bpe` stands for the
trained one, which needs `tokenizers` 0.23: it is byte-level, with the nanochat split and no special token.
"""

import argparse
import sys
import tempfile
import time
from pathlib import Path

import tokenizers

import fewtok
from benchmarks.peers import hugging_face_bpe, texts_of

PEERS = (
    "bpe",
    "openai-community/gpt2",
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
)
COLUMNS = ("Ids", "Tokens", "Resegmented", "Best found", "Lower bound", "Gap", "Conditions")


def train_bpe(corpus: str, size: int, path: Path) -> Path:
    hugging_face_bpe(texts_of(corpus), size).save(str(path))
    return path


def row(name: str, spec: str | Path, corpus: str, threads: int | None) -> str:
    started = time.process_time()
    found = fewtok.certify(spec, corpus, threads=threads)
    print(f"{name}: {time.process_time() - started:.1f} CPU seconds, stop {found.stop}", file=sys.stderr)
    counts = (found.vocab_size, found.tokens, found.resegmented_tokens, found.best_tokens, found.lower_bound)
    cells = [
        f"`{name}`",
        *("none" if count is None else f"{count:,}" for count in counts),
        "none" if found.gap_percent is None else f"{found.gap_percent:.2f}%",
        ", ".join(f"`{condition.key}`" for condition in found.conditions) or found.reason or "none",
    ]
    return f"| {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("-t", "--tokenizer", action="append")
    parser.add_argument("--vocab-size", type=int, default=32768)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    names = args.tokenizer or PEERS
    if "bpe" in names and not hasattr(tokenizers, "trainers"):
        parser.error("this version of tokenizers cannot train; install 0.23, or name the others with -t")

    print(f"| Tokenizer | {' | '.join(COLUMNS)} |\n|---|{'--:|' * (len(COLUMNS) - 1)}---|")
    with tempfile.TemporaryDirectory() as folder:
        for name in names:
            spec = (
                train_bpe(args.corpus, args.vocab_size, Path(folder, "bpe.json")) if name == "bpe" else name
            )
            print(row(name, spec, args.corpus, args.threads), flush=True)


if __name__ == "__main__":
    main()
