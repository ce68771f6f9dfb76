"""`fewtok.extend` and `fewtok.shrink`: a vocabulary that exists, made larger or smaller for a corpus."""

from fewtok.training.resize.result import Resized
from fewtok.training.resize.run import extend, shrink

__all__ = ["Resized", "extend", "shrink"]
