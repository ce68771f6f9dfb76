"""`fewtok.inspect`: how a text is tokenized, and what a vocabulary holds."""

import re
import sys
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

import numpy as np

from fewtok.corpus import to_utf8
from fewtok.corpus.encodings import as_utf8
from fewtok.corpus.streams import Stream
from fewtok.measure.options import InspectOptions
from fewtok.options import takes
from fewtok.runtime.arrays import Array
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer import Alphabet, Tokenizer
from fewtok.tokenizer.backends import AnyTokenizer, Kind
from fewtok.tokenizer.backends.pretrained import as_tokenizer
from fewtok.tokenizer.export.compatibility import runtimes_json

MAX_TEXT_BYTES = 4 << 20
_OVERVIEW_TOKENS = 10


class TokenInfo(TypedDict):
    id: int
    text: str
    hex: str
    symbols: NotRequired[list[int]]  # in other alphabets than bytes


class TokenInText(TokenInfo):
    start: int
    end: int


class ListedToken(TokenInfo):
    events: NotRequired[list[str]]  # of a market
    count: int | None
    documents: int | None  # the distinct ones that use it, where 3 stands for that or more


class Segmentation(TypedDict):
    bytes: int
    symbols: int
    tokens: int
    ids: list[int]
    cut: list[TokenInText]


class ShownToken(TypedDict):
    """A token in a report's passage, or several that share a character."""

    text: str
    tokens: int
    kind: str


@dataclass(frozen=True, repr=False)
class Inspection:
    text: Segmentation | None
    overview: dict[str, Any] | None  # where neither a text nor a list was asked for
    lists: dict[str, list[ListedToken]]

    def to_json(self) -> dict[str, Any]:
        return {**(self.text or self.overview or {}), **self.lists}

    def __repr__(self) -> str:
        parts = [f"{self.text['tokens']:,} tokens"] if self.text else ["overview"] * bool(self.overview)
        return f"<Inspection: {', '.join([*parts, *self.lists])}>"


@takes(InspectOptions)
def inspect(options: InspectOptions) -> Inspection:
    """Tokenize a text or a file, and list tokens with their counts in the training corpus."""
    tokenizer = as_tokenizer(options.tokenizer)
    alphabet, lists = tokenizer.alphabet, _choose_lists(tokenizer, options)
    segmentation, overview = None, None
    if options.text is not None:
        data = _parse_text(alphabet, to_utf8(options.text))
        segmentation = _segment(tokenizer, data, options.allow_special)
    elif options.file is not None:
        data = read_text(options.file) if alphabet.is_bytes else _first_document(alphabet, options.file)
        segmentation = _segment(tokenizer, data, options.allow_special)
    elif not lists:
        overview = _overview(tokenizer)
        if tokenizer.token_counts is not None:
            lists["top"] = _most_used(tokenizer, _OVERVIEW_TOKENS)
        if overview["under_trained"]:
            lists["rarest"] = _rarest(tokenizer, min(overview["under_trained"], _OVERVIEW_TOKENS))
    rows = {name: [_with_count(tokenizer, id) for id in ids] for name, ids in lists.items()}
    return Inspection(segmentation, overview, rows)


def _choose_lists(tokenizer: Tokenizer, options: InspectOptions) -> dict[str, list[int]]:
    lists = {}
    for name, choose in ("top", _most_used), ("rarest", _rarest), ("longest", _longest):
        if (limit := getattr(options, name)) is not None:
            lists[name] = choose(tokenizer, limit)
    if chosen := list(options.ids):
        lists["chosen"] = chosen
    if options.search is not None:
        lists["search"] = _containing(tokenizer, _parse_text(tokenizer.alphabet, to_utf8(options.search)))
    return lists


def read_text(file: StrPath) -> bytes:
    """A short text in UTF-8. The file `-` is standard input."""
    piped = Path(file) == Path("-")
    name = "standard input" if piped else file
    try:
        with nullcontext(sys.stdin.buffer) if piped else Path(file).open("rb") as stream:
            data = stream.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {name}: {error.strerror}. Check the path.") from error
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{name} is over {MAX_TEXT_BYTES >> 20} MiB, too much to show. Give a part of it.")
    return b"".join(as_utf8(Stream([data]), None))


def _parse_text(alphabet: Alphabet, data: bytes) -> bytes:
    """DNA may be broken by spaces and lines, and market symbols are typed as the numbers that are shown."""
    if alphabet.is_bytes:
        return data
    if alphabet.name == "market" and re.fullmatch(rb"[\s,+|]*(?:[0-9]{1,9}(?:[\s,+|]+|$))++", data):
        return alphabet.spell([int(number) for number in re.findall(rb"[0-9]+", data)])
    return b"".join(data.split())


