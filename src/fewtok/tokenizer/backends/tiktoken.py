"""A tiktoken encoding, by name or from a file of ranks, run by `tiktoken`."""

import base64
import importlib.util
from collections.abc import Iterable, Sequence
from itertools import chain, islice
from pathlib import Path
from types import ModuleType
from typing import Any

import msgspec
import regex

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.runtime.json_files import Count, convert, read_json, validating
from fewtok.runtime.threads import Workers
from fewtok.split import SplitRule
from fewtok.tokenizer.backends.base import AnyTokenizer, Kind, Vocabulary, join_ids
from fewtok.tokenizer.export.tiktoken import ARGUMENTS, RANKS

PUBLISHED_SPLITS = {
    "r50k_base": "gpt2",
    "p50k_base": "gpt2",
    "p50k_edit": "gpt2",
    "cl100k_base": "gpt4",
    "o200k_base": "o200k",
    "o200k_harmony": "o200k",
}
_NARROWEST_FIRST = ("gpt2", "nanochat", "gpt4", "words", "o200k")
_TOKENS_TO_GUESS_FROM = 20_000


class NoSplitRule(InputError):
    """A sound file that cannot be run without one."""


class _Arguments(msgspec.Struct):
    """The file that `fewtok export` writes beside the ranks."""

    pat_str: str
    special_tokens: dict[str, Count]
    explicit_n_vocab: Count | None = None


class TiktokenTokenizer(AnyTokenizer):
    library = "tiktoken"

    def __init__(self, name: str, encoding: Any) -> None:
        self.name, self.native = name, encoding
        spellings = {encoding.encode_single_token(token): token for token in encoding.token_byte_values()}
        specials = {
            encoding.encode(text, allowed_special={text})[0]: text.encode()
            for text in sorted(encoding.special_tokens_set)
        }
        self.vocabulary = Vocabulary.of(spellings | specials, dict.fromkeys(specials, Kind.SPECIAL))

    @classmethod
    def named(cls, name: str, encoding: str) -> "TiktokenTokenizer":
        return cls(name, _library().get_encoding(encoding))

    @classmethod
    def of_file(cls, name: str, file: Path, content: bytes, split: str | None) -> "TiktokenTokenizer":
        """A file of ranks holds no split rule. It is `split`, or else found from the file's name, or from
        what `fewtok export` wrote beside it.
        """
        ranks, specials = _read_ranks(content), dict[str, int]()
        split = split or PUBLISHED_SPLITS.get(file.stem)
        if split:
            pattern = SplitRule.of(split).pattern
        elif file.name == RANKS and file.with_name(ARGUMENTS).is_file():
            pattern, specials = _read_arguments(file.with_name(ARGUMENTS), ranks)
        else:
            raise NoSplitRule(
                f"{name} is a tiktoken file, which holds no split rule, and another rule gives other ids. "
                f"Write {name}#RULE with its rule's name or pattern. Of the named rules, "
                f"{_guess_split(ranks)} fits its tokens best."
            )
        return cls(
            name, _library().Encoding(name, pat_str=pattern, mergeable_ranks=ranks, special_tokens=specials)
        )

    def encode_batch(self, texts: Sequence[str], threads: int | None = None) -> Ragged:
        def encode(share: Sequence[str]) -> list[Array]:
            return [self.native.encode_to_numpy(text, disallowed_special=()) for text in share]

        with Workers(threads) as workers:
            step = len(texts) // (4 * workers.count) + 1
            shares = workers.map(encode, (texts[i : i + step] for i in range(0, len(texts), step)))
        return join_ids(list(chain.from_iterable(shares)))

    def decode(self, ids: Array) -> str:
        return self.native.decode(ids.tolist())

    @property
    def pattern(self) -> str:
        return self.native._pat_str  # tiktoken has no public name for it

    def rules(self) -> bytes:
        return self.pattern.encode()


def is_encoding_name(name: str) -> bool:
    if name in PUBLISHED_SPLITS:
        return True
    return importlib.util.find_spec("tiktoken") is not None and name in _library().list_encoding_names()


def _library() -> ModuleType:
    return require("tiktoken", extra="compare", purpose="A tiktoken encoding")


def _read_ranks(content: bytes) -> dict[bytes, int]:
    """Read here because tiktoken's loader caches by path, and goes on serving a file that has changed."""
    ranks: dict[bytes, int] = {}
    for number, line in enumerate(content.splitlines(), 1):
        if line.strip():
            try:
                encoded, digits = line.split()
                token, rank = base64.b64decode(encoded, validate=True), int(digits)
            except ValueError:
                raise InputError(f"line {number} is not a token in base64 followed by its rank") from None
            if ranks.setdefault(token, rank) != rank:
                raise InputError(f"line {number} gives a second rank to the token of rank {ranks[token]}")
    if len(set(ranks.values())) < len(ranks):
        raise InputError("two of its tokens have the same rank")
    return ranks


def _read_arguments(path: Path, ranks: dict[bytes, int]) -> tuple[str, dict[str, int]]:
    """The pattern and the specials. The size beside them shows if the ranks were cut short."""
    fields = read_json(path, remedy := f"Export it and {RANKS} again.")
    with validating(path, remedy):
        saved = convert(fields, _Arguments)
        specials, size = saved.special_tokens, saved.explicit_n_vocab
        ids = {*ranks.values(), *specials.values()}
        if "" in specials or len(ids) < len(ranks) + len(specials):
            raise ValueError("a special token is empty, or has the id of another token")
    if size not in (None, len(ids)):
        raise InputError(f"with the specials it has {len(ids):,} tokens, and {ARGUMENTS} says {size:,}")
    return saved.pat_str, specials


def _guess_split(tokens: Iterable[bytes]) -> str:
    """No token crosses a piece, so the true rule leaves (nearly) every token whole."""
    texts = [token.decode(errors="ignore") for token in islice(tokens, _TOKENS_TO_GUESS_FROM)]

    def left_whole(name: str) -> int:
        return sum(map(bool, map(regex.compile(SplitRule.of(name).pattern).fullmatch, texts)))

    return max(_NARROWEST_FIRST, key=left_whole)
