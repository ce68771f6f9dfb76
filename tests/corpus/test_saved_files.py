"""Files as Windows, spreadsheets, pandas and failed downloads leave them."""

import json

import pytest
from corpus_samples import jsonl, read, save

from fewtok.runtime.errors import FewtokWarning, InputError

TEXTS = ["é a, b", "c"]
CHAT = [{"role": "user", "content": "hi"}, {"role": "tool"}, {"role": "assistant", "content": "yes"}]

READ = {
    "sep.csv": "sep=;\r\nid;text\r\n1;é a, b\r\n2;c\r\n",
    "index.csv": ',text\n0,"é a, b"\n1,c\n',
    "powershell.csv": '#TYPE PSCustomObject\r\n"id","text"\r\n"1","é a, b"\r\n"2","c"\r\n'.encode("utf-16"),
    "excel.txt": 'id\ttext\r\n1\t"é a, b"\r\n2\tc\r\n'.encode("utf-16"),
    "ctrl-z.csv": 'text\n"é a, b"\nc\n\x1a',
    "ctrl-z.tsv": "id\ttext\n1\té a, b\n2\tc\x1a",
    "nan.jsonl": '{"text": "é a, b"}\n{"text": NaN}\n{"text": "c"}\n',
}

REFUSED = {
    "repr.jsonl": ("{'text': 'a'}\n", "as Python prints it"),
    "repr": ("[{'text': 'a'}]", "as Python prints it"),
    "chat.jsonl": (jsonl([{"messages": CHAT}] * 2), r"'messages\.\*\.content' for a chat"),
    "parts.jsonl": (jsonl([{"content": [{"type": "text", "text": "a"}]}]), r"'content\.\*\.text'"),
    "columns.json": (json.dumps({"text": {"0": "a"}}), "orient='records'"),
    "split.json": (json.dumps({"columns": ["text"], "index": [0], "data": [["a"]]}), "orient='records'"),
    "login.csv": ("<!DOCTYPE html><html><body>text", "is a web page"),
    "login.zip": ("<html><body>", "is a web page"),
    "absent.tar.gz": ("404: Not Found", "no .tar archive: it starts with '404"),
    "textedit.txt": (r"{\rtf1\ansi hi}", "an RTF document"),
    "old.xls": (b"\xd0\xcf\x11\xe0" + bytes(99), "CSV UTF-8"),
    "paper.pdf": ("%PDF-1.4\n", "a PDF"),
    "dump.7z": (b"7z\xbc\xaf\x27\x1c\0\4", "7z archive. Unpack"),
    "appended.txt": (b"one\r\n" * 2000 + "and two more\r\n".encode("utf-16-le"), "line 2001: .* to UTF-16"),
    "short.txt": (b"one line\r\n" + "and two more\r\n".encode("utf-16-le"), "not text"),
}


@pytest.mark.parametrize("name", READ)
def test_files_that_give_the_clean_result(tmp_path, name):
    assert read(save(tmp_path / name, READ[name])) == TEXTS


@pytest.mark.parametrize("name", REFUSED)
def test_files_whose_fault_is_named(tmp_path, name):
    content, cause = REFUSED[name]
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read(save(tmp_path / name, content))


def test_prose_that_starts_like_a_header_stays_text(tmp_path):
    prose = "Text, they say\nis, after all\tjust text.\n"
    assert read(save(tmp_path / "a.txt", prose)) == [prose]


def test_ctrl_z_after_sequences(tmp_path):
    files = {"a.fasta": ">a\nACGT\n\x1a", "a.fastq": "@a\nACGT\n+\nIIII\n\x1a"}
    assert read([save(tmp_path / name, content) for name, content in files.items()]) == ["ACGT"] * 2


def test_a_star_joins_the_turns_of_a_chat(tmp_path):
    path = save(tmp_path / "a.jsonl", jsonl([{"messages": CHAT}, {"messages": []}]))
    assert read(path, text_field="messages.*.content") == ["hi\n\nyes"]
    with pytest.raises(InputError, match="there is no field"):
        read(path, text_field="messages.*.value")
    assert read(path, text_field="messages.*") == ["hi\n\nyes"]


@pytest.mark.parametrize("pattern", ["", "*"])
def test_what_programs_leave_in_a_folder_is_no_text(tmp_path, pattern):
    clutter = ["desktop.ini", "Thumbs.db", "~$a.csv", "a.txt~", "__MACOSX/a.txt", "b.txt.crdownload"]
    for name in "a.txt", *clutter:
        save(tmp_path / name, name)
    with pytest.warns(FewtokWarning, match="Left out 6 hidden"):
        assert read(tmp_path / pattern) == ["a.txt"]
    assert read(tmp_path / "desktop.ini") == ["desktop.ini"]
