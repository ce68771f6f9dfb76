"""What must hold of tokens, merges and specials before they make a tokenizer."""

from collections.abc import Mapping

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS, UNKNOWN_BASE, Alphabet
from fewtok.tokenizer.specials import Specials, clash


def checked_tokens(tokens: Ragged, alphabet: Alphabet) -> Ragged:
    """`tokens` in the alphabet's integer type, without the empty rows at the end."""
    try:
        values = alphabet.checked(tokens.values)
    except InputError:
        raise InputError(
            f"The tokens hold symbols that are not {alphabet.unit}s. Give their own alphabet."
        ) from None
    rows = int(np.flatnonzero(tokens.lengths).max(initial=-1)) + 1
    return Ragged(values, tokens.offsets[: rows + 1])


def in_usual_order(tokens: Ragged, alphabet: Alphabet) -> bool:
    """Whether the alphabet comes first, in order, and no special lies among the tokens."""
    first = np.arange(alphabet.size + 1)
    return bool(
        np.array_equal(tokens.offsets[: len(first)], first)
        and np.array_equal(tokens.values[: alphabet.size], first[:-1])
        and tokens.lengths.all()
    )


def special_ids(tokens: Ragged, specials: Specials, retired: Mapping[int, str]) -> dict[str, int]:
    """The specials take the empty rows that are not retired, and then the ids after the last row."""
    empty = [id for id in np.flatnonzero(tokens.lengths == 0).tolist() if id not in retired]
    if len(empty) > len(specials):
        raise InputError(
            f"Token {empty[len(specials)]} is empty, and no special token is left to take its id."
        )
    after = range(len(tokens), len(tokens) + len(specials) - len(empty))
    return dict(zip(specials, [*empty, *after], strict=True))


def check_retired(retired: Mapping[int, str], spelled: list[bytes]) -> None:
    """The export lists such an id by its plain text, so that must not read as a token of mapped bytes."""
    tokens = set(spelled) - {b""} if retired else set()
    for id, text in retired.items():
        if not (0 <= id < len(spelled) and not spelled[id] and text.encode() in tokens):
            raise InputError(f"The retired id {id} must have an empty row, and the text of another token.")
        if set(text) <= set(BYTE_CHARACTERS):
            raise InputError(f"Tokens {id} and {spelled.index(text.encode())} are both {text!r}.")


def check_tokens(tokens: Ragged, spelled: list[bytes], specials: Specials, alphabet: Alphabet) -> None:
    present = np.zeros(alphabet.size, bool)
    present[tokens.values[tokens.offsets[:-1][tokens.lengths == 1]]] = True
    if not present.all():
        unit = alphabet.unit
        raise InputError(f"No token is the {unit} {present.argmin()}; every {unit} must be a token.")
    distinct = set(spelled) - {b""}
    if len(distinct) < np.count_nonzero(tokens.lengths):
        ids: dict[bytes, int] = {}
        for later, token in enumerate(spelled):
            if token and ids.setdefault(token, later) != later:
                raise InputError(f"Tokens {ids[token]} and {later} are both {token!r}.")
    if alphabet.name == "dna" and np.count_nonzero(tokens.values == UNKNOWN_BASE) > 1:
        id = next(id for id, token in enumerate(spelled) if len(token) > 1 and b"N" in token)
        raise InputError(f"Token {id} holds an N, which is never part of a longer token.")
    for text in specials:
        if text.encode() in distinct:
            raise clash(text, "is")


def checked_merges(merges: Array, tokens: Ragged, spelled: list[bytes], alphabet: Alphabet) -> Array:
    """`merges` as int32 pairs, if merge r joins two earlier tokens into the rth token after the alphabet."""
    first, learned = alphabet.size, len(tokens) - alphabet.size
    if not in_usual_order(tokens, alphabet):
        raise InputError(
            f"With merges, the first {first} tokens must be the {alphabet.unit}s, and the specials last."
        )
    merges = np.asarray(merges)
    if merges.size == learned == 0:
        return np.empty((0, 2), np.int32)
    if merges.shape != (learned, 2) or merges.dtype.kind not in "iu":
        raise InputError(f"The merges must be {learned:,} pairs of ids, one for each learned token.")
    wrong = ((merges < 0) | (merges >= np.arange(first, len(tokens))[:, None])).any(axis=1)
    if not wrong.any():
        table = np.array(spelled, object)
        wrong = table[merges[:, 0]] + table[merges[:, 1]] != table[first:]
    if wrong.any():
        rank = int(wrong.argmax())
        raise InputError(f"Merge {rank} does not join two earlier tokens into token {first + rank}.")
    return np.ascontiguousarray(merges, np.int32)


def checked_counts(counts: Array, tokens: Ragged) -> Array:
    counts = np.asarray(counts)
    if counts.shape != (len(tokens),) or counts.dtype.kind not in "iu" or counts.astype(np.int64).min() < 0:
        raise InputError(f"The token counts must be {len(tokens):,} whole numbers, one for each token.")
    return counts.astype(np.int64)
