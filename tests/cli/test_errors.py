"""A command line that is wrong gets an answer that says what to type."""

import pytest
from prose import PROSE
from small_tokenizers import tiny

TRAIN = "train - -o out --vocab-size 300"


@pytest.mark.parametrize(
    ("line", "answer"),
    [
        ("trian", "Did you mean `fewtok train`?"),
        ("tokenize", "Did you mean `fewtok encode`?"),
        ("word-pooled scroe", "Did you mean `fewtok word-pooled score`?"),
        ("zzz", "Choose from certify, compare"),
        ("--verison", "Did you mean --version?"),
        ("train", "Example: fewtok train corpus.jsonl"),
        ("train - -o out", "--vocab-size"),
        ("train - --vocab_size=300", "Did you mean --vocab-size?"),
        ("train - --vocabsize 300", "Did you mean --vocab-size?"),
        ("train - --model_prefix m", "Did you mean --output?"),
        ("train - -j 4", "Did you mean --threads?"),
        ("train --input a.txt", "without a flag"),
        ("train - --character_coverage 1", "Every byte has a token"),
        ("certify -t gpt2 -", "Give the tokenizer first"),
        ("count - --phred 33", "It belongs to train, tune."),
        (f"{TRAIN} --threads 0", "give 1 or more"),
        (f"{TRAIN} --method convx", "Did you mean convex?"),
        (f"{TRAIN} --domain DNA", "Did you mean dna?"),
        (f"{TRAIN} --format jsnl", "Did you mean jsonl?"),
        (f"{TRAIN} --on-error skipp", "Did you mean skip?"),
        (f"{TRAIN} --balance lang --weight de", "such as hi=2.5"),
        ("export own -o out --format tiktokn", "Did you mean tiktoken?"),
        ("encode own - -o out --format megatrn", "Did you mean megatron?"),
        ("encode own - -o out --format jsonl", "Give jsonl to --input-format"),
        ("encode own - -o curated --format llmc", "curated holds a curated corpus"),
        ("encode own - -o own --format llmc --overwrite", "own holds a tokenizer"),
    ],
)
def test_the_answer(cli, tmp_path, monkeypatch, line, answer):
    monkeypatch.chdir(tmp_path)
    if "own" in line:
        tiny().save("own")
    (tmp_path / "curated").mkdir()
    (tmp_path / "curated/curation.json").write_text("{}")
    run = cli(*line.split(), stdin=PROSE)
    assert (run.exit_code, run.stdout) == (2, "")
    assert answer in run.stderr
    assert run.stderr.count("Did you mean") <= 1
    assert not (tmp_path / "out").exists()
