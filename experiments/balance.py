"""The cost of each language under `--balance lang`, beside BPE and Hugging Face's ParityBpeTrainer.

    python -m experiments.balance [--score parallel_news] [--only NAME ...]

All train on `multilingual` with one split rule. Those that need parallel text get `parallel`, in NFC.
A language's cost is its tokens per segment of the scored text, as it stands. Needs `tokenizers` 0.23.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import numpy as np
import tokenizers

import fewtok
from benchmarks.peers import corpus_path
from fewtok.corpus import Corpus, ReadOptions
from fewtok.measure.compare.fairness import gini
from fewtok.split import SplitRule
from fewtok.training.parallel_text import ParallelText, same_language

Counter = Callable[[list[str]], int]


def own(corpus: Path, size: int, **options: object) -> Counter:
    tokenizer = fewtok.train(corpus, vocab_size=size, special=[], unconstrained=True, **options)
    return lambda texts: len(tokenizer.encode_batch(texts).values)


def parity(groups: dict[str, list[str]], tuning: dict[str, list[str]], size: int, variant: str) -> Counter:
    stages = tokenizers.pre_tokenizers
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    split = stages.Split(tokenizers.Regex(SplitRule.of(None).pattern), "isolated")
    tokenizer.pre_tokenizer = stages.Sequence(
        [split, stages.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    trainer = tokenizers.trainers.ParityBpeTrainer(
        num_merges=size - 256,
        variant=variant,
        initial_alphabet=stages.ByteLevel.alphabet(),
        show_progress=False,
    )
    trainer.train_from_iterator(tokenizer, [*groups.values()], [tuning[name] for name in groups])
    return lambda texts: sum(len(each.ids) for each in tokenizer.encode_batch_fast(texts))


def by_language(path: Path) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for document in Corpus(path).documents():
        groups[document.fields["lang"]].append(document.text)
    return groups


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--corpus", default="multilingual", type=corpus_path)
    parser.add_argument("--tune", default="parallel", type=corpus_path)
    parser.add_argument("--score", default="parallel_news", type=corpus_path)
    parser.add_argument("--vocab-size", type=int, default=32768)
    parser.add_argument("--only", nargs="*", help="the trainers whose names hold one of these")
    arguments = parser.parse_args()
    corpus, size = arguments.corpus, arguments.vocab_size
    groups, test = by_language(corpus), by_language(arguments.score)
    scored = {name: test[same_language(name, test)] for name in sorted(groups)}
    composed = ParallelText(arguments.tune, "lang", ReadOptions()).texts(groups)
    tuning = {name: [row.decode() for row in rows.to_bytes()] for name, rows in composed.items()}
    trainers = {
        "BPE": lambda: own(corpus, size, method="bpe"),
        "ParityBpeTrainer": lambda: parity(groups, tuning, size, "base"),
        "ParityBpeTrainer, window": lambda: parity(groups, tuning, size, "window"),
        "fewtok": lambda: own(corpus, size),
        "fewtok --balance": lambda: own(corpus, size, balance="lang"),
        "fewtok --balance --parallel": lambda: own(corpus, size, balance="lang", parallel=arguments.tune),
    }
    print(f"{len(scored)} languages, {size:,} ids\n")
    print("| Trainer | Worst cost | Mean cost | Gini | Gini, tuning text | Corpus tokens | CPU seconds |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    for name, train in trainers.items():
        if arguments.only and not any(part in name for part in arguments.only):
            continue
        started = time.process_time()
        count = train()
        seconds = time.process_time() - started
        costs = np.array([count(texts) / len(texts) for texts in scored.values()])
        print(
            f"| {name} | {costs.max():.1f} ({[*scored][costs.argmax()]}) | {costs.mean():.1f} "
            f"| {gini(costs):.4f} | {gini(np.array([*map(count, tuning.values())])):.4f} "
            f"| {sum(map(count, groups.values())):,} | {seconds:.0f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
