"""What must hold of tokens, merges and specials before they make a tokenizer."""

import numpy as np

from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.specials import Specials, clash

BYTES = 256


def check_tokens(tokens: list[bytes], specials: Specials) -> None:
    for byte in range(BYTES):
        if tokens[byte : byte + 1] != [bytes([byte])]:
            raise InputError(
                f"Token {byte} is not the byte {byte}; the first {BYTES} tokens must be the bytes."
            )
    distinct = set(tokens)
    if b"" in distinct:
        raise InputError(f"Token {tokens.index(b'')} is empty.")
    if len(distinct) < len(tokens):
        ids: dict[bytes, int] = {}
        for later, token in enumerate(tokens):
            if ids.setdefault(token, later) != later:
                raise InputError(f"Tokens {ids[token]} and {later} are both {token!r}.")
    for text in specials:
        if text.encode() in distinct:
            raise clash(text, "is")


def checked_merges(merges: Array, tokens: list[bytes]) -> Array:
    """`merges` as int32 pairs, if merge r joins two earlier tokens into token 256 + r."""
    learned = len(tokens) - BYTES
    merges = np.asarray(merges)
    if merges.size == learned == 0:
        return np.empty((0, 2), np.int32)
    if merges.shape != (learned, 2) or merges.dtype.kind not in "iu":
        raise InputError(f"The merges must be {learned:,} pairs of ids, one for each learned token.")
    wrong = ((merges < 0) | (merges >= np.arange(BYTES, len(tokens))[:, None])).any(axis=1)
    if not wrong.any():
        table = np.array(tokens, object)
        wrong = table[merges[:, 0]] + table[merges[:, 1]] != table[BYTES:]
    if wrong.any():
        rank = int(wrong.argmax())
        raise InputError(f"Merge {rank} does not join two earlier tokens into token {BYTES + rank}.")
    return np.ascontiguousarray(merges, np.int32)


def checked_counts(counts: Array, tokens: list[bytes]) -> Array:
    counts = np.asarray(counts)
    if counts.shape != (len(tokens),) or counts.dtype.kind not in "iu" or counts.astype(np.int64).min() < 0:
        raise InputError(f"The token counts must be {len(tokens):,} whole numbers, one for each token.")
    return counts.astype(np.int64)
