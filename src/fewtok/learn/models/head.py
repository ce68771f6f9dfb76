"""The LM head: sampling, and a chunked cross-entropy that never holds the logits of a whole batch."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, linear, pad

from fewtok.learn.device import compiled
from fewtok.learn.models.cpu_kernels import has_kernels, softmax_in_place
from fewtok.runtime.simd import WIDTH

Sampler = Callable[[Tensor], Tensor]  # from logits [rows, classes] to one class for each row

IGNORED = -100  # the target of padding, which only the compiled loss is given


def greedy(logits: Tensor) -> Tensor:
    return logits.argmax(1)


def sampler(temperature: float, top_k: int | None, seed: int) -> Sampler:
    generator = torch.Generator().manual_seed(seed % 2**63)

    def choose(logits: Tensor) -> Tensor:
        best, classes = logits.topk(min(top_k or logits.shape[1], logits.shape[1]))
        best = best.cpu().double()
        drawn = torch.multinomial(((best - best[:, :1]) / temperature).exp(), 1, generator=generator)
        return classes.gather(1, drawn.to(classes.device))[:, 0]

    return choose if temperature else greedy


class Head(nn.Module):
    """Starts at zero, so an untrained model is uniform."""

    compiles = False

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.zeros(classes, width))
        self.bias = nn.Parameter(torch.zeros(classes))

    def forward(self, features: Tensor) -> Tensor:
        return linear(features, self.weight, self.bias).float()

    def nats(self, features: Tensor, targets: Tensor) -> Tensor:
        """The cross-entropy of each target."""
        parts = _chunks(len(targets), self.weight)
        return torch.cat([cross_entropy(self(features[p]), targets[p], reduction="none") for p in parts])

    def loss(self, features: Tensor, targets: Tensor) -> Tensor:
        """The sum of `nats`, faster and in less memory where a gradient will follow."""
        if not torch.is_grad_enabled():
            return self.nats(features, targets).sum()
        weight: Tensor = self.weight
        bias: Tensor = self.bias
        # Tensor cores are several times slower on a size such as 50,257, and our kernel takes whole vectors.
        if spare := -len(bias) % (64 if self.compiles else WIDTH):
            weight, bias = pad(weight, (0, 0, 0, spare)), pad(bias, (0, spare), value=-1e4)
        of_chunk = compiled(_fusable_loss) if self.compiles else _loss_in_place
        return _SummedLoss.apply(features, weight, bias, targets, of_chunk)

    def flops(self, targets: int) -> float:
        return 6.0 * self.weight.numel() * targets


def _chunks(rows: int, weight: Tensor) -> Iterator[slice]:
    # On a CPU, a chunk of 4 MB stays in the cache, but under 128 rows the products slow down.
    step = max(128, (1 << (20 if weight.is_cpu else 28)) // len(weight))
    return (slice(start, start + step) for start in range(0, max(rows, 1), step))


def _loss_in_place(weight: Tensor, bias: Tensor, features: Tensor, targets: Tensor) -> tuple[Tensor, ...]:
    """The summed loss, and its gradients by the features, the weight and the bias."""
    errors = linear(features, weight).float()
    if has_kernels(errors.device):
        softmax_in_place(errors, bias)
    else:
        torch.softmax(errors.add_(bias), 1, out=errors)
    hits = torch.arange(len(errors), device=errors.device), targets
    total = -errors[hits].clamp_(min=torch.finfo(errors.dtype).tiny).log_().sum()
    errors[hits] -= 1
    return total, errors @ weight, (features.T @ errors).T, errors.sum(0)


def _fusable_loss(weight: Tensor, bias: Tensor, features: Tensor, targets: Tensor) -> tuple[Tensor, ...]:
    """`_loss_in_place` without in-place steps, so that the compiler never stores the logits in float32."""
    products = linear(features, weight)
    logs = (products.float() + bias).log_softmax(1)
    hits = torch.arange(len(bias), device=logs.device) == targets[:, None]
    errors = torch.where(targets[:, None] == IGNORED, 0, logs.exp() - hits.float()).to(products.dtype)
    total = -torch.where(hits, logs, 0).sum(1).sum()
    by_bias = errors.new_ones(8, errors.shape[0]) @ errors  # a product reads them faster than a sum does
    return total, errors @ weight, errors.T @ features, by_bias[0]


class _SummedLoss(torch.autograd.Function):
    """Takes the gradient of each chunk while its logits are at hand."""

    @staticmethod
    def forward(
        ctx: Any, features: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, of_chunk: Callable
    ) -> Tensor:
        by_features, sums = torch.empty_like(features), None
        for part in _chunks(len(targets), weight):
            # Detached, each is a plain tensor to the compiler, whatever it was made from.
            total, by_features[part], *by_weights = of_chunk(
                weight.detach(),
                bias.detach(),
                features=features[part].detach(),
                targets=targets[part].detach(),
            )
            found = [term.float() for term in (total, *by_weights)]
            sums = found if sums is None else list(map(Tensor.add_, sums, found))
        assert sums is not None
        ctx.save_for_backward(by_features, *sums[1:])
        return sums[0]

    @staticmethod
    def backward(ctx: Any, scale: Tensor) -> tuple[Tensor | None, ...]:
        return *(gradient * scale for gradient in ctx.saved_tensors), None, None
