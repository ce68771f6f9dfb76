import gzip
import json
import warnings

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fewtok
from fewtok.corpus import Corpus, ReadOptions, expand
from fewtok.corpus.ranks import Rank
from fewtok.corpus.spans import divide

LINE = b'{"text": "some words"}\n'


def texts_of(sources, options=ReadOptions()):  # noqa: B008
    return [document.text for source in sources for document in Corpus(source, options=options).documents()]


@settings(max_examples=60)
@given(
    st.lists(st.text(max_size=40), min_size=2, max_size=12),
    st.sampled_from(["\n", "\r\n", "\n\n \n"]),
    st.sampled_from(["", "\ufeff"]),
    st.sampled_from(["", "\n"]),
    st.integers(3, 14),
)
def test_spans_hold_each_line_once(tmp_path_factory, texts, between, start, end, size):
    file = tmp_path_factory.getbasetemp() / "spans.jsonl"
    lines = (json.dumps({"text": text}, ensure_ascii=False) for text in texts)
    file.write_bytes((start + between.join(lines) + end).encode())
    spans = divide(expand(file)[0], ReadOptions(), size)
    assert len(spans) > 1
    assert texts_of(spans) == [text for text in texts if text]


@settings(max_examples=80)
@given(
    st.lists(
        st.sampled_from(["word", "é", "🦉", " ", "\n", ".", "\udcff", "\udcc3"]), min_size=90, max_size=200
    )
)
def test_spans_of_plain_text_give_the_documents_of_the_whole(tmp_path_factory, words):
    file = tmp_path_factory.getbasetemp() / "spans.txt"
    file.write_bytes(("some words " * 6 + "".join(words)).encode(errors="surrogateescape"))
    (source,), options = expand(file), ReadOptions(on_error="skip")
    with pytest.MonkeyPatch.context() as patch, warnings.catch_warnings():
        warnings.simplefilter("ignore", fewtok.FewtokWarning)
        for module in ("reader_context", "spans", "formats.plain_text"):
            patch.setattr(f"fewtok.corpus.{module}.BLOCK", 16)
        patch.setattr("fewtok.corpus.formats.plain_text.WHOLE_BYTES", 64)
        spans = divide(source, options, 20)
        assert len(spans) > 1
        assert texts_of(spans, options) == texts_of([source], options)


