import json
import math
import shutil
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from causal_models import save_model
from prose import prose, telugu, write_texts
from safetensors.torch import load_file
from transformers import AutoModelForCausalLM, AutoTokenizer

import fewtok
from fewtok.corpus import Corpus
from fewtok.learn.adapt import run, training
from fewtok.learn.adapt.chats import chat_prompts
from fewtok.learn.adapt.rows import displaced_ids, frequency_offsets, neighbour_features
from fewtok.learn.adapt.scoring import hold_out, read_documents
from fewtok.learn.adapt.token_stream import NONE, TokenStream
from fewtok.runtime import checkpoints
from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer.backends.pretrained import as_tokenizer

pytestmark = pytest.mark.filterwarnings("ignore::fewtok.FewtokWarning")

NEW, ORDINARY = telugu(24), prose(30)
MODELS = {
    "tied": {"kind": "gpt2", "family": "gpt2"},
    "untied, padded, bfloat16": {"kind": "qwen2", "family": "qwen2", "rows": 352, "dtype": torch.bfloat16},
    "scaled and capped": {"kind": "gemma2", "family": "gemma", "final_logit_softcapping": 5.0},
    "with a bias": {"kind": "phi", "family": "llama3"},
}


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("adapt")
    write_texts(folder / "new.jsonl", NEW)
    write_texts(folder / "ordinary.jsonl", ORDINARY)
    save_model(folder / "base", **MODELS["tied"])
    save_model(folder / "wide", **MODELS["tied"], hidden_size=128)  # with room to tell the texts apart
    return folder


def adapt(files, model=None, **changes):
    brief = {"add": 40, "train_tokens": 768, "batch_tokens": 128, "test_bytes": 700, "device": "cpu"}
    return fewtok.adapt(
        model or files / "base", files / "new.jsonl", ordinary=files / "ordinary.jsonl", **brief | changes
    )


def weights(folder):
    return load_file(folder / "model.safetensors")


