"""Byte-pair encoding over any alphabet."""

from fewtok.training.merges.trainer import Merges, train_merges

__all__ = ["Merges", "train_merges"]
