"""Each kind of tokenizer against brute force, over pieces that the test finds by itself."""

import re

import certified as c
import pytest
import sentencepiece
import tokenizers
from certified import TEXTS, UNKNOWN
from hypothesis import given, settings
from hypothesis import strategies as st
from small_tokenizers import BYTES, tiny, with_tokens
from tokenizers import pre_tokenizers as pre

import fewtok
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule
from fewtok.training.certify import UNSPELLABLE, fewest_tokens


def holds(spec, pieces, own, tokens, slots, longest, conditions, texts=TEXTS):
    """`own` is the tokenizer's vocabulary, spelled as `pieces` are."""
    found = fewtok.certify(spec, texts=texts, gap=0, threads=1)
    prices, best = found.certificate.prices, c.optimum(pieces, slots, longest)
    assert (found.tokens, prices.slots, prices.max_length) == (tokens, slots, longest)
    assert found.resegmented_tokens == c.total(pieces, {*own, UNKNOWN})
    assert best - 1 <= found.lower_bound <= best <= found.best_tokens <= found.resegmented_tokens
    assert found.segmentation_saving + found.vocabulary_saving == tokens - found.lower_bound
    assert [key for key, _ in found.conditions] == conditions
    assert fewtok.verify(spec, texts=texts, certificate=found.certificate).lower_bound == found.lower_bound
    return found


def around_unknowns(pieces, known):
    """Tuples of characters, parted at each unknown one."""
    parts = (part for piece in pieces for part in re.findall(f"[{known}]+|.", piece))
    return [tuple(part) if part[0] in known else UNKNOWN for part in parts]


def test_byte_level(tmp_path):
    theirs = c.byte_level()
    pieces, tokens = c.library_pieces(theirs, TEXTS), c.library_count(theirs, TEXTS)
    found = holds(c.saved(theirs, tmp_path), pieces, theirs.get_vocab(), tokens, 3, 3, [])
    assert found.segmentation_saving == 3  # `bc` is merged first, so `abc` is never made


def test_a_normaliser_and_several_stages(tmp_path):
    stages = c.split_then_bytes(pre.WhitespaceSplit(), pre.Split("c", "merged_with_next"))
    theirs = c.byte_level(stages, normalizer=tokenizers.normalizers.Lowercase())
    pieces, tokens = c.library_pieces(theirs, TEXTS), c.library_count(theirs, TEXTS)
    holds(c.saved(theirs, tmp_path), pieces, theirs.get_vocab(), tokens, 3, 3, ["changed"])


def test_added_tokens_are_pieces_and_specials_take_no_slot(tmp_path):
    theirs = c.byte_level(merges=[("a", "b")])
    theirs.add_tokens(["b c"])
    theirs.add_special_tokens(["<|a long special|>"])
    parts = [part for text in TEXTS for part in re.split("(b c)", text)]
    pieces = [p for part in parts for p in ([b"b c"] if part == "b c" else c.by_rule("gpt2", [part]))]
    own = [*BYTES, b"ab", b"b c"]
    holds(c.saved(theirs, tmp_path), pieces, own, c.library_count(theirs, TEXTS), 2, 3, ["added"])


def test_wordpiece_pays_for_both_spellings(tmp_path):
    theirs = c.wordpiece()
    words = c.library_pieces(theirs, TEXTS)
    pieces = [UNKNOWN if "é" in word else ("^" + word[0], *word[1:]) for word in words]
    own = [tuple(t[2:]) if t[0] == "#" else ("^" + t[0], *t[1:]) for t in theirs.get_vocab()]
    conditions = ["changed", "unknown", "characters", "two_spellings"]
    holds(c.saved(theirs, tmp_path), pieces, own, c.library_count(theirs, TEXTS), 3, 3, conditions)


def test_a_suffix_for_the_ends_of_words(tmp_path):
    theirs, texts = c.word_ends(), TEXTS[:3]
    pieces = [(*word[:-1], word[-1] + "</w>") for word in c.library_pieces(theirs, texts)]
    own = [tuple(re.findall(".(?:</w>)?", token)) for token in theirs.get_vocab()]
    tokens, conditions = c.library_count(theirs, texts), ["characters", "two_spellings"]
    holds(c.saved(theirs, tmp_path), pieces, own, tokens, 2, 3, conditions, texts)


