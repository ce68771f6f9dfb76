import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from small_models import SMALL, fresh, rows, sentences, training_text

from fewtok.learn import ModelSettings, Pooling, WordPooledModel
from fewtok.learn.models import training
from fewtok.learn.models.training import Diverged, ModelTrainer, Run, checkpoint_name
from fewtok.runtime import array_files
from fewtok.runtime.errors import InputError

FIXTURES = Path(__file__).resolve().parents[1] / "fixtures"
RUN = Run(12, 5e-3, 0)


class Interrupted(ModelTrainer):
    def step(self, batch):
        if self.model.history.step == 5:
            raise KeyboardInterrupt
        return super().step(batch)


@pytest.mark.parametrize("kind", ["tokens", "word-pooled"])
def test_a_resumed_run_equals_an_unbroken_one(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
    monkeypatch.setattr(training, "MIN_TRAIN_TO_SAVE_RATIO", 0)
    text, path = training_text(), tmp_path / "run.safetensors"
    unbroken, resumed, finished = fresh(kind), fresh(kind, seed=9), fresh(kind, seed=9)
    ModelTrainer(unbroken, RUN).train(text, "")
    with pytest.raises(KeyboardInterrupt):
        Interrupted(fresh(kind), RUN).train(text, "", path)
    assert array_files.read(path, "checkpoint", 1)[1]["history"]["step"] == 5
    ModelTrainer(resumed, RUN).train(text, "", path)
    ModelTrainer(finished, RUN).train(text, "", path)
    for model in (resumed, finished):
        torch.testing.assert_close(model.state_dict(), unbroken.state_dict(), atol=0, rtol=0)
        assert replace(model.history, seconds=0) == replace(unbroken.history, seconds=0)
    assert finished.history.seconds == resumed.history.seconds
    with pytest.raises(InputError, match="another run"):
        ModelTrainer(fresh("bytes"), RUN).train(text, "", path)


def test_whatever_changes_the_weights_changes_the_checkpoints_name():
    text, model = training_text(), fresh("bytes")
    names = [
        checkpoint_name(model, text, RUN, {}),
        checkpoint_name(model, text, RUN, {"vectors": 2}),
        checkpoint_name(model, training_text(sentences(100, seed=1)), RUN, {}),
        checkpoint_name(fresh("tokens"), text, RUN, {}),
        checkpoint_name(fresh("bytes", replace(SMALL, batch_bytes=512)), text, RUN, {}),
        *(
            checkpoint_name(model, text, run, {})
            for run in [Run(13, 5e-3, 0), Run(12, 1e-3, 0), Run(12, 5e-3, 1)]
        ),
    ]
    assert len(set(names)) == len(names)
    assert checkpoint_name(fresh("bytes", replace(SMALL, seeds=5, pass_bytes=64)), text, RUN, {}) == names[0]


def test_accumulating_gradients_gives_the_step_of_one_pass():
    models = [fresh("word-pooled", replace(SMALL, pass_bytes=size)) for size in (64, 4096)]
    for model in models:
        ModelTrainer(model, Run(4, 1e-3, 0)).train(training_text(), "")
    assert models[0].history.curve[-1] == pytest.approx(models[1].history.curve[-1], rel=1e-4)


def test_the_rate_warms_up_holds_and_decays():
    rates = [Run(100, 1.0, 0).rate_at(step) for step in (0, 4, 40, 70, 99)]
    assert rates == pytest.approx([0.2, 1, 1, 0.5, 1 / 60])


def test_a_diverged_run_says_so_and_saves_nothing(tmp_path):
    model = fresh("bytes")
    torch.nn.init.constant_(model.head.weight, torch.nan)
    with pytest.raises(Diverged, match=r"--lr below 0\.005"):
        ModelTrainer(model, RUN).train(training_text(), "bytes", tmp_path / "run")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("kind", ["word-pooled", "word-pooled:paper,units=characters"])
def test_a_saved_model_scores_and_writes_alike(kind, tmp_path):
    model, path = fresh(kind), tmp_path / "model.safetensors"
    ModelTrainer(model, RUN).train(training_text(), "")
    model.save(path)
    loaded = WordPooledModel.load(path, "cpu")
    assert loaded.score("книга élan ü") == model.score("книга élan ü")
    assert loaded.generate("the", 30) == model.generate("the", 30)
    assert (loaded.settings, loaded.pooling, loaded.history) == (model.settings, model.pooling, model.history)
    with pytest.raises(InputError, match="already exists"):
        model.save(path)


def test_damaged_models_are_refused(tmp_path):
    path = tmp_path / "model.safetensors"
    _, header, arrays = array_files.read(FIXTURES / "word-pooled-v1.safetensors", "word-pooled model", 1)
    huge = header | {"settings": header["settings"] | {"depth": 128, "width": 16_384}}
    for content, message in [
        (array_files.pack("word-pooled model", 1, header, arrays)[:-9], "damaged"),
        (array_files.pack("word-pooled model", 1, huge, arrays), "do not fit"),
        (array_files.pack("word-pooled model", 2, header, arrays), "Upgrade fewtok"),
        ((FIXTURES / "checkpoint-v1.safetensors").read_bytes(), "checkpoint file"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            WordPooledModel.load(path)


def test_the_first_formats_still_load(tmp_path):
    """The checkpoint is step 5 of the run that ended in the model."""
    saved = WordPooledModel.load(FIXTURES / "word-pooled-v1.safetensors", "cpu")
    text = training_text(settings=saved.settings)
    assert saved.score(text.validation.texts().to_bytes()) == pytest.approx(
        saved.history.curve[-1][1], rel=1e-5
    )
    resumed = WordPooledModel(saved.units, saved.settings, saved.pooling)
    ModelTrainer(resumed, RUN).train(
        text, "", Path(shutil.copy(FIXTURES / "checkpoint-v1.safetensors", tmp_path))
    )
    assert resumed.bits(rows("the cat")) == pytest.approx(saved.bits(rows("the cat")), rel=1e-3)


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: ModelSettings.of("huge"), "Choose from: tiny"),
        (lambda: ModelSettings.of(width=100), "heads of 32"),
        (lambda: ModelSettings.of(depth=10**6), "--depth is"),
        (lambda: ModelSettings.of(context=4096), "cannot hold"),
        (lambda: ModelSettings.of(learning_rates=[float("nan")]), "--lr"),
        (lambda: Pooling.of("vectors=0"), "vectors is 0"),
        (lambda: Pooling.of("vector=2"), "any of: units"),
        (lambda: Pooling.of("units=words"), "bytes or characters"),
    ],
)
def test_bad_settings_name_the_remedy(make, message):
    with pytest.raises(InputError, match=message):
        make()