def test_parquet_is_divided_by_row_group_and_rows_keep_their_numbers(corpus):
    (source,) = expand(corpus / "table.parquet")
    spans = divide(source, ReadOptions(), 100)
    assert len(spans) == 8
    assert [row for span in spans for row in Corpus(span).documents()] == list(Corpus(source).documents())


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("packed.jsonl.gz", gzip.compress(LINE * 50)),
        ("packed-unsaid.jsonl", gzip.compress(LINE * 50)),
        ("utf16.jsonl", (LINE * 50).decode().encode("utf-16")),
        ("array.json", json.dumps([{"text": "a"}] * 50, indent=0).encode()),
        ("wrapped.json", json.dumps({"data": [{"text": "a"}] * 50}).encode()),
        ("pretty.jsonl", b'{\n "text": "a"\n}\n' * 50),
        ("quoted.csv", b"text\n" + b'"a\nb"\n' * 50),
        ("broken.parquet", b"PAR1\x15" + LINE * 50),
    ],
)
def test_other_files_stay_whole(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    (source,) = expand(tmp_path / name)
    assert divide(source, ReadOptions(), 10) == [source]


@pytest.mark.parametrize("world_size", [1, 2, 3, 7, 12])
def test_ranks_in_order_read_the_corpus_in_order(world_size, corpus):
    sources = expand(corpus)
    shares = [Rank(rank, world_size).share(sources, ReadOptions()) for rank in range(world_size)]
    assert all(shares)
    assert [text for share in shares for text in texts_of(share)] == texts_of(sources)


def test_a_rank_names_the_line_in_the_whole_file(tmp_path):
    (tmp_path / "in.jsonl").write_bytes(LINE * 90 + b"{\n" + LINE * 9)
    with pytest.raises(fewtok.InputError, match=r"in\.jsonl, line 91: "):
        fewtok.count(tmp_path / "in.jsonl", rank=3, world_size=4)


def test_the_counts_of_ranks_join_to_those_of_one_run(cli, run, corpus, tmp_path):
    join = ["count", tmp_path / "parts", "-o", tmp_path / "joined"]
    for rank in (0, 2, 1):
        if rank == 1:
            assert "lacks the output of 1 of its 3 ranks (1)" in cli(*join).stderr
        run("count", corpus, "-o", tmp_path / "parts", "--rank", rank, "--world-size", 3)
    run(*join)
    joined, whole = fewtok.Counts.load(tmp_path / "joined"), fewtok.count(corpus)
    assert (joined.digest(), joined.stats) == (whole.digest(), whole.stats)


def test_the_shards_of_ranks_join_to_those_of_one_run(run, corpus, tokenizer, tmp_path):
    (tmp_path / "held.txt").write_text("held out")
    command = ["encode", tokenizer, corpus, "--format", "nanogpt", "--validation", tmp_path / "held.txt"]
    run(*command, "-o", tmp_path / "whole")
    for rank in range(3):
        run(*command, "-o", tmp_path / "parts", "--rank", rank, "--world-size", 3)
    for name in ("train.bin", "val.bin"):
        parts = sorted(tmp_path.glob(f"parts/rank-*/{name}"))
        assert b"".join(part.read_bytes() for part in parts) == (tmp_path / "whole" / name).read_bytes()


def test_ranks_deduplicate_their_own_share_and_a_second_run_the_rest(run, corpus, tmp_path):
    steps = ["--steps", "exact-dedup", "--threads", 1]
    for rank in range(2):
        run("curate", corpus, "-o", tmp_path / "parts", *steps, "--rank", rank, "--world-size", 2)
    run("curate", tmp_path / "parts", "-o", tmp_path / "joined", *steps)
    distinct = list(dict.fromkeys(texts_of(expand(corpus))))
    assert len(distinct) < len(texts_of(expand(tmp_path / "parts"))) < len(texts_of(expand(corpus)))
    assert texts_of(expand(tmp_path / "joined")) == distinct


@pytest.mark.parametrize(
    "command", ["curate {corpus} --steps exact-dedup", "encode {tokenizer} {corpus} --format nanogpt"]
)
def test_a_rank_notices_that_its_neighbour_saw_other_inputs(command, cli, run, tokenizer, tmp_path):
    (file := tmp_path / "in.jsonl").write_bytes(LINE * 100)
    words = [word.format(corpus=file, tokenizer=tokenizer) for word in command.split()]
    words += ["-o", tmp_path / "parts", "--threads", 1, "--world-size", 3, "--rank"]
    run(*words, 0)
    file.write_bytes(LINE * 130)
    run(*words, 2)
    late = cli(*words, 1)
    assert (late.exit_code, "An input changed between the runs" in late.stderr) == (2, True)
    assert "An input changed" in run(*words, 1, "--overwrite").stderr
    assert "An input changed" not in run(*words, 0, "--overwrite").stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("{corpus} -o {out} --rank 0", "go together"),
        ("{corpus} -o {out} --rank 2 --world-size 2", "a rank from 0 to one less"),
        ("{corpus}/more -o {out} --rank 0 --world-size 6", "among 5 ranks at most"),
        ("{corpus} -o {corpus}/parts --rank 0 --world-size 2", "cannot lie in the input"),
        ("- -o {out} --rank 0 --world-size 2", "cannot divide a pipe"),
    ],
)
def test_bad_ranks(arguments, words, cli, corpus, tmp_path):
    result = cli("count", *arguments.format(corpus=corpus, out=tmp_path / "out").split())
    assert result.exit_code == 2
    assert words in result.stderr
