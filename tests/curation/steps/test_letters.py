import re
import unicodedata
from collections import defaultdict

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from fewtok.curation.heavy_hitters import HeavyHitters, Occurrences
from fewtok.curation.text import MULTIPLIER, NUMBER_WORDS, letters_of, run_hashes

PARTS = st.sampled_from([*"aZé猫ßＡ17 ,\n", " one ", "Twenty", "seventeen", "none"])


def slow_letters(text):
    text = unicodedata.normalize("NFKC", text).casefold()
    text = re.sub(r"[^\W\d]+", lambda word: "0" if word[0] in NUMBER_WORDS else word[0], text)
    return re.sub(r"\d+", "0", re.sub(r"\W", "", text))


@given(st.lists(st.lists(PARTS).map("".join), max_size=4))
def test_letters_agree_with_their_slow_twin(texts):
    letters = letters_of(texts)
    found = np.split(letters.symbols, letters.offsets[1:-1]) if texts else []
    assert ["".join(map(chr, each)) for each in found] == list(map(slow_letters, texts))


def test_numbers_are_known_by_their_digits_however_they_are_written():
    values = [*range(20), *range(20, 100, 10)]
    assert letters_of(NUMBER_WORDS).exact.tolist() == letters_of(map(str, values)).exact.tolist()
    one, same, other = letters_of(["1,000", "1 0 0 0", "1001"]).exact
    assert one == same != other
    assert letters_of(["é, two b"]).places.tolist() == [0, 3, 7]


@given(st.lists(st.integers(0, 2**32 - 1), max_size=12), st.integers(1, 5))
def test_rolling_hashes_agree_with_their_slow_twin(symbols, length):
    expected = [
        sum(each * int(MULTIPLIER) ** (length - n) for n, each in enumerate(symbols[at : at + length]))
        % 2**64
        for at in range(len(symbols) - length + 1)
    ]
    assert run_hashes(np.array(symbols, np.uint32), length).tolist() == expected


def counted(documents, size):
    table = HeavyHitters(size)
    for document in documents:
        keys = np.array([key for key, _ in document], np.uint64) * MULTIPLIER
        sides = np.array([(side, 0) for _, side in document], np.uint8).reshape(-1, 2)
        table.add(Occurrences(keys, np.zeros(len(keys), np.int32), sides, 1))
    inverse = pow(int(MULTIPLIER), -1, 2**64)
    return {
        int(key) * inverse % 2**64: tuple(rest[:3]) for key, *rest in zip(*table.recurring(1), strict=True)
    }


@given(st.lists(st.lists(st.tuples(st.integers(1, 30), st.integers(0, 63)))))
def test_recurrence_is_exact_while_there_is_room(documents):
    seen = defaultdict(list)
    for number, document in enumerate(documents):
        for key, side in document:
            seen[key].append((number, side))
    expected = {
        key: (len({n for n, _ in its}), len(its), len({s for _, s in its})) for key, its in seen.items()
    }
    assert counted(documents, 1 << 16) == expected


def test_a_recurring_key_outlasts_a_flood_of_others():
    documents = [[(1, 0), *((2 + 100 * n + k, 0) for k in range(100))] for n in range(200)]
    found = counted(documents, 40 * 256)
    assert len(found) <= 256 and found.pop(1)[0] == 200
    assert {counts[0] for counts in found.values()} == {1}
