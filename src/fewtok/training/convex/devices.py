"""Checking the solver's `--device`. Only a device other than the default loads PyTorch."""

import re

from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require

DEFAULT_DEVICE = "cpu"  # the Numba kernels
TENSORS_ON_CPU = "torch-cpu"  # the code of the GPU back end, without a GPU

_GPU = re.compile(r"cuda(?::(0|[1-9][0-9]{0,2}))?")


def check_device(device: str | None) -> None:
    """Refuse an unknown name, a missing PyTorch or a missing GPU."""
    if device in (None, DEFAULT_DEVICE):
        return
    gpu = _GPU.fullmatch(str(device))
    if not gpu and device != TENSORS_ON_CPU:
        raise InputError(f"There is no --device {device!r}. Choose from cpu, cuda, cuda:N, {TENSORS_ON_CPU}.")
    torch = require("torch", extra="lm", purpose=f"--device {device}")
    if not gpu:
        return
    if not torch.backends.cuda.is_built():
        raise InputError(
            f"--device {device} needs a PyTorch built for CUDA, and {torch.__version__} is not. "
            "Install one, or leave --device out."
        )
    if int(gpu[1] or 0) >= (found := torch.cuda.device_count()):
        raise InputError(
            f"--device {device} is absent: PyTorch finds {found} CUDA device(s), numbered from 0. "
            "Check the driver and CUDA_VISIBLE_DEVICES, or leave --device out."
        )
