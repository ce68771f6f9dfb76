"""Each compiled pass against its slow twin."""

import re
from collections import Counter
from itertools import accumulate, pairwise

import numpy as np
import regex
from compared import Greedy, id_rows, utf8_rows
from hypothesis import given
from hypothesis import strategies as st

from fewtok.measure.compare.batches import utf8_of
from fewtok.measure.compare.kernels import CUT_CODES, GroupCounts, IdScanner
from fewtok.measure.compare.sample import count_words
from fewtok.measure.compare.stats import count_text
from fewtok.tokenizer.backends import Kind, Vocabulary

PARTS = ["a", " ", "\t", "\n", "\r\n", "1", "23", "é", "世", "🦉", ";", "\x0b", "\xa0", "a long stretch"]
TEXTS = st.lists(st.lists(st.sampled_from(PARTS), max_size=25).map("".join), min_size=1, max_size=4)


@st.composite
def cut_texts(draw):
    """Texts, each cut at random bytes."""
    texts, rows = draw(TEXTS), []
    for data in map(str.encode, texts):
        ends = sorted(draw(st.sets(st.integers(0, len(data)))) | {0, len(data)})
        rows.append([data[start:end] for start, end in pairwise(ends)])
    return texts, rows


def scanner_and_ids(rows):
    tokenizer = Greedy("cuts", *sorted({token for row in rows for token in row if len(token) > 1}))
    return (
        IdScanner(tokenizer.vocabulary),
        [[tokenizer.ids[token] for token in row] for row in rows],
        tokenizer,
    )


@given(TEXTS, st.sampled_from([str, np.str_]))
def test_texts_become_utf8(texts, kind):
    assert utf8_of([kind(text) for text in texts]).to_bytes() == [text.encode() for text in texts]


@given(TEXTS, st.integers(1, 9))
def test_characters_words_and_lines(texts, repeats):
    texts = [text * repeats for text in texts]  # past the 64 bytes that are read at once
    slow = [[len(t), len(t.encode().split()), len(re.findall(r"[^\n]*\n|[^\n]+", t))] for t in texts]
    assert count_text(utf8_rows(texts)).T.tolist() == slow


@given(st.lists(st.lists(st.sampled_from([*PARTS, "e\u0301", "𝐀", "x" * 23])).map("".join), unique=True))
def test_words_are_runs_of_up_to_24_letters(texts):
    counted = count_words(texts)
    for text in texts:
        slow = Counter(word for word in regex.findall(r"[\p{L}\p{M}]+", text) if len(word) <= 24)
        assert list(zip(*counted[text], strict=True)) == list(slow.items())


def slow_scan(text, tokens):
    data, starts = text.encode(), list(accumulate(map(len, tokens), initial=0))
    edges = list(accumulate((len(c.encode()) for c in text), initial=0))
    cut = sum(any(a < start < b for start in starts) for a, b in pairwise(edges))
    indentation = sum(
        bool(re.fullmatch(rb"[ \t\r\n]+", token) and re.search(rb"\n[ \t\r]*[ \t]\Z", data[:end]))
        for token, end in zip(tokens, starts[1:], strict=True)
    )
    numbers = Counter(
        int("1" + "".join("01"[at in starts] for at in range(number.start() + 1, number.end())), 2)
        for number in re.finditer(rb"\d+", data)
        if len(number[0]) <= 8
    )
    return cut, indentation, numbers


@given(cut_texts())
def test_what_tokens_are_spent_on(case):
    texts, rows = case
    scanner, ids, tokenizer = scanner_and_ids(rows)
    counts = np.zeros(tokenizer.vocabulary.size, np.int64)
    number_cuts = np.zeros((len(texts), CUT_CODES), np.int64)
    spent = scanner.scan(id_rows(ids), np.arange(len(texts)), counts, number_cuts)
    assert {i: n for i, n in enumerate(counts) if n} == Counter(i for row in ids for i in row)
    for row, (text, tokens) in enumerate(zip(texts, rows, strict=True)):
        numbers = {code: n for code, n in enumerate(number_cuts[row]) if n}
        assert (spent[1, row], spent[2, row], numbers) == slow_scan(text, tokens)


def test_unknown_tokens_are_counted_and_spell_no_number():
    scanner = IdScanner(Vocabulary.of({0: b"a", 1: b"<unk12>"}, {1: Kind.UNKNOWN}))
    counts, number_cuts = np.zeros(2, np.int64), np.zeros((1, CUT_CODES), np.int64)
    spent = scanner.scan(id_rows([[1, 0, 1], [0]]), np.zeros(2, np.int64), counts, number_cuts)
    assert spent[0].tolist() == [2, 0]
    assert not number_cuts.any()


@given(cut_texts(), st.booleans(), st.data())
def test_tokens_that_spell_the_text(case, after_space, data):
    texts, rows = case
    scanner, ids, _ = scanner_and_ids(rows)
    claimed = []
    for text in texts:
        at = data.draw(st.integers(0, len(text)))
        edits = [text, text[1:], text + "a", text[:-1], text[:at] + "b" + text[at + 1 :]]
        claimed.append(data.draw(st.sampled_from(edits)))
    slow = [text == " " * after_space + c or text == c == "" for text, c in zip(texts, claimed, strict=True)]
    assert scanner.spell_exactly(id_rows(ids), utf8_rows(claimed), after_space=after_space).tolist() == slow


def test_group_counts_survive_growth():
    chance, table, slow = np.random.default_rng(0), GroupCounts(300_000), Counter()
    for _ in range(3):
        rows = [chance.integers(0, 300_000, chance.integers(0, 6_000)).tolist() * 2 for _ in range(20)]
        groups = chance.integers(0, 9, len(rows))
        table.add(id_rows(rows), groups)
        slow.update((group, i) for group, row in zip(groups.tolist(), rows, strict=True) for i in row)
    groups, ids, counts = (column.tolist() for column in table.entries())
    assert len(slow) > 100_000
    assert list(zip(zip(groups, ids, strict=True), counts, strict=True)) == sorted(slow.items())
