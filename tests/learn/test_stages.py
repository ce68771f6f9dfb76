"""Training on a mix."""

import json

import pytest
from prose import prose, write_texts
from shard_samples import narrow
from small_models import SMALL

import fewtok
from fewtok.dataset.manifests import MixFolder
from fewtok.learn import evaluate
from fewtok.learn.models.training import ModelTrainer
from fewtok.learn.passages import StagedText


def mix(folder, *stages, **recipe):
    write_texts(folder / "lower.jsonl", prose(100, 1))
    write_texts(folder / "upper.jsonl", [text.upper() for text in prose(100, 2)])
    sources = {name: {"path": str(folder / f"{name}.jsonl")} for name in ("lower", "upper")}
    tables = [{"name": f"s{n}", "sources": name, "tokens": size} for n, (name, size) in enumerate(stages)]
    fewtok.mix(
        {"sources": sources, "stages": tables} | recipe, folder / "mix", tokenizer=narrow(), overwrite=True
    )
    return folder / "mix"


def test_stages_come_in_order_by_their_share_and_resume(tmp_path):
    text = StagedText.of(MixFolder.open(mix(tmp_path, ("lower", 88_000), ("upper", 30_000))), SMALL, 40)
    assert text.shares == pytest.approx((0.75, 0.25), abs=0.012)
    batches = [batch.to_bytes() for batch in text.batches(256, 0, range(40), 40)]
    assert [b"".join(batch).isupper() for batch in batches] == [False] * 30 + [True] * 10
    assert [batch.to_bytes() for batch in text.batches(256, 0, range(25, 40), 40)] == batches[25:]
    assert not set(text.validation.texts().to_bytes()) & {passage for batch in batches for passage in batch}


def test_a_model_meets_the_stages_in_order_and_checkpoints_tell_orders_apart(tmp_path, monkeypatch):
    seen, step = [], ModelTrainer.step

    def watched(trainer, batch):
        seen.append(batch.values.tobytes().isupper())
        return step(trainer, batch)

    monkeypatch.setattr(ModelTrainer, "step", watched)
    test, stages = write_texts(tmp_path / "test.jsonl", prose(3, 3)), [("lower", 20_000), ("upper", 20_000)]
    options = {"preset": SMALL, "device": "cpu", "train_bytes": 1024, "checkpoints": tmp_path / "runs"}
    for order in (stages, stages[::-1]):
        evaluate("bytes", mix(tmp_path, *order), test, **options)
    assert seen == [False, False, True, True, True, True, False, False]
    assert len(list((tmp_path / "runs").iterdir())) == 2
    with pytest.raises(fewtok.InputError, match="no held-out text"):
        evaluate("bytes", tmp_path / "mix", preset=SMALL)


def test_the_command_tests_on_the_mixs_validation_documents(cli, tmp_path):
    folder = mix(tmp_path, ("lower", 30_000), ("upper", 10_000), validation=0.05)
    small = ["--depth", 1, "--width", 32, "--train-bytes", "8KiB", "--device", "cpu", "--threads", 1]
    result = json.loads(cli("evaluate", "-t", "bytes", "--train", folder, *small, "--json").stdout)
    assert result["test_bytes"] == json.loads((folder / "mix.json").read_text())["parts"][-1]["bytes"]
    assert result["models"][0]["stage_steps"] == {"1-s0": 3, "2-s1": 1}
