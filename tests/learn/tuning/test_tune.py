import json
import random
from pathlib import Path

import numpy as np
import pytest
import torch
from slow_quality import rated_of

import fewtok
from fewtok.learn.tuning import Learned, MergeProblem
from fewtok.learn.tuning.environment import Episode
from fewtok.runtime import array_files
from fewtok.runtime.errors import DamagedFile
from fewtok.training.merges import Score

FIXTURE = Path(__file__).parents[2] / "fixtures" / "policy-v1.safetensors"
SHORT = {"rounds": 1, "policy_steps": 512, "score_steps": 5}
FLAGS = ["--rounds", 1, "--policy-steps", 512, "--score-steps", 5]


@pytest.fixture(scope="module")
def reads(tmp_path_factory):
    rng, path = random.Random(0), tmp_path_factory.mktemp("reads") / "reads.fastq"
    records = [("".join(rng.choices("ACGT", k=80)), "".join(rng.choices("#+5I", k=80))) for _ in range(60)]
    path.write_text("".join(f"@r{n}\n{bases}\n+\n{phred}\n" for n, (bases, phred) in enumerate(records)))
    return path


@pytest.fixture(scope="module")
def tuned(cli, reads):
    """A folder built by the policy, and what the command printed."""
    folder = reads.with_name("tuned")
    report = ["--report", reads.with_name("tuning.html"), "--json"]
    result = cli("tune", reads, "-o", folder, "--vocab-size", 100, "--build", "policy", *FLAGS, *report)
    assert result.exit_code == 0, result.stderr
    return folder, json.loads(result.stdout)


def tokens(tokenizer):
    return tokenizer.tokens.to_bytes()


def test_the_folder_is_an_ordinary_tokenizer_with_its_curves(tuned):
    folder, printed = tuned
    tokenizer, saved = fewtok.load(folder), json.loads((folder / "tuning.json").read_text())
    assert tokenizer.vocab_size == 100
    assert tokenizer.decode(tokenizer.encode("ACGTNACGT")) == "ACGTNACGT"
    assert saved["rounds"] == printed["tuning"]["rounds"]
    assert (
        tokenizer.manifest["options"]["alpha"] == saved["score"]["alpha"] != saved["start"]["alpha"] == 0.72
    )
    assert f"from 0.72 to {saved['score']['alpha']:.2f}" in folder.with_name("tuning.html").read_text()


def test_a_seed_gives_the_same_files_and_leaves_other_generators_alone(tuned, reads):
    def states():
        return random.getstate(), np.random.get_state()[1].tolist(), torch.get_rng_state().tolist()

    before = states()
    again = fewtok.tune(reads, vocab_size=100, build="policy", **SHORT)
    assert states() == before
    assert tokens(again.tokenizer) == tokens(fewtok.load(tuned[0]))
    assert all((tuned[0] / name).read_bytes() == content for name, content in again.learned.files().items())
    other = fewtok.tune(reads, vocab_size=100, build="policy", seed=1, **SHORT)
    assert tokens(other.tokenizer) != tokens(again.tokenizer)


def test_a_saved_policy_builds_again_at_any_size(tuned, reads):
    larger = fewtok.tune(reads, vocab_size=120, build="policy", policy=tuned[0])
    again = fewtok.tune(reads, vocab_size=100, build="policy", policy=tuned[0])
    assert larger.tokenizer.vocab_size == 120
    assert tokens(again.tokenizer) == tokens(fewtok.load(tuned[0]))
    assert tokens(again.tokenizer) != tokens(fewtok.tune(reads, vocab_size=100, policy=tuned[0]).tokenizer)


def test_the_greedy_build_is_train_with_the_learned_parameters(tuned, reads):
    greedy = fewtok.tune(reads, vocab_size=100, policy=tuned[0])
    alpha, (_, decay) = greedy.learned.score.alpha, greedy.learned.score.weights
    trained = fewtok.train(reads, vocab_size=100, method="quality", alpha=alpha, position_decay=decay)
    assert tokens(greedy.tokenizer) == tokens(trained)


