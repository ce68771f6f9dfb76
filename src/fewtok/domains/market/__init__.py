"""Order books and bars as QA-Token's events. docs/dna-and-markets.md states the mapping and the rules."""

from fewtok.domains.market.bins import Bins
from fewtok.domains.market.describing import describe
from fewtok.domains.market.documents import MarketCorpus
from fewtok.domains.market.domain import MarketDomain
from fewtok.domains.market.layouts import is_market
from fewtok.domains.market.windows import Windows, trailing_windows

__all__ = ["Bins", "MarketCorpus", "MarketDomain", "Windows", "describe", "is_market", "trailing_windows"]
