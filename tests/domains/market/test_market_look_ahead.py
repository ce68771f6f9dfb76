import numpy as np
import pytest
from markets import fitted, made_up_bars, made_up_book, series_of, write

from experiments.quality.market_scores import Scores, interval
from experiments.quality.market_walk import FIELDS, HOLD, KMERS, QUALITY, Forecasts, walk_forward
from fewtok import InputError, Tokenizer
from fewtok.domains import open_domain
from fewtok.domains.market import Bins, quality, trailing_windows
from fewtok.domains.market.steps import measure
from fewtok.training.merges import Score, train_quality_merges

# Training data, later data, and what that might have been instead.
MARKETS = {
    "book": [made_up_book(3000, seed) for seed in range(3)],
    "bars": [made_up_bars(1500, seed) for seed in range(3)],
}


def trained(tmp_path, columns):
    domain = open_domain(write(tmp_path / "train.csv", columns))
    merges = train_quality_merges(domain.rated(), 400, Score(alpha=domain.alpha))
    return Tokenizer(None, merges.tokens, alphabet=domain.alphabet, merges=merges.pairs)


def changed_from(row, columns, other):
    """Every column is another from `row` on, and time runs slower."""
    changed = {name: np.concatenate([values[:row], other[name][row:]]) for name, values in columns.items()}
    name, times = next(iter(columns.items()))
    return changed | {
        name: np.concatenate([times[:row], times[row - 1] + 9 * (times[row:] - times[row - 1])])
    }


@pytest.mark.parametrize("kind", MARKETS)
def test_later_events_change_no_earlier_symbol_quality_or_feature(tmp_path, kind):
    training, later, other = MARKETS[kind]
    tokenizer = trained(tmp_path, training)
    bins = Bins.of(tokenizer.alphabet)

    def seen(columns):
        windows = trailing_windows(tokenizer, write(tmp_path / "later.csv", columns), length=8)
        (steps,) = windows.parts
        return bins.symbols(steps), quality.causal_terms(steps, bins.wide_spread).T, windows.last(8)

    # On the training data most symbols are inside tokens, which later symbols could cut otherwise.
    for columns in training, later:
        before = seen(columns)
        for row in 12, 301, 302, 303, 304, 305, 1111:
            known = (row - 1) // bins.rows_per_symbol
            cut_short = seen({name: values[:row] for name, values in columns.items()})
            for old, new, short in zip(
                before, seen(changed_from(row, columns, other)), cut_short, strict=True
            ):
                assert old[:known].tolist() == new[:known].tolist() == short.tolist()
                assert old[known:].tolist() != new[known:].tolist()


def test_a_window_is_its_last_symbols_encoded_alone(tmp_path):
    book = MARKETS["book"][0]
    tokenizer = trained(tmp_path, book)
    steps, bins = fitted(book)
    symbols, windows = bins.symbols(steps), trailing_windows(tokenizer, book, length=6)
    alone = [tokenizer.encode(tokenizer.alphabet.spell(symbols[:end][-6:])) for end in range(1, 600)]
    assert [windows.ids[row].tolist() for row in range(len(windows))] == alone
    assert windows.last(3).tolist() == [([-1] * 3 + ids)[-3:] for ids in alone]
    assert max(map(max, alone)) >= 7500
    assert windows.lines.tolist() == list(range(6, 3001, 5))
    assert windows.times.tolist() == (book["timestamp"][5::5] * 10**6).tolist()
    assert windows.prices.tolist() == ((book["bid_price"] + book["ask_price"]) / 2)[5::5].tolist()
    with pytest.raises(InputError, match="length is 0"):
        trailing_windows(tokenizer, book, length=0)


def test_windows_and_returns_stay_within_an_instrument(tmp_path):
    first, second, _ = MARKETS["bars"]
    tokenizer = trained(tmp_path, first)
    both = trailing_windows(tokenizer, [tmp_path / "train.csv", write(tmp_path / "z.csv", second)])
    assert (
        both.last(16)[both.instruments == "z.csv"].tolist()
        == trailing_windows(tokenizer, second).last(16).tolist()
    )
    assert np.flatnonzero(np.isnan(both.future_returns(2))).tolist() == [1497, 1498, 2996, 2997]


def test_later_events_change_no_earlier_forecast():
    book, _, other = MARKETS["book"]
    arms = (QUALITY, KMERS, FIELDS)
    old = walk_forward(series_of(book), arms, folds=2)
    known = 200  # forecasts, which reach into the second fold
    new = walk_forward(series_of(changed_from((old.first + known) * 5 + 1, book, other)), arms, folds=2)
    for arm in arms:
        assert old.signs[arm][0, :known].tolist() == new.signs[arm][0, :known].tolist()
    assert any(old.signs[arm].tolist() != new.signs[arm].tolist() for arm in arms)


def accuracy(signal):
    return Scores(walk_forward(series_of(made_up_book(60_000, 1, signal)), [QUALITY], folds=2)).accuracy(
        QUALITY
    )


def test_a_book_with_no_signal_scores_at_chance():
    low, high = interval(accuracy(0))
    assert 46 < low < 50 < high < 54


def test_a_planted_signal_is_found():
    assert interval(accuracy(0.5))[0] > 55


def test_the_sharpe_ratio_pays_for_each_trade():
    bars = MARKETS["bars"][0]
    steps = measure(series_of(bars), 1)
    signs = np.where(np.arange(len(steps)) // 10 % 2, -1, 1)
    gains, held = [], 0
    for at in range(len(steps)):
        position = signs[max(0, at - 4) : at + 1].sum() / 5
        change = steps.prices[min(at + 1, len(steps) - 1)] / steps.prices[at] - 1
        gains.append(position * change - 0.001 * abs(position - held))
        held = position
    sharpe = Scores(Forecasts(steps, 0, {HOLD: signs[None]}, {}), cost=0.001).sharpe(HOLD)
    assert sharpe[0] == pytest.approx(np.mean(gains) / np.std(gains) * 365.25**0.5)
