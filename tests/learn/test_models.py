import math
from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
import torch
from small_models import KINDS, SMALL, fresh, rows, scrambled, sentences, training_text
from torch.utils.flop_counter import FlopCounterMode

from fewtok.learn import WordPooledModel
from fewtok.learn.models.head import greedy
from fewtok.learn.models.text_segmentation import cut_passages
from fewtok.learn.models.training import ModelTrainer, Run

AWKWARD = [
    b"\xff\x00\x80 \x80\x80\x80\x80\x80",
    "吾輩は猫である".encode() * 9,
    b" " * 70 + b"x" * 200,
    b"a",
    b"\r\n",
]

every_kind = pytest.mark.parametrize("kind", KINDS)


def spellings(model, targets):
    """The end of a word spells nothing."""
    return [
        model.units.spell(np.array([unit])) if unit < len(model.units) else b"" for unit in targets.tolist()
    ]


@every_kind
@torch.no_grad()
def test_changing_later_bytes_changes_no_earlier_prediction(kind):
    model, text = scrambled(kind), "the élan ok antidisestablishmentarianism 猫 sat".encode()
    features, targets, _ = model(rows(text))
    logits, ends = model.head(features), np.cumsum([len(piece) for piece in spellings(model, targets)])
    for at in range(len(text)):
        for tail in (b"Z" + text[at + 1 :], b" Q then ok"):
            other, others, _ = model(rows(text[:at] + tail))
            same = 0
            while same < min(len(targets), len(others)) - 1 and targets[same] == others[same]:
                same += 1
            # Up to the first unit that differs, and that one too: it is predicted before it is seen.
            torch.testing.assert_close(model.head(other)[: same + 1], logits[: same + 1], atol=1e-4, rtol=0)
            if kind in ("bytes", "word-pooled", "word-pooled:paper"):
                assert ends[same] >= at
            if same + 1 < min(len(targets), len(others)):
                assert not torch.allclose(model.head(other)[same + 1], logits[same + 1], atol=1e-4)


@every_kind
def test_a_text_scores_the_same_alone_and_among_others(kind):
    model, texts = scrambled(kind), [*AWKWARD, b"", *sentences(3)]
    alone = [model.bits(rows(text))[0] for text in texts]
    np.testing.assert_allclose(model.bits(rows(*texts)), alone, rtol=1e-5)
    assert alone[len(AWKWARD)] == 0


@every_kind
def test_each_byte_is_charged_once_and_so_is_each_end_of_a_word(kind):
    model, texts, charged = scrambled(kind), rows(*AWKWARD, *sentences(3)), []
    model.register_forward_hook(lambda _, given, predicted: charged.append((given[0], predicted)))
    total = model.bits(texts).sum()

    passages, nats = [], 0
    for group, (features, targets, counts) in charged:
        nats -= model.head(features).log_softmax(1)[torch.arange(len(targets)), targets].sum().item()
        for text, units in zip(group.to_bytes(), targets.split(counts.tolist()), strict=True):
            pieces = spellings(model, units)
            passages.append(b"".join(pieces))
            words = len(model.words(rows(text)).ids) if isinstance(model, WordPooledModel) else 0
            assert passages[-1] == text and pieces.count(b"") == words
    assert sorted(passages) == sorted(cut_passages(texts, SMALL.context).parts.to_bytes())
    assert sum(map(len, passages)) == len(texts.values)
    assert total == pytest.approx(nats / math.log(2), rel=1e-5)


@pytest.mark.parametrize(
    ("kind", "bits"),
    [
        ("bytes", 12 * 8),
        ("tokens", 8 * math.log2(263)),  # the| ok| |é's two bytes|l|a|n, of 262 tokens and a special
        ("word-pooled", (12 + 3) * math.log2(257)),
        ("word-pooled:paper", (12 + 3) * math.log2(257)),
        ("characters", 11 * math.log2(263)),  # é, 猫 and the five letters of книга are listed
        ("word-pooled:units=characters", (11 + 3) * math.log2(264)),
    ],
)
def test_an_untrained_model_is_uniform_and_scores_its_analytic_value(kind, bits):
    assert fresh(kind).score("the ok élan") == pytest.approx(bits / 12, rel=1e-6)


@every_kind
def test_random_bytes_cost_eight_bits_even_after_training_on_their_like(kind):
    noise = np.random.default_rng(0).integers(256, size=(2, 16_000), dtype=np.uint8)
    model = fresh(kind)
    ModelTrainer(model, Run(30, 5e-3, 0)).train(training_text([noise[0].tobytes()]), "")
    assert 8 <= model.score(noise[1].tobytes()) < 9.5


