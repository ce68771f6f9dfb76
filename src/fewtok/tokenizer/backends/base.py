"""`AnyTokenizer`, the interface of every backend, and its `Vocabulary`."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from typing import Any

import numpy as np

from fewtok.redaction.excerpts import quoted
from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import reason_of
from fewtok.tokenizer.alphabet import BYTES, Alphabet
from fewtok.tokenizer.backends import hub
from fewtok.tokenizer.transformers_files import Files, no_files, read_settings

# Tables are indexed by id, so one stray huge id in a file must not size them.
MAX_IDS, MAX_UNUSED = 1 << 24, 1 << 18

# In order of preference. These come before a folder's eos_token, which in a chat model ends a turn.
_COMMON_EOS_TOKENS = ("<|endoftext|>", "<|end_of_text|>", "</s>", "<eos>", "<｜end▁of▁sentence｜>")


class Kind(IntEnum):
    ABSENT = 0  # a hole in the range of ids
    ORDINARY = 1
    SPECIAL = 2
    UNKNOWN = 3


@dataclass(frozen=True)
class Vocabulary:
    """The bytes of each id, in one form for every library.

    A token is spelled as the bytes that it covers in running text: `Ġthe`, `▁the` and WordPiece's `the`
    are all b" the", `##ing` is b"ing", and `<0x0A>` is b"\\n".
    """

    tokens: Ragged
    kinds: Array  # uint8, the Kind of each id

    @classmethod
    def of(cls, spellings: Mapping[int, bytes], other_kinds: Mapping[int, Kind]) -> "Vocabulary":
        """Every id in `spellings` is ordinary unless `other_kinds` says otherwise."""
        span = max(spellings, default=-1) + 1
        if not 0 < span <= MAX_IDS:
            raise InputError(f"its ids must lie below {MAX_IDS:,}, and there must be at least one")
        if span - len(spellings) > MAX_UNUSED:
            raise InputError(f"its ids run to {span - 1:,}, and more than {MAX_UNUSED:,} of those are unused")
        kinds = np.zeros(span, np.uint8)
        kinds[list(spellings)] = Kind.ORDINARY
        kinds[list(other_kinds)] = list(other_kinds.values())
        return cls(Ragged.of_bytes(spellings.get(i, b"") for i in range(span)), kinds)

    @property
    def size(self) -> int:
        """The number of ids in use, specials included."""
        return int(np.count_nonzero(self.kinds))

    @property
    def ordinary(self) -> Array:
        return self.kinds == Kind.ORDINARY

    @property
    def specials(self) -> dict[str, int]:
        """The ids of the special tokens and the unknown token, by text."""
        ids = np.flatnonzero((self.kinds == Kind.SPECIAL) | (self.kinds == Kind.UNKNOWN)).tolist()
        return {self.tokens[number].tobytes().decode(errors="replace"): number for number in ids}


class AnyTokenizer(ABC):
    """A tokenizer run by its own library, set up for counting: nothing is added, cut off or padded."""

    name: str
    library: str
    vocabulary: Vocabulary
    alphabet: Alphabet = BYTES
    files: Files = staticmethod(no_files)  # of its folder or repository
    repository: str | None = None  # on the Hub

    @abstractmethod
    def encode_batch(self, texts: Sequence[str], threads: int | None = None) -> Ragged:
        """One row of uint32 ids per text."""

    @abstractmethod
    def decode(self, ids: Array) -> str:
        """The text that the library's own decoder makes of `ids`."""

    def encode_both(self, texts: Sequence[str], utf8: Ragged, threads: int | None = None) -> Ragged:
        """`encode_batch` for a caller that has the texts as UTF-8 too: each library takes its faster form."""
        return self.encode_batch(texts, threads)

    def encode_checked(self, utf8: Ragged, threads: int | None = None) -> Ragged:
        """Encode users' text. A failure of the library becomes an error that quotes the document."""
        texts = [text.decode(errors="replace") for text in utf8.to_bytes()]
        with self.locating_failure(texts):
            return self.encode_both(texts, utf8, threads)

    @contextmanager
    def locating_failure(
        self, texts: Sequence[str], place_of: Callable[[int], str] | None = None
    ) -> Iterator[None]:
        """Turn a failure to encode `texts` into an error that names the text, by `place_of` or its start."""
        try:
            yield
        except BaseException as error:
            if not is_failure(error):
                raise
            row = _failing_text(self, texts)
            if row is None:
                what = f"a batch that starts at {place_of(0)}" if place_of and texts else "a batch"
            else:
                what = place_of(row) if place_of else f"the text {quoted(texts[row])}"
            raise TokenizerFailed(self, what, error) from error

    def rules(self) -> bytes:
        """The normalizer, pre-tokenizer and merges, serialized. Their hash is stored, so keep this form."""
        return b""

    def model_type(self) -> str:
        """In lower case: bpe, unigram, wordpiece and so on."""
        return "bpe"

    def remote_names(self, folder: str) -> list[str]:
        """The files in a folder of its repository on the Hub, which `files` fetches one at a time."""
        return hub.names_in(self.repository, folder) if self.repository else []

    def end_id(self) -> int | None:
        """The token that ends a document, if it has one."""
        specials = self.vocabulary.specials
        if usual := next((text for text in _COMMON_EOS_TOKENS if text in specials), None):
            return specials[usual]
        named = read_settings(self.files).get("eos_token")
        return (
            specials.get(str(named.get("content") if isinstance(named, dict) else named)) if named else None
        )

    @cached_property
    def adds_space(self) -> bool:
        """Whether every text is encoded as if a space came before it, as by SentencePiece and WordPiece."""
        if not self.alphabet.is_bytes:
            return False
        return self.vocabulary.tokens.take(self.encode_batch(["a"], 1).values).values[:1].tobytes() == b" "


