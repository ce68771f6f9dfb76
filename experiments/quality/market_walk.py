"""Walk-forward forecasts of the return's sign. Each fold fits its own bins, qualities, tokens and model."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from experiments.quality.shared import tokenizer_of
from fewtok.counts.quality_scores import Rated
from fewtok.domains.market import Bins, MarketDomain, quality
from fewtok.domains.market.bins import SHAPE, SIZE
from fewtok.domains.market.domain import HORIZON
from fewtok.domains.market.steps import ROWS_PER_SYMBOL, Steps, measure
from fewtok.domains.market.windows import WINDOW, encode_windows
from fewtok.runtime.arrays import Ragged
from fewtok.training.merges import Score, train_merges, train_quality_merges

QUALITY, BPE, SHUFFLED = "Quality, α = 0.95", "BPE", "Shuffled qualities"
FILTERED, ALPHA_ZERO, KMERS = "BPE, filtered", "α = 0", "2-mers"
SYMBOLS, FIELDS, MAJORITY, HOLD = "Symbols, unmerged", "The five fields", "Majority sign", "Buy and hold"
ARMS = (QUALITY, BPE, FILTERED, KMERS, ALPHA_ZERO, SHUFFLED, SYMBOLS, FIELDS, MAJORITY, HOLD)

FIRST_TEST = 0.4  # the share of the series that is only ever trained on
SYMBOLS_PER_MERGE = 20
FILTERED_SHARE = 0.25
FADING = 0.7  # a token's weight as a feature, for each symbol that has followed it
STRENGTHS = (0.01, 0.1, 1.0)  # scikit-learn's C


@dataclass(frozen=True)
class Forecasts:
    steps: Steps
    first: int  # the step of the first forecast; every later one has a forecast too
    signs: dict  # by arm: [seeds, forecasts] of 1 and -1
    symbols_per_token: dict  # by arm, in the test windows


def walk_forward(series, arms=ARMS, folds=4, seeds=5):
    rows = ROWS_PER_SYMBOL[series.kind]
    steps = measure(series, rows)
    cuts = np.linspace(FIRST_TEST * len(steps), len(steps), folds + 1).astype(int)
    signs, lengths = {arm: [] for arm in arms}, {arm: [] for arm in arms}
    for start, end in pairwise(cuts):
        fold = Fold(series, rows, start, end)
        for arm in arms:
            runs = [fold.forecast(arm, seed) for seed in range(seeds if arm == SHUFFLED else 1)]
            signs[arm].append(np.stack([forecast for forecast, _ in runs]))
            lengths[arm] += [length for _, length in runs if length]
    return Forecasts(
        steps,
        cuts[0],
        {arm: np.concatenate(parts, axis=1) for arm, parts in signs.items()},
        {arm: np.mean(values) for arm, values in lengths.items() if values},
    )


class Fold:
    """Fitted on the steps before `start`, and tested on those from there to `end`."""

    def __init__(self, series, rows, start, end):
        self.start = start
        # Its last HORIZON steps have no label, since the future ends here: that is the gap before the test.
        past = measure(series.take(slice(start * rows + 1)), rows)
        self.bins = Bins.fit([past], rows)
        self.symbols = self.bins.symbols(measure(series.take(slice(end * rows + 1)), rows))
        self.labels = quality.return_signs(past, HORIZON)
        terms = quality.rate([past], self.symbols[:start], self.bins.wide_spread, HORIZON)
        whole = Ragged(self.symbols[:start], np.array([0, start]))
        self.rated = Rated(whole, np.ones(1, int), SIZE, terms, quality.NAMES, quality.WEIGHTS, "arithmetic")

    def forecast(self, arm, seed):
        """The signs for the test steps, and the symbols per token if the arm has merges."""
        count = len(self.symbols) - self.start
        if arm in (MAJORITY, HOLD):
            falls = np.sum(self.labels == quality.DOWN) > np.sum(self.labels == quality.UP)
            return np.full(count, -1 if falls and arm == MAJORITY else 1), None
        if arm in (KMERS, SYMBOLS, FIELDS):
            return self._classify(self._fixed_features(arm)), None
        tokenizer = tokenizer_of(self._merges(arm, seed), self.bins.to_alphabet())
        ids = encode_windows(tokenizer, [self.symbols], WINDOW)
        ends = np.cumsum(tokenizer.token_lengths[ids.values])
        ages = np.repeat(ends[ids.offsets[1:] - 1], ids.lengths) - ends
        features = sparse.csr_matrix((FADING**ages, ids.values.astype(np.int32), ids.offsets))
        return self._classify(features), WINDOW / ids.lengths[self.start :].mean()

    def _merges(self, arm, seed):
        rated, slots = self.rated, self.start // SYMBOLS_PER_MERGE
        if arm == FILTERED:
            worth = rated.quality()
            kept = worth > np.quantile(worth, FILTERED_SHARE)
            starts, ends = np.flatnonzero(np.diff(kept, prepend=False, append=False)).reshape(-1, 2).T
            rated = rated.cut(np.zeros(len(starts), int), starts, ends - starts)
        if arm in (BPE, FILTERED):
            return train_merges(rated.to_counts(), slots, max_length=WINDOW, min_count=2)
        score = Score(alpha=0 if arm == ALPHA_ZERO else MarketDomain.alpha, min_count=2)
        rated = rated.shuffled(seed) if arm == SHUFFLED else rated
        return train_quality_merges(rated, slots, score, max_length=WINDOW)

    def _fixed_features(self, arm):
        """Tokens that end every `stride` symbols back from the decision."""
        symbols, stride = self.symbols.astype(np.int64), 2 if arm == KMERS else 1
        if arm == KMERS:
            columns = [np.unique(symbols * SIZE + np.append(0, symbols[:-1]), return_inverse=True)[1]]
        else:
            columns = np.unravel_index(symbols, SHAPE) if arm == FIELDS else [symbols]
        places = np.arange(len(symbols))
        ending = sparse.hstack([sparse.csr_matrix((np.ones(len(places)), (places, ids))) for ids in columns])
        ages = np.arange(0, WINDOW, stride)
        return sparse.diags(list(FADING**ages), -ages, (len(places), len(places)), "csr") @ ending.tocsr()

    def _classify(self, features):
        """Logistic regression, as strongly penalised as does best on the last fifth of the training steps."""
        features.sum_duplicates()
        moves = np.flatnonzero(np.isin(self.labels, (quality.DOWN, quality.UP)))
        features = features[:, np.unique(features[moves].indices)]
        signs = self.labels - quality.FLAT
        border = moves[len(moves) * 4 // 5]
        early, late = moves[moves < border - HORIZON], moves[moves >= border]

        def fit(strength, rows):
            return LogisticRegression(C=strength, solver="liblinear").fit(features[rows], signs[rows])

        def loss(strength):
            return log_loss(signs[late], fit(strength, early).predict_proba(features[late]), labels=[-1, 1])

        return fit(min(STRENGTHS, key=loss), moves).predict(features[self.start :])
