"""An input that changes while a job runs is an error, and never a shorter or a mixed corpus."""

import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from small_tokenizers import tiny

from fewtok.corpus import Corpus, streams
from fewtok.runtime.errors import InputError

LINES = [
    json.dumps({"text": f"Otter {number:04} swims by the heron."}).encode() + b"\n" for number in range(3000)
]
CHANGED = "changed or was removed while the job ran"


def cut(path):
    os.truncate(path, len(LINES[0]) * 1785)


def grow(path):
    with path.open("ab") as file:
        file.write(LINES[0])


def rewrite(path):
    with path.open("r+b") as file:
        file.write(b"".join(reversed(LINES)))


def replace(path):
    path.with_name("new").write_bytes(b"".join(LINES).replace(b"heron", b"crane"))
    path.with_name("new").replace(path)


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(streams, "BLOCK", 1 << 14)
    (path := tmp_path / "a.jsonl").write_bytes(b"".join(LINES))
    os.utime(path, (0, 0))
    return path


def meanwhile(monkeypatch, path, change):
    """Make the change while a pass is under way, past any look at the file's start."""
    plain, done = streams.RawFile.blocks, []

    def blocks(raw):
        for block in plain(raw):
            yield block
            if raw.position > 70_000 and not done:
                done.append(change(path))

    monkeypatch.setattr(streams.RawFile, "blocks", blocks)


@pytest.mark.parametrize("change", [cut, grow, rewrite, replace, os.unlink])
@pytest.mark.parametrize("when", ["before", "during", "between"])
@pytest.mark.parametrize("prefix", ["", "file://"])
def test_a_change_at_any_time(prefix, when, change, path, monkeypatch):
    corpus = Corpus(f"{prefix}{path}")
    if when == "between":
        assert len(list(corpus.documents())) == len(LINES)
    meanwhile(monkeypatch, path, change) if when == "during" else change(path)
    with pytest.raises(InputError, match=f"a.jsonl {CHANGED}"):
        list(corpus.documents())


@pytest.mark.parametrize(
    "command",
    [
        "curate a.jsonl -o out --steps exact-dedup --threads 1 --on-error skip",
        "encode tok a.jsonl -o out --format nanogpt",
        "count a.jsonl -o out",
        "train a.jsonl -o out --vocab-size 270",
        "mix recipe.toml -o out",
        "budget tok a.jsonl",
        "compare a.jsonl -t tok",
        "certify tok a.jsonl",
    ],
)
def test_every_command_stops_and_writes_nothing(command, cli, path, monkeypatch):
    tiny().save("tok")
    path.with_name("recipe.toml").write_text("tokenizer = 'tok'\n[sources.a]\npath = 'a.jsonl'\n")
    meanwhile(monkeypatch, path, cut)
    result = cli(*command.split())
    assert (result.exit_code, CHANGED in result.stderr) == (2, True), result.stderr
    assert not path.with_name("out").exists()


def test_parquet_that_is_replaced_under_its_reader(path):
    pq.write_table(
        pa.table({"text": ["a" * 600_000] * 8}), table := path.with_suffix(".parquet"), row_group_size=2
    )
    os.utime(table, (0, 0))
    documents = Corpus(table).documents()
    next(documents)
    replace(table)
    with pytest.raises(InputError, match=CHANGED):
        list(documents)


def test_a_second_pass_notices_a_change_that_kept_the_size_and_the_time(path):
    (corpus := Corpus(path)).manifest()
    rewrite(path)
    os.utime(path, (0, 0))
    with pytest.raises(InputError, match=CHANGED):
        list(corpus.documents())


def test_texts_may_change_their_order_between_passes_but_not_their_amount():
    (corpus := Corpus(texts=(texts := ["an otter", "a heron"]))).manifest()
    texts.reverse()
    assert len(list(corpus.documents())) == 2
    texts.pop()
    with pytest.raises(InputError, match=CHANGED):
        list(corpus.documents())
