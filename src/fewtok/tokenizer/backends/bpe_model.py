"""Any library's BPE, byte-level or SentencePiece's with byte fallback, in the form that our encoder runs."""

import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.split import SplitRule
from fewtok.tokenizer import Tokenizer
from fewtok.tokenizer.backends.base import AnyTokenizer
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, merge_pairs, speller, stages
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.backends.pre_tokenizer import rule_of, splitting_stages
from fewtok.tokenizer.backends.sentencepiece import SentencePieceTokenizer
from fewtok.tokenizer.backends.tiktoken import TiktokenTokenizer
from fewtok.tokenizer.encoder import Encoder, merges_by_rank

BYTE_ROWS = 256
SPACE_MARK = "▁"  # SentencePiece's spelling of a space

Pair = tuple[bytes, bytes]
Rewrite = Callable[[str], str]

_BYTES = [bytes([byte]) for byte in range(BYTE_ROWS)]


@dataclass(frozen=True, eq=False)
class BpeModel:
    """A row for each byte, and then one for each token, in the order of their ranks.

    SentencePiece starts from characters. Here the first merges build those from their bytes, through rows
    that have no id. Such a row is written as its bytes' `fallback` ids.
    """

    split: SplitRule
    tokens: list[bytes]
    merges: Array  # of the rows after the bytes, as `Encoder` takes them
    ids: Array  # of each row, or -1
    looks_up: bool = False  # whether a piece that is a token gets that id before any merge
    fallback: Array | None = None  # the ids of <0x00> to <0xFF>, or -1
    rewrites: tuple[Rewrite, ...] = ()  # the normalizer, and the space before a text
    added: tuple[str, ...] = ()  # tokens that are cut out of a text before it is split, specials too

    @property
    def by_character(self) -> bool:
        return self.fallback is not None

    @cached_property
    def rows(self) -> Ragged:
        return Ragged.of_bytes(self.tokens)

    @cached_property
    def encoder(self) -> Encoder:
        """It gives rows, and not ids."""
        return Encoder(self.split, self.rows, self.merges)

    @cached_property
    def written(self) -> Ragged:
        """The ids of each row. There are none for a byte that the tokenizer lacks, and drops."""
        lengths = (self.ids >= 0).astype(np.int64)
        parts = {}
        for row in np.flatnonzero(self.ids < 0).tolist():
            if self.fallback is not None and (ids := self.fallback[[*self.tokens[row]]]).min() >= 0:
                parts[row], lengths[row] = ids, len(ids)
        offsets, values = np.append(0, np.cumsum(lengths)), np.repeat(self.ids, lengths).astype(np.uint32)
        for row, ids in parts.items():
            values[offsets[row] : offsets[row + 1]] = ids
        return Ragged(values, offsets)

    @property
    def vocabulary(self) -> Ragged:
        """The bytes and the tokens, of which a certificate speaks."""
        return self.rows.take(np.flatnonzero((self.ids >= 0) | (self.rows.lengths == 1)))

    def merge_of(self, row: int) -> Pair | None:
        """None for a row that the tokenizer's own merges do not make, such as a character."""
        left, right = self.merges[row - BYTE_ROWS].tolist() if row >= BYTE_ROWS else (-1, -1)
        return None if left < 0 or self.ids[right] < 0 else (self.tokens[left], self.tokens[right])

    def rewrite(self, text: str) -> str:
        """The text that the tokens spell."""
        for step in self.rewrites if text else ():
            text = step(text)
        return text

    def count(self, pieces: Ragged, counts: Array, threads: int | None = None) -> int:
        """The tokens of some pieces, each taken `counts` times. A byte that is dropped counts as one."""
        cut = self.encoder.encode_pieces(pieces, threads)
        return int(np.maximum(self.written.lengths, 1)[cut.values] @ np.repeat(counts, cut.lengths))

    def appended(self, tokens: Sequence[bytes], merges: Any, first_id: int) -> "BpeModel":
        """With more rows, ranked last. They get the ids from `first_id` on, but for parts of characters."""
        has_id = np.array([not self.by_character or _is_text(token) for token in tokens], np.bool_)
        return replace(
            self,
            tokens=[*self.tokens, *tokens],
            merges=np.concatenate([self.merges, np.reshape(merges, (-1, 2)).astype(np.int32)]),
            ids=np.concatenate([self.ids, np.where(has_id, first_id + np.cumsum(has_id) - 1, -1)]),
        )


def read_bpe(tokenizer: AnyTokenizer) -> BpeModel:
    """The error's message is a clause that says why a tokenizer has no such form."""
    if tokenizer not in _MODELS:
        _MODELS[tokenizer] = _read(tokenizer)
    return _MODELS[tokenizer]


