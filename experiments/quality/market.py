"""Do quality-aware tokens forecast returns better? The method is in README.md.

python -m experiments.quality.market
"""

from benchmarks.markdown_table import markdown
from benchmarks.market_books import made_up_book
from experiments.quality import shared
from experiments.quality.market_scores import Scores, interval
from experiments.quality.market_walk import ARMS, BPE, MAJORITY, QUALITY, SHUFFLED, walk_forward
from fewtok.corpus import ReadOptions
from fewtok.domains.market.files import MarketFiles, table_series

# The file, and what a trade pays of its value; a book pays half its quoted spread.
MARKETS = {
    "BTC/USD book": ("bitstamp_btcusd_2015-05-01_book20.csv.zst", None),
    "BTC-PERP, 1 min": ("ohlcv_btc_perp_1m_2022-01.csv.zst", 2e-4),
    "EUR/USD, 1 h": ("ohlcv_eurusd_1h.csv", 0.5e-4),
    "GOOG, 1 day": ("ohlcv_goog_1d.csv", 2e-4),
}
CONTROLS = {"No signal": 0.0, "Planted signal": 0.5}
CONTROL_ROWS = 40_000


def main():
    parser = shared.parser(__doc__)
    parser.add_argument("--folds", type=int, default=4)
    args = parser.parse_args()

    forecasts, scores = {}, {}
    for name, (file, cost) in MARKETS.items():
        (series,) = MarketFiles(args.data / "market" / file, ReadOptions())
        forecasts[name] = walk_forward(series, folds=args.folds, seeds=args.seeds)
        scores[name] = Scores(forecasts[name], cost)
    controls = {}
    for name, signal in CONTROLS.items():
        (series,) = table_series(made_up_book(CONTROL_ROWS, 0, signal), ReadOptions())
        controls[name] = Scores(walk_forward(series, folds=args.folds, seeds=args.seeds))

    print_scores("Accuracy, %", scores | controls, Scores.accuracy)
    print_scores("Sharpe after costs", scores, Scores.sharpe)
    rows = {
        "Forecasts": [f"{len(each.truth):,}" for each in scores.values()],
        "Sharpe before costs, quality": [
            shown(s.sharpe(QUALITY, after_costs=False)) for s in scores.values()
        ],
    }
    for arm in QUALITY, BPE:
        rows[f"Symbols per token, {arm}"] = [f"{f.symbols_per_token[arm]:.3f}" for f in forecasts.values()]
    print_table("", scores, rows)


def print_scores(title, markets, score):
    values = {arm: [score(each, arm) for each in markets.values()] for arm in ARMS}
    rows = {arm: [shown(value) for value in row] for arm, row in values.items()}
    for rival in BPE, SHUFFLED, MAJORITY:
        pairs = zip(values[QUALITY], values[rival], strict=True)
        rows[f"**Quality − {rival.split()[0]}**"] = [judged(ours - theirs) for ours, theirs in pairs]
    print_table(title, markets, rows)


def shown(score, form="z.1f"):
    low, high = interval(score)
    return f"{score[0]:{form}} ({low:z.1f}, {high:z.1f})".replace("-", "−")


def judged(difference):
    low, high = interval(difference)
    return f"{shown(difference, '+z.1f')} {'win' if low > 0 else 'loss' if high < 0 else 'tie'}"


def print_table(title, columns, rows):
    print(markdown([title, *columns], ([name, *cells] for name, cells in rows.items())), end="\n\n")


if __name__ == "__main__":
    main()
