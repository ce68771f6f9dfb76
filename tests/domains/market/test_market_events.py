import json
import math
from pathlib import Path

import numpy as np
import pytest
from markets import fitted, made_up_bars, made_up_book, series_of, write
from sklearn.metrics import mutual_info_score

from fewtok import FewtokWarning, InputError
from fewtok.domains import DomainOptions, corpus_for, open_domain
from fewtok.domains.market import Bins, quality
from fewtok.domains.market.bins import SHAPE, describe_symbols
from fewtok.domains.market.steps import CANCEL, LIMIT, TRADE, lagged_average, measure, median_and_deviation
from fewtok.tokenizer.alphabet import Alphabet

BOOK, BARS = made_up_book(3001, 0), made_up_bars(600)
SAVED = json.loads((Path(__file__).parents[2] / "fixtures" / "market-bins-v1.json").read_text())


def digits(symbols):
    return np.transpose(np.unravel_index(symbols, SHAPE)).tolist()


def scaled(book, factor):
    return book | {name: (book[name] * factor).round(6) for name in ("bid_price", "ask_price")}


def test_a_book_worked_out_on_paper():
    rows = [  # time, bid, its size, ask, its size
        (0, 10.00, 5, 10.02, 5),
        (1, 10.00, 5, 10.02, 5),
        (2, 10.01, 45, 10.02, 5),  # a better bid
        (3, 10.00, 1, 10.02, 1),
        (52, 10.01, 1, 10.02, 3),  # the same quotes again
        (52, 10.01, 4, 10.02, 3),
        (52, 10.01, 3, 10.02, 3),  # part of the bid is taken
        (53, 10.01, 3, 10.02, 3),
        (9000, 9.91, 1, 10.02, 9),  # the bid is gone
        (9001, 9.91, 1, 10.02, 9),  # too few rows for a symbol
    ]
    book = dict(zip(["time", "bid", "bid_size", "ask", "ask_size"], zip(*rows, strict=True), strict=True))
    bins = Bins.of(Alphabet.market(7500, SAVED))
    symbols = bins.symbols(measure(series_of(book), 2))
    assert digits(symbols) == [
        [6, 3, 4, LIMIT, 1],
        [5, 5, 1, LIMIT, 2],
        [4, 4, 2, TRADE, 0],
        [0, 9, 0, CANCEL, 4],
    ]
    assert describe_symbols(bins, symbols[[1, 3]]) == [
        "mid back where it was, spread back where it was, imbalance -0.60 to -0.20, last a limit order, "
        "lasting 10 s to 1.67 min",
        "mid down over 4.5 ticks, spread up over 3 ticks, imbalance at most -0.60, last a cancel, "
        "lasting over 16.7 min",
    ]
    named = measure(series_of(book | {"action": list("AATACAMAAA")}), 2)
    assert named.event.tolist() == [TRADE, CANCEL, TRADE, LIMIT]


def test_bars_worked_out_on_paper():
    rows = [(0, 100, 101, 99, 100, 10), (60, 100, 104, 100, 104, 30), (120, 104, 105, 99, 102, 90)]
    bars = dict(zip(["time", "open", "high", "low", "close", "volume"], zip(*rows, strict=True), strict=True))
    steps = measure(series_of(bars), 1)
    assert steps.move == pytest.approx(np.log([1.04, 102 / 104]))
    assert steps.spread_change == pytest.approx([4 / 104 - 2 / 100, 6 / 102 - 4 / 104])
    assert steps.imbalance.tolist() == [1, 0]
    assert steps.relative_volume[0] == pytest.approx([0, math.log(3)])
    joined = measure(series_of(bars), 2)
    assert (joined.spread.tolist(), joined.volume.tolist(), joined.seconds.tolist()) == (
        [6 / 102],
        [120],
        [120],
    )


