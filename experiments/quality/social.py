"""Do the social scores give tokens that tell sentiment better? The method is in README.md.

python -m experiments.quality.social
"""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.metrics import recall_score
from sklearn.svm import LinearSVC

import fewtok
from experiments.quality import shared
from fewtok.corpus import Corpus
from fewtok.domains import DomainOptions, open_domain
from fewtok.training.merges import Score, train_merges, train_quality_merges

CLASSES = ("negative", "neutral", "positive")
SPLITS = ("train", "dev", "test")
TRAINING_SHARE = 0.5
FILTERED_SHARE = 0.25
K = 4
STRENGTHS = (0.03, 0.1, 0.3)  # scikit-learn's C
RECALL = "Macro recall, %"


def main():
    parser = shared.parser(__doc__)
    parser.add_argument("--vocab-size", type=int, default=4096)
    args = parser.parse_args()
    whole = {split: [] for split in SPLITS}
    for comment in Corpus(args.data / "noisy" / "goemotions.jsonl.zst").documents():
        sentiment = comment.fields["sentiment"]
        if len(sentiment) == 1 and sentiment[0] in CLASSES:
            whole[comment.fields["split"]].append((comment.text, CLASSES.index(sentiment[0])))

    results = shared.Results()
    for seed in shared.seeds(args.seeds):
        order = np.random.default_rng(seed).permutation(len(whole["train"]))
        chosen = [whole["train"][row] for row in order[: int(TRAINING_SHARE * len(order))]]
        texts, labels = zip(
            *(zip(*rows, strict=True) for rows in (chosen, whole["dev"], whole["test"])), strict=True
        )
        test_bytes = len("".join(texts[-1]).encode())

        def add(name, features, labels=labels, test_bytes=test_bytes):
            length = 100 * features[-1].sum() / test_bytes
            results.add(name, {RECALL: macro_recall(features, labels), "Tokens per 100 bytes": length})

        for name, tokenizer in trained(texts[0], args.vocab_size, seed):
            add(name, [bag_of_tokens(tokenizer, part) for part in texts])
        kmers = CountVectorizer(
            analyzer="char", ngram_range=(K, K), lowercase=False, max_features=args.vocab_size
        )
        add(f"Overlapping {K}-mers", [kmers.fit_transform(texts[0]), *map(kmers.transform, texts[1:])])
    print(results.table(digits=2))
    for measure in results.values["Convex"]:
        change = results.difference("Convex, α = 1.15", measure, 2, "Convex")
        print(f"\nConvex, α = 1.15, against plain convex. {measure}: {change}")


def trained(texts, size, seed):
    domain = open_domain(texts=texts, options=DomainOptions(quality_from="social", affinity=1), threads=1)
    alphabet, split, alpha, slots = domain.alphabet, domain.split, domain.alpha, size - 256
    rated = domain.rated()
    tokenizers = shared.controls(rated, alphabet, slots, alpha, seed, split=split)
    others = {
        "BPE on filtered data": train_merges(
            best_documents(domain.rated(ordered=True)).to_counts(split), slots
        ),
        f"Quality, α = {alpha}, ψ": train_quality_merges(
            rated, slots, Score(alpha), affinity=domain.affinity
        ),
        "The paper's score, ψ": train_quality_merges(
            rated, slots, Score.preset("paper", alpha=alpha), affinity=domain.affinity
        ),
    }
    tokenizers |= {name: shared.tokenizer_of(merges, alphabet, split) for name, merges in others.items()}
    yield from tokenizers.items()
    options = {"texts": texts, "vocab_size": size, "no_special": True, "threads": 1, "unconstrained": True}
    yield "Convex", fewtok.train(**options)
    yield f"Convex, α = {alpha}", fewtok.train(**options, alpha=alpha, quality_from="social")


def best_documents(rated):
    documents = np.repeat(rated.documents, rated.pieces.lengths)
    quality = np.bincount(documents, rated.quality()) / np.bincount(documents)
    return rated.take(quality[rated.documents] > np.quantile(quality, FILTERED_SHARE))


def bag_of_tokens(tokenizer, texts):
    rows = tokenizer.encode_batch(texts)
    ids, offsets = np.concatenate(rows).astype(np.int32), np.cumsum([0, *map(len, rows)])
    bag = sparse.csr_matrix((np.ones(len(ids)), ids, offsets), (len(texts), tokenizer.vocab_size))
    bag.sum_duplicates()
    return bag


def macro_recall(features, labels):
    """On the test split, of a linear classifier that is as strongly penalised as does best on dev."""
    weighting = TfidfTransformer(sublinear_tf=True).fit(features[0])
    train, dev, test = map(weighting.transform, features)
    models = [LinearSVC(C=c, class_weight="balanced", dual=True, tol=0.01, random_state=0) for c in STRENGTHS]
    fitted = [model.fit(train, labels[0]) for model in models]
    best = max(fitted, key=lambda model: recall_score(labels[1], model.predict(dev), average="macro"))
    return 100 * recall_score(labels[2], best.predict(test), average="macro")


if __name__ == "__main__":
    main()
