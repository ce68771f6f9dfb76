"""The figures of experiments/README.md hold on the first documents of each corpus."""

import random

import pytest

from experiments import curate_checks as checks

# The least recall in each row of a step; None for a row that the docs give as a miss.
RECALL = {
    "pii": [0.99, 0.99, 0.95, 0.85, 0.85, 0.95, 0.99, 0.99, None, None],
    "secrets": [0.99] * 6 + [None],
    "profanity": [0.75, 0.9],
    "license": [0.95, None, 1],
    "contamination": [0.99] * 6,
    "injection": [1, None, 1, 0.95, 0.95, None],
    "synthetic": [0.95, 0.95],
}
ALARMS = {"pii": 2, "profanity": 1, "license": 1}  # the most in 100 documents


@pytest.fixture(scope="module")
def sliced(data):
    return checks.Data(data, most=300, plants=60)


@pytest.mark.parametrize("step", RECALL)
def test_recall(sliced, step):
    for row, least in zip(checks.RECALL[step](sliced, random.Random(1)), RECALL[step], strict=True):
        assert row.of and row.found >= (least or 0) * row.of, row


@pytest.mark.parametrize("step", RECALL)
def test_unplanted_text_is_left_alone(data, step):
    for corpus in ("english", "code", "multilingual"):
        touched, seen, _ = checks.alarms(step, checks.Data(data, most=100), corpus)
        del touched["email"]  # these corpora are full of real ones
        assert seen > 80 and touched.total() <= ALARMS.get(step, 0), (corpus, touched)
