"""Vectors for words from a model's table of token embeddings. The model itself never runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors

from fewtok.counts.quality_scores import Affinity
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.runtime.kernels import kernel
from fewtok.tokenizer.backends.hub import could_be_hub_name, hub_file
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer

TOKENIZER, WEIGHTS = "tokenizer.json", "model.safetensors"
UNIT = 2048  # the length of a vector; in integers, sums are exact in any order and the loops vectorise
WINDOW = 5  # pieces on each side that are a piece's context, as in fastText's training

_MAX_CHARACTERS = 64  # characters of a piece that are embedded
_TEXTS_PER_CALL = 1 << 14
_TABLE = re.compile(r"(^|\.)(word_embeddings|embed_tokens|tok_embeddings|embeddings?|wte|shared)(\.weight)?$")
_PURPOSE = "--quality-from social"


class Embeddings:
    def __init__(self, model: str) -> None:
        """`model` is a folder, or `owner/name[@revision]` on the Hugging Face Hub."""
        require("tokenizers", extra="social", purpose=_PURPOSE)
        path = _file(model, TOKENIZER)
        try:
            self._tokenizer = HuggingFaceTokenizer(model, path.read_text("utf-8"))
        except Exception as error:  # the library raises nothing narrower
            raise InputError(f"{path} is no tokenizer ({error}). Download or copy it again.") from error
        ordinary = self._tokenizer.vocabulary.ordinary
        table = _read_table(_file(model, WEIGHTS), len(ordinary))
        # Rows share a large common part, which would make all words look alike.
        self.table = table - table.mean(axis=0, dtype=np.float64).astype(np.float32)
        self.table[np.flatnonzero(~ordinary)] = 0  # specials and the unknown token

    def tokens(self, texts: Sequence[str]) -> Ragged:
        """The model's token ids for each text."""
        parts = [Ragged.of_bytes([])]
        for start in range(0, len(texts), _TEXTS_PER_CALL):
            some = [text[:_MAX_CHARACTERS] for text in texts[start : start + _TEXTS_PER_CALL]]
            parts.append(self._tokenizer.encode_batch(some))
        return Ragged.joined(parts, np.int32)

    def vectors(self, tokens: Ragged) -> Array:
        """The direction of each row's summed embeddings, as int16 of length UNIT; zeros if it has none."""
        vectors = np.zeros((len(tokens), self.table.shape[1]), np.int16)
        _pool(self.table, tokens.values, tokens.offsets, np.empty(self.table.shape[1], np.float32), vectors)
        return vectors

    def affinity(self, strength: float) -> Affinity:
        return _EmbeddingAffinity(self, strength)


@dataclass(frozen=True)
class _EmbeddingAffinity:
    embeddings: Embeddings
    strength: float

    def vectors(self, tokens: Ragged) -> Array:
        texts = [token.decode(errors="ignore") for token in tokens.to_bytes()]  # a token may cut a character
        return self.embeddings.vectors(self.embeddings.tokens(texts))


def context_cosines(vectors: Array, rows: Array, first_pieces: Array) -> Array:
    """For each piece, whose vector is `vectors[row]`, max(0, cosine) with the sum of its neighbours'."""
    cosines = np.zeros(len(rows), np.float32)
    _cosines(vectors, rows, first_pieces, np.empty(vectors.shape[1], np.int16), cosines)
    return cosines


def _file(model: str, name: str) -> Path:
    remedy = f"Give --embedding-model a folder or a Hub name with {TOKENIZER} and {WEIGHTS}."
    if Path(model).is_dir():
        if not (path := Path(model, name)).is_file():
            raise InputError(f"{model} holds no {name}. {remedy}")
        return path
    if Path(model).exists() or not could_be_hub_name(model):
        raise InputError(f"{model} is not a folder. {remedy}")
    if fetched := hub_file(model, name, extra="social"):
        return fetched
    raise InputError(f"{model} on the Hugging Face Hub has no {name}. {remedy}")


def _read_table(path: Path, tokens: int) -> Array:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            shapes = {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118
            names = [name for name, shape in shapes.items() if len(shape) == 2 and shape[0] >= tokens]
            name = next(filter(_TABLE.search, sorted(names)), None)
            if name is None:
                raise InputError(
                    f"{path} has no table of embeddings for the {tokens:,} tokens of {TOKENIZER}. "
                    "Give --embedding-model another model."
                )
            if file.get_slice(name).get_dtype() != "BF16":
                table = file.get_tensor(name).astype(np.float32)
            else:  # NumPy lacks this type, which is the upper half of float32
                halves = np.frombuffer(dict(safetensors.deserialize(path.read_bytes()))[name]["data"], "<u2")
                table = (halves.astype(np.uint32) << 16).view(np.float32).reshape(shapes[name])
    except (safetensors.SafetensorError, OSError, TypeError, AttributeError) as error:
        raise InputError(
            f"{path} cannot be read as safetensors ({error}). Download or copy it again."
        ) from error
    if not np.isfinite(table).all():
        raise InputError(
            f"{path}: {name} holds values that are not finite. Give --embedding-model another model."
        )
    return table[:tokens]


@kernel
def _pool(table: Array, tokens: Array, offsets: Array, total: Array, vectors: Array) -> None:
    for row in range(len(vectors)):
        for axis in range(len(total)):
            total[axis] = 0
        for at in range(offsets[row], offsets[row + 1]):
            embedding = table[tokens[at]]
            for axis in range(len(total)):
                total[axis] += embedding[axis]
        square = 0.0
        for axis in range(len(total)):
            square += total[axis] * total[axis]
        if square > 0:
            scale, vector = np.float32(UNIT / np.sqrt(square)), vectors[row]
            for axis in range(len(total)):
                vector[axis] = np.int16(np.rint(total[axis] * scale))


@kernel
def _cosines(vectors: Array, rows: Array, first_pieces: Array, window: Array, cosines: Array) -> None:
    """`window` slides along each document, and holds the sum of a piece and its context."""
    for document in range(len(first_pieces) - 1):
        first, end = first_pieces[document], first_pieces[document + 1]
        for axis in range(len(window)):
            window[axis] = 0
        for at in range(first - WINDOW, end):
            if at + WINDOW < end:
                entering = vectors[rows[at + WINDOW]]
                for axis in range(len(window)):
                    window[axis] += entering[axis]
            if at - WINDOW > first:
                leaving = vectors[rows[at - WINDOW - 1]]
                for axis in range(len(window)):
                    window[axis] -= leaving[axis]
            if at >= first:
                own, product, square = vectors[rows[at]], np.int32(0), np.int32(0)
                for axis in range(len(window)):
                    context = np.int16(window[axis] - own[axis])
                    product = np.int32(product + context * own[axis])
                    square = np.int32(square + context * context)
                if product > 0:
                    cosines[at] = min(product / (UNIT * np.sqrt(square)), 1.0)
