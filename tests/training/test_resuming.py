import os
import shutil
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from convex_twins import random_counts
from prose import prose, write_texts

import fewtok
from fewtok import InputError
from fewtok.corpus import Corpus
from fewtok.counts import Counts, MemoryLimit
from fewtok.counts.statistics import Needs
from fewtok.domains import open_corpus
from fewtok.domains.options import PassOptions
from fewtok.runtime import array_files, checkpoints, scratch
from fewtok.runtime.errors import FewtokWarning
from fewtok.runtime.threads import Workers
from fewtok.training.convex import Goal, Solver, edges
from fewtok.training.convex.relaxation import Relaxation
from fewtok.training.convex.solver import Run

FIXTURE = Path(__file__).parents[1] / "fixtures" / "training-checkpoints-v1"
TINY = Counts.from_mapping({b"abcab": 9, b"bcabc": 7, b"cabca": 4, b"abab": 3, b"cbca": 2}, split="words")


class Interrupted(BaseException):
    pass


@pytest.fixture
def work(monkeypatch):
    """Saves at every chance, a file to a group. Notes what is done, and stops after `work.saves` saves."""
    monkeypatch.setattr(checkpoints, "MIN_SECONDS", 0)
    monkeypatch.setattr(checkpoints, "WORK_PER_SAVING", 0)
    monkeypatch.setattr("fewtok.counts.reduce.MIN_GROUP_BYTES", 1)
    monkeypatch.setattr(edges, "_STRIPE_POSITIONS", 1024)
    work = SimpleNamespace(saves=np.inf, saved=0, rounds=0, read=[])
    save, advance, batches = checkpoints.Folder.save, Relaxation.advance, Corpus.batches

    def saving(*arguments):
        save(*arguments)
        work.saved += not arguments[1].name.startswith("counted")  # which count only with their record
        if work.saved >= work.saves:
            raise Interrupted

    def advancing(*arguments):
        work.rounds += 1
        advance(*arguments)

    def reading(corpus):
        work.read += [source.name for source in corpus.sources]
        return batches(corpus)

    def run(job, saves=np.inf):
        vars(work).update(saves=saves, saved=0, rounds=0, read=[])
        try:
            return job()
        except Interrupted:
            return None
        finally:
            work.saves = np.inf

    monkeypatch.setattr(checkpoints.Folder, "save", saving)
    monkeypatch.setattr(Relaxation, "advance", advancing)
    monkeypatch.setattr(Corpus, "batches", reading)
    work.run = run
    return work


@pytest.fixture
def corpus(tmp_path):
    (folder := tmp_path / "corpus").mkdir()
    for seed, name in enumerate("abc"):
        write_texts(folder / f"{name}.jsonl", prose(25, seed))
    return folder


def contents(folder):
    return {file.name: file.read_bytes() for file in folder.iterdir()}


def trained(corpus, **options):
    output = corpus.parent / "output"
    fewtok.train(corpus, **{"vocab_size": 330, "max_passes": 45, "threads": 1} | options).save(
        output, overwrite=True
    )
    return contents(output)


def solved(folder, goals, counts=TINY, threads=1):
    with checkpoints.open_folder(folder) as opened, Workers(threads) as workers:
        solver = Solver(counts, 8, workers, checkpoints=opened)
        found = [solver.solve(slots, goal) for slots, goal in goals]
    return [
        (s.learned.to_bytes(), s.prices.values.tobytes(), s.prices.slot_price, s.history, s.stop)
        for s in found
    ]


def counted(inputs, folder=None, limit=None, texts=None, **reading):
    with open_corpus(PassOptions(checkpoints=folder, threads=1, **reading), inputs, texts) as domain:
        counts = domain.statistics(Needs(limit=limit)).counts
    return counts.digest(), counts.stats, list(counts.inputs), counts.left_out


