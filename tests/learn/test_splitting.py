import string

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from small_models import rows

from fewtok.learn.models.text_segmentation import cut_characters, cut_passages, cut_words, hash_rows
from fewtok.learn.models.vocabularies import Characters, WholeWords

PARTS = [b" ", b"\n", b"a", b"bcd", b",", "é".encode(), "猫".encode(), "🦉".encode(), b"\x80", b"\xff", b"\0"]
TEXTS = st.lists(st.lists(st.sampled_from(PARTS), max_size=40).map(b"".join), min_size=1, max_size=4)
WHITESPACE = string.whitespace.encode()


def slow_cut(text, limit, openers, longest):
    parts = []
    while True:
        places = range(limit // 2 if longest else 1, min(limit + 1, len(text)))
        starts = [at for at in places if text[at] in openers and text[at - 1] not in WHITESPACE]
        if len(text) <= limit and (longest or not starts):
            return [*parts, text]
        if starts:
            stop = starts[-1 if longest else 0]
        else:
            stop = next((at for at in range(limit, limit - 4, -1) if not 0x80 <= text[at] < 0xC0), limit)
        parts, text = [*parts, text[:stop]], text[stop:]


def slow_hash(data):
    key = 0x9E3779B97F4A7C15
    for byte in data:
        key = (key ^ byte) * 0xBF58476D1CE4E5B9 % 2**64
        key ^= key >> 29
    return key * 0x94D049BB133111EB % 2**64


def grouped(cut):
    parts = cut.parts.to_bytes()
    return [parts[first:last] for first, last in zip(cut.firsts, cut.firsts[1:], strict=False)]


@given(TEXTS, st.integers(4, 20))
def test_cuts_equal_their_twin_and_tile_any_bytes(texts, limit):
    for cut, openers, longest in (cut_words, WHITESPACE, False), (cut_passages, b" ", True):
        found = grouped(cut(rows(*texts), limit))
        assert found == [slow_cut(text, limit, openers, longest) for text in texts]
        assert [b"".join(parts) for parts in found] == texts
        assert all(len(part) <= limit for parts in found for part in parts)
    assert [b"".join(parts) for parts in grouped(cut_characters(rows(*texts)))] == texts


def test_words_keep_their_whitespace_and_long_ones_go_on_between_characters():
    words = grouped(cut_words(rows("To be,\r\n\tor  not ", "吾輩は猫である。名前"), 16))
    assert words[0] == [b"To", b" be,", b"\r\n\tor", b"  not", b" "]
    assert [word.decode() for word in words[1]] == ["吾輩は猫で", "ある。名前"]


@given(TEXTS)
def test_hashes_equal_their_twin(texts):
    assert hash_rows(rows(*texts)).tolist() == [slow_hash(text) for text in texts]


@given(TEXTS, TEXTS)
def test_characters_and_words_are_lossless_on_text_that_they_never_saw(seen, texts):
    for units in Characters.seen_in(rows(*seen, *seen)), WholeWords.seen_in(rows(*seen, *seen), 300):
        ids = units.encode(rows(*texts))
        assert [units.spell(ids[row]) for row in range(len(ids))] == texts


def test_an_unlisted_word_falls_back_to_characters_and_never_to_shorter_words():
    units = WholeWords.seen_in(rows("a cat, a cat, é é"), 300)
    ids = units.encode(rows(" cat, cats éü")).values
    spelled = [units.spell(np.array([unit])) for unit in ids]
    assert spelled == [b" cat", b",", b" ", b"c", b"a", b"t", b"s", b" ", "é".encode(), b"\xc3", b"\xbc"]
