"""The Python functions are of one piece, and can do what the commands do."""

import inspect
import json
import pickle

import pytest
from prose import PROSE, prose, write_texts

import fewtok
from fewtok.cli.app import every_command

READING = {"text_field": "note", "on_error": "skip", "encoding": "cp1252", "format": "jsonl"}
TEXT = "café " + " ".join(PROSE.replace('"', "").split()[:400])


@pytest.fixture(scope="module")
def ours():
    return fewtok.train(texts=[TEXT], vocab_size=300)


# Each gives a figure that any other text would change.
CALLS = {
    "train": lambda tok, *a, **k: fewtok.train(*a, vocab_size=300, **k).certificate.counts_sha256,
    "count": lambda tok, *a, **k: fewtok.count(*a, **k).digest(),
    "verify": lambda tok, *a, **k: fewtok.verify(tok, *a, **k).counts_sha256,
    "certify": lambda tok, *a, **k: fewtok.certify(tok, *a, **k).certificate.counts_sha256,
    "compare": lambda tok, *a, **k: fewtok.compare(*a, tokenizers=tok, **k).corpus["bytes"],
    "sweep": lambda tok, *a, **k: fewtok.sweep(*a, sizes=[300], **k).corpus["bytes"],
    "extend": lambda tok, *a, **k: fewtok.extend(tok, *a, add=2, **k).certificate.counts_sha256,
    "shrink": lambda tok, *a, **k: fewtok.shrink(tok, *a, vocab_size=280, **k).certificate.counts_sha256,
    "budget": lambda tok, *a, **k: fewtok.budget(tok, *a, **k).bytes,
    "curate": lambda tok, *a, **k: fewtok.curate(*a, steps="exact-dedup", dry_run=True, **k).manifest[
        "bytes"
    ],
}
FUNCTIONS = {"word-pooled train": "train_word_pooled", "word-pooled score": "score_corpus"}
# In Python these are methods of a tokenizer or a model, or take no corpus and show no progress.
METHODS = {"demo", "inspect", "export", "word-pooled generate"}
COMMANDS = {name: command for name, command in every_command().items() if name not in METHODS}
# --json and --metric choose what is printed, --set is `options`, and budget has one list of tokenizers.
NO_KEYWORD = {"json", "compare metric", "curate assignments", "budget others"}


@pytest.mark.parametrize("name", CALLS)
def test_all_take_the_reading_options_texts_threads_and_progress(name, ours, tmp_path, capsys):
    path = tmp_path / "notes.csv"
    path.write_text(f'{{"note": "{TEXT}", "text": "a decoy"}}\n{{broken\n', "cp1252")
    expected = CALLS[name](ours, texts=[TEXT])
    assert capsys.readouterr().err == ""
    with pytest.warns(fewtok.FewtokWarning, match="Skipped 1 bad record"):
        assert CALLS[name](ours, path, **READING, threads=1, progress=True) == expected
    assert "s] " in capsys.readouterr().err


@pytest.mark.parametrize("name", CALLS)
def test_all_take_a_dataset(name, ours):
    from datasets import Dataset

    dataset = Dataset.from_dict({"text": ["a decoy"], "note": [TEXT]})
    assert CALLS[name](ours, dataset, text_field="note") == CALLS[name](ours, texts=[TEXT])


def test_datasets_serve_wherever_inputs_are_named(ours, tmp_path):
    from datasets import Dataset

    texts = prose(40)
    first, second = Dataset.from_dict({"text": texts[:30]}), Dataset.from_dict({"text": texts[30:]})
    kept = {"output": tmp_path / "t", "report": tmp_path / "r.html", "checkpoints": tmp_path / "c"}
    assert fewtok.train(first, vocab_size=300, holdout=second, **kept).to_json()["holdout"]["documents"] == 10
    assert fewtok.count(first, output=tmp_path / "a.counts").stats.documents == 30
    assert fewtok.extend(ours, first, add=2, ordinary=second).recut.documents == 10
    fewtok.encode(ours, first, tmp_path / "shards", format="llmc", validation=second)
    assert list(fewtok.decode(ours, tmp_path / "shards")) == texts


@pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")
def test_datasets_serve_the_functions_that_learn(tmp_path):
    from datasets import Dataset
    from small_models import SMALL

    texts = prose(40)
    first, second = Dataset.from_dict({"note": texts[:30]}), Dataset.from_dict({"note": texts[30:]})
    held = len("".join(texts[30:]).encode())
    brief = {"preset": SMALL, "train_bytes": 256, "text_field": "note", "threads": 1}
    result = fewtok.evaluate("bytes", first, second, report=tmp_path / "r.html", **brief)
    assert 0 < result.test_bytes <= held and (tmp_path / "r.html").exists()
    fewtok.train_word_pooled(first, output=tmp_path / "model", **brief)
    assert fewtok.score_corpus(tmp_path / "model", second, text_field="note").bytes == held
    rated = Dataset.from_dict({"text": texts, "quality": [0.5] * 40})
    tuned = fewtok.tune(rated, vocab_size=270, rounds=1, policy_steps=0, score_steps=0, episode=4)
    assert tuned.to_json()["documents"] == 40


