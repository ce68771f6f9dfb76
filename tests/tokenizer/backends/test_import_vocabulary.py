"""Hugging Face and tiktoken vocabularies taken over with every id in place."""

import json
import random

import pytest
from small_tokenizers import tiny
from split_twins import CHARACTERS

import fewtok
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.import_vocabulary import import_vocabulary

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
FLAGS = {"single_word": False, "lstrip": False, "rstrip": False, "normalized": False}
LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n]*"
    r"|\s*[\r\n]+|\s+(?!\S)|\s+"
)


def then_bytes(*stages, use_regex=False):
    return {"type": "Sequence", "pretokenizers": [*stages, BYTE_LEVEL | {"use_regex": use_regex}]}


def split(pattern, behavior="Isolated"):
    return {"type": "Split", "pattern": {"Regex": pattern}, "behavior": behavior, "invert": False}


@pytest.fixture
def written(tmp_path):
    """Writes a BPE with a special first, the bytes backwards but for 00, a hole, and three added tokens."""

    def write(model=(), **changes):
        names = ["<s>", *BYTE_CHARACTERS[:0:-1], "ok", "ĠĠ"]
        vocab = {name: id for id, name in enumerate(names)} | {"": 258}
        added = {"<s>": 0, "  ": 259, "<think>": 260, "</s>": 261}
        config = {
            "version": "1.0",
            "added_tokens": [
                {"id": id, "content": text, "special": "s>" in text, **FLAGS} for text, id in added.items()
            ],
            "pre_tokenizer": BYTE_LEVEL,
            "decoder": BYTE_LEVEL,
            "model": {"type": "BPE", "vocab": vocab, "merges": [["o", "k"], ["Ġ", "Ġ"]], **dict(model)},
        }
        (tmp_path / "tokenizer.json").write_text(json.dumps(config | changes))
        return tmp_path

    return write


def test_every_id_keeps_its_text(written):
    folder = written()
    settings = {"eos_token": {"content": "</s>"}, "bos_token": None, "chat_template": "{{ eos_token }}"}
    (folder / "tokenizer_config.json").write_text(json.dumps(settings))
    theirs = open_tokenizer(folder)
    result = fewtok.extend(theirs, texts=["a\0\0 owl"] * 3 + ["\0\0"], add=3, recut=True)
    ours = result.tokenizer
    for id in {*range(262)} - {258}:
        assert ours.decode([id]) == theirs.native.decode([id], skip_special_tokens=False)
    assert ours.special_ids == {"<s>": 0, "<|reserved_0|>": 258, "<think>": 260, "</s>": 261}
    assert (ours.specials.roles, ours.specials.chat_template) == ({"eos": "</s>"}, "{{ eos_token }}")
    assert ours.encode("ok  ") == theirs.encode_batch(["ok  "]).values.tolist() == [256, 259]

    mapped = {ours.token_bytes(id): theirs.decode(result.old_ids[id]) for id in range(262, ours.vocab_size)}
    assert mapped == {b"\0": "", b"\0\0": "", b" owl": " owl"}
    assert all(any(part in note for note in result.notes) for part in ("<think>", "unused", "1 of the 256"))
    with pytest.raises(fewtok.InputError, match="the bytes that the base lacks take 1"):
        fewtok.extend(theirs, texts=["owl"], add=1, recut=True)

    less = fewtok.shrink(theirs, texts=["ok"], vocab_size=261, recut=True)
    assert (less.tokenizer.vocab_size, less.old_ids[260].tolist(), less.tokenizer.eos_id) == (261, [], 259)


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        BYTE_LEVEL,
        then_bytes(split(LLAMA_3)),
        then_bytes({"type": "Digits", "individual_digits": True}, use_regex=True),
        then_bytes({"type": "Digits", "individual_digits": False}, use_regex=True),
    ],
)
def test_the_split_is_carried_over(written, pre_tokenizer):
    theirs, chance = open_tokenizer(written(pre_tokenizer=pre_tokenizer)), random.Random(0)
    rule = import_vocabulary(theirs).tokenizer.split
    for text in ("".join(chance.choices(CHARACTERS, k=30)).replace("\x1c", "") for _ in range(200)):
        spans = theirs.native.pre_tokenizer.pre_tokenize_str(text)
        assert rule.pieces(text.encode()) == [text[slice(*span)].encode() for _, span in spans]


@pytest.mark.parametrize(
    "pre_tokenizer",
    [
        then_bytes(),
        then_bytes(split(r"\p{N}{1,3}+|\D+")),
        then_bytes(split(" ", "MergedWithNext")),
        then_bytes(split(r"\d"), split(r"\s")),
    ],
)
def test_a_split_that_cannot_be_carried_over_must_be_chosen(written, pre_tokenizer):
    theirs = open_tokenizer(written(pre_tokenizer=pre_tokenizer))
    with pytest.raises(fewtok.InputError, match=r"cannot be carried over: .*--split"):
        import_vocabulary(theirs)
    assert import_vocabulary(theirs, "gpt4").tokenizer.split.name == "gpt4"


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"normalizer": {"type": "Lowercase"}}, r"rewrites text .*Lowercase"),
        ({"pre_tokenizer": {"type": "Whitespace"}, "decoder": None}, "characters, not bytes"),
        ({"model": {"end_of_word_suffix": "</w>"}}, "edges of words"),
    ],
)
def test_tokens_that_are_not_plain_bytes_are_refused(written, changes, message):
    with pytest.raises(fewtok.InputError, match=f"Cannot build on .*{message}"):
        import_vocabulary(open_tokenizer(written(**changes)))


def test_what_is_left_out_is_noted_and_measured(written, tmp_path):
    folder = written(normalizer={"type": "NFC"}, pre_tokenizer=BYTE_LEVEL | {"add_prefix_space": True})
    (tmp_path / "ordinary.jsonl").write_text(
        '{"text": "ok owl"}\n{"text": "e\\u0301 e\\u0301"}\n{"text": "ok"}\n'
    )
    result = fewtok.extend(folder, texts=["a owl"], add=2, recut=True, ordinary=tmp_path / "ordinary.jsonl")
    assert ["NFC" in result.notes[0], "space before" in result.notes[1]] == [True, True]
    assert (result.recut.left_out, result.recut.bytes, result.recut.recut_bytes) == (1, 8, 4)


def test_our_exports_are_bases_too(tmp_path):
    tiny("merges").export(tmp_path / "ranks", format="tiktoken")
    tiny().export(tmp_path / "hub")
    with pytest.raises(fewtok.InputError, match="fewtok export"):
        import_vocabulary(open_tokenizer(tmp_path / "hub"))
    for name in "ranks", "hub":
        ours = import_vocabulary(open_tokenizer(tmp_path / name), "words").tokenizer
        assert ours.encode("the ok", add_eos=True) == tiny().encode("the ok", add_eos=True)
