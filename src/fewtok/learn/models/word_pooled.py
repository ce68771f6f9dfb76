"""The word-pooled model of "Learn Your Tokens" (arXiv:2310.11628): its encoder, decoder and file.

Any causal core fits between the encoder and the decoder:

    loss = decoder(core(encoder(words)), words) / words.size
"""

import math
from collections.abc import Iterable, Iterator
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from fewtok.corpus.encodings import utf8_rows
from fewtok.learn.device import pick_device
from fewtok.learn.models.attention import (
    KVCache,
    PaddedAttention,
    causal_attention,
    indices,
    positions_in,
    word_attention,
)
from fewtok.learn.models.head import Head, Sampler, greedy
from fewtok.learn.models.model import History, LanguageModel, Predictions, tensors_like
from fewtok.learn.models.text_segmentation import cut_words
from fewtok.learn.models.transformer import Transformer, linear, normalise
from fewtok.learn.models.vocabularies import Bytes, Characters, Units
from fewtok.learn.settings import MAX_CHARACTER_BYTES, MAX_WORD_BYTES, ModelSettings, Pooling
from fewtok.runtime import array_files
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import convert, validating
from fewtok.runtime.outputs import atomic_file
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import check_integer

KIND, VERSION = "word-pooled model", 1


@dataclass(frozen=True)
class Words:
    """A batch of texts as words, end to end and unpadded. An empty text is one empty word."""

    ids: Ragged  # a row of units for each word
    firsts: Array  # text t has the words from firsts[t] up to firsts[t + 1]
    size: int  # in bytes

    @classmethod
    def of(
        cls, texts: Ragged | Iterable[str | bytes], units: Units | None = None, longest: int = MAX_WORD_BYTES
    ) -> "Words":
        longest = check_integer("longest", longest, MAX_CHARACTER_BYTES, 256)
        if not isinstance(texts, Ragged):
            texts = utf8_rows([texts] if isinstance(texts, str | bytes) else texts)
        if not len(texts):
            raise InputError("The batch is empty. Give at least one text.")
        words, firsts = cut_words(texts, longest)
        return cls((units or Bytes()).encode(words), firsts, len(texts.values))

    @property
    def counts(self) -> Array:
        """The number of words in each text."""
        return np.diff(self.firsts)

    @property
    def last(self) -> Ragged:
        """The last word of each text."""
        return self.ids.take(self.firsts[1:] - 1)


class _WordModule(nn.Module):
    """The base of the encoder and the decoder. Each lays a word out as `vectors` slots and then its units."""

    def __init__(self, units: int, width: int, vectors: int, longest: int) -> None:
        super().__init__()
        self.vectors, self.longest = vectors, longest
        self.embed = nn.Embedding(units, width)
        # A position embedding scales a unit's vector, so that a sum over a word still tells "on" from "no".
        self.place = nn.Embedding(longest, width)

    @property
    def device(self) -> torch.device:
        return self.embed.weight.device

    def _embedded(self, words: Ragged) -> Tensor:
        if words.lengths.max() > self.longest:
            raise InputError(f"A word has over {self.longest} units. Give Words.of this module's `longest`.")
        places = self.place(indices(positions_in(words.lengths), self.device))
        return self.embed(indices(words.values, self.device)) * places

    def _laid_out(self, slots: Tensor, units: Tensor, lengths: Array) -> tuple[Tensor, Array]:
        """The flat sequence, and each position's place in its word."""
        places = positions_in(lengths + self.vectors)
        cells = np.concatenate(
            [np.flatnonzero(places < self.vectors), np.flatnonzero(places >= self.vectors)]
        )
        parts = torch.cat([slots.flatten(0, 1).to(units.dtype), units])
        return torch.empty_like(parts).index_copy_(0, indices(cells, self.device), parts), places