_MODELS = WeakKeyDictionary[AnyTokenizer, BpeModel]()  # working out Llama 3's merges takes seconds


def _read(tokenizer: AnyTokenizer) -> BpeModel:
    if isinstance(tokenizer, HuggingFaceTokenizer):
        return _of_huggingface(tokenizer)
    if isinstance(tokenizer, SentencePieceTokenizer):
        return _of_sentencepiece(tokenizer)
    if isinstance(tokenizer, FewtokTokenizer):
        return _of_own(tokenizer.native)
    assert isinstance(tokenizer, TiktokenTokenizer)
    vocabulary = tokenizer.vocabulary
    ids = {token: id for id, token in enumerate(vocabulary.tokens.to_bytes()) if vocabulary.ordinary[id]}
    model = _ranked(SplitRule.of(tokenizer.pattern), ids, dict.fromkeys(ids), looks_up=True)
    return replace(model, added=(*vocabulary.specials,))


def _of_own(own: Tokenizer) -> BpeModel:
    if own.merges is None or own.split is None:
        raise InputError("it is no BPE of text")
    singles = np.flatnonzero(own.tokens.lengths == 1)
    ids = np.concatenate([singles[np.argsort(own.tokens.take(singles).values)], own.learned_ids])
    rows = np.full(len(own.tokens) + 1, -1, np.int32)
    rows[ids] = np.arange(len(ids))
    tokens = own.tokens.take(ids).to_bytes()
    return BpeModel(own.split, tokens, rows[own.merges], ids, own.looks_up, added=own.specials.texts)


def _of_huggingface(tokenizer: HuggingFaceTokenizer) -> BpeModel:
    config, model = tokenizer.config, tokenizer.config["model"]
    if "merges" not in model:
        raise InputError(f"its model is {tokenizer.model_type()}, and not BPE")
    if model.get("continuing_subword_prefix") or model.get("end_of_word_suffix"):
        raise InputError("its tokens mark the edges of words")
    vocab, looks_up, fallback = model["vocab"], bool(model.get("ignore_merges")), None
    if any(part["type"] == "ByteLevel" for part in stages(config)):
        split = rule_of(tokenizer)
    elif not model.get("byte_fallback"):
        raise InputError("its tokens are characters, with no bytes to fall back on")
    elif looks_up or any(part["type"] != "Metaspace" for part in splitting_stages(config)):
        raise InputError("its tokens are characters, but it does not cut text as SentencePiece does")
    else:
        split = SplitRule.of("sentencepiece")
        fallback = np.array([vocab.get(f"<0x{byte:02X}>", -1) for byte in range(BYTE_ROWS)])

    added = tuple(token["content"] for token in config.get("added_tokens") or ())
    spell, pairs = speller(config), merge_pairs(model)
    made = dict.fromkeys(map("".join, pairs))
    names = [*(name for name in vocab if len(name) == 1), *made]
    spelled = dict(zip(names, map(spell, names), strict=True))
    ids = {token: vocab[name] for name, token in spelled.items()}
    try:
        listed = [(spelled[left], spelled[right]) for left, right in pairs]
    except KeyError as error:
        raise InputError(f"its merges use the token {error}, which none of them makes") from None
    if len(made) == len(pairs) and not looks_up:
        result = _ranked(split, ids, {left + right: (left, right) for left, right in listed}, False, fallback)
    else:
        result = _ranked(split, ids, dict.fromkeys(map(spelled.__getitem__, made)), looks_up, fallback)
        _check_listed(result, set(listed))
    if looks_up:
        whole = {spell(name): vocab[name] for name in vocab.keys() - spelled.keys() - set(added) - {""}}
        whole = dict(sorted(whole.items(), key=lambda item: item[1]))
        result = result.appended([*whole], np.full((len(whole), 2), -1), 0)
        result.ids[len(result.ids) - len(whole) :] = [*whole.values()]
    return replace(result, rewrites=_rewrites(config, fallback is not None), added=added)


def _check_listed(model: BpeModel, listed: set[Pair]) -> None:
    """A file that lists several merges for a token was converted from ranks, and must have all that fire."""
    for left, right in model.merges[model.merges[:, 0] >= 0].tolist():
        pair = model.tokens[left], model.tokens[right]
        if pair not in listed and (not model.by_character or _is_text(pair[1])):
            raise InputError(f"its merges do not follow from its ranks, as for the token {b''.join(pair)!r}")


