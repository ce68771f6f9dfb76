import warnings
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
import torch
from gymnasium.utils.env_checker import check_env
from planted_task import SLOTS, planted
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from slow_quality import rated_of

from fewtok.learn.tuning import MergeEnv, MergeProblem
from fewtok.learn.tuning.environment import Episode, RewardNormalizer, Rewards, sample_of
from fewtok.learn.tuning.merge_score import _CandidateScores, examples_of
from fewtok.learn.tuning.options import Plan
from fewtok.learn.tuning.policy import RewardBaseline, random_policy, rollout
from fewtok.learn.tuning.run import learn
from fewtok.training.merges import Score, train_quality_merges

corpus = cache(planted)


def reads(seed=0, mean="geometric"):
    rng = np.random.default_rng(seed)
    rows = [(rng.integers(0, 4, 60).tolist(), rng.uniform(0.3, 1, 60).tolist(), 1) for _ in range(30)]
    return rated_of(rows, 5, mean)


def test_gymnasium_accepts_the_environment():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(MergeEnv(MergeProblem(reads(), 20, Score())), skip_render_check=True)


def test_always_taking_the_first_action_is_the_greedy_build():
    environment = MergeEnv(MergeProblem(reads(), 40, Score(0.72)))
    observation, _ = environment.reset(seed=0)
    assert observation.shape == (326,)
    assert environment.action_masks().tolist() == [True] * 16 + [False] * 34
    assert not observation[26 + 16 * 6 :].any()
    assert [environment.step(0)[2] for _ in range(40)] == [False] * 39 + [True]
    greedy = train_quality_merges(reads(), 40, Score(0.72))
    assert environment.episode.merger.result().pairs.tolist() == greedy.pairs.tolist()


def test_the_running_summary_is_that_of_the_vocabulary():
    episode, choose = Episode(MergeProblem(reads(), 300, Score())), random_policy(np.random.default_rng(0))
    for _ in range(240):
        episode.merge(choose(episode))
    merger = episode.merger
    used = np.unique(merger.ids().values)
    lengths, qualities = merger.lengths(used), merger.qualities(used)
    by_quality = np.histogram(qualities, 10, (0, 1))[0] / len(used)
    by_count = np.histogram(np.log(merger.counts(used)), 10, (0, np.log(1802)))[0] / len(used)
    moments = [np.log1p(lengths.mean()), np.log1p(lengths.std()), qualities.mean(), qualities.std()]
    expected = [np.log(245 / 5) / 4, *moments, *by_quality, *by_count, 0.8]
    assert episode.observation()[:26] == pytest.approx(expected, abs=1e-5)


def test_rewards_by_hand():
    rated = rated_of([([0, 1], [0.2, 0.4], 3), ([0, 1, 2], [1, 1, 1], 1), ([2], [1], 9)], 3)
    task = MergeProblem(replace(rated, labels=np.array([7, 7, 2])), 1, Score(0))
    episode, rewards = Episode(task), Rewards(task)
    assert rewards.names == ["quality", "pmi", "brevity", "information"]
    information = 1 / 6 * np.log(2 / 6) + 5 / 6 * np.log(10 / 6)
    expected = [(3 * 0.3 + 1) / 4, np.log(4 * 18 / (4 * 4)), -2, information]
    assert rewards.of(episode.merger, episode.candidates, 0) == pytest.approx(expected, abs=1e-5)


def test_a_reward_is_scaled_by_those_before_it():
    scale = RewardNormalizer(2)
    scaled = [scale(np.array([value, 3.0])).tolist() for value in (1.0, 3.0, 5.0)]
    assert scaled == [[0, 0], [0, 0], [3, 0]]


def test_a_sample_is_bounded_and_drawn_from_all_of_one_long_document():
    symbols = np.arange(200_000) // 1000
    rated = rated_of([(symbols.tolist(), (symbols / 200).tolist(), 1)], 200)
    sample = sample_of(rated, 20_000, 0)
    assert 20_000 <= len(sample.pieces.values) < 22_000
    assert sample.pieces.values.min() < 50 < 150 < sample.pieces.values.max()
    assert sample.quality() == pytest.approx(sample.pieces.values / 200)
    assert sample.documents.tolist() == list(range(len(sample)))


def test_a_sample_keeps_labels_only_if_they_tell_documents_apart():
    assert sample_of(replace(reads(), labels=np.tile([0, 0, -1], 10)), 10**6, 0).labels is None
    assert (
        sample_of(replace(reads(), labels=np.tile([0, 3, -1], 10)), 10**6, 0).labels.tolist() == [0, 3] * 10
    )


