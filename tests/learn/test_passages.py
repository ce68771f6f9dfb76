from collections import Counter

import numpy as np
import pytest
from small_models import SMALL, rows, sentences, training_text

from fewtok.corpus import Corpus
from fewtok.learn.passages import TrainingText, micro_batches, sample
from fewtok.runtime.errors import FewtokWarning, InputError


def test_a_sample_is_the_same_in_any_order_and_draws_on_every_source(monkeypatch):
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_BYTES", 500)  # so that it is thinned many times
    texts = [f"{source} number {number}" for source in "abcd" for number in range(500)]
    everything = sample(Corpus(texts=texts), 64, 1e9, what="")
    forward, backward = (sample(Corpus(texts=order), 64, 3000, what="") for order in (texts, texts[::-1]))
    assert everything.whole and not forward.whole
    assert (
        forward.texts().to_bytes() == backward.texts().to_bytes() == everything.head(3000).texts().to_bytes()
    )
    assert 3000 <= forward.size < 3064 and len(forward.store.values) < 5000
    assert min(Counter(text[0] for text in forward.texts().to_bytes())[source] for source in b"abcd") > 40


def test_held_out_passages_leave_the_training_text():
    held_out = sample(Corpus(texts=["secret one", "secret two"]), 64, 1e9, what="")
    with pytest.warns(FewtokWarning, match="Left out 10 bytes"):
        text = TrainingText.read(Corpus(texts=["secret one", "a", "b"]), SMALL, 1, held_out.keys)
    assert sorted(text.train.texts().to_bytes() + text.validation.texts().to_bytes()) == [b"a", b"b"]
    with pytest.raises(InputError, match="all in the held-out text"):
        TrainingText.read(Corpus(texts=["secret two"]), SMALL, 1, held_out.keys)


def test_batches_repeat_nothing_within_an_epoch_and_start_at_any_step():
    text = training_text([f"{number} {line[:50]}" for number, line in enumerate(sentences(40))])
    batches = [batch.to_bytes() for batch in text.batches(256, 3, range(30), 30)]
    stream, count = [passage for batch in batches for passage in batch], len(text.train)
    assert (
        sorted(stream[:count]) == sorted(stream[count : 2 * count]) == sorted(text.train.texts().to_bytes())
    )
    assert stream[:count] != stream[count : 2 * count]
    assert not set(stream) & set(text.validation.texts().to_bytes())
    assert 0 <= sum(map(len, stream)) - 30 * 256 < SMALL.context
    assert [batch.to_bytes() for batch in text.batches(256, 3, range(17, 30), 30)] == batches[17:]
    assert next(text.batches(256, 4, [0], 30)).to_bytes() != batches[0]


def test_passes_hold_each_text_once_and_bound_the_padding():
    texts = rows(*("x" * length for length in [60, 1, 2, 64, 3, 30, 1, 1]))
    groups = list(micro_batches(texts, 128))
    assert sorted(np.concatenate([numbers for numbers, _ in groups])) == list(range(8))
    assert all(len(group) * group.lengths.max() <= 128 for _, group in groups)
