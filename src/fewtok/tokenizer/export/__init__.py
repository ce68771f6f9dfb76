"""A tokenizer in other programs' formats."""

from fewtok.tokenizer.export.support import Runtime, runtimes

__all__ = ["Runtime", "runtimes"]
