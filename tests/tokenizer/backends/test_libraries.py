"""Each kind of tokenizer against its own library."""

import base64
import io
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
import sentencepiece
import tiktoken
import tokenizers
from compared import sentences
from huggingface_hub import hf_hub_download
from small_tokenizers import tiny

from fewtok import compare
from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.split import SplitRule
from fewtok.tokenizer.backends import Kind, open_tokenizer

GPT2 = "openai-community/gpt2"
HUB_NAMES = [
    GPT2,
    "FacebookAI/roberta-base",
    "google-bert/bert-base-uncased",
    "google-t5/t5-small",
    "FacebookAI/xlm-roberta-base",
]
TEXTS = [
    "Hello  wörld\n\tif a != b , stop .",
    "",
    " ",
    "किताबें 世界 🦉 12345",
    "a <|endoftext|> [CLS] b",
    *sentences(20),
]


def ids_of(tokenizer, texts=TEXTS):
    rows = tokenizer.encode_batch(texts)
    return [rows[i].tolist() for i in range(len(rows))]


def spelled(tokenizer, text):
    return tokenizer.vocabulary.tokens.take(tokenizer.encode_batch([text]).values).to_bytes()


def library_ids(path):
    theirs = tokenizers.Tokenizer.from_file(str(path))
    theirs.encode_special_tokens = True
    return [theirs.encode(text, add_special_tokens=False).ids for text in TEXTS]


@pytest.fixture(scope="module")
def gpt2(hub):
    return open_tokenizer(GPT2)


@pytest.fixture(scope="module")
def gpt2_ranks(gpt2):
    tokens = gpt2.vocabulary.tokens.to_bytes()[:-1]
    return b"".join(b"%b %d\n" % (base64.b64encode(token), rank) for rank, token in enumerate(tokens))


@pytest.mark.parametrize("name", HUB_NAMES)
def test_hub_tokenizers_give_their_librarys_ids(hub, name):
    tokenizer = open_tokenizer(name)
    ids = ids_of(tokenizer)
    assert ids == library_ids(hf_hub_download(name, "tokenizer.json"))
    assert Kind.SPECIAL not in tokenizer.vocabulary.kinds[ids[4]]
    assert b"".join(spelled(tokenizer, "the tokenizers")) == b" " * tokenizer.adds_space + b"the tokenizers"
    owl = tokenizer.vocabulary.kinds[ids_of(tokenizer, ["🦉"])[0]]
    assert (Kind.UNKNOWN in owl) == tokenizer.adds_space == (name not in HUB_NAMES[:2])


def test_byte_level_tokens_spell_any_text(gpt2):
    text = "".join(map(chr, range(0x300))) + "世🦉"
    assert b"".join(spelled(gpt2, text)) == text.encode()


@pytest.fixture(scope="module")
def limited(hub, tmp_path_factory):
    """GPT-2 in a folder, saved with truncation, padding and dropout, and with a byte-order mark."""
    theirs = tokenizers.Tokenizer.from_file(hf_hub_download(GPT2, "tokenizer.json"))
    theirs.enable_truncation(4)
    theirs.enable_padding(length=64)
    theirs.model.dropout = 0.5
    folder = tmp_path_factory.mktemp("limited")
    (folder / "tokenizer.json").write_text(theirs.to_str(), "utf-8-sig")
    return folder


def test_saved_limits_are_switched_off(gpt2, limited):
    assert ids_of(open_tokenizer(limited)) == ids_of(gpt2)


def test_tokenizers_1_gives_the_same_results(limited, unavailable):
    packages = list(Path(__file__).parents[3].glob(".venv-tokenizers1/lib/*/site-packages"))
    if not packages:
        unavailable("the environment of tokenizers 1.0 (.venv-tokenizers1) is absent")
    specs = [str(limited), *(hf_hub_download(name, "tokenizer.json") for name in HUB_NAMES[1:4])]
    script = (
        "import json, sys, tokenizers; from fewtok import compare;"
        "texts, specs = json.load(sys.stdin);"
        "print(json.dumps([tokenizers.__version__, compare(texts=texts, tokenizers=specs).to_json()]))"
    )
    environment = os.environ | {"PYTHONPATH": str(packages[0])}
    output = subprocess.check_output(
        [sys.executable, "-c", script], input=json.dumps([TEXTS, specs]), env=environment, text=True
    )
    (version, new), old = json.loads(output), compare(texts=TEXTS, tokenizers=specs)
    assert version.startswith("1.")
    assert (new["passages"], new["overlap"]) == (old.passages, old.overlap)
    for key in ("tokens", "lossless", "vocab_size", "unknown_percent", "dead_tokens"):
        assert [row[key] for row in new["tokenizers"]] == [row[key] for row in old.tokenizers]