@pytest.mark.parametrize("device", ["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
@pytest.mark.parametrize("name", MODELS)
def test_transformers_loads_the_base_bit_for_bit_with_new_rows_that_score_as_reported(
    name, device, files, tmp_path
):
    base, out, held = save_model(tmp_path / "base", **MODELS[name]), tmp_path / "out", NEW[0][:70]
    test = write_texts(tmp_path / "test.jsonl", [held])
    result = adapt(files, base, output=out, test=test, device=device)
    old, new = map(AutoTokenizer.from_pretrained, (base, out))
    assert (type(new), len(new), new(ORDINARY)) == (type(old), len(old) + 40, old(ORDINARY))

    before, after = weights(base), weights(out)
    assert before.keys() == after.keys()
    for key, tensor in before.items():
        kept = slice(len(old) if tensor.shape != after[key].shape else None)
        assert after[key].dtype == tensor.dtype and torch.equal(after[key][kept], tensor[kept]), key

    model = AutoModelForCausalLM.from_pretrained(out, dtype=torch.float32)
    assert model.config.vocab_size == (384 if "padded" in name else len(new))
    start = new.get_vocab().get("<|endoftext|>", new.bos_token_id)
    ids = torch.tensor([[start, *new.encode(held, add_special_tokens=False)]])
    bits = model(ids, labels=ids).loss.item() * (ids.shape[1] - 1) / math.log(2)
    score = result.after["new"]
    assert score.tokens == ids.shape[1] - 1 < result.before["new"].tokens
    assert score.bits_per_byte == pytest.approx(
        bits / len(held.encode()), rel=1e-5 if device == "cpu" else 0.02
    )


def test_training_learns_the_new_text_and_spares_the_ordinary(files, monkeypatch):
    def trained(tokens):
        return adapt(files, files / "wide", train_tokens=tokens, lr=0.2)

    start, result = trained(0), trained(3000)
    assert result.after["new"].bits_per_byte < 0.98 * start.after["new"].bits_per_byte
    monkeypatch.setattr(training, "ORDINARY_WEIGHT", 0)
    base = start.before["ordinary"].bits_per_byte
    harm, more = (each.after["ordinary"].bits_per_byte - base for each in (result, trained(3000)))
    assert harm < 0.8 * more


def test_an_interrupted_run_ends_in_the_same_rows(files, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "ROUND_STEPS", 2)
    whole = adapt(files)
    taken, step = [], training.RowTrainer.step

    def counted_step(trainer):
        taken.append(trainer.history.steps)
        if len(taken) == 4:
            raise KeyboardInterrupt
        return step(trainer)

    monkeypatch.setattr(training.RowTrainer, "step", counted_step)
    monkeypatch.setattr(checkpoints.Folder, "is_due", True)
    with pytest.raises(KeyboardInterrupt):
        adapt(files, checkpoints=tmp_path)
    resumed = adapt(files, checkpoints=tmp_path)
    assert taken == [0, 1, 2, 3, 3, 4, 5]
    assert torch.equal(resumed.model.lm_head.weight, whole.model.lm_head.weight)


def test_dropping_makes_room_and_the_settings_follow_the_ids(files, tmp_path):
    base = shutil.copytree(files / "base", tmp_path / "base")
    old = AutoTokenizer.from_pretrained(base)
    (base / "generation_config.json").write_text(
        json.dumps({"eos_token_id": [old.eos_token_id, 7], "temperature": 0.5})
    )
    result = adapt(files, base, add=10, drop=10, special="<|tool|>", output=(out := tmp_path / "out"))
    new, model = AutoTokenizer.from_pretrained(out), AutoModelForCausalLM.from_pretrained(out)
    assert (len(new), result.added, result.dropped) == (len(old), 10, 10)
    assert model.config.eos_token_id == new.eos_token_id == old.eos_token_id - 10
    assert model.generation_config.eos_token_id == [new.eos_token_id, 7]
    assert model.generation_config.temperature == 0.5 and "<|tool|>" in new.get_vocab()
    kept = range(len(old) - 10)
    sources = old.convert_tokens_to_ids(new.convert_ids_to_tokens(kept))
    assert torch.equal(model.lm_head.weight[kept], weights(base)["transformer.wte.weight"][sources])
    assert json.loads((out / "id_map.json").read_text())["old_ids"][: len(kept)] == [[id] for id in sources]


def test_the_command_stops_in_time_and_replaces_only_an_earlier_model(files, tmp_path, cli):
    out = shutil.copytree(Path(__file__).parents[1] / "fixtures" / "adaptation-v1", tmp_path / "out")
    for name in "model-00001-of-00002.safetensors", "notes.txt":
        (out / name).write_text("old")
    words = "adapt", files / "base", files / "new.jsonl", "--add", 40, "--minutes", 1e-9, "--test-bytes", 1
    assert "already exists" in cli(*words, "-o", out).stderr
    assert "also an input" in cli(*words, "-o", files / "base", "--overwrite").stderr
    done = cli(*words, "-o", out, "--overwrite")
    assert "Trained on  512 tokens" in done.stdout and "Training the new rows" in done.stderr
    assert all(done.stdout.count(row) == 2 for row in ("Tokens in", "Bits per byte", "Generated bytes"))
    assert {file.name for file in out.glob("[mn]o*")} == {"model.safetensors", "notes.txt"}


def _with_settings(**settings):
    def change(folder):
        (folder / "own.py").write_text(f"open({str(folder / 'ran')!r}, 'w')")
        config = json.loads((folder / "config.json").read_text())
        (folder / "config.json").write_text(json.dumps(config | settings))

    return change


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (_with_settings(model_type="own", auto_map={"AutoConfig": "own.Config"}), "needs code of its own"),
        (_with_settings(quantization_config={"quant_method": "gptq"}), "is quantized"),
        (_with_settings(n_layer="1"), "'n_layer': .*expected int"),
        (_with_settings(n_layer=2), "lacks the weights transformer.h.1"),
        (lambda folder: (folder / "model.safetensors").rename(folder / "pytorch_model.bin"), "pickled"),
        (lambda folder: (folder / "model.safetensors").write_text("cut"), "cannot load"),
        (lambda folder: (folder / "generation_config.json").write_text('{"top_k": 5,}'), "not valid JSON"),
        (lambda folder: (folder / "config.json").unlink(), "has no config.json"),
        (lambda folder: save_model(folder, "bert"), "not a causal decoder"),
    ],
)
def test_a_model_that_cannot_be_adapted_is_refused_and_runs_no_code(change, message, files, tmp_path):
    change(base := shutil.copytree(files / "base", tmp_path / "base"))
    with pytest.raises(fewtok.InputError, match=message):
        adapt(files, base)
    assert not (base / "ran").exists()


@pytest.mark.parametrize(
    "options", [{"minutes": 0}, {"lr": math.nan}, {"add": 0}, {"train_tokens": -1}, {"drop": 5}]
)
def test_bad_options_are_named(options):
    with pytest.raises(fewtok.InputError, match="--" + next(iter(options)).replace("_", "-")):
        fewtok.adapt("model", "text", **{"add": 1} | options)


@pytest.mark.parametrize("texts", [NEW * 2, [" ".join(NEW)]])
def test_no_byte_is_both_held_out_and_trained_on(texts):
    documents = read_documents(Corpus(texts=texts), 10**9, "new")
    assert sorted(documents.to_bytes()) == sorted({text.encode() for text in texts})
    train, held = hold_out(documents, 0.2, "new")
    assert b"".join(held.to_bytes() + train.to_bytes()) == documents.values.tobytes()
    assert 0.2 <= len(held.values) / len(documents.values) < 0.25
    with pytest.raises(fewtok.InputError, match="has only 5 bytes"):
        hold_out(Ragged.of_bytes([b"short"]), 0.2, "new")


def test_the_start_gives_each_new_token_its_share_of_the_text():
    torch.manual_seed(0)
    logits, old, shares = 3 * torch.randn(50, 4), torch.randn(50) + 9, torch.tensor([0.5, 0.2, 0.1, 0.001])
    offsets = frequency_offsets(lambda offsets: logits + offsets, old, shares)
    found = torch.cat([logits + offsets, old[:, None]], 1).softmax(1).mean(0)
    torch.testing.assert_close(found[:-1], shares, rtol=0.02, atol=0)


