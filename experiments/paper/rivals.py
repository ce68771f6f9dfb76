"""BPE, Unigram and GreedTok, each trained on the same counts and run with its own segmentation."""

import io
import tempfile
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np

from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged, offsets_of
from fewtok.tokenizer.alphabet import BYTES
from fewtok.tokenizer.encoder import Encoder
from fewtok.training.merges import train_merges

from .method import MAX_LENGTH, Learned
from .samples import SPLIT

# SentencePiece works on characters and treats white space apart, so it sees each byte as a letter.
_TO_LETTERS = {byte: 0x100 + byte for byte in range(BYTES.size)}
_SEEDS = 1_000_000  # SentencePiece's default


def bpe(counts: Counts, sizes: Sequence[int]) -> Iterator[Learned]:
    merges = train_merges(counts, max(sizes) - BYTES.size, max_length=MAX_LENGTH)
    for size in sizes:
        tokens = merges.tokens.to_bytes()[:size]
        encoder = Encoder(SPLIT, Ragged.of_bytes(tokens), merges.pairs[: size - BYTES.size])
        yield Learned("bpe", size, tokens[BYTES.size :], encoder.encode_pieces)


def unigram(counts: Counts, sizes: Sequence[int]) -> Iterator[Learned]:
    import sentencepiece

    with tempfile.TemporaryDirectory() as folder:
        table, seeds = Path(folder) / "counts.tsv", Path(folder) / "seeds.tsv"
        rows = [*zip(_letters(counts.pieces), counts.counts.tolist(), strict=True)]
        # Every byte needs an id, and SentencePiece drops letters too rare for its 32-bit sum of coverage.
        enough = 1 + int(counts.pieces.lengths @ counts.counts) // 2**25
        rows += [(chr(letter), enough) for letter in _TO_LETTERS.values()]
        for path, lines in ((table, rows), (seeds, _seeds(rows))):
            path.write_text("".join(f"{text}\t{number}\n" for text, number in lines), "utf-8")
        for size in sizes:
            model = io.BytesIO()
            sentencepiece.SentencePieceTrainer.train(
                input=str(table),
                input_format="tsv",
                seed_sentencepieces_file=str(seeds),
                model_writer=model,
                model_type="unigram",
                # The unknown token is one more. It is never used, since every byte has a token.
                vocab_size=size + 1,
                hard_vocab_limit=False,
                bos_id=-1,
                eos_id=-1,
                character_coverage=1.0,
                max_sentencepiece_length=MAX_LENGTH,
                max_sentence_length=2 * int(counts.pieces.lengths.max()) + 32,
                # The pieces are already cut.
                normalization_rule_name="identity",
                add_dummy_prefix=False,
                split_by_unicode_script=False,
                minloglevel=2,
            )
            processor = sentencepiece.SentencePieceProcessor(model_proto=model.getvalue())
            spellings = [processor.id_to_piece(number) for number in range(1, len(processor))]
            tokens = [bytes(ord(letter) - 0x100 for letter in text) for text in spellings if len(text) > 1]
            facts = {"library": f"sentencepiece {version('sentencepiece')}"}
            yield Learned("unigram", size, tokens, partial(_encode_unigram, processor), facts)


def greedtok(counts: Counts, sizes: Sequence[int]) -> Iterator[Learned]:
    from pcatt import greedy_encoder, pco_tokenizer

    solver = pco_tokenizer.build(
        dict(zip(counts.pieces.to_bytes(), counts.counts.tolist(), strict=True)), verbose=False
    )
    solver.initialize_graph(MAX_LENGTH + 1, 1)  # its limit on the length is exclusive
    for size in sorted(sizes):
        tokens, _ = solver.solve_to_step(size - BYTES.size)
        encode = partial(_encode_greedtok, greedy_encoder.build(tokens, {}))
        yield Learned("greedtok", size, tokens, encode, {"library": f"greedtok {version('greedtok')}"})


def _seeds(rows: list[tuple[str, int]]) -> list[tuple[str, int]]:
    """Repeated substrings with their counts, of which SentencePiece picks its first vocabulary.

    Left to find them in a table, it ignores the counts, and words as common as ` they` get no token.
    """
    found: Counter[str] = Counter()
    for piece, count in rows:
        for start in range(len(piece) - 1):
            for end in range(start + 2, min(start + MAX_LENGTH, len(piece)) + 1):
                found[piece[start:end]] += count
    repeated = [(text, count) for text, count in found.items() if count > 1]
    # Its own ranking. Were it to cut the list itself, it would cut rare letters too.
    return sorted(repeated, key=lambda seed: -len(seed[0]) * seed[1])[: _SEEDS - BYTES.size]


def _letters(pieces: Ragged) -> list[str]:
    return [piece.decode("latin-1").translate(_TO_LETTERS) for piece in pieces.to_bytes()]


def _encode_unigram(processor: Any, pieces: Ragged) -> Ragged:
    ids = _flat(processor.encode(_letters(pieces)))
    if (ids.values == processor.unk_id()).any():
        raise RuntimeError("Unigram left a byte without a token, so its count would look too good.")
    return ids


def _encode_greedtok(encoder: Any, pieces: Ragged) -> Ragged:
    rows = pieces.to_bytes()
    ids = encoder.batch_tokenize_presplit([[row] for row in rows])
    if encoder.batch_decode(ids, False) != rows:
        raise RuntimeError("GreedTok's ids do not decode to the pieces, so its count cannot be trusted.")
    return _flat(ids)


def _flat(rows: list[list[int]]) -> Ragged:
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    return Ragged(np.fromiter(chain.from_iterable(rows), np.int64), offsets_of(lengths))
