"""The one pass over a corpus, what it counts, and the counts file."""

from fewtok.counts.frequency import Frequency
from fewtok.counts.piece_table import Cutoff, MemoryLimit
from fewtok.counts.table import Counts

__all__ = ["Counts", "Cutoff", "Frequency", "MemoryLimit"]
