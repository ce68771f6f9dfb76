"""How much of a vocabulary is spent on OCR errors? The method is in README.md.

python -m experiments.quality.ocr
"""

from collections import Counter, defaultdict

import numpy as np

import fewtok
from experiments.quality import shared
from fewtok.corpus import Corpus
from fewtok.domains.text import TextDomain
from fewtok.runtime.arrays import Ragged
from fewtok.split import SplitRule

TEST_PAGES = 10
MIN_CONFIDENCE = 60  # of a word that the filter keeps
K = 3
ALPHA, STRONG_ALPHA = TextDomain.alpha, 4


def main():
    parser = shared.parser(__doc__, seeds=10)
    parser.add_argument("--vocab-size", type=int, nargs="+", default=[1024, 2048])
    args = parser.parse_args()
    readings = defaultdict(list)
    for document in Corpus(args.data / "noisy" / "ocr_pages.jsonl.zst").documents():
        readings[document.fields["id"].partition("_")[0]].append(document.fields)
    for size in args.vocab_size:
        print(f"\n{size:,} ids\n")
        compare(readings, size, args.seeds)


def compare(readings, size, seeds):
    results = shared.Results()
    for seed in shared.seeds(seeds):
        random = np.random.default_rng(seed)
        # An archive holds one scan of each page, good or bad.
        pages = [readings[name][random.integers(2)] for name in random.permutation(sorted(readings))]
        test, training = pages[:TEST_PAGES], pages[TEST_PAGES:]
        truth = "\n".join(page["truth"] for page in training).encode()
        clean = [page["truth"] for page in test]
        for name, tokenizer in trained(training, size, random):
            learned = [tokenizer.token_bytes(token) for token in range(256, tokenizer.vocab_size)]
            errors = sum(token.strip() not in truth for token in learned)
            tokens = sum(map(len, tokenizer.encode_batch(clean)))
            measures = {
                "Error tokens, %": 100 * errors / len(learned),
                "Tokens per 100 clean bytes": 100 * tokens / len("".join(clean).encode()),
            }
            results.add(name, measures)
    print(results.table(digits=2))
    for alpha in ALPHA, STRONG_ALPHA:
        for measure in measures:
            change = results.difference(f"Convex, α = {alpha}", measure, 2, "Convex")
            print(f"\nConvex, α = {alpha}, against plain convex. {measure}: {change}")


def trained(pages, size, random):
    def train(records, method, **options):
        if options:
            options |= {"quality_field": "conf", "quality_scale": 100}
        return fewtok.train(
            texts=records,
            vocab_size=size,
            method=method,
            special=[],
            threads=1,
            unconstrained=True,
            **options,
        )

    mixed = shuffled(pages, random)
    yield shared.BASELINE, train(pages, "bpe")
    yield "BPE on filtered data", train([filtered(page) for page in pages], "bpe")
    yield f"{K}-mers", commonest_kmers(pages, size)
    for alpha in 0, ALPHA, STRONG_ALPHA:
        yield f"Quality, α = {alpha}", train(pages, "quality", alpha=alpha)
    yield f"Quality, α = {ALPHA}, shuffled", train(mixed, "quality", alpha=ALPHA)
    yield "Convex", train(pages, "convex")
    yield "Convex on filtered data", train([filtered(page) for page in pages], "convex")
    for alpha in ALPHA, STRONG_ALPHA:
        yield f"Convex, α = {alpha}", train(pages, "convex", alpha=alpha)
    yield f"Convex, α = {ALPHA}, shuffled", train(mixed, "convex", alpha=ALPHA)


def shuffled(pages, random):
    """The same confidences, dealt out again among the words of all pages."""
    confidences = random.permutation(np.concatenate([page["conf"] for page in pages]))
    parts = np.split(confidences, np.cumsum([len(page["conf"]) for page in pages])[:-1])
    return [page | {"conf": part} for page, part in zip(pages, parts, strict=True)]


def filtered(page):
    """The text without its doubtful words and the space before each."""
    kept, start = [], 0
    for word, confidence in zip(page["words"], page["conf"], strict=True):
        end = page["text"].index(word, start) + len(word)
        if confidence >= MIN_CONFIDENCE:
            kept.append(page["text"][start:end])
        start = end
    return "".join(kept)


def commonest_kmers(pages, size):
    """The commonest runs of K bytes within pieces, with single bytes for the rest."""
    split = SplitRule.of(None)
    pieces = [piece for page in pages for piece in split.pieces(page["text"].encode())]
    counts = Counter(piece[at : at + K] for piece in pieces for at in range(len(piece) - K + 1))
    tokens = [bytes([byte]) for byte in range(256)] + [kmer for kmer, _ in counts.most_common(size - 256)]
    return fewtok.Tokenizer(split, Ragged.of_bytes(tokens), specials=fewtok.Specials.of([]))


if __name__ == "__main__":
    main()
