"""Training some rows of a frozen model, with checkpoints that resume exactly."""

import hashlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from fewtok.learn.adapt.options import AdaptOptions
from fewtok.learn.adapt.pretrained import Pretrained
from fewtok.learn.adapt.rows import OFFSET_RATE, Rows, frequency_offsets, gate, neighbour_features
from fewtok.learn.adapt.token_stream import NONE, TokenStream
from fewtok.runtime import progress
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.checkpoints import Folder, Saved
from fewtok.runtime.errors import InputError

WINDOW = 128  # tokens
MAX_EPOCHS = 3
START_WINDOWS = 8  # of each text, for the start
ROUND_STEPS = 32  # between two looks at fresh ordinary text and at all of the old head
ORDINARY_WEIGHT = 4
ORDINARY_MARGIN, REPLY_MARGIN = 6.5, 10  # nats; the states seen are few, and must stand for worse ones
VARIANCE_WEIGHT = 0.045
LIKELY_ROWS, OTHER_ROWS = 512, 256  # of the old head in a step: by probability and by count each; uniformly
MAX_GRADIENT = 2  # at one position, times the median; some models give a few that are 100 times larger
WARM_UP_STEPS = 3
# After so many steps, the rate falls as their square root. A row's own offset learns from few of them.
STEADY_STEPS, OWN_STEADY_STEPS = 32, 128
OWN_DECAY = 0.05  # pulls a row back to what its features give
MOMENTUM = 0.8  # Muon's
ALTERNATIVES = 32  # to each target
LAST_SMOOTHING = 0.3  # its strength at the end, against 1 at the start
MIXING_ROUNDS = 10


@dataclass
class History:
    steps: int = 0
    tokens: int = 0
    seconds: float = 0.0


