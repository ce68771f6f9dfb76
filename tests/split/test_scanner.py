from itertools import accumulate, islice, pairwise, product

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st
from split_twins import NAMES, awkward_documents, installed_rule, slow_pieces

from fewtok.corpus import Corpus
from fewtok.runtime.arrays import Ragged
from fewtok.split import SplitRule
from fewtok.split.patterns import RULES

each_rule = pytest.mark.parametrize("name", NAMES)


def assert_equals_regex(name, documents):
    """In one batch, so that a scanner which reads into the next document is caught too."""
    rule, documents = installed_rule(name), list(documents)
    pieces, firsts = rule.cut(Ragged.of_bytes(documents))
    pieces = pieces.to_bytes()
    for document, (first, last) in zip(documents, pairwise(firsts), strict=True):
        assert pieces[first:last] == slow_pieces(rule.pattern, document)


@each_rule
def test_awkward_text_and_broken_utf8(name):
    assert_equals_regex(name, awkward_documents(6000))


@each_rule
def test_every_short_mix_of_kinds(name):
    mixes = ["".join(mix) for mix in product("sA中\u0301' \n\t1/", repeat=4)]
    assert_equals_regex(name, (f"{mix}{ending}".encode() for mix in mixes for ending in ("", "x y")))


@each_rule
@given(st.lists(st.text().map(str.encode) | st.binary(), max_size=5))
def test_generated_text(name, documents):
    assert_equals_regex(name, documents)


@pytest.mark.parametrize("name", ["words", "o200k"])
def test_every_code_point(name):
    unassigned = range(0x40000, 0xE0000)
    points = [point for point in range(0xF0100) if point not in unassigned] + [0x10FFFF]
    text = "".join(f"a'{chr(point)}a{chr(point)}!" for point in points)
    assert_equals_regex(name, [text.encode(errors="surrogatepass")])


@each_rule
@pytest.mark.parametrize("corpus", ["english", "code", "multilingual"])
def test_real_text(name, corpus, data):
    documents = islice(Corpus(data / f"{corpus}.jsonl.zst").documents(), 0, 2400, 40)
    assert_equals_regex(name, (document.text[:5000].encode() for document in documents))


@each_rule
def test_two_million_spaces(name):
    assert SplitRule.of(name).pieces(b" " * 2_000_000 + b"x") == [b" " * 1_999_999, b" x"]


@each_rule
@pytest.mark.parametrize(
    "unit", ["A", "中A", "\u0301A", "A\u0301!", "\n ", "1", "٣", "!", "'s", "\xa0", "\n/"]
)
def test_long_runs_finish(name, unit):
    assert_equals_regex(name, [(unit * 300 + "!").encode()])
    data = (unit * 300_000 + "!").encode()
    pieces, _ = SplitRule.of(name).cut(Ragged.of_bytes([data]))
    assert pieces.offsets[-1] == len(data)
    assert pieces.lengths.min() > 0


@each_rule
def test_parting_at_seams_changes_no_piece(name):
    rule, seams = SplitRule.of(name), 0
    for document in awkward_documents(1500, seed=1):
        edges = [0, *rule.seams(document, 1), len(document)]
        seams += len(edges) - 2
        assert rule.cut(Ragged.of_bytes(document[a:b] for a, b in pairwise(edges)))[
            0
        ].to_bytes() == rule.pieces(document)
    assert seams > 500


@pytest.mark.parametrize("name", sorted(RULES.keys() - set(NAMES)))
def test_digit_groupings_and_phrases(name):
    numbers = [f"a{'7' * before}٣{'1' * after} b".encode() for before in range(40) for after in (0, 1, 2, 70)]
    numbers += [f"{'x ' * 29}{'5' * length}".encode() for length in range(80)]
    assert_equals_regex(name, [*awkward_documents(1200, seed=1), *numbers])


@pytest.mark.parametrize("name", ["smollm2", "sentencepiece", "smollm2:letter-marks", "llama3:letter-marks"])
def test_the_rules_of_pretrained_families(name):
    mixes = ["".join(mix) for mix in product("s中\u0301' \n1!", repeat=4)]
    assert_equals_regex(name, (f"{mix}{ending}".encode() for mix in mixes for ending in ("", "x y")))


@pytest.mark.parametrize("name", ["gpt2", "smollm2", "llama3", "qwen2", "gpt4"])
def test_keeping_marks_changes_only_text_with_a_mark_after_a_letter(name):
    rule, marks = SplitRule.of(name), SplitRule.of(name).with_marks()
    assert marks.pieces(" किताबें".encode()) == [" किताबें".encode()]
    assert marks.normalizes == rule.normalizes
    assert SplitRule.from_json(marks.to_json()) == marks == marks.with_marks()
    for document in [*awkward_documents(300), "I ❤️ 1️⃣  2025".encode()]:
        if not regex.search(r"\p{L}\p{M}", document.decode(errors="replace")):
            assert marks.pieces(document) == rule.pieces(document)


def test_superbpe_looks_only_so_far_and_parts_at_its_seams():
    assert_equals_regex("superbpe", [f"a٣{'1' * length}٣".encode() for length in (998, 999, 1000, 1004)])
    rule, text = SplitRule.of("superbpe"), b"one line. \n\n  two 34567\nthree 8 four " * 5
    parts = [text[start:end] for start, end in pairwise([0, *rule.seams(text, 3), len(text)])]
    assert len(parts) > 5
    assert [piece for part in parts for piece in rule.pieces(part)] == rule.pieces(text)


def test_numbers_are_grouped_as_asked():
    rule = SplitRule.of("words")
    groups = {way: b" ".join(rule.with_digits(way).pieces(b"1234567")) for way in (1, 2, 3, "3-right")}
    assert groups == {1: b"1 2 3 4 5 6 7", 2: b"12 34 56 7", 3: b"123 456 7", "3-right": b"1 234 567"}
    assert rule.with_digits(2) == rule
    assert SplitRule.from_json(rule.with_digits(1).to_json()) == SplitRule.of("words:digits=1")


@pytest.mark.parametrize("name", ["words", "nanochat:digits=3-right"])
def test_a_phrase_is_whole_words(name):
    words = SplitRule.of(name)
    for document in awkward_documents(1500):
        ends = set(accumulate(map(len, words.pieces(document))))
        assert ends.issuperset(accumulate(map(len, words.for_phrases().pieces(document))))


def test_phrases_part_at_their_seams():
    rule, text = SplitRule.of("phrases"), b"one line. \n\n  two 345\nthree\r\nfour " * 5
    places = rule.seams(text, 3)
    parts = [text[start:end] for start, end in pairwise([0, *places, len(text)])]
    assert len(parts) > 5
    assert [piece for part in parts for piece in rule.pieces(part)] == rule.pieces(text)
