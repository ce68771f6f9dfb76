"""Whatever a market's file holds, the outcome is sound symbols or an InputError."""

import datetime
import decimal
import io
import random
import warnings
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from markets import as_csv, made_up_bars, made_up_book, read, write
from mutations import mutated

from fewtok import FewtokWarning, InputError
from fewtok.corpus import ReadOptions
from fewtok.domains.market import Bins, tables
from fewtok.domains.market.files import MarketFiles, table_series
from fewtok.domains.market.steps import measure_all

ROWS = 12
BARS, BOOK = made_up_bars(ROWS), made_up_book(ROWS, 0) | {"symbol": ["X"] * ROWS, "action": ["add"] * ROWS}
WRITTEN = BARS | {"Date": [f"{13 + n}/01/2024" for n in range(ROWS)], "Time": ["9:30 PM"] * ROWS}
TEXTS = [as_csv(BARS), as_csv(BOOK), as_csv(WRITTEN), as_csv(BARS, ";").replace(".", ",")]
CELLS = [
    *(
        "",
        " ",
        "0",
        "-1",
        "1e308",
        "1e-320",
        "1e999",
        "1e30",
        "1e-30",
        "nan",
        "-inf",
        "9" * 19,
        "-" + "9" * 18,
    ),
    *(
        "9" * 400,
        "1,5",
        "1.2.3",
        "5K",
        "0x10",
        '"',
        '"a\nb"',
        "é",
        "٣",
        "²",
        "\0",
        "x" * 300,
        "time",
        "close",
    ),
    *(
        "1701-01-01",
        "2249-12-31",
        "9999-12-31",
        "0000-00-00",
        "2024-01-01T00:00:00+99:99",
        "31 foo 24",
        "25:61",
    ),
]
COLUMN_VALUES = [
    *(
        None,
        True,
        -(2**63),
        2**63 - 1,
        1e308,
        float("nan"),
        b"\xff",
        "x",
        [1.0],
        {"a": 1},
        decimal.Decimal("1.5"),
    ),
    *(datetime.date(1, 1, 1), datetime.datetime(9999, 1, 1), datetime.time(9), datetime.timedelta(1)),
]
COLUMN_TYPES = [
    *(pa.int8(), pa.uint64(), pa.float16(), pa.float32(), pa.large_string(), pa.binary(), pa.date64()),
    *(pa.timestamp("s"), pa.timestamp("us", "Nowhere/City"), pa.duration("ms"), pa.time64("ns")),
]


def damaged_text(chance):
    text = chance.choice(TEXTS)
    if chance.random() < 0.3:  # a whole column
        rows = [line.split(",") for line in text.splitlines()]
        at, some = chance.randrange(len(rows[0])), chance.sample(CELLS, 2)
        text = "".join(",".join([*row[:at], chance.choice(some), *row[at + 1 :]]) + "\n" for row in rows[1:])
        text = ",".join(rows[0]) + "\n" + text
    return mutated(text, chance, r"[^,;\n]+", CELLS)


def damaged_parquet(chance):
    columns = {name: pa.array(values) for name, values in chance.choice([BARS, BOOK, WRITTEN]).items()}
    name, kind = chance.choice(list(columns)), chance.random()
    if kind < 0.4:
        columns[name] = pa.array(
            [chance.choice([value := chance.choice(COLUMN_VALUES), None])] + [value] * 11
        )
    elif kind < 0.7:
        numbers = pa.array(np.arange(1, ROWS + 1) * chance.choice([1, -1, 10**9, 10**14]))
        kind_of_column = chance.choice(COLUMN_TYPES)
        numbers = numbers.cast(pa.string()) if kind_of_column == pa.binary() else numbers
        columns[name] = numbers.cast(kind_of_column, safe=False)
    pq.write_table(pa.table(columns), file := io.BytesIO(), compression="none")
    data = bytearray(file.getvalue())
    for _ in range(2 * (kind >= 0.7)):
        data[chance.randrange(len(data))] = chance.randrange(256)
    return bytes(data)


DAMAGE = {"csv": damaged_text, "parquet": damaged_parquet}


