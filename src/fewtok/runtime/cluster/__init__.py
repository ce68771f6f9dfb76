"""Running on a Dask cluster. Importing this loads no Dask; `client` and `jobs` do."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from typing import TYPE_CHECKING, TypeVar

from fewtok.runtime.cluster.base import Scheduler, stop_if_cancelled
from fewtok.runtime.errors import warn
from fewtok.runtime.imports import require

if TYPE_CHECKING:
    from fewtok.runtime.cluster.client import Cluster

__all__ = ["Scheduler", "connect", "current", "or_local", "stop_if_cancelled", "using", "warn_unused"]

W = TypeVar("W")


_current: ContextVar["Cluster | None"] = ContextVar("cluster", default=None)


def connect(scheduler: Scheduler | None) -> "AbstractContextManager[Cluster | None]":
    """The cluster of an address, a scheduler file or a cluster object, for one `with` block."""
    if scheduler is None:
        return nullcontext()
    require("distributed", extra="cluster", purpose="--scheduler")
    from fewtok.runtime.cluster.client import Cluster

    return Cluster(scheduler)


@contextmanager
def using(scheduler: Scheduler | None) -> Iterator[None]:
    """Let everything inside run on the cluster of an address, a scheduler file or a cluster object."""
    if scheduler is None:
        yield
        return
    require("distributed", extra="cluster", purpose="--scheduler")
    from fewtok.runtime.cluster.client import Cluster

    with Cluster(scheduler) as cluster:
        token = _current.set(cluster)
        try:
            yield
        finally:
            _current.reset(token)


def current() -> "Cluster | None":
    return _current.get()


def or_local(workers: AbstractContextManager[W]) -> "AbstractContextManager[W | Cluster]":
    """The cluster in use, or else these local workers."""
    return nullcontext(cluster) if (cluster := current()) else workers


def warn_unused(what: str) -> None:
    """Say, before it takes hours, that a pass stays here although there is a cluster."""
    if current():
        warn(f"This machine, and not the cluster, reads {what}.")