@pytest.mark.parametrize("name", COMMANDS)
def test_every_flag_is_a_keyword_with_the_default_that_help_states(name):
    keywords = inspect.signature(getattr(fewtok, FUNCTIONS.get(name, name))).parameters
    for param in COMMANDS[name].params:
        if NO_KEYWORD.isdisjoint({param.name, f"{name} {param.name}"}):
            default = keywords[param.name].default
            if param.param_type_name == "option" and param.name != "tokenizers":
                assert f"--{param.name.replace('_', '-')}" in param.opts
            if type(default) in (int, float, str) and default != "":
                assert param.show_default == str(default).removesuffix(".0"), param.name
    assert "progress" in keywords


def test_a_mistyped_keyword_gets_the_nearest():
    with pytest.raises(TypeError, match=r"train\(\) has no keyword 'vocabsize'. Did you mean vocab_size\?"):
        fewtok.train(texts=[TEXT], vocabsize=300)
    with pytest.raises(TypeError, match="Did you mean text_field"):
        fewtok.count(texts=[TEXT], textfield="note")


def test_text_in_place_of_a_number_is_named_and_a_share_may_be_a_percentage():
    with pytest.raises(fewtok.InputError, match="gap= is the text '5%'"):
        fewtok.train(texts=[PROSE], vocab_size=300, gap="5%")
    spelled, plain = (fewtok.train(texts=prose(30), vocab_size=300, holdout=share) for share in ("20%", 0.2))
    assert spelled.to_json()["holdout"] == plain.to_json()["holdout"]


def test_results_are_what_json_prints(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write_texts(tmp_path / "a.jsonl", prose(40))
    for line, call in {
        "train a.jsonl -o t --vocab-size 300 --holdout 0.3": lambda: fewtok.train(
            "a.jsonl", vocab_size=300, holdout=0.3
        ),
        "verify t a.jsonl": lambda: fewtok.verify("t", "a.jsonl"),
        "shrink t a.jsonl -o s --vocab-size 280": lambda: fewtok.shrink("t", "a.jsonl", vocab_size=280),
        "sweep a.jsonl --sizes 280": lambda: fewtok.sweep("a.jsonl", sizes=[280]),
        "budget t a.jsonl": lambda: fewtok.budget("t", "a.jsonl"),
        "encode t a.jsonl -o e --format llmc": lambda: fewtok.encode("t", "a.jsonl", "e", format="llmc"),
        "decode t e -o d.jsonl --limit 3": lambda: fewtok.decode("t", "e", output="p.jsonl", limit=3),
    }.items():
        printed, result = json.loads(cli(*line.split(), "--json").stdout), call()
        of_the_run = dict.fromkeys(("output", "report", "seconds", "kept_shards"))
        assert printed | of_the_run == json.loads(json.dumps(result.to_json())) | of_the_run, line
        assert len(repr(result)) < 80 and " at 0x" not in repr(result)


def test_train_judges_counts_and_its_figures_survive_pickling(tmp_path):
    counts = fewtok.count(texts=prose(40))
    tokenizer = fewtok.train(counts, vocab_size=300, report=tmp_path / "r.html")
    assert (tmp_path / "r.html").exists()
    assert tokenizer.to_json()["tokens"] <= tokenizer.to_json()["bpe_tokens"]
    assert pickle.loads(pickle.dumps(tokenizer)).to_json() == tokenizer.to_json()


def test_special_tokens_and_lists_come_from_keywords_too(tmp_path):
    (tmp_path / "list.txt").write_text("zebra\n")
    (tmp_path / "chat.jinja").write_text("{{ messages }}")
    files = {"require_file": tmp_path / "list.txt", "chat_template": tmp_path / "chat.jinja"}
    tokenizer = fewtok.train(
        texts=[TEXT], vocab_size=300, no_special=True, bos="<s>", require="okapi", **files
    )
    assert tokenizer.specials == fewtok.Specials.of((), bos="<s>", chat_template="{{ messages }}")
    assert len(tokenizer.encode("zebra")) == len(tokenizer.encode("okapi")) == 1
    with pytest.raises(fewtok.InputError, match="Give pad= to Specials"):
        fewtok.train(texts=[TEXT], vocab_size=300, special=fewtok.Specials.of(), pad="<pad>")
