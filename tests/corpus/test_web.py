import gzip
import io
import zlib

import brotli
import pytest
from corpus_samples import opened, read, save
from fastwarc import stream_io
from fastwarc.warc import ArchiveIterator, WarcRecordType

from fewtok.corpus import limits
from fewtok.corpus.formats.web_pages import exceeded_limit
from fewtok.runtime.compression import zstd
from fewtok.runtime.errors import FewtokWarning, InputError

TEXT = "Café prices\n\nA crème costs 3 € & a tea costs less."
PAGE = (
    "<!DOCTYPE html><html><head>{meta}<title>Menu</title><link rel=canonical href='https://a.example/menu'>"
    "<meta property='article:published_time' content='2024-05-01'><script>var x = '<p>';</script></head>"
    "<body><nav><a href=/>Home</a></nav><h1>Café prices</h1><p>A crème costs 3 € &amp; a <b>tea</b>\n"
    "costs less.</p><footer>Imprint</footer></body></html>"
)
BODY = PAGE.format(meta="").encode()


def record(block, kind="response", content="application/http; msgtype=response"):
    head = f"WARC/1.1\r\nWARC-Type: {kind}\r\nWARC-Target-URI: <https://a.example/>\r\n"
    head += f"WARC-Date: 2024-05-18T01:58:10Z\r\nContent-Type: {content}\r\nContent-Length: {len(block)}"
    return head.encode() + b"\r\n\r\n" + block + b"\r\n\r\n"


def response(body=BODY, *headers, status="200 OK", content="text/html"):
    head = "\r\n".join([f"HTTP/1.1 {status}", f"Content-Type: {content}", *headers])
    return record(head.encode() + b"\r\n\r\n" + body)


def chunked(body):
    parts = [body[at : at + 50] for at in range(0, len(body), 50)]
    return b"".join(b"%X;a=b\r\n%s\r\n" % (len(part), part) for part in parts) + b"0\r\nTrailer: x\r\n\r\n"


@pytest.mark.parametrize("name", ["whirlwind.warc.gz", "creativecommons_org.warc.gz"])
def test_real_crawls_give_the_pages_that_fastwarc_finds(data, name):
    path = data / "web" / name
    theirs = [
        (each.headers["WARC-Target-URI"].strip("<>"), each.headers["WARC-Date"])
        for each in ArchiveIterator(io.BytesIO(path.read_bytes()), record_types=WarcRecordType.response)
    ]
    documents = list(opened(path).documents())
    assert [(d.fields["url"], d.fields["date"]) for d in documents] == theirs
    for document in documents:
        assert len(document.text) > 300 and "</" not in document.text and "\r\n" not in document.text
        assert document.fields["charset"] == "utf-8" and document.fields["title"]


def test_a_wet_file_gives_its_text_as_it_is_and_the_warc_gives_it_without_menus(data):
    path = data / "web" / "whirlwind.warc.wet.gz"
    records = ArchiveIterator(io.BytesIO(path.read_bytes()), record_types=WarcRecordType.conversion)
    (text,) = read(path)
    assert [text] == [each.reader.read().decode() for each in records]
    (main,) = read(data / "web" / "whirlwind.warc.gz")
    assert "Menú principal" in text and "Menú principal" not in main
    assert "ye un municipio" in text and "ye un municipio" in main


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (BODY, []),
        (chunked(BODY), ["Transfer-Encoding: chunked"]),
        (gzip.compress(BODY[:300]) + gzip.compress(BODY[300:]), ["content-encoding: GZIP"]),
        (chunked(gzip.compress(BODY)), ["Transfer-Encoding: chunked", "Content-Encoding:", " gzip"]),
        (chunked(gzip.compress(BODY)), ["Transfer-Encoding: gzip, chunked"]),
        (gzip.compress(BODY)[:-6], ["Content-Encoding: gzip"]),
        (zlib.compress(BODY), ["Content-Encoding: deflate"]),
        (zlib.compress(BODY)[2:-4], ["Content-Encoding: deflate"]),
        (brotli.compress(gzip.compress(BODY)), ["Content-Encoding: gzip", "Content-Encoding: br"]),
        (zstd.compress(BODY), ["Content-Encoding: zstd"]),
        (BODY, ["Transfer-Encoding: chunked", "Content-Encoding: gzip"]),  # undone by the crawler
        (BODY, ["Content-Encoding: utf-8"]),
    ],
    ids=range(12),
)
def test_transfer_and_content_codings(tmp_path, body, headers):
    assert read(save(tmp_path / "crawl", response(body, *headers))) == [TEXT]


