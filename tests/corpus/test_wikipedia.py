import bz2
from xml.sax.saxutils import escape

import pytest
from corpus_samples import opened, read, save

from fewtok.corpus import limits
from fewtok.runtime.errors import FewtokWarning, InputError

EXTRACT = (
    '<doc id="1" url="https://a.example/?curid=1" title="Otter">\nOtter\n\nOtters swim &amp; dive.\n</doc>\n'
    '<doc id="2" url="https://a.example/?curid=2" title="Otters">\nOtters\n\n\n\n</doc>\n'
    '<doc id="3" url="https://a.example/?curid=3" title=""Owl" & I">\n"Owl" & I\n\nA film.\n\n</doc>\n'
)
EXTRACTED = ["Otter\n\nOtters swim & dive.", '"Owl" & I\n\nA film.']
MARKUP = """{{Infobox|legs=4}}
[[Datei:O.jpg|thumb|An [[otter]]]]
'''Otters''' [[swimming|swim]] in [[river]]s&nbsp;daily.<ref>A book.</ref><!-- why? -->

== Size ==
* Up to 2<sup>5</sup> kg, or <math>\\frac{a}{b}</math> of [https://a.example a seal].
{| class="wikitable"
| 1 || 2
|}
[[Category:Otters]]"""
ARTICLE = "Otter\n\nOtters swim in rivers\xa0daily.\n\nSize\nUp to 2^5 kg, or $\\frac{a}{b}$ of a seal."


def page(title, *revisions, ns=0, more=""):
    texts = "".join(f"<revision><id>9</id><text>{escape(text)}</text></revision>" for text in revisions)
    return f"<page><title>{title}</title><ns>{ns}</ns><id>1</id>{more}{texts}</page>\n"


DUMP = (
    '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.11/">\n'
    '<siteinfo><namespaces><namespace key="6">Datei</namespace></namespaces></siteinfo>\n'
    + page("Otter", MARKUP)
    + page("Otters", "#REDIRECT [[Otter]]", more='<redirect title="Otter"/>')
    + page("Talk:Otter", "Do they?", ns=1)
    + page("Owl", "Old.", "Owls fly.")
    + "</mediawiki>\n"
)


@pytest.mark.parametrize("saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-16")])
def test_each_article_is_a_document(tmp_path, saved):
    extract = opened(save(tmp_path / "wiki_00", saved(EXTRACT)))
    assert [(d.line, d.text, d.fields["id"]) for d in extract.documents()] == [
        (1, EXTRACTED[0], "1"),
        (12, EXTRACTED[1], "3"),
    ]
    dump = opened(save(tmp_path / "dump.xml.bz2", bz2.compress(saved(DUMP))))
    assert [dict(d.fields) for d in dump.documents()] == [
        {"text": ARTICLE, "id": "1", "title": "Otter"},
        {"text": "Owl\n\nOwls fly.", "id": "1", "title": "Owl"},
    ]
    assert (extract.stats.empty, dump.stats.empty) == (1, 2)


def test_they_can_still_be_read_as_text(tmp_path):
    for text in (EXTRACT, DUMP):
        assert read(save(tmp_path / "a", text), format="text") == read(tmp_path / "a", screen=False) == [text]


@pytest.mark.parametrize(
    ("text", "format", "problem"),
    [
        (EXTRACT[:-8], None, "line 12: the file is cut short"),
        (DUMP[:-30], None, "the dump is cut short"),
        (DUMP.replace("Owls fly", "Owls & I"), None, "line 15: the dump is no valid XML"),
        ("<feed></feed>", "mediawiki", "line 1: this is no MediaWiki dump"),
        (EXTRACT.replace("film", "x" * 2000), None, "line 12: a record is larger"),
        (DUMP.replace("fly", "x" * 2000), None, "line 15: a record is larger"),
    ],
    ids=range(6),
)
def test_a_damaged_file_is_an_error(tmp_path, monkeypatch, text, format, problem):
    monkeypatch.setattr(limits, "RECORD_BYTES", 1500)
    with pytest.raises(InputError, match=problem):
        read(save(tmp_path / "a", text), format=format, on_error="skip")


def test_an_unclosed_article_is_a_bad_record(tmp_path):
    for opener in ("{{a|", "&lt;b "):
        with pytest.raises(InputError, match="line 15: the article leaves over 300"):
            read(save(tmp_path / "dump.xml", DUMP.replace("fly", opener * 301)))
    path = save(tmp_path / "wiki_00", EXTRACT.replace("</doc>\n", "", 1))
    with pytest.raises(InputError, match="line 1: the article has no </doc>"):
        read(path)
    with pytest.warns(FewtokWarning, match="Skipped 1"):
        assert read(path, on_error="skip") == EXTRACTED[1:]
