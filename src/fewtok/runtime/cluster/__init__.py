"""Running on a Dask cluster. Importing this loads no Dask; `client` and `worker` do."""

import os
from contextlib import AbstractContextManager, nullcontext
from typing import TYPE_CHECKING, Protocol, Union

from fewtok.runtime.imports import require

if TYPE_CHECKING:
    from distributed import Client

    from fewtok.runtime.cluster.client import Cluster


class HasScheduler(Protocol):
    """Any of Dask's cluster objects."""

    @property
    def scheduler_address(self) -> str: ...


Scheduler = Union[str, os.PathLike[str], HasScheduler, "Client"]


def connect(scheduler: Scheduler | None) -> "AbstractContextManager[Cluster | None]":
    """The cluster of an address, a scheduler file or a cluster object, for one `with` block."""
    if scheduler is None:
        return nullcontext()
    require("distributed", extra="cluster", purpose="--scheduler")
    from fewtok.runtime.cluster.client import Cluster

    return Cluster(scheduler)
