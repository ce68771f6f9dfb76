"""The word-pooled model of "Learn Your Tokens" (arXiv:2310.11628), and its file."""

from collections.abc import Iterator
from dataclasses import asdict
from typing import Any

import numpy as np
import torch

from fewtok.learn.device import pick_device
from fewtok.learn.models.head import Chooser, Head
from fewtok.learn.models.model import History, LanguageModel, Predictions
from fewtok.learn.models.packing import Memory, causal_attention, indices
from fewtok.learn.models.units import Bytes, Characters, Units
from fewtok.learn.models.weights import tensors_like
from fewtok.learn.models.words import WordDecoder, WordEncoder, Words
from fewtok.learn.settings import LONGEST_CHARACTER, ModelSettings, Pooling
from fewtok.runtime import array_files
from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.json_files import convert, validating
from fewtok.runtime.outputs import atomic_file
from fewtok.runtime.storage import StrPath

KIND, VERSION = "word-pooled model", 1


class WordPooledModel(LanguageModel):
    def __init__(self, units: Units, settings: ModelSettings, pooling: Pooling) -> None:
        super().__init__(units, settings)
        self.pooling, usual = pooling, max(1, settings.depth // 4)
        shared: dict[str, Any] = {
            "width": settings.width // (2 if pooling.width == "half" else 1),
            "head_size": settings.head_size,
            "vectors": pooling.vectors,
            "units": len(units),
            "longest": pooling.longest,
        }
        self.encoder = WordEncoder(settings.width, depth=pooling.encoder_depth or usual, **shared)
        self.decoder = WordDecoder(settings.width, depth=pooling.decoder_depth or usual, **shared)

    @property
    def head(self) -> Head:
        return self.decoder.head

    def words(self, texts: Ragged) -> Words:
        return Words.of(texts, self.units, self.pooling.longest)

    def forward(self, texts: Ragged) -> Predictions:
        words = self.words(texts)
        attention = causal_attention(words.counts * self.pooling.vectors, self.core.head_size, self.device)
        states = self.core(self.encoder.packed(words), attention)
        counts = np.diff(words.ids.offsets[words.firsts]) + words.counts
        return Predictions(self.decoder.features(states, words), self.decoder.targets(words), counts)

    def flops(self, texts: Ragged) -> float:
        words = self.words(texts)
        core = self.core.flops(words.counts * self.pooling.vectors)
        return self.encoder.flops(words) + core + self.decoder.flops(words)

    @torch.no_grad()
    def write(self, prompts: Ragged, choose: Chooser) -> Iterator[list[bytes]]:
        """A prompt may stop inside a word, so the decoder is the one to end its last word."""
        words, memory, vectors = self.words(prompts), Memory(len(prompts), self.device), self.pooling.vectors
        lasts = indices((words.firsts[1:, None] * vectors + np.arange(-vectors, 0)).ravel(), self.device)
        states = self.core(self.encoder.packed(words), memory.grow(words.counts * vectors), lasts)
        begun: Ragged | None = words.last
        while True:
            spelled = self.decoder.spell(states.unflatten(0, (-1, vectors)), choose, begun)
            known = np.zeros(len(prompts), int) if begun is None else begun.lengths
            yield [self.units.spell(spelled[row][skip:]) for row, skip in enumerate(known)]
            states, begun = self.core(self.encoder.pool(spelled).flatten(0, 1), memory.grow(vectors)), None

    def save(self, path: StrPath, *, overwrite: bool = False) -> None:
        arrays = {name: weight.cpu().numpy() for name, weight in self.state_dict().items()}
        if isinstance(self.units, Characters):
            arrays |= {"characters": self.units.entries.values, "offsets": self.units.entries.offsets}
        header = {
            "settings": asdict(self.settings),
            "pooling": asdict(self.pooling),
            "history": asdict(self.history),
        }
        with atomic_file(path, overwrite=overwrite) as scratch:
            scratch.write_bytes(array_files.pack(KIND, VERSION, header, arrays))

    @classmethod
    def load(cls, path: StrPath, device: str | None = None) -> "WordPooledModel":
        target = pick_device(device)
        _, header, arrays = array_files.read(path, KIND, VERSION)
        with validating(path, "Restore it from a copy, or train it again."):
            settings = convert(header.get("settings"), ModelSettings, "settings")
            pooling = convert(header.get("pooling"), Pooling, "pooling")
            units = _characters(arrays) if pooling.units == "characters" else Bytes()
            with torch.device("meta"):  # allocates nothing, whatever size the header claims
                model = cls(units, settings, pooling)
            model.load_state_dict(tensors_like(model.state_dict(), arrays), assign=True)
            model.history = History.from_json(header.get("history"))
        return model.to(target)


def _characters(arrays: dict[str, Array]) -> Characters:
    """Takes its two arrays out."""
    values, offsets = (arrays.pop(name, np.zeros(0)) for name in ("characters", "offsets"))
    if (values.dtype, values.ndim, offsets.dtype, offsets.ndim) == (np.uint8, 1, np.int64, 1) and len(
        offsets
    ):
        entries = Ragged(values, offsets)
        fits = (entries.lengths > 0) & (entries.lengths <= LONGEST_CHARACTER)
        if (offsets[0], offsets[-1]) == (0, len(values)) and fits.all():
            return Characters(Ragged.of_bytes(entries.to_bytes()))
    raise ValueError("its list of characters is missing or wrong")
