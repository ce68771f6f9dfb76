"""A cluster of two workers gives the bytes of the local run, also when a worker is killed midway."""

import csv
import gzip
import os
import random
import signal

import pytest
from distributed import WorkerPlugin
from one_pass import AIMS, trained, write_corpus

import fewtok
from fewtok.counts import MemoryLimit
from fewtok.counts.statistics import Needs
from fewtok.domains import open_corpus
from fewtok.options import SchedulerOptions

COMMANDS = {
    "count": "count {corpus} -o {out}",
    "count for aims": "count {corpus} -o {out} --robust --balance file --min-documents 3 --holdout 10%",
    "train": "train {corpus} -o {out} --vocab-size 320 --gap 1",
    "curate": "curate {corpus} -o {out} --steps repair,exact-dedup,near-dedup,injection",
    "encode": "encode {tokenizer} {corpus} -o {out} --format megatron --shard-size 40000",
    "compare": "compare {corpus} -t {tokenizer} --by lang --csv {out}",
}


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr("fewtok.corpus.corpus.BATCH_DOCUMENTS", 50)
    monkeypatch.setattr("fewtok.curation.executor.BATCH_DOCUMENTS", 50)
    monkeypatch.setattr("fewtok.measure.compare.batches.BATCH_DOCUMENTS", 50)


def killer(mark):
    class Killer(WorkerPlugin):
        """Kills the first worker that starts on a third task, with results that nobody has fetched."""

        started = 0

        def transition(self, key, start, finish, **_):
            self.started += finish == "executing" and str(key).startswith("run")
            if self.started == 3:
                try:
                    mark.touch(exist_ok=False)
                except FileExistsError:
                    return
                os.kill(os.getpid(), signal.SIGKILL)

    return Killer()


def without_speeds(path):
    rows = list(csv.DictReader(path.read_text("utf-8").splitlines()))
    assert len(rows) == 4
    return [{key: value for key, value in row.items() if "second" not in key} for row in rows]


@pytest.mark.parametrize("name", COMMANDS)
def test_outputs_are_the_local_ones(name, run, client, address, corpus, tokenizer, contents, tmp_path):
    def output(folder, *more):
        places = {"corpus": corpus, "tokenizer": tokenizer, "out": tmp_path / folder}
        run(*(word.format(**places) for word in COMMANDS[name].split()), *more)
        return without_speeds(tmp_path / folder) if name == "compare" else contents(tmp_path / folder)

    local = output("local", "--threads", 1)
    assert output("cluster", "--scheduler", address) == local

    client.register_plugin(killer(tmp_path / "killed"), name="killer")
    try:
        assert output("survived", "--scheduler", address) == local
    finally:
        client.wait_for_workers(2, timeout=60)
        client.unregister_worker_plugin("killer")
    assert (tmp_path / "killed").exists()
    if name == "curate":
        assert {"removed/exact-dedup-00000.jsonl", "removed/near-dedup-00000.jsonl"} <= local.keys()


def test_boilerplate_is_dropped_as_in_a_local_run(address, tmp_path):
    pages = [{"text": f"Home\nPage {n}", "url": f"https://{n % 20}.example"} for n in range(200)]
    runs = [
        fewtok.curate(
            texts=pages, output=tmp_path / str(n), steps="boilerplate", scheduler=scheduler
        ).manifest
        for n, scheduler in enumerate([None, address])
    ]
    assert runs[0] == runs[1] and runs[0]["steps"]["boilerplate"]["rewritten"] == 150


def test_the_client_reads_no_corpus_that_it_counts(address, corpus, monkeypatch):
    local = fewtok.count(corpus)
    monkeypatch.setattr("fewtok.corpus.streams.RawFile.opened", None)
    counted = fewtok.count(corpus, domain="text", scheduler=address)
    assert (counted.digest(), counted.stats, counted.inputs) == (local.digest(), local.stats, local.inputs)


@pytest.mark.filterwarnings("error:This machine", "error:--checkpoints", "ignore:Most values of")
@pytest.mark.parametrize(
    "options",
    [*AIMS.values(), {"phrases": True, "memory": "500MB"}, {"alpha": 1}, {"method": "quality"}],
    ids=lambda options: "+".join(options),
)
def test_every_aim_gives_the_local_tokenizer_and_the_client_reads_nothing(
    options, address, tmp_path, monkeypatch
):
    monkeypatch.setattr("fewtok.training.memory._MAX_SAMPLE", 9000)  # so that there is a second pass
    corpus, options = write_corpus(tmp_path / "corpus"), options | {"domain": "text"}
    local = trained(tmp_path / "out", corpus, **options)
    if not options.keys() & {"alpha", "method"}:  # the client reads one batch, to find the scale of qualities
        monkeypatch.setattr("fewtok.corpus.Corpus.records", None)
    assert trained(tmp_path / "out", corpus, scheduler=address, **options) == local
    assert (
        trained(tmp_path / "out", corpus, scheduler=address, checkpoints=tmp_path / "kept", **options)
        == local
    )


def test_a_memory_budget_leaves_out_the_same_pieces(address, corpus):
    def counted(scheduler):
        with open_corpus(SchedulerOptions(scheduler=scheduler), corpus) as domain:
            return domain.statistics(Needs(limit=MemoryLimit(1000, 1500))).counts

    assert counted(address).digest() == (local := counted(None)).digest()
    assert local.left_out


@pytest.mark.parametrize("more", [[], ["--sample-bases", 3000, "--method", "quality", "--holdout", "20%"]])
def test_dna_gives_the_local_tokenizer(more, run, address, contents, tmp_path):
    chance = random.Random(0)
    (tmp_path / "reads").mkdir()
    for number in range(10):
        reads = (
            f"@r\n{''.join(chance.choices('ACGT', k=50))}\n+\n{''.join(chance.choices('#5?I', k=50))}\n"
            for _ in range(30)
        )
        (tmp_path / "reads" / f"{number}.fq.gz").write_bytes(gzip.compress("".join(reads).encode()))
    command = ["train", tmp_path / "reads", "--vocab-size", 40, *(more or ["--method", "bpe"])]
    run(*command, "-o", tmp_path / "local")
    assert "in 10 parts" in run(*command, "-o", tmp_path / "cluster", "--scheduler", address).stderr
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")


def test_a_file_whose_text_field_changes_is_read_whole(run, address, contents, tmp_path):
    """Once `content` has held the text, it goes on to, though the first record's `text` is there too."""
    lines = ['{"text": "one"}', '{"content": "two"}', *['{"text": "no", "content": "yes"}'] * 200]
    (file := tmp_path / "in.jsonl").write_text("\n".join(lines))
    run("count", file, "-o", tmp_path / "local")
    assert "reads all of it" in run("count", file, "-o", tmp_path / "cluster", "--scheduler", address).stderr
    assert contents(tmp_path / "cluster") == contents(tmp_path / "local")


def test_workers_read_from_s3(run, s3, address, corpus, contents, tmp_path):
    s3.put(str(corpus), "bucket/shared", recursive=True)
    run("count", corpus, "-o", tmp_path / "local")
    run("count", "s3://bucket/shared", "-o", "s3://bucket/shared.counts", "--scheduler", address)
    assert s3.cat("bucket/shared.counts") == (tmp_path / "local").read_bytes()
