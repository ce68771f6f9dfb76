"""The two segmentations, written to be read, and small random vocabularies for them."""

import random
from itertools import pairwise

import numpy as np

from fewtok.runtime.arrays import Ragged
from fewtok.tokenizer.encoder import Encoder

BYTES = [bytes([byte]) for byte in range(256)]


def slow_fewest(ids, piece):
    """Starts are tried from the left and `min` keeps the first, so the longest last token wins a tie."""
    best = [[]]
    for end in range(1, len(piece) + 1):
        ways = [[*best[start], ids[piece[start:end]]] for start in range(end) if piece[start:end] in ids]
        best.append(min(ways, key=len))
    return best[-1]


def slow_ranks(made, piece):
    ids = list(piece)
    while offers := [(made[pair], at) for at, pair in enumerate(pairwise(ids)) if pair in made]:
        token, at = min(offers)
        ids[at : at + 2] = [token]
    return ids


def slow_tiktoken(ids, piece):
    """The whole piece if it is a token; else join the leftmost neighbours that spell the lowest id."""
    parts = [piece] if piece in ids else [bytes([byte]) for byte in piece]
    while offers := [(ids[a + b], at) for at, (a, b) in enumerate(pairwise(parts)) if a + b in ids]:
        at = min(offers)[1]
        parts[at : at + 2] = [parts[at] + parts[at + 1]]
    return [ids[part] for part in parts]


def reranked(tokens, seed=0):
    """The bytes, then nine in ten of the other tokens in a random order."""
    return BYTES + random.Random(seed).sample(tokens[256:], len(tokens[256:]) * 9 // 10)


def random_merges(alphabet, count, seed):
    generator = random.Random(seed)
    tokens, merges, usable = list(BYTES), [], list(alphabet)
    while len(merges) < count:
        left, right = (generator.choice(generator.choice([alphabet, usable])) for _ in range(2))
        token = tokens[left] + tokens[right]
        if token not in tokens:
            usable.append(len(tokens))
            tokens.append(token)
            merges.append((left, right))
    return tokens, merges


def encoder_and_twin(method, tokens, merges, split="words"):
    """An encoder, and a slow function that gives the ids of one piece."""
    if method == "fewest":
        ids = {token: index for index, token in enumerate(tokens)}
        return Encoder(split, Ragged.of_bytes(tokens)), lambda piece: slow_fewest(ids, piece)
    made = {pair: 256 + rank for rank, pair in enumerate(merges)}
    encoder = Encoder(split, Ragged.of_bytes(tokens), np.array(merges, np.int32).reshape(-1, 2))
    return encoder, lambda piece: slow_ranks(made, piece)


def rows(ragged):
    return [ragged[row].tolist() for row in range(len(ragged))]