@pytest.mark.parametrize(("make", "longest"), [(c.unigram, 3), (c.bare_characters, 2)])
def test_characters_without_fallback(tmp_path, make, longest):
    theirs = make()
    pieces = around_unknowns(c.library_pieces(theirs, TEXTS), "▁abcé")
    own, tokens = map(tuple, theirs.get_vocab()), c.library_count(theirs, TEXTS)
    holds(c.saved(theirs, tmp_path), pieces, own, tokens, 2, longest, ["changed", "unknown", "characters"])


def test_more_characters_than_a_byte_holds(tmp_path):
    alphabet = [chr(0x4E00 + i) for i in range(300)]
    vocab = c.numbered([*alphabet, *"abc", "ab"])
    theirs = c.build(tokenizers.models.BPE(vocab, [("a", "b")]), pre.WhitespaceSplit())
    texts = [*alphabet, "abc", "bca", "bc", *[alphabet[299] + alphabet[43]] * 4]
    found = holds(c.saved(theirs, tmp_path), texts, vocab, 315, 1, 2, ["characters"], texts)
    assert found.lower_bound == 312


def test_byte_fallback_wastes_the_ids_that_it_has_twice(tmp_path):
    theirs = c.byte_fallback()
    pieces = [piece.encode() for text in TEXTS for piece in re.findall(" [^ ]*", " " + text)]
    tokens, conditions = c.library_count(theirs, TEXTS), ["inferred", "byte_fallback"]
    holds(c.saved(theirs, tmp_path), pieces, [*BYTES, b" a"], tokens, 3, 2, conditions)


def test_pieces_that_a_token_crosses_are_joined(tmp_path):
    theirs, texts = c.byte_fallback([("▁", "a"), ("▁a", "▁a")]), ["a a b", "ab b"]
    pieces, own = [b" a a", b" b", b" ab", b" b"], [*BYTES, b" a", b" a a"]
    conditions = ["inferred", "crossing", "byte_fallback"]
    holds(c.saved(theirs, tmp_path), pieces, own, c.library_count(theirs, texts), 4, 4, conditions, texts)


def test_a_symbol_with_no_token_of_its_own(tmp_path):
    model = tokenizers.models.WordPiece(c.numbered(["?", "ab", "##c", "c"]), unk_token="?")
    found = fewtok.certify(c.saved(c.build(model, pre.Whitespace()), tmp_path), texts=["ab", *["cc"] * 3])
    assert "for 2 of the symbols" in dict(found.conditions)["missing"]
    assert (found.tokens, found.lower_bound, found.best_tokens) == (7, 5, 7)  # 5 needs `a` and `##b` too


def test_sentencepiece(tmp_path):
    path = c.sentencepiece_file(tmp_path, TEXTS[:3], vocab_size=9)
    theirs = sentencepiece.SentencePieceProcessor(model_file=str(path))
    pieces = around_unknowns(["▁" + word for text in TEXTS for word in text.split()], "▁abc")
    own = [tuple(theirs.id_to_piece(i)) for i in range(3, 9)]
    conditions = ["changed", "unknown", "inferred", "characters"]
    holds(path, pieces, own, sum(map(len, theirs.encode(TEXTS))), 2, max(map(len, own)), conditions)


def test_sentencepiece_with_bytes_and_spaces_after_words(tmp_path):
    options = {"byte_fallback": True, "treat_whitespace_as_suffix": True, "vocab_size": 263}
    path = c.sentencepiece_file(tmp_path, ["a aa a"] * 3, **options)
    theirs, texts = sentencepiece.SentencePieceProcessor(model_file=str(path)), ["aa é a ab", "ab aa"]
    pieces = [word.encode() + b" " for text in texts for word in text.split()]
    own = BYTES + [theirs.id_to_piece(i).replace("▁", " ").encode() for i in range(259, 263)]
    tokens, conditions = sum(map(len, theirs.encode(texts))), ["inferred", "byte_fallback"]
    found = holds(path, pieces, own, tokens, 4, max(map(len, own)), conditions, texts)
    assert found.certificate.split == "a cut after each run of spaces"


def test_tiktoken(tmp_path):
    pieces, own = c.by_rule("gpt2", TEXTS), [*BYTES, b"ab", b" ab"]
    holds(c.ranks_file(tmp_path, b"ab", b" ab"), pieces, own, c.total(pieces, own), 2, 3, [])


