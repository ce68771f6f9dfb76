"""Training on a mix: each stage gets its share of the steps, in order."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any

import numpy as np

from fewtok.corpus import Corpus, listed
from fewtok.dataset.manifests import MixFolder
from fewtok.learn.passages import Passages, TrainingText, sample
from fewtok.learn.settings import ModelSettings
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError


def as_mix(inputs: Any) -> MixFolder | None:
    return None if isinstance(inputs, Corpus) else MixFolder.among(listed(inputs))


@dataclass(frozen=True)
class StagedText(TrainingText):
    """`train` is all the stages together, as a fair sample of them."""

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
        everything, owners = _pooled(samples)
        held = TrainingText.split(everything, settings).validation
        # A mix may repeat a passage, within a stage or in another, and every copy leaves training with it.
        kept = ~np.isin(everything.keys, held.keys)
        stages = {name: _where(everything, kept & (owners == n)) for n, name in enumerate(mix.stages)}
        for name, passages in stages.items():
            if not len(passages):
                raise InputError(
                    f"The stage {name} of {mix.path} is too small to train on. Give it more tokens."
                )
        return cls(_where(everything, kept), held, stages, shares)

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


def _pooled(samples: list[Passages]) -> tuple[Passages, Array]:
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


def _where(passages: Passages, wanted: Array) -> Passages:
    return replace(passages, rows=passages.rows[wanted], keys=passages.keys[wanted])
