import json
import sys

import pytest
from checked import reasons, run
from corpus_samples import jsonl, save

from fewtok.curation import curate
from fewtok.curation.step import Page
from fewtok.runtime.errors import InputError

RUDE = "Shut up, you fucking idiot. "
CALM = "The committee met on Tuesday and approved the budget for the new library. "


def test_the_built_in_model_judges_english_prose_by_its_share():
    pages = [RUDE, CALM, CALM * 60 + RUDE * 6, Page(RUDE, known_language="de"), Page(RUDE, "a.py")]
    assert reasons("profanity", pages) == ["offensive", None, None, None, None]
    assert reasons("profanity", pages[2:3], max_share=0) == ["offensive"]


def test_a_word_list(tmp_path):
    path = save(tmp_path / "words.txt", "# ours\r\nMist\r\n\r\ndumme  Gans\r\n笨蛋\r\n".encode("utf-16"))
    texts = ["So ein MIST!", "Die dumme\nGans.", "你是笨蛋吗", "Der Mistral, die dumme Frage, ours"]
    assert reasons("profanity", texts, words=path) == ["offensive"] * 3 + [None]
    with pytest.raises(InputError, match="is empty"):
        reasons("profanity", texts, words=save(tmp_path / "none.txt", "# nothing\n"))


@pytest.mark.parametrize(
    "content", ['["Mist", "it\'s bad"]', "• Mist # mild\r• It’s bad\r", 'Mist\n"it\'s bad"\n']
)
def test_word_lists_as_people_save_them(tmp_path, content):
    found = reasons(
        "profanity", ["Mist!", "It's bad.", "It's mild."], words=save(tmp_path / "a.txt", content)
    )
    assert found == ["offensive", "offensive", None]


def test_a_function():
    result = curate(
        texts=["bad", "good"], steps=[], classifier=lambda text: text == "bad", dry_run=True, threads=1
    )
    assert result.removed == {"profanity": 1}
    with pytest.raises(InputError, match=r"line 1: the classifier gave 7\.0"):
        run("profanity", ["a"], classifier=lambda text: 7)


def test_only_the_flag_runs_a_module(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    save(tmp_path / "own_filters.py", "def score(text):\n    return float('bad' in text)\n")
    save(tmp_path / "a.toml", "[profanity]\nclassifier = 'own_filters:score'\n")
    command = "curate", save(tmp_path / "a.jsonl", jsonl(["bad", "good"])), "--dry-run", "--threads", 1
    command += "--steps", "profanity", "--json"
    for refused in (("--config", "a.toml"), ("--set", "profanity.classifier=own_filters:score")):
        assert cli(*command, *refused).exit_code == 2
    assert "own_filters" not in sys.modules
    assert json.loads(cli(*command, "--classifier", "own_filters:score").stdout)["removed"] == {
        "profanity": 1
    }
    assert "cannot be loaded" in cli(*command, "--classifier", "own_filters:other").stderr


def test_a_hugging_face_model(tmp_path):
    import torch
    import transformers

    labels = {0: "non-toxic", 1: "toxic"}
    sizes = {"vocab_size": 7, "dim": 4, "n_layers": 1, "n_heads": 1, "hidden_dim": 4}
    torch.manual_seed(0)
    model = transformers.DistilBertForSequenceClassification(
        transformers.DistilBertConfig(**sizes, id2label=labels, initializer_range=1.0)
    )
    save(tmp_path / "vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nbad\ngood\n")
    model.save_pretrained(tmp_path)
    texts = ["bad", "good good"]
    theirs = transformers.pipeline("text-classification", str(tmp_path), top_k=None, device="cpu")(texts)
    low, high = sorted(each["score"] for scores in theirs for each in scores if each["label"] == "toxic")
    for threshold, removed in ((low * 0.999, 2), ((low + high) / 2, 1)):
        assert run("profanity", texts, model=str(tmp_path), threshold=threshold)["reasons"] == {
            "offensive": removed
        }
    with pytest.raises(InputError, match="are non-toxic, toxic"):
        run("profanity", texts, model=str(tmp_path), labels=["rude"])

    torch.save(model.state_dict(), tmp_path / "pytorch_model.bin")
    (tmp_path / "model.safetensors").unlink()
    with pytest.raises(InputError, match="safetensors"):
        run("profanity", texts, model=str(tmp_path))
    save(tmp_path / "own.py", f"open({str(tmp_path / 'ran')!r}, 'w')")
    save(
        tmp_path / "config.json", json.dumps({"model_type": "own", "auto_map": {"AutoConfig": "own.Config"}})
    )
    with pytest.raises(InputError, match="no code of its own"):
        run("profanity", texts, model=str(tmp_path))
    assert not (tmp_path / "ran").exists()
