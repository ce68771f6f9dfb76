"""GPT-2 with 2,000 more tokens for Hindi: `fewtok extend` beside continuing GPT-2's own BPE.

    python -m experiments.extend DATA [--add 2000] [--model distilbert/distilgpt2] [--threads N]

DATA holds multilingual.jsonl.zst and english.jsonl.zst. Prints the table in README.md. A fifth of the
Hindi documents, chosen by their hashes, are held out. Hugging Face's library counts the tokens of BPE.
With --model, it also scores that pretrained model on English as GPT-2 cuts it, and as the extension does.
"""

import argparse
import math
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import tokenizers
from fewtok.training.segmentation_drift import measure_recut

import fewtok
from fewtok.corpus import Corpus
from fewtok.counts.accumulator import divide
from fewtok.runtime.arrays import Ragged
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS
from fewtok.tokenizer.backends import AnyTokenizer, open_tokenizer
from fewtok.tokenizer.backends.import_vocabulary import import_vocabulary
from fewtok.tokenizer.encoder import Encoder
from fewtok.training.merges import train_merges

BASE = "openai-community/gpt2"
SPLITS = ("gpt2", "gpt2:marks", "words")
HELD_OUT = 0.2
ENGLISH_SHARE, ENGLISH_CHARACTERS = 0.05, 3000  # of the documents; from the start of each
SCORED_DOCUMENTS, SCORED_CHARACTERS = 80, 500
COLUMNS = ("Split", "Method", "Training tokens", "Held-out tokens", "Against GPT-2", "English recut")


def hindi(data: Path) -> tuple[list[str], list[str]]:
    documents = Corpus(data / "multilingual.jsonl.zst").documents()
    rows = Ragged.of_bytes(each.text.encode() for each in documents if each.fields["lang"] == "hi")
    train, held = ([row.decode() for row in side.to_bytes()] for side in divide(rows, HELD_OUT))
    return train, held


def english(data: Path) -> list[str]:
    batches = Corpus(data / "english.jsonl.zst").batches()
    rows = (row for batch in batches for row in divide(batch, ENGLISH_SHARE)[1].to_bytes())
    return [row.decode()[:ENGLISH_CHARACTERS] for row in rows]


def print_bits(name: str, texts: list[str], cuts: dict[str, AnyTokenizer]) -> None:
    """The model as it was trained. Texts that get a new id are left out, since it has no row for one."""
    import torch
    from transformers import AutoModelForCausalLM

    model = AutoModelForCausalLM.from_pretrained(name)
    texts = [text[:SCORED_CHARACTERS] for text in texts[:: len(texts) // SCORED_DOCUMENTS]]
    for tokenizer in cuts.values():
        texts = [
            text for text in texts if tokenizer.encode_batch([text]).values.max() < model.config.vocab_size
        ]
    size = len("".join(texts).encode())
    print(f"\n{name} on {len(texts)} English passages, {size:,} bytes:")
    for label, tokenizer in cuts.items():
        nats = 0.0
        for text in texts:
            ids = torch.tensor([[model.config.eos_token_id, *tokenizer.encode_batch([text]).values.tolist()]])
            with torch.inference_mode():
                nats += model(ids, labels=ids).loss.item() * (ids.shape[1] - 1)
        print(f"{nats / math.log(2) / size:.4f} bits per byte, cut by {label}")


def continued_bpe(config: dict, train: list[str], split: str, add: int, path: Path) -> Path:
    """GPT-2's merges cut each piece, BPE goes on from there, and its merges rank after GPT-2's."""
    merges = [pair.split(" ") if isinstance(pair, str) else pair for pair in config["model"]["merges"]]
    spelled = [*BYTE_CHARACTERS, *(left + right for left, right in merges)]
    rows = {token: row for row, token in enumerate(spelled)}
    unmap = {ord(character): byte for byte, character in enumerate(BYTE_CHARACTERS)}
    tokens = Ragged.of_bytes(token.translate(unmap).encode("latin-1") for token in spelled)
    pairs = np.array([[rows[left], rows[right]] for left, right in merges])

    counts = fewtok.count(texts=train, split=split)
    cut = Encoder(split, tokens, pairs).encode_pieces(counts.pieces)
    pieces = {tuple(cut[row].tolist()): count for row, count in enumerate(counts.counts)}
    vocab = dict(config["model"]["vocab"])
    for left, right in train_merges(fewtok.Counts.from_mapping(pieces, len(tokens)), add).pairs.tolist():
        merges.append([spelled[left], spelled[right]])
        spelled.append(spelled[left] + spelled[right])
        vocab[spelled[-1]] = len(vocab)

    bpe = tokenizers.Tokenizer(tokenizers.models.BPE(vocab, [tuple(pair) for pair in merges]))
    stages = tokenizers.pre_tokenizers
    bpe.pre_tokenizer = stages.Sequence(
        [
            stages.Split(tokenizers.Regex(SplitRule.of(split).pattern), "isolated"),
            stages.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    bpe.add_special_tokens(["<|endoftext|>"])
    assert bpe.get_vocab_size() == len(config["model"]["vocab"]) + add
    path.write_text(bpe.to_str(), "utf-8")
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--add", type=int, default=2000)
    parser.add_argument("--model")
    parser.add_argument("--threads", type=int)
    args = parser.parse_args()
    (train, held), ordinary, base = hindi(args.data), english(args.data), open_tokenizer(BASE)
    for name, texts in ("Training", train), ("Held out", held), ("English", ordinary):
        print(f"{name}: {len(texts):,} documents, {len(''.join(texts).encode()):,} bytes")

    for split in SPLITS:
        print(f"{split} cuts the held-out text into {fewtok.count(texts=held, split=split).total:,} pieces")

    def count(tokenizer, texts):
        return len(tokenizer.encode_batch(texts, args.threads).values)

    def row(split, method, tokenizer):
        tokenizer = open_tokenizer(tokenizer)
        recut = measure_recut(base, tokenizer, base.vocabulary.size, Corpus(texts=ordinary), "", args.threads)
        tokens = count(tokenizer, held)
        change = f"{100 * (tokens / before - 1):+.2f}%".replace("-", "−") if tokens != before else "–"
        cells = f"`{split}`", method, f"{count(tokenizer, train):,}", f"{tokens:,}", change
        print(f"| {' | '.join(cells)} | {recut.percent:.2f}% |")

    before, extended = count(base, held), {}
    print(f"\n| {' | '.join(COLUMNS)} |\n|---|---|{'--:|' * 4}")
    row("gpt2", "GPT-2 as it is", base)
    with tempfile.TemporaryDirectory() as folder:
        for split in SPLITS:
            bpe = open_tokenizer(continued_bpe(base.config, train, split, args.add, Path(folder, "bpe.json")))
            row(split, "BPE continued", bpe)
            row(split, "The same tokens, cut by fewest", import_vocabulary(bpe, split).tokenizer)
            started = time.process_time()
            ours = fewtok.extend(
                base, texts=train, add=args.add, split=split, threads=args.threads, unconstrained=True
            )
            seconds, gap = time.process_time() - started, ours.certificate.gap_percent
            print(f"{split}: {seconds:.1f} CPU seconds", file=sys.stderr)
            row(split, f"`extend` (gap {gap:.2f}%)", ours.tokenizer)
            extended[split] = open_tokenizer(ours.tokenizer)
    if args.model:
        print_bits(args.model, ordinary, {"GPT-2": base, "the extension": extended["gpt2:marks"]})


if __name__ == "__main__":
    main()