class RowTrainer:
    """The loss is the new text's cross-entropy, plus what the trained head rows add to the ordinary text's.

    Ordinary text has next to no trained ids, so its hidden states stay, and that term needs no backward pass
    through the model. Nor has the frozen head a gradient, so a weighted sample of its rows stands for it.
    """

    def __init__(
        self,
        base: Pretrained,
        trained: Tensor,
        parts: Ragged,
        text: TokenStream,
        ordinary: TokenStream,
        replies: Tensor,
        options: AdaptOptions,
    ) -> None:
        """The `trained` ids ascend to the last id. `base` has their mean rows, and `parts` their old ids.

        `replies` has hidden states from the base's own replies in chats, or no rows.
        """
        self.base, self.text, self.ordinary, self.options = base, text, ordinary, options
        self.trained, self.size = trained.to(base.device), int(trained[-1]) + 1
        self._rows = torch.full((self.size,), NONE, device=base.device)  # each id's, among the trained
        self._rows[self.trained] = torch.arange(len(trained), device=base.device)
        self.history, self._round = History(), 0
        batch = options.batch_tokens or (512 if base.device.type == "cpu" else 4096)
        self.length = min(WINDOW, base.context, batch)
        self.batch_windows = batch // self.length
        self.tokens = MAX_EPOCHS * len(text.ids) if options.train_tokens is None else options.train_tokens
        self._counts = torch.bincount(text.ids, minlength=self.size).to(base.device) + 0.1
        # A text with few trained tokens is much like the ordinary one, and would feel a wide margin too.
        self._share = float(self._counts[self.trained].sum() / self._counts.sum())
        self._look_at_ordinary(0, START_WINDOWS)
        self._replies, self._reply_limits = replies, self._frozen_sums(replies) - REPLY_MARGIN
        self.tables = self._start(parts)
        groups = [
            {
                "params": [rows.own for rows in self.tables],
                "steady": OWN_STEADY_STEPS,
                "weight_decay": OWN_DECAY,
            },
            {"params": [rows.shared for rows in self.tables], "steady": STEADY_STEPS},
        ]
        self._adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), weight_decay=0, fused=True)
        for rows in self.tables:
            for weight in rows.own, rows.shared:  # now, so that a checkpoint has somewhere to go
                moments = {name: torch.zeros_like(weight) for name in ("exp_avg", "exp_avg_sq")}
                self._adam.state[weight] = {"step": weight.new_zeros(())} | moments
        self._momenta = [torch.zeros_like(rows.weights) for rows in self.tables]

    @torch.no_grad()
    def _start(self, parts: Ragged) -> list[Rows]:
        """The input rows and then the head rows, or the tied ones alone.

        An input row leans to its last part and a head row to its first, which is what predicted it so far.
        """
        base, trained = self.base, self.trained
        lists = [row or [id] for id, row in zip(trained.tolist(), parts.tolist(), strict=True)]
        inputs = (base.embeddings[trained] + base.embeddings[[row[-1] for row in lists]]).float() / 2
        head = (base.head[trained] + base.head[[row[0] for row in lists]]).float() / 2
        if base.is_tied:
            inputs = head = (inputs + head) / 2
        ids = self.text.inputs(self.text.windows(0, START_WINDOWS, self.length, self.options.seed + 1))
        ids = ids.to(base.device)
        hidden = base.hidden_states(self._embedded(ids, inputs[self._rows[ids]]))
        others = torch.cat([self._ordinary_states, self._replies])
        sample, direction = hidden[1::4], gate(hidden, others)
        frozen, products = self._frozen_logits(sample), sample @ head.T
        gated = (sample @ direction)[:, None]
        offsets = frequency_offsets(
            lambda offsets: base.finished(products + gated * offsets, trained),
            frozen.logsumexp(1),
            self._counts[trained] / self._counts.sum(),
        )
        self._chances = self._chances_of_frozen_rows(frozen)
        features = neighbour_features(self.text.ids, trained.cpu(), self.options.seed).to(base.device)
        both = torch.cat([hidden, others])
        tables = [Rows(head + offsets[:, None] * direction, features, float(base.head.std()), both)]
        return tables if base.is_tied else [Rows(inputs, features, float(base.embeddings.std())), *tables]

    def _embedded(self, ids: Tensor, rows: Tensor) -> Tensor:
        is_trained = self._rows[ids, None] != NONE
        return torch.where(is_trained, rows * self.base.embedding_scale, self.base.embed(ids))

    def _frozen_logits(self, hidden: Tensor) -> Tensor:
        return self.base.logits(hidden, slice(self.size)).index_fill_(1, self.trained, -math.inf)

    @torch.no_grad()
    def _look_at_ordinary(self, first: int, count: int) -> None:
        ids = self.ordinary.inputs(self.ordinary.windows(first, count, self.length, self.options.seed))
        self._ordinary_states = self.base.hidden_states(self.base.embed(ids.to(self.base.device)))
        margins = torch.full(ids.shape, ORDINARY_MARGIN * self._share, device=self.base.device)
        margins[:, 0] = 0  # all texts start from the same state
        self._ordinary_limits = self._frozen_sums(self._ordinary_states) - margins.flatten()

    def _frozen_sums(self, hidden: Tensor) -> Tensor:
        return torch.cat([self._frozen_logits(part).logsumexp(1) for part in hidden.split(256)])

    def _chances_of_frozen_rows(self, logits: Tensor) -> Tensor:
        counts = self._counts.index_fill(0, self.trained, 0)
        chances = LIKELY_ROWS * (logits.softmax(1).mean(0) + counts / counts.sum()) + OTHER_ROWS / self.size
        return chances.clamp(max=1)

    @property
    def done(self) -> float:
        """The share of the budget that is spent, of time or of tokens."""
        by_tokens = self.history.tokens / self.tokens if self.tokens else 1
        return min(1, max(by_tokens, self.history.seconds / self.options.seconds))

    def train(self, folder: Folder | None = None) -> History:
        """Train, and put the rows into the model."""
        history = self.history
        path = folder and folder.path("adapting", self._identity())
        if folder and path and folder.load(path, self._restore):
            progress.note(f"Training the new rows: resuming at {self.done:.0%}")
        loss = math.nan
        with progress.task("Training the new rows", 1) as task:
            while self.done < 1:
                started = time.monotonic()
                latest = self.step()
                history.seconds += time.monotonic() - started
                loss = latest if math.isnan(loss) else 0.9 * loss + 0.1 * latest
                task.update(self.done, f"{history.tokens:,} tokens, loss {loss:.3f}")
                if folder and path and (folder.is_due or self.done == 1):
                    with folder.saving():
                        arrays = (t.detach().cpu().numpy().ravel() for t in self._state())
                        folder.save(path, vars(history), ((str(n), each) for n, each in enumerate(arrays)))
        with torch.no_grad():
            for table, rows in (self.base.embeddings, self.tables[0]), (self.base.head, self.tables[-1]):
                self.base.set_rows(table, self.trained, rows.coordinates() @ rows.basis)
        return history

    def step(self) -> float:
        """Learn from one batch, and give its cross-entropy."""
        base, history, count = self.base, self.history, self.batch_windows
        if (number := history.steps // ROUND_STEPS) != self._round:
            self._round, size = number, max(START_WINDOWS, 2 * count)
            self._look_at_ordinary(number * size, size)
        random = np.random.default_rng([self.options.seed, history.steps, 1])
        windows = self.text.windows(history.steps * count, count, self.length, self.options.seed)
        ids, places = self.text.inputs(windows).to(base.device), windows.flatten()
        targets = torch.cat([self.text.ids[places, None], self.text.alternatives(places, ALTERNATIVES)], 1)
        targets = targets.to(base.device)
        coordinates = [rows.coordinates() for rows in self.tables]
        inputs = functional.embedding(self._rows[ids].clamp(min=0), coordinates[0]) @ self.tables[0].basis
        embedded = self._embedded(ids, inputs)
        embedded.register_hook(_clipped)
        hidden = base.hidden_states(embedded)

        def trained_logits(states: Tensor) -> Tensor:
            return base.finished(states @ self.tables[-1].basis.T @ coordinates[-1].T, self.trained)

        chances = self._chances.index_fill(0, targets[targets != NONE], 1).index_fill(0, self.trained, 0)
        draws = torch.from_numpy(random.random(self.size, np.float32)).to(base.device)
        sampled = (draws < chances).nonzero()[:, 0]
        logits = torch.cat([trained_logits(hidden), base.logits(hidden, sampled) - chances[sampled].log()], 1)
        rows = self._rows[targets]
        columns = torch.where(rows != NONE, rows, len(self.trained) + torch.searchsorted(sampled, targets))
        losses = -logits.log_softmax(1).gather(1, columns)
        loss = smoothed_loss(losses, targets, 1 - (1 - LAST_SMOOTHING) * self.done)
        (loss + self._harm(trained_logits, len(places), random)).backward()
        self._update()
        history.steps, history.tokens = history.steps + 1, history.tokens + len(places)
        if history.steps % ROUND_STEPS == 0:
            self._chances = self._chances_of_frozen_rows(self._frozen_logits(hidden.detach()[:512]))
        return losses[:, 0].mean().item()

    def _harm(self, logits_of: Callable[[Tensor], Tensor], count: int, random: np.random.Generator) -> Tensor:
        """What the trained rows take from the frozen ones, with a margin, at `count` states of each kind.

        The new text's states leave many directions unused, and there the rows drift until one wins by chance.
        The variance of their logits holds all of them back, where the margin finds only those that lead.
        """
        kinds = (
            (self._ordinary_states, self._ordinary_limits, ORDINARY_WEIGHT),
            (self._replies, self._reply_limits, 1),
        )
        harm = self._ordinary_limits.new_zeros(())
        for states, limits, weight in kinds:
            if len(states):
                some = torch.from_numpy(random.integers(len(states), size=count))
                logits = logits_of(states[some])
                harm = harm + weight * functional.softplus(logits.logsumexp(1) - limits[some]).mean()
                harm = harm + VARIANCE_WEIGHT * self._share * logits.var(1, correction=0).mean()
        return harm

    @torch.no_grad()
    def _update(self) -> None:
        """AdamW for the offsets, and Muon for the features' weights, whose gradient is of low rank."""
        step, weights = self.history.steps, [weight for rows in self.tables for weight in rows.parameters()]
        if not nn.utils.clip_grad_norm_(weights, 1.0).isfinite():
            raise InputError(
                f"Training diverged at step {step + 1:,}. Give an --lr below {self.options.lr:g}."
            )
        rate = self.options.lr * min((step + 1) / WARM_UP_STEPS, 1 - self.done)
        for group in self._adam.param_groups:
            group["lr"] = rate / math.sqrt(max(1, step / group["steady"]))
        self._adam.step()
        rate /= math.sqrt(max(1, step / STEADY_STEPS))
        for rows, momentum in zip(self.tables, self._momenta, strict=True):
            gradient = rows.weights.grad
            assert gradient is not None
            momentum.mul_(MOMENTUM).add_(gradient)
            left, _, right = torch.linalg.svd(gradient + MOMENTUM * momentum, full_matrices=False)
            rows.weights.sub_(left @ right, alpha=rate * math.sqrt(gradient.shape[1]))
            rows.zero_grad()

    def _state(self) -> list[Tensor]:
        moments = [tensor for state in self._adam.state.values() for tensor in state.values()]
        rows = [tensor for table in self.tables for tensor in table.state_dict().values()]
        return [self._chances, *rows, *moments, *self._momenta]

    def _restore(self, saved: Saved) -> bool:
        """All is read before anything changes, so that a damaged file leaves a fresh start."""
        history = {name: saved.value(name, type(value)) for name, value in vars(History()).items()}
        arrays = [saved.array(str(n), np.float32, each.numel()) for n, each in enumerate(self._state())]
        vars(self.history).update(history)
        for tensor, array in zip(self._state(), arrays, strict=True):
            tensor.copy_(torch.from_numpy(array).view(tensor.shape))
        return True

    def _identity(self) -> list[object]:
        """All that decides the rows. A few entries of each weight stand for the model."""
        digest = hashlib.sha256()
        weights = (w.flatten()[:: w.numel() // 1021 + 1].float() for w in self.base.model.parameters())
        for tensor in self.text.ids, self.ordinary.ids, *weights:
            digest.update(tensor.cpu().contiguous().numpy().data)
        options, batch = self.options, [self.batch_windows, self.length]
        return [
            digest.hexdigest(),
            self.trained.tolist(),
            batch,
            self.tokens,
            options.seconds,
            options.lr,
            options.seed,
            [OFFSET_RATE, ORDINARY_MARGIN, REPLY_MARGIN, VARIANCE_WEIGHT],
        ]


def smoothed_loss(losses: Tensor, targets: Tensor, strength: float) -> Tensor:
    """The mean loss of the targets in the first column, smoothed towards the alternatives in the others.

    Those teach many rows at each position, but only what an n-gram model knows. So their weight follows the
    share that such a model has in its best mixture with this one, which is found by EM.
    """
    is_given = targets[:, 1:] != NONE
    given = is_given.sum(1)
    own, others = losses[:, 0], (losses[:, 1:] * is_given).sum(1) / given.clamp(min=1)
    by_ngram = (targets[:, 1:] == targets[:, :1]).sum(1) / given.clamp(min=1)
    by_model, share = (-own.detach()).exp().clamp(min=1e-30), own.new_tensor(0.5)
    for _ in range(MIXING_ROUNDS):
        share = (share * by_ngram / (torch.lerp(by_model, by_ngram, share) + 1e-30)).mean()
    return torch.lerp(own, others, strength * (2 * share).clamp(max=1) * (given > 0)).mean()


def _clipped(gradient: Tensor) -> Tensor:
    norms = gradient.norm(dim=-1, keepdim=True)
    return gradient * (MAX_GRADIENT * norms.median() / norms.clamp(min=1e-30)).clamp(max=1)
