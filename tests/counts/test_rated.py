from dataclasses import replace

import numpy as np
import pytest
from slow_quality import rated_of

from fewtok.counts.quality_scores import Rated
from fewtok.runtime.errors import InputError

ROWS = [([2, 1], [1, 0.25], 3), ([], [], 1), ([0], [0], 1), ([2, 1], [0.04, 0.04], 2)]


def as_mapping(counts):
    return dict(zip(counts.pieces.to_bytes(), counts.counts.tolist(), strict=True))


def test_counts_are_distinct_and_sorted():
    assert list(as_mapping(rated_of(ROWS, 3).to_counts()).items()) == [(b"\0", 1), (b"\2\1", 5)]


@pytest.mark.parametrize(("mean", "first"), [("arithmetic", 0.625), ("geometric", 0.5)])
def test_an_occurrence_weighs_its_quality_to_the_alpha(mean, first):
    rated = rated_of(ROWS, 3, mean)
    assert as_mapping(rated.weighted(2)) == {
        b"\0": 1,
        b"\2\1": round(Rated.SCALE * (3 * first**2 + 2 * 0.0016)),
    }
    assert as_mapping(rated.weighted(0)) == {b"\0": Rated.SCALE, b"\2\1": 5 * Rated.SCALE}


def test_terms_are_summed_or_multiplied():
    terms = np.array([[0.5] * 5, [0.25] * 5], np.float32)
    rated = replace(rated_of(ROWS, 3), terms=terms, names=("a", "b"), weights=(0.5, 0.5))
    assert rated.quality().tolist() == [0.375] * 5
    assert replace(rated, terms=np.log(terms), mean="geometric").quality((1, 2)) == pytest.approx(
        [1 / 32] * 5
    )


def test_rows_take_their_qualities_and_labels_along():
    taken = replace(rated_of(ROWS, 3), labels=np.arange(4)).take(np.array([3, 0]))
    assert taken.quality() == pytest.approx([0.04, 0.04, 1, 0.25])
    assert (taken.counts.tolist(), taken.labels.tolist()) == ([2, 3], [3, 0])


def test_shuffling_moves_only_the_qualities():
    rated = rated_of([([0, 1] * 50, np.linspace(0, 1, 100).tolist(), 1)], 2)
    shuffled = rated.shuffled(0)
    assert shuffled.pieces is rated.pieces
    assert sorted(shuffled.quality()) == rated.quality().tolist() != shuffled.quality().tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"alphabet_size": 2}, "outside 0 to 1"),
        ({"terms": np.ones((1, 4), np.float32)}, "of 5 symbols"),
        ({"terms": np.full((1, 5), np.nan, np.float32)}, "not a number"),
        ({"counts": np.zeros(4, np.int64)}, "below 1"),
        ({"labels": np.zeros(2, np.int64)}, "2 labels"),
        ({"weights": (-1,)}, "0 or more"),
        ({"mean": "harmonic"}, "harmonic"),
    ],
)
def test_what_a_kernel_could_not_take_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        replace(rated_of(ROWS, 3), **change).quality()
