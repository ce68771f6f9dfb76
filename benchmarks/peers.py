"""Other people's BPE trainers, each with its usual settings, and the corpora that the benchmarks share.

    python -m benchmarks.peers PEER CORPUS SIZE [count]

trains once and prints the seconds. The text is in memory, or for gigatoken in a plain file, before the
clock starts. With `count`, it also encodes the corpus with the result, and checks that it decodes again.
"""

import functools
import io
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from fewtok.corpus import Corpus
from fewtok.split.patterns import NAMED

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
PATTERN = NAMED["nanochat"].pattern

Codec = tuple[Callable[[str], list[int]], Callable[[list[int]], str]]  # encode and decode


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


def tokenizers_bpe(texts: list[str], size: int) -> Codec:
    tokenizer = hugging_face_bpe(texts, size)
    return lambda text: tokenizer.encode(text).ids, tokenizer.decode


def rust_bpe(texts: list[str], size: int) -> Codec:
    import rustbpe

    tokenizer = rustbpe.Tokenizer()
    tokenizer.train_from_iterator(iter(texts), size, pattern=PATTERN)
    return tokenizer.encode, tokenizer.decode


def sentencepiece_bpe(texts: list[str], size: int) -> Codec:
    import sentencepiece

    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=(line for text in texts for line in text.splitlines()),
        model_writer=(model := io.BytesIO()),
        vocab_size=size,
        model_type="bpe",
        byte_fallback=True,
        minloglevel=2,
    )
    loaded = functools.cache(lambda: sentencepiece.SentencePieceProcessor(model_proto=model.getvalue()))
    return lambda text: loaded().encode(text), lambda ids: loaded().decode(ids)


def gigatoken_bpe(file: Path, size: int) -> Codec:
    """Its trainer splits as GPT-2 does, and returns bare tokens; tiktoken applies them."""
    import gigatoken

    tokens, _ = gigatoken.train_bpe(file, size, [])

    @functools.cache
    def loaded() -> Any:
        import tiktoken

        ranks = {token: rank for rank, token in tokens.items()}
        return tiktoken.Encoding("", pat_str=NAMED["gpt2"].pattern, mergeable_ranks=ranks, special_tokens={})

    return lambda text: loaded().encode_ordinary(text), lambda ids: loaded().decode(ids)


TRAINERS = {
    "rustbpe": rust_bpe,
    "tokenizers": tokenizers_bpe,
    "sentencepiece": sentencepiece_bpe,
    "gigatoken": gigatoken_bpe,
}


def main() -> None:
    peer, corpus, size, *count = sys.argv[1:]
    __import__(peer)
    source: list[str] | Path = texts_of(corpus)
    with tempfile.TemporaryDirectory() as folder:
        if peer == "gigatoken":
            (file := Path(folder, "corpus.txt")).write_text("\n".join(source), "utf-8")
            source = file
        started = time.perf_counter()
        encode, decode = TRAINERS[peer](source, int(size))
        result = {"seconds": time.perf_counter() - started}
    if count:
        found = [(len(ids := encode(text)), decode(ids) == text) for text in texts_of(corpus)]
        result |= {"tokens": sum(size for size, _ in found), "lossless": all(same for _, same in found)}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