@pytest.mark.parametrize(
    ("options", "stride"),
    [
        ({"gap": 0, "max_passes": 190}, 1),
        ({"forbid": ["stur"], "require": [" then"], "min_count": 3, "whole_characters": True}, 2),
        ({"memory": "500MB"}, 3),
    ],
)
def test_a_run_that_is_stopped_again_and_again_repeats_nothing(work, corpus, monkeypatch, options, stride):
    if "memory" in options:  # leaves pieces out, and takes the rest in subsamples
        monkeypatch.setattr("fewtok.training.memory._BYTES_PER_CHECKED", 50_000)
        monkeypatch.setattr("fewtok.training.memory._BYTES_PER_SOLVED", 60_000)
    unbroken, needed = work.run(partial(trained, corpus, **options)), work.rounds
    resume = partial(trained, corpus, checkpoints=corpus.parent / "kept", **options)
    result, runs, rounds, read = None, 0, 0, []
    while result is None:
        result = work.run(partial(resume, threads=1 + runs % 3), stride)
        runs, rounds, read = runs + 1, rounds + work.rounds, read + work.read
    assert result == unbroken
    assert runs > 3
    assert (rounds, read) == (needed, ["a.jsonl", "b.jsonl", "c.jsonl"])
    assert (work.run(resume), work.rounds, work.read) == (unbroken, 0, [])
    assert not list(corpus.parent.glob("kept/solving*"))


@pytest.mark.parametrize(
    ("options", "saves"),
    [
        ({"phrases": True}, 6),
        ({"balance": "file"}, 6),
        ({"balance": "file"}, 22),
        ({"balance": "file", "weight": {"a.jsonl": 4}}, 5),
        ({"phrases": True, "robust": True, "balance": "file", "min_documents": 2}, 30),
        ({"device": "torch-cpu"}, 5),
    ],
)
def test_other_aims_and_devices_resume(work, corpus, options, saves):
    train = partial(trained, corpus, max_passes=20, checkpoints=corpus.parent / "kept", **options)
    unbroken, needed = work.run(partial(train, checkpoints=None)), work.rounds
    assert work.run(train, saves) is None
    assert work.run(train) == unbroken
    assert 0 < work.rounds < needed


@pytest.mark.parametrize(("saves", "rounds"), [(3, 6), (4, 2)])
def test_a_later_size_starts_from_the_same_relaxation(work, tmp_path, saves, rounds):
    """The first size is solved again only if the second has no state of its own yet."""
    goal = Goal(gap=0, rounding="det", max_passes=19)
    solve = partial(solved, goals=[(60, goal), (90, goal)], counts=fewtok.count(texts=prose(30)))
    assert work.run(partial(solve, tmp_path), saves) is None
    resumed, repeated = work.run(partial(solve, tmp_path, threads=2)), work.rounds
    assert (resumed, repeated) == (solve(None), rounds)


def test_a_solve_that_gives_up_after_a_round_does_so_on_resuming_too(work, tmp_path, monkeypatch):
    monkeypatch.setattr(Run, "_is_out_of_reach", lambda run: len(run.state.rounds) == 1)
    solve = partial(solved, goals=[(12, Goal(gap=0, max_passes=400))], counts=random_counts(5, pieces=80))
    while not (resumed := work.run(partial(solve, tmp_path), saves=1)):
        pass
    assert resumed == solve(None)
    assert resumed[0][-1] == "no-gain"


def test_a_run_out_of_time_is_continued(work, corpus):
    unbroken, needed = work.run(partial(trained, corpus)), work.rounds
    for _ in range(2):
        assert trained(corpus, checkpoints=corpus.parent / "kept", time_limit=0) != unbroken
    assert work.run(partial(trained, corpus, checkpoints=corpus.parent / "kept")) == unbroken
    assert work.rounds == needed - 2


