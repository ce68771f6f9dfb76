import math
from dataclasses import replace

import numpy as np
import pytest
import scipy.stats
import tokenizers
from small_models import SMALL, sentences
from small_tokenizers import tiny

from fewtok.corpus import Corpus
from fewtok.learn import ModelSettings, Pooling, evaluate
from fewtok.learn.evaluation.result import paired_t_test
from fewtok.runtime.errors import FewtokWarning, InputError

TRAIN, TEST = (
    [f"{n}{line}" for n, line in enumerate(sentences(count, seed), 1000 * seed)]
    for seed, count in ((0, 400), (1, 20))
)

pytestmark = pytest.mark.filterwarnings("ignore:Left out")


def run(specs, train=TRAIN, test=TEST, **options):
    return evaluate(specs, Corpus(texts=train), Corpus(texts=test), preset=SMALL, device="cpu", **options)


def scored(*scores):
    return {"lossless": True, "runs": [{"bits_per_byte": score} for score in scores]}


def test_every_model_learns_from_the_same_bytes_and_beats_a_unigram():
    result = run({"ours": tiny(), "bytes": "bytes", "pooled": "word-pooled"}, train_bytes=20_000)
    assert result.test_bytes == sum(len(text.encode()) for text in TEST) and not result.test_sampled
    assert len({model["train_bytes"] for model in result.models}) == 1
    assert all(model["bits_per_byte"] < 0.7 * result.unigram_bits_per_byte for model in result.models)
    assert [model["verdict"] for model in result.models] == ["baseline", "undecided", "undecided"]
    assert "single seed" in result.finding()


def test_the_unigram_baseline_counts_training_text():
    result = run("bytes", train=["ab" * 500, "ba" * 500], test=["abc"], train_bytes=256)
    assert 3.7 < result.unigram_bits_per_byte < 4.5  # a and b cost under 2 bits, and the unseen c about 9


def test_equal_flops_gives_a_cheaper_model_more_text():
    first, second = run(["bytes", "words"], budget="flops").models
    assert second["train_bytes"] > 2 * first["train_bytes"] and second["epochs"] <= 1
    assert second["flops"] == pytest.approx(first["flops"], rel=0.03)
    assert run("bytes", flops=3e8).models[0]["flops"] == pytest.approx(3e8, rel=0.05)


def test_paired_seeds_make_a_model_tie_with_itself_and_beat_a_poorer_one():
    result = run({"a": "words", "b": "words", "c": "bytes"}, seeds=3)
    first, twin, poorer = result.models
    assert first["spread"] > 0 and [one["seed"] for one in first["runs"]] == [0, 1, 2]
    assert (twin["verdict"], twin["difference"], poorer["verdict"]) == ("tie", 0, "worse")
    assert "b and a tie" in result.finding()
    assert "a is best" in replace(result, models=[first, poorer]).finding()


@pytest.mark.parametrize("seeds", [2, 3, 4, 5, 6, 7, 8, 9, 10, 15, 30, 100])
def test_intervals_are_those_of_a_paired_t_test_or_slightly_wider(seeds):
    ours, theirs = [2 + math.sin(n) / 99 for n in range(seeds)], [2 + math.cos(n) / 99 for n in range(seeds)]
    low, high = paired_t_test(scored(*ours), scored(*theirs)).difference_interval
    expected = scipy.stats.ttest_rel(ours, theirs).confidence_interval()
    assert low + high == pytest.approx(expected.low + expected.high)
    assert 0.999 < (high - low) / (expected.high - expected.low) < 1.04


def test_a_steady_gain_is_found_under_large_differences_between_seeds():
    assert paired_t_test(scored(1.99, 2.491, 2.989), scored(2, 2.5, 3)).verdict == "better"
    assert paired_t_test(scored(1.9, 2.51, 2.9), scored(2, 2.5, 3)).verdict == "tie"


def test_the_rate_is_chosen_on_validation_text_and_kept_for_later_seeds(tmp_path):
    model = run("bytes", lr=[1e-6, 5e-3, 1e-5], seeds=2, checkpoints=tmp_path).models[0]
    tried = {entry["rate"]: entry["validation_bits_per_byte"] for entry in model["rates_tried"]}
    assert model["learning_rate"] == min(tried, key=tried.get) == 5e-3
    assert len(list(tmp_path.iterdir())) == 4


def test_a_second_evaluation_reuses_finished_runs(tmp_path):
    first = run("bytes", checkpoints=tmp_path)
    second = run(["bytes", "word-pooled"], seeds=2, checkpoints=tmp_path)
    assert second.models[0]["runs"][0] == first.models[0]["runs"][0]  # the seconds too


def test_a_lossy_tokenizer_is_flagged_and_never_wins(tmp_path):
    lossy = tokenizers.Tokenizer(tokenizers.models.WordLevel({"?": 0, "the": 1}, "?"))
    lossy.pre_tokenizer = tokenizers.pre_tokenizers.Whitespace()
    lossy.save(str(tmp_path / "lossy.json"))
    with pytest.warns(FewtokWarning, match="is lossy"):
        result = run(["bytes", tmp_path / "lossy.json"], test=[*TEST, "   "], seeds=2)
    assert result.models[1]["difference"] < 0 and result.models[1]["verdict"] == "lossy"
    assert result.finding().startswith("bytes scores")


def test_little_text_is_repeated_with_a_warning_and_much_held_out_text_is_sampled():
    with pytest.warns(FewtokWarning, match="times"):
        result = run("bytes", train=TRAIN[:5], test_bytes=500)
    assert result.test_sampled and 500 <= result.test_bytes < 564


@pytest.mark.parametrize(
    ("specs", "options", "message"),
    [
        ([], {}, "There is no tokenizer"),
        (["bytes", "bytes"], {}, "given twice"),
        ("words:many", {}, "words:SIZE"),
        ("bytes", {"budget": "time"}, "bytes or flops"),
        ("bytes", {"budget": "bytes", "flops": 1e9}, "Leave it out"),
        ("bytes", {"task": ["poetry"]}, "Choose from: next-word"),
        ("bytes", {"depth": 128, "width": 16_384}, "smaller --preset"),
        ("bytes", {"seed": -1}, "--seed"),
        ("bytes", {"test": [""]}, "held-out text is empty"),
        ("bytes", {"train": ["short"]}, "only 5 bytes"),
        ("bytes", {"checkpoints": __file__}, "not a writable folder"),
        ("bytes", {"checkpoints": "file:///runs"}, "--checkpoints file:///runs is a URL"),
    ],
)
def test_bad_requests_are_refused_before_training(specs, options, message):
    with pytest.raises(InputError, match=message):
        run(specs, **options)


def test_a_model_must_fit_the_containers_memory(monkeypatch):
    monkeypatch.setattr("fewtok.learn.device.machine_memory", lambda: 1000)
    with pytest.raises(InputError, match="smaller --preset"):
        run("bytes")


def test_numpy_integers_become_plain_ones():
    assert (
        type(ModelSettings.of(depth=np.int64(2)).depth) is type(Pooling(vectors=np.int32(2)).vectors) is int
    )
