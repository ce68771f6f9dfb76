"""Pre-tokenization: split rules cut documents into the pieces that no token crosses."""

from fewtok.split.rule import SplitRule

__all__ = ["SplitRule"]
