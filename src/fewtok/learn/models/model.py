"""`LanguageModel`, the base of every model here, and `TokenModel`, a plain next-token transformer."""

import codecs
import math
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

import msgspec
import numpy as np
import torch
from torch import Tensor, nn

from fewtok.corpus import to_utf8
from fewtok.corpus.encodings import utf8_rows
from fewtok.learn.device import mixed_precision
from fewtok.learn.models.attention import KVCache, causal_attention, indices
from fewtok.learn.models.head import Head, Sampler, sampler
from fewtok.learn.models.text_segmentation import cut_passages
from fewtok.learn.models.transformer import Transformer
from fewtok.learn.models.vocabularies import Units
from fewtok.learn.passages import micro_batches
from fewtok.learn.settings import ModelSettings
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import Count, Number, convert


class _SavedHistory(msgspec.Struct):
    step: Count
    bytes: Count
    seconds: Number
    curve: list[tuple[int | Number, Number]]


@dataclass
class History:
    step: int = 0
    bytes: int = 0
    seconds: float = 0  # in steps, without validation and checkpoints
    curve: list[list[float]] = field(default_factory=list)  # bytes trained on, validation bits per byte

    @classmethod
    def from_json(cls, saved: object) -> "History":
        record = convert(saved, _SavedHistory, "history")
        return cls(record.step, record.bytes, record.seconds, [*map(list, record.curve)])


class Predictions(NamedTuple):
    """Row i of `features` predicts `targets[i]`. Text t has `counts[t]` rows."""

    features: Tensor
    targets: Tensor
    counts: Array


