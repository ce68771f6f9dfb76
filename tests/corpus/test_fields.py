"""Several text fields, chats, doubtful choices, and values that must arrive as they were written."""

import datetime
import json

import datasets
import pandas as pd
import pyarrow as pa
import pyarrow.feather
import pyarrow.parquet as pq
import pytest
from corpus_samples import jsonl, opened, read, save, table, tarred, texts_of
from hypothesis import given
from hypothesis import strategies as st
from small_tokenizers import tiny

import fewtok
from fewtok.corpus import limits
from fewtok.corpus.formats.json_records import has_too_many_values
from fewtok.runtime.errors import InputError

LONG = "The otter swims and the heron wades. " * 70
KINDS = ["jsonl", "json", "csv", "parquet", "feather", "tar", "arrow table", "frame", "dataset"]


def holding(rows, kind, folder):
    path, columns = folder / f"a.{kind}", pa.Table.from_pylist(rows)
    match kind:
        case "jsonl" | "json" | "csv":
            return save(path, {"jsonl": jsonl, "json": json.dumps, "csv": table}[kind](rows))
        case "tar":
            return save(path, tarred({"a.jsonl": jsonl(rows), "b.txt": ""}))
        case "parquet" | "feather":
            (pq.write_table if kind == "parquet" else pyarrow.feather.write_feather)(columns, path)
            return path
    return {"arrow table": columns, "frame": pd.DataFrame(rows), "dataset": datasets.Dataset(columns)}[kind]


@pytest.mark.parametrize("kind", KINDS)
def test_every_named_field_is_read_in_the_order_given(tmp_path, kind):
    rows = [
        {"Output": "b", "input": "", "instruction": "a"},
        {"Output": "", "input": "d", "instruction": "c"},
    ]
    corpus = opened(holding(rows, kind, tmp_path), text_field=["instruction", "input", "output", "Output"])
    assert texts_of(corpus) == ["a\n\nb", "c\n\nd"]
    with pytest.raises(InputError, match="No record has the field 'answer'"):
        read(corpus.sources, text_field=["instruction", "answer"])


def test_a_record_may_lack_some_of_the_named_fields_but_not_all(tmp_path):
    path = save(tmp_path / "a.jsonl", jsonl([{"q": "a"}, {"q": "b", "a": "c"}, {"a": "d", "q": None}]))
    assert read(path, text_field=["q", "a"]) == ["a", "b\n\nc", "d"]
    with pytest.raises(InputError, match="line 1: there is no field 'a' or 'b'"):
        read(path, text_field=["a", "b"])


def test_commands_and_recipes_take_several_fields(tmp_path, cli):
    path = save(tmp_path / "a.jsonl", jsonl([{"q": f"why {n}", "a": "so"} for n in range(9)]))
    flags = ["--text-field", "q", "--text-field", "a"]
    tiny().save(tok := tmp_path / "tok")
    for command in (
        ["count", path, "-o", tmp_path / "a.counts"],
        ["train", path, "-o", tmp_path / "trained", "--vocab-size", "259", "--checkpoints", tmp_path / "c"],
        ["train", tmp_path / "a.counts", "-o", tmp_path / "from-counts", "--vocab-size", "259"],
        ["encode", tok, path, "-o", tmp_path / "shards", "--format", "nanogpt"],
    ):
        assert "81 bytes in 'a', 'q'" in cli(*command, *flags).stdout
    fewtok.mix({"sources": {"a": {"path": path, "text_field": ["q", "a"]}}}, tmp_path / "mix", tokenizer=tok)
    assert "why 3\n\nso" in read(tmp_path / "mix")


TURNS = [
    {"role": "user", "content": [{"type": "text", "text": "a"}, {"type": "image", "content": "AAAA"}]},
    {"role": "assistant", "content": None, "tool_calls": [{"function": {"name": "f", "arguments": "{}"}}]},
    {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "x.png"}}]},
    {"role": "assistant", "content": "b"},
]


@pytest.mark.parametrize("path", ["messages.*.content", "messages.*.content.*.text", "messages.*"])
def test_turns_of_parts_and_of_strings_are_both_read(tmp_path, path):
    corpus = opened(save(tmp_path / "a.jsonl", jsonl([{"messages": TURNS}])), text_field=path)
    assert (texts_of(corpus), corpus.stats.empty_turns) == (["a\n\nb"], 2)


@pytest.mark.parametrize(
    "content",
    [
        ["a"],
        {"type": "text", "text": "a"},
        {"content_type": "text", "parts": ["a"]},
        [{"type": "tool_result", "content": [{"type": "text", "text": "a"}]}],
        [{"type": "thinking", "thinking": "a", "signature": "x"}],
    ],
)
def test_other_shapes_of_content(tmp_path, content):
    path = save(tmp_path / "a.jsonl", jsonl([{"m": [{"content": content}, "b"]}]))
    assert read(path, text_field="m.*.content") == read(path, text_field=["m.0.content", "m.*"]) == ["a\n\nb"]


