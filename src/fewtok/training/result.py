"""The results of training, as plain data: a vocabulary, a tokenizer with its figures, and a sweep."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np

from fewtok.certificate import gap_percent
from fewtok.certificate.certificate import WEIGHTED_KEYS
from fewtok.counts import Counts
from fewtok.objective.certificates import stage_figures
from fewtok.objective.objective import Objective
from fewtok.runtime.arrays import Array, Ragged
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.export.compatibility import runtimes_json
from fewtok.training.convex import Solution

if TYPE_CHECKING:
    from fewtok.measure.flops import Model

RARE = 10  # a token used fewer times than this fits noise


class Stage(NamedTuple):
    """One of the two objectives of `--phrases`, with its required and learned tokens."""

    objective: Objective
    tokens: Ragged
    solution: Solution


@dataclass(frozen=True)
class Vocabulary:
    """What a method chose for an objective."""

    tokens: Ragged  # the alphabet first
    merges: Array | None = None  # without them, a text is cut into its fewest tokens
    solution: Solution | None = None  # if the convex solver chose them all at once
    required_parts: Ragged | None = None  # tokens that are there only for merges to build required ones
    stages: Mapping[str, Stage] = field(default_factory=dict)
    min_pair_count: int = 0  # of the phrase stage


@dataclass(frozen=True)
class HeldOut:
    """Results on the held-out text. Those of BPE are None where the tokenizer is itself BPE."""

    documents: int
    bytes: int  # or bases, or market symbols
    tokens: int
    ids_used: int
    bpe_tokens: int | None = None
    bpe_ids_used: int | None = None
    vs_bpe_percent: float | None = None
    vs_bpe_percent_interval: list[float] | None = None  # 95%; None with too few documents

    def to_json(self) -> dict[str, Any]:
        return vars(self) | {"bytes_per_token": self.bytes / self.tokens}


@dataclass(frozen=True)
class Trained:
    tokenizer: Tokenizer
    objective: Objective  # with the constraints that the tokens obey
    solution: Solution | None = None  # whose prices are in the tokenizer's certificate
    # With --holdout or --report:
    bpe: Tokenizer | None = None  # of the same size and length cap, from the same counts
    held_out: HeldOut | None = None
    passages: tuple[str, ...] = ()

    @property
    def counts(self) -> Counts:
        return self.objective.counts

    @property
    def tokens(self) -> int:
        return training_tokens(self.tokenizer)

    def to_json(self) -> dict[str, Any]:
        """What was not measured is None. A bound on the weighted count has keys of its own."""
        tokenizer, counts, solution = self.tokenizer, self.counts, self.solution
        manifest, bpe_tokens = tokenizer.provenance, training_tokens(self.bpe) if self.bpe else None
        proved = tokenizer.certificate.summary() if tokenizer.certificate else {}
        constraints = constraints_in_words(tokenizer)
        bound = proved.get("lower_bound")
        left_out_symbols = counts.left_out.symbols if counts.left_out else 0
        return {
            "domain": tokenizer.alphabet.domain,
            "symbols": int(counts.pieces.lengths @ counts.counts) + left_out_symbols,
            "memory": manifest.option("memory"),
            "left_out": msgspec.to_builtins(manifest.left_out),
            "specials_in_corpus": dict(sorted(counts.specials.items())),
            "vocab_size": tokenizer.vocab_size,
            "tokens": self.tokens,
            **{key: proved.get(key) for key in ("lower_bound", "gap_percent", *WEIGHTED_KEYS)},
            "constraints": constraints,
            "stop": solution and solution.stop.value,
            "passes": solution and solution.passes,
            "alpha": manifest.option("alpha"),
            "objective": msgspec.to_builtins(manifest.objective),
            "stages": stage_figures(tokenizer),
            "balance": msgspec.to_builtins(manifest.balance),
            "rare_tokens": rare_tokens(tokenizer),
            "bpe_tokens": bpe_tokens,
            "bpe_gap_percent": gap_percent(bpe_tokens, bound)
            if bpe_tokens and bound and bpe_tokens >= bound
            else None,
            "vs_bpe_percent": bpe_tokens and change_percent(self.tokens, bpe_tokens),
            "holdout": self.held_out and self.held_out.to_json(),
        }


class TrainedTokenizer(Tokenizer):
    """A tokenizer that still knows the figures of its training."""

    def __init__(self, trained: Trained) -> None:
        tokenizer, solver = trained.tokenizer, trained.tokenizer.provenance.solver
        super().__init__(
            **tokenizer.arguments(),
            certificate=tokenizer.certificate,
            stage_certificates=tokenizer.stage_certificates,
            provenance=tokenizer.provenance,
        )
        stages = {"words": solver.words, "phrases": solver.phrases} if solver else {}
        stops = {name: stage.stop for name, stage in stages.items() if stage}
        self._figures = trained.counts.stats.to_json() | trained.to_json() | {"stage_stops": stops}

    def to_json(self) -> dict[str, Any]:
        """What `fewtok train --json` prints. It is `save` that writes the tokenizer itself."""
        return self._figures | {"runtimes": runtimes_json(self.runtimes())}

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_figures": self._figures}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self._figures = state.pop("_figures")
        super().__setstate__(state)


@dataclass(frozen=True)
class SweepFigures:
    """The fields are the keys of `fewtok sweep --json`."""

    corpus: dict[str, Any]
    sizes: list[dict[str, Any]]  # rising
    model: "Model | None"
    optimal_size: int | None  # of those tried, the one with the fewest FLOPs
    seconds: float

    def __getitem__(self, size: int) -> dict[str, Any]:
        """The figures of the tokenizer of this size."""
        return {row["size"]: row for row in self.sizes}[size]

    @property
    def has_holdout(self) -> bool:
        return self.sizes[0]["holdout"] is not None

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    def __repr__(self) -> str:
        sizes = "; ".join("{size:,} ids, {tokens:,} tokens".format(**row) for row in self.sizes)
        return f"<Sweep: {sizes}>"


def training_tokens(tokenizer: Tokenizer) -> int:
    assert tokenizer.token_counts is not None
    return int(tokenizer.token_counts.sum())


def rare_tokens(tokenizer: Tokenizer) -> int:
    """Learned tokens that its training corpus hardly uses."""
    assert tokenizer.token_counts is not None
    return int(np.count_nonzero(tokenizer.token_counts[tokenizer.learned_ids] < RARE))


def constraints_in_words(tokenizer: Tokenizer) -> str | None:
    """What narrows its bound. The BPE that it is set beside is held to none of it, and may lie below."""
    constraints = tokenizer.certificate.prices.constraints if tokenizer.certificate else None
    return (constraints.in_words() if constraints else "") or None


def change_percent(tokens: int, baseline: int) -> float:
    return 100 * (tokens / baseline - 1)