def _first_document(alphabet: Alphabet, file: StrPath) -> bytes:
    from fewtok.domains import corpus_for

    for document in corpus_for(alphabet, [str(file)]).documents():
        return document.text[: MAX_TEXT_BYTES // alphabet.width].encode()
    raise InputError(f"{file} holds no {alphabet}. Check the path.")


def _segment(tokenizer: Tokenizer, data: bytes, allow_special: bool) -> Segmentation:
    ids, spans = tokenizer.encode_with_offsets(data, allowed_special="all" if allow_special else ())
    tokens = {id: _token_info(tokenizer, id) for id in set(ids)}
    cut: list[TokenInText] = [
        {**tokens[id], "start": start, "end": end} for id, (start, end) in zip(ids, spans, strict=True)
    ]
    symbols = len(data) if tokenizer.alphabet.is_bytes else int(tokenizer.token_lengths[ids].sum())
    return {"bytes": len(data), "symbols": symbols, "tokens": len(ids), "ids": ids, "cut": cut}


def _with_count(tokenizer: Tokenizer, id: int) -> ListedToken:
    record = _token_info(tokenizer, id)
    count, documents = (
        None if column is None or _is_special(tokenizer, id) else int(column[id])
        for column in (tokenizer.token_counts, tokenizer.token_documents)
    )
    if tokenizer.alphabet.name == "market":
        from fewtok.domains.market import describe

        return {**record, "events": describe(tokenizer, id), "count": count, "documents": documents}
    return {**record, "count": count, "documents": documents}


def _token_info(tokenizer: Tokenizer, id: int) -> TokenInfo:
    token = tokenizer.token_bytes(id)
    shown = token if _is_special(tokenizer, id) else tokenizer.alphabet.shown(token)
    record: TokenInfo = {"id": id, "text": shown.decode(errors="replace"), "hex": token.hex()}
    if not tokenizer.alphabet.is_bytes:
        record["symbols"] = tokenizer.decode_symbols([id]).tolist()
    return record


def _is_special(tokenizer: Tokenizer, id: int) -> bool:
    return id >= len(tokenizer.tokens) or not len(tokenizer.tokens[id])


def _overview(tokenizer: Tokenizer) -> dict[str, Any]:
    under_trained = tokenizer.under_trained_ids
    return {
        "vocab_size": tokenizer.vocab_size,
        "under_trained": None if under_trained is None else len(under_trained),
        "segmentation": tokenizer.segmentation,
        "alphabet": tokenizer.alphabet.to_json(),
        "split": tokenizer.split and str(tokenizer.split),
        "specials": tokenizer.special_ids,
        "roles": tokenizer.specials.roles,
        "runtimes": runtimes_json(tokenizer.runtimes()),
    }


def _most_used(tokenizer: Tokenizer, limit: int) -> list[int]:
    return _smallest(-_counts(tokenizer), limit)


def _rarest(tokenizer: Tokenizer, limit: int) -> list[int]:
    """Among the learned tokens, since the alphabet is kept whether it is used or not.

    By document frequency first: a model learns little from one document, however often it repeats a token.
    """
    learned, columns = tokenizer.learned_ids, (_counts(tokenizer), tokenizer.token_documents)
    return learned[np.lexsort([each[learned] for each in columns if each is not None])[:limit]].tolist()


def _longest(tokenizer: Tokenizer, limit: int) -> list[int]:
    return _smallest(-tokenizer.tokens.lengths, limit)


def _containing(tokenizer: Tokenizer, part: bytes) -> list[int]:
    """The tokens that hold `part`, the most used first, and then the specials that do."""
    found = [id for id, token in enumerate(tokenizer.spellings) if token and part in token]
    if tokenizer.token_counts is not None:
        found = [found[row] for row in _smallest(-tokenizer.token_counts[found], len(found))]
    return found + [id for text, id in tokenizer.special_ids.items() if part in text.encode()]


def _counts(tokenizer: Tokenizer) -> Array:
    if tokenizer.token_counts is None:
        raise InputError("This tokenizer was saved without token counts. Try --longest or --search.")
    return tokenizer.token_counts


def _smallest(keys: Array, limit: int) -> list[int]:
    return np.argsort(keys, kind="stable")[:limit].tolist()


def shown_tokens(tokenizer: AnyTokenizer, text: str) -> list[ShownToken]:
    """A text's tokens for a report. Those that share a character are joined into one entry."""
    vocabulary = tokenizer.vocabulary
    groups: list[list[int]] = []
    for token in tokenizer.encode_batch([text], 1).values.tolist():
        spelling = vocabulary.tokens[token]
        if groups and len(spelling) and spelling[0] & 0xC0 == 0x80:
            groups[-1].append(token)
        else:
            groups.append([token])

    def shown(ids: list[int]) -> ShownToken:
        data = b"".join(vocabulary.tokens[id].tobytes() for id in ids)
        if tokenizer.alphabet.name == "market":
            data = tokenizer.alphabet.shown(data) + b" "
        kind = Kind(vocabulary.kinds[ids[0]]).name.lower()
        return {"text": data.decode(errors="replace"), "tokens": len(ids), "kind": kind}

    return [*map(shown, groups)]
