import json
import os
import socket
import sys
import time
from operator import add, neg

import pytest

import fewtok
from fewtok.runtime import cluster
from fewtok.runtime.cluster.client import Cluster


def test_a_scheduler_that_does_not_answer(cli, corpus, tmp_path, monkeypatch):
    monkeypatch.setattr("fewtok.runtime.cluster.client.CONNECT_SECONDS", 0.3)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        result = cli("count", corpus, "-o", tmp_path / "out", "--scheduler", address)
    assert result.exit_code == 2
    assert f"Cannot reach the scheduler {address}: it does not answer" in result.stderr


@pytest.mark.parametrize("scheduler", ["", "8786", "absent.json"])
def test_what_is_no_address_starts_no_cluster(scheduler, corpus):
    with pytest.raises(fewtok.InputError, match="neither an address"):
        fewtok.count(corpus, scheduler=scheduler)


def test_a_scheduler_file_and_dask_objects_give_the_address(client, address, tmp_path):
    (tmp_path / "scheduler.json").write_text(json.dumps({"address": address}))
    for scheduler in (tmp_path / "scheduler.json", client, client.cluster):
        with cluster.connect(scheduler) as connected:
            assert list(connected.stream(neg, range(20))) == [-n for n in range(20)]


@pytest.mark.parametrize(("version", "words"), [("0.0.1", "has fewtok 0.0.1"), (None, "has no fewtok")])
def test_a_worker_with_another_fewtok(version, words, client, address, corpus):
    def pretend():
        import types

        sys.modules["fewtok.version"] = version and types.SimpleNamespace(__version__=version)

    worker = min(client.nthreads())
    client.run(pretend, workers=[worker])
    try:
        with pytest.raises(fewtok.InputError, match=f"The worker {worker} {words}"):
            fewtok.count(corpus, scheduler=address)
    finally:
        client.run(lambda: sys.modules.pop("fewtok.version") and None, workers=[worker])


def test_a_scheduler_without_workers(address, corpus, monkeypatch):
    monkeypatch.setattr("fewtok.runtime.cluster.client.FIRST_WORKER_SECONDS", 0.2)
    monkeypatch.setattr("distributed.Client.nthreads", lambda self: {})
    with pytest.raises(fewtok.InputError, match=f"has no workers. Start some with: dask worker {address}"):
        fewtok.count(corpus, scheduler=address)


@pytest.mark.parametrize("name", ["a", "b"])
def test_a_path_that_workers_cannot_see(name, address, tmp_path):
    """The first file is looked for before any task starts; one in the middle, by its task."""
    for each in "abc":
        (tmp_path / each).write_text("some text")
    sources = fewtok.corpus.expand(tmp_path)
    (tmp_path / name).unlink()
    with pytest.raises(fewtok.InputError, match=f"worker .*cannot see .*/{name}. Put the inputs"):
        fewtok.count(sources, domain="text", scheduler=address)


@pytest.mark.parametrize("on_error", ["stop", "skip"])
def test_bad_records_keep_their_file_and_line(on_error, cli, address, tmp_path, monkeypatch):
    lines = ['{"text": "a good record"}'] * 400
    lines[100:103] = ["", "", ""]
    lines[250] = lines[390] = '{"text": "cut'
    (tmp_path / "in.jsonl").write_text("\r\n".join(lines))
    monkeypatch.chdir(tmp_path)

    def complaints(*more):
        result = cli("count", "in.jsonl", "-o", "out", "--overwrite", "--on-error", on_error, *more)
        return [line for line in result.stderr.splitlines() if line.startswith(("error", "warning"))]

    (local,) = complaints()
    assert " in.jsonl, line 251: " in local
    assert complaints("--scheduler", address) == [local]


def test_a_pass_that_stays_here_says_so(address):
    with pytest.warns(fewtok.FewtokWarning, match="not the cluster"):
        assert fewtok.count(texts=["a b"], scheduler=address).total == 2


def test_a_fold_merges_neighbours_in_a_tree(address):
    answers = []
    with cluster.connect(address) as connected:
        tree = connected.fold(lambda n, _: (-n, n), range(17), tuple, answers.append)
    assert answers == [-n for n in range(17)]
    assert tree == (tuple(range(8)), tuple(range(8, 16)), 16)


def test_ctrl_c_stops_running_tasks_and_drops_the_rest(client, address, tmp_path):
    def endless(number, stop_if_cancelled):
        (tmp_path / "started").touch()
        while True:
            stop_if_cancelled()
            time.sleep(0.01)

    with (
        pytest.raises(KeyboardInterrupt),
        cluster.connect(address) as connected,
        connected.begun(endless, range(100)),
    ):
        while not (tmp_path / "started").exists():
            time.sleep(0.01)
        raise KeyboardInterrupt
    for worker in client.nthreads():  # each has one thread, which must be free again
        assert client.submit(add, 1, 2, workers=[worker], pure=False).result(60) == 3
    assert not [name for name in client.cluster.scheduler.worker_plugins if name.startswith("fewtok")]
    assert not [key for key in client.cluster.scheduler.tasks if str(key).startswith("run")]


@pytest.mark.parametrize("given", ["cluster", "client"])
def test_the_tls_settings_of_a_cluster_or_a_client_are_used(given, corpus):
    from distributed import Client, LocalCluster

    places = dict.fromkeys(["dashboard_address", "worker_dashboard_address"], "127.0.0.1:0")
    with (
        LocalCluster(
            n_workers=1, processes=False, security=True, protocol="tls://", host="127.0.0.1", **places
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        counts = fewtok.count(corpus / "big.jsonl", scheduler=cluster if given == "cluster" else client)
    assert counts.stats.documents == 400


@pytest.mark.parametrize("size", [0, -1], ids=["as long", "cut"])
def test_an_input_that_changes_while_workers_read_it(size, client, corpus, tmp_path, monkeypatch):
    lines = (corpus / "big.jsonl").read_bytes().splitlines(True)
    (path := tmp_path / "a.jsonl").write_bytes(b"".join(lines))
    os.utime(path, (0, 0))
    fold = Cluster.fold

    def changing(*args):
        path.write_bytes(b"".join(reversed(lines[: size or None])))
        return fold(*args)

    monkeypatch.setattr(Cluster, "fold", changing)
    with pytest.raises(fewtok.InputError, match=r"a\.jsonl.*(changed|unchanged)"):
        fewtok.count(path, scheduler=client)