def test_only_pages_and_texts_are_documents(tmp_path):
    archive = [
        record(b"software: x", "warcinfo", "application/warc-fields"),
        record(b"GET / HTTP/1.1\r\n\r\n", "request"),
        response(status="404 Not Found"),
        response(b"\x89PNG", content="image/png"),
        response(b"a <b> c", content="text/plain"),
        response(status="100 Continue\r\n\r\nHTTP/1.1 200 OK", content=""),
        record(BODY, "resource", "text/html"),
    ]
    corpus = opened(save(tmp_path / "a.warc", b"".join(archive)))
    assert [(d.line, d.text) for d in corpus.documents()] == [(5, "a <b> c"), (6, TEXT), (7, TEXT)]
    assert corpus.stats.empty == 2


def test_an_archive_cut_anywhere_inside_a_record_is_an_error(tmp_path):
    first, second = record(b"one", "conversion", "text/plain"), record(b"two", "conversion", "text/plain")
    for end in range(1, len(second) - 2):
        with pytest.raises(InputError, match=r"a\.wet, record 2: this web archive is cut short"):
            read(save(tmp_path / "a.wet", first + second[:end]), on_error="skip")
    with pytest.raises(InputError, match=r"a\.warc\.gz.* cut short"):
        read(save(tmp_path / "a.warc.gz", gzip.compress(first) + gzip.compress(second)[:-9]))


@pytest.mark.parametrize(
    "content",
    [response().replace(b"\r\n", b"\n") * 2, response().replace(b"Length: ", b"Length: -"), b"hello\n"],
    ids=["line ends", "length", "text"],
)
def test_a_damaged_archive_is_an_error(tmp_path, content):
    with pytest.raises(InputError, match="record 1: this is no WARC record"):
        read(save(tmp_path / "a.warc", content))


@pytest.mark.parametrize(
    ("bad", "problem"),
    [
        (response(gzip.compress(b"a" * 9000), "Content-Encoding: gzip"), "larger than"),
        (response(brotli.compress(b"a" * 9000), "Content-Encoding: br"), "larger than"),
        (response(b"a" * 9000), "larger than"),
        (response(b"\x1f\x8b\x08\0" + b"\xff" * 20, "Content-Encoding: gzip"), "gzip compression is damaged"),
        (response(b"<div>" * 1001), "nests more than 1,000"),
    ],
    ids=range(5),
)
def test_a_bad_page_stops_the_run_or_is_skipped(tmp_path, monkeypatch, bad, problem):
    monkeypatch.setattr(limits, "PAGE_BYTES", 8000)
    path = save(tmp_path / "a.warc", bad + response())
    with pytest.raises(InputError, match=f"record 1: .*{problem}.*--on-error skip"):
        read(path)
    with pytest.warns(FewtokWarning, match="Skipped 1 bad record"):
        assert read(path, on_error="skip") == [TEXT]


@pytest.mark.parametrize(
    ("encoding", "sent", "meta"),
    [
        ("cp1252", "; charset=ISO-8859-1", ""),  # to a browser, this label has the euro sign
        ("cp1252", "", "<meta http-equiv=Content-Type content='text/html; charset=latin1'>"),
        ("iso8859-15", "; charset=utf-8", '<!-- <meta charset=koi8-r> --><meta charset="iso-8859-15">'),
        ("utf-8", "; charset=iso-8859-1", "<meta charset=utf-16>"),
        ("utf-8-sig", "; charset=base64", ""),
        ("utf-16", "", ""),
        ("gb18030", '; charset="GB2312"', ""),
    ],
)
def test_charsets(tmp_path, encoding, sent, meta):
    body = PAGE.format(meta=meta).encode(encoding)
    assert read(save(tmp_path / "a.warc", response(body, content="text/html" + sent))) == [TEXT]
    if meta or not sent:
        assert read(save(tmp_path / "a.html", body), format="html") == [TEXT]


def test_an_unlabelled_charset_is_guessed_in_a_crawl_and_asked_for_in_a_file(tmp_path):
    text = "Съешь же ещё этих мягких французских булок, да выпей чаю. " * 3 + "Конец."
    body = f"<p>{text}".encode("cp1251")
    assert read(save(tmp_path / "a.warc", response(body))) == [text]
    with pytest.raises(InputError, match=r"a\.html, line 1: .*--encoding"):
        read(save(tmp_path / "a.html", body), format="html")
    assert read(tmp_path / "a.html", format="html", encoding="auto") == [text]


def test_html_is_source_code_unless_extraction_is_asked_for(tmp_path):
    path = save(tmp_path / "a.html", BODY)
    assert read(path) == read(path, format="text", extract_html=True) == [BODY.decode()]
    assert read(path, format="html") == read(save(tmp_path / "index", BODY), extract_html=True) == [TEXT]
    assert read(save(tmp_path / "a.jinja", BODY), extract_html=True) == [BODY.decode()]
    (document,) = opened(path, extract_html=True).documents()
    about = {"title": "Menu", "url": "https://a.example/menu", "date": "2024-05-01", "charset": "utf-8"}
    assert document.fields == {"text": TEXT, **about}


