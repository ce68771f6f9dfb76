import numpy as np
import pytest
from prose import PROSE

import fewtok
from fewtok import FewtokWarning, InputError, certificate
from fewtok.runtime.arrays import Ragged
from fewtok.training import options as training_options
from fewtok.training.methods import METHODS
from fewtok.training.result import Vocabulary

DOCUMENTS = PROSE.splitlines(keepends=True)


def learned(tokenizer):
    return tokenizer.tokens.to_bytes()[256:]


def stored(tokenizer, folder):
    """All files but the manifest, whose hash of the input follows its order."""
    tokenizer.save(folder)
    return {file.name: file.read_bytes() for file in folder.iterdir() if file.name != "manifest.json"}


def test_fewer_tokens_than_bpe_and_no_fewer_than_the_bound():
    ours = fewtok.train(texts=DOCUMENTS, vocab_size=450)
    bpe = fewtok.train(texts=DOCUMENTS, vocab_size=450, method="bpe", certify=True)
    for tokenizer in ours, bpe:
        ids = np.concatenate(list(tokenizer.encode_batch(DOCUMENTS)))
        assert tokenizer.vocab_size == 450
        assert tokenizer.certificate.tokens == len(ids)
        assert np.array_equal(tokenizer.token_counts, np.bincount(ids, minlength=449))
        assert fewtok.verify(tokenizer, texts=DOCUMENTS).lower_bound <= ours.certificate.tokens
    assert ours.certificate.tokens < bpe.certificate.tokens
    assert fewtok.train(texts=DOCUMENTS, vocab_size=450, method="bpe").certificate is None


@pytest.mark.parametrize("method", ["convex", "bpe"])
@pytest.mark.parametrize(("texts", "size"), [(DOCUMENTS, 400), (["ab cd ef", " gh ij kl"], 260)])
def test_order_and_threads_change_no_byte(tmp_path, method, texts, size):
    first = fewtok.train(texts=texts, vocab_size=size, method=method, threads=1)
    second = fewtok.train(texts=texts[::-1], vocab_size=size, method=method, threads=3)
    assert stored(first, tmp_path / "first") == stored(second, tmp_path / "second")


def test_a_method_is_one_function_in_one_table(monkeypatch, tmp_path):
    def commonest_pieces(trainer, objective, goal):
        pieces = objective.counts.pieces.take(np.argsort(-objective.weights)).to_bytes()
        learned = Ragged.of_bytes([piece for piece in pieces if len(piece) > 1][: objective.slots])
        return Vocabulary(objective.vocabulary(learned))

    monkeypatch.setitem(METHODS, "pieces", commonest_pieces)
    monkeypatch.setattr("fewtok.training.options.METHODS", (*METHODS,))
    fewtok.train(texts=DOCUMENTS, vocab_size=300, method="pieces", certify=True, output=tmp_path)
    tokenizer = fewtok.load(tmp_path)
    assert set(learned(tokenizer)) < set(fewtok.count(texts=DOCUMENTS).pieces.to_bytes())
    assert fewtok.verify(tmp_path, texts=DOCUMENTS).tokens == len(tokenizer.encode_batch(DOCUMENTS).values)


def test_the_options_allow_the_longest_token_that_a_certificate_covers():
    assert training_options.MAX_TOKEN_LENGTH == certificate.MAX_TOKEN_LENGTH


def test_two_million_spaces_train():
    with pytest.warns(FewtokWarning):
        tokenizer = fewtok.train(texts=[" " * 2_000_000 + "x"], vocab_size=300)
    assert tokenizer.certificate.tokens == tokenizer.certificate.lower_bound == 62_501


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"vocab_size": 100}, "from 257"),
        ({"vocab_size": 300.5}, "whole number"),
        ({"vocab_size": 2**21}, "2,096,128"),
        ({"method": "unigram"}, "convex, bpe"),
        ({"rounding": "up"}, "dive, det"),
        ({"rounding": "det", "method": "bpe"}, "belongs to"),
        ({"gap": float("nan")}, "--gap"),
        ({"time_limit": -1}, "--time-limit"),
        ({"max_token_length": 1}, "from 2 to 1,024"),
        ({"special": ["END"]}, "could become"),
        ({"split": "gtp2"}, "gpt2"),
        ({"threads": 0}, "--threads"),
    ],
)
def test_bad_options_are_refused_before_any_text_is_read(options, message):
    texts = iter(["unread"])
    with pytest.raises(InputError, match=message):
        fewtok.train(texts=texts, **{"vocab_size": 300} | options)
    assert list(texts) == ["unread"]


def test_an_empty_corpus_is_refused():
    with pytest.raises(InputError, match="no text"):
        fewtok.train(texts=["", ""], vocab_size=300)
