"""What tokenizers cost on a corpus: the metrics, the comparison and the HTML report."""

from fewtok.measure.result import Comparison
from fewtok.measure.stream import compare

__all__ = ["Comparison", "compare"]
