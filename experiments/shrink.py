"""GPT-2 cut down for one corpus: `fewtok shrink` beside the two usual ways of choosing what to keep.

    python -m experiments.shrink CORPUS [--vocab-size 8192] [--threads N]

Prints the table in README.md. A fifth of the documents, chosen by their hashes, are held out. Every
vocabulary is cut by fewest tokens, so only the choice differs.
"""

import argparse

import numpy as np

import fewtok
from fewtok.corpus import Corpus
from fewtok.counts.accumulator import divide
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.import_vocabulary import import_vocabulary

BASE = "openai-community/gpt2"
HELD_OUT = 0.2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("corpus")
    parser.add_argument("--vocab-size", type=int, default=8192)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    train, held = [], []
    for batch in Corpus(args.corpus).batches():
        for texts, side in zip((train, held), divide(batch, HELD_OUT), strict=True):
            texts += side.to_bytes()
    base = open_tokenizer(BASE)
    whole = import_vocabulary(base).tokenizer

    def keeping_first(ids: np.ndarray) -> fewtok.Tokenizer:
        kept = np.concatenate([np.flatnonzero(whole.tokens.lengths == 1), ids])[: args.vocab_size - 1]
        return fewtok.Tokenizer(whole.split, whole.tokens.take(kept))

    learned = whole.learned_ids
    uses = np.bincount(whole.encode_batch(train, threads=args.threads).values, minlength=whole.vocab_size)
    ours, recut = (
        fewtok.shrink(base, texts=train, vocab_size=args.vocab_size, threads=args.threads, recut=flag)
        for flag in (False, True)
    )
    print("| Kept | Ids | Training tokens | Held-out tokens |\n|---|--:|--:|--:|")
    for name, tokenizer in {
        "All": whole,
        "The first merges": keeping_first(learned),
        "The most used": keeping_first(learned[np.argsort(-uses[learned], kind="stable")]),
        f"`shrink --recut` (gap {recut.certificate.gap_percent:.2f}%)": recut.tokenizer,
        f"`shrink` (gap {ours.certificate.gap_percent:.2f}%)": ours.tokenizer,
    }.items():
        tokens = (len(tokenizer.encode_batch(texts, threads=args.threads).values) for texts in (train, held))
        print(f"| {name} | {' | '.join(f'{number:,}' for number in (tokenizer.vocab_size, *tokens))} |")


if __name__ == "__main__":
    main()