class Wrapper:
    """A `Tokenizer` that stands for another library's."""

    backend: AnyTokenizer


class TokenizerFailed(InputError):
    """`account` says what failed, without the tokenizer's name or a remedy."""

    def __init__(self, tokenizer: AnyTokenizer, what: str, error: BaseException) -> None:
        self.account = f"{tokenizer.library} failed on {what} ({type(error).__name__}: {reason_of(error)})"
        super().__init__(
            f"{tokenizer.name}: {self.account}. Leave that document out, or use another tokenizer."
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return InputError, self.args  # as it comes back from a worker


def _failing_text(tokenizer: AnyTokenizer, texts: Sequence[str]) -> int | None:
    """A text that fails alone, found by bisection."""

    def fails(start: int, end: int) -> bool:
        try:
            tokenizer.encode_batch(texts[start:end], 1)
        except BaseException as error:
            if not is_failure(error):
                raise
            return True
        return False

    start, end = 0, len(texts)
    while end - start > 1:
        middle = (start + end) // 2
        start, end = (start, middle) if fails(start, middle) else (middle, end)
    return start if texts and fails(start, end) else None


def common_alphabet(alphabets: Mapping[str, Alphabet]) -> Alphabet:
    """The alphabet in which tokenizers of these names can read one corpus. Those of text can read DNA too."""
    markets = [name for name, alphabet in alphabets.items() if alphabet.name == "market"]
    for name, alphabet in alphabets.items() if markets else ():
        if alphabet.name != "market":
            raise InputError(
                f"{markets[0]} reads market events and {name} reads {alphabet}, so no input suits both. "
                "Leave one of them out."
            )
        if alphabet != alphabets[markets[0]]:
            raise InputError(
                f"{markets[0]} and {name} put market events into different bins, so their tokens cover "
                "different symbols. Train both on the same files with the same market options."
            )
    return next((alphabet for alphabet in alphabets.values() if not alphabet.is_bytes), BYTES)


def join_ids(rows: Sequence[Array]) -> Ragged:
    lengths = np.fromiter(map(len, rows), np.int64, len(rows))
    values = np.concatenate(rows, dtype=np.uint32, casting="unsafe") if rows else np.empty(0, np.uint32)
    return Ragged(values, offsets_of(lengths))


def is_failure(error: BaseException) -> bool:
    """Whether a library failed, as against an interrupt or a full memory. A Rust panic is no `Exception`."""
    if isinstance(error, MemoryError):
        return False
    return isinstance(error, Exception) or type(error).__name__ == "PanicException"
