"""How vocabularies trained on `english` do on unrelated text, and how much they change with the sample.

    python -m experiments.robust [--sizes 32768 131072] [--overlap]

Each figure is tokens against BPE's, so below zero is better. With --overlap, each trainer also runs on
the two halves of the documents, and the last column is the share of learned tokens that both runs have.
"""

import argparse

import fewtok
from benchmarks.peers import DATA, corpus_path, texts_of
from fewtok.corpus import Corpus, ReadOptions

TRAINERS = {
    "BPE": {"method": "bpe", "unconstrained": True},
    "default": {},
    "--unconstrained": {"unconstrained": True},
    "--robust": {"robust": True},
}


def unrelated() -> dict[str, list[str]]:
    problems = Corpus(DATA / "eval" / "gsm8k_test.jsonl.zst", options=ReadOptions(text_field="question"))
    return {
        "C4": texts_of(DATA / "web" / "c4_sample.jsonl.zst"),
        "DCLM": texts_of(DATA / "web" / "dclm_labelled.jsonl.zst"),
        "Reddit": texts_of(DATA / "noisy" / "goemotions.jsonl.zst"),
        "GSM8K": [document.text for document in problems.documents()],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--sizes", type=int, nargs="+", default=[32768, 131072])
    parser.add_argument("--overlap", action="store_true")
    arguments = parser.parse_args()
    training = texts_of(corpus_path("english"))
    scored = {"Training text": training} | unrelated()
    columns = [*scored, *["Overlap"] * arguments.overlap]
    print(f"| Ids | Trainer | {' | '.join(columns)} |\n|--:|---|{'--:|' * len(columns)}")
    for size in arguments.sizes:
        tokens = {}
        for name, options in TRAINERS.items():
            tokenizer = fewtok.train(texts=training, vocab_size=size, **options)
            tokens[name] = [len(tokenizer.encode_batch(texts).values) for texts in scored.values()]
            cells = [f"{own / bpe - 1:+.2%}" for own, bpe in zip(tokens[name], tokens["BPE"], strict=True)]
            if arguments.overlap:
                halves = (fewtok.train(texts=training[i::2], vocab_size=size, **options) for i in (0, 1))
                first, second = (set(half.tokens.to_bytes()[256:]) for half in halves)
                cells.append(f"{len(first & second) / len(first):.1%}")
            print(f"| {size:,} | {name} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