class LanguageModel(nn.Module, ABC):
    def __init__(self, units: Units, settings: ModelSettings) -> None:
        super().__init__()
        self.units, self.settings, self.history = units, settings, History()
        # Drawn first, so that one seed gives all models the same core.
        self.core = Transformer(settings.depth, settings.width, settings.head_size)

    @property
    @abstractmethod
    def head(self) -> Head: ...

    @abstractmethod
    def forward(self, texts: Ragged) -> Predictions:
        """Every unit of each text, predicted from those before it and from no other text."""

    @abstractmethod
    def flops(self, texts: Ragged) -> float:
        """The FLOPs of training on `texts` once."""

    @abstractmethod
    def write(self, prompts: Ragged, choose: Sampler) -> Iterator[list[bytes]]:
        """Continue all prompts as one batch, without end, a token or a word at a time."""

    @property
    def device(self) -> torch.device:
        return self.head.weight.device

    @property
    def parameter_count(self) -> int:
        return sum(parameter.numel() for parameter in self.parameters())

    @torch.no_grad()
    def bits(self, texts: Ragged) -> Array:
        """Each text's loss in bits. One longer than the context is scored passage by passage."""
        passages, firsts = cut_passages(texts, self.settings.context)
        filled = np.flatnonzero(passages.lengths)
        passages = Ragged(passages.values, offsets_of(passages.lengths[filled]))
        owners = np.repeat(np.arange(len(texts)), np.diff(firsts))[filled]
        total = np.zeros(len(texts))
        for rows, group in micro_batches(passages, self.settings.pass_bytes):
            with mixed_precision(self.device):
                features, targets, counts = self(group)
                nats = self.head.nats(features, targets).cpu().numpy()
            np.add.at(total, np.repeat(owners[rows], counts), nats.astype(float))
        return total / math.log(2)

    def score(self, texts: str | bytes | Iterable[str | bytes]) -> float:
        """Bits per byte."""
        rows = utf8_rows([texts] if isinstance(texts, str | bytes) else texts)
        if not len(rows.values):
            raise InputError("There is no text to score. Give at least one byte.")
        return float(self.bits(rows).sum()) / len(rows.values)

    def generate_bytes(
        self,
        prompt: str | bytes = b"",
        size: int = 200,
        *,
        temperature: float = 0.8,
        top_k: int | None = None,
        seed: int = 0,
    ) -> bytes:
        """The next `size` bytes. A temperature of 0 takes the likeliest unit each time."""
        if size < 0 or not 0 <= temperature < math.inf or (top_k is not None and top_k < 1):
            raise InputError("Give a size and a temperature of 0 or more, and a top-k of 1 or more.")
        text, context = bytearray(to_utf8(prompt)), self.settings.context
        start, choose = len(text), sampler(temperature, top_k, seed)
        while len(text) < start + size:
            # No model has seen a position past its context, so a full one is read again from its middle.
            first = 0
            if len(text) >= context:
                first = len(text) - context // 2
                first = max(first, text.find(b" ", first, first + context // 4))
            for (piece,) in self.write(Ragged.of_bytes([bytes(text[first:])]), choose):
                text += piece
                if len(text) >= min(first + context, start + size):
                    break
        return bytes(text[start : start + size])

    def generate(
        self,
        prompt: str = "",
        size: int = 200,
        *,
        temperature: float = 0.8,
        top_k: int | None = None,
        seed: int = 0,
    ) -> str:
        """`generate_bytes` as text: invalid bytes become U+FFFD, and an unfinished last character goes."""
        data = self.generate_bytes(prompt, size, temperature=temperature, top_k=top_k, seed=seed)
        return codecs.getincrementaldecoder("utf-8")("replace").decode(data)


class TokenModel(LanguageModel):
    def __init__(self, units: Units, settings: ModelSettings) -> None:
        super().__init__(units, settings)
        self.embed = nn.Embedding(len(units) + 1, settings.width)  # the last id starts every text
        self.output = Head(settings.width, len(units))

    @property
    def head(self) -> Head:
        return self.output

    def forward(self, texts: Ragged) -> Predictions:
        ids = self.units.encode(texts)
        features = self.embed(indices(self.shifted(ids), self.device))
        if len(features):  # a lossy tokenizer can drop a whole text
            features = self.core(features, causal_attention(ids.lengths, self.core.head_size, self.device))
        return Predictions(features, indices(ids.values, self.device), ids.lengths)

    def shifted(self, ids: Ragged) -> Array:
        """The inputs for these targets: the start id, then all ids but the last."""
        inputs = np.roll(ids.values.astype(np.int64), 1)
        inputs[ids.offsets[:-1][ids.lengths > 0]] = len(self.units)
        return inputs

    def flops(self, texts: Ragged) -> float:
        ids = self.units.encode(texts)
        return self.core.flops(ids.lengths) + self.head.flops(len(ids.values))

    @torch.no_grad()
    def write(self, prompts: Ragged, choose: Sampler) -> Iterator[list[bytes]]:
        ids, cache = self.units.encode(prompts), KVCache(len(prompts), self.device)
        inputs = np.insert(ids.values.astype(np.int64), ids.offsets[:-1], len(self.units))
        lasts = indices(np.cumsum(ids.lengths + 1) - 1, self.device)
        features = self.core(self.embed(indices(inputs, self.device)), cache.grow(ids.lengths + 1), lasts)
        unspelled = torch.from_numpy(self.units.spellings.lengths == 0).to(self.device)
        while True:
            chosen = choose(self.head(features).masked_fill_(unspelled, -math.inf))
            yield [self.units.spellings[unit].tobytes() for unit in chosen.tolist()]
            features = self.core(self.embed(chosen), cache.grow(1))


def tensors_like(wanted: Mapping[str, Tensor], arrays: Mapping[str, Array]) -> dict[str, Tensor]:
    """The arrays, if they are finite and have just the names and shapes of `wanted`; or a ValueError.

    Saved weights are checked before PyTorch sees them, since its fused optimizer checks no sizes.
    """
    for name in sorted({*wanted, *arrays}):
        if name not in wanted or name not in arrays or arrays[name].shape != wanted[name].shape:
            raise ValueError(f"its weights do not fit its settings, at {name[:80]!r}")
        if arrays[name].dtype != np.float32 or not np.isfinite(arrays[name]).all():
            raise ValueError(f"{name!r} holds something other than finite numbers of 32 bits")
    return {name: torch.from_numpy(array) for name, array in arrays.items()}
