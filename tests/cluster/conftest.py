"""One S3 server and one cluster for this folder. They end with it, so that no later test meets them."""

import functools
import gzip
import json
import random
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fewtok
from benchmarks import loopback

_running = ExitStack()


@functools.cache
def _server():
    return _running.enter_context(loopback.s3_server())


@functools.cache
def _cluster():
    from distributed import Client

    _server()
    cluster = _running.enter_context(loopback.dask_cluster(2))
    return _running.enter_context(Client(cluster, set_as_default=False))


def pytest_runtest_teardown(nextitem):
    if nextitem is None or nextitem.path.parent != Path(__file__).parent:
        _running.close()
        _server.cache_clear()
        _cluster.cache_clear()


@pytest.fixture
def s3():
    return _server()


@pytest.fixture
def client(monkeypatch):
    """With parts and batches so small that the corpus makes dozens of tasks."""
    monkeypatch.setattr("fewtok.corpus.distributed.MIN_PART_BYTES", 1)
    monkeypatch.setattr("fewtok.corpus.distributed.PARTS_PER_THREAD", 8)
    _cluster().wait_for_workers(2, timeout=60)
    return _cluster()


@pytest.fixture
def address(client):
    return client.scheduler.address


@pytest.fixture(scope="session")
def corpus(tmp_path_factory):
    """Files that can be divided and files that cannot. Each repeats documents of the others."""
    chance = random.Random(0)
    words = ["".join(chance.choices("etaoinshrdlué", k=chance.randint(2, 7))) for _ in range(400)]
    texts = [" ".join(chance.choices(words, k=chance.randint(20, 90))) + "." for _ in range(500)]

    def records(count):
        chosen = (chance.choice(texts) + chance.choice(["", "", " Or so."]) for _ in range(count))
        return [{"text": text, "lang": chance.choice(["en", "de"])} for text in chosen]

    def lines(count):
        return "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in records(count)).encode()

    folder = tmp_path_factory.mktemp("corpus")
    (folder / "more").mkdir()
    (folder / "big.jsonl").write_bytes(lines(400))
    (folder / "more" / "packed.jsonl.gz").write_bytes(gzip.compress(lines(100)))
    pq.write_table(pa.Table.from_pylist(records(300)), folder / "table.parquet", row_group_size=40)
    for number in range(4):
        (folder / "more" / f"{number}.txt").write_text(texts[number], "utf-8")
    return folder


@pytest.fixture(scope="session")
def tokenizer(corpus, tmp_path_factory):
    folder = tmp_path_factory.mktemp("tokenizer") / "small"
    fewtok.train(corpus, vocab_size=400, method="bpe").save(folder)
    return folder


@pytest.fixture(scope="session")
def contents():
    """The bytes of a file, or of each file in a folder."""

    def read(path):
        files = [path] if path.is_file() else [file for file in path.rglob("*") if file.is_file()]
        assert files
        return {file.relative_to(path).as_posix(): file.read_bytes() for file in files}

    return read


@pytest.fixture(scope="session")
def run(cli):
    def succeed(*args):
        result = cli(*args)
        assert result.exit_code == 0, result.stderr
        return result

    return succeed