class WordEncoder(_WordModule):
    """Pools the units of each word into `vectors` vectors of the core's width, seeing that word alone."""

    def __init__(
        self,
        core_width: int,
        *,
        width: int | None = None,
        depth: int = 1,
        head_size: int = 32,
        vectors: int = 1,
        units: int = 256,
        longest: int = MAX_WORD_BYTES,
    ) -> None:
        width = width or core_width // 2
        super().__init__(units, width, vectors, longest)
        self.slots = nn.Parameter(0.02 * torch.randn(vectors, width))
        self.start = nn.Embedding(vectors, core_width)
        self.layers = Transformer(depth, width, math.gcd(width, head_size), pooling=True)
        self.widen = linear(width, core_width)

    def forward(self, words: Words) -> Tensor:
        """The core's input, [texts, most words * vectors, core width], with zeros after shorter texts.

        It is shifted by one word: the core's output at word i has seen only the words before i.
        """
        return PaddedAttention(words.counts * self.vectors, self.device).pad(self.packed(words))

    def packed(self, words: Words) -> Tensor:
        """`forward` without padding: [words * vectors, core width]."""
        pooled = self.pool(words.ids)
        sources = np.arange(len(pooled))
        sources[words.firsts[:-1]] = 0
        choices = torch.cat([self.start.weight[None], pooled.to(self.start.weight.dtype)])
        return choices.index_select(0, indices(sources, self.device)).flatten(0, 1)

    def pool(self, words: Ragged) -> Tensor:
        """[words, vectors, core width], unshifted."""
        slots = self.slots.expand(len(words), -1, -1)
        x, places = self._laid_out(slots, self._embedded(words), words.lengths)
        rows = word_attention(words.lengths + self.vectors, self.layers.head_size, self.device, causal=False)
        pooled = self.layers(x, rows, indices(np.flatnonzero(places < self.vectors), self.device))
        return self.widen(pooled).unflatten(0, (-1, self.vectors))

    def flops(self, words: Words) -> float:
        slots = len(words.ids) * self.vectors
        layers = self.layers.flops(words.ids.lengths + self.vectors, slots)
        return layers + 6.0 * self.widen.weight.numel() * slots


class WordDecoder(_WordModule):
    """Spells a word from the core's output, and ends it with the symbol `end`."""

    def __init__(
        self,
        core_width: int,
        *,
        width: int | None = None,
        depth: int = 1,
        head_size: int = 32,
        vectors: int = 1,
        units: int = 256,
        longest: int = MAX_WORD_BYTES,
    ) -> None:
        width = width or core_width // 2
        super().__init__(units, width, vectors, longest)
        self.end = units
        self.narrow = linear(core_width, width)
        self.layers = Transformer(depth, width, math.gcd(width, head_size))
        self.head = Head(width, units + 1)

    def forward(self, states: Tensor, words: Words) -> Tensor:
        """The summed loss in nats, ends included. `states` has the shape of the encoder's output."""
        return self.head.loss(self.features(states, words), self.targets(words))

    def targets(self, words: Words) -> Tensor:
        return indices(
            np.insert(words.ids.values.astype(np.int64), words.ids.offsets[1:], self.end), self.device
        )

    def features(self, states: Tensor, words: Words) -> Tensor:
        """A row for each of the `targets`. All words are done at once."""
        if states.dim() == 3:
            states = PaddedAttention(words.counts * self.vectors, self.device).unpad(states)
        x, places = self._inputs(self._prefixes(states), words.ids)
        rows = word_attention(
            words.ids.lengths + self.vectors, self.layers.head_size, self.device, causal=True
        )
        wanted = indices(np.flatnonzero(places >= self.vectors - 1), self.device)
        return self.layers(x, rows, wanted if self.vectors > 1 else None)

    @torch.no_grad()
    def spell(self, states: Tensor, choose: Sampler = greedy, begun: Ragged | None = None) -> Ragged:
        """A word, never empty, for each of the [words, vectors, core width] `states`.

        `begun` holds the units that each word starts with; they are part of the result.
        """
        prefixes, cache = self._prefixes(states), KVCache(len(states), self.device)
        if begun is None:
            begun = Ragged(np.empty(0, np.int64), np.zeros(len(states) + 1, np.int64))
        lengths, spelled = begun.lengths, np.zeros((len(states), self.longest), np.int64)
        spelled[np.arange(self.longest) < lengths[:, None]] = begun.values
        lasts = indices(np.cumsum(lengths + self.vectors) - 1, self.device)
        features = self.layers(self._inputs(prefixes, begun)[0], cache.grow(lengths + self.vectors), lasts)
        going = lengths < self.longest
        while going.any():
            logits = self.head(features)
            logits[indices(np.flatnonzero(lengths == 0), self.device), self.end] = -math.inf
            chosen = choose(logits).cpu().numpy()
            going &= chosen != self.end
            spelled[going, lengths[going]] = chosen[going]
            lengths += going
            going &= lengths < self.longest
            if going.any():
                x = self.embed(indices(chosen % self.end, self.device))
                x = x * self.place(indices(lengths - 1, self.device)) + prefixes[:, -1]
                features = self.layers(x, cache.grow(1))
        return Ragged(spelled[np.arange(self.longest) < lengths[:, None]], offsets_of(lengths))

    def flops(self, words: Words) -> float:
        targets = len(words.ids.values) + len(words.ids)
        layers = self.layers.flops(words.ids.lengths + self.vectors, targets)
        return (
            layers
            + self.head.flops(targets)
            + 6.0 * self.narrow.weight.numel() * len(words.ids) * self.vectors
        )

    def _prefixes(self, states: Tensor) -> Tensor:
        return self.narrow(normalise(states)).view(-1, self.vectors, self.layers.width)

    def _inputs(self, prefixes: Tensor, words: Ragged) -> tuple[Tensor, Array]:
        """The last prefix is added to every unit too, which spares attention the work of fetching it."""
        owners = indices(np.repeat(np.arange(len(words)), words.lengths), self.device)
        units = self._embedded(words) + prefixes[:, -1].index_select(0, owners)
        return self._laid_out(prefixes, units, words.lengths)


