"""From bytes to ids: split, look the pieces up in a cache, and segment those that it lacks."""

from fewtok.tokenizer.encoder.encoder import LARGEST_VOCABULARY, Encoder
from fewtok.tokenizer.encoder.rank_order import follows_ranks, merges_by_rank

__all__ = ["LARGEST_VOCABULARY", "Encoder", "follows_ranks", "merges_by_rank"]