def test_a_published_sentencepiece_model(hub):
    path = hf_hub_download("google-t5/t5-small", "spiece.model")
    tokenizer = open_tokenizer(path)
    assert ids_of(tokenizer) == sentencepiece.SentencePieceProcessor(model_file=path).encode(TEXTS)
    assert tokenizer.vocabulary.kinds[:4].tolist() == [
        Kind.SPECIAL,
        Kind.SPECIAL,
        Kind.UNKNOWN,
        Kind.ORDINARY,
    ]
    assert not compare(texts=TEXTS, tokenizers=tokenizer).tokenizers[0]["lossless"]


def test_sentencepiece_with_byte_fallback_is_lossless(tmp_path):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(sentences(200)),
        model_writer=model,
        model_type="bpe",
        vocab_size=320,
        byte_fallback=True,
        normalization_rule_name="identity",
        remove_extra_whitespaces=False,
        minloglevel=2,
    )
    (tmp_path / "tokenizer.model").write_bytes(model.getvalue())
    tokenizer = open_tokenizer(tmp_path)
    assert b"".join(spelled(tokenizer, TEXTS[3])) == b" " + TEXTS[3].encode()
    assert compare(texts=TEXTS, tokenizers=tokenizer).tokenizers[0]["lossless"]
    assert not compare(texts=["a▁b"], tokenizers=tokenizer).tokenizers[0]["lossless"]


def test_a_tiktoken_file_takes_its_split_from_the_user_or_its_name(gpt2, gpt2_ranks, tmp_path):
    for name in ("r50k_base.tiktoken", "tokenizer.model"):
        (tmp_path / name).write_bytes(gpt2_ranks.replace(b"\n", b"\r\n"))
    assert ids_of(open_tokenizer(tmp_path / "r50k_base.tiktoken")) == ids_of(gpt2)
    with pytest.raises(InputError, match=r"#RULE.* gpt2 fits its tokens best"):
        open_tokenizer(tmp_path)
    assert ids_of(open_tokenizer(f"{tmp_path}#gpt2")) == ids_of(gpt2)
    assert spelled(open_tokenizer(f"{tmp_path}/tokenizer.model#nanochat"), "2001") == [b"20", b"01"]


@pytest.mark.parametrize(("token", "rule"), [(".\n", "nanochat"), ("(x", "nanochat"), (" don't", "o200k")])
def test_tokens_suggest_their_split(tmp_path, token, rule):
    tokens = [bytes([byte]) for byte in range(256)] + [token.encode()]
    (tmp_path / "a.tiktoken").write_bytes(
        b"\n".join(b"%b %d" % (base64.b64encode(t), i) for i, t in enumerate(tokens))
    )
    with pytest.raises(InputError, match=f"{rule} fits its tokens best"):
        open_tokenizer(tmp_path / "a.tiktoken")


def test_a_tiktoken_name(monkeypatch):
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"th": 256, b"the": 257}
    arguments = {
        "name": "house_base",
        "pat_str": SplitRule.of("gpt4").pattern,
        "mergeable_ranks": ranks,
        "special_tokens": {"<|endoftext|>": 300},
    }
    monkeypatch.setattr(tiktoken.registry, "ENCODING_CONSTRUCTORS", {"house_base": lambda: arguments})
    monkeypatch.setattr(tiktoken.registry, "ENCODINGS", {})
    expected = tiktoken.Encoding(**arguments).encode_ordinary_batch(TEXTS)
    for spec in ("house_base", "tiktoken:house_base"):
        tokenizer = open_tokenizer(spec)
        assert ids_of(tokenizer) == expected
        assert (tokenizer.vocabulary.size, tokenizer.vocabulary.kinds[299:].tolist()) == (
            259,
            [0, Kind.SPECIAL],
        )


def test_a_real_panic_costs_one_row(gpt2_ranks, tmp_path):
    (tmp_path / "r50k_base.tiktoken").write_bytes(gpt2_ranks)
    with pytest.warns(FewtokWarning, match="tiktoken failed on .*line 2"):
        result = compare(
            texts=["ok", " " * 2_000_000 + "x"], tokenizers=[tmp_path / "r50k_base.tiktoken", tiny()]
        )
    assert [row["tokens"] for row in result.tokenizers] == [None, 2_000_002]


def test_our_folder_and_its_exports_agree(tmp_path):
    ours = tiny("merges")
    ours.save(tmp_path / "ours")
    ours.export(tmp_path / "ranks", format="tiktoken")
    specs = {"fewtok": "ours", "tokenizers": "ours/tokenizer.json", "tiktoken": "ranks"}
    for library, spec in specs.items():
        tokenizer = open_tokenizer(tmp_path / spec)
        assert (tokenizer.library, ids_of(tokenizer)) == (library, [ours.encode(text) for text in TEXTS])
        assert tokenizer.vocabulary.tokens.to_bytes() == [ours.token_bytes(i) for i in range(ours.vocab_size)]
        assert ids_of(tokenizer, []) == []
