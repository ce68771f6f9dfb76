import pytest
import tokenizers
from small_tokenizers import CHAT, tiny
from transformers import AddedToken, AutoTokenizer

from fewtok.tokenizer import Specials, Tokenizer

SPLITS = ["words", "nanochat", "gpt2", "gpt4", "o200k", "gpt2:marks"]
SEGMENTATIONS = ["fewest", "merges"]
CUSTOM = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,4}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
WITH_GAPS = r"\p{Han}|\d{1,2}+|[a-z]+"
WITH_LOOKBEHIND = r"(?<=a)[a-z]+|[ -~]"


@pytest.fixture(scope="module", params=[*SPLITS, CUSTOM, WITH_GAPS], ids=[*SPLITS, "custom", "gaps"])
def split(request):
    return request.param


@pytest.fixture(scope="module", params=SEGMENTATIONS)
def saved(request, split, texts, merges, tmp_path_factory):
    """A tokenizer's folder, and our ids for `texts`."""
    tok = Tokenizer(split, merges.tokens, merges=merges.pairs if request.param == "merges" else None)
    folder = tmp_path_factory.mktemp("parity")
    tok.save(folder)
    assert all(runtime.works for runtime in tok.runtimes()[:3])
    return folder, tok.encode_batch(texts).tolist()


def test_autotokenizer_gives_our_ids(saved, texts):
    folder, ids = saved
    theirs = AutoTokenizer.from_pretrained(folder)
    assert theirs(texts)["input_ids"] == ids
    assert theirs.batch_decode(ids) == texts


def test_tokenizers_0_gives_our_ids(saved, texts):
    folder, ids = saved
    assert tokenizers.__version__.startswith("0.")
    theirs = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert [encoding.ids for encoding in theirs.encode_batch_fast(texts)] == ids
    assert theirs.decode_batch(ids) == texts


def test_tokenizers_1_gives_our_ids(saved, texts, tokenizers1):
    folder, ids = saved
    assert tokenizers1(folder, texts) == {"ids": ids, "decoded": texts}


@pytest.fixture(scope="module", params=SEGMENTATIONS)
def chat(request, tmp_path_factory):
    tok, folder = tiny(request.param, specials=CHAT), tmp_path_factory.mktemp("chat")
    tok.save(folder)
    return tok, folder


def test_roles_and_reserved_ids_arrive(chat):
    tok, folder = chat
    theirs = AutoTokenizer.from_pretrained(folder)
    assert len(theirs) == tok.vocab_size
    assert (theirs.bos_token_id, theirs.eos_token_id, theirs.pad_token_id) == (
        tok.bos_id,
        tok.eos_id,
        tok.pad_id,
    )
    assert dict(zip(theirs.all_special_tokens, theirs.all_special_ids, strict=True)) == tok.special_ids
    assert theirs.decode([tok.bos_id, 257, tok.vocab_size - 1], skip_special_tokens=True) == "the"


def test_padding(chat):
    tok, folder = chat
    assert dict(AutoTokenizer.from_pretrained(folder)(["the ok", "the"], padding=True)) == {
        "input_ids": [[257, 260], [257, tok.pad_id]],
        "attention_mask": [[1, 1], [1, 0]],
    }


def test_bos_and_eos_are_added_on_request(chat):
    tok, folder = chat
    theirs = AutoTokenizer.from_pretrained(folder, add_bos_token=True, add_eos_token=True)
    assert theirs.encode("the ok") == tok.encode("the ok", add_bos=True, add_eos=True)


def test_the_chat_template(chat):
    tok, folder = chat
    theirs, messages = AutoTokenizer.from_pretrained(folder), [{"role": "user", "content": " the 🦉 "}]
    text = theirs.apply_chat_template(messages, add_generation_prompt=True, tokenize=False)
    assert text == "<s><|user|> the 🦉 </s><|assistant|>"
    ids = theirs.apply_chat_template(messages, add_generation_prompt=True, return_dict=False)
    assert ids == tok.encode(text, allowed_special="all")


