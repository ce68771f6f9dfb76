import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from small_tokenizers import tiny, with_tokens

from fewtok.runtime.errors import InputError

TOK = tiny()


@pytest.mark.parametrize("dtype", [np.uint16, np.uint32, np.int64])
@pytest.mark.parametrize("skip_special", [False, True])
def test_long_arrays_decode_as_their_tokens_joined(dtype, skip_special):
    tok = with_tokens(*(bytes(range(length, 2 * length)) for length in range(2, 40)))
    ids = np.random.default_rng(0).integers(0, tok.vocab_size, 20_000).astype(dtype)[::2]
    kept = [id for id in ids.tolist() if not (skip_special and id == tok.eos_id)]
    assert tok.decode_bytes(ids, skip_special=skip_special) == b"".join(map(tok.token_bytes, kept))


def test_an_array_longer_than_one_kernel_call():
    assert TOK.decode_bytes(np.tile([257, 33, 260], 400_000)) == b"the! ok" * 400_000


@pytest.mark.parametrize("kind", [list, tuple, iter, np.array, lambda ids: list(np.array(ids))])
def test_any_sequence_of_integers_decodes(kind):
    assert TOK.decode(kind([257, 260, 262])) == "the ok<|endoftext|>"
    assert TOK.decode(kind([257, 260, 262]), skip_special=True) == "the ok"
    assert TOK.decode(kind([257, 260] * 1000)) == "the ok" * 1000
    assert TOK.decode(kind([])) == ""


@pytest.mark.parametrize("bad", [1_000_000, 263, -1, -100, 2**32 + 65])
@pytest.mark.parametrize("before", [1, 10_000])
def test_an_unknown_id_is_an_error(bad, before):
    ids = [65] * before + [bad, 66]
    for given_as in (ids, np.array(ids)):
        with pytest.raises(InputError, match=f"Unknown id {bad} at position {before}"):
            TOK.decode(given_as)
    with pytest.raises(InputError, match="Unknown id"):
        TOK.token_bytes(bad)
    with pytest.raises(InputError, match="Unknown id"):
        TOK.decode_stream().step(bad)


@pytest.mark.parametrize(
    "ids", [[65, 1.5], [65.0] * 1000, "AB", [None], np.zeros((2, 3), int), TOK.encode_batch(["ab", "cd"])]
)
def test_what_is_not_a_row_of_ids_is_an_error(ids):
    with pytest.raises(InputError, match="not an id"):
        TOK.decode(ids)


def test_bytes_that_are_not_utf8_follow_errors():
    assert TOK.decode([65, 0xFF]) == "A\ufffd"
    with pytest.raises(UnicodeDecodeError):
        TOK.decode([65, 0xFF], errors="strict")


def test_a_stream_holds_back_half_a_character():
    stream = TOK.decode_stream()
    assert [stream.step(id) for id in TOK.encode("🦉 ok")] == ["", "", "🦉", " ok"]
    assert stream.step(np.uint32(261)) == ""
    assert stream.finish() == "\ufffd"
    assert stream.step([257, 260]) == "the ok"


@given(ids=st.lists(st.integers(0, TOK.vocab_size - 1)), skip_special=st.booleans())
def test_a_streams_chunks_join_to_the_whole(ids, skip_special):
    stream = TOK.decode_stream(skip_special=skip_special)
    assert "".join(map(stream.step, ids)) + stream.finish() == TOK.decode(ids, skip_special=skip_special)
