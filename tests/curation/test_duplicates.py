import random

import numpy as np
import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from fewtok.curation import duplicates
from fewtok.curation.duplicates import ExactIndex, NearIndex, Sketcher, digests
from fewtok.curation.minhash import BANDS

UNSPACED = r"[\p{Han}\p{Thai}\p{Hiragana}]"
WORD = rf"{UNSPACED}|[[\p{{L}}\p{{M}}\p{{N}}]--{UNSPACED}]+"
TEXTS = st.lists(st.sampled_from([*"aAbÉé1 \n,!🦉中文กあ𠀀", " a ", " b ", "कि"]), max_size=40).map("".join)


def slow_shingles(text, size):
    words = regex.findall(WORD, text.lower(), regex.V1)
    symbols = len(regex.findall(r"[^\p{L}\p{M}\p{N}\s]", text))
    if len(words) < size or symbols > 3 * len("".join(words)):
        words = regex.findall(rf"{WORD}|\S", text.lower(), regex.V1)
    return [tuple(words[at : at + size]) for at in range(max(1, len(words) - size + 1))]


def pattern(items):
    """Which items are equal, whatever they are."""
    first = {}
    return [first.setdefault(item, at) for at, item in enumerate(items)]


def words(rng, count):
    return [f"w{rng.randrange(10**6)}" for _ in range(count)]


def judged(index, texts):
    with index:
        return index.add(index.sketcher(texts)).labels.tolist()


@given(TEXTS, TEXTS, st.integers(1, 5))
def test_shingles_and_similarity_agree_with_slow_ones(one, other, size):
    sketches = Sketcher(size=size)([one, other])
    fast = [np.frombuffer(sketch.shingles, np.uint32).tolist() for sketch in sketches]
    slow = [slow_shingles(text, size) for text in (one, other)]
    assert [len(row) for row in fast] == [len(row) for row in slow]
    assert pattern(fast[0] + fast[1]) == pattern(slow[0] + slow[1])
    first, second = map(set, slow)
    assert duplicates.jaccard(*(s.shingles for s in sketches)) == len(first & second) / len(first | second)


def test_band_keys_are_equal_just_where_the_minima_are():
    rng = random.Random(0)
    base = words(rng, 300)
    sketcher = Sketcher()
    sketches = sketcher([" ".join(base[: 300 - 5 * cut]) for cut in range(30)])
    factors, shifts = sketcher.permutations.T
    minima = [(np.frombuffer(s.shingles, np.uint32)[:, None] * factors + shifts).min(0) for s in sketches]
    slow = [band.tobytes() for row in minima for band in row.reshape(BANDS, -1)]
    fast = np.frombuffer(b"".join(sketch.keys for sketch in sketches), np.uint32).tolist()
    assert pattern(fast) == pattern(slow)
    assert BANDS < len(set(slow)) < len(slow)


def test_the_exact_index_agrees_with_a_dict_as_it_grows():
    rng = random.Random(1)
    texts = [str(rng.randrange(5000)) for _ in range(8000)]
    index = ExactIndex()
    batches = [index.add(digests(texts[at : at + 700])).labels for at in range(0, 8000, 700)]
    expected = [first if first < at else -1 for at, first in enumerate(pattern(texts))]
    assert np.concatenate(batches).tolist() == expected
    assert 34 <= index.nbytes / len(index) + 0.5 <= 52
    label, size = index.largest_clusters(1)[0]
    assert size == texts.count(texts[label]) == np.bincount(pattern(texts)).max()


@pytest.mark.parametrize("index", [ExactIndex, NearIndex])
def test_short_texts_do_not_all_look_alike(index):
    texts = ["red fox", "blue owl", "red fox", "今天天气很好。", "他在图书馆看书。", "C++", "C#", "🦉", "🦊"]
    assert judged(index(), texts) == [-1, -1, 0, *[-1] * 6]


def test_case_spacing_and_punctuation_do_not_hide_a_copy():
    text = "The owl, they say, hunts at night and sleeps all day."
    assert judged(NearIndex(), [text, text.upper().replace(",", "").replace(" ", "\n ")]) == [-1, 0]


def test_a_chain_is_judged_against_what_was_kept():
    stream = words(random.Random(2), 1000)
    texts = [" ".join(stream[start : start + 200]) for start in range(0, 800, 10)]
    labels = judged(NearIndex(), texts)
    assert all(label < 0 or (labels[label] < 0 and at - label <= 2) for at, label in enumerate(labels))
    assert 27 <= labels.count(-1) <= 29


def test_a_shared_header_removes_nothing_hides_no_copy_and_takes_linear_time(monkeypatch):
    rng = random.Random(3)
    header = words(rng, 140)
    texts = [" ".join(header + words(rng, 60)) for _ in range(1500)]
    checks, jaccard = [], duplicates.jaccard
    monkeypatch.setattr(duplicates, "jaccard", lambda *pair: checks.append(1) or jaccard(*pair))
    with NearIndex() as index:
        assert index.add(index.sketcher(texts)).labels.max() == -1
        assert len(checks) <= duplicates.MAX_CHECKS * len(texts)
        assert 137 <= index.nbytes / len(index) <= 206
        copies = [f"{text} and a line more" for text in texts[-100:]]
        assert index.find(index.sketcher(copies)).labels.tolist() == list(range(1400, 1500))


def test_insert_stores_duplicates_and_find_stores_nothing():
    with NearIndex() as index:
        first, second = index.sketcher(["one two three four five six", "an owl"])
        index.insert([first, first], labels=[7, 8])
        matches = index.find([second, first])
        assert (matches.labels.tolist(), matches.similarities.tolist(), len(index)) == ([-1, 7], [0, 1], 2)
        assert index.add([second, second], storable=[False, True]).labels.tolist() == [-1, -1]
        assert len(index) == 3
