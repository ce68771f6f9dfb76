import pytest
from small_tokenizers import CHAT, with_tokens

from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.tokenizer import Specials


def test_the_default_is_one_end_token():
    assert (Specials.of().texts, Specials.of().roles) == (("<|endoftext|>",), {"eos": "<|endoftext|>"})
    assert Specials.of(eos="</s>").texts == ("</s>",)
    assert Specials.of(bos="<s>").texts == ("<|endoftext|>", "<s>")
    assert len(Specials.of([])) == 0
    assert Specials.of(["<a>"]).roles == {}


def test_roles_and_reserved_ids_follow_the_listed_tokens():
    assert " ".join(CHAT) == "<|user|> <|assistant|> <s> </s> <pad> <|reserved_0|> <|reserved_1|>"
    assert Specials.of(bos="<e>", eos="<e>", pad="<e>").texts == ("<e>",)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"texts": ["<a>", "<a>"]}, "given 2 times"),
        ({"texts": ["<|reserved_0|>"], "reserved": 1}, "given 2 times"),
        ({"texts": [""]}, "cannot be a special token"),
        ({"texts": ["<\udcff>"]}, "cannot be a special token"),
        ({"texts": [b"<a>"]}, "cannot be a special token"),
        ({"texts": ["\n"]}, "ordinary token too"),
        ({"texts": ["<é>"]}, "decode the 'é'"),
        ({"reserved": -1}, "Cannot reserve"),
        ({"reserved": 10**12}, "Cannot reserve"),
        ({"chat_template": b"x"}, "chat template"),
    ],
)
def test_bad_specials_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        Specials.of(**options)


def test_a_special_that_is_an_ordinary_token_is_refused():
    with pytest.raises(InputError, match="'END' is an ordinary token too"):
        with_tokens("END", specials=Specials.of(["END"]))


def test_a_special_that_could_be_learned_is_refused_before_training():
    with pytest.raises(InputError, match="'END' could become"):
        Specials.of(["<s>", "[PAD]", "<|endoftext|>", "END"]).check_split(SplitRule.of("words"))
