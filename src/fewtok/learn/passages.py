"""Training and test data: passages of at most one context, sampled by hash, the same for every model."""

import functools
import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from fewtok.corpus import Corpus, ReadOptions, listed
from fewtok.dataset.manifests import MixFolder
from fewtok.domains import corpus_for
from fewtok.learn.models.text_segmentation import cut_passages, hash_rows
from fewtok.learn.settings import ModelSettings
from fewtok.runtime import progress
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError, warn
from fewtok.tokenizer.alphabet import BYTES, Alphabet

_MAX_VALIDATION_SHARE = 0.05


def as_corpus(inputs: Any, options: ReadOptions | None = None, alphabet: Alphabet = BYTES) -> Corpus:
    return inputs if isinstance(inputs, Corpus) else corpus_for(alphabet, inputs, options or ReadOptions())


@dataclass(frozen=True)
class Passages:
    """Rows of `store` in the order of their hashes: a shuffle that the order of the files cannot change."""

    store: Ragged
    rows: Array
    keys: Array
    whole: bool = True  # whether the corpus held no more

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, part: slice) -> "Passages":
        return Passages(self.store, self.rows[part], self.keys[part], self.whole)

    @functools.cached_property
    def lengths(self) -> Array:
        return self.store.lengths[self.rows]

    @property
    def size(self) -> int:
        return int(self.lengths.sum())

    def head(self, size: float) -> "Passages":
        """The fewest first passages that hold `size` bytes: a uniform sample."""
        return self[: int(np.searchsorted(np.cumsum(self.lengths), size)) + 1]

    def texts(self, numbers: Array | slice = slice(None)) -> Ragged:
        values, offsets = self.store.values, self.store.offsets
        return Ragged.of_bytes(values[offsets[row] : offsets[row + 1]].data for row in self.rows[numbers])  # type: ignore[misc]

    def digest(self) -> str:
        return hashlib.sha256(self.keys.tobytes()).hexdigest()


def sample(corpus: Corpus, context: int, size: float, *, what: str, avoid: Array | None = None) -> Passages:
    """The passages with the lowest hashes, `size` bytes of them, from all over the corpus in one pass.

    Passages whose hash is in the sorted array `avoid` are left out, with a warning.
    """
    chunks: list[tuple[Ragged, Array]] = []
    highest, held, seen, avoided = np.uint64(2**64 - 1), 0, 0, 0
    with progress.task(f"Reading the {what} text", corpus.size) as task:
        for batch in corpus.batches():
            texts = cut_passages(batch, context).parts
            keys = hash_rows(texts)
            allowed = np.ones(len(keys), bool)
            if avoid is not None:
                allowed = avoid[np.searchsorted(avoid, keys) % len(avoid)] != keys
            avoided += int(texts.lengths[~allowed].sum())
            seen += int(texts.lengths[allowed].sum())
            chunks.append(_where(texts, keys, allowed & (keys <= highest)))
            held += len(chunks[-1][0].values)
            if held > 1.25 * size:
                highest, held = _thin(chunks, size)
            task.update(corpus.position, f"{corpus.stats.bytes:,} bytes")
    if not seen:
        cause = "is all in the held-out text too" if avoided else "is empty"
        raise InputError(f"The {what} text {cause}. Give files that hold other documents.")
    if avoided:
        warn(f"Left out {avoided:,} bytes of training passages that are in the held-out text too.")
    keys = np.concatenate([keys for _, keys in chunks])
    order = np.argsort(keys, kind="stable")
    chosen = Passages(_join(chunks), order, keys[order]).head(size)
    return Passages(chosen.store, chosen.rows, chosen.keys, whole=chosen.size == seen)


def _where(texts: Ragged, keys: Array, wanted: Array) -> tuple[Ragged, Array]:
    lengths = texts.lengths
    return Ragged(texts.values[np.repeat(wanted, lengths)], offsets_of(lengths[wanted])), keys[wanted]


def _thin(chunks: list[tuple[Ragged, Array]], size: float) -> tuple[np.uint64, int]:
    """Keep, in place, the first `size` bytes by hash. Gives their last hash and the bytes kept."""
    keys = np.concatenate([keys for _, keys in chunks])
    order = np.argsort(keys)
    ends = np.cumsum(np.concatenate([texts.lengths for texts, _ in chunks])[order])
    highest = keys[order[np.searchsorted(ends, size)]]
    for number, (texts, keys) in enumerate(chunks):
        chunks[number] = _where(texts, keys, keys <= highest)
    return highest, sum(len(texts.values) for texts, _ in chunks)


def _join(chunks: list[tuple[Ragged, Array]]) -> Ragged:
    """Empties `chunks` as it goes, so that the text is never in memory twice."""
    offsets = offsets_of(np.concatenate([texts.lengths for texts, _ in chunks]))
    values, end = np.empty(offsets[-1], np.uint8), offsets[-1]
    while chunks:
        chunk = chunks.pop()[0].values
        values[end - len(chunk) : end] = chunk
        end -= len(chunk)
    return Ragged(values, offsets)


