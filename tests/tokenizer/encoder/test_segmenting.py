import random

import numpy as np
import pytest
import tokenizers
from encoder_twins import BYTES, encoder_and_twin, random_merges, reranked, rows, slow_tiktoken

from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.encoder import Encoder, merges_by_rank

each_method = pytest.mark.parametrize("method", ["fewest", "ranks"])


def random_pieces(tokens, alphabet, seed):
    generator = random.Random(seed)
    parts = [bytes([byte]) for byte in alphabet] * 10 + tokens[256:]
    return [b"".join(generator.choices(parts, k=length))[:length] for length in [*range(80), *range(20), 150]]


@each_method
@pytest.mark.parametrize(
    ("alphabet", "size"),
    [
        (b"a", 0),
        (b"a", 25),
        (b"ab", 5),
        (b"ab", 200),
        (b"\0\x80\xff", 60),
        (b"abcdefgh", 30),
        (bytes(range(256)), 3000),
    ],
    ids=lambda value: value if isinstance(value, int) else len(value),
)
def test_equal_to_the_slow_twin(method, alphabet, size):
    for seed in range(3):
        tokens, merges = random_merges(alphabet, size, seed)
        encoder, twin = encoder_and_twin(method, tokens, merges)
        pieces = random_pieces(tokens, alphabet, seed)
        assert rows(encoder.encode_pieces(Ragged.of_bytes(pieces))) == [twin(piece) for piece in pieces]


@each_method
def test_equal_to_hugging_face(method):
    tokens, merges = random_merges(b"abc", 150, seed=7)
    names = [token.decode("latin-1") for token in tokens]
    if method == "fewest":
        model = tokenizers.models.Unigram([(name, -1.0) for name in names])
    else:
        ids = {name: index for index, name in enumerate(names)}
        model = tokenizers.models.BPE(ids, [(names[left], names[right]) for left, right in merges])
    pieces = [*random_pieces(tokens, b"abc", seed=7), bytes(random.Random(0).choices(b"abc", k=200_000))]
    expected = [[token.id for token in model.tokenize(piece.decode())] for piece in pieces]
    assert rows(encoder_and_twin(method, tokens, merges)[0].encode_batch(pieces)) == expected


def test_long_pieces_merge_in_rank_order():
    for seed in range(150):
        alphabet = b"abc"[: 2 + seed % 2]
        tokens, merges = random_merges(alphabet, 10 + seed % 40, seed)
        encoder, twin = encoder_and_twin("ranks", tokens, merges)
        piece = b"".join(token * (1 + seed % 5) for token in random.Random(seed).choices(tokens[256:], k=20))
        assert encoder.encode(piece).tolist() == twin(piece)


@pytest.mark.parametrize("alphabet", [b"a", b"ab", b"a\0\xff"])
def test_ranks_in_any_order_give_the_ids_of_tiktokens_algorithm(alphabet):
    looked_up = 0
    for seed in range(12):
        tokens = reranked(random_merges(alphabet, 8 + 3 * seed * (len(alphabet) > 1), seed)[0], seed)
        if seed % 3 == 0:  # the bytes among the other tokens, and an id that no text gets
            tokens = random.Random(seed).sample([*tokens, b""], len(tokens) + 1)
        ids, learned = {token: id for id, token in enumerate(tokens) if token}, [t for t in tokens if t[1:]]
        merges = merges_by_rank(Ragged.of_bytes(tokens))
        looked_up += np.count_nonzero(merges < 0)
        pieces = [*learned, *random_pieces(BYTES + learned, alphabet, seed)[55:], bytes(alphabet[:1]) * 99]
        found = Encoder("words", Ragged.of_bytes(tokens), merges).encode_pieces(Ragged.of_bytes(pieces))
        assert rows(found) == [slow_tiktoken(ids, piece) for piece in pieces]
    assert looked_up


def test_the_longest_last_token_wins_a_tie():
    encoder = Encoder("words", Ragged.of_bytes([*BYTES, b"ab", b"bc"]))
    assert encoder.encode(b"abc").tolist() == [ord("a"), 257]


def test_tokens_need_no_prefixes_and_can_fill_every_branch():
    generator = random.Random(0)
    tokens = BYTES + sorted(
        {bytes([first, generator.randrange(256), 7]) for first in range(256) for _ in range(90)}
    )
    encoder, twin = encoder_and_twin("fewest", tokens, None)
    pieces = [generator.choice(tokens)[1:] + generator.choice(tokens) for _ in range(2000)]
    assert rows(encoder.encode_pieces(Ragged.of_bytes(pieces))) == [twin(piece) for piece in pieces]


@each_method
def test_two_million_spaces(method):
    tokens = BYTES + [b" " * 2**power for power in range(1, 11)]
    merges = [(32, 32)] + [(token, token) for token in range(256, 265)]
    ids = encoder_and_twin(method, tokens, merges)[0].encode(b" " * 2_000_000 + b"x")
    assert b"".join(tokens[token] for token in ids) == b" " * 2_000_000 + b"x"
    assert len(ids) == 1_999_999 // 1024 + (1_999_999 % 1024).bit_count() + 2


@pytest.mark.parametrize(
    ("tokens", "merges", "message"),
    [
        (BYTES[:9], None, "256 bytes"),
        ([*BYTES, b""], [[97, 98]], "0 pairs"),
        ([*BYTES, b"ab", b"ab"], None, "257 repeats"),
        ([*BYTES, b"a"], None, "256 bytes once"),
        ([*BYTES, b"ab"], [[97, 98], [97, 99]], "merged pairs"),
        ([*BYTES, b"ab"], [[97, 256]], "two tokens"),
        ([*BYTES, b"ab"], [[97, -1]], "two tokens"),
        ([*BYTES, b"abc"], [[97, 98]], "two tokens"),
        ([*BYTES, b"ab", b"ab"], [[97, 98], [97, 98]], "twice"),
    ],
)
def test_a_bad_vocabulary_is_refused(tokens, merges, message):
    with pytest.raises(InputError, match=message):
        Encoder("words", Ragged.of_bytes(tokens), merges and np.array(merges))
