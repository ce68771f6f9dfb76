"""What every command makes of a library that fails on a document."""

import pickle

import pytest
from compared import PanicException, failing_on, plain, utf8_rows, write_records

import fewtok
from fewtok import InputError

TEXTS = ["fine", "also fine", "a bomb", "fine again", "a second bomb"]


def test_curate_names_the_document(tmp_path):
    source = write_records(tmp_path / "a.jsonl", [{"text": text} for text in TEXTS])
    with pytest.raises(InputError, match=r"fragile: greedy failed on .*a.jsonl, line 3 .*stack overflow"):
        fewtok.curate(source, tmp_path / "out", steps="repair", tokenizer=failing_on("bomb", PanicException))
    assert not (tmp_path / "out").exists()


def test_encode_quotes_the_document(tmp_path):
    with pytest.raises(InputError, match="failed on the text 'a bomb'") as caught:
        fewtok.encode(
            failing_on("bomb", ValueError),
            output=tmp_path / "out",
            texts=TEXTS,
            format="nanogpt",
            eos="<end>",
        )
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)


def test_a_failure_that_no_document_repeats_names_the_batch():
    with (
        pytest.raises(InputError, match="a batch that starts at row 0"),
        plain().locating_failure(TEXTS, "row {}".format),
    ):
        raise ValueError


def test_a_full_memory_is_no_fault_of_the_tokenizer():
    with pytest.raises(MemoryError):
        failing_on("bomb", MemoryError).encode_checked(utf8_rows(TEXTS))
    with pytest.raises(MemoryError):
        fewtok.compare(texts=TEXTS, tokenizers=[failing_on("bomb", MemoryError), plain()])
