"""A vocabulary that the convex trainer chose, in Hugging Face, on text that it has and has not seen."""

import pytest
import tokenizers
from transformers import AutoTokenizer

import fewtok


@pytest.fixture(scope="module")
def folder(real, generated, tmp_path_factory):
    path = tmp_path_factory.mktemp("trained")
    fewtok.train(texts=real[::2] + generated[::2], vocab_size=6000, gap=1).save(path)
    return path


def test_every_reader_gives_our_ids(folder, texts, tokenizers1):
    ids = fewtok.load(folder).encode_batch(texts).tolist()
    assert AutoTokenizer.from_pretrained(folder)(texts)["input_ids"] == ids
    older = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json"))
    assert [encoding.ids for encoding in older.encode_batch_fast(texts)] == ids
    assert tokenizers1(folder, texts) == {"ids": ids, "decoded": texts}