@every_kind
@torch.no_grad()
def test_writing_with_a_cache_predicts_what_scoring_does(kind):
    """The writer is led through known texts, in one batch, after prompts that end inside a word."""
    model, prompts = scrambled(kind), ["", "the ok 1", "cat sat, ok then 1"]
    texts = [prompt + "9 9 9 the ok cat sat, then ok the cat" for prompt in prompts]
    features, targets, counts = model(rows(*texts))
    ends = len(model.units)
    queues = []
    for prompt, logits, units in zip(
        prompts, model.head(features).split(counts.tolist()), targets.split(counts.tolist()), strict=True
    ):
        spelled = np.cumsum([0, *map(len, spellings(model, units))])
        queues.append(list(zip(logits, units.tolist(), strict=True))[np.searchsorted(spelled, len(prompt)) :])
    checked, waiting = [], set()

    def lead(logits):
        chosen = []
        for row, queue in enumerate(queues):
            expected, unit = (None, ends) if row in waiting else queue.pop(0)
            if expected is not None:
                allowed = logits[row].isfinite()
                torch.testing.assert_close(logits[row][allowed], expected[allowed], atol=1e-3, rtol=0)
                checked.append(unit)
            if unit == ends:
                waiting.add(row)
            chosen.append(unit)
        return torch.tensor(chosen)

    written = [b""] * 3
    for pieces in islice(model.write(rows(*prompts), lead), 6):
        written = [text + piece for text, piece in zip(written, pieces, strict=True)]
        waiting.clear()
    assert len(checked) >= 18
    assert all(t.encode().startswith(p.encode() + w) for t, p, w in zip(texts, prompts, written, strict=True))


@every_kind
def test_generating_runs_past_the_context_and_follows_its_seed(kind):
    model = scrambled(kind)
    first, again, other = (model.generate_bytes("ok " * 30, 80, seed=seed) for seed in (1, 1, 2))
    assert len(first) == 80 and first == again != other
    likeliest = b"".join(piece for (piece,) in islice(model.write(rows("ok"), greedy), 6))[:5]
    assert model.generate_bytes("ok", 5, temperature=0) == model.generate_bytes("ok", 5, top_k=1) == likeliest


@every_kind
def test_flops_of_matrices_equal_pytorchs_own_count(kind, monkeypatch):
    model, texts = fresh(kind), rows("the ok cat", "sat, then élan 1999")
    pairs = []

    def attend(layout, layer, projected):
        lengths = np.diff(np.append(np.flatnonzero(layout.positions == 0), len(layout.positions)))
        pairs.append(12 * projected[0, 0].numel() * (lengths**2).sum())
        return projected.sum(1).flatten(1)

    monkeypatch.setattr("fewtok.learn.models.attention.PaddedAttention.attend", attend)
    with FlopCounterMode(display=False) as counter:
        features, targets, _ = model(texts)
        model.head.nats(features, targets).sum().backward()
    assert model.flops(texts) == counter.get_total_flops() + sum(pairs)


def test_one_long_word_pads_no_other():
    model, seen = fresh("word-pooled"), []
    for ends in (model.encoder, model.decoder):
        ends.layers.blocks[0].project.register_forward_hook(lambda _, given, __: seen.append(len(given[0])))
    model(rows("a b c d e f g", "sixteen-letters!"))
    assert seen == [13 + 16 + 8] * 2  # the bytes, and a slot for each word


def test_a_seed_gives_every_model_the_same_core():
    cores = [fresh(kind).core.state_dict() for kind in ("bytes", "tokens", "word-pooled")]
    torch.testing.assert_close(cores[0], cores[1], atol=0, rtol=0)
    torch.testing.assert_close(cores[0], cores[2], atol=0, rtol=0)
    assert not torch.equal(
        fresh("bytes", seed=1).core.blocks[0].project.weight, cores[0]["blocks.0.project.weight"]
    )


@pytest.mark.parametrize("kind", ["tokens", "word-pooled:paper"])
def test_mixed_precision_gives_nearly_the_same_gradients(kind):
    gradients = []
    for mixed in (False, True):
        model = scrambled(kind, replace(SMALL, depth=1))
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            features, targets, _ = model(rows(*sentences(2)))
            loss = model.head.loss(features, targets)
        loss.backward()
        gradients.append(torch.cat([weight.grad.flatten() for weight in model.parameters()]))
    assert torch.cosine_similarity(*gradients, dim=0) > 0.98 and not torch.equal(*gradients)
