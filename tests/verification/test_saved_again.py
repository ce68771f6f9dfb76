"""The certificate from training, for a tokenizer that `save_pretrained` wrote again."""

import json
import shutil

import pytest
from prose import prose
from transformers import AutoTokenizer

import fewtok
from fewtok.certificate import FILE_NAME
from fewtok.runtime.errors import CheckFailed

TEXTS = [*prose(6), "a <|endoftext|> 🦉\r\n12345"]


@pytest.fixture(scope="module", params=["convex", "bpe"])
def folders(request, tmp_path_factory):
    ours, theirs = (tmp_path_factory.mktemp(name) for name in ("ours", "theirs"))
    fewtok.train(texts=TEXTS, vocab_size=290, method=request.param, certify=True, threads=1).save(ours)
    AutoTokenizer.from_pretrained(ours).save_pretrained(theirs)
    return ours, theirs


def test_in_a_new_folder_or_over_the_old_one(folders, tmp_path):
    ours, theirs = folders
    trained = fewtok.load(ours).certificate.summary()
    assert fewtok.verify(theirs, texts=TEXTS, certificate=ours / FILE_NAME).summary() == trained
    for folder in ours, theirs:
        shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    assert fewtok.verify(tmp_path, texts=TEXTS).summary() == trained
    assert fewtok.verify(tmp_path, texts=TEXTS, certificate=ours / FILE_NAME).summary() == trained


def test_a_copy_that_was_changed_fails(folders, tmp_path):
    ours, theirs = folders
    grown = AutoTokenizer.from_pretrained(theirs)
    grown.add_tokens(["zebra"])
    grown.save_pretrained(tmp_path)
    proof = fewtok.load(ours).certificate
    with pytest.raises(CheckFailed, match="another vocabulary"):
        fewtok.verify(tmp_path, texts=TEXTS, certificate=proof)

    config = json.loads((theirs / "tokenizer.json").read_bytes())
    split = config["pre_tokenizer"].get("pretokenizers", [config["pre_tokenizer"]])[0]
    split["pattern"]["Regex"] = "...."
    (tmp_path / "tokenizer.json").write_text(json.dumps(config))
    with pytest.raises(CheckFailed, match="the counts of the pieces differ"):
        fewtok.verify(tmp_path, texts=TEXTS, certificate=proof)