def _rewrites(config: dict[str, Any], by_character: bool) -> tuple[Rewrite, ...]:
    steps: list[Rewrite] = []
    for part in stages({"normalizer": config.get("normalizer")}):
        match part:
            case {"type": "NFC" | "NFD" | "NFKC" | "NFKD" as form}:
                steps.append(partial(unicodedata.normalize, form))
            case {"type": "Prepend", "prepend": "▁"} if by_character:
                steps.append(" ".__add__)
            case {"type": "Replace", "pattern": {"String": " "}, "content": "▁"} if by_character:
                pass
            case {"type": kind} if kind != "Sequence":
                raise InputError(f"it rewrites text in a way that fewtok cannot follow ({kind})")
    steps += [_with_plain_spaces] * by_character
    for part in stages({"pre_tokenizer": config.get("pre_tokenizer")}):
        is_metaspace = part["type"] == "Metaspace" and part.get("prepend_scheme") != "never"
        steps += [_with_space] * bool(part.get("add_prefix_space", is_metaspace))
    return (*steps,)


def _with_space(text: str) -> str:
    return text if text.startswith(" ") else " " + text


def _with_plain_spaces(text: str) -> str:
    return text.replace(SPACE_MARK, " ")


def _of_sentencepiece(tokenizer: SentencePieceTokenizer) -> BpeModel:
    proto = tokenizer.proto()
    trained, kinds = proto.trainer_spec, proto.SentencePiece
    if trained.model_type != trained.BPE:
        raise InputError(f"its model is {tokenizer.model_type()}, and not BPE")
    if not trained.byte_fallback:
        raise InputError("its tokens are characters, with no bytes to fall back on")
    spelled, pieces = tokenizer.vocabulary.tokens.to_bytes(), [*proto.pieces]
    normal = [id for id, piece in enumerate(pieces) if piece.type == kinds.NORMAL]
    # Runs of spaces tie, and the library then joins from the left, which makes the longest first.
    normal.sort(key=lambda id: (-pieces[id].score, -len(spelled[id])))
    fallback = np.full(BYTE_ROWS, -1)
    for id in (id for id, piece in enumerate(pieces) if piece.type == kinds.BYTE):
        fallback[spelled[id][0]] = id
    ids = {spelled[id]: id for id in normal}
    merged = dict.fromkeys(spelled[id] for id in normal if len(pieces[id].piece) > 1)
    own = (spelled[id].decode() for id, piece in enumerate(pieces) if piece.type == kinds.USER_DEFINED)
    spec = proto.normalizer_spec
    if spec.precompiled_charsmap or spec.remove_extra_whitespaces:
        steps = [tokenizer.native.normalize]
    else:
        steps = [" ".__add__] * spec.add_dummy_prefix
    return replace(
        _ranked(SplitRule.of("sentencepiece"), ids, merged, False, fallback),
        rewrites=(*steps, _with_plain_spaces),
        added=(*tokenizer.vocabulary.specials, *own),
    )


def _ranked(
    split: SplitRule,
    ids: Mapping[bytes, int],
    merged: Mapping[bytes, Pair | None],
    looks_up: bool,
    fallback: Array | None = None,
) -> BpeModel:
    """`merged` is in the order of the ranks. Where its merges are None, they follow from those ranks."""
    characters = (token for token in ids if token not in merged) if fallback is not None else ()
    parts: dict[bytes, Pair | None] = {**character_merges(characters)}
    parts |= {token: pair for token, pair in merged.items() if len(token) > 1}
    tokens = [*_BYTES, *parts]
    if None in parts.values():
        merges = merges_by_rank(Ragged.of_bytes(tokens))
    else:
        rows = {token: row for row, token in enumerate(tokens)}
        merges = np.array([rows[side] for pair in parts.values() for side in pair or ()], np.int32)
        merges = merges.reshape(-1, 2)
    if not looks_up and (merges < 0).any():  # no text gets those tokens
        is_kept = np.append(np.ones(BYTE_ROWS, np.bool_), merges[:, 0] >= 0)
        tokens = [token for token, kept in zip(tokens, is_kept.tolist(), strict=True) if kept]
        merges = (np.cumsum(is_kept, dtype=np.int32) - 1)[merges[merges[:, 0] >= 0]]
    return BpeModel(
        split, tokens, merges, np.array([ids.get(each, -1) for each in tokens]), looks_up, fallback
    )


def character_merges(characters: Iterable[bytes]) -> dict[bytes, Pair]:
    """The merges that build characters from their bytes, by what each makes."""
    starts = (character[:length] for character in characters for length in range(2, len(character) + 1))
    return {start: (start[:-1], start[-1:]) for start in starts}


def _is_text(token: bytes) -> bool:
    return token.decode(errors="ignore").encode() == token
