"""Vocabularies whose ranks no BPE training gives, in the real programs. Each does as `runtimes` says."""

import functools
import json
import random
import unicodedata

import gigatoken
import numpy as np
import pytest
import regex
import tiktoken
import tokenizers
import transformers
from llama_cpp_programs import token_ids
from small_tokenizers import merges_across_pieces, with_tokens
from tiktoken.load import load_tiktoken_bpe

from fewtok import InputError, Tokenizer
from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer.encoder import merges_by_rank
from fewtok.tokenizer.export.known_splits import KNOWN

END = "<|endoftext|>"
CASES = [("llama3", True), ("qwen2", True), ("words", True), *((split, False) for split in KNOWN)]


@pytest.fixture(scope="module")
def texts(real, generated):
    """Without what the manual says may differ: newer letters, marks and numbers, and `'ſ`."""

    def kept(found):
        return "" if unicodedata.ucd_3_2_0.category(found[0]) == "Cn" else found[0]

    older = (regex.sub(r"[\p{L}\p{M}\p{N}]", kept, text).replace("'ſ", "'") for text in generated[::3])
    return [*(text[:500] for text in real), *older, "year २०२४, ١٢٣٤٥ 1234567½1234 " + "7" * 100]


@pytest.fixture(scope="module")
def build(texts):
    chance, learned = random.Random(0), merges_across_pieces(texts, 1500).tokens.to_bytes()[256:]
    order = sorted(range(len(learned)), key=lambda rank: rank * chance.uniform(0.2, 1.8))
    learned = [learned[rank] for rank in order if chance.random() < 0.9]
    tokens = with_tokens(*learned).tokens
    merges = merges_by_rank(tokens)
    plain = tokens.take(np.flatnonzero(np.pad(merges[:, 0] >= 0, (256, 0), constant_values=True)))
    vocabularies = {True: (tokens, merges), False: (plain, merges_by_rank(plain))}
    assert all((pairs.max(axis=1) > 256 + np.arange(len(pairs))).any() for _, pairs in vocabularies.values())
    return lambda split, looks_up: Tokenizer(
        split, vocabularies[looks_up][0], merges=vocabularies[looks_up][1]
    )


class Case:
    def __init__(self, tok, folder, texts):
        tok.save(folder)
        self.tok, self.folder, self.file = tok, folder, str(folder / "tokenizer.json")
        self.ids = tok.encode_batch(texts).tolist()
        self.claims = {runtime.name: runtime.works for runtime in tok.runtimes()}
        nfc = functools.partial(unicodedata.normalize, "NFC")
        self.normalized = [*map(nfc, texts)] if tok.split.normalizes else texts


@pytest.fixture(scope="module", params=CASES, ids=str)
def case(request, build, texts, tmp_path_factory):
    tok = build(*request.param)
    assert tok.looks_up == request.param[1]
    return Case(tok, tmp_path_factory.mktemp("runtimes"), texts)


def test_transformers(case, texts):
    assert case.claims["transformers"] and case.claims["tokenizers 0.23"]
    theirs = transformers.AutoTokenizer.from_pretrained(case.folder)
    assert theirs(texts)["input_ids"] == case.ids
    assert theirs.batch_decode(case.ids) == case.normalized
    assert tokenizers.__version__.startswith("0.23")


def test_tokenizers_1(case, texts, tokenizers1):
    assert case.claims["tokenizers 1.0"]
    assert tokenizers1(case.folder, texts) == {"ids": case.ids, "decoded": case.normalized}


def test_tiktoken(case, tmp_path, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    assert case.claims["tiktoken"]
    ranks, arguments = case.tok.export(tmp_path, format="tiktoken")
    theirs = tiktoken.Encoding(
        mergeable_ranks=load_tiktoken_bpe(str(ranks)), **json.loads(arguments.read_bytes())
    )
    assert [*map(theirs.encode, case.normalized)] == case.ids


def test_gigatoken(case, texts):
    if case.claims["gigatoken"]:
        theirs = gigatoken.Tokenizer(case.file)
        assert [theirs.encode(text).tolist() for text in texts] == case.ids
    else:
        with pytest.raises(Exception, match="pre_tokenizer"):
            gigatoken.Tokenizer(case.file)


def test_llama_cpp(case, llama_cpp, tmp_path):
    if case.claims["llama.cpp"]:
        (file,) = case.tok.export(tmp_path / "vocabulary.gguf", format="gguf")
        expected = [id for row in case.ids for id in (*row, case.tok.eos_id)]
        assert token_ids(llama_cpp, file, END.join([*case.normalized, ""])) == expected
    else:
        with pytest.raises(InputError, match=r"llama\.cpp cannot run .* train with --"):
            case.tok.export(tmp_path / "vocabulary.gguf", format="gguf")
        assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("split", [split for split, known in KNOWN.items() if known.tokenizer_class])
def test_a_familys_own_class_gives_our_ids_or_refuses(split, build, texts, tmp_path):
    kind, config = getattr(transformers, KNOWN[split].tokenizer_class), transformers.PreTrainedConfig()
    plain = Case(build(split, False), tmp_path / "plain", texts)
    for config.model_type in KNOWN[split].model_types:
        theirs = transformers.AutoTokenizer.from_pretrained(plain.folder, config=config)
        assert (type(theirs), len(theirs)) == (kind, plain.tok.vocab_size)
    assert theirs(texts)["input_ids"] == plain.ids
    build(split, True).save(tmp_path / "lookup")
    with pytest.raises(AttributeError, match="conflicts"):
        kind.from_pretrained(tmp_path / "lookup")


def test_a_normalizing_rule_serves_fewest_tokens_too(build, texts, tokenizers1, tmp_path):
    case = Case(Tokenizer("qwen2", build("qwen2", True).tokens), tmp_path, texts)
    assert case.normalized != texts and [*map(case.tok.encode, texts)] == case.ids
    assert [row.ids for row in tokenizers.Tokenizer.from_file(case.file).encode_batch_fast(texts)] == case.ids
    assert tokenizers1(tmp_path, texts) == {"ids": case.ids, "decoded": case.normalized}


def test_merges_that_tiktoken_would_go_beyond_are_not_exported(tmp_path):
    tok = with_tokens("ab", "bc", "abc", merges=np.array([[97, 98], [98, 99], [97, 257]]))
    ranks = {token: id for id, token in enumerate(tok.spellings)}
    theirs = tiktoken.Encoding("", pat_str=".+", mergeable_ranks=ranks, special_tokens={})
    assert (tok.encode("abc"), theirs.encode("abc")) == ([256, 99], [258])
    assert tok.runtimes()[3][:2] == ("tiktoken", False)
    with pytest.raises(InputError, match="leave apart"):
        tok.export(tmp_path, format="tiktoken")


def test_specials_among_the_tokens_keep_their_ids(llama_cpp, tmp_path):
    tokens = Ragged.of_bytes([b"the", b"", *(bytes([255 - byte]) for byte in range(256)), b"th", b" owl"])
    case = Case(Tokenizer("llama3", tokens, merges=merges_by_rank(tokens)), tmp_path / "tok", [])
    text = f"then owl{END}"
    assert case.tok.encode(text, allowed_special="all") == (ids := [0, 147, 259, 1])
    assert tokenizers.Tokenizer.from_file(case.file).encode(text).ids == ids
    assert token_ids(llama_cpp, *case.tok.export(tmp_path / "out", format="gguf"), text) == ids