class WordPooledModel(LanguageModel):
    def __init__(self, units: Units, settings: ModelSettings, pooling: Pooling) -> None:
        super().__init__(units, settings)
        self.pooling, default_depth = pooling, max(1, settings.depth // 4)
        shared: dict[str, Any] = {
            "width": settings.width // (2 if pooling.width == "half" else 1),
            "head_size": settings.head_size,
            "vectors": pooling.vectors,
            "units": len(units),
            "longest": pooling.longest,
        }
        self.encoder = WordEncoder(settings.width, depth=pooling.encoder_depth or default_depth, **shared)
        self.decoder = WordDecoder(settings.width, depth=pooling.decoder_depth or default_depth, **shared)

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
    def write(self, prompts: Ragged, choose: Sampler) -> Iterator[list[bytes]]:
        """A prompt may stop inside a word, so the decoder is the one to end its last word."""
        words, cache, vectors = self.words(prompts), KVCache(len(prompts), self.device), self.pooling.vectors
        lasts = indices((words.firsts[1:, None] * vectors + np.arange(-vectors, 0)).ravel(), self.device)
        states = self.core(self.encoder.packed(words), cache.grow(words.counts * vectors), lasts)
        begun: Ragged | None = words.last
        while True:
            spelled = self.decoder.spell(states.unflatten(0, (-1, vectors)), choose, begun)
            known = np.zeros(len(prompts), int) if begun is None else begun.lengths
            yield [self.units.spell(spelled[row][skip:]) for row, skip in enumerate(known)]
            states, begun = self.core(self.encoder.pool(spelled).flatten(0, 1), cache.grow(vectors)), None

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
    """The character vocabulary, whose two arrays are removed from `arrays`."""
    values, offsets = (arrays.pop(name, np.zeros(0)) for name in ("characters", "offsets"))
    layout = values.dtype, values.ndim, offsets.dtype, offsets.ndim
    if layout == (np.uint8, 1, np.int64, 1) and len(offsets):
        entries = Ragged(values, offsets)
        fits = (entries.lengths > 0) & (entries.lengths <= MAX_CHARACTER_BYTES)
        if (offsets[0], offsets[-1]) == (0, len(values)) and fits.all():
            return Characters(Ragged.of_bytes(entries.to_bytes()))
    raise ValueError("its list of characters is missing or wrong")