@dataclass(frozen=True)
class TrainingText:
    train: Passages
    validation: Passages

    @classmethod
    def read(
        cls, corpus: Corpus, settings: ModelSettings, steps: int, avoid: Array | None = None
    ) -> "TrainingText":
        """Enough for `steps` batches that repeat nothing, if the corpus has as much."""
        size = steps * settings.batch_bytes + settings.validation_bytes + settings.context
        return cls.split(sample(corpus, settings.context, size, what="training", avoid=avoid), settings)

    @staticmethod
    def split(passages: Passages, settings: ModelSettings) -> "TrainingText":
        if len(passages) < 2:
            raise InputError(
                f"The training text has only {passages.size:,} bytes. "
                f"Give at least two passages of {settings.context:,}, and better a megabyte."
            )
        most = _MAX_VALIDATION_SHARE * passages.size if passages.whole else settings.validation_bytes
        first = min(len(passages.head(min(settings.validation_bytes, most))), len(passages) - 1)
        return TrainingText(passages[first:], passages[:first])

    def digests(self) -> list[Any]:
        return [self.train.digest(), self.validation.digest()]

    def batches(self, size: int, seed: int, steps: Iterable[int], run_steps: int) -> Iterator[Ragged]:
        """A step takes the passages that start in its `size` bytes of an endless series of shuffles.

        Only `StagedText` needs `run_steps`, the length of the whole run.
        """
        total = self.train.size

        @functools.lru_cache(1)
        def shuffle(epoch: int) -> tuple[Array, Array]:
            order = np.random.default_rng([seed, epoch]).permutation(len(self.train))
            return order, epoch * total + offsets_of(self.train.lengths[order])[:-1]

        for step in steps:
            low, high = step * size, (step + 1) * size
            epochs = map(shuffle, range(low // total, (high - 1) // total + 1))
            rows = [order[slice(*np.searchsorted(starts, [low, high]))] for order, starts in epochs]
            yield self.train.texts(np.concatenate(rows))


def micro_batches(texts: Ragged, size: int) -> Iterator[tuple[Array, Ragged]]:
    """Texts of similar length, with their indices. Padded to its longest text, each fits `size` bytes."""
    lengths = texts.lengths
    order, start = np.argsort(-lengths, kind="stable"), 0
    while start < len(order):
        rows = order[start : start + max(1, size // max(1, lengths[order[start]]))]
        yield rows, texts.take(rows)
        start += len(rows)


def as_mix(inputs: Any) -> MixFolder | None:
    return None if isinstance(inputs, Corpus) else MixFolder.among(listed(inputs))


@dataclass(frozen=True)
class StagedText(TrainingText):
    """A mix, whose stages get their shares of the steps in order. `train` is a uniform sample of them all."""

    stages: dict[str, Passages]
    shares: tuple[float, ...]  # of the mix's bytes

    @classmethod
    def of(
        cls, mix: MixFolder, settings: ModelSettings, steps: int, avoid: Array | None = None
    ) -> "StagedText":
        total = sum(mix.stage_bytes.values())
        shares = tuple(size / total for size in mix.stage_bytes.values())
        size = steps * settings.batch_bytes + settings.validation_bytes
        samples = [
            sample(
                Corpus(files), settings.context, share * size + settings.batch_bytes, what=name, avoid=avoid
            )
            for (name, files), share in zip(mix.stages.items(), shares, strict=True)
        ]
        everything, owners = _merge_samples(samples)
        held = TrainingText.split(everything, settings).validation
        # A mix may repeat a passage, within a stage or in another, and every copy leaves training with it.
        kept = ~np.isin(everything.keys, held.keys)
        stages = {name: _subset(everything, kept & (owners == n)) for n, name in enumerate(mix.stages)}
        for name, passages in stages.items():
            if not len(passages):
                raise InputError(
                    f"The stage {name} of {mix.path} is too small to train on. Give it more tokens."
                )
        return cls(_subset(everything, kept), held, stages, shares)

    def digests(self) -> list[Any]:
        return [*super().digests(), *(stage.digest() for stage in self.stages.values()), self.shares]

    def steps_by_stage(self, total: int) -> dict[str, int]:
        ends = np.rint(np.cumsum(self.shares) * total).astype(int)
        return dict(zip(self.stages, np.diff(ends, prepend=0).tolist(), strict=True))

    def batches(self, size: int, seed: int, steps: Iterable[int], run_steps: int) -> Iterator[Ragged]:
        starts = offsets_of(np.array(list(self.steps_by_stage(run_steps).values())))
        stages = list(self.stages.values())
        for number, own in groupby(steps, lambda step: int(np.searchsorted(starts, step, "right")) - 1):
            first = int(starts[number])
            text = TrainingText(stages[number], self.validation)
            yield from text.batches(size, seed, [step - first for step in own], run_steps)


def _merge_samples(samples: list[Passages]) -> tuple[Passages, Array]:
    """The samples as one in the order of their hashes, and the sample that each passage came from."""
    if len(samples) == 1:
        return samples[0], np.zeros(len(samples[0]), int)
    stores = [passages.store for passages in samples]
    firsts = offsets_of(np.array([len(store) for store in stores]))
    store = Ragged.joined(stores)
    rows = np.concatenate([passages.rows + first for passages, first in zip(samples, firsts, strict=False)])
    keys = np.concatenate([passages.keys for passages in samples])
    order = np.argsort(keys, kind="stable")
    owners = np.repeat(np.arange(len(samples)), [len(passages) for passages in samples])
    whole = all(passages.whole for passages in samples)
    return Passages(store, rows[order], keys[order], whole), owners[order]


def _subset(passages: Passages, wanted: Array) -> Passages:
    return replace(passages, rows=passages.rows[wanted], keys=passages.keys[wanted])
