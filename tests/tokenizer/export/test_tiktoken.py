import json

import pytest
import tiktoken
from small_tokenizers import CHAT, tiny
from tiktoken.load import load_tiktoken_bpe

from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.tokenizer import Specials, Tokenizer
from fewtok.tokenizer.backends import open_tokenizer


@pytest.fixture
def exported(tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")

    def export(tok):
        ranks, arguments = tok.export(tmp_path, format="tiktoken")
        return tiktoken.Encoding(
            mergeable_ranks=load_tiktoken_bpe(str(ranks)), **json.loads(arguments.read_bytes())
        )

    return export


@pytest.mark.parametrize("split", ["words", "nanochat", "gpt2", "gpt4", "o200k"])
def test_tiktoken_gives_our_ids(split, texts, merges, exported):
    tok = Tokenizer(split, merges.tokens, merges=merges.pairs, specials=CHAT)
    theirs = exported(tok)
    texts = [*texts, "<s> the </s><|reserved_1|>"]
    ids = tok.encode_batch(texts, allowed_special="all").tolist()
    assert [theirs.encode(text, allowed_special="all") for text in texts] == ids
    assert [theirs.decode(row) for row in ids] == texts
    assert theirs.encode_ordinary(texts[-1]) == tok.encode(texts[-1])


def test_a_fewest_token_tokenizer_is_refused(tmp_path):
    with pytest.raises(InputError, match="--method bpe"):
        tiny().export(tmp_path / "out", format="tiktoken")
    assert not list(tmp_path.iterdir())


def test_a_special_that_starts_another_is_warned_of(tmp_path):
    with pytest.warns(FewtokWarning, match="'<a><b>' as '<a>'"):
        tiny("merges", specials=Specials.of(["<a><b>", "<c>", "<a>"])).export(tmp_path, format="tiktoken")


@pytest.mark.parametrize("split", [r"\S+", r"\p{Han}|\d{1,2}+|[a-z]+", r"the|th(?=a)|\s$", r"(?i:q)[^\n]*?x"])
def test_text_that_a_custom_pattern_skips_is_kept(split, texts, merges, exported, tmp_path):
    tok = Tokenizer(split, merges.tokens, merges=merges.pairs)
    theirs, texts = exported(tok), [*texts, "." * 100_000 + " the"]
    ids = tok.encode_batch(texts).tolist()
    assert [theirs.encode_ordinary(text) for text in texts] == ids
    assert open_tokenizer(tmp_path).encode_batch(texts).tolist() == ids
    assert tok.runtimes()[3][:2] == ("tiktoken", True)


@pytest.mark.parametrize("split", [r"\w*", r"(?<=a)[a-z]+", r"(.)\1+"])
def test_a_pattern_that_cannot_be_rewritten_is_refused(split, tmp_path):
    tok = tiny("merges", split=split)
    with pytest.raises(InputError, match="might drop text"):
        tok.export(tmp_path / "out", format="tiktoken")
    assert tok.runtimes()[3][:2] == ("tiktoken", False)