def test_fitted_bins_share_the_training_data_evenly():
    steps, bins = fitted(made_up_bars(4001))
    move, spread, place, volume, time = np.unravel_index(bins.symbols(steps), SHAPE)
    for values, count in (abs(move - 4.5)[move // 2 != 2], 4), (abs(spread - 4.5)[spread // 2 != 2], 4):
        assert np.unique(values, return_counts=True)[1] == pytest.approx([len(values) / count] * count, abs=5)
    assert np.bincount(place) == pytest.approx([800] * 5, abs=10)
    assert np.bincount(volume) == pytest.approx([4000 / 3] * 3, abs=5)
    assert not time.any()
    assert len(set(describe_symbols(bins, set(bins.symbols(steps).tolist())))) == len(
        set(bins.symbols(steps))
    )


def test_each_instrument_has_its_own_tick(tmp_path):
    write(tmp_path / "a.csv", BOOK | {"symbol": ["A"] * 3001})
    write(tmp_path / "b.csv", scaled(BOOK, 25) | {"symbol": ["B"] * 3001})
    domain = open_domain(tmp_path)
    assert domain.bins.ticks == {"A": 0.01, "B": 0.25}
    assert set(domain.counts().counts.tolist()) == {2}
    with pytest.raises(InputError, match="no tick size for the instrument 'C'"):
        domain.bins.symbols(measure(series_of(BOOK | {"symbol": ["C"] * 3001}), 5))
    given = open_domain(tmp_path / "a.csv", options=DomainOptions(tick_size=0.05, rows_per_symbol=10))
    assert (given.bins.tick_size, len(given.rated().pieces.values)) == (0.05, 300)


def test_later_files_are_binned_as_the_training_data_was(tmp_path):
    alphabet = open_domain(write(tmp_path / "train.csv", BOOK)).alphabet
    slow = write(tmp_path / "slow.csv", BOOK | {"timestamp": BOOK["timestamp"][0] + np.arange(3001) * 60_000})
    corpus = corpus_for(Alphabet.from_json(alphabet.to_json()), slow)
    documents = list(corpus.documents())
    assert {time for *_, time in digits(alphabet.symbols("".join(d.text for d in documents)))} == {4}
    assert {time for *_, time in digits(open_domain(slow).counts().pieces.values)} == {0}
    assert [(d.line, len(d.text)) for d in documents] == [(7, 256), (1287, 256), (2567, 88)]
    assert documents[0].fields["start"].startswith("2023-11-14T22:18")
    saved = open_domain(slow, alphabet=alphabet).counts()
    assert (saved.stats, list(saved.inputs)) == (corpus.stats, corpus.manifest())
    assert sorted(saved.pieces.to_bytes()) == sorted(alphabet.symbols(d.text).tobytes() for d in documents)

    with pytest.warns(FewtokWarning, match="prices move by 0.25 and are binned in ticks of 0.01"):
        list(corpus_for(alphabet, write(tmp_path / "other.csv", scaled(BOOK, 25))).documents())
    with pytest.raises(InputError, match="holds bars, and the tokenizer was trained on book snapshots"):
        list(corpus_for(alphabet, write(tmp_path / "bars.csv", BARS)).documents())


@pytest.mark.parametrize(
    "damage",
    [
        {"kind": "ticks"},
        {"kind": []},
        {"version": "1"},
        {"rows_per_symbol": 0},
        {"rows_per_symbol": 2.5},
        {"ticks": {}},
        {"ticks": {"": 0}},
        {"tick_size": -1},
        {"move": [2, 1]},
        {"spread": [1, 2, 3, 4]},
        {"seconds": ["1"]},
        {"imbalance": None},
        {"wide_spread": -1},
        {"levels": 3},
    ],
)
def test_damaged_bins_are_refused(damage):
    with pytest.raises(
        InputError, match=f"damaged: '{next(iter(damage))}.*' is (missing or wrong|not a setting)"
    ):
        Bins.of(Alphabet.market(7500, SAVED | damage))


def test_bins_of_a_later_release_or_another_alphabet_are_refused():
    with pytest.raises(InputError, match="Upgrade fewtok"):
        Bins.of(Alphabet.market(7500, SAVED | {"version": 2}))
    with pytest.raises(InputError, match="This tokenizer is for DNA"):
        Bins.of(Alphabet.dna())


@pytest.mark.parametrize("span", [1, 2, 7])
def test_trailing_statistics_equal_their_twins(span):
    values = np.random.default_rng(span).integers(0, 9, 200).astype(float)
    holed = np.where(values == values[0], -np.inf, values)
    pasts = [holed[:end][np.isfinite(holed[:end])][-span:] for end in range(200)]
    expected = [[measure(past) if len(past) else np.nan for past in pasts] for measure in (np.median, np.std)]
    np.testing.assert_allclose(median_and_deviation(holed, span), expected, atol=1e-6)
    means = [np.average(values[:end], weights=0.9 ** np.arange(end)[::-1]) for end in range(1, 200)]
    np.testing.assert_allclose(lagged_average(values, 0.9), [0, *means])


def test_quality_terms_follow_the_papers_formulas():
    steps, bins = fitted(BARS)
    at, logs = 400, np.log(BARS["Volume"][1:])
    past, returns = logs[at - 252 : at], np.diff(np.log(BARS["Close"]))
    ranges = ((BARS["High"] - BARS["Low"]) / BARS["Close"])[1:]
    expected = np.average(returns[:at] ** 2, weights=0.94 ** np.arange(at)[::-1]) ** 0.5
    assert quality.causal_terms(steps, bins.wide_spread)[:, at] == pytest.approx(
        [
            1 / (1 + math.exp(-(logs[at] - np.median(past)) / past.std())),
            1 - ranges[at] / np.quantile(ranges, 0.99),
            math.exp(-0.5 * abs(returns[at]) / expected),
        ],
        rel=1e-5,
    )


def test_information_averages_to_mutual_information_over_entropy():
    random = np.random.default_rng(0)
    symbols = random.integers(0, 3, 30_000)
    signs = np.where(symbols == 0, quality.UP, random.choice([quality.DOWN, quality.UP], 30_000))
    told = quality.information(symbols, signs)
    share = mutual_info_score(symbols, signs) / mutual_info_score(signs, signs)
    assert told[symbols].mean() == pytest.approx(share, rel=0.02)
    assert told[0] > told[1] > told[7] == pytest.approx(0)


def test_ordered_rows_are_windows_labelled_with_the_next_return(tmp_path):
    options = DomainOptions(window=10, horizon=3)
    rated = open_domain(write(tmp_path / "bars.csv", BARS), options=options).rated(ordered=True)
    close = BARS["Close"]
    assert rated.pieces.lengths.tolist() == [10] * 59 + [9]
    assert rated.labels.tolist() == [np.sign(close[at + 3] - close[at]) + 1 for at in range(10, 600, 10)] + [
        -1
    ]
    assert (rated.names[0], rated.weights[0], sum(rated.weights)) == ("liquidity", 0.45, pytest.approx(1))


def test_a_market_that_never_moves_still_has_symbols_and_qualities(tmp_path):
    for still in (
        {"bid": [1] * 30, "ask": [1] * 30},
        dict.fromkeys(["open", "high", "low", "close"], [1] * 30),
    ):
        rated = open_domain(write(tmp_path / "still.csv", {"time": range(30)} | still)).rated()
        assert len(set(rated.pieces.values.tolist())) == 1
        assert rated.terms[:, -1] == pytest.approx([0.5, 1, math.exp(-0.5), 0])


def test_inputs_that_give_no_alphabet_are_refused(tmp_path):
    for rows in 0, 5:
        with pytest.raises(InputError, match="too few usable rows: the first symbol takes 6"):
            open_domain(write(tmp_path / "a.csv", {name: v[:rows] for name, v in BOOK.items()})).counts()
    write(tmp_path / "b.csv", BARS)
    with pytest.warns(FewtokWarning, match=r"Left out 1 short series.*a.csv has too few"):
        assert len(open_domain(tmp_path).rated().pieces.values) == 599
    write(tmp_path / "a.csv", BOOK)
    with pytest.raises(InputError, match=r"b.csv holds bars, and .*a.csv holds book snapshots"):
        open_domain(tmp_path).counts()
    with pytest.raises(InputError, match="--tick-size is for order books"):
        open_domain(tmp_path / "b.csv", options=DomainOptions(tick_size=1)).counts()
    with pytest.raises(InputError, match="--horizon is 0"):
        DomainOptions(horizon=0)
