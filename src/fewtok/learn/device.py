"""PyTorch devices, mixed precision, compiling and threads."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar, cast

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from fewtok.runtime.errors import InputError
from fewtok.runtime.threads import machine_memory, thread_count

BYTES_PER_WEIGHT = 16  # itself, its gradient and AdamW's two moments, in float32

# Not cuDNN's, which plans again for every new shape.
_ATTENTION = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]

F = TypeVar("F", bound=Callable[..., Any])


def pick_device(name: str | None = None) -> torch.device:
    """The named device, or else the first CUDA one, or else the CPU."""
    gpus = torch.cuda.device_count()
    name = name or ("cuda" if gpus else "cpu")
    named = re.fullmatch(r"cpu|cuda(?::(0|[1-9][0-9]{0,2}))?", name)
    if not named:
        raise InputError(f"--device {name} is unknown. Give cpu, cuda or cuda:N.")
    if name != "cpu" and int(named[1] or 0) >= gpus:
        raise InputError(f"--device {name} is absent: PyTorch finds {gpus} CUDA devices. Give --device cpu.")
    return torch.device(name)


def check_fits(name: str, parameters: int, device: torch.device) -> None:
    """Refuse a model that could not take even one step."""
    is_gpu = device.type == "cuda"
    memory = torch.cuda.get_device_properties(device).total_memory if is_gpu else machine_memory()
    if BYTES_PER_WEIGHT * parameters > memory:
        raise InputError(
            f"{name} has {parameters:,} parameters, which take {BYTES_PER_WEIGHT * parameters / 1e9:,.1f} GB "
            f"to train, and {device} has {memory / 1e9:,.1f} GB. Give a smaller --preset, --width or --depth."
        )


@functools.cache
def has_bfloat16(device: torch.device) -> bool:
    """Ampere and later GPUs, which are also those that FlashAttention runs on."""
    return device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0)


@contextmanager
def mixed_precision(device: torch.device) -> Iterator[None]:
    """Products in bfloat16 on a GPU that has it. Weights and losses stay in float32."""
    if not has_bfloat16(device):
        yield
        return
    # A CUDA graph must cast the weights again each time that it runs.
    with torch.autocast(device.type, torch.bfloat16, cache_enabled=False), sdpa_kernel(_ATTENTION):
        yield


@functools.cache
def compiled(function: F) -> F:
    """Compiled once for any number of positions, which is the first dimension of each keyword argument."""
    fused = torch.compile(function, dynamic=False)

    def call(*weights: Any, **by_position: Tensor) -> Any:
        for tensor in by_position.values():
            torch._dynamo.maybe_mark_dynamic(tensor, 0)
        return fused(*weights, **by_position)

    return cast(F, call)


@contextmanager
def torch_threads(threads: int | None) -> Iterator[None]:
    """Use so many threads for a while (None leaves PyTorch's choice), and explain a full GPU."""
    before = torch.get_num_threads()
    torch.set_num_threads(thread_count(threads or before))
    try:
        yield
    except torch.cuda.OutOfMemoryError as error:
        raise InputError("The GPU is out of memory. Lower --pass-bytes; batches keep their size.") from error
    finally:
        torch.set_num_threads(before)