def test_tokens_with_like_neighbours_have_like_features():
    phrases = np.array([[0, 4, 1], [0, 5, 1], [2, 6, 3], [2, 7, 3]] * 9)
    features = neighbour_features(torch.from_numpy(phrases.ravel()), torch.arange(4, 8), 0)
    assert (features @ features[0] > 0).tolist() == [True, True, False, False]


def test_only_tokens_of_the_new_script_that_lost_their_uses_are_displaced():
    old = ["я".encode(), b"z", "é".encode(), "д".encode(), b"\xe0", b"\xe0\xa4", b"e"]
    base = SimpleNamespace(vocab_size=len(old), token_bytes=old.__getitem__)
    parts = Ragged(np.arange(6), np.array([0, 2, 4, 6]))
    text = np.array([7, 8, 9] * 3 + [0] + [3] * 4)
    # Not ASCII, nor what the ordinary text uses, nor what keeps most uses, nor a byte of many scripts.
    assert displaced_ids(base, parts, text, np.array([6] * 20 + [2])).tolist() == [0, 5]


def test_displaced_rows_are_trained_and_no_other_old_row(tmp_path):
    base, chance = save_model(tmp_path / "base", "gpt2", "gpt2"), np.random.default_rng(0)
    words = ["мир", "дом", "кот", "лес", "река", "город"]
    texts = [" ".join(chance.choice(words, 60)) for _ in range(20)]
    result = fewtok.adapt(base, texts=texts, add=20, train_tokens=256, batch_tokens=128, test_bytes=100)
    before = weights(base)["transformer.wte.weight"]
    changed = (result.model.lm_head.weight.cpu()[: len(before)] != before).any(1).nonzero()[:, 0].tolist()
    assert changed == result.retrained
    assert b"\xd0" in map(result.extension.tokenizer.token_bytes, changed)


def test_alternatives_follow_the_same_context_elsewhere():
    ids = np.random.default_rng(0).integers(4, size=300).tolist()
    contexts = sorted(((ids[at - 1], ids[at - 2], ids[at - 3]), at) for at in range(len(ids)))
    found = TokenStream(torch.tensor(ids), 0).alternatives(torch.arange(len(ids)), 4).tolist()
    for rank, (context, at) in enumerate(contexts):
        near = (contexts[(rank + step) % len(ids)] for step in (-1, -2, 1, 2))
        assert found[at] == [ids[place] if other[0] == context[0] else NONE for other, place in near]


@pytest.mark.parametrize(("alternative", "loss"), [(5, 9), (6, 3), (NONE, 3)])
def test_alternatives_count_only_as_far_as_they_predict_the_targets(alternative, loss):
    losses, targets = torch.tensor([[3.0, 9.0]] * 4), torch.tensor([[5, alternative]] * 4)
    assert training.smoothed_loss(losses, targets, 1) == pytest.approx(loss)


def test_a_chat_models_replies_keep_clear_of_the_trained_tokens(files, tmp_path, monkeypatch):
    base = shutil.copytree(files / "wide", tmp_path / "base")
    monkeypatch.setattr(training, "ORDINARY_MARGIN", 0)  # it spares the replies somewhat too
    turns = "{% for m in messages %}<{{ m.role }}>{{ m.content }}<|endoftext|>{% endfor %}"
    (base / "chat_template.jinja").write_text(turns)
    tokenizer = AutoTokenizer.from_pretrained(base)
    prompt = tokenizer("<user>Hi there!<|endoftext|><assistant>", return_tensors="pt")
    assert chat_prompts(as_tokenizer(base), Ragged.of_bytes([b"a"]))[0] == prompt.input_ids[0].tolist()
    reply = AutoModelForCausalLM.from_pretrained(base).generate(**prompt, max_new_tokens=8)

    def new_share():
        logits = adapt(files, base, train_tokens=4000, lr=0.2).model(reply).logits[0, -9:-1]
        return logits.softmax(1)[:, len(tokenizer) :].sum(1).mean()

    guarded = new_share()
    monkeypatch.setattr(run, "chat_prompts", lambda *_: [])
    assert guarded < new_share() / 2


@pytest.mark.parametrize(
    ("setting", "measure"),
    [
        ("ORDINARY_MARGIN", lambda logits, new: logits.softmax(1)[:, new].sum(1)),
        ("VARIANCE_WEIGHT", lambda logits, new: logits[:, new].var(1)),
    ],
)
def test_the_trained_rows_are_held_back_on_unseen_prose(setting, measure, files, monkeypatch):
    tokenizer = AutoTokenizer.from_pretrained(files / "wide")
    ids = torch.tensor([[tokenizer.eos_token_id, *tokenizer.encode(prose(1, seed=1)[0])[:60]]])

    def measured():
        logits = adapt(files, files / "wide", train_tokens=4000, lr=0.2).model(ids).logits[0, 1:]
        return measure(logits, slice(len(tokenizer), None)).mean()

    held_back = measured()
    monkeypatch.setattr(training, setting, 0)
    assert held_back < 0.9 * measured()
