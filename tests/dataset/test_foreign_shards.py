"""Other people's tokenizers: their ids, their end tokens, and byte-level BPE on our own encoder."""

import io
import json
import pickle

import numpy as np
import pytest
import sentencepiece
import tokenizers
from compared import utf8_rows
from shard_samples import DOCUMENTS
from small_tokenizers import tiny

import fewtok
from fewtok import FewtokWarning, InputError
from fewtok.corpus import Corpus
from fewtok.dataset.shard_encoder import find_end
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.document_encoder import CompiledBpe, DocumentEncoder
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer


@pytest.fixture(scope="module")
def config():
    """A byte-level BPE in GPT-2's form, with its specials first and its bytes out of order."""
    model = tokenizers.Tokenizer(tokenizers.models.BPE())
    model.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    model.decoder = tokenizers.decoders.ByteLevel()
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=330, initial_alphabet=alphabet, special_tokens=["<s>", "</s>"], show_progress=False
    )
    model.train_from_iterator([*DOCUMENTS, "aéa " * 200], trainer)
    return json.loads(model.to_str())


def opened(config, **changes):
    return HuggingFaceTokenizer("bpe", json.dumps(config | changes))


def same_ids(tokenizing, texts):
    ours, theirs = tokenizing(utf8_rows(texts)), tokenizing.tokenizer.encode_batch(texts)
    return np.array_equal(ours.values, theirs.values) and np.array_equal(ours.offsets, theirs.offsets)


def test_byte_level_bpe_runs_on_our_encoder_with_the_librarys_ids(config, tmp_path):
    tokenizing = pickle.loads(pickle.dumps(DocumentEncoder(opened(config))))
    assert tokenizing.runner == "fewtok"
    assert same_ids(tokenizing, [*DOCUMENTS, "a</s>b"])
    result = fewtok.encode(opened(config), output=tmp_path, texts=["a</s>b", *DOCUMENTS], format="nanogpt")
    assert np.fromfile(result.files[0], "<u2").tolist().count(1) == result.documents
    assert list(fewtok.decode(opened(config), tmp_path)) == ["a</s>b", *DOCUMENTS]


def test_gpt2_gives_the_librarys_ids_on_real_text(hub, data):
    tokenizing = DocumentEncoder(open_tokenizer("openai-community/gpt2"))
    assert (tokenizing.runner, find_end(tokenizing.tokenizer, None)) == ("fewtok", 50256)
    texts = [*DOCUMENTS, "a\U0001e5d0a \U00011f50's 1\U0001ccf01"]  # from Unicode 15 and 16
    for name in ("code", "multilingual"):
        documents = Corpus(data / f"{name}.jsonl.zst").documents()
        texts += [next(documents).text[:1500] for _ in range(40)]
    assert same_ids(tokenizing, texts)


def test_a_character_that_the_library_splits_otherwise_goes_to_the_library(config, monkeypatch):
    from fewtok.split.unicode import shipped_classes

    letters = {*shipped_classes()["L"], (0xD8, ord("é") - 1), (ord("é") + 1, 0xF6)} - {(0xD8, 0xF6)}
    older = shipped_classes() | {"L": tuple(sorted(letters))}
    monkeypatch.setattr("fewtok.split.rule.shipped_classes", lambda: older)
    tokenizing, texts = DocumentEncoder(opened(config)), ["ok", "aéa aéa", "世界"]
    assert tokenizing.runner == "fewtok" and same_ids(tokenizing, texts)
    monkeypatch.setattr(CompiledBpe, "_differing_characters", lambda *_: set())
    assert not same_ids(tokenizing, texts)


@pytest.mark.parametrize(
    "change", ["normalizer", "prefix space", "added word", "merge order", "ignore merges"]
)
def test_anything_unusual_gives_the_librarys_ids(config, change):
    model, word = (
        config["model"],
        config["added_tokens"][0] | {"id": 330, "content": "he o", "special": False},
    )
    changes = {
        "normalizer": {"normalizer": {"type": "Lowercase"}},
        "prefix space": {"pre_tokenizer": config["pre_tokenizer"] | {"add_prefix_space": True}},
        "added word": {"added_tokens": [*config["added_tokens"], word]},
        "merge order": {"model": model | {"merges": model["merges"][::-1]}},
        "ignore merges": {"model": model | {"ignore_merges": True}},
    }
    tokenizing = DocumentEncoder(opened(config, **changes[change]))
    assert tokenizing.runner == ("tokenizers" if change == "normalizer" else "fewtok")
    assert same_ids(tokenizing, DOCUMENTS)


def test_a_special_that_is_also_a_piece_stays_text(tmp_path):
    pieces = [("</s>", 0.0), ("<unk>", 0.0), *((text, -1.0) for text in ["a", "<", "/", "s", ">", "s>"])]
    model = tokenizers.Tokenizer(tokenizers.models.Unigram(pieces, unk_id=1))
    model.decoder = tokenizers.decoders.Fuse()
    model.add_special_tokens(["</s>"])
    theirs, texts = HuggingFaceTokenizer("unigram", model.to_str()), ["a</s>a</s>", "aa", "</s>"]
    assert 0 in theirs.encode_batch(texts).values
    result = fewtok.encode(theirs, output=tmp_path / "out", texts=texts, format="nanogpt")
    assert np.fromfile(result.files[0], "<u2").tolist().count(0) == 3
    assert list(fewtok.decode(theirs, tmp_path / "out")) == texts
    with pytest.warns(FewtokWarning, match="1 unknown token"):
        fewtok.encode(theirs, output=tmp_path / "lossy", texts=["aΩ"], format="nanogpt")


def test_sentencepiece_and_tiktoken_keep_one_end_for_each_document(tmp_path):
    model = io.BytesIO()
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(DOCUMENTS[3:]), model_writer=model, vocab_size=300, hard_vocab_limit=False,
        byte_fallback=True, minloglevel=2, num_threads=1,
    )  # fmt: skip
    (tmp_path / "sp.model").write_bytes(model.getvalue())
    tiny("merges").export(tmp_path / "tiktoken", format="tiktoken")
    texts = ["the </s> ok <|endoftext|>", "ok"]
    for name, end in {"sp.model": 2, "tiktoken": 262}.items():
        result = fewtok.encode(
            tmp_path / name, output=tmp_path / f"{name}-out", texts=texts, format="nanogpt"
        )
        assert (result.end_id, np.fromfile(result.files[0], "<u2").tolist().count(end)) == (end, 2)
        assert list(fewtok.decode(tmp_path / name, tmp_path / f"{name}-out")) == texts


def test_an_unusual_end_is_found_in_the_folder_or_named(config, tmp_path):
    (tmp_path / "tokenizer.json").write_text(json.dumps(config).replace("</s>", "[STOP]"))
    with pytest.raises(InputError, match=r"no token that ends a document.*<s>, \[STOP\]"):
        find_end(open_tokenizer(tmp_path), None)
    assert find_end(open_tokenizer(tmp_path), "<s>") == 0
    (tmp_path / "tokenizer_config.json").write_text('{"eos_token": {"content": "[STOP]"}}')
    assert find_end(open_tokenizer(tmp_path), None) == 1
    for encoding in "utf-8-sig", "utf-16":
        (tmp_path / "tokenizer_config.json").write_text('{"eos_token": "[STOP]"}', encoding)
        assert find_end(open_tokenizer(tmp_path), None) == 1
