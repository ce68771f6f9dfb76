"""Small corpora in each format."""

import csv
import io
import json
import tarfile
import zipfile

from fewtok.corpus import Corpus, ReadOptions

TEXTS = ["Café au lait, s’il vous plaît.", 'She said "hi"; then\tleft.\nA second line.', "plain"]


def records(texts=TEXTS, field="text"):
    return [{"id": number, field: text, "score": "1,5"} for number, text in enumerate(texts)]


def jsonl(rows):
    return "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def table(rows, delimiter=",", end="\n"):
    out = io.StringIO()
    writer = csv.DictWriter(out, rows[0], delimiter=delimiter, lineterminator=end)
    writer.writeheader()
    writer.writerows(rows)
    return out.getvalue()


def zipped(files, method=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(out := io.BytesIO(), "w", method) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return out.getvalue()


def tarred(files, format=tarfile.PAX_FORMAT):
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w", format=format) as archive:
        for name, content in files.items():
            about, data = tarfile.TarInfo(name), content.encode() if isinstance(content, str) else content
            about.size = len(data)
            archive.addfile(about, io.BytesIO(data))
    return out.getvalue()


def save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def opened(inputs, **options):
    return Corpus(inputs, options=ReadOptions(**options))


def texts_of(corpus):
    """The texts, which both ways of reading must agree on."""
    texts = [document.text for document in corpus.documents()]
    stats = corpus.stats
    assert [row.decode() for batch in corpus.batches() for row in batch.to_bytes()] == texts
    assert corpus.stats == stats
    assert (stats.documents, stats.bytes) == (len(texts), len("".join(texts).encode()))
    return texts


def read(inputs, **options):
    return texts_of(opened(inputs, **options))
