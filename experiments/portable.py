"""`--portable` against BPE on text that neither was trained on.

    python -m experiments.portable [CORPUS ...] [--vocab-size 32768] [--rows NAME ...] [--development]

Every tenth document is held out. With --development another tenth is scored instead, and neither is trained
on. The baseline is rustbpe under Llama 3's pattern, which obeys no document rule. tiktoken counts the tokens
of all but the default, which it cannot run. Below zero is better.
"""

import argparse
from collections.abc import Callable

import numpy as np
import rustbpe
import tiktoken

import fewtok
from benchmarks.peers import DATA, corpus_path, texts_of
from experiments.equal_compute.corpora import unrelated_texts
from fewtok.certificate.constraints import spelled
from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged
from fewtok.split import SplitRule
from fewtok.tokenizer.encoder import Encoder
from fewtok.training.merges import train_merges

Counter = Callable[[list[str]], int]

OURS = {
    "portable": {"portable": True},
    "plain-merges": {"portable": True, "plain_merges": True},
    "default": {"split": "llama3"},
    "phrases": {"portable": True, "phrases": True},
}
WORD_SHARES = 0.6, 0.7, 0.8  # of the ids, where two-stage BPE turns to phrases


def by_tiktoken(tokens: list[bytes], split: SplitRule) -> Counter:
    ranks = {token: rank for rank, token in enumerate(tokens)}
    encoding = tiktoken.Encoding("", pat_str=split.pattern, mergeable_ranks=ranks, special_tokens={})
    return lambda texts: sum(len(encoding.encode_ordinary(text)) for text in texts)


def rust_bpe(texts: list[str], size: int) -> Counter:
    trainer, split = rustbpe.Tokenizer(), SplitRule.of("llama3")
    trainer.train_from_iterator(iter(texts), size, pattern=split.pattern)
    ranks = sorted(trainer.get_mergeable_ranks(), key=lambda entry: entry[1])
    return by_tiktoken([bytes(token) for token, _ in ranks], split)


def ours(texts: list[str], size: int, options: dict) -> Counter:
    tokenizer = fewtok.train(texts=texts, vocab_size=size, special=[], **options)
    if tokenizer.merges is None:
        return lambda scored: len(tokenizer.encode_batch(scored).values)
    return by_tiktoken(tokenizer.tokens.to_bytes(), tokenizer.split)


def two_stage_bpe(texts: list[str], size: int, word_share: float) -> Counter:
    """SuperBPE's method: BPE within words, and then more merges on text that is cut only at numbers.

    It has no document rule, and no limit on the words in a token.
    """
    split = SplitRule.of("superbpe")
    words = train_merges(
        fewtok.count(texts=texts, split="llama3:digits=3-right"), int(word_share * size) - 256
    )
    pieces, _ = split.cut(Ragged.of_bytes(text.encode() for text in texts))
    runs = Encoder(split, words.tokens, words.pairs).encode_pieces(pieces)
    counts = Counts(Ragged(runs.values, runs.offsets), np.ones(len(runs), np.int64), len(words.tokens))
    tokens = train_merges(counts, size - len(words.tokens)).tokens
    return by_tiktoken(spelled(tokens, words.tokens).to_bytes(), split)


def print_rows(corpus: str, size: int, names: list[str], is_development: bool) -> None:
    texts, scored_tenth = texts_of(corpus_path(corpus)), 5 if is_development else 0
    training = [text for number, text in enumerate(texts) if number % 10 not in (0, scored_tenth)]
    scored = [texts[scored_tenth::10]] + ([] if is_development else [list(unrelated_texts(DATA, corpus))])
    baseline = [*map(rust_bpe(training, size), scored)]

    def print_row(name: str, counter: Counter) -> None:
        changes = (f"{counter(part) / bpe - 1:+.2%}" for part, bpe in zip(scored, baseline, strict=True))
        print(f"| {corpus} | {name} | {' | '.join(changes)} |", flush=True)

    for name in names:
        if name in OURS:
            print_row(name, ours(training, size, OURS[name]))
        else:
            for share in WORD_SHARES:
                print_row(f"{name}, {share:.0%} words", two_stage_bpe(training, size, share))


def main() -> None:
    rows = [*OURS, "two-stage"]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="*", default=["english", "code", "multilingual"])
    parser.add_argument("--vocab-size", type=int, default=32768)
    parser.add_argument("--rows", nargs="+", choices=rows, default=rows)
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    print("| Corpus | Trainer | Held out | Unrelated |\n|---|---|--:|--:|")
    for corpus in arguments.corpora:
        print_rows(corpus, arguments.vocab_size, arguments.rows, arguments.development)


if __name__ == "__main__":
    main()
