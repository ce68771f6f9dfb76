"""What keeps `--memory` on long documents and long runs."""

import csv
import gzip
import json
import random
import threading

import numpy as np
import pytest

import fewtok
from fewtok.corpus import Corpus, ReadOptions
from fewtok.counts import Counts
from fewtok.counts.accumulator import Batch, Totals
from fewtok.counts.reduce import feed
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.training.convex.subsampling import Subsamples, fits, loads

RUNS = ["a", " ", "中", "abcdefghij"]
SMALL = ReadOptions(memory_bytes=4_000_000, long_piece=SplitRule.of(None).long_piece)


def write(path, text):
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8", newline="") as file:
        if ".csv" in path.suffixes:
            csv.writer(file).writerows([["text"], [text]])
        elif ".json" in path.suffixes:
            json.dump([{"text": text}], file)
        else:
            file.write(json.dumps({"text": text}) + "\n" if ".jsonl" in path.suffixes else text)
    return path


@pytest.mark.parametrize("name", ["a.txt", "a.txt.gz", "a.jsonl", "a.jsonl.gz", "a.json", "a.csv"])
def test_memory_limits_a_record_and_a_piece(tmp_path, name):
    def read(text):
        return [batch.to_bytes() for batch in Corpus(write(tmp_path / name, text), options=SMALL).batches()]

    allowed = "word " * 15_000 + "\n" + "a" * 10_000
    assert read(allowed) == [[allowed.encode()]]
    with pytest.raises(InputError, match=rf"{name}, line \d: a record is larger than 100,000 bytes, 1/40 of"):
        read("word " * 20_001)
    for run in RUNS:
        with pytest.raises(InputError, match=rf"{name}, line \d: the text has a piece of 12,0\d\d bytes"):
            read("word " * 3000 + "1" + run * (12_030 // len(run.encode())))


def test_memory_limits_a_column_of_strings_and_the_values_of_a_record(tmp_path):
    pyarrow = pytest.importorskip("pyarrow")
    with pytest.raises(InputError, match=r" 2: the text has a piece of 10,001 bytes"):
        list(Corpus(texts=pyarrow.array(["word", "a" * 10_001]), options=SMALL).batches())
    (tmp_path / "a.jsonl").write_text(json.dumps({"text": "word", "more": [{}] * 8001}))
    with pytest.raises(InputError, match=r"more than 8,000 values.*raise --memory"):
        list(Corpus(tmp_path / "a.jsonl", options=SMALL).batches())


@pytest.mark.parametrize("method", ["convex", "bpe", "quality"])
def test_every_method_refuses_a_piece_past_the_limit(tmp_path, method):
    (path := tmp_path / "a.jsonl").write_text(json.dumps({"text": "a" * 1_250_001, "quality": 1}))
    with pytest.raises(InputError, match=r"line 1: .*1/400 of --memory"):
        fewtok.train(path, vocab_size=300, method=method, memory="500MB")


def test_a_rated_record_has_a_lower_limit():
    with pytest.raises(InputError, match="larger than 1,250,000 bytes, 1/400 of --memory"):
        fewtok.train(texts=["word " * 250_001], vocab_size=300, method="quality", memory="500MB")


def test_too_many_word_tokens_in_runs_are_refused(monkeypatch):
    monkeypatch.setattr("fewtok.training.memory._BYTES_PER_PHRASE_SYMBOL", 150_000)
    texts = ["a b " * length for length in range(50, 80)]
    with pytest.raises(InputError, match=r"word tokens in distinct runs, and --memory has room for 99\d\."):
        fewtok.train(texts=texts, vocab_size=300, phrases=True, memory="500MB")


def test_a_large_batch_is_finished_before_the_next_is_read():
    done, seen = [], []

    class Slow(Totals):
        def add(self, batch):
            yield lambda: done.append(threading.Event().wait(0.01))

    def batches():
        for _ in range(3):
            seen.append(len(done))
            yield Batch(Ragged.of_bytes([b"0123456789"]))

    feed(batches(), [Slow()], 2, large=9)
    assert (seen, len(done)) == ([0, 1, 2], 3)


def test_loads_equal_a_recount():
    rng = random.Random(0)
    periods = [rng.randbytes(rng.randint(1, 9)) for _ in range(200)]
    pieces = [rng.randbytes(rng.randint(1, 4)) + period * rng.randint(0, 15) for period in periods]

    def load(piece):
        windows = [piece[end - 12 : end] for end in range(13, len(piece) + 1)]
        return len(piece) + int(0.4 * (len(windows) - len(set(windows))) * min(len(piece), 32))

    assert loads(Ragged.of_bytes(pieces), 32).tolist() == [*map(load, pieces)]


@pytest.mark.parametrize("run", [*RUNS, "acgt" * 3 + "x" * 41])
def test_no_subsample_of_a_long_run_is_over_its_load(run):
    stairs = {run.encode() * length: 1 for length in range(20, 80)}
    counts, max_load = Counts.from_mapping(stairs | {run.encode() * 100_000: 2}), 200_000
    assert not fits(counts.pieces, 32, max_load)
    subsamples = Subsamples(counts, None, max_load, 32)
    parts = [subsamples.problem(number)[0] for number in range(subsamples.count)]
    assert max(loads(part.pieces, 32).sum() for part in parts) <= 1.1 * max_load
    mean = np.mean([part.pieces.lengths @ part.counts for part in parts])
    assert mean == pytest.approx(counts.pieces.lengths @ counts.counts, rel=0.001)


@pytest.mark.parametrize("unconstrained", [False, True])
@pytest.mark.parametrize("run", RUNS)
def test_a_long_run_is_solved_in_chunks_and_keeps_its_bound(run, unconstrained):
    rng = random.Random(0)
    texts = [" ".join("".join(rng.choices("klmnop", k=5)) for _ in range(300)) for _ in range(4)]
    texts += [run * (600_000 // len(run.encode()))] * 3
    tokenizer = fewtok.train(texts=texts, vocab_size=300, memory="500MB", unconstrained=unconstrained)
    assert tokenizer.manifest["options"]["memory"] == 500_000_000  # recorded only if it was needed
    assert tokenizer.certificate.lower_bound >= 3 * 600_000 / 32
    assert tokenizer.certificate.gap_percent < 10
