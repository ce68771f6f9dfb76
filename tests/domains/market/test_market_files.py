import datetime
import gzip
import hashlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from markets import as_csv, made_up_bars, made_up_book, read, series_of, write

from fewtok import FewtokWarning, InputError
from fewtok.corpus import ReadOptions, expand
from fewtok.domains.detection import find_domain
from fewtok.domains.market import tables
from fewtok.domains.market.files import MarketFiles
from fewtok.domains.market.steps import CANCEL, LIMIT, TRADE

BARS, BOOK = made_up_bars(40), made_up_book(40, 0)
DAYS = BARS["Date"].astype(datetime.date)
SECONDS = BARS["Date"].astype("M8[s]").astype(int)
LINES = as_csv(BARS).splitlines(keepends=True)
NUMBERS = ("Open", "High", "Low", "Close", "Volume")


def assert_same(series, columns):
    clean = series_of(columns)
    assert series.times.tolist() == clean.times.tolist()
    assert {k: v.tolist() for k, v in series.columns.items()} == {
        k: v.tolist() for k, v in clean.columns.items()
    }


def renamed(columns, names):
    return dict(zip(names.split(","), columns.values(), strict=True))


def dated(form):
    return BARS | {"Date": [day.strftime(form) for day in DAYS]}


def dressed(dress):
    return BARS | {name: [dress(value) for value in BARS[name].tolist()] for name in NUMBERS}


def with_line(number, text):
    return "".join([*LINES[: number - 1], text, *LINES[number:]])


def domain_of(path, **options):
    return find_domain(expand(path), ReadOptions(**options))


