"""`extend` and `shrink` on each family's files, with the results run by its own class and library."""

import json
import pickle
import random

import families
import pytest
import sentencepiece
import tiktoken.load
import tokenizers
from prose import prose, telugu, write_texts
from small_tokenizers import tiny
from split_twins import CHARACTERS
from transformers import AutoTokenizer

import fewtok
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.document_encoder import DocumentEncoder
from fewtok.tokenizer.backends.pretrained import as_tokenizer
from fewtok.training.resize.drift import sample_words

NEW = [f"{text} zorblat" for text in telugu(12)]
ZORBLAT = {"texts": ["zorblat quenya zorblat"] * 20, "add": 2, "unconstrained": True}
_CHANCE = random.Random(0)
ODD = ["".join(_CHANCE.choices([*CHARACTERS, "\4", "▁", "<think>", "<s>", "\n\n"], k=12)) for _ in range(80)]
OLD = [*prose(8), " the  fox\n\n   2025 cafe\u0301", *ODD]

each_family = pytest.mark.parametrize("family", [*families.BYTE_LEVEL, *families.SENTENCEPIECE])


@pytest.fixture(autouse=True)
def short_runs(monkeypatch):
    for name, value in {"_SWEEPS": 4, "_COLD_SWEEPS": 2, "_BATCHES": 16}.items():
        monkeypatch.setattr(f"fewtok.training.ranks.search.{name}", value)
    monkeypatch.setattr("fewtok.training.resize.base.sample_words", lambda: [*map(str.encode, prose(3))])


def read(folder, name="tokenizer.json"):
    return json.loads((folder / name).read_bytes())


def assert_runs_everywhere(folder, texts):
    """fewtok's compiled encoder, `tokenizers`, and `sentencepiece` if the folder has its file."""
    opened, ours = open_tokenizer(folder), fewtok.load(folder)
    assert ours.encoder.runner == "fewtok"
    assert ours.encode_batch(texts).tolist() == opened.encode_batch(texts).tolist()
    library = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    ids = [each.ids for each in library.encode_batch(texts, add_special_tokens=False)]
    assert ours.encode_batch(texts, allowed_special="all").tolist() == ids
    if (folder / "tokenizer.model").exists():
        plain = [text for text in texts if text[0] not in " ▁" and "<s>" not in text]
        model = sentencepiece.SentencePieceProcessor(str(folder / "tokenizer.model"))
        assert model.encode(plain) == ours.encode_batch(plain).tolist()


@each_family
def test_extending_appends_and_changes_nothing_else(family, tmp_path):
    base, out = families.save(family, tmp_path / "base"), tmp_path / "out"
    result = fewtok.extend(base, texts=NEW, add=60, special="<|tool|>", output=out, threads=1)
    old, new = AutoTokenizer.from_pretrained(base), AutoTokenizer.from_pretrained(out)
    size = len(old)
    assert (type(new), len(new), new.special_tokens_map) == (type(old), size + 60, old.special_tokens_map)
    assert new.convert_ids_to_tokens(range(size)) == old.convert_ids_to_tokens(range(size))
    assert (new.encode("<|tool|>")[-1 - (family == "roberta")], "<|tool|>" in new.all_special_tokens) == (
        size + 59,
        True,
    )
    before, after = read(base), read(out)
    assert {key for key in before if before[key] != after[key]} == {"model", "added_tokens"}
    assert after["model"]["merges"][: len(before["model"]["merges"])] == before["model"]["merges"]

    for text in [*OLD, *NEW]:
        ids = new.encode(text)
        assert [part for id in ids for part in result.old_ids[id].tolist()] == old.encode(text)
        assert new.decode(ids) == old.decode(old.encode(text))
    assert 2 * len(new.encode(NEW[0])) < len(old.encode(NEW[0]))
    assert_runs_everywhere(out, [*OLD, *NEW])
    assert fewtok.verify(out, texts=NEW).tokens == len(open_tokenizer(out).encode_batch(NEW).values) - (
        sum(text.count("\n") for text in NEW) if family == "gemma" else 0
    )


