import dataclasses

import pytest
from hypothesis import given
from hypothesis import strategies as st
from tokenizers import Regex, pre_tokenizers

from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS
from fewtok.tokenizer.export import pattern


def spelled(text):
    return "".join(BYTE_CHARACTERS[byte] for byte in text.encode())


def their_pieces(expression, text):
    return [piece for piece, _ in pre_tokenizers.Split(Regex(expression), "isolated").pre_tokenize_str(text)]


def assert_splits_alike(split, text):
    ours = [piece.decode() for piece in split.pieces(text.encode())]
    assert their_pieces(pattern.translate(split, pattern.as_characters), text) == ours
    assert their_pieces(pattern.translate(split, pattern.as_bytes), spelled(text)) == list(map(spelled, ours))


def characters(points):
    return [
        chr(point) for point in sorted(points) if 0 <= point <= 0x10FFFF and not 0xD800 <= point <= 0xDFFF
    ]


@pytest.mark.parametrize("name", ["words", "nanochat", "gpt2", "gpt4", "o200k"])
def test_both_sides_of_every_edge_of_every_class(name):
    split = SplitRule.of(name)
    ranges = [span for spans in split.classes.values() for span in spans]
    edges = characters({point for first, last in ranges for point in (first - 1, first, last, last + 1)})
    assert_splits_alike(split, "".join(f"a{c}A{c}1{c}!{c} '{c}x" for c in edges))


def test_the_classes_are_the_rules_own_and_not_the_installed_ones():
    current = SplitRule.of("gpt2")
    older = dataclasses.replace(current, classes={**current.classes, "L": ((65, 90), (97, 122))})
    assert older.pieces("aéb".encode()) != current.pieces("aéb".encode())
    assert_splits_alike(older, "aéb")


@given(
    st.lists(st.tuples(st.integers(0, 0x10FFFF), st.sampled_from([0, 1, 63, 64, 5000, 300_000])), min_size=1)
)
def test_a_set_of_characters_matches_itself_alone(spans):
    ranges = [(65, 65), *((first, min(first + width, 0x10FFFF)) for first, width in spans)]
    probes = characters({point for first, last in ranges for point in (first - 1, first, last, last + 1)})
    outside = "".join(c for c in probes if not any(first <= ord(c) <= last for first, last in ranges))
    for write, spell in ((pattern.as_characters, str), (pattern.as_bytes, spelled)):
        remove = pre_tokenizers.Split(Regex(write(pattern.charset(ranges))), "removed")
        assert "".join(piece for piece, _ in remove.pre_tokenize_str(spell("".join(probes)))) == spell(
            outside
        )


@pytest.mark.parametrize(
    "custom",
    [
        r"\d{1,3}+|\w{2}?|.",
        r"\S+$|\s",
        r"(?i:[a-k]+|[^s]{2,})|\n",
        r"(a|é)+?b*|[\-\]\\.-9-]+|\x41\u00e9|(?>\W+)(?=\P{L})",
        r"[^\n]+",
    ],
)
def test_custom_patterns_keep_their_meaning(custom, generated):
    texts = ["1234567 end\nend\n", "Aé aéabb -]\\ K\u212aſSİı", *generated[:300]]
    assert_splits_alike(SplitRule.of(custom), "".join(texts) + "end\n")


@pytest.mark.parametrize(
    "custom",
    [
        r"\bx",
        r"^x",
        r"(?<!a)b",
        r"(?i)x",
        r"(a)\1",
        r"a*",
        r"x|",
        r"(?:a*)+b",
        r"[[:alpha:]]",
        r"(?i:é)",
        r"a{,2}b",
    ],
)
def test_what_has_no_sure_translation_is_named(custom):
    assert pattern.obstacle(SplitRule.of(custom))