BINANCE = (
    BARS | {"Date": SECONDS * 1000, "end": SECONDS * 1000 + 86_399_999} | dict.fromkeys("abcde", SECONDS % 7)
)
SAVED_BARS = {
    "plain": BARS,
    "unnamed dates": renamed(BARS, ",Open,High,Low,Close,Volume"),
    "letters": renamed(BARS, "t,o,h,l,c,v"),
    "brackets": renamed(BARS, "<DATE>,<OPEN>,<HIGH>,<LOW>,<CLOSE>,<VOL>"),
    "numbered": renamed(BARS, "date,1. open,2. high,3. low,4. close,5. volume"),
    "quantmod": renamed(BARS, "Index,X.Open,X.High,X.Low,X.Close,X.Volume"),
    "R's row names": as_csv(BARS).removeprefix("Date,"),
    "Yahoo": {"Date": BARS["Date"], "Adj Close": BARS["Close"] / 2} | BARS,
    "yfinance": "Price,Open,High,Low,Close,Volume\nTicker,X,X,X,X,X\nDate,,,,,\n" + "".join(LINES[1:]),
    "Binance": as_csv(BINANCE, header=False),
    "Binance futures": renamed(
        BINANCE, "open_time,open,high,low,close,volume,close_time,quote_volume,b,c,d,e"
    ),
    "seconds, so named": renamed(BARS | {"Date": SECONDS}, "date_s,o,h,l,c,v"),
    "newest first": "".join([LINES[0], *LINES[:0:-1]]),
    **{f"epoch 1e{power}": BARS | {"Date": SECONDS * 10**power} for power in (0, 3, 6, 9)},
    "epoch with decimals": BARS | {"Date": SECONDS / 1},
    "spreadsheet days": BARS | {"Date": SECONDS // 86_400 + 25_569},
    **{
        form: dated(form)
        for form in (
            "%Y%m%d",
            "%Y/%m/%d",
            "%m/%d/%Y",
            "%d/%m/%y",
            "%d.%m.%Y 00:00",
            "%d-%b-%Y",
            '"%B %d, %Y"',
            "%m/%d/%Y 12:00:00 AM",
            "%Y-%m-%dT00:00:00Z",
            "%Y-%m-%d 05:30:00+05:30",
            "%Y.%m.%d 01:00:00.000 GMT+0100",
        )
    },
    "date and time apart": dated("%Y%m%d") | {"Time": ["000000"] * 40},
    "a long name": BARS | {"Name": ["First Example World Index Fund Units"] * 40},
    "title and gaps": "Prices of X\n\n" + "".join(LINES[:9]) + "\n,,,,,\n" + "".join(LINES[9:]) + "\n\n",
    "UTF-16 tabs": as_csv(BARS, "\t").replace("\n", "\r\n").encode("utf-16"),
    "old line ends": as_csv(BARS).replace("\n", "\r"),
    "spaces": as_csv(BARS, ", "),
    "a comma after each row": LINES[0] + "".join(LINES[1:]).replace("\n", ",\n"),
    "currency": dressed(lambda value: f'"${value:,}"'),
    "thousands as K": BARS | {"Volume": [f"{value / 1000}K" for value in BARS["Volume"].tolist()]},
    "decimal commas": as_csv(dressed(lambda v: f"{v:,}".translate(str.maketrans(",.", ".,"))), ";"),
    "gzip": gzip.compress(as_csv(BARS).encode()),
}


@pytest.mark.parametrize("form", SAVED_BARS)
def test_bars_as_people_save_them(tmp_path, form):
    path = write(tmp_path / "bars.csv", SAVED_BARS[form])
    (series,) = read(path)
    assert series.times.tolist() == (SECONDS * 10**9).tolist()
    assert {name: series.columns[name.lower()].tolist() for name in NUMBERS} == {
        name: BARS[name].tolist() for name in NUMBERS
    }
    assert domain_of(path) == "market"


@pytest.mark.parametrize(
    "names",
    [
        "time,ask,ask_size,bid,bid_size",
        "local_timestamp,asks[0].price,asks[0].amount,bids[0].price,bids[0].amount",
        "ts_recv,ask_px_00,ask_sz_00,bid_px_00,bid_sz_00",
        "transaction_time,best_ask_price,best_ask_qty,best_bid_price,best_bid_qty",
        "DateTime,Ask Price 1,Ask Volume 1,Bid Price 1,Bid Volume 1",
        "ts,ap1,av1,bp1,bv1",
        "timestamp_ms,L1_OfferPrice,L1_OfferSize,L1_BidPrice,L1_BidSize",
    ],
)
def test_spellings_of_a_book(tmp_path, names):
    deeper = {"ask_price_10": BOOK["ask_price"] + 1, "bid_size_2": BOOK["bid_size"] + 1}
    (series,) = read(write(tmp_path / "book.csv", deeper | renamed(BOOK, names)))
    assert series.columns["ask"].tolist() == BOOK["ask_price"].tolist()
    assert_same(series, BOOK)


@pytest.mark.parametrize("time_type", [pa.timestamp("ms"), pa.timestamp("ms", "Asia/Tokyo"), pa.int64()])
def test_parquet(tmp_path, time_type):
    columns = BOOK | {
        "timestamp": pa.array(BOOK["timestamp"]).cast(time_type),
        "bid_price": BOOK["bid_price"].astype(np.float32),
        "symbol": pa.array(["X"] * 40).dictionary_encode(),
    }
    pq.write_table(pa.table(columns), tmp_path / "book.parquet")
    (series,) = read(tmp_path / "book.parquet")
    assert_same(series, BOOK)
    assert (series.instrument, domain_of(tmp_path)) == ("X", "market")


def test_blocks_keep_rows_and_lines(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "BLOCK", 100)
    text = "".join([*LINES[:20], "\n", LINES[20].replace("\n", ",\n"), *LINES[21:]]).replace("\n", "\r\n")
    (series,) = read(write(tmp_path / "bars.csv", text))
    assert_same(series, BARS)
    assert series.lines.tolist() == [*range(2, 21), *range(22, 43)]


def test_instruments_in_one_file_are_read_apart(tmp_path):
    other = made_up_bars(40, seed=1)
    both = {name: np.stack([BARS[name], other[name]], axis=1).ravel() for name in BARS}
    first, second = read(write(tmp_path / "bars.csv", both | {"Ticker": ["B", "A"] * 40}))
    assert (first.instrument, second.instrument) == ("A", "B")
    assert_same(first, other)
    assert_same(second, BARS)
    with pytest.raises(InputError, match=r"line 3: two different bars have the same time.*'symbol'"):
        read(write(tmp_path / "unnamed.csv", both))


LOBSTER = "AMZN_2012-06-21_34200000_57600000_{}_2.csv"
MESSAGES = """34200.017459617,1,11,100,2238100,1
34200.189607670,1,12,21,2239500,-1
34200.189607670,4,11,40,2238100,1
34201.5,7,0,0,-1,-1
34500.25,1,13,5,2237500,1
34500.5,3,11,60,2238100,1
"""
ORDERBOOK = """9999999999,0,2238100,100,9999999999,0,-9999999999,0
2239500,21,2238100,100,9999999999,0,-9999999999,0
2239500,21,2238100,60,9999999999,0,-9999999999,0
2239500,21,2238100,60,9999999999,0,-9999999999,0
2239500,21,2238100,60,9999999999,0,2237500,5
2239500,21,2237500,5,9999999999,0,-9999999999,0
"""


@pytest.mark.parametrize("given", ["orderbook", "message", None])
def test_lobster(tmp_path, given):
    write(tmp_path / LOBSTER.format("message"), MESSAGES)
    write(tmp_path / LOBSTER.format("orderbook"), ORDERBOOK)
    inputs = tmp_path / LOBSTER.format(given) if given else tmp_path
    files = MarketFiles(inputs, ReadOptions())
    with pytest.warns(FewtokWarning, match="1 row where a price is missing. The first is line 1"):
        (series,) = files
    assert (series.instrument, domain_of(inputs)) == ("AMZN", "market")
    assert series.lines.tolist() == [2, 3, 5, 6]
    assert series.columns["bid"].tolist() == [223.81, 223.81, 223.81, 223.75]
    assert series.columns["ask_size"].tolist() == [21] * 4
    assert series.columns["event"].tolist() == [LIMIT, TRADE, LIMIT, CANCEL]
    assert str(series.times[0].astype("M8[ns]")) == "2012-06-21T09:30:00.189607670"
    assert [entry["sha256"] for entry in files.manifest()] == [
        hashlib.sha256(text.encode()).hexdigest() for text in (MESSAGES, ORDERBOOK)
    ]


def test_lobster_at_a_url(tmp_path):
    write(tmp_path / LOBSTER.format("message"), MESSAGES)
    book = write(tmp_path / LOBSTER.format("orderbook"), ORDERBOOK)
    files = MarketFiles(tmp_path.as_uri(), ReadOptions())
    with pytest.warns(FewtokWarning, match="a price is missing"):
        (series,) = files
    assert (series.lines.tolist(), len(files.manifest())) == ([2, 3, 5, 6], 2)
    with pytest.raises(InputError, match="give both or their folder"):
        list(MarketFiles(book.as_uri(), ReadOptions()))


def test_half_of_lobster_is_refused(tmp_path):
    book = write(tmp_path / LOBSTER.format("orderbook"), ORDERBOOK)
    with pytest.raises(InputError, match=f"Put {LOBSTER.format('message')}, with the times and events"):
        read(book)
    write(tmp_path / f"{LOBSTER.format('message')}.gz", gzip.compress(MESSAGES.partition("\n")[2].encode()))
    with pytest.raises(InputError, match=r"has 6 sound rows and .* has 5, and they must match"):
        read(book)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("2024-01-19,10,11,9,ten,5", "'Close' holds 'ten', which is not a number"),
        ("2024-01-19,10,11,9,10,-5", "'Volume' holds '-5', and it cannot be negative"),
        ("2024-01-19,10,11,9,1e308,5", "'Close' holds '1e308', which is outside 1e-30 to"),
        ("2024-01-19,10,9,11,10,5", "'High' holds '9', which is below the low"),
        ("2024-02-30,10,11,9,10,5", "'Date' holds '2024-02-30', which is no time"),
        (",10,11,9,10,5", "'Date' holds '', which is no time"),
        ("2024-01-03,10,11,9,10,5", "the time, 2024-01-03, is out of order beside 2024-01-18"),
        ("2024-01-19,10,11,9,10,5,000", "the table has 6 columns and this row has 7 cells"),
        ("2024-01-19,10,11,9,1", "the table has 6 columns and this row has 5 cells"),
    ],
)
def test_a_bad_row_is_named_or_skipped(tmp_path, row, message):
    path = write(tmp_path / "bars.csv", with_line(20, row + "\n"))
    with pytest.raises(InputError, match=f"bars.csv, line 20: {message}.*--on-error skip"):
        read(path)
    files = MarketFiles(path, ReadOptions(on_error="skip"))
    with pytest.warns(FewtokWarning, match=f"line 20: {message}"):
        (series,) = files
    assert_same(series, {name: np.delete(values, 18) for name, values in BARS.items()})
    assert files.skipped == 1


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("2024-01-19,null,null,null,null,null\n", "a price is missing"),
        ("2024-01-19,10,11,9,NaN,5\n", "a price is missing"),
        (LINES[0], "a price is missing"),
        ("Source: an exchange\n", "a price is missing"),
        (LINES[18], "a bar is repeated"),
    ],
)
def test_rows_that_are_left_out_are_counted(tmp_path, row, reason):
    with pytest.warns(FewtokWarning, match=f"left out 1 row where {reason}. The first is line 20"):
        (series,) = read(write(tmp_path / "bars.csv", with_line(20, row)))
    assert_same(series, {name: np.delete(values, 18) for name, values in BARS.items()})