@each_family
def test_shrinking_cuts_text_as_before_where_its_tokens_stay(family, tmp_path):
    base, out, texts = families.save(family, tmp_path / "base"), tmp_path / "out", prose(10)
    old = AutoTokenizer.from_pretrained(base)
    result = fewtok.shrink(base, texts=texts, vocab_size=len(old) - 40, output=out, threads=1)
    new, kept = AutoTokenizer.from_pretrained(out), result.old_ids.values.tolist()
    assert (type(new), len(new), new.special_tokens_map) == (type(old), len(old) - 40, old.special_tokens_map)
    assert new.convert_ids_to_tokens(range(len(new))) == old.convert_ids_to_tokens(kept)
    same = [text for text in [*OLD, *" ".join(OLD).split()] if set(old.encode(text)) <= set(kept)]
    assert len(same) > 50
    assert [[kept[id] for id in new.encode(text)] for text in same] == [*map(old.encode, same)]
    assert [new.decode(new.encode(text)) for text in OLD] == [old.decode(old.encode(text)) for text in OLD]
    assert_runs_everywhere(out, OLD)
    assert fewtok.verify(out, texts=texts).tokens == result.certificate.tokens


@pytest.mark.parametrize("family", ["smollm2", "qwen2", "prefix space"])
def test_keeping_marks_changes_no_text_without_them(family, tmp_path):
    base, out = tmp_path / "base", tmp_path / "out"
    (families.gpt2(add_prefix_space=True) if " " in family else getattr(families, family)()).save_pretrained(
        base
    )
    with pytest.warns(fewtok.FewtokWarning, match="--split marks"):
        cut = fewtok.extend(base, texts=telugu(12), add=150, threads=1)
    whole = fewtok.extend(base, texts=telugu(12), add=150, split="gpt2:marks", output=out, threads=1)
    assert whole.certificate.tokens < cut.certificate.tokens
    old, new = AutoTokenizer.from_pretrained(base), AutoTokenizer.from_pretrained(out)
    texts = [text for text in OLD if text.isascii()] + ["12345 +  678 =\n\n9 ❤️"]
    assert (new(texts), new.special_tokens_map) == (old(texts), old.special_tokens_map)
    assert_runs_everywhere(out, [*OLD, *NEW])


def test_settings_templates_and_added_tokens_stay(tmp_path):
    templates = {
        name: name[0].upper() + " {{ messages[0].content }}" for name in ("default", "tool_use", "rag")
    }
    old = families.gpt2(
        model_max_length=777, padding_side="left", truncation_side="left", chat_template=templates
    )
    old.add_tokens(["<think>", "</think>"])
    old.save_pretrained(tmp_path / "base")
    old.backend_tokenizer.model.save(str(tmp_path / "base"))
    fewtok.extend(tmp_path / "base", output=tmp_path / "out", **ZORBLAT)
    new = AutoTokenizer.from_pretrained(tmp_path / "out")
    assert (new.model_max_length, new.padding_side, new.truncation_side) == (777, "left", "left")
    assert new.chat_template == templates
    assert (
        new.decode(ids := new.encode("<think>hm</think>yes"), skip_special_tokens=True)
        == "<think>hm</think>yes"
    )
    assert ids == old.encode("<think>hm</think>yes")
    (tmp_path / "out/tokenizer.json").unlink()  # which leaves vocab.json and merges.txt
    assert AutoTokenizer.from_pretrained(tmp_path / "out").encode(" zorblat") == new.encode(" zorblat")


def test_a_sentencepiece_base_gets_the_letters_that_it_lacks(tmp_path, monkeypatch):
    monkeypatch.undo()  # the built-in English has those letters too
    names = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "▁a"]
    model = tokenizers.models.BPE(
        {name: id for id, name in enumerate(names)}, [("▁", "a")], byte_fallback=True
    )
    old = tokenizers.Tokenizer(model)
    old.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    old.save(str(tmp_path / "tokenizer.json"))
    new = fewtok.extend(tmp_path / "tokenizer.json", **ZORBLAT).tokenizer
    assert new.backend.native.id_to_token(261) == "▁a"
    assert len(new.encode(ZORBLAT["texts"][0])) < len(old.encode(ZORBLAT["texts"][0]))


def test_a_sentencepiece_model_or_a_tiktoken_file_alone_is_extended_in_its_own_format(tmp_path):
    (tmp_path / "a.model").write_bytes(families.sentencepiece_model("llama2"))
    ours = fewtok.extend(
        tmp_path / "a.model", texts=NEW, add=50, require=" zorblat", output=tmp_path / "a"
    ).tokenizer
    theirs = sentencepiece.SentencePieceProcessor(str(tmp_path / "a/tokenizer.model"))
    assert (ours.encoder.runner, ours.encode_batch(OLD + NEW).tolist()) == (
        "fewtok",
        theirs.encode(OLD + NEW),
    )
    assert (theirs.encode("zorblat", out_type=str), ours.decode(ours.encode(NEW[0]))) == (
        ["▁zorblat"],
        NEW[0],
    )
    assert fewtok.verify(tmp_path / "a", texts=NEW).tokens == sum(map(len, theirs.encode(NEW)))

    tiny("merges").export(tmp_path / "ranks", format="tiktoken")
    fewtok.extend(f"{tmp_path}/ranks/ranks.tiktoken#words", texts=NEW, add=50, output=tmp_path / "b")
    ranks = tiktoken.load.load_tiktoken_bpe(str(tmp_path / "b/ranks.tiktoken"))
    theirs = tiktoken.Encoding(mergeable_ranks=ranks, **read(tmp_path / "b", "encoding.json"))
    assert (theirs.n_vocab, theirs.encode("the ok")) == (312, tiny("merges").encode("the ok"))
    assert fewtok.verify(tmp_path / "b", texts=NEW).tokens == sum(map(len, theirs.encode_batch(NEW)))


