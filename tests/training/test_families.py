"""`--like`: the result loads as its family's tokenizer does, with the same ids."""

import json
import unicodedata

import families
import pytest
import transformers
from llama_cpp_programs import token_ids
from prose import prose

import fewtok
from fewtok import FewtokWarning, InputError
from fewtok.training import options
from fewtok.training.families import NAMED, family_of
from fewtok.training.ranks import search

TEXTS = [f"{text} cafe\u0301 in  {2000 + n}.\n" for n, text in enumerate(prose(40))]
NEW = f"{prose(1, seed=1)[0]} cafe\u0301 It's  12345\n\n"


@pytest.fixture(autouse=True)
def short_schedule(monkeypatch):
    for name, value in {"_SWEEPS": 4, "_COLD_SWEEPS": 2, "_BATCHES": 16}.items():
        monkeypatch.setattr(search, name, value)


def train(like, **more):
    return fewtok.train(texts=TEXTS, vocab_size=420, like=like, threads=1, max_passes=30, **more)


@pytest.mark.parametrize(
    ("like", "kind"),
    [("llama3", "PreTrainedTokenizerFast"), ("qwen2", "Qwen2Tokenizer"), ("gpt2", "GPT2Tokenizer")],
)
def test_the_familys_class_and_llama_cpp_give_our_ids(like, kind, llama_cpp, tmp_path):
    tok = train(like, output=(folder := tmp_path / "tok"))
    assert tok.looks_up == (like == "llama3")
    assert tok.certificate.tokens == len(tok.encode_batch(TEXTS).values)
    text = NEW + "".join(NAMED[like].specials)
    ids = tok.encode(text, allowed_special="all")
    (folder / "config.json").write_text(json.dumps({"model_type": like.removesuffix("3")}))
    for loader in transformers.AutoTokenizer, getattr(transformers, kind):
        theirs = loader.from_pretrained(folder)
        assert (theirs.encode(text), len(theirs), theirs.eos_token_id) == (ids, 420, tok.eos_id)
    theirs.save_pretrained(folder)
    assert fewtok.verify(folder, texts=TEXTS).tokens == tok.certificate.tokens
    given = unicodedata.normalize("NFC", text) if like == "qwen2" else text
    assert token_ids(llama_cpp, *tok.export(tmp_path / "out", format="gguf"), given) == ids


@pytest.mark.parametrize(
    ("name", "split", "looks_up"),
    [
        ("gpt2", "gpt2:bytelevel", False),
        ("smollm2", "smollm2", False),
        ("qwen2", "qwen2", False),
        ("llama3", "llama3", True),
    ],
)
@pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")
def test_a_folder_gives_its_familys_rules(name, split, looks_up, tmp_path):
    theirs = getattr(families, name)()
    theirs.chat_template = "{{ eos_token }}"
    theirs.save_pretrained(tmp_path)
    family = family_of(tmp_path)
    assert (family.split.name, family.looks_up) == (split, looks_up)
    assert {*theirs.all_special_tokens} <= {*family.specials}
    assert (family.specials.eos, family.specials.chat_template) == (theirs.eos_token, "{{ eos_token }}")


def test_added_tokens_that_are_not_special_are_named(tmp_path):
    (theirs := families.gpt2()).add_tokens(["<think>"])
    theirs.save_pretrained(tmp_path)
    with pytest.warns(FewtokWarning, match="<think>"):
        assert "<think>" not in family_of(tmp_path).specials


def test_flags_add_to_the_familys_specials_and_a_result_is_a_family_too(tmp_path):
    tok = train("nanochat", method="bpe", special=["<|a|>"], pad="<|b|>", output=tmp_path)
    assert [*tok.specials][-3:] == ["<|output_end|>", "<|a|>", "<|b|>"] and tok.specials.bos == "<|bos|>"
    assert family_of(tmp_path) == (tok.split, False, tok.specials)
    assert (*NAMED,) == options.FAMILIES


def test_what_cannot_be_followed_is_refused(tmp_path):
    families.save("gemma", tmp_path)
    with pytest.raises(InputError, match="not a byte-level BPE"):
        train(tmp_path)
    for other in {"split": "words"}, {"phrases": True}, {"no_special": True}:
        with pytest.raises(InputError, match="--like and --"):
            train("qwen2", **other)