def test_a_killed_command_goes_on(cli, work, corpus, tmp_path):
    """The signal comes while the second state of the solver is being written."""
    script = """if True:
        import os
        from fewtok.cli.main import main
        from fewtok.runtime import checkpoints, outputs
        checkpoints.MIN_SECONDS = checkpoints.WORK_PER_SAVING = 0
        outputs._flush = lambda path: (path.parents[1] / path.name).exists() and os.kill(os.getpid(), 9)
        main()"""
    command = ["train", corpus, "--vocab-size", "330", "--max-passes", "45", "--threads", "1", "-o"]
    kept = [tmp_path / "resumed", "--checkpoints", tmp_path / "kept"]
    killed = subprocess.run([sys.executable, "-c", script, *command, *kept], capture_output=True, check=False)
    assert killed.returncode == -signal.SIGKILL, killed.stderr
    assert list(tmp_path.glob("kept/.fewtok-*"))
    assert "Resuming the solver at pass 4" in cli(*command, *kept).stderr
    assert not work.read
    assert not list(tmp_path.glob("kept/.fewtok-*"))
    cli(*command, tmp_path / "unbroken")
    assert contents(tmp_path / "resumed") == contents(tmp_path / "unbroken")


def test_only_what_changed_is_read_again(work, corpus, tmp_path):
    def read_again(**reading):
        expected = counted(corpus, **reading)
        assert work.run(partial(counted, corpus, tmp_path / "kept", **reading)) == expected
        assert len(list((tmp_path / "kept").iterdir())) == 3 * len(list(corpus.iterdir()))
        return work.read

    assert len(read_again()) == 3
    before = (changed := corpus / "b.jsonl").stat()
    changed.write_bytes(changed.read_bytes().replace(b"st", b"ts"))
    os.utime(changed, ns=(0, before.st_mtime_ns + 10**9))
    assert read_again() == ["b.jsonl"]
    write_texts(corpus / "0.jsonl", ["one more"])
    assert read_again() == ["0.jsonl"]
    (corpus / "a.jsonl").unlink()
    assert read_again(texts=["not from a file"]) == []
    expected = counted(corpus, format="text")
    assert work.run(partial(counted, corpus, tmp_path / "kept", format="text")) == expected
    assert len(work.read) == 3


def test_saved_counts_are_exact_and_obey_the_limit(work, corpus, tmp_path):
    tight = MemoryLimit(memory=1, symbols=1000)
    expected = counted(corpus, limit=tight)
    assert expected[3].distinct
    assert counted(corpus, tmp_path / "kept", tight) == expected
    whole = counted(corpus)
    assert (work.run(partial(counted, corpus, tmp_path / "kept")), work.read) == (whole, [])
    fewtok.count([corpus / "a.jsonl", corpus / "b.jsonl"]).save(tmp_path / "ab.counts")
    assert counted([tmp_path / "ab.counts", corpus / "c.jsonl"], limit=tight) == expected


@pytest.mark.parametrize("stage", ["read", "counted", "solving"])
@pytest.mark.parametrize("is_foreign", [False, True])
def test_a_bad_file_is_named_and_not_used(work, corpus, tmp_path, stage, is_foreign):
    train = partial(trained, corpus, max_passes=20, rounding="det")
    work.run(partial(train, checkpoints=tmp_path / "kept"), 4)
    bad = min(tmp_path.glob(f"kept/{stage}-*"))
    other = max(tmp_path.glob("kept/counted-*" if stage == "counted" else "kept/read-*"))
    bad.write_bytes(other.read_bytes() if is_foreign else bad.read_bytes()[:-9] + b"scribbled")
    with pytest.warns(FewtokWarning, match=bad.name):
        assert train(checkpoints=tmp_path / "kept") == train()


