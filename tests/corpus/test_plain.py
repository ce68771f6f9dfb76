import gzip

import pytest
import regex
from corpus_samples import opened, read, save
from hypothesis import given, settings
from hypothesis import strategies as st

from fewtok.corpus import limits
from fewtok.corpus.formats import plain_text
from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.split import SplitRule


def test_a_file_is_one_document_with_every_byte(tmp_path):
    text = "\n short\r\n\r\n" + "x" * 50_000 + "\n\ttail\0 \n\n"
    assert read(save(tmp_path / "a.txt", text)) == [text]


@pytest.mark.parametrize(
    "text", ["[1] A note\n", '{"name": "x"}\n', "text, more\na, b\n", "```\ncode\n```\n"]
)
def test_text_that_resembles_records_stays_text(tmp_path, text):
    assert read(save(tmp_path / "a.md", text)) == [text]


@pytest.mark.parametrize("name", ["words", "nanochat", "gpt2", "gpt4", "o200k"])
@settings(max_examples=200)
@given(
    st.lists(
        st.sampled_from([*"aBé漢17²'./,。 \t\r\u00a0\u0301\x1c\x85_", "\n", "\n", "\r\n", "'s"]), max_size=40
    )
)
def test_no_cut_changes_the_pieces(name, parts):
    text, pieces = "".join(parts), regex.compile(SplitRule.of(name).pattern).findall
    for end in {match.start() + offset for cut, offset in plain_text.CUTS for match in cut.finditer(text)}:
        assert pieces(text[:end]) + pieces(text[end:]) == pieces(text)


@pytest.mark.parametrize("unit", ["A line.\n", "Ends with a stop.\r\n\r\n", "漢字。", "one line "])
def test_a_huge_file_is_cut_alike_however_it_is_stored(tmp_path, unit):
    text = unit * (9_000_000 // len(unit.encode()))
    documents = list(opened(save(tmp_path / "a.txt", text)).documents())
    parts = [document.text for document in documents]
    assert "".join(parts) == text
    assert max(map(len, parts)) < 1_100_000
    assert documents[-1].line == 1 + "".join(parts[:-1]).count("\n")
    packed = save(tmp_path / "a.txt.gz", gzip.compress(text.encode("utf-16"), 1))
    assert [document.text for document in opened(packed).documents()] == parts


def test_text_with_no_place_to_cut_is_kept_whole_up_to_the_limit(tmp_path, monkeypatch):
    path = save(tmp_path / "a.txt", "ACGT" * 2_500_000)
    assert list(map(len, read(path))) == [10_000_000]
    monkeypatch.setattr(limits, "RECORD_BYTES", 4 << 20)
    with pytest.raises(InputError, match="line 1: a record is larger"):
        read(path)


def test_a_line_that_is_not_utf8_stops_or_is_skipped(tmp_path):
    path = save(tmp_path / "a.txt", b"one\nt\xffo\nthree\ncut \xe2\x80")
    with pytest.raises(InputError, match=r"a\.txt, line 2: .*--encoding"):
        read(path)
    with pytest.warns(FewtokWarning, match="Skipped 2 "):
        assert read(path, on_error="skip") == ["one\nthree\n"]
