import json

import pytest
import tiktoken
from small_tokenizers import CHAT, tiny
from tiktoken.load import load_tiktoken_bpe

from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.tokenizer import Specials, Tokenizer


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


def test_tiktoken_drops_what_a_custom_pattern_skips_and_we_say_so(exported):
    tok = tiny("merges", split=r"\S+")
    assert (exported(tok).encode("the ok"), tok.encode("the ok")) == ([257, 259], [257, 32, 259])
    assert tok.runtimes()[-1] == ("tiktoken", None, "tiktoken drops text that the pattern skips")
