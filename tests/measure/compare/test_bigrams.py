import math
from collections import Counter
from itertools import pairwise

import numpy as np
import pytest
from compared import Greedy, sentences

from fewtok import compare
from fewtok.measure.compare import batches, bigrams
from fewtok.measure.compare.bigrams import bigram_bits

KEY = "bigram_bits_per_byte"


def test_the_bits_are_those_of_kneser_ney_written_out():
    train, new = (np.random.default_rng(seed).integers(5 + seed, size=30) for seed in (0, 1))
    pairs, bits = Counter(pairwise(train.tolist())), 0
    for before, after in pairwise(new.tolist()):
        chance = (sum(second == after for _, second in pairs) + 0.5) / (len(pairs) + 0.5 * 6)
        if counts := [count for (first, _), count in pairs.items() if first == before]:
            chance = (max(pairs[before, after] - 0.75, 0) + 0.75 * len(counts) * chance) / sum(counts)
        bits -= math.log2(chance)
    assert bigram_bits(train, new, 6) == pytest.approx(bits)


@pytest.mark.parametrize("context", range(6))
def test_the_model_is_a_distribution(context):
    train = np.random.default_rng(0).integers(5, size=30)
    assert sum(2 ** -bigram_bits(train, np.array([context, id]), 6) for id in range(6)) == pytest.approx(1)


def test_the_sample_depends_on_neither_order_nor_copies_nor_batches(monkeypatch):
    texts = sentences(300)
    whole = compare(texts=texts, tokenizers=Greedy("g"))["g"][KEY]
    monkeypatch.setattr(bigrams, "SAMPLE_BYTES", sum(map(len, texts)) // 5)
    sampled = compare(texts=texts, tokenizers=Greedy("g"))["g"][KEY]
    monkeypatch.setattr(batches, "BATCH_DOCUMENTS", 7)
    assert compare(texts=texts[::-1] * 2, tokenizers=Greedy("g"))["g"][KEY] == sampled != whole


def test_what_is_scored_was_not_fitted():
    noise = ["".join(np.random.default_rng(seed).choice([*"abcdefgh"], 400)) for seed in range(20)]
    assert 3 < compare(texts=noise, tokenizers=Greedy("g"))["g"][KEY] < 3.1
    assert compare(texts=noise[:4], tokenizers=Greedy("g"))["g"][KEY] is None
