"""How hot loops are compiled. Importing this module loads Numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from fewtok.runtime import progress

F = TypeVar("F", bound=Callable[..., Any])


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and run without the GIL.

    Numba's cache notices a change to a kernel's own file only: after editing a kernel that another
    file calls, run `make clean-kernels`.
    """
    return cast(F, numba.njit(cache=True, nogil=True, error_model="numpy")(function))


def inline(function: F) -> F:
    """A helper of kernels, compiled into each caller."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


class _CompileNotice(event.Listener):
    """Explains the pause the first time that one of our kernels is not in the cache."""

    said = False

    def on_start(self, started: event.Event) -> None:
        if not self.said and str(started.data["dispatcher"].py_func.__module__).startswith("fewtok."):
            self.said = True
            progress.note("Compiling kernels for this machine. Only the first run waits for this.")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())
