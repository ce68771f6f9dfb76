import random
from collections import Counter

import numpy as np
import pytest
import slow_merges
from hypothesis import given, settings
from hypothesis import strategies as st

from fewtok import count
from fewtok.counts import Counts
from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.tokenizer.encoder import Encoder
from fewtok.training.merges import bpe, train_merges


def tokens_of(merges):
    return [tuple(merges.tokens[i].tolist()) for i in range(len(merges.tokens))]


def learned(merges):
    return merges.tokens.to_bytes()[256:]


def corpora(symbols):
    pieces = st.lists(st.sampled_from(symbols), min_size=1, max_size=30).map(tuple)
    return st.dictionaries(pieces, st.integers(1, 5), min_size=1, max_size=12)


@settings(max_examples=300)
@given(
    st.sampled_from([[0], [0, 1], [0, 1, 2], [3, 255, 256, 299]]).flatmap(corpora),
    st.integers(0, 80),
    st.none() | st.integers(1, 7),
    st.integers(1, 4),
)
def test_equals_the_slow_twin(words, slots, max_length, min_count):
    merges = train_merges(Counts.from_mapping(words, 300), slots, max_length=max_length, min_count=min_count)
    tokens, pairs, sizes = slow_merges.train(words, 300, slots, max_length, min_count)
    assert tokens_of(merges) == tokens
    assert list(map(tuple, merges.pairs.tolist())) == pairs
    assert merges.corpus_tokens.tolist() == sizes
    assert len(set(tokens)) == len(tokens)
    assert sum(len(slow_merges.encode(piece, pairs, 300)) * n for piece, n in words.items()) == sizes[-1]


def test_the_result_does_not_depend_on_where_the_kernel_pauses(monkeypatch):
    rng = random.Random(0)
    words = Counter(bytes(rng.choices(b"abc", k=rng.randint(1, 40))) for _ in range(200))
    monkeypatch.setattr(bpe, "_SITES_PER_CALL", 1)
    merges = train_merges(Counts.from_mapping(words), 300)
    assert tokens_of(merges) == slow_merges.train(words, 256, 300)[0]


def test_counts_have_64_bits():
    assert learned(train_merges(Counts.from_mapping({b"ab": 6, b"yz": 2**32 + 5}), 1)) == [b"yz"]
    merges = train_merges(Counts.from_mapping({b"ab": 2**58, b"yz": 2**58 + 1}), 1)
    assert learned(merges) == [b"yz"]
    assert merges.corpus_tokens.tolist() == [2**60 + 2, 3 * 2**58 + 1]


def test_too_many_symbols_are_refused(monkeypatch):
    monkeypatch.setattr(bpe, "MAX_SITES", 6)
    with pytest.raises(InputError, match="more than 6 symbols"):
        train_merges(Counts.from_mapping({b"abcdefg": 1}), 1)


def test_ties_go_to_the_lowest_pair():
    words = dict.fromkeys([b"kl", b"ij", b"ad", b"ab", b"ef"], 1)
    assert learned(train_merges(Counts.from_mapping(words), 3)) == [b"ab", b"ad", b"ef"]


def test_the_length_cap_is_exact():
    assert (
        max(map(len, learned(train_merges(Counts.from_mapping({b"abcdefghij": 9}), 99, max_length=4)))) == 4
    )


@pytest.mark.parametrize(("words", "made"), [({b"abc": 1}, 2), ({b"a": 7}, 0), ({}, 0)])
def test_stops_when_no_pair_is_left(words, made):
    merges = train_merges(Counts.from_mapping(words), 10**12)
    assert merges.pairs.shape == (made, 2)
    assert merges.pairs.dtype == np.int32
    assert len(merges.tokens) == 256 + made
    assert merges.corpus_tokens[-1] == sum(words.values())


def test_a_large_alphabet():
    merges = train_merges(Counts.from_mapping({(70_000, 5, 70_000, 5): 1}, 100_000), 9)
    assert merges.pairs.tolist() == [[70_000, 5], [100_000, 100_000]]
    assert merges.tokens[-1].tolist() == [70_000, 5, 70_000, 5]


@pytest.mark.parametrize(
    "piece", [bytes(random.Random(0).choices(b"ACGT", k=200_000)), b" " * 2_000_000], ids=len
)
def test_one_giant_piece(piece):
    counts = Counts.from_mapping({piece: 1})
    merges = train_merges(counts, 4000)
    encoder = Encoder(SplitRule.of("nanochat"), merges.tokens, merges.pairs)
    assert len(encoder.encode_pieces(counts.pieces).values) == merges.corpus_tokens[-1] < len(piece) / 4


@pytest.mark.parametrize(
    "options", [{"slots": -1}, {"slots": 1, "max_length": 0}, {"slots": 1, "min_count": 0}]
)
def test_bad_options_are_named(options):
    with pytest.raises(InputError, match=list(options)[-1]):
        train_merges(Counts.from_mapping({b"ab": 1}), **options)


def test_english_takes_as_many_tokens_as_with_rustbpe(data):
    counts = count(data / "english.jsonl.zst", split="nanochat")
    merges = train_merges(counts, 32_768 - 256)
    assert merges.corpus_tokens[-1] == 21_998_944  # rustbpe 0.1, which breaks ties alike
    assert len(set(merges.tokens.to_bytes())) == 32_768
    ids = Encoder(counts.split, merges.tokens, merges.pairs).encode_pieces(counts.pieces)
    assert ids.lengths @ counts.counts == merges.corpus_tokens[-1]
