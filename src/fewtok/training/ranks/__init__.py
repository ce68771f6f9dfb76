"""The rank search: the tokens and merge ranks under which BPE's own algorithm gives the fewest tokens."""

from fewtok.training.ranks.search import RankedTokens, search_ranks

__all__ = ["RankedTokens", "search_ranks"]
