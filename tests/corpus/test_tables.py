import gzip
import sys
import tracemalloc

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from corpus_samples import TEXTS, opened, read, records, save, table, texts_of
from hypothesis import given
from hypothesis import strategies as st

from fewtok.corpus import limits, reader_context
from fewtok.runtime.errors import FewtokWarning, InputError, MissingExtra

CLEAN = table(records())
SAVED = {
    "clean": CLEAN,
    "crlf": table(records(), end="\r\n"),
    "semicolons and decimal commas": table(records(), ";"),
    "tabs": table(records(), "\t"),
    "bars": table(records(), "|"),
    "sep line": "sep=;\n" + table(records(), ";"),
    "title": "Reviews, 2024\n\n" + CLEAN,
    "padded title": "Reviews,,\n,,\n" + CLEAN,
    "title that is a usual name": "Content\n" + CLEAN,
    "empty rows": CLEAN + "\n,,\n \n",
    "joined by cat": table(records(TEXTS[:1])) + "\ufeff" + table(records(TEXTS[1:])),
    "capitals": table(records(field=" Text ")),
    "one column": table([{"text": text} for text in TEXTS]),
    "short and long rows": CLEAN.replace(',"1,5"', "", 1).replace('"1,5"', "x,,", 1),
    "fenced": f"```csv\n{CLEAN}```",
}


@pytest.mark.parametrize("way", SAVED)
def test_tables_as_people_save_them(tmp_path, way):
    assert read(save(tmp_path / "a.csv", SAVED[way])) == TEXTS


@given(
    st.lists(st.text('ab é",;\t\r\n', min_size=1), min_size=1), st.sampled_from(",;\t"), st.integers(1, 30)
)
def test_what_the_csv_module_writes_is_read_back(tmp_path, texts, delimiter, block):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reader_context, "BLOCK", block)
        assert read(save(tmp_path / "a.csv", table(records(texts), delimiter, "\r\n"))) == texts


def test_rows_keep_their_line_and_fields(tmp_path):
    documents = list(opened(save(tmp_path / "a.csv", SAVED["title"])).documents())
    assert [document.line for document in documents] == [4, 5, 7]
    assert documents[2].fields == {"id": "2", "text": "plain", "score": "1,5"}


def test_quotes_are_text_in_unquoted_tsv(tmp_path):
    texts = ['"Open quote', "plain", '"Hello," he said.', ' 5" nail']
    assert read(save(tmp_path / "a.tsv", "id\ttext\n" + "".join(f"1\t{text}\n" for text in texts))) == texts


def test_one_column_needs_no_quotes(tmp_path):
    assert read(save(tmp_path / "a.csv", "text\none, two\nthree; four\n")) == ["one, two", "three; four"]


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (b"2,un,quoted", "row has 3"),
        (b"2", "row has 1"),
        (b'2,"open', "not closed"),
        (b"2,\xe9", "--encoding"),
    ],
)
def test_a_bad_row_stops_or_is_skipped(tmp_path, bad, cause):
    path = save(tmp_path / "a.csv", b'id,text\n1,"a\nb"\n' + bad + b'\n3,c\n4,"d"\n')
    with pytest.raises(InputError, match=rf"a\.csv, line 4: .*{cause}"):
        read(path)
    with pytest.warns(FewtokWarning, match="Skipped 1 "):
        assert read(path, on_error="skip") == ["a\nb", "c", "d"]


def test_a_cell_of_data_is_not_taken_for_the_header(tmp_path):
    path = save(tmp_path / "a.csv", "kind,review\ntext,good\nimage,bad\n")
    with pytest.raises(InputError, match=r"found: 'kind', 'review'.*--text-field"):
        read(path)
    assert read(path, text_field="Review") == ["good", "bad"]


def test_two_usual_columns_are_ambiguous(tmp_path):
    with pytest.raises(InputError, match="any of 'text', 'Content'"):
        read(save(tmp_path / "a.csv", "text,Content\na,b\n"))


@pytest.mark.parametrize(
    "text", ["x" * 4_000_000, ("line " * 20 + "\n") * 40_000], ids=["one line", "many lines"]
)
def test_long_cells_are_read_up_to_the_limit(tmp_path, monkeypatch, text):
    path = save(tmp_path / "a.csv", table(records([text, "b"])))
    assert [document.text for document in opened(path).documents()] == [text, "b"]
    monkeypatch.setattr(limits, "RECORD_BYTES", 2 << 20)
    with pytest.raises(InputError, match="line 2: a record is larger"):
        read(path)


def parquet(path, rows, **options):
    pq.write_table(pa.Table.from_pylist(rows), path, **options)
    return path


def test_parquet(tmp_path):
    rows = records([*TEXTS, None], "Content")
    corpus = opened(parquet(tmp_path / "a.parquet", rows, row_group_size=2))
    assert texts_of(corpus) == TEXTS
    assert corpus.stats.empty == 1
    assert [(d.line, d.fields) for d in corpus.documents()] == list(enumerate(rows[:3], 1))


def test_parquet_is_known_by_its_content_even_when_compressed(tmp_path):
    stored = parquet(tmp_path / "a.parquet", records()).read_bytes()
    assert read(save(tmp_path / "part-0", gzip.compress(stored))) == TEXTS


def test_nested_and_binary_parquet_columns(tmp_path):
    path = parquet(tmp_path / "a.parquet", [{"page": {"words": "a"}, "raw": "é".encode(), "n": 1}])
    assert read(path, text_field="page.words") == ["a"]
    assert read(path, text_field="raw") == ["é"]
    with pytest.raises(InputError, match="row 1: 'n' holds a number"):
        read(path, text_field="n")
    with pytest.raises(InputError, match="found: 'page', 'raw', 'n'"):
        read(path)


def test_cut_parquet_is_an_error(tmp_path):
    stored = parquet(tmp_path / "a.parquet", records()).read_bytes()
    with pytest.raises(InputError, match=r"b\.parquet cannot be read as Parquet"):
        read(save(tmp_path / "b.parquet", stored[:-20]))


def test_parquet_names_its_extra(tmp_path, monkeypatch):
    path = parquet(tmp_path / "a.parquet", records())
    monkeypatch.setitem(sys.modules, "pyarrow.parquet", None)
    with pytest.raises(MissingExtra, match=r"\[parquet\]"):
        read(path)


@pytest.mark.parametrize(("limit", "fault"), [(8 << 20, "larger than 8 MiB. Close"), (1 << 30, "not closed")])
def test_an_unclosed_quote_takes_little_more_memory_than_its_text(tmp_path, monkeypatch, limit, fault):
    monkeypatch.setattr(limits, "RECORD_BYTES", limit)
    path = save(tmp_path / "a.csv", 'id,text\n1,"open\n' + f"2,{'word ' * 20}\n" * 160_000)
    tracemalloc.start()
    try:
        with pytest.raises(InputError, match=f"line 2: .*{fault}"):
            read(path)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < min(limit, path.stat().st_size) + (24 << 20)


def test_the_rows_after_an_unclosed_quote_are_all_read(tmp_path):
    rows = [f"é{number} {'word ' * 200}end" for number in range(4000)]
    path = save(tmp_path / "a.tsv", 'id\ttext\n1\t"open\n' + "".join(f"2\t{row}\n" for row in rows))
    assert [document.text for document in opened(path).documents()] == ['"open', *rows]
