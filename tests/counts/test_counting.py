import json
import random
from collections import Counter

import pytest
from hypothesis import given
from hypothesis import strategies as st
from split_twins import NAMES, awkward_documents, installed_rule, slow_pieces

from fewtok import count
from fewtok.counts import Counts, counters, sorting
from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.split import SplitRule


def items(counts):
    return list(zip(counts.pieces.to_bytes(), counts.counts.tolist(), strict=True))


def slow_count(pattern, documents):
    return sorted(
        Counter(piece for document in documents for piece in slow_pieces(pattern, document)).items()
    )


@pytest.mark.parametrize("name", NAMES)
def test_counts_equal_a_counter(name):
    documents, rule = list(awkward_documents(3000)), installed_rule(name)
    counts = count(texts=documents, split=rule)
    assert items(counts) == slow_count(rule.pattern, documents)
    assert counts.stats.bytes == sum(map(len, documents))


def test_a_custom_pattern():
    assert items(count(texts=["a,b,a"], split=",")) == [(b",", 2), (b"a", 2), (b"b", 1)]


def test_threads_sections_and_order_change_nothing(monkeypatch):
    generator = random.Random(0)
    words = ["".join(generator.choices("ab", k=generator.randint(1, 40))) for _ in range(40_000)]
    documents = [" ".join(generator.choices(words, k=length)).encode() for length in [50_000, *range(300)]]
    expected = slow_count(SplitRule.of("words").pattern, documents)
    monkeypatch.setattr(counters, "SECTION_BYTES", 20_000)
    monkeypatch.setattr(sorting, "_SLICE", 1000)
    assert items(count(texts=documents, threads=1)) == expected
    assert items(count(texts=documents[::-1], threads=4)) == expected


def test_giant_pieces_are_counted_whole():
    line = bytes(random.Random(0).choices(b"ACGT", k=200_000))
    assert items(count(texts=[line, b"x", line + b"A", line])) == [(line, 2), (line + b"A", 1), (b"x", 1)]


def test_an_empty_corpus():
    counts = count(texts=["", ""])
    assert (len(counts), counts.total, counts.stats.empty) == (0, 0, 2)


@pytest.mark.parametrize("alphabet_size", [256, 300, 70_000])
@given(data=st.data())
def test_merging_adds_and_sorts(alphabet_size, data):
    symbols = st.sampled_from([0, 1, 255, alphabet_size - 44, alphabet_size - 1])
    pieces = st.builds(
        lambda zeros, rest: (0,) * zeros + tuple(rest), st.integers(0, 16), st.lists(symbols, min_size=1)
    )
    tables = data.draw(st.lists(st.dictionaries(pieces, st.integers(1, 2**40)), min_size=2, max_size=4))
    merged = Counts.merge(Counts.from_mapping(table, alphabet_size) for table in tables)
    found = [(tuple(merged.pieces[row].tolist()), merged.counts[row]) for row in range(len(merged))]
    assert found == sorted(sum(map(Counter, tables), Counter()).items())


def test_counts_have_64_bits_and_never_wrap():
    merged = Counts.merge([Counts.from_mapping({b"a": 2**32}), Counts.from_mapping({b"a": 5})])
    assert merged.total == 2**32 + 5
    with pytest.raises(InputError, match="Scale them down"):
        Counts.merge([Counts.from_mapping({b"a": 2**62})] * 2)


@pytest.mark.parametrize("mapping", [{b"a": -1}, {(256,): 1}, {(-1,): 1}, {b"a": 1, (97,): 1}, {b"a": 2**63}])
def test_a_bad_mapping_is_refused(mapping):
    with pytest.raises(InputError):
        Counts.from_mapping(mapping)


def test_the_digest_covers_pieces_and_counts_alone():
    tables = [{b"ab": 1, b"c": 1}, {b"a": 1, b"bc": 1}, {b"ab": 1, b"c": 2}, {b"ab": 1, b"d": 1}]
    assert len({Counts.from_mapping(table).digest() for table in tables}) == 4
    assert Counts.from_mapping(tables[0], 999, "gpt2").digest() == Counts.from_mapping(tables[0]).digest()


def test_counts_files_mix_with_text_and_give_the_split(tmp_path):
    texts = [f"page {number}{number} of 12345" for number in range(7)]
    for number, text in enumerate(texts[:-1]):
        count(texts=[text], split="gpt2").save(tmp_path / f"{number}.counts")
    (tmp_path / "last.jsonl").write_text(json.dumps({"text": texts[-1]}))
    mixed, whole = count(tmp_path), count(texts=texts, split="gpt2")
    assert (mixed.digest(), mixed.stats, mixed.split) == (whole.digest(), whole.stats, whole.split)
    assert len(mixed.inputs) == 7


def test_different_splits_do_not_merge(tmp_path):
    for name in ("gpt2", "gpt4"):
        count(texts=["a b"], split=name).save(tmp_path / name)
    with pytest.raises(InputError, match=r"gpt2 and .*gpt4 cannot be merged"):
        count(tmp_path)
    with pytest.raises(InputError, match="does not match --split"):
        count(tmp_path / "gpt2", split="words")
    with pytest.raises(InputError, match="256 symbols and the other 4"):
        Counts.merge([Counts.from_mapping({b"a": 1}), Counts.from_mapping({(1,): 1}, 4)])


def test_a_name_accepts_the_unicode_of_the_counts_file(tmp_path):
    saved = SplitRule.of("gpt2").to_json()
    saved["classes"]["L"] = "41-5A 61-7A"
    older = count(texts=["a"], split=SplitRule.from_json(saved))
    older.save(tmp_path / "older")
    assert items(count(tmp_path / "older", texts=["aé"], split="gpt2")) == [(b"a", 2), ("é".encode(), 1)]
    with pytest.raises(InputError, match="versions of Unicode"):
        Counts.merge([older, count(texts=["a"], split="gpt2")])


@pytest.mark.parametrize("other", ["a.txt", "again.counts"])
def test_an_input_that_would_count_twice_is_refused(tmp_path, other):
    (tmp_path / "a.txt").write_text("one two")
    (tmp_path / "copy.txt").write_text("one two")
    count(tmp_path / "a.txt", output=tmp_path / "a.counts")
    count(tmp_path / "copy.txt", output=tmp_path / "again.counts")
    with pytest.raises(InputError, match=r"a\.counts and .* both hold the content of .*would count twice"):
        count([tmp_path / "a.counts", tmp_path / other], output=tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("licence_words", [10, 20_000])
def test_two_corpora_may_share_a_licence_and_nothing_large(tmp_path, licence_words):
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / "terms.txt").write_text("free " * licence_words)
        (tmp_path / name / "text.txt").write_text(f"{name * 9} " * 150 * licence_words)
        count(tmp_path / name, output=tmp_path / f"{name}.counts")
    expected = pytest.warns(FewtokWarning) if licence_words == 10 else pytest.raises(InputError)
    with expected as raised:
        count(tmp_path / "*.counts")
    assert "content of terms.txt" in str(raised[0].message if licence_words == 10 else raised.value)
