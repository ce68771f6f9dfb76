"""Phrase tokens beside BPE: tokens on the corpus and on held-out sources, and the speed of both ends.

    python -m experiments.phrases tokens [--sources NAME ...]
    python -m experiments.phrases speed [--runs 3]

BPE has the nanochat split. For a held-out source, both train on the other sources alone.
"""

import argparse
import functools
import statistics
import tempfile
import time
from pathlib import Path

import fewtok
from benchmarks.peers import corpus_path, texts_of
from benchmarks.train import ours
from fewtok.corpus import Corpus

SOURCES = ["wikipedia-longtail", "eltec-novels", "openstax", "python-doc"]

_train = functools.partial(fewtok.train, unconstrained=True)


def tokens(corpus: Path, size: int, sources: list[str]) -> None:
    documents = list(Corpus(corpus).documents())
    print("| Scored on | BPE's tokens | With phrases | Fewer by | Word slots | Phrase slots |")
    print("|---|--:|--:|--:|--:|--:|")
    for source in [None, *sources]:
        training = [d.text for d in documents if d.fields["source"] != source]
        scored = [d.text for d in documents if source in (None, d.fields["source"])]
        bpe = _train(texts=training, vocab_size=size, method="bpe", split="nanochat", special=[])
        phrases = _train(texts=training, vocab_size=size, phrases=True, special=[])
        before, after = (len(each.encode_batch(scored).values) for each in (bpe, phrases))
        slots = " | ".join(f"{phrases.stage_certificates[s].prices.slots:,}" for s in ("words", "phrases"))
        name = f"{source}, held out" if source else "the training text"
        print(f"| {name} | {before:,} | {after:,} | {1 - after / before:.2%} | {slots} |", flush=True)


def speed(corpus: Path, size: int, runs: int) -> None:
    import tiktoken
    from transformers import AutoTokenizer

    ours(Path(__file__).parents[1] / "LICENSE", 400, ["--phrases"])  # so that no timed run compiles
    options = {"plain": [], "--phrases": ["--phrases"]}
    found = [
        {name: ours(corpus, size, [*flags, "--unconstrained"], "words") for name, flags in options.items()}
        for _ in range(runs)
    ]
    print("| Training | Seconds | Peak GB |\n|---|--:|--:|")
    for name in options:
        seconds, peak = (
            statistics.median(r[name]["seconds"] for r in found),
            max(r[name]["peak"] for r in found),
        )
        print(f"| {name} | {seconds:.1f} | {peak:.2f} |", flush=True)

    texts = texts_of(corpus)
    phrases = _train(texts=texts, vocab_size=size, phrases=True)
    bpe = _train(texts=texts, vocab_size=size, method="bpe", split="nanochat")
    ranks = {token: rank for rank, token in enumerate(bpe.tokens.to_bytes())}
    peer = tiktoken.Encoding("bpe", pat_str=bpe.split.pattern, mergeable_ranks=ranks, special_tokens={})
    print("\n| Encoding | MB/s |\n|---|--:|")
    for name, encode in ("phrases", phrases.encode_batch), ("tiktoken, BPE", peer.encode_ordinary_batch):
        times = []
        for _ in range(runs):
            phrases.encoder.clear_cache()
            started = time.perf_counter()
            encode(texts)
            times.append(time.perf_counter() - started)
        print(f"| {name} | {phrases.manifest['corpus']['bytes'] / 1e6 / statistics.median(times):.0f} |")

    with tempfile.TemporaryDirectory() as folder:
        phrases.save(folder)
        theirs = AutoTokenizer.from_pretrained(folder)(texts[::10], split_special_tokens=True)["input_ids"]
    same = sum(a == b.tolist() for a, b in zip(theirs, phrases.encode_batch(texts[::10]), strict=True))
    print(f"\nAutoTokenizer gives the same ids for {same:,} of {len(theirs):,} documents.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("table", choices=["tokens", "speed"])
    parser.add_argument("--corpus", default="english")
    parser.add_argument("--vocab-size", type=int, default=32768)
    parser.add_argument("--sources", nargs="*", default=SOURCES)
    parser.add_argument("--runs", type=int, default=3)
    arguments = parser.parse_args()
    corpus = corpus_path(arguments.corpus)
    if arguments.table == "tokens":
        tokens(corpus, arguments.vocab_size, arguments.sources)
    else:
        speed(corpus, arguments.vocab_size, arguments.runs)


if __name__ == "__main__":
    main()
