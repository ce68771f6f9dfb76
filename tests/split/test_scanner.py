from itertools import islice, pairwise, product

import pytest
from hypothesis import given
from hypothesis import strategies as st
from split_twins import NAMES, awkward_documents, installed_rule, slow_pieces

from fewtok.corpus import Corpus
from fewtok.runtime.arrays import Ragged
from fewtok.split import SplitRule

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
