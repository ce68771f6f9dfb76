"""Order books and bars as QA-Token's events. docs/dna-and-markets.md states the mapping and the rules."""

from fewtok.domains.market.bins import Bins, describe
from fewtok.domains.market.domain import MarketCorpus, MarketDomain
from fewtok.domains.market.layouts import is_market
from fewtok.domains.market.windows import Windows, trailing_windows

__all__ = ["Bins", "MarketCorpus", "MarketDomain", "Windows", "describe", "is_market", "trailing_windows"]
