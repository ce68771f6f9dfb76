"""How hot loops are compiled. Importing this module loads Numba."""

import functools
import hashlib
import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import caching, event
from numba.core.runtime import rtsys

from fewtok.runtime import progress

F = TypeVar("F", bound=Callable[..., Any])

# Without `_nrt` no reference is counted, which was a tenth of the compiling. So no kernel can make an array.
_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True, "_nrt": False}
_CONFIG_LOCK = threading.Lock()
_SOURCES = Path(__file__).parents[2]
_IMPORT = re.compile(r"^from (fewtok[\w.]*) import (\([^)]*|.*)", re.MULTILINE)
_COMPILED = re.compile(r"^from fewtok.runtime.(kernels|intrinsics|simd) import", re.MULTILINE)


def kernel(function: F) -> F:
    """Compile on first use, cache on disk, and run without the GIL."""
    return _cached(function, nogil=True)


def kernel_with_gil(function: F) -> F:
    """A kernel that reads Python's objects."""
    return _cached(function, nogil=False)


def _cached(function: F, nogil: bool) -> F:
    compiled = numba.njit(function, nogil=nogil, **_OPTIONS)
    if numba.config.DISABLE_JIT:
        return cast(F, compiled)
    with _CONFIG_LOCK:  # the setting is the whole process's, and is read only here
        theirs, numba.config.CACHE_LOCATOR_CLASSES = numba.config.CACHE_LOCATOR_CLASSES, _LOCATORS
        try:
            compiled.enable_caching()
        except RuntimeError:  # neither the installation nor the user's cache folder can be written
            _CompileNotice.advice = "Set NUMBA_CACHE_DIR to a writable folder, or every run waits for this."
        finally:
            numba.config.CACHE_LOCATOR_CLASSES = theirs
    compiled.targetctx = _LoadingContext(compiled.targetctx)
    # This hook imports every installed extension of Numba, such as awkward, which takes 0.4 s.
    compiled._compilation_chain_init_hook = lambda: None
    return cast(F, compiled)


class _StampedByImports:
    """Numba renews a cached kernel when its own file changes, but the code also holds subroutines and
    constants from other files. After an update, a stale copy of those would write out of bounds."""

    def __init__(self, function: Callable[..., Any], file: str) -> None:
        super().__init__(function, file)  # type: ignore[call-arg]
        self.file = Path(file)

    def get_source_stamp(self) -> str:
        return _fingerprint(self.file)

    def get_disambiguator(self) -> str:
        """A part of the cache's file names. Numba unpickles an index before it looks at the stamp, which
        fails on one from before an update if it names a class that has moved."""
        return f"{super().get_disambiguator()}-{_fingerprint(self.file)[:12]}"  # type: ignore[misc]


class InCacheDir(_StampedByImports, caching.UserProvidedCacheLocator):
    pass


class InPycache(_StampedByImports, caching.InTreeCacheLocator):
    pass


class InUserCache(_StampedByImports, caching.UserWideCacheLocator):
    pass


_LOCATORS = ",".join(f"{__name__}.{locator.__name__}" for locator in (InCacheDir, InPycache, InUserCache))


class _LoadingContext:
    """The target context through which a kernel is loaded from the cache. Compiling uses Numba's own.

    Before a load, Numba's `refresh` imports all that its compiler knows, which adds half a second to every
    command. Finished code needs only the runtime.
    """

    def __init__(self, context: Any) -> None:
        self.context = context

    def refresh(self) -> None:
        rtsys.initialize(self.context)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.context, name)


@functools.cache
def _fingerprint(path: Path) -> str:
    """A hash of a file, of what it imports from fewtok, and so on through files with compiled code."""
    sources, waiting = {}, [path]
    while waiting:
        if (file := waiting.pop()) not in sources and file.is_file():
            sources[file] = source = file.read_text("utf-8")
            for module, names in _IMPORT.findall(source) if _COMPILED.search(source) else ():
                base = _SOURCES.joinpath(*module.split("."))
                modules = [base, base / "__init__", *(base / name for name in re.findall(r"\w+", names))]
                waiting += [module.with_suffix(".py") for module in modules]
    return hashlib.sha256("".join(sorted(sources.values())).encode()).hexdigest()


def inline(function: F) -> F:
    """A small helper over arrays, which Numba copies into each caller and compiles there again."""
    return cast(F, numba.njit(inline="always", error_model="numpy")(function))


def subroutine(function: F) -> F:
    """A function that only kernels call. It may take pointers, and is compiled once for all its callers."""
    return _inner(function)


def expanded(function: F) -> F:
    """A subroutine that LLVM copies into each caller."""
    return _inner(function, forceinline=True)


def _inner(function: Any, **options: bool) -> Any:
    return numba.njit(function, no_cpython_wrapper=True, **_OPTIONS, **options)


class _CompileNotice(event.Listener):
    """Explains the pause the first time that one of our kernels is not in the cache."""

    said = False
    advice = "Only the first run waits for this."

    def on_start(self, started: event.Event) -> None:
        if not self.said and str(started.data["dispatcher"].py_func.__module__).startswith("fewtok."):
            self.said = True
            progress.note(f"Compiling kernels for this machine. {self.advice}")

    def on_end(self, ended: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@contextmanager
def on_cache_miss(kernel: Any, act: Callable[[], object]) -> Iterator[None]:
    """Call `act` if `kernel` is about to be compiled in this block, unless no cache would keep the result."""

    class Listener(event.Listener):
        def on_start(self, started: event.Event) -> None:
            if started.data["dispatcher"] is kernel and kernel.stats.cache_path:
                act()

        def on_end(self, ended: event.Event) -> None:
            pass

    with event.install_listener("numba:compile", Listener()):
        yield