def test_next_token_examples_cross_pieces_but_candidates_do_not():
    rated = rated_of([([0, 1], [1, 1], 1), ([0], [1], 1), ([1, 1], [1, 1], 1), ([0, 1], [1, 1], 1)], 2)
    rated = replace(rated, documents=np.array([0, 0, 0, 1]))
    merger = MergeProblem(rated, 1, Score()).merger()
    examples = examples_of(rated, merger.ids(), 2, merger.leaders(1))
    assert [examples.bags[row].tolist() for row in range(len(examples))] == [[0], [1, 2], [0], [1], [0]]
    assert examples.targets.tolist() == [0, 1, 0, 0, 0]  # the commonest token, 1, is class 0


@pytest.mark.parametrize("mean", ["arithmetic", "geometric"])
def test_the_relaxed_scores_are_the_trainers_under_other_parameters(mean):
    terms = np.concatenate([reads(0, mean).terms, reads(1, mean).terms])
    rated = replace(reads(0, mean), terms=terms, names=("a", "b"), weights=(0.5, 0.5))
    task = MergeProblem(rated, 9, Score(1))
    merger, moved = task.merger(), replace(task, score=Score(1.7, weights=(0.7, 0.3))).merger()
    candidates, theirs = merger.leaders(16), moved.leaders(16)
    margin = _CandidateScores(merger, merger.ids(), candidates, Rewards(task))
    logits = margin.logits(1.7, torch.tensor([0.7, 0.3], dtype=torch.float64)).numpy()
    scores = np.log(theirs.scores)[np.argsort(theirs.pairs)]
    assert logits[np.argsort(candidates.pairs)] == pytest.approx(
        (scores - scores.mean()) / scores.std(), abs=0.02
    )


def policy_and_random_rewards(seed):
    """Both on a corpus that the policy has not seen."""
    plan = Plan(rounds=1, policy_steps=1024, score_steps=0, seed=seed)
    policy = learn(MergeProblem(corpus(seed, documents=600), SLOTS, Score(1)), plan).policy
    task, rng = MergeProblem(corpus(seed + 100, documents=600), SLOTS, Score(1)), np.random.default_rng(seed)
    yardstick, even = RewardBaseline(task, rng), np.full(4, 0.25)
    randoms = [yardstick(rollout(task, random_policy(rng))[0], even) for _ in range(30)]
    greedy = yardstick(rollout(task, lambda _: 0)[0], even)  # which is what the policy does untrained
    return yardstick(rollout(task, policy.choose)[0], even), greedy, randoms


def test_the_trained_policy_beats_every_random_episode_and_its_untrained_self():
    trained, greedy, randoms = policy_and_random_rewards(0)
    assert trained > max(greedy, *randoms)


def bags(rated, merges):
    """Each document's token counts. The rows hold two symbols at most."""
    joined = np.full((rated.alphabet_size,) * 2, -1)
    joined[tuple(merges.pairs.T)] = np.arange(len(merges.pairs)) + rated.alphabet_size
    first, last = (
        rated.pieces.values[at] for at in (rated.pieces.offsets[:-1], rated.pieces.offsets[1:] - 1)
    )
    token, counts = joined[first, last], np.zeros((rated.documents.max() + 1, len(merges.tokens)))
    np.add.at(counts, (rated.documents, np.where(token >= 0, token, first)), 1)
    np.add.at(counts, (rated.documents, last), (token < 0) & (first != last))
    documents, firsts = np.unique(rated.documents, return_index=True)
    return counts[documents], rated.labels[firsts]


def grid_search(seed, best_alpha):
    """The middle of the alphas whose vocabularies give scikit-learn's classifier its lowest test loss."""
    train, test = corpus(seed, best_alpha), corpus(seed + 100, best_alpha)
    grid, losses = np.linspace(0, 2, 21), []
    for alpha in grid:
        merges = train_quality_merges(train, SLOTS, Score(alpha))
        model, (features, labels) = LogisticRegression().fit(*bags(train, merges)), bags(test, merges)
        losses.append(log_loss(labels, model.predict_proba(features)))
    assert min(losses) < min(losses[0], losses[-1]) - 0.1
    return grid[np.array(losses) < min(losses) + 0.005].mean()


def stage_two(rated, start, seed):
    return learn(MergeProblem(rated, SLOTS, Score(start)), Plan(rounds=3, policy_steps=0, seed=seed))


@pytest.mark.parametrize("best_alpha", [0.6, 1.3])
def test_alpha_moves_to_what_a_grid_search_finds_from_both_sides(best_alpha):
    found = grid_search(0, best_alpha)
    for start in 0.05, 1.95:
        learned = stage_two(corpus(0, best_alpha), start, 0)
        assert abs(learned.score.alpha - found) < min(0.2, abs(start - found) / 2)
        assert learned.rounds[-1].loss < learned.rounds[-1].loss_at_start


def test_a_misleading_quality_term_loses_weight_and_the_telling_reward_gains():
    learned = stage_two(corpus(0, misleading=True), 1, 0)
    assert learned.score.weights[1] < 0.3
    assert sum(learned.score.weights) == pytest.approx(1)
    assert learned.reward_names[np.argmax(learned.rounds[-1].reward_weights)] == "information"
