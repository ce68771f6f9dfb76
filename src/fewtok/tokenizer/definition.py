"""The data that defines a tokenizer, validated. Encoding, saving and the exports all read it."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS, BYTES, UNKNOWN_BASE, Alphabet
from fewtok.tokenizer.specials import Specials, clash

_DEFAULT_SPECIALS = Specials.of()


class TokenizerDefinition:
    """A pre-tokenizer (`split`), a vocabulary, specials, and a model: fewest tokens, or BPE's `merges`.

    Id i is `tokens[i]`, a row of the alphabet's symbols. The specials take the empty rows, and then the ids
    after the last row. Training puts the alphabet first and the specials last.
    `merges` holds the two parts of each learned token, in the order of the ids, which are also the ranks.
    A token with (-1, -1) is made by no merge, and turns the whole-piece look-up on.
    `retired` gives the text of ids that only decode, as another id has it too.
    `token_counts` says how often the training corpus uses each token, and `token_documents` in how many
    distinct documents, up to 3.
    """

    def __init__(
        self,
        split: SplitRule | str | None,
        tokens: Ragged,
        *,
        alphabet: Alphabet = BYTES,
        merges: Array | None = None,
        specials: Specials = _DEFAULT_SPECIALS,
        retired: Mapping[int, str] | None = None,
        token_counts: Array | None = None,
        token_documents: Array | None = None,
    ) -> None:
        if split is not None and not alphabet.is_bytes:
            raise InputError(f"A tokenizer of {alphabet} has no split rule. Give None.")
        tokens = checked_tokens(tokens, alphabet)
        spelled = alphabet.spell_rows(tokens).to_bytes()
        _check_vocabulary(tokens, spelled, specials, alphabet)
        self.alphabet = alphabet
        self.split = SplitRule.of(split) if alphabet.is_bytes else None
        self.tokens = tokens
        self.spellings = spelled  # the rows of `tokens` as text
        self.specials = specials
        self.retired = dict(retired or {})
        _check_retired(self.retired, spelled)
        self.special_ids = special_ids(tokens, specials, self.retired)
        self.merges = None if merges is None else _checked_merges(merges, tokens, spelled, alphabet)
        self.token_counts = None if token_counts is None else _checked_counts(token_counts, tokens)
        self.token_documents = None if token_documents is None else _checked_counts(token_documents, tokens)

    def arguments(self) -> dict[str, Any]:
        """The keywords that build this definition again."""
        names = ("split", "tokens", "alphabet", "merges", "specials", "retired")
        return {name: getattr(self, name) for name in (*names, "token_counts", "token_documents")}

    @cached_property
    def vocab_size(self) -> int:
        """Every id: the alphabet, learned tokens and specials."""
        return int(np.count_nonzero(self.tokens.lengths)) + len(self.specials) + len(self.retired)

    @property
    def learned_ids(self) -> Array:
        """The ids of the tokens of two symbols or more."""
        return np.flatnonzero(self.tokens.lengths > 1)

    @property
    def under_trained_ids(self) -> Array | None:
        """The learned tokens that fewer than 3 documents of the training corpus use, if that is known."""
        documents = self.token_documents
        return None if documents is None else self.learned_ids[documents[self.learned_ids] < 3]

    @property
    def segmentation(self) -> str:
        return "fewest" if self.merges is None else "merges"

    @property
    def looks_up(self) -> bool:
        """Whether a piece that is itself a token gets that id before any merge, as in tiktoken."""
        return self.merges is not None and bool((self.merges < 0).any())

    @property
    def bos_id(self) -> int | None:
        return self.special_ids.get(self.specials.bos or "")

    @property
    def eos_id(self) -> int | None:
        return self.special_ids.get(self.specials.eos or "")

    @property
    def pad_id(self) -> int | None:
        return self.special_ids.get(self.specials.pad or "")

    @property
    def token_lengths(self) -> Array:
        """The symbols that each id stands for, as bits per byte needs them: 0 for a special."""
        lengths = np.pad(self.tokens.lengths, (0, self.vocab_size - len(self.tokens)))
        lengths[list(self.retired)] = [len(text.encode()) for text in self.retired.values()]
        return lengths

    def id_to_bytes(self, *, skip_special: bool = False) -> list[bytes]:
        """The bytes of each id, in order."""
        table = self.spellings + [b""] * (self.vocab_size - len(self.spellings))
        for id, text in self.retired.items():
            table[id] = text.encode()
        for text, id in () if skip_special else self.special_ids.items():
            table[id] = text.encode()
        return table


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


def _in_usual_order(tokens: Ragged, alphabet: Alphabet) -> bool:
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


def _check_retired(retired: Mapping[int, str], spelled: list[bytes]) -> None:
    """The export lists such an id by its plain text, so that must not read as a token of mapped bytes."""
    tokens = set(spelled) - {b""} if retired else set()
    for id, text in retired.items():
        if not (0 <= id < len(spelled) and not spelled[id] and text.encode() in tokens):
            raise InputError(f"The retired id {id} must have an empty row, and the text of another token.")
        if set(text) <= set(BYTE_CHARACTERS):
            raise InputError(f"Tokens {id} and {spelled.index(text.encode())} are both {text!r}.")


def _check_vocabulary(tokens: Ragged, spelled: list[bytes], specials: Specials, alphabet: Alphabet) -> None:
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


def _checked_merges(merges: Array, tokens: Ragged, spelled: list[bytes], alphabet: Alphabet) -> Array:
    """`merges` as int32 pairs, if merge r is (-1, -1) or makes the rth learned token of two made ones."""
    if not alphabet.is_bytes and not _in_usual_order(tokens, alphabet):
        raise InputError(
            f"With merges, the first {alphabet.size} tokens must be the {alphabet.unit}s, "
            "and the specials last."
        )
    merges, made = np.asarray(merges), np.flatnonzero(tokens.lengths > 1)
    if merges.size == len(made) == 0:
        return np.empty((0, 2), np.int32)
    if merges.shape != (len(made), 2) or merges.dtype.kind not in "iu":
        raise InputError(f"The merges must be {len(made):,} pairs of ids, one for each learned token.")
    parts, table = np.clip(merges, 0, len(tokens) - 1), np.array(spelled, object)
    is_made = tokens.lengths == 1
    is_made[made] = (merges != -1).any(axis=1)
    wrong = ((parts != merges) | ~is_made[parts]).any(axis=1)
    wrong |= table[parts[:, 0]] + table[parts[:, 1]] != table[made]
    wrong &= is_made[made]
    if wrong.any():
        rank = int(wrong.argmax())
        raise InputError(f"Merge {rank} does not join two tokens into token {made[rank]}.")
    return np.ascontiguousarray(merges, np.int32)


def _checked_counts(counts: Array, tokens: Ragged) -> Array:
    counts = np.asarray(counts)
    if counts.shape != (len(tokens),) or counts.dtype.kind not in "iu" or counts.astype(np.int64).min() < 0:
        raise InputError(f"The token counts must be {len(tokens):,} whole numbers, one for each token.")
    return counts.astype(np.int64)
