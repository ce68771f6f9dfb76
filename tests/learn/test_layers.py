import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from torch.nn.functional import cross_entropy, gelu, scaled_dot_product_attention

from fewtok.learn.models import cpu_kernels
from fewtok.learn.models.attention import KernelAttention, PackedAttention, PaddedAttention
from fewtok.learn.models.head import Head
from fewtok.learn.models.transformer import Transformer, normalise

CPU = torch.device("cpu")


def slow_transformer(model, x, causal):
    """One sequence, with attention and rotations written out."""
    size = model.head_size
    angles = torch.arange(len(x))[:, None, None] / 10_000 ** (torch.arange(0, size, 2) / size)

    def turned(heads):
        even, odd, cos, sin = heads[..., ::2], heads[..., 1::2], angles.cos(), angles.sin()
        return torch.cat([even * cos - odd * sin, even * sin + odd * cos], -1)

    for block in model.blocks:
        query, key, value = block.project(normalise(x)).view(len(x), 3, -1, size).unbind(1)
        scores = torch.einsum("qhd,khd->hqk", turned(query), turned(key)) / size**0.5
        if causal:
            scores = scores.masked_fill(torch.ones(len(x), len(x)).triu(1) > 0, -torch.inf)
        x = x + block.mix(torch.einsum("hqk,khd->qhd", scores.softmax(2), value).flatten(1))
        x = x + block.narrow(gelu(block.widen(normalise(x))))
    return normalise(x)


@settings(max_examples=20)
@given(st.lists(st.integers(1, 40), min_size=1, max_size=9))
def test_packed_sequences_equal_each_one_alone(lengths):
    torch.manual_seed(0)
    model, x, sizes = Transformer(2, 16, 8), torch.randn(sum(lengths), 16), np.array(lengths)
    for weight in model.parameters():
        torch.nn.init.normal_(weight, std=0.3)
    layouts = [
        (PaddedAttention(sizes, CPU), True),
        *((PackedAttention(sizes, CPU, causal=c), c) for c in (True, False)),
    ]
    for layout, causal in layouts:
        expected = torch.cat([slow_transformer(model, part, causal) for part in x.split(lengths)])
        torch.testing.assert_close(model(x, layout), expected, atol=1e-4, rtol=0)
        wanted = torch.arange(0, len(x), 3)
        torch.testing.assert_close(model(x, layout, wanted), expected[wanted], atol=1e-4, rtol=0)


@settings(max_examples=20)
@given(
    st.lists(st.integers(0, 40), min_size=1, max_size=5).filter(any), st.booleans(), st.sampled_from([1, 9])
)
def test_the_kernels_attend_as_pytorch_does(lengths, causal, size):
    torch.manual_seed(0)
    projected = (size * torch.randn(sum(lengths), 3, 2, 32)).requires_grad_()
    sequences = (part.permute(1, 2, 0, 3) for part in projected.double().split(lengths))
    parts = [scaled_dot_product_attention(*each, is_causal=causal).transpose(0, 1) for each in sequences]
    theirs = torch.cat(parts).flatten(1).float()
    ours, by = (
        KernelAttention.of(np.array(lengths), causal=causal).attend(0, projected),
        torch.randn_like(theirs),
    )
    torch.testing.assert_close(ours, theirs, atol=1e-5 * size**3, rtol=0)
    gradients = (torch.autograd.grad(attended, projected, by) for attended in (ours, theirs))
    torch.testing.assert_close(*gradients, atol=1e-5 * size**3, rtol=0)


@pytest.mark.parametrize("threads", [0, 1000], ids=["PyTorch", "kernel"])
@pytest.mark.parametrize("classes", [7, 10_000])  # the second takes several chunks
def test_the_fused_loss_has_the_value_and_gradients_of_cross_entropy(classes, threads, monkeypatch):
    monkeypatch.setattr(cpu_kernels, "MAX_THREADS", threads)
    torch.manual_seed(0)
    head, features, targets = (
        Head(4, classes),
        torch.randn(150, 4, requires_grad=True),
        torch.randint(7, (150,)),
    )
    for weight in head.parameters():
        torch.nn.init.normal_(weight)
    inputs = features, head.weight, head.bias
    ours, theirs = head.loss(features, targets), cross_entropy(head(features), targets, reduction="sum")
    torch.testing.assert_close(ours, theirs)
    torch.testing.assert_close(head.nats(features, targets).sum(), theirs)
    torch.testing.assert_close(
        torch.autograd.grad(ours / 3, inputs), torch.autograd.grad(theirs / 3, inputs), atol=1e-4, rtol=1e-4
    )
