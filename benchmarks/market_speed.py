"""CPU time from a large made-up market file to symbols, qualities and window ids, beside parsing it alone.

python -m benchmarks.market_speed
"""

import argparse
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.markdown_table import markdown
from benchmarks.market_books import made_up_book
from fewtok import Specials, Tokenizer
from fewtok.domains import open_domain
from fewtok.domains.market import trailing_windows
from fewtok.training.merges import train_merges


def timed(work):
    started = time.process_time()
    result = work()
    return result, f"{time.process_time() - started:.2f}"


def measure(path):
    read = pyarrow.parquet.read_table if path.suffix == ".parquet" else pyarrow.csv.read_csv
    _, parsing = timed(lambda: read(path))
    domain = open_domain(path)
    counts, counting = timed(domain.counts)
    _, rating = timed(domain.rated)
    merges = train_merges(counts, 1000)
    tokenizer = Tokenizer(
        None, merges.tokens, alphabet=domain.alphabet, merges=merges.pairs, specials=Specials.of([])
    )
    return parsing, counting, rating, timed(lambda: trailing_windows(tokenizer, path))[1]


def write_files(folder, rows):
    book = made_up_book(rows, 0)
    bars = {
        "time": book["timestamp"].astype("M8[ms]"),
        **dict.fromkeys(["open", "high"], book["ask_price"]),
        **dict.fromkeys(["low", "close"], book["bid_price"]),
        "volume": book["bid_size"],
    }
    pyarrow.csv.write_csv(pa.table(book), folder / "book.csv")
    pyarrow.parquet.write_table(pa.table(book), folder / "book.parquet")
    pyarrow.csv.write_csv(pa.table(bars), folder / "bars.csv")
    return sorted(folder.iterdir())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs="+", default=[500_000, 5_000_000])
    args = parser.parse_args()
    table = []
    with tempfile.TemporaryDirectory() as folder:
        measure(write_files(Path(folder), 1000)[0])  # loads the kernels
        for rows in args.rows:
            table += [(path.name, f"{rows:,}", *measure(path)) for path in write_files(Path(folder), rows)]
    print(
        markdown(
            ["File", "Rows", "Arrow's parse, s", "To counts, s", "Qualities, s", "File to windows, s"], table
        )
    )


if __name__ == "__main__":
    main()
