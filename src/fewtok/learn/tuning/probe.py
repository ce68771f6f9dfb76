"""The small model whose loss tells stage 2 which merges are worth having."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewtok.counts.rated import Rated
from fewtok.runtime.arrays import Array, Ragged, gather, offsets_of
from fewtok.training.merges import Candidates

_DIMENSIONS = 16
_MAX_TARGETS = 128  # next tokens that are told apart; the rarer ones share one more class
_BATCH_ENTRIES = 4096  # or more, to hold the fewest examples
_FEWEST_EXAMPLES = 32
_STEPS = 150
_RATE = 0.03
_PRIOR = 2.0  # nats for an embedding of unit length, against the loss of all the training examples


@dataclass(frozen=True)
class Examples:
    """Bags of features, each with a class. The features are the tokens, and after them the candidates."""

    bags: Ragged
    amounts: Array  # float32, one for each entry of `bags`
    targets: Array
    documents: Array

    def __len__(self) -> int:
        return len(self.targets)

    def take(self, rows: Array) -> "Examples":
        at = gather(self.amounts, self.bags.offsets[rows], self.bags.lengths[rows])
        return Examples(self.bags.take(rows), at.values, self.targets[rows], self.documents[rows])

    def batch(self, rng: np.random.Generator) -> "Examples":
        size = max(_BATCH_ENTRIES * len(self) // len(self.amounts), _FEWEST_EXAMPLES)
        return self if size >= len(self) else self.take(rng.integers(len(self), size=size))


def examples_of(sample: Rated, ids: Ragged, tokens: int, candidates: Candidates) -> Examples:
    """With labels, each document and its class. Without, each token and the one that follows it.

    What is to be predicted is cut by the merges so far, so it is the same whichever candidates are chosen.
    """
    assert sample.documents is not None
    values, documents = ids.values.astype(np.int64), np.repeat(sample.documents, ids.lengths)
    ending = _candidates_ending(ids, tokens, candidates)
    if sample.labels is None:
        places = np.flatnonzero(documents[1:] == documents[:-1])
        owners, ending, documents = np.arange(len(places)), ending[places], documents[places]
        ranks = np.argsort(np.argsort(-np.bincount(values), kind="stable"))
        targets, values = np.minimum(ranks[values[places + 1]], _MAX_TARGETS), values[places]
    else:
        owners, (documents, firsts) = documents, np.unique(sample.documents, return_index=True)
        targets = np.unique(sample.labels, return_inverse=True)[1][firsts]

    features = tokens + len(candidates.pairs)
    entries = np.concatenate([owners * features + values, (owners * features + tokens + ending)[ending >= 0]])
    entries, repeats = np.unique(entries, return_counts=True)
    amounts = repeats / np.sqrt(np.bincount(owners))[entries // features]
    bags = Ragged(entries % features, offsets_of(np.bincount(entries // features, minlength=len(targets))))
    return Examples(bags, amounts.astype(np.float32), targets, documents)


def _candidates_ending(ids: Ragged, tokens: int, candidates: Candidates) -> Array:
    """For each token, the candidate that would join it to the one before; -1 for none."""
    pairs = np.append(-1, ids.values[:-1].astype(np.int64) * tokens + ids.values[1:])
    pairs[ids.offsets[:-1][ids.lengths > 0]] = -1
    keys = candidates.left.astype(np.int64) * tokens + candidates.right
    order = np.argsort(keys)
    nearest = order[np.searchsorted(keys[order], pairs).clip(max=len(keys) - 1)]
    return np.where(keys[nearest] == pairs, nearest, -1)


class Probe(nn.Module):
    """A linear classifier over summed embeddings, in which a candidate is merged to a degree y.

    Its place then holds y times the merged embedding plus 1 - y times the unmerged ones. The table keeps
    the difference of the two, so a candidate starts out making no difference.
    """

    def __init__(self, tokens: int, candidates: int, classes: int) -> None:
        super().__init__()
        self.tokens, self.candidates = tokens, candidates
        self.table = nn.Parameter(torch.zeros(tokens + candidates, _DIMENSIONS))
        self.head = nn.Linear(_DIMENSIONS, classes)

    def loss(self, examples: Examples, merged: Tensor) -> Tensor:
        """The mean cross-entropy, in nats."""
        features = torch.from_numpy(examples.bags.values)
        degrees = torch.cat([torch.ones(self.tokens), merged]).index_select(0, features)
        sums = functional.embedding_bag(
            features,
            self.table,
            torch.from_numpy(examples.bags.offsets[:-1]),
            mode="sum",
            per_sample_weights=degrees * torch.from_numpy(examples.amounts),
        )
        return functional.cross_entropy(self.head(sums), torch.from_numpy(examples.targets))

    def mean_loss(self, examples: Examples, merged: Tensor) -> float:
        """`loss` over any number of examples, a part at a time."""
        parts = np.array_split(np.arange(len(examples)), -(-len(examples) // _BATCH_ENTRIES))
        return sum(len(part) * self.loss(examples.take(part), merged).item() for part in parts) / len(
            examples
        )

    def fit(self, examples: Examples, rng: np.random.Generator) -> None:
        """Learn with a random half of the candidates at each step, so that no score is favoured."""
        shares = np.bincount(examples.targets, minlength=self.head.out_features) + 1.0
        self.head.bias.data = torch.from_numpy(np.log(shares / shares.sum())).float()
        optimizer = torch.optim.Adam(self.parameters(), _RATE, fused=True)
        for step in range(_STEPS):
            optimizer.param_groups[0]["lr"] = _RATE * (1 - step / _STEPS)
            merged = torch.from_numpy(rng.integers(2, size=self.candidates)).float()
            prior = _PRIOR / len(examples) * (self.table.square().sum() + self.head.weight.square().sum())
            optimizer.zero_grad()
            (self.loss(examples.batch(rng), merged) + prior).backward()
            optimizer.step()
        self.requires_grad_(False)
