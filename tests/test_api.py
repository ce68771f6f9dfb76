"""The Python functions that read a corpus are of one piece."""

import pytest
from prose import PROSE

import fewtok

READING = {"text_field": "note", "on_error": "skip", "encoding": "cp1252", "format": "jsonl"}
TEXT = "café " + " ".join(PROSE.replace('"', "").split()[:400])


@pytest.fixture(scope="module")
def ours():
    return fewtok.train(texts=[TEXT], vocab_size=300)


# Each gives a figure that any other text would change.
CALLS = {
    "train": lambda tok, *a, **k: fewtok.train(*a, vocab_size=300, **k).certificate.counts_sha256,
    "count": lambda tok, *a, **k: fewtok.count(*a, **k).digest(),
    "verify": lambda tok, *a, **k: fewtok.verify(tok, *a, **k).counts_sha256,
    "certify": lambda tok, *a, **k: fewtok.certify(tok, *a, **k).certificate.counts_sha256,
    "compare": lambda tok, *a, **k: fewtok.compare(*a, tokenizers=tok, **k).corpus["bytes"],
    "sweep": lambda tok, *a, **k: fewtok.sweep(*a, sizes=[300], **k).corpus["bytes"],
}


@pytest.mark.parametrize("name", CALLS)
def test_all_take_the_reading_options_texts_threads_and_progress(name, ours, tmp_path, capsys):
    path = tmp_path / "notes.csv"
    path.write_text(f'{{"note": "{TEXT}", "text": "a decoy"}}\n{{broken\n', "cp1252")
    expected = CALLS[name](ours, texts=[TEXT])
    assert capsys.readouterr().err == ""
    with pytest.warns(fewtok.FewtokWarning, match="Skipped 1 bad record"):
        assert CALLS[name](ours, path, **READING, threads=1, progress=True) == expected
    assert "s] " in capsys.readouterr().err
