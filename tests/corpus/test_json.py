import json

import pytest
from corpus_samples import TEXTS, jsonl, opened, read, records, save, texts_of
from hypothesis import given
from hypothesis import strategies as st

from fewtok.corpus import ReadStats, limits, reader_context, streams
from fewtok.runtime.errors import FewtokWarning, InputError

CLEAN = jsonl(records())
LAYOUTS = {
    "lines": CLEAN,
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "blank lines": "\n \n" + CLEAN.replace("\n", "\n\r\n"),
    "no last line break": CLEAN.rstrip(),
    "marks from cat": "\ufeff" + CLEAN.replace("\n", "\n\ufeff"),
    "commas": CLEAN.replace("\n", ",\n"),
    "array": json.dumps(records()),
    "pretty array": json.dumps(records(), indent=2),
    "pretty records": "\n".join(json.dumps(row, indent=1) for row in records()),
    "run together": CLEAN.replace("\n", ""),
    "wrapped": json.dumps({"version": "1", "data": records()}, indent=1),
    "strings": json.dumps(TEXTS),
    "fenced": f"```json\n{CLEAN}```\n",
    "nan": CLEAN.replace('"1,5"', "NaN"),
    "raw tab": CLEAN.replace("\\t", "\t"),
}


@pytest.mark.parametrize("name", ["a.jsonl", "a.JSON"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layouts(tmp_path, name, layout):
    assert read(save(tmp_path / name, LAYOUTS[layout])) == TEXTS


@given(
    st.lists(st.text(min_size=1), max_size=6),
    st.integers(1, 40),
    st.sampled_from([None, 0, 2]),
    st.booleans(),
)
def test_records_may_straddle_blocks_anywhere(tmp_path, texts, block, indent, escaped):
    rows = [{"n": -1.5e-10, "text": text, "x": float("-inf")} for text in texts]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(streams, "BLOCK", block)
        patch.setattr(reader_context, "BLOCK", block)
        assert read(save(tmp_path / "a.json", json.dumps(rows, indent=indent, ensure_ascii=escaped))) == texts
        assert read(save(tmp_path / "a.jsonl", jsonl(rows))) == texts


@pytest.mark.parametrize("field", ["Text", "content", " TEXT ", "raw_content", "body"])
def test_usual_fields_are_found(tmp_path, field):
    assert read(save(tmp_path / "a.jsonl", jsonl(records(field=field)))) == TEXTS


def test_a_better_field_wins_whatever_came_before(tmp_path):
    rows = [{"review": "a"}, {"review": "5", "code": "b"}, {"code": "c", "n": 1}, {"code": "en", "Text": "d"}]
    rows += [{"code": "e"}, {"code": "f"}, {"code": "en", "text": "g"}, {"code": "en", "text": "h"}]
    assert read(save(tmp_path / "a.jsonl", jsonl(rows))) == [*"abcdefgh"]
    assert read(save(tmp_path / "b.jsonl", jsonl(rows[2:])), text_field="code")[-2:] == ["en", "en"]


def test_which_field_wins(tmp_path):
    rows = [{"review": "a"}, {"code": "en", "text": "b"}, {"content": "c", "text": {"lang": "en"}}]
    assert read(save(tmp_path / "a.jsonl", jsonl(rows))) == ["a", "b", "c"]


@pytest.mark.parametrize("on_error", ["stop", "skip"])
def test_two_usual_fields_are_ambiguous(tmp_path, on_error):
    path = save(tmp_path / "a.jsonl", jsonl([{"text": "a", "content": "b"}]))
    with pytest.raises(InputError, match=r"line 1: .*'text', 'content'.*--text-field"):
        read(path, on_error=on_error)
    assert read(path, text_field="content") == ["b"]


def test_dotted_paths(tmp_path):
    path = save(tmp_path / "a.jsonl", jsonl([{"a.b": "flat", "chat": [{"Says": "hi"}, {"Says": "bye"}]}]))
    assert [read(path, text_field=field) for field in ("a.b", "chat.0.says", "chat.-1.Says")] == [
        ["flat"],
        ["hi"],
        ["bye"],
    ]
    with pytest.raises(InputError, match=r"no field 'chat\.2\.says' \(found: 'a\.b', 'chat'\)"):
        read(path, text_field="chat.2.says")


def test_documents_keep_their_place_and_fields(tmp_path):
    lines = list(opened(save(tmp_path / "a.jsonl", "\n" + CLEAN)).documents())
    assert [(d.source, d.line, d.fields) for d in lines] == [("a.jsonl", 2 + r["id"], r) for r in records()]
    array = opened(save(tmp_path / "a.json", LAYOUTS["pretty array"])).documents()
    assert [document.line for document in array] == [2, 7, 12]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b'{"text": "cut', "not valid JSON"),
        (b"// note", "comment"),
        (b'{"text": "a",}', "comma"),
        (b'{"text": 5}', "holds a number"),
        (b'{"id": 1, "title": "a"}', "found: 'id', 'title'"),
        (b"[1]", "is a list"),
        (b'{"text": "caf\xe9"}', "--encoding"),
        (b'{"a":' * 100_000, "nested too deeply"),
        (b'{"text": "a", "n": ' + b"9" * 5000 + b"}", "too many digits"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_line_stops_or_is_skipped(tmp_path, bad, cause):
    path = save(tmp_path / "a.jsonl", b'{"text": "a"}\n\n' + bad + b'\n{"text": "b"}\n')
    with pytest.raises(InputError, match=rf"a\.jsonl, line 3: .*{cause}.*--on-error skip"):
        read(path)
    corpus = opened(path, on_error="skip")
    with pytest.warns(FewtokWarning, match="Skipped 1 bad record.*line 3"):
        assert texts_of(corpus) == ["a", "b"]
    assert corpus.stats.skipped == 1


def test_a_bad_first_line_is_skipped(tmp_path):
    with pytest.warns(FewtokWarning):
        assert read(save(tmp_path / "a.jsonl", '{"text": "a",\n' + CLEAN), on_error="skip") == TEXTS


def test_bad_items_of_an_array_are_skipped(tmp_path):
    corpus = opened(save(tmp_path / "a.json", b'["a",\n5,\n"\xff",\n"b"]'), on_error="skip")
    with pytest.warns(FewtokWarning, match="Skipped 2 bad records.*line 2"):
        assert texts_of(corpus) == ["a", "b"]


@pytest.mark.parametrize("on_error", ["stop", "skip"])
def test_a_cut_array_is_an_error_wherever_it_is_cut(tmp_path, on_error):
    whole = json.dumps(records(["a", "b"]), indent=1)
    for end in range(1, len(whole)):
        with pytest.raises(InputError, match=r"a\.json, line \d+"):
            read(save(tmp_path / "a.json", whole[:end]), on_error=on_error)


def test_empty_records_and_lone_surrogates_are_counted(tmp_path):
    save(
        tmp_path / "a.jsonl", '{"text":""}\n{"text":null}\n{"text":"a\\ud83dz"}\n{"text":"\\ud83e\\udd89"}\n'
    )
    save(tmp_path / "b.jsonl", "")
    save(tmp_path / "c.json", '["\\udc80"]')
    corpus = opened(tmp_path)
    assert texts_of(corpus) == ["a\ufffdz", "🦉", "\ufffd"]
    assert corpus.stats == ReadStats(documents=3, bytes=12, empty=3, surrogates=2)


@pytest.mark.parametrize("write", [jsonl, json.dumps, lambda rows: json.dumps(rows, indent=1)[1:-1]])
def test_long_records_are_read_up_to_the_limit(tmp_path, monkeypatch, write):
    texts = ["long é " * 500_000, "short", "x" * 50_000]
    path = save(tmp_path / "a.json", write(records(texts)))
    assert read(path) == texts
    monkeypatch.setattr(limits, "RECORD_BYTES", 2 << 20)
    with pytest.raises(InputError, match="larger than 2 MiB"):
        read(path, on_error="skip")
