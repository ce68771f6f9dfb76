from collections import Counter
from itertools import pairwise

from hypothesis import given
from hypothesis import strategies as st

from fewtok.counts import Counts
from fewtok.counts.specials import SpecialSpellings, may_spell
from fewtok.runtime.arrays import Ragged
from fewtok.split import SplitRule
from fewtok.split.patterns import RULES
from fewtok.tokenizer.specials import special_pattern

PART = st.text("<a >é", max_size=9)
TEXT = st.builds(lambda a, gap, b: a + "x" * gap + b, PART, st.sampled_from([0, 250, 510]), PART)


@given(st.lists(TEXT, max_size=5), st.sets(st.text("<a >é", min_size=1, max_size=3), min_size=1, max_size=6))
def test_the_spellings_go_where_the_encoder_would_find_them(texts, specials):
    parts = [special_pattern(tuple(specials)).split(text.encode()) for text in texts]
    runs = SpecialSpellings(specials).remove(Ragged.of_bytes([text.encode() for text in texts]))
    assert runs.found == Counter(special.decode() for each in parts for special in each[1::2])
    pieces, first_pieces = runs.cut(rule := SplitRule.of("words"))
    found = [pieces.to_bytes()[start:end] for start, end in pairwise(first_pieces)]
    assert found == [[piece for run in each[::2] for piece in rule.pieces(run)] for each in parts]


AROUND = st.text("<|/' \nsA1\u0301", max_size=3)


@given(AROUND, st.text("<|>/[_'sT1 ", min_size=1, max_size=6), AROUND, st.sampled_from([*RULES, "."]))
def test_counts_never_hide_a_spelling(before, special, after, rule):
    pieces = (split := SplitRule.of(rule)).pieces(f"{before}{special}{after}".encode())
    assert may_spell([Counts.from_mapping({piece: 1}) for piece in pieces], [special], split)
