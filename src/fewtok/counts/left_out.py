from fewtok.counts.piece_table import Cutoff, MemoryLimit  # noqa: F401
