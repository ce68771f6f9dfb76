"""The GPU's way through a pass: its padding and its fusable arithmetic anywhere, and the whole on a GPU."""

from dataclasses import replace

import pytest
import torch
from small_models import SMALL, fresh, rows, scrambled, sentences, training_text
from torch.nn.functional import scaled_dot_product_attention

import fewtok
from fewtok.learn.models import attention, train_step, training
from fewtok.learn.models.train_step import GraphedBackward, backward_for, padded_batch, padded_loss
from fewtok.learn.models.training import ModelTrainer, Run

RUN = Run(40, 5e-3, 0)


def slow_varlen_attn(query, key, value, offsets, _, longest, __, window_size):
    lengths = offsets.diff().tolist()
    assert window_size == (-1, 0) and offsets.dtype == torch.int32 and max(lengths) <= longest
    sequences = zip(*(part.transpose(0, 1).split(lengths, 1) for part in (query, key, value)), strict=True)
    attended = [scaled_dot_product_attention(*sequence, is_causal=True) for sequence in sequences]
    return torch.cat([part.transpose(0, 1) for part in attended])


def taken_gradients(model):
    found = torch.cat([weight.grad.flatten() for weight in model.parameters()]).cpu()
    model.zero_grad(set_to_none=False)
    return found


def batches():
    """Of several shapes, each of which comes again."""
    return [
        rows(*(text[:40] for text in sentences(count, seed))) for seed in (0, 1, 0, 0) for count in (2, 9)
    ]


def test_a_padded_and_traced_pass_has_the_gradients_of_a_plain_one(monkeypatch):
    plain, padded = scrambled("tokens"), scrambled("tokens")
    backward = backward_for(plain)
    monkeypatch.setattr(attention, "varlen_attn", slow_varlen_attn)
    padded.core.compiles = padded.head.compiles = True
    graphs = []

    def traced(graph, inputs):
        graphs.append(graph)
        return graph.forward

    torch.compiler.reset()
    with torch.compiler.set_stance(force_backend=traced):
        for texts in batches():
            shape, values = padded_batch(padded, padded.units.encode(texts))
            loss = padded_loss(padded, shape, torch.from_numpy(values))
            loss.backward()
            torch.testing.assert_close(loss, backward(texts, 1))
            torch.testing.assert_close(taken_gradients(padded), taken_gradients(plain), atol=2e-3, rtol=1e-3)
    assert len(graphs) == 3  # before attention, after it, and the loss: no size compiles again
    torch.compiler.reset()


def test_batches_of_like_size_have_few_shapes_and_little_padding():
    model, settings = fresh("tokens"), replace(SMALL, batch_bytes=1 << 14)
    texts = training_text(sentences(3000), settings).batches(settings.batch_bytes, 0, range(40), 40)
    ids = [model.units.encode(batch) for batch in texts]
    shapes = [padded_batch(model, batch)[0] for batch in ids]
    assert len(set(shapes)) <= 4
    assert sum(shape.positions for shape in shapes) < 1.05 * sum(len(batch.values) for batch in ids)


@pytest.mark.cuda
@pytest.mark.parametrize(("kind", "graphed"), [("tokens", True), ("tokens", False), ("word-pooled", False)])
def test_a_gpu_has_the_cpus_loss_and_gradients(kind, graphed, monkeypatch):
    monkeypatch.setattr(train_step, "MAX_GRAPHED_SIZE", graphed << 29)
    models = scrambled(kind, size=0.15), scrambled(kind, size=0.15).cuda()
    on_cpu, on_gpu = map(backward_for, models)
    assert isinstance(on_gpu, GraphedBackward) == graphed
    for number, texts in enumerate(batches(), 1):
        assert on_gpu(texts, 1 / number).item() == pytest.approx(on_cpu(texts, 1 / number).item(), rel=5e-3)
        expected, found = map(taken_gradients, models)
        assert (found - expected).norm() < 0.04 * expected.norm()
        with torch.no_grad():  # a graph must see the weights of the moment
            for model in models:
                model.head.weight.neg_()


@pytest.mark.cuda
@pytest.mark.parametrize("kind", ["tokens", "word-pooled"])
def test_a_gpu_learns_resumes_and_scores_as_the_cpu_does(kind, tmp_path, monkeypatch):
    class Interrupted(ModelTrainer):
        def step(self, batch):
            if self.model.history.step == 15:
                raise KeyboardInterrupt
            return super().step(batch)

    text, on_cpu, on_gpu = training_text(), fresh(kind), fresh(kind, device="cuda")
    ModelTrainer(on_cpu, RUN).train(text, "")
    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(training, "SECONDS_BETWEEN_CHECKPOINTS", 0)
        patched.setattr(training, "MIN_TRAIN_TO_SAVE_RATIO", 0)
        Interrupted(fresh(kind, device="cuda"), RUN).train(text, "", tmp_path / "run")
    ModelTrainer(on_gpu, RUN).train(text, "", tmp_path / "run")
    assert on_gpu.history.curve[-1] == pytest.approx(on_cpu.history.curve[-1], rel=0.03)
    score = on_gpu.score(sentences(50, seed=3))
    assert len(on_gpu.generate_bytes("the", 30)) == 30
    assert score == pytest.approx(on_gpu.cpu().score(sentences(50, seed=3)), rel=1e-3)


@pytest.mark.cuda
def test_evaluate_and_its_tasks_run_on_a_gpu():
    train, test = (fewtok.corpus.Corpus(texts=sentences(count, seed)) for count, seed in ((400, 0), (30, 1)))
    result = fewtok.evaluate(
        ["bytes", "word-pooled"], train, test, preset=SMALL, budget="flops", task=["all"]
    )
    assert result.device == "cuda"
    for model in result.models:
        assert model["bits_per_byte"] < result.unigram_bits_per_byte
        assert model["tasks"]["training_memory_bytes"] > 0 and model["tasks"]["next_word_percent"] >= 0
