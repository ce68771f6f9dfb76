"""gcsfs against a server on the loopback interface that answers as Google's documentation says."""

import gzip
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, unquote, urlsplit

import fsspec
import pytest

import fewtok
from fewtok.runtime import storage


class Storage(BaseHTTPRequestHandler):
    """Every object is stored with `Content-Encoding: gzip`, as `gcloud storage cp -Z` stores it."""

    def do_GET(self):
        url, objects = urlsplit(self.path), self.server.objects
        name, query = unquote(url.path.partition("/o/")[2]), parse_qs(url.query)
        if not name:
            found = [each for each in objects if each.startswith(query.get("prefix", [""])[0])]
            self.answer(
                200, json.dumps({"kind": "storage#objects", "items": [*map(self.about, found)]}).encode()
            )
        elif name not in objects:
            self.answer(404, b'{"error": {"code": 404, "message": "No such object"}}')
        elif "alt" not in query:
            self.answer(200, json.dumps(self.about(name)).encode())
        elif self.server.transcodes or "gzip" not in self.headers.get("Accept-Encoding", ""):
            self.answer(200, gzip.decompress(objects[name]))  # and any range is ignored
        else:
            start, last = map(int, re.findall(r"\d+", self.headers.get("Range", f"0-{1 << 40}")))
            self.answer(206, objects[name][start : last + 1], {"Content-Encoding": "gzip"})

    def about(self, name):
        size = str(len(self.server.objects[name]))
        about = {"kind": "storage#object", "bucket": "bucket", "name": name, "size": size}
        return about | {"generation": "1", "contentEncoding": "gzip"}

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for header in {"Content-Length": len(body), **(headers or {})}.items():
            self.send_header(*header)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def gcs(corpus, tokenizer, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Storage) as server:
        # Without these gcsfs asks Google's metadata server where it runs, and Google for the bucket's type.
        monkeypatch.setenv("NO_GCE_CHECK", "true")
        monkeypatch.setenv("GCSFS_EXPERIMENTAL_ZB_HNS_SUPPORT", "false")
        settings = {
            "token": "anon",
            "project": "made-up",
            "endpoint_url": f"http://127.0.0.1:{server.server_port}",
        }
        for protocol in "gs", "gcs":
            monkeypatch.setitem(fsspec.config.conf, protocol, settings)
        files = {"in/a.jsonl": corpus / "big.jsonl"} | {f"tok/{f.name}": f for f in tokenizer.iterdir()}
        server.objects = {name: gzip.compress(file.read_bytes()) for name, file in files.items()}
        server.transcodes = False
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.parametrize("request_bytes", [5000, storage.REQUEST_BYTES])
def test_an_object_with_a_content_encoding_is_read_whole(request_bytes, gcs, corpus, tokenizer, monkeypatch):
    monkeypatch.setattr(storage, "REQUEST_BYTES", request_bytes)
    monkeypatch.setattr("fewtok.corpus.streams.BLOCK", request_bytes)
    for url in "gs://bucket/in", "gs://bucket/in/a.jsonl":
        counts = fewtok.count(url)
        assert counts.stats == fewtok.count(corpus / "big.jsonl").stats
        assert counts.inputs[0]["size"] == len(gcs.objects["in/a.jsonl"])
    assert fewtok.load("gs://bucket/tok").tokens.to_bytes() == fewtok.load(tokenizer).tokens.to_bytes()


def test_a_server_that_decompresses_it_all_the_same_gives_no_cut_text(gcs):
    gcs.transcodes = True
    with pytest.raises(fewtok.InputError, match="is served decompressed"):
        fewtok.count("gs://bucket/in")
