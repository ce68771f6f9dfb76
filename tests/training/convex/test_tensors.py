"""The GPU back end. Its code runs on the CPU here, and on a GPU too where there is one."""

import copy
import math

import numpy as np
import pytest
import torch
from convex_twins import brute_force, fewest_tokens, random_counts, relaxed_optimum, rows
from prose import PROSE
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from fewtok import count
from fewtok.certificate.bound import lower_bound
from fewtok.certificate.constraints import Constraints
from fewtok.counts import Counts
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import FewtokError
from fewtok.runtime.threads import Workers
from fewtok.training.convex import Goal, Solver, tensors
from fewtok.training.convex.relaxation import Relaxation
from fewtok.training.convex.solver import build_relaxation
from fewtok.training.convex.tensors import run_round

# Each has a CUDA kernel that does not make the host wait, and a result that the order of work cannot change.
ELEMENTWISE = {"abs", "add", "clamp", "div", "le", "masked_fill", "minimum", "mul", "pow", "rsub", "sub"}
MOVING = {"_to_copy", "copy", "index_select", "new_zeros", "slice", "unbind", "zero"}
SUMS = {"cumsum", "index_add", "sum"}  # of integers only


@pytest.fixture(params=["torch-cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return request.param


@pytest.fixture(scope="module")
def words():
    """Long enough for several threads to hold edges."""
    return random_counts(0, pieces=6000, letters=7, longest=12, most=6)


def chunk_size(monkeypatch, size):
    monkeypatch.setattr(tensors, "CHUNK_SIZES", dict.fromkeys(["cpu", "cuda", "meta"], size))


def solve(counts, slots, device, max_length=32, threads=1, constraints=None, **goal):
    with Workers(threads) as workers:
        return Solver(counts, max_length, workers, constraints).solve(slots, Goal(device=device, **goal))


def under_way(counts, device, slots=300, max_length=32, threads=1):
    """A relaxation with two required tokens, ready for the passes of its second round."""
    required = Ragged.of_bytes([bytes(piece[:3]) for piece in rows(counts.pieces) if len(piece) > 2][::2000])
    constraints = Constraints(required=required)
    relaxation = build_relaxation(counts, slots, max_length, constraints, Workers(threads), device=device)
    relaxation.advance(np.full(6, 0.8))
    relaxation._refresh()
    return relaxation


def state(relaxation, carried=False):
    edges = [stripe.in_use() if carried else stripe.edges for stripe in relaxation.stripes]
    return {
        "prices": relaxation.prices.copy(),
        "mean prices": relaxation.mean_prices.copy(),
        "shares": relaxation.candidates.shares.copy(),
        "slot price": np.array([relaxation.slot_price]),
        "flows": np.concatenate([each.flow[: each.first[-1]] for each in edges]),
        "wishes": np.concatenate([each.wish[: each.first[-1]] for each in edges]),
    }


@pytest.mark.parametrize(
    ("shape", "max_length", "threads", "size"),
    [
        ({"pieces": 6000, "letters": 7, "longest": 12, "most": 6}, 32, 3, 20_000),
        ({"pieces": 300, "longest": 12, "most": 10**9}, 4, 1, 10**6),
        ({"pieces": 12, "letters": 2, "longest": 300, "most": 3}, 300, 2, 1),
    ],
)
def test_passes_equal_the_kernels(device, monkeypatch, shape, max_length, threads, size):
    chunk_size(monkeypatch, size)
    ours = under_way(random_counts(1, **shape), device, 40, max_length, threads)
    twin, before = copy.deepcopy(ours), state(ours)
    arguments = np.array([0.7, 0.4]), np.array([0.0, 0.5]), 0.3
    ours._run(*arguments)
    Relaxation._run(twin, *arguments)
    assert len(ours.mask.required)
    assert ours.edges_swept == twin.edges_swept
    for (name, found), expected in zip(state(ours).items(), state(twin).values(), strict=True):
        np.testing.assert_allclose(found, expected, rtol=1e-3, atol=1e-3, err_msg=name)
        assert not np.allclose(found, before[name], rtol=1e-3, atol=1e-3), name


def test_the_same_candidates_fall_idle(device):
    ours = under_way(random_counts(1, pieces=6000, letters=7, longest=12, most=6), device, 40)
    twin, arguments = copy.deepcopy(ours), (np.full(6, 0.6), np.zeros(6), 0.2)
    ours._run(*arguments)
    Relaxation._run(twin, *arguments)
    assert 0 < twin.candidates.idle.mean() < 1
    assert (ours.candidates.idle == twin.candidates.idle).mean() > 0.99


def test_sums_keep_their_digits_far_into_a_chunk(device, monkeypatch):
    """Equal pieces get equal prices, though a float32 sum up to the last one would count in 32nds."""
    chunk_size(monkeypatch, 10**9)
    copies, piece = 40_000, b"abracadabra, a cadaver"
    counts = Counts(Ragged.of_bytes([piece] * copies), np.ones(copies, np.int64), 256)
    relaxation = build_relaxation(counts, 3, 7, None, Workers(1), np.zeros(copies, np.int64), device)
    first = relaxation.mean_prices[: len(piece)].copy()
    relaxation.advance(np.full(6, 0.8))
    prices = relaxation.mean_prices[: copies * len(piece)].reshape(copies, -1)
    assert (prices == prices[0]).all()
    assert (prices[0] != first).any()


@pytest.mark.parametrize("seed", range(4))
def test_the_bound_never_exceeds_the_brute_force_optimum(device, seed):
    counts, slots, max_length = random_counts(seed, pieces=5, longest=6), 1 + seed % 3, 2 + seed
    solution, best = (
        solve(counts, slots, device, max_length, max_passes=60),
        brute_force(counts, slots, max_length),
    )
    assert 0.9 * best <= lower_bound(counts, solution.prices) <= best <= solution.tokens
    assert solution.tokens == fewest_tokens(counts, set(rows(solution.learned)))


@pytest.mark.parametrize("seed", [1, 2])
def test_the_bound_stays_below_highs_and_equals_the_defaults(device, seed):
    counts = random_counts(seed, pieces=40, letters=2 + seed, longest=10, most=10 ** (1 + seed))
    ours, default = (
        lower_bound(counts, solve(counts, 8, on, max_passes=100).prices) for on in (device, None)
    )
    assert ours <= math.ceil(relaxed_optimum(counts, 8, 32) + 1e-6)
    assert ours == pytest.approx(default, 1e-3)


def test_the_bound_comes_within_a_tenth_of_a_percent_of_highs_on_prose(device):
    counts = count(texts=[PROSE[:4000]])
    optimum, solution = relaxed_optimum(counts, 150, 32), solve(counts, 150, device, max_passes=400)
    assert 0.999 * optimum <= lower_bound(counts, solution.prices) <= math.ceil(optimum + 1e-6)


def test_constraints_hold(device):
    counts = Counts.from_mapping({b"secret": 90, b"sect": 20, b"retry": 9})
    constraints = Constraints(required=Ragged.of_bytes([b"ry"]), forbids=lambda token: b"ec" in token)
    solution = solve(counts, 2, device, 4, constraints=constraints, max_passes=100)
    assert sorted(solution.learned.to_bytes()) == [b"cret", b"se"]
    assert lower_bound(counts, solution.prices) == solution.tokens == 2 * 90 + 3 * 20 + 4 * 9


def test_resizing_reweighing_and_diving_follow_the_default(device):
    counts = random_counts(2, pieces=400, letters=5, longest=9)

    def course(device):
        relaxation, bounds = build_relaxation(counts, 30, 32, None, Workers(1), device=device), []
        for change in (
            lambda: None,
            lambda: relaxation.resize(60),
            lambda: relaxation.reweigh(counts.counts**2),
        ):
            change()
            for _ in range(3):
                relaxation.advance(np.full(15, 0.4))
            bounds.append(relaxation.pricing.bound(relaxation.slots))
        before, dived = state(relaxation, carried=True), relaxation.dive(30)
        np.testing.assert_equal(state(relaxation, carried=True), before)
        return bounds, set(dived.tolist())

    (bounds, dived), (expected, expected_dived) = course(device), course(None)
    assert bounds == pytest.approx(expected, 2e-3)
    assert len(dived & expected_dived) > 50


def test_threads_and_chunks_change_nothing(device, monkeypatch, words):
    def outcome(threads, size):
        chunk_size(monkeypatch, size)
        solution = solve(words, 300, device, threads=threads, max_passes=16)
        return rows(solution.learned), solution.prices.values.tobytes(), solution.history

    threads = torch.get_num_threads()
    assert outcome(1, 10**9) == outcome(2, 30_000)
    assert torch.get_num_threads() == threads


class Operations(TorchDispatchMode):
    """Notes each operation, with the devices and the kinds of its tensors."""

    def __init__(self):
        super().__init__()
        self.names, self.devices, self.summed = set(), set(), set()

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **kwargs or {})
        if operation.namespace == "aten":
            self.names.add(name := operation.overloadpacket.__name__.rstrip("_"))
            touched = [each for each in tree_leaves((args, kwargs, result)) if isinstance(each, torch.Tensor)]
            self.devices |= {str(each.device) for each in touched}
            self.summed |= {result.dtype} if name in SUMS else set()
        return result


def test_a_round_stays_on_the_device_and_adds_only_integers(monkeypatch):
    """Tensors on `meta` have no values, so whatever would make the host wait for a GPU fails."""
    chunk_size(monkeypatch, 10**6)
    relaxation = under_way(random_counts(0, pieces=50), "torch-cpu", 10)
    relaxation._device = torch.device("meta")
    chunks, slots = relaxation._upload()
    with Operations() as seen:
        run_round(chunks, slots, [0.5], [0.1], 0.2)
    with pytest.raises(RuntimeError, match="meta"):
        slots.price.item()
    assert seen.devices == {"meta"}
    assert seen.names == ELEMENTWISE | MOVING | SUMS
    assert seen.summed == {torch.int64}


def test_a_full_device_is_explained(device, monkeypatch, words):
    relaxation = under_way(words, device)
    chunks, _ = relaxation._upload()
    held = sum(each.nbytes for chunk in chunks for each in vars(chunk).values() if torch.is_tensor(each))
    edges, positions = sum(len(chunk.flow) for chunk in chunks), len(words.pieces.values)
    assert held == pytest.approx(tensors.EDGE_BYTES * edges + tensors.POSITION_BYTES * positions, 1e-3)

    def fail_with(error):
        def run_round(*_):
            raise error

        monkeypatch.setattr(tensors, "run_round", run_round)
        relaxation._run(np.ones(1), np.zeros(1), 0.2)

    for error in torch.cuda.OutOfMemoryError("Tried to allocate"), RuntimeError("CUDA error: out of memory"):
        with pytest.raises(FewtokError, match=f"{device} is out of memory.* {edges:,} edges.*leave --device"):
            fail_with(error)
    with pytest.raises(RuntimeError, match="a bug"):
        fail_with(RuntimeError("a bug"))
