"""Merge training over any alphabet: byte-pair encoding, and its quality-aware form."""

from fewtok.training.merges.bpe import Merges, train_merges
from fewtok.training.merges.quality import Candidates, Merger, Score, train_quality_merges
from fewtok.training.merges.quality_objective import QualityObjective, objective, objective_of

__all__ = [
    "Candidates",
    "Merger",
    "Merges",
    "QualityObjective",
    "Score",
    "objective",
    "objective_of",
    "train_merges",
    "train_quality_merges",
]