def test_a_turn_with_its_text_under_another_name_is_not_dropped(tmp_path):
    path = save(tmp_path / "a.jsonl", jsonl([{"m": [{"content": "a"}, {"value": "b", "note": "c"}]}]))
    with pytest.raises(InputError, match=r"line 1: .*'m\.1\.value' would be left out\. Add 'm\.\*\.value'"):
        read(path, text_field="m.*.content")
    assert read(path, text_field=["m.*.content", "m.*.value"]) == ["a\n\nb"]
    corpus = opened(path, text_field="m.*.note")
    assert (texts_of(corpus), corpus.stats.empty_turns) == (["c"], 1)


def test_a_file_of_one_chat_is_not_taken_for_a_list_of_records(tmp_path):
    with pytest.raises(InputError, match="for a chat"):
        read(save(tmp_path / "a.jsonl", jsonl([{"id": 1, "messages": TURNS}])))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("name", "count"), [("code", 1), ("content", 150)])
def test_a_label_is_not_taken_for_the_text_beside_it(tmp_path, kind, name, count):
    inputs = holding([{name: "US", "description": LONG * bool(n < 50)} for n in range(count)], kind, tmp_path)
    for way in ("documents", "batches"):
        with pytest.raises(InputError, match=f"'{name}', by its name, or in 'description'.*--text-field"):
            list(getattr(opened(inputs, on_error="skip"), way)())
    assert read(inputs, text_field=name) == ["US"] * count


@pytest.mark.parametrize("kind", ["jsonl", "csv", "parquet"])
@pytest.mark.parametrize(
    "row",
    [
        {"sentence": "水獭游泳", "client_id": "f" * 128},
        {"text": "ok", "author": "A writer of short posts, with a long account of herself"},
        {"body": LONG, "html": LONG * 9},
    ],
)
def test_a_sound_choice_stands_and_is_named(tmp_path, kind, row):
    corpus, name = opened(holding([row] * 3, kind, tmp_path)), next(iter(row))
    assert (texts_of(corpus), corpus.stats.text_fields) == ([row[name]] * 3, (name,))


@pytest.mark.parametrize("write", [jsonl, json.dumps])
def test_integers_keep_their_digits(tmp_path, write):
    rows = [{"id": 2**64 + n, "text": "a", "meta": [{"n": -(10**40) - n}]} for n in (1, 2)]
    assert [d.fields for d in opened(save(tmp_path / "a.json", write(rows))).documents()] == rows


def test_times_that_python_cannot_hold_become_text(tmp_path):
    time, ns, text = 1700000000123456789, pa.timestamp("ns"), "2023-11-14 22:13:20.123456789"
    columns = {
        "plain": (time, ns, text),
        "zoned": (time, pa.timestamp("ns", "Europe/Lisbon"), f"{text}+0000"),
        "nested": ([{"at": time}, None], pa.list_(pa.struct({"at": ns})), [{"at": text}, None]),
        "fixed": ([time], pa.list_(ns, 1), [text]),
        "mapped": ([("a", time)], pa.map_(pa.string(), ns), [("a", text)]),
        "clock": (1, pa.time64("ns"), "00:00:00.000000001"),
        "lasted": (1001, pa.duration("ns"), "1001"),
        "never": (253402300800 * 10**6, pa.timestamp("us"), "10000-01-01 00:00:00.000000"),
        "usual": (1, pa.timestamp("us"), datetime.datetime(1970, 1, 1, microsecond=1)),
    }
    arrays = {name: pa.array([value], kind) for name, (value, kind, _) in columns.items()}
    pq.write_table(pa.table(arrays | {"text": ["a"]}), path := tmp_path / "a.parquet")
    (document,) = opened(path).documents()
    assert document.fields == {name: column[2] for name, column in columns.items()} | {"text": "a"}


def values_in(value):
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return sum(1 + values_in(item) for item in inner)


MARKS = st.text('[]{},"\\a', max_size=4)


@given(
    st.recursive(MARKS | st.none(), lambda inner: st.lists(inner) | st.dictionaries(MARKS, inner)),
    st.integers(1, 6),
    st.sampled_from([None, 1]),
)
def test_values_are_counted_outside_strings(value, limit, indent):
    text = "[0, " + json.dumps([value], indent=indent) + ", [1, 2, 3, 4, 5, 6, 7]]"
    assert has_too_many_values(text, 4, limit) == (values_in([value]) > limit)


def test_rows_under_the_limit_of_values_are_read_and_one_over_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "RECORD_VALUES", 10)
    rows = [{"text": "a, " * 400_000, "ids": [0] * n} for n in (8, 8, 8, 11)]
    assert len(read(save(tmp_path / "a.csv", table([{"text": rows[0]["text"], "id": 1}])))) == 1
    for kind in ("jsonl", "json", "arrow table"):
        assert len(read(holding(rows[:3], kind, tmp_path))) == 3
        with pytest.raises(InputError, match=r"(line \d|row 4): a record has more than 10 values"):
            read(holding(rows, kind, tmp_path))