def outcome(path, on_error):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FewtokWarning)
        warnings.simplefilter("error", RuntimeWarning)  # NumPy's, of overflow and NaN
        try:
            parts = list(measure_all(MarketFiles(path, ReadOptions(on_error=on_error)), 2))
        except InputError:
            return "refused"
        bins = Bins.of(Bins.fit(parts, 2).to_alphabet())
        for part in parts:
            assert len(bins.symbols(part)) == len(part)
            assert (part.seconds >= 0).all() and np.isfinite(part.move).all() and (part.prices > 0).all()
    return "read"


@pytest.mark.parametrize("suffix", DAMAGE)
def test_a_damaged_file_is_read_or_refused(tmp_path, suffix):
    outcomes = Counter()
    for seed in range(150):
        path = write(tmp_path / f"a.{suffix}", DAMAGE[suffix](random.Random(seed)))
        outcomes[outcome(path, ("stop", "skip")[seed % 2])] += 1
    assert min(outcomes["read"], outcomes["refused"]) > 20


@pytest.mark.parametrize("suffix", DAMAGE)
def test_more_rows_than_memory_holds_are_refused(tmp_path, monkeypatch, suffix):
    path = write(tmp_path / f"a.{suffix}", as_csv(BARS) + "\n" * 1000)
    if suffix == "parquet":
        pq.write_table(pa.table(BARS), path)
    monkeypatch.setattr(tables, "machine_memory", lambda: ROWS * tables.ROW_BYTES)
    assert len(read(path)[0]) == ROWS
    monkeypatch.setattr(tables, "machine_memory", lambda: 10 * tables.ROW_BYTES)
    with pytest.raises(InputError, match=r"more than 10 rows.*Divide it"):
        read(path)


def test_a_column_of_mixed_values_is_refused():
    with pytest.raises(InputError, match="values of one type"):
        table_series(BARS | {"Close": [1.0, "x"] * 6}, ReadOptions())


@pytest.mark.parametrize("keeps_dictionary", [False, True])
def test_a_long_entry_of_a_parquet_dictionary_is_not_spelled_out_for_every_row(keeps_dictionary, tmp_path):
    rows = 20_000
    names = pa.DictionaryArray.from_arrays(np.zeros(rows, np.int32), ["x" * 1_000_000])
    table = pa.table(made_up_bars(rows) | {"symbol": names})
    pq.write_table(table, path := tmp_path / "a.parquet", store_schema=keeps_dictionary, compression="zstd")
    with pytest.raises(InputError, match="'symbol' holds a cell of over 1,000 bytes"):
        read(path)


def closes(tmp_path, prices, delimiter=",", day="2024-01-{}"):
    rows = [[day.format(13 + n), *[price] * 4] for n, price in enumerate(prices)]
    text = "\n".join(map(delimiter.join, [["date", "open", "high", "low", "close"], *rows]))
    return read(write(tmp_path / "a.csv", text))[0].columns["close"].tolist()


@pytest.mark.parametrize(("delimiter", "day"), [(";", "2024-01-{}"), ("\t", "{}.01.2024")])
def test_a_point_that_may_part_thousands_is_refused_where_that_changes_a_symbol(delimiter, day, tmp_path):
    problem = r"line 2: the point in '1\.234' may mark decimals or thousands"
    with pytest.raises(InputError, match=problem):
        closes(tmp_path, ["1.234", "998"])
    book = [["time", "bid_price_1", "ask_price_1"], *([day.format(n), "1.234", "1.240"] for n in (13, 14))]
    with pytest.raises(InputError, match=problem):
        read(write(tmp_path / "book.csv", "\n".join(map(delimiter.join, book))))
    assert closes(tmp_path, ["1.234", "1.240"], delimiter, day) == [1.234, 1.24]


def test_any_row_may_tell_what_a_point_marks(tmp_path, monkeypatch):
    monkeypatch.setattr("fewtok.domains.market.parsing._SAMPLE_ROWS", 1)
    assert closes(tmp_path, ["1.234", "998", "997,5"], ";") == [1234, 998, 997.5]
    assert closes(tmp_path, ["1.234", "2", "1.2340"], ";") == [1.234, 2, 1.234]
    assert closes(tmp_path, ["140.123", "140.200"], "\t") == [140.123, 140.2]
