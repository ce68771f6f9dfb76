"""Published tokenizers against their own library, in both of its versions."""

import json
import os
import subprocess
import sys
from collections import Counter
from itertools import islice
from pathlib import Path

import certified as c
import pytest
import tokenizers
from huggingface_hub import hf_hub_download
from tokenizers import pre_tokenizers as pre

import fewtok
from fewtok.corpus import Corpus
from fewtok.split import SplitRule
from fewtok.tokenizer.backends import open_tokenizer

LOSSY = ["changed", "unknown", "characters"]
PUBLISHED = {
    "openai-community/gpt2": (50_000, []),
    "FacebookAI/roberta-base": (50_004, []),
    "google-bert/bert-base-uncased": (28_523, [*LOSSY, "two_spellings"]),
    "google-t5/t5-small": (31_855, LOSSY),
    "FacebookAI/xlm-roberta-base": (None, LOSSY),
}
TEXTS = ["Hello  wörld\n\tif a != b , stop .", " ", "किताबें 世界 12345 ﬁne", "an \U0001d11e\U00013000 owl"]


@pytest.fixture(scope="module")
def texts(data):
    names = ("english", "code", "multilingual")
    documents = (d for name in names for d in islice(Corpus(data / f"{name}.jsonl.zst").documents(), 10))
    return TEXTS + [document.text[:1500] for document in documents]


@pytest.mark.parametrize("name", PUBLISHED)
def test_a_true_account(hub, texts, name):
    theirs = tokenizers.Tokenizer.from_file(hf_hub_download(name, "tokenizer.json"))
    opened = open_tokenizer(name)
    found, (slots, conditions) = fewtok.certify(opened, texts=texts), PUBLISHED[name]
    assert found.tokens == c.library_count(theirs, texts)
    assert [key for key, _ in found.conditions] == conditions
    assert slots in (None, found.certificate.prices.slots)

    # So few pieces fit the vocabulary whole. Unknown tokens, and pieces past the longest token, add to that.
    plain = [
        text for text in texts if not {"<unk>", "[UNK]"} & {*map(theirs.id_to_token, theirs.encode(text).ids)}
    ]
    found, pieces = fewtok.certify(opened, texts=plain), Counter(c.library_pieces(theirs, plain))
    longest = found.certificate.prices.max_length
    assert found.lower_bound == sum(count * -(-len(piece) // longest) for piece, count in pieces.items())
    assert found.small_corpus


@pytest.fixture(scope="module")
def certify_with_1(unavailable):
    """Runs jobs of a tokenizer and texts under `tokenizers` 1.0."""
    packages = list(Path(__file__).parents[2].glob(".venv-tokenizers1/lib/*/site-packages"))
    if not packages:
        unavailable("the environment of tokenizers 1.0 (.venv-tokenizers1) is absent")
    script = (
        "import json, sys, tokenizers, fewtok; assert tokenizers.__version__.startswith('1.');"
        "found = [fewtok.certify(spec, texts=texts, time_limit=0) for spec, texts in json.load(sys.stdin)];"
        "rows = [f.to_json() | {'pieces': f.reason or f.certificate.counts_sha256} for f in found];"
        "print(json.dumps(rows))"
    )
    environment = os.environ | {"PYTHONPATH": str(packages[0])}

    def run(*jobs):
        arguments, given = [sys.executable, "-c", script], json.dumps(jobs, default=str)
        return json.loads(subprocess.check_output(arguments, input=given, env=environment, text=True))

    return run


def split_by(pattern):
    return c.byte_level(c.split_then_bytes(pre.Split(tokenizers.Regex(pattern), "isolated")))


def test_tokenizers_1_finds_the_same_pieces(hub, texts, tmp_path, certify_with_1):
    with_added = split_by(SplitRule.of("nanochat").pattern)
    with_added.add_tokens(["e a", "   "])
    digits = pre.Sequence([pre.Digits(individual_digits=True), pre.ByteLevel(add_prefix_space=False)])
    spaced = pre.ByteLevel(add_prefix_space=True)
    made = [with_added, c.byte_level(digits), c.byte_level(spaced), c.byte_fallback(), c.unigram()]
    specs = [*list(PUBLISHED)[1:4], *(c.saved(t, tmp_path, f"{i}.json") for i, t in enumerate(made))]
    new = certify_with_1(*((spec, texts) for spec in specs))
    old = [fewtok.certify(spec, texts=texts, time_limit=0) for spec in specs]
    assert [(f["tokens"], f["pieces"]) for f in new] == [(f.tokens, f.certificate.counts_sha256) for f in old]


def test_tokenizers_1_where_its_pieces_cannot_be_found(tmp_path, certify_with_1):
    """`\\h` is a hexadecimal digit to the library, and horizontal space to `regex`."""
    otherwise, bare = c.saved(split_by(r"\h|\s+"), tmp_path), c.saved(c.bare_characters(), tmp_path, "b.json")
    few, many, hidden = certify_with_1(
        (otherwise, ["xyz"] * 30 + ["xab y"]), (otherwise, ["xab y"] * 3), (bare, ["ab ca"])
    )
    assert list(few["conditions"]) == ["uncut"]
    assert few["pieces"] == fewtok.Counts.from_mapping({b"xyz": 30, b"xab y": 1}).digest()
    assert (many["lower_bound"], hidden["lower_bound"], hidden["tokens"]) == (None, None, 2)
    assert "install tokenizers 0.23" in hidden["reason"] == many["reason"]
