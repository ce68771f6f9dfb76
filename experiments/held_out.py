"""Tokens on held-out documents, against BPE's, with and without the document rule.

    python -m experiments.held_out [CORPUS ...] [--sizes 8192 32768 65536 131072 262144] [--development]

Every tenth document is held out. With --development another tenth is scored instead, and neither is trained
on: the defaults are chosen there. Below zero is better than plain BPE, which obeys no rule.
"""

import argparse

import numpy as np

import fewtok
from benchmarks.markdown_table import markdown
from benchmarks.peers import corpus_path, texts_of
from fewtok.certificate.constraints import Constraints
from fewtok.certificate.token_trie import TokenTrie
from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged

TRAINERS = {
    "Default": {},
    "`--method bpe`": {"method": "bpe"},
    "`--unconstrained`": {"unconstrained": True},
}
LONGEST = 1024  # bytes, as for BPE


def fewest_under_the_rule(training: Counts, held_out: Counts) -> int:
    """With every token that the rule allows at once, which no vocabulary of any size can beat."""
    room = Constraints(document_rule=True).fitted(training, LONGEST).room
    text, starts = training.pieces.values.tobytes(), np.flatnonzero(room > 1)
    longest = {
        text[start:end] for start, end in zip(starts.tolist(), (starts + room[starts]).tolist(), strict=True)
    }
    allowed = {token[:length] for token in longest for length in range(2, len(token) + 1)}
    return TokenTrie(Ragged.of_bytes(allowed)).fewest_tokens(held_out)


def rows_of(corpus: str, sizes: list[int], is_development: bool) -> list[list[str]]:
    texts, scored_tenth = texts_of(corpus_path(corpus)), 5 if is_development else 0
    training = fewtok.count(texts=[text for n, text in enumerate(texts) if n % 10 not in (0, scored_tenth)])
    scored = texts[scored_tenth::10]
    floor, rows = fewest_under_the_rule(training, fewtok.count(texts=scored)), []

    def tokens(size: int, **options: object) -> int:
        return len(fewtok.train(training, vocab_size=size, **options).encode_batch(scored).values)

    for size in sizes:
        bpe = tokens(size, method="bpe", unconstrained=True)
        found = [*(tokens(size, **options) for options in TRAINERS.values()), floor]
        rows.append([corpus, f"{size:,}", *(f"{own / bpe - 1:+.2%}" for own in found)])
    return rows


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", nargs="*", default=["english", "code", "multilingual"])
    parser.add_argument("--sizes", type=int, nargs="+", default=[8192, 32768, 65536, 131072, 262144])
    parser.add_argument("--development", action="store_true")
    arguments = parser.parse_args()
    for corpus in arguments.corpora:
        rows = rows_of(corpus, arguments.sizes, arguments.development)
        print(markdown(["Corpus", "Ids", *TRAINERS, "Best under the rule"], rows), flush=True)


if __name__ == "__main__":
    main()
