"""Lists of tokens and chat templates, as people save them."""

import gzip
import json

import pytest

from fewtok import FewtokWarning, InputError
from fewtok.corpus.config_files import read_list
from fewtok.tokenizer.chat_template import read_chat_template

TEMPLATE = """{% for m in messages %}{% if not m %}{% continue %}{% endif %}
{%- generation %}“{{ m['content'] }}”{% endgeneration -%}
{% endfor %}
"""


@pytest.fixture
def save(tmp_path):
    def save(content):
        (path := tmp_path / "a.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "content",
    [
        " één\rtwo\r\x1a",
        "\ufeff één\n\ufefftwo\n",
        "```\n één\ntwo\n```\n",
        gzip.compress(" één\ntwo".encode()),
    ],
    ids=["old", "joined", "fenced", "gzip"],
)
def test_other_forms_of_a_list(save, content):
    assert read_list(save(content)) == [" één", "two"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("one\ntwö\n".encode("cp1252"), "line 2: the text is not UTF-8. Save it as UTF-8"),
        ("token;count\none;3\ntwo;1\n", "as in a table"),
        ("one, two, three", "as in a table"),
        ("“one”\n“two”\n", "in quotes"),
        ("['one', 'two']", "straight double quotes"),
        ('{"one": 1}', "other than a list of strings"),
        ("{\\rtf1\\ansi one\\\ntwo}", "not plain text"),
        (b"PK\x03\x04\x14\0", "not plain text"),
    ],
)
def test_a_list_that_would_name_other_tokens_is_refused(save, content, message):
    with pytest.raises(InputError, match=rf"a\.txt.*{message}"):
        read_list(save(content))


@pytest.mark.parametrize(
    ("line", "doubt"), [("Ġtwo", "for a space"), ('"a,b"', "quotes"), ("\xa0two", "no-break")]
)
def test_a_doubtful_token_is_named(save, line, doubt):
    with pytest.warns(FewtokWarning, match=f"line 2: .*{doubt}"):
        assert read_list(save(f"one\n{line}\n),\n")) == ["one", line, "),"]


@pytest.mark.parametrize(
    "content",
    [
        TEMPLATE.replace("\n", "\r\n").encode("utf-16"),
        f"```jinja\n{TEMPLATE}```\n",
        json.dumps({"eos_token": "</s>", "chat_template": TEMPLATE}),
        json.dumps(TEMPLATE),
    ],
    ids=["Notepad", "fenced", "config", "string"],
)
def test_other_forms_of_a_template(save, content):
    assert read_chat_template(save(content)) == TEMPLATE


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "holds no single template"),
        ('{"eos_token": "</s>"}', "holds no single template"),
        (TEMPLATE.replace("'content'", "‘content’"), "line 2: not valid Jinja.*straight quotes"),
        ("{{ if .System }}{{ .System }}{{ end }}", "line 1: not valid Jinja"),
        (TEMPLATE.replace("{% endfor %}", ""), "not valid Jinja.*endfor"),
        ("{{ " + "(" * 5000, "nested too deeply"),
    ],
    ids=lambda value: value[:20],
)
def test_what_is_no_template_is_refused(save, content, message):
    with pytest.raises(InputError, match=rf"a\.txt.*{message}"):
        read_chat_template(save(content))