def test_training_over_a_tuned_folder_leaves_no_stale_policy(tuned, reads, tmp_path):
    fewtok.tune(reads, vocab_size=20, policy=tuned[0]).save(tmp_path / "out")
    fewtok.train(reads, vocab_size=20, method="bpe").save(tmp_path / "out", overwrite=True)
    with pytest.raises(fewtok.InputError, match=r"has no policy\.safetensors"):
        Learned.load(tmp_path / "out")


def test_text_learns_from_its_labels(cli, tmp_path, tuned):
    rng, path = random.Random(0), tmp_path / "posts.jsonl"
    words = ["".join(rng.choices("abcdefgh", k=4)) for _ in range(60)]
    posts = [
        {"text": " ".join(rng.choices(words, k=9)), "quality": rng.random(), "y": n % 2} for n in range(80)
    ]
    path.write_text("".join(json.dumps(post) + "\n" for post in posts))
    common = ["tune", path, "-o", tmp_path / "out", "--vocab-size", 270]
    refused = cli(*common, "--policy", tuned[0])
    assert refused.exit_code == 2
    assert f"The policy in {tuned[0]} was" in refused.stderr and "data of the same kind" in refused.stderr
    result = cli(*common, "--label-field", "y", "--rounds", 1, "--policy-steps", 0, "--score-steps", 5)
    assert "from the labels of 3,520 symbols" in result.stdout
    assert fewtok.load(tmp_path / "out").vocab_size == 270


def test_a_market_learns_the_weights_of_its_four_terms(data):
    bars = data / "market" / "ohlcv_eurusd_1h.csv"
    learned = fewtok.tune(bars, vocab_size=7600, episode=20, rounds=1, policy_steps=0, score_steps=5).learned
    assert (learned.target, len(learned.terms)) == ("labels", 4)
    assert learned.score.weights != learned.start.weights
    assert sum(learned.score.weights) == pytest.approx(1)


def test_too_little_data_keeps_the_start_and_says_so(tmp_path):
    (tmp_path / "one.fastq").write_text("@r\nACAC\n+\n####\n")
    with pytest.warns(fewtok.FewtokWarning, match="too small for stage 2"):
        tuned = fewtok.tune(tmp_path / "one.fastq", vocab_size=7, rounds=1, policy_steps=0)
    assert tuned.learned.score.alpha == 0.72
    tuned.save_report(tmp_path / "page.html")
    assert "Stage 2 did not run" in (tmp_path / "page.html").read_text("utf-8")
    (tmp_path / "one.fastq").write_text("@r\nA\n+\n#\n")
    with pytest.raises(fewtok.InputError, match="no two symbols"):
        fewtok.tune(tmp_path / "one.fastq", vocab_size=7)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"build": "best"}, "greedy or policy"),
        ({"alpha": 3}, "from 0 to 2"),
        ({"rounds": 0}, "--rounds"),
        ({"policy": FIXTURE, "seed": 4}, "learns nothing"),
        ({"policy": "absent"}, "no such policy file"),
        ({"vocab_size": 6}, "no room for a merge"),
    ],
)
def test_bad_options_are_named(reads, options, message):
    with pytest.raises(fewtok.InputError, match=message):
        fewtok.tune(reads, **{"vocab_size": 50} | options)


def test_the_first_policy_format_opens():
    learned = Learned.load(FIXTURE)  # its only weights prefer the best right-hand token
    assert (learned.terms, learned.start.alpha) == (["phred", "position"], 0.72)
    rated = rated_of([([0, 1], [0.5, 0.1], 9), ([0, 2], [0.5, 0.9], 1), ([0, 3], [0.5, 0.6], 5)], 4)
    episode = Episode(MergeProblem(rated, 1, Score(0)))
    assert episode.candidates.right[learned.policy.choose(episode)] == 2


def test_a_damaged_policy_is_refused(tmp_path):
    _, header, arrays = array_files.read(FIXTURE, "policy", 1)
    (tmp_path / "cut").write_bytes(FIXTURE.read_bytes()[:-9])
    (tmp_path / "odd").write_bytes(
        array_files.pack("policy", 1, header, arrays | {"logit.weight": np.ones(3, "u1")})
    )
    for name in "cut", "odd":
        with pytest.raises(DamagedFile, match=name):
            Learned.load(tmp_path / name)
