import functools
import multiprocessing
import pickle
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from encoder_twins import BYTES, encoder_and_twin, random_merges, rows
from hypothesis import given
from hypothesis import strategies as st
from split_twins import awkward_documents

from fewtok.corpus import to_utf8
from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.encoder import Encoder, cache
from fewtok.tokenizer.encoder import encoder as encoder_module

TOKENS, MERGES = random_merges(b"aste \n'1\xc3\xa9", 300, seed=0)


@pytest.fixture(params=["fewest", "ranks"])
def encoder(request):
    return encoder_and_twin(request.param, TOKENS, MERGES)[0]


@pytest.fixture(scope="module")
def bytewise():
    return Encoder("words", Ragged.of_bytes(BYTES))


@functools.cache
def prose(seed=0):
    """Words of every length around the cache's limits, most of them used several times."""
    generator = random.Random(seed)
    lengths = generator.choices([*range(1, 35), 255, 256, 257], k=12_000)
    words = ["".join(generator.choices("asteé", k=length)) for length in lengths]
    return tuple(" ".join(generator.choices(words, k=generator.randrange(400))) for _ in range(200))


def uncached(encoder, texts):
    pieces, firsts = encoder.split.cut(Ragged.of_bytes(map(to_utf8, texts)))
    ids = encoder.encode_pieces(pieces, threads=1)
    return rows(Ragged(ids.values, ids.offsets[firsts]))


@pytest.mark.parametrize("method", ["fewest", "ranks"])
@pytest.mark.parametrize("split", ["words", "gpt2", "o200k", r"[a-z]+"])
def test_equal_to_splitting_and_the_slow_twin(method, split):
    encoder, twin = encoder_and_twin(method, TOKENS, MERGES, split)
    documents = list(awkward_documents(300, longest=60))
    expected = [
        [token for piece in encoder.split.pieces(data) for token in twin(piece)] for data in documents
    ]
    assert rows(encoder.encode_batch(documents)) == expected
    assert rows(encoder.encode_batch(Ragged.of_bytes(documents))) == expected
    assert [encoder.encode(document).tolist() for document in documents] == expected


edges = st.sampled_from(
    "\0\x7f\x80\xff\u07ff\u0800\ud7ff\ud800\udbff\udc00\udfff\ue000\uffff\U00010000\U0010ffff"
)
runs = st.text() | st.text(edges) | st.builds(str.__mul__, st.sampled_from("aé中"), st.integers(0, 70))


@given(st.lists(st.lists(runs, max_size=6).map("".join), max_size=4))
def test_strings_are_read_as_to_utf8_reads_them(bytewise, texts):
    assert [bytes(row) for row in rows(bytewise.encode_batch(texts))] == [to_utf8(text) for text in texts]


def test_mixed_and_empty_batches(bytewise):
    assert rows(bytewise.encode_batch(["a", b"b", "", bytearray(b"c"), np.str_("d")])) == [
        [97],
        [98],
        [],
        [99],
        [100],
    ]
    assert rows(bytewise.encode_batch([])) == []
    assert rows(bytewise.encode_batch(["", ""])) == [[], []]
    assert bytewise.encode(b"").dtype == np.uint32


def test_bad_batches_are_refused(bytewise):
    with pytest.raises(InputError, match="Text 1 of the batch is a NoneType"):
        bytewise.encode_batch(["a", None])
    with pytest.raises(InputError, match="offsets"):
        bytewise.encode_batch(Ragged(np.zeros(3, np.uint8), np.array([0, 9])))
    with pytest.raises(InputError, match="uint8"):
        bytewise.encode_pieces(Ragged(np.zeros(3, np.int32), np.array([0, 3])))


@pytest.mark.parametrize("threads", [1, 4])
@pytest.mark.parametrize("form", [list, lambda texts: Ragged.of_bytes(map(to_utf8, texts))])
def test_jobs_seams_and_a_warm_cache_change_nothing(encoder, threads, form, monkeypatch):
    monkeypatch.setattr(encoder_module, "JOB_LENGTH", 2000)
    texts = ["", " " * 9000, *prose(), "中 a " * 3000, "🦉 a " * 3000, "\x01" * 50_000, ""]
    expected = uncached(encoder, texts)
    for _ in range(2):
        assert rows(encoder.encode_batch(form(texts), threads)) == expected


def test_a_full_cache_is_replaced_and_stays_bounded(encoder, monkeypatch):
    monkeypatch.setattr(encoder_module, "MAX_SLOTS", cache.MIN_SLOTS)
    first, expected = encoder._cache, uncached(encoder, prose())
    assert rows(encoder.encode_batch(prose(), 1)) == expected
    assert [encoder.encode(text.encode()).tolist() for text in prose()] == expected
    assert encoder._cache is not first
    assert encoder._cache.slots == cache.MIN_SLOTS


def test_threads_share_one_encoder(encoder):
    def work(number):
        encoder.clear_cache()
        if number % 2:
            return rows(encoder.encode_batch(prose(), threads=2))
        return [encoder.encode(text.encode()).tolist() for text in prose()]

    with ThreadPoolExecutor(6) as pool:
        assert list(pool.map(work, range(6))) == [uncached(encoder, prose())] * 6


def test_forks_and_pickles(encoder):
    expected = rows(encoder.encode_batch(prose(), threads=2))
    assert rows(pickle.loads(pickle.dumps(encoder)).encode_batch(prose())) == expected

    def check():
        assert rows(encoder.encode_batch(prose(), threads=2)) == expected

    child = multiprocessing.get_context("fork").Process(target=check, daemon=True)
    child.start()
    child.join(60)
    assert child.exitcode == 0


def test_cached_pieces_are_not_segmented_again(encoder):
    text = b"a tea setaesetae " + b"tase" * 20
    expected = encoder.encode(text).tolist()
    other = encoder_and_twin("fewest" if encoder.merges is None else "ranks", BYTES, [])[0]
    other._settings["seed"], other._cache = encoder._settings["seed"], encoder._cache
    assert other.encode(text).tolist() == expected != list(text)
    other.clear_cache()
    assert other.encode(text).tolist() == list(text)
