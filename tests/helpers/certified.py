"""Tiny tokenizers of every kind, with pieces and optima found the slow way, for the tests of `certify`."""

import base64
import io
from collections import Counter
from functools import cache
from itertools import combinations

import sentencepiece
import tokenizers
from tokenizers import decoders, models, normalizers
from tokenizers import pre_tokenizers as pre

from fewtok.split import SplitRule

TEXTS = ["abab abc abc", "bca abab ab", "cab cab bc abc", "Abc  aé ab"]
UNKNOWN = ("unknown",)


def fewest(piece, tokens):
    @cache
    def rest(at):
        ends = [end for end in range(at + 1, len(piece) + 1) if piece[at:end] in tokens]
        return min((1 + rest(end) for end in ends), default=float("inf")) if at < len(piece) else 0

    return rest(0)


def total(pieces, tokens):
    return sum(count * fewest(piece, tokens) for piece, count in Counter(pieces).items())


def optimum(pieces, slots, longest):
    """Over every vocabulary of the single symbols and `slots` more tokens."""
    parts = {
        p[i:j] for p in pieces for i in range(len(p)) for j in range(i + 1, min(i + longest, len(p)) + 1)
    }
    singles = {part for part in parts if len(part) == 1}
    choices = combinations(parts - singles, min(slots, len(parts - singles)))
    return min(total(pieces, singles.union(chosen)) for chosen in choices)


def numbered(tokens):
    return {token: number for number, token in enumerate(tokens)}


def build(model, pre_tokenizer=None, normalizer=None, decoder=None):
    tokenizer = tokenizers.Tokenizer(model)
    tokenizer.pre_tokenizer, tokenizer.normalizer, tokenizer.decoder = pre_tokenizer, normalizer, decoder
    return tokenizer


def byte_level(pre_tokenizer=None, merges=(("b", "c"), ("a", "b"), ("ab", "c")), normalizer=None):
    vocab = numbered([*sorted(pre.ByteLevel.alphabet()), *map("".join, merges)])
    pre_tokenizer = pre_tokenizer or pre.ByteLevel(add_prefix_space=False)
    return build(models.BPE(vocab, list(merges)), pre_tokenizer, normalizer, decoders.ByteLevel())


def split_then_bytes(*stages):
    return pre.Sequence([*stages, pre.ByteLevel(add_prefix_space=False, use_regex=False)])


def wordpiece():
    vocab = numbered(["[UNK]", *"abc", "##a", "##b", "##c", "ab", "##ca", "##bab"])
    return build(models.WordPiece(vocab, unk_token="[UNK]"), pre.BertPreTokenizer(), normalizers.Lowercase())


def word_ends():
    vocab = numbered(["?", *"abc", "a</w>", "b</w>", "c</w>", "ab", "abc</w>"])
    model = models.BPE(vocab, [("a", "b"), ("ab", "c</w>")], unk_token="?", end_of_word_suffix="</w>")
    return build(model, pre.WhitespaceSplit(), normalizers.Lowercase())


def unigram():
    vocab = [("<unk>", 0.0), *((token, -1.0) for token in "▁abcé"), ("▁ab", -9.0), ("bc", -1.0)]
    return build(models.Unigram(vocab, 0), pre.Sequence([pre.WhitespaceSplit(), pre.Metaspace()]))


def bare_characters():
    """Spaces are dropped, and nothing in the tokens shows where a word starts."""
    vocab = numbered(["?", *"abcé", "ab", "ca"])
    return build(models.BPE(vocab, [("a", "b"), ("c", "a")], unk_token="?"), pre.Whitespace())


def byte_fallback(merges=(("▁", "a"),)):
    """As Llama 2's file is: no pre-tokenizer, and `a` twice, as a character and as a byte."""
    vocab = numbered([*(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", *map("".join, merges)])
    normalizer = normalizers.Sequence([normalizers.Prepend("▁"), normalizers.Replace(" ", "▁")])
    return build(models.BPE(vocab, list(merges), byte_fallback=True), None, normalizer)


def library_pieces(tokenizer, texts):
    if tokenizer.normalizer:
        texts = map(tokenizer.normalizer.normalize_str, texts)
    return [piece for text in texts for piece, _ in tokenizer.pre_tokenizer.pre_tokenize_str(text)]


def library_count(tokenizer, texts):
    return sum(len(tokenizer.encode(text, add_special_tokens=False)) for text in texts)


def saved(tokenizer, folder, name="tokenizer.json"):
    tokenizer.save(str(folder / name))
    return folder / name


def ranks_file(folder, *learned):
    tokens = [bytes([byte]) for byte in range(256)] + list(learned)
    lines = (b"%b %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))
    (folder / "ranks.tiktoken").write_bytes(b"".join(lines))
    return f"{folder}/ranks.tiktoken#gpt2"


def sentencepiece_file(folder, texts, **options):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts), model_writer=model, model_type="bpe", minloglevel=2, **options
    )
    (folder / "tokenizer.model").write_bytes(model.getvalue())
    return folder / "tokenizer.model"


def by_rule(rule, texts):
    return [piece for text in texts for piece in SplitRule.of(rule).pieces(text.encode())]
