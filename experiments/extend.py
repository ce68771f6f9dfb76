"""A pretrained tokenizer with 2,000 more tokens: `fewtok extend` beside continuing the base's own BPE.

    python -m experiments.extend DATA [--base NAME]... [--corpus hi]... [--add 2000] [--threads N]

DATA holds multilingual.jsonl.zst, code.jsonl.zst and english.jsonl.zst. Prints the table in README.md. A
fifth of each corpus, chosen by the documents' hashes, is held out. So is a fifth of the English prose, on
which the recut is measured; `--ordinary` gets some of the rest.
"""

import argparse
import json
import tempfile
import time
import warnings
from pathlib import Path

import fewtok
from fewtok.corpus import Corpus
from fewtok.counts.accumulator import divide
from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder
from fewtok.training.resize.drift import measure_recut

CORPORA = {"hi": "Hindi", "ru": "Russian", "th": "Thai", "code": "Code"}
WITH_MARKS = ("hi", "th")
PROSE = ("wikipedia-core", "wikipedia-longtail", "eltec-novels", "openstax")
HELD_OUT, CODE_STEP = 0.2, 4  # every fourth file of code is trained on
ORDINARY_DOCUMENTS, ENGLISH_CHARACTERS = 2400, 3000  # from the start of each
COLUMNS = ("Corpus", "Method", "Held-out tokens", "Against the base", "Against BPE", "English recut", "Gap")


def divided(texts: list[str]) -> tuple[list[str], list[str]]:
    sides = divide(Ragged.of_bytes(map(str.encode, texts)), HELD_OUT)
    train, held = ([row.decode() for row in side.to_bytes()] for side in sides)
    return train, held


def corpus(data: Path, name: str) -> tuple[list[str], list[str]]:
    if name == "code":
        train, held = divided([each.text for each in Corpus(data / "code.jsonl.zst").documents()])
        return train[::CODE_STEP], held
    documents = Corpus(data / "multilingual.jsonl.zst").documents()
    return divided([each.text for each in documents if each.fields["lang"] == name])


def english(data: Path) -> tuple[list[str], list[str]]:
    documents = Corpus(data / "english.jsonl.zst").documents()
    sides = divided([each.text for each in documents if each.fields["source"] in PROSE])
    ordinary, held = ([text[:ENGLISH_CHARACTERS] for text in side] for side in sides)
    return ordinary[:ORDINARY_DOCUMENTS], held


def change(tokens: int, before: int) -> str:
    return "–" if tokens == before else f"{100 * (tokens / before - 1):+.2f}%".replace("-", "−")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--base", action="append")
    parser.add_argument("--corpus", action="append", choices=CORPORA)
    parser.add_argument("--add", type=int, default=2000)
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    ordinary, held_english = english(args.data)
    for name, texts in ("Ordinary", ordinary), ("Held-out English", held_english):
        print(f"{name}: {len(texts):,} documents, {len(''.join(texts).encode()):,} bytes")
    corpora = {name: corpus(args.data, name) for name in args.corpus or CORPORA}
    folder = tempfile.TemporaryDirectory()
    sample = Path(folder.name, "ordinary.jsonl")
    sample.write_text("".join(json.dumps({"text": text}) + "\n" for text in ordinary))
    warnings.simplefilter("ignore", fewtok.FewtokWarning)

    for base in map(open_tokenizer, args.base or ["openai-community/gpt2"]):
        print(f"\n{base.name}\n\n| {' | '.join(COLUMNS)} | CPU seconds |\n|---|---|{'--:|' * 6}")
        size = len(base.vocabulary.tokens)
        for name, (train, held) in corpora.items():
            methods = {"Continued BPE": {"continued_bpe": True}, "`extend`": {}}
            methods |= {"`extend --ordinary`": {"ordinary": sample}} if name == "code" else {}
            split = "marks" if name in WITH_MARKS else None
            before, bpe = len(DocumentEncoder(base).encode_batch(held).values), 0
            for method, options in methods.items():
                started = time.process_time()
                result = fewtok.extend(
                    base, texts=train, add=args.add, split=split, threads=args.threads, **options
                )
                seconds, tokens = (
                    time.process_time() - started,
                    len(result.tokenizer.encode_batch(held).values),
                )
                bpe, extended = bpe or tokens, open_tokenizer(result.tokenizer)
                recut = measure_recut(base, extended, size, Corpus(texts=held_english), "", args.threads)
                cells = CORPORA[name], method, f"{tokens:,}", change(tokens, before), change(tokens, bpe)
                figures = f"{recut.percent:.3f}% | {result.certificate.gap_percent:.2f}% | {seconds:.0f}"
                print(f"| {' | '.join(cells)} | {figures} |", flush=True)
    folder.cleanup()


if __name__ == "__main__":
    main()