def test_the_result_serves_the_other_commands_and_can_be_replaced(cli, tmp_path):
    base, out = families.save("smollm2", tmp_path / "base"), tmp_path / "out"
    less = fewtok.shrink(base, texts=prose(5), vocab_size=300, output=out)
    more = fewtok.extend(less.tokenizer, output=out, overwrite=True, **ZORBLAT).tokenizer
    assert pickle.loads(pickle.dumps(more)).encode(" zorblat") == fewtok.load(out).encode(" zorblat")
    assert fewtok.encode(out, texts=NEW, output=tmp_path / "shards", format="nanogpt").end_id == 0
    assert json.loads(cli("inspect", out, " zorblat", "--json").stdout)["ids"] == more.encode(" zorblat")
    assert DocumentEncoder(open_tokenizer(more)).runner == "fewtok"

    (out / "tokenizer.json").write_text(json.dumps(read(out) | {"normalizer": {"type": "NFC"}}))
    with pytest.raises(fewtok.CheckFailed, match="have changed"):
        fewtok.verify(out, texts=ZORBLAT["texts"])


def test_inspect_opens_a_tokenizer_of_any_kind(cli, tmp_path):
    vocab = {"[UNK]": 0, "owl": 1, "##s": 2}
    wordpiece = tokenizers.Tokenizer(tokenizers.models.WordPiece(vocab, unk_token="[UNK]"))
    wordpiece.save(str(file := tmp_path / "tokenizer.json"))
    assert [each["text"] for each in fewtok.inspect(file, "owls").text["cut"]] == [" owl", "s"]
    assert fewtok.inspect(file, search="ow").lists["search"][0]["id"] == 1
    assert fewtok.inspect(file).overview["segmentation"] == "wordpiece"
    assert cli("inspect", file, "--longest", "2").exit_code == 0
    with pytest.raises(fewtok.InputError, match=r"Cannot build on .* wordpiece, and not BPE"):
        fewtok.extend(file, **ZORBLAT)


def test_the_search_spares_ordinary_text_and_obeys_the_constraints(tmp_path):
    base, ordinary = families.save("llama3", tmp_path / "base"), tmp_path / "ordinary.jsonl"
    write_texts(ordinary, [f"{text} quenya" for text in prose(5)])
    texts = [*(f"{text} quenya" for text in telugu(30)), "hunter2 xyzzy " * 50]
    options = {
        "texts": texts,
        "add": 80,
        "ordinary": ordinary,
        "forbid_pattern": "క",
        "whole_characters": True,
    }
    ours, bpe = (fewtok.extend(base, continued_bpe=flag, threads=1, **options) for flag in (False, True))
    assert ours.recut.recut_bytes == 0 < bpe.recut.recut_bytes
    free = fewtok.extend(base, max_recut=100, threads=1, **options)
    assert free.certificate.lower_bound <= free.certificate.tokens < bpe.certificate.tokens
    new = [ours.tokenizer.token_bytes(id) for id in range(ours.base_size, ours.tokenizer.vocab_size)]
    assert len(new) == 80
    assert not [token for token in new if "క".encode() in token or b"zz" in token or 0x80 <= token[0] < 0xC0]


def test_the_built_in_english_bars_its_words_but_not_the_code_that_it_quotes(tmp_path, monkeypatch):
    monkeypatch.setattr("fewtok.training.resize.base.sample_words", sample_words)
    base, texts = families.save("gpt2", tmp_path / "base"), ["__ object __ object"] * 20
    old, new = as_tokenizer(base), fewtok.extend(base, texts=texts, add=1, unconstrained=True).tokenizer
    assert (len(old.encode("__")), len(new.encode("__"))) == (2, 1)
    assert new.encode(" object") == old.encode(" object")