def test_hocr_is_not_taken_for_a_web_page(data, tmp_path):
    path = save(tmp_path / "scan.html", (data / "noisy" / "ocr_example.hocr").read_bytes())
    assert read(path, extract_html=True) == read(path)


def test_a_list_is_content_unless_it_is_links(tmp_path):
    page = "<ul><li><a href=a>Home</a><li><a href=b>Shop</a></ul><p>Take:<ul><li>two eggs<li>some flour</ul>"
    (text,) = read(save(tmp_path / "a.html", page), format="html")
    assert text.split() == ["Take:", "two", "eggs", "some", "flour"]


@pytest.mark.parametrize(
    "unit", ["<p><font size=2>a", "<li><span>a", "<tr><td><div><b>a", "<br><img src=a>", "<svg><g/></svg>"]
)
def test_sloppy_markup_is_not_deep(unit):
    assert exceeded_limit("<table>" + unit * 3000) is None


@pytest.mark.parametrize(
    ("markup", "problem"),
    [
        ("<span><div></span>" * 600, "nests"),
        ("<li><section>" * 600, "nests"),
        ("<div/>" * 1001, "nests"),
        ("".join(f"<p><b id={n}>a</p>" for n in range(1001)), "nests"),
        ("<p " + " ".join(f"a{n}=1" for n in range(1001)) + ">", "attributes"),
        ("<select>" + "<option>a" * 20_001, "options"),
    ],
    ids=range(6),
)
def test_markup_that_would_take_quadratic_time_is_refused(markup, problem):
    assert problem in exceeded_limit(markup)


@pytest.mark.parametrize("compressed", [False, True])
def test_a_zstd_archive_with_a_dictionary_frame(compressed, tmp_path):
    texts = [f"Otter {number} swims by the heron. " * 9 for number in range(200)]

    def archive(texts):
        records = [record(text.encode(), "conversion", "text/plain") for text in texts]
        dictionary = stream_io.zstd_train_dictionary_from_samples(records, 2000)
        file = (path := tmp_path / "part").open("wb")
        with (
            file,
            stream_io.ZstdWriter(file, dictionary=dictionary, compress_dictionary_frame=compressed) as writer,
        ):
            for each in records:
                writer.write(each)
                writer.finish()
        return path.read_bytes()

    joined = archive(texts[:100]) + archive(texts[100:])
    assert joined.startswith(b"\x5d\x2a\x4d\x18")
    assert read(save(tmp_path / "a.warc.zst", joined)) == texts
    for end in 6, 100, -5:
        with pytest.raises(InputError, match="cut short"):
            read(save(tmp_path / "a.warc.zst", joined[:end]))


@pytest.mark.parametrize("kind", ["conversion", "request"])
def test_a_wrong_length_or_a_cut_in_a_large_record_is_an_error(kind, tmp_path):
    large = record(b"an otter\r\n" * 30_000, kind, "text/plain")
    with pytest.raises(InputError, match="record 2: this web archive is cut short"):
        read(save(tmp_path / "a.warc", large + large[:-104]))
    with pytest.raises(InputError, match="record 2: this is no WARC record"):
        read(save(tmp_path / "a.warc", large.replace(b": 300000", b": 299000") + large))


FRACTION = "<mfrac><mn>3</mn><mn>4</mn></mfrac>"
ANNOTATED = (
    f'<math><semantics>{FRACTION}<annotation encoding="application/x-tex">3/4</annotation></semantics></math>'
)


@pytest.mark.parametrize(
    ("markup", "text"),
    [
        ("2<sup>10</sup> bytes", "2^10 bytes"),
        ("x<sub>i</sub><sup>n+1</sup> or 101<sub>2</sub>", "x_i^{n+1} or 101_2"),
        ("H<sub>2</sub>O on the 1<sup>st</sup>, by Owl<sup>®</sup>", "H2O on the 1st, by Owl®"),
        ("in 1990<sup><a href=#n>2</a></sup> and 1991<sup>[3]</sup>", "in 1990[2] and 1991[3]"),
        (f"<math>{FRACTION}</math>", r"$\frac{3}{4}$"),
        ("<math><mi>f</mi><mo>(</mo><mi>x</mi><mo>)</mo></math>", "$f ( x )$"),
        ("<math><mfrac><mn>3</mn><mn>4</mn><mi>&lt;</mi></mfrac></math>", "$3 4 <$"),
        ('<span class=MathJax_Preview>ab</span><script type="math/tex; mode=display">a<b</script>', "$a<b$"),
        (f"<span class=katex><span>{ANNOTATED}</span><span>43</span></span>", "$3/4$"),
        (
            '<span class=mwe-math-element><i style="display:none"><math alttext="x^2"></math></i></span>',
            "$x^2$",
        ),
    ],
    ids=range(10),
)
def test_formulas_keep_their_parts_apart(tmp_path, markup, text):
    assert read(save(tmp_path / "a.html", f"<p>Take {markup} now.</p>"), format="html") == [
        f"Take {text} now."
    ]
