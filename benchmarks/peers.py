"""Other people's BPE trainers, each with its usual settings, and the corpora that the benchmarks share.

    python benchmarks/peers.py PEER CORPUS SIZE

trains once and prints the seconds. The text is in memory, or for gigatoken in a plain file, before the
clock starts.
"""

import io
import sys
import tempfile
import time
from pathlib import Path

from fewtok.corpus import Corpus
from fewtok.split.patterns import NAMED

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PATTERN = NAMED["nanochat"].pattern


def corpus_path(name: str) -> Path:
    """A path as it is, or the name of one of the shared corpora."""
    path = Path(name) if Path(name).exists() else DATA / f"{name}.jsonl.zst"
    if not path.exists():
        sys.exit(f"There is no corpus {name}, and no {path}. Give the path of a corpus.")
    return path


def texts_of(path: Path | str) -> list[str]:
    return [document.text for document in Corpus(path).documents()]


def hugging_face_bpe(texts: list[str], size: int) -> object:
    """Byte-level, with the nanochat split and no special token. Needs `tokenizers` 0.23."""
    import tokenizers

    stages = tokenizers.pre_tokenizers
    tokenizer = tokenizers.Tokenizer(tokenizers.models.BPE())
    split = stages.Split(tokenizers.Regex(PATTERN), "isolated")
    tokenizer.pre_tokenizer = stages.Sequence(
        [split, stages.ByteLevel(add_prefix_space=False, use_regex=False)]
    )
    tokenizer.decoder = tokenizers.decoders.ByteLevel()
    alphabet = stages.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(vocab_size=size, initial_alphabet=alphabet, show_progress=False)
    tokenizer.train_from_iterator(texts, trainer)
    return tokenizer


def rust_bpe(texts: list[str], size: int) -> None:
    import rustbpe

    rustbpe.Tokenizer().train_from_iterator(iter(texts), size, pattern=PATTERN)


def sentencepiece_bpe(texts: list[str], size: int) -> None:
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for text in texts for line in text.splitlines()),
        model_writer=io.BytesIO(),
        vocab_size=size,
        model_type="bpe",
        byte_fallback=True,
        minloglevel=2,
    )


def gigatoken_bpe(file: Path, size: int) -> None:
    import gigatoken

    gigatoken.train_bpe(file, size, [])


TRAINERS = {
    "rustbpe": rust_bpe,
    "tokenizers": hugging_face_bpe,
    "sentencepiece": sentencepiece_bpe,
    "gigatoken": gigatoken_bpe,
}


def main() -> None:
    peer, corpus, size = sys.argv[1:]
    __import__(peer)
    source: list[str] | Path = texts_of(corpus)
    with tempfile.TemporaryDirectory() as folder:
        if peer == "gigatoken":
            (file := Path(folder, "corpus.txt")).write_text("\n".join(source), "utf-8")
            source = file
        started = time.perf_counter()
        TRAINERS[peer](source, int(size))
        print(time.perf_counter() - started)


if __name__ == "__main__":
    main()
