"""A tokenizer's folder gets published, so it holds no name that the user gave in private."""

import hashlib
import json

import pytest
from prose import prose, write_texts
from sequence_samples import fastq, random_reads
from small_tokenizers import tiny

SECRET = "janeroe"
TRAIN = f"train {SECRET}/notes --vocab-size 290"


@pytest.mark.parametrize(
    "command",
    [
        f"{TRAIN} --forbid-pattern (?i){SECRET} --forbid {SECRET}",
        f"{TRAIN} --forbid-file {SECRET}/{SECRET}.txt --phrases",
        f"{TRAIN} --holdout {SECRET}/{SECRET}.jsonl",
        f"{TRAIN} --balance lang --parallel {SECRET}/{SECRET}-parallel.jsonl",
        f"train {SECRET}/{SECRET}.fastq --vocab-size 20 --method quality",
        f"extend {SECRET}/base {SECRET}/notes --add 9",
        f"extend file://HERE/{SECRET}/base HERE/{SECRET}/notes --add 9",
        f"shrink ./{SECRET}/base/ {SECRET}/notes --vocab-size 260",
        f"sweep {SECRET}/notes --sizes 290",
    ],
)
def test_no_name_path_or_hash_of_a_list(cli, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny().save((private := tmp_path / SECRET) / "base")
    (private / "notes").mkdir()
    for path, texts in (
        (private / "notes" / f"{SECRET}.jsonl", prose(20)),
        (private / f"{SECRET}-parallel.jsonl", prose(4, 1)),
    ):
        path.write_text(
            "".join(json.dumps({"text": t, "lang": ("de", "sw")[n % 2]}) + "\n" for n, t in enumerate(texts))
        )
    write_texts(private / f"{SECRET}.jsonl", prose(3, 2))
    (private / f"{SECRET}.txt").write_text(SECRET)
    (private / f"{SECRET}.fastq").write_text(fastq(random_reads(20)))
    run = cli(*command.replace("HERE", str(tmp_path)).split(), "-o", "out")
    assert run.exit_code == 0, run.stderr
    published = b"".join(path.read_bytes() for path in (tmp_path / "out").rglob("*.*"))
    assert b"fewtok-manifest" in published
    for private_text in SECRET, hashlib.sha256(SECRET.encode()).hexdigest(), tmp_path.name:
        assert private_text.encode() not in published