def test_quotes_without_any_size_are_kept():
    assert len(series_of(BOOK | dict.fromkeys(["bid_size", "ask_size"], np.zeros(40)))) == 40


@pytest.mark.parametrize(
    ("name", "first"), [("date", "2024-01-15T12:00:00"), ("time_s", "1970-01-01T12:35:06")]
)
def test_the_name_tells_days_from_seconds(name, first):
    assert str(series_of({name: [45306.5], "bid": [1], "ask": [2]}).times.astype("M8[ns]")[0]).startswith(
        first
    )


def test_sizes_of_one_side_are_not_dropped_quietly():
    with pytest.warns(FewtokWarning, match="'bid_size' is not used"):
        series = series_of({name.replace("ask_size", "ask_szie"): values for name, values in BOOK.items()})
    assert not series.columns["bid_size"].any()


def test_a_crossed_book_is_left_out_and_a_locked_one_kept():
    bid = BOOK["bid_price"].copy()
    bid[5], bid[9] = BOOK["ask_price"][5], BOOK["ask_price"][9] + 0.01
    with pytest.warns(FewtokWarning, match="1 row where the book is crossed.* row 10"):
        assert series_of(BOOK | {"bid_price": bid}).lines.tolist() == [*range(1, 10), *range(11, 41)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (
            as_csv(dated("%m/%d/%Y")).splitlines(keepends=True)[:12],
            "line 3: '01/02/2024' may start with the day",
        ),
        (as_csv(BARS | {"Date": ["1.70407E+12"] * 40}), "line 2: a spreadsheet has rounded the time"),
        ('date,open,high,low,close\n2024-01-01,"1,100","1,200",990,999\n', "line 2: the comma in '1,100'"),
        (
            "note," + "x,".join(LINES[:9]) + '"a,' + "x,".join(LINES[9:]),
            "line 10: a quoted cell is not closed",
        ),
        (as_csv(BARS | {"note": ["x"] * 8 + ['"a'] + ["x"] * 31}), "line 10: a quoted cell is not closed"),
        ("time,bid,ask\n45306.3958,1,2\n45306.4,1,2\n", "a spreadsheet's days or seconds since midnight"),
        ("open,high,low,close\n1,2,1,2\n", "has no column of times"),
        ("date,open,open,high,low,close\n2024-01-01,1,1,2,1,2\n", "the column 'open' more than once"),
        (
            "id,timestamp,price,volume,action\n1,1430438404518,236.47,2,created\n",
            "lists single orders or trades",
        ),
        (LINES[1:], "has no header that names"),
        ("", "has no header that names"),
    ],
)
def test_unusable_and_ambiguous_files_say_why(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        read(write(tmp_path / "bars.csv", "".join(content)))


def test_a_folder_may_hold_other_files(tmp_path):
    write(tmp_path / "bars.csv", BARS)
    write(tmp_path / "trades.csv", "time,price,amount\n1,2,3\n")
    with pytest.warns(FewtokWarning, match="Left out 1 other file .*trades.csv"):
        assert len(read(tmp_path)) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", BARS | {"text": ["up"] * 40}),
        ("a.csv", BARS | {"headline": ["Shares rose after the company spoke"] * 40}),
        ("a.csv", "date,open,high,low,close\n2024-01-01,door,sky,sea,shop\n"),
        ("a.csv", "time,bid,ask\n1,I offer two,What is it?\n"),
        ("a.csv", "date,price,quantity,review\n2024-01-01,3,1,It broke on the very first day\n"),
        ("notes.md", "# Prices\n\nSee the table.\n\n" + as_csv(BARS)),
        ("message.txt", "Dear all, the price is low, or high, or both.\n"),
    ],
)
def test_text_is_not_taken_for_a_market(tmp_path, name, content):
    assert domain_of(write(tmp_path / name, content)) == "text"


def test_flags_settle_what_a_table_is(tmp_path):
    assert domain_of(write(tmp_path / "x.us.txt", BARS)) == "market"
    assert domain_of(write(tmp_path / "bars.csv", BARS), text_field="Date") == "text"