def test_a_folder_that_transformers_saves_again_gives_the_same_ids(chat, generated, tmp_path):
    tok, folder = chat
    AutoTokenizer.from_pretrained(folder).save_pretrained(tmp_path)
    assert (
        AutoTokenizer.from_pretrained(tmp_path)(generated)["input_ids"]
        == tok.encode_batch(generated).tolist()
    )


@pytest.mark.parametrize("segmentation", SEGMENTATIONS)
@pytest.mark.parametrize("as_text", [False, True])
def test_odd_specials_encode_and_decode_alike(segmentation, as_text, tmp_path, tokenizers1):
    specials = ["<｜end▁of▁sentence｜>", "<é 世>", "<a>", "<a><b>", "[a b]", "\n<x>\n", '<"\\>']
    tok = tiny(segmentation, specials=Specials.of(specials))
    tok.save(tmp_path)
    texts = [*specials, "".join(specials), " the  ".join(specials), "<a><a><b><b>"]
    ids = tok.encode_batch(texts, allowed_special=() if as_text else "all").tolist()
    theirs = AutoTokenizer.from_pretrained(tmp_path, split_special_tokens=as_text)
    assert theirs(texts)["input_ids"] == ids
    assert theirs.batch_decode(ids) == texts
    assert tokenizers1(tmp_path, texts, as_text) == {"ids": ids, "decoded": texts}


def test_the_end_token_can_pad(tmp_path):
    tiny().save(tmp_path)
    theirs = AutoTokenizer.from_pretrained(tmp_path, pad_token="<|endoftext|>")
    assert theirs(["the ok", "the"], padding=True)["input_ids"] == [[257, 260], [257, 262]]


@pytest.mark.parametrize("segmentation", SEGMENTATIONS)
def test_added_tokens_obey_their_flags_unless_normalized(segmentation, tmp_path):
    tiny(segmentation).save(tmp_path)
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    theirs.add_tokens([AddedToken("zork", single_word=True, lstrip=True, normalized=False), "São Paulo"])
    assert [theirs.encode(text) for text in ("a zork ok", "a\nzork.")] == [[97, 263, 260], [97, 263, 46]]
    assert 263 not in theirs.encode("ézork")
    assert theirs.decode(theirs.encode("in São Paulo")) == "in São Paulo"


def test_no_specials(tmp_path):
    tiny(specials=Specials.of([])).save(tmp_path)
    theirs = AutoTokenizer.from_pretrained(tmp_path)
    assert (len(theirs), theirs.all_special_ids) == (262, [])


@pytest.mark.parametrize("segmentation", SEGMENTATIONS)
def test_long_runs_stay_within_the_engines_limits(segmentation, tmp_path, tokenizers1):
    tok, text = tiny(segmentation), " " * 100_000 + "x" + "世" * 100_000
    tok.save(tmp_path)
    ids = tok.encode(text)
    assert tokenizers.Tokenizer.from_file(str(tmp_path / "tokenizer.json")).encode(text).ids == ids
    assert tokenizers1(tmp_path, [text])["ids"] == [ids]


@pytest.mark.parametrize("segmentation", SEGMENTATIONS)
def test_an_untranslatable_pattern_is_passed_on_and_said_to_be(
    segmentation, generated, tmp_path, tokenizers1
):
    tok, texts = tiny(segmentation, split=WITH_LOOKBEHIND), ["bathe the oak", *generated]
    tok.save(tmp_path)
    ids = tok.encode_batch(texts).tolist()
    assert AutoTokenizer.from_pretrained(tmp_path)(texts)["input_ids"] == ids
    claims = {runtime.name: runtime for runtime in tok.runtimes()}
    assert claims["transformers"].works is None
    assert "'(?<' at position 0" in claims["transformers"].note
    assert ("refused" in tokenizers1(tmp_path, texts)) == (claims["tokenizers 1.0"].works is False)
