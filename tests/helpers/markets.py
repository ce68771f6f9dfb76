"""Made-up market files, and what is read from them."""

import numpy as np

from benchmarks.market_books import made_up_book
from fewtok.corpus import ReadOptions
from fewtok.domains.market import Bins
from fewtok.domains.market.files import MarketFiles, table_series
from fewtok.domains.market.steps import ROWS_PER_SYMBOL, measure

__all__ = ["as_csv", "fitted", "made_up_bars", "made_up_book", "read", "series_of", "write"]


def made_up_bars(rows, seed=0):
    random = np.random.default_rng(seed)
    close = 100_000 + np.cumsum(random.integers(-300, 301, rows))
    start = np.append(100_000, close[:-1])
    return {
        "Date": np.datetime64("2024-01-01") + np.arange(rows),
        "Open": start / 100,
        "High": (np.maximum(start, close) + random.integers(0, 100, rows)) / 100,
        "Low": (np.minimum(start, close) - random.integers(0, 100, rows)) / 100,
        "Close": close / 100,
        "Volume": random.integers(500, 2_000_000, rows),
    }


def as_csv(columns, delimiter=",", header=True):
    rows = [list(columns)] * header + list(zip(*columns.values(), strict=True))
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def write(path, content):
    content = as_csv(content) if isinstance(content, dict) else content
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def read(inputs, **options):
    return list(MarketFiles(inputs, ReadOptions(**options)))


def series_of(columns):
    (series,) = table_series(columns, ReadOptions())
    return series


def fitted(columns, rows=None):
    """The steps of a table, and bins fitted on them."""
    series = series_of(columns)
    rows = rows or ROWS_PER_SYMBOL[series.kind]
    steps = measure(series, rows)
    return steps, Bins.fit([steps], rows)
