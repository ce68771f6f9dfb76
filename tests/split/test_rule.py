import json
import pickle
from importlib import metadata, resources

import numpy as np
import pytest
from split_twins import NAMES, awkward_documents
from tiktoken_ext import openai_public

from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.split.unicode import installed_classes, kind_table, shipped_classes


def test_the_default_keeps_marks_with_their_letters():
    word = "किताबें".encode()
    assert SplitRule.of(None).pieces(word) == [word]
    assert len(SplitRule.of("nanochat").pieces(word)) > 1


@pytest.mark.parametrize(("name", "encoding"), [("gpt4", "cl100k_base"), ("o200k", "o200k_base")])
def test_patterns_are_tiktokens(name, encoding, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda *_, **__: {})
    assert SplitRule.of(getattr(openai_public, encoding)()["pat_str"]) == SplitRule.of(name)


@pytest.mark.parametrize(
    ("rule", "message"),
    [
        ("gtp2", "Did you mean gpt2"),
        ("GPT-4", "gpt4"),
        ("", "no split rule"),
        ("(a", "not a regular"),
        ("(?r)a", "backwards"),
    ],
)
def test_mistakes_are_refused(rule, message):
    with pytest.raises(InputError, match=message):
        SplitRule.of(rule)


def test_a_custom_pattern_keeps_its_gaps():
    rule = SplitRule.of(r"(\d)+")
    assert rule.name is None
    assert rule.pieces("é12, 3".encode() + b"\xff") == ["é".encode(), b"12", b", ", b"3", b"\xff"]


@pytest.mark.parametrize("pattern", [r"\w*", r"(?=a)", r"\p{L}\K.", r"[^\n]+"])
def test_any_pattern_tiles_any_bytes(pattern):
    for document in awkward_documents(200):
        pieces = SplitRule.of(pattern).pieces(document)
        assert b"".join(pieces) == document
        assert all(pieces)


@pytest.mark.parametrize("name", [*NAMES, r"\S+"])
def test_json_and_pickle(name):
    rule = SplitRule.of(name)
    for copy in (
        SplitRule.from_json(json.loads(json.dumps(rule.to_json()))),
        pickle.loads(pickle.dumps(rule)),
    ):
        assert copy == rule
        assert hash(copy) == hash(rule)


def test_a_saved_custom_rule_stays_custom_when_its_pattern_gets_a_name():
    saved = {"name": None, "pattern": SplitRule.of("llama3").pattern, "classes": {}}
    assert SplitRule.from_json(saved).to_json() == saved


def test_saved_classes_outrank_the_shipped_ones():
    saved = SplitRule.of("gpt2").to_json()
    saved["classes"]["L"] = "41-5A 61-7A"
    older = SplitRule.from_json(saved)
    assert older != SplitRule.of("gpt2")
    assert older.pieces("née".encode()) == [b"n", "é".encode(), b"e"]


@pytest.mark.parametrize(
    "change",
    [{"name": "gpt4"}, {"name": None}, {"pattern": 3}, {"pattern": "gpt2"}, {"classes": []}, {"classes": {}}]
    + [
        {"classes": {"L": ranges, "N": "30-39", "whitespace": "9-D 20"}}
        for ranges in ("61-7A", "61-7A 41-5A", "41-5A 61-7A 110000", "zz", [[65, 90]])
    ],
)
def test_a_damaged_rule_is_refused(change):
    with pytest.raises(InputError, match="saved split rule"):
        SplitRule.from_json(SplitRule.of("gpt2").to_json() | change)


@pytest.mark.parametrize("offsets", [[0, 9], [1, 3], [0, 3, 2, 3]])
def test_bad_offsets_never_reach_the_scanner(offsets):
    with pytest.raises(InputError, match="offsets"):
        SplitRule.of("words").cut(Ragged(np.zeros(3, np.uint8), np.array(offsets)))


def test_shipped_classes_are_those_of_regex():
    shipped, installed = shipped_classes(), installed_classes()
    source = json.loads(resources.files("fewtok.split").joinpath("unicode.json").read_bytes())["regex"]
    if source == metadata.version("regex"):
        assert shipped == installed
    # Another version knows more or fewer characters, but Unicode seldom moves one that it has.
    kinds = {name: 1 << bit for bit, name in enumerate(("L", "M", "N", "whitespace"))}
    ours, theirs = kind_table(shipped, kinds), kind_table(installed, kinds)
    both = np.isin(ours, list(kinds.values())) & np.isin(theirs, list(kinds.values()))
    assert both.sum() > 130_000
    assert (ours != theirs)[both].sum() < 20