@pytest.mark.parametrize(
    ("name", "kind", "value"),
    [
        ("edge_start", np.int32, 10**6),
        ("edge_slot", np.int32, -1),
        ("edge_length", np.uint16, 9),
        ("candidates", np.int64, 1 << 40),
        ("block_edges", np.int64, -1),
        ("last_prices", np.float32, np.nan),
    ],
)
def test_arrays_that_would_mislead_a_kernel_are_refused(work, tmp_path, name, kind, value):
    goals = [(2, Goal(gap=0, rounding="det", max_passes=20))]
    work.run(partial(solved, tmp_path, goals), 1)
    (path,) = tmp_path.iterdir()
    array, (_, header, frames) = (
        checkpoints.Saved(path).array(name, kind),
        array_files.read(path, checkpoints.KIND, 1),
    )
    array[-1] = value
    path.write_bytes(
        array_files.pack(checkpoints.KIND, 1, header, frames | {name: array_files.compress(array)})
    )
    with pytest.warns(FewtokWarning, match=path.name):
        assert solved(tmp_path, goals) == solved(None, goals)


def test_another_forbidden_list_is_solved_anew_and_neither_is_stored(corpus, tmp_path):
    train = partial(trained, corpus, max_passes=20, rounding="det")
    train(forbid=["hush-hush"], checkpoints=tmp_path / "kept")
    (first,) = tmp_path.glob("kept/solved-*")
    assert not any(b"hush" in data for data in contents(tmp_path / "kept").values())
    assert train(forbid=["th", "st"], checkpoints=tmp_path / "kept") == train(forbid=["th", "st"])
    assert not first.exists()


def test_saving_waits_a_minute_and_ten_times_its_own_time(monkeypatch, tmp_path):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(checkpoints, "time", SimpleNamespace(monotonic=lambda: clock.now))
    folder = checkpoints.Folder(tmp_path, None)
    for saving, wait in (1, 60), (30, 300):
        with folder.saving():
            clock.now += saving
        clock.now += wait - 1
        assert not folder.is_due
        clock.now += 1
        assert folder.is_due


def test_a_folder_that_cannot_serve_is_refused(cli, corpus, tmp_path):
    for folder in corpus / "kept", tmp_path / "output" / "kept":
        result = cli("train", corpus, "--vocab-size", 300, "-o", tmp_path / "output", "--checkpoints", folder)
        assert (result.exit_code, "overlaps" in result.stderr, folder.exists()) == (2, True, False)
    (tmp_path / "kept").mkdir()
    with scratch.locked(tmp_path / "kept"), pytest.raises(InputError, match="Another run"):
        trained(corpus, checkpoints=tmp_path / "kept")


@pytest.mark.parametrize("command", [["count"], ["train", "--method", "bpe", "--vocab-size", 260]])
def test_a_killed_runs_scratch_is_cleared(cli, corpus, tmp_path, command):
    (tmp_path / ".fewtok-dead.partial").mkdir()
    (tmp_path / ".fewtok-dead.held").touch()
    assert cli(*command, corpus, "-o", tmp_path / "output").exit_code == 0
    assert {path.name for path in tmp_path.iterdir()} == {"corpus", "output"}


def test_version_1_still_opens(work, tmp_path, monkeypatch):
    """The fixture holds the solution of one size, and the next size after its first round."""
    goals = [(2, Goal(gap=0, rounding="det", max_passes=8)), (3, Goal(gap=0, rounding="det", max_passes=16))]
    shutil.copytree(FIXTURE, tmp_path, dirs_exist_ok=True)
    first, second = work.run(partial(solved, tmp_path, goals))
    assert (len(first[0]), len(second[0]), work.rounds) == (2, 3, 1)


def test_counts_are_saved_beside_a_held_out_file_and_a_report_of_it(corpus, tmp_path, recwarn):
    held = write_texts(tmp_path / "held.jsonl", prose(10, 9))
    kept = {"holdout": held, "report": tmp_path / "r.html", "checkpoints": tmp_path / "kept"}
    fewtok.train(corpus, vocab_size=270, max_passes=5, threads=1, **kept)
    assert list(kept["checkpoints"].glob("counted-*"))
    assert not [each for each in recwarn if "--checkpoints" in str(each.message)]