def test_our_own():
    ours = with_tokens("ab", "ca")
    tokens = sum(len(ours.encode(text)) for text in TEXTS)
    holds(ours, c.by_rule("words", TEXTS), ours.tokens.to_bytes(), tokens, 2, 2, [])


@pytest.mark.parametrize("segmentation", ["fewest", "merges"])
def test_our_export_certifies_as_the_folder_does(tmp_path, segmentation):
    tiny(segmentation).save(tmp_path / "ours")
    texts = ["the ok 🦉 then other, köln 1984\n", *TEXTS]
    ours, theirs = (fewtok.certify(tmp_path / p, texts=texts) for p in ("ours", "ours/tokenizer.json"))
    assert (theirs.library, theirs.tokens, theirs.lower_bound) == (
        "tokenizers",
        ours.tokens,
        ours.lower_bound,
    )
    assert theirs.certificate.counts_sha256 == ours.certificate.counts_sha256


@pytest.mark.parametrize(
    ("rule", "text"),
    [("gpt4", "ab 1234567"), ("nanochat", "".join(f"a{chr(code)}b " for code in range(0x323A0, 0x323C0)))],
)
def test_the_library_decides_where_it_reads_a_named_pattern_otherwise(tmp_path, rule, text):
    """Its engine repeats `{1,3}+`, and its tables end before the letters of Unicode 17."""
    pattern = tokenizers.Regex(SplitRule.of(rule).pattern)
    theirs = c.byte_level(c.split_then_bytes(pre.Split(pattern, "isolated")), merges=[("a", "b")])
    pieces = c.library_pieces(theirs, [text])
    assert len(pieces) != len(c.by_rule(rule, [text]))
    found = fewtok.certify(c.saved(theirs, tmp_path), texts=[text])
    expected = [text[slice(*span)].encode() for _, span in theirs.pre_tokenizer.pre_tokenize_str(text)]
    counts = fewtok.Counts.from_mapping({piece: expected.count(piece) for piece in expected})
    assert found.certificate.counts_sha256 == counts.digest()


def test_spaces_that_come_after_the_split_cut_nothing(tmp_path):
    split = pre.Split(tokenizers.Regex(SplitRule.of("nanochat").pattern), "isolated")
    theirs = c.byte_level(pre.Sequence([split, pre.ByteLevel(add_prefix_space=True, use_regex=False)]))
    texts = ["121212 ab"]
    pieces, tokens = c.library_pieces(theirs, texts), c.library_count(theirs, texts)
    holds(c.saved(theirs, tmp_path), pieces, theirs.get_vocab(), tokens, 3, 3, ["changed"], texts)


def test_no_bound_where_none_is_true(tmp_path):
    words = c.build(tokenizers.models.WordLevel({"?": 0, "abc": 1}, "?"), pre.Whitespace())
    found = fewtok.certify(c.saved(words, tmp_path), texts=TEXTS).to_json()
    assert (found["tokens"], found["lower_bound"], found["gap_percent"]) == (13, None, None)
    assert "whole words" in found["reason"]
    assert "drops all" in fewtok.certify(c.saved(c.wordpiece(), tmp_path), texts=[" \n"]).reason


def test_a_token_past_the_longest_matters_only_if_a_piece_has_room(tmp_path):
    ranks = c.ranks_file(tmp_path, b"a" * 1025)
    assert fewtok.certify(ranks, texts=["a" * 1024]).lower_bound == 1
    found = fewtok.certify(ranks, texts=["a" * 1025])
    assert (found.tokens, found.lower_bound, "1,024 bytes" in found.reason) == (1, None, True)


_STRINGS = st.lists(st.lists(st.sampled_from([0, 97, 255]), min_size=1, max_size=7).map(bytes), max_size=25)


@settings(max_examples=150)
@given(_STRINGS, _STRINGS)
def test_fewest_tokens_equals_its_twin(pieces, tokens):
    found = fewest_tokens(Ragged.of_bytes(pieces), Ragged.of_bytes(tokens), Workers(1))
    assert found.tolist() == [min(c.fewest(piece, tokens), UNSPELLABLE) for piece in pieces]


def test_fewest_tokens_across_jobs():
    pieces = Ragged.of_bytes([b"aba"] * 100_000 + [b"ab" * 300_000, b"b"])
    with Workers(2) as workers:
        found = fewest_tokens(pieces, Ragged.of_bytes([b"a", b"b", b"ab"]), workers)
    assert found.tolist() == [2] * 100_000 + [300_000, 1]
