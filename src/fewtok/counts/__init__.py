"""The one pass over a corpus, what it counts, and the counts file."""

from fewtok.counts.counts import Counts
from fewtok.counts.document_frequency import Frequency
from fewtok.counts.piece_table import Cutoff, MemoryLimit

__all__ = ["Counts", "Cutoff", "Frequency", "MemoryLimit"]
