"""A Dask cluster and an S3 server on the loopback interface, for the benchmark and the tests."""

import logging
import multiprocessing
import multiprocessing.forkserver
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest import mock

HOST = "127.0.0.1"
BUCKET = "bucket"
SECRET = "made-up-secret-key"

_SETTINGS = {
    # Workers are forked from a process that has imported these, so a killed one is back in a moment.
    "distributed.worker.multiprocessing-method": "forkserver",
    # LocalCluster gives a worker up for good if it is missing again this long after it was lost.
    "distributed.deploy.lost-worker-timeout": "1h",
}
_PRELOADED = [
    "distributed",
    "s3fs",
    "fewtok.counts.reduce",
    "fewtok.measure.compare.run",
    "numba.np.arraymath",
]


@contextmanager
def dask_cluster(workers: int) -> Iterator[Any]:
    """Every address is given, since without one Dask looks up a route to the internet to choose its own."""
    import dask
    from distributed import LocalCluster

    multiprocessing.set_forkserver_preload(_PRELOADED)
    multiprocessing.forkserver.ensure_running()
    with (
        mock.patch.dict(os.environ),  # Dask sets its workers' variables in this process
        dask.config.set(_SETTINGS),
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host=HOST,
            protocol="tcp://",
            dashboard_address=f"{HOST}:0",
            worker_dashboard_address=f"{HOST}:0",
            scheduler_kwargs={"dashboard": False},
            env={name: value for name, value in os.environ.items() if name.startswith("AWS_")},
            silence_logs=logging.CRITICAL,
        ) as cluster,
    ):
        yield cluster


@contextmanager
def s3_server() -> Iterator[Any]:
    """Yields a file system with one empty bucket. Workers that start inside the block see it too."""
    import s3fs
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer(HOST, port=0, verbose=False)
    server.start()
    settings = {
        "AWS_ENDPOINT_URL": f"http://{HOST}:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "made-up-key",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": os.devnull,
        "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
        "NO_PROXY": HOST,
        "no_proxy": HOST,
    }
    others = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "FSSPEC_"))}
    try:
        with mock.patch.dict(os.environ, others | settings, clear=True):
            system = s3fs.S3FileSystem(endpoint_url=settings["AWS_ENDPOINT_URL"], use_listings_cache=False)
            if system.exists(BUCKET):  # moto keeps its buckets for as long as the process lives
                system.rm(BUCKET, recursive=True)
            system.mkdir(BUCKET)
            yield system
    finally:
        s3fs.S3FileSystem.clear_instance_cache()
        server.stop()
