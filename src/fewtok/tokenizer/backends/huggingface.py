"""A `tokenizer.json`, run by Hugging Face's `tokenizers`, 0.23 or 1.0."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from itertools import chain, count
from typing import Any

import numpy as np
import orjson

from fewtok.runtime.arrays import Array, Ragged, offsets_of
from fewtok.runtime.errors import InputError
from fewtok.runtime.imports import require
from fewtok.tokenizer.alphabet import BYTE_CHARACTERS
from fewtok.tokenizer.backends.base import AnyTokenizer, Kind, Vocabulary, join_ids
from fewtok.tokenizer.transformers_files import Files, added_tokens, no_files

_BYTE_TOKEN = re.compile(r"<0x([0-9A-Fa-f]{2})>")


class HuggingFaceTokenizer(AnyTokenizer):
    """`config` is the parsed file, for callers that need its normaliser or split rule.

    It also has the tokens that `AutoTokenizer` would add from the other `files`.
    """

    library = "tokenizers"

    def __init__(self, name: str, text: str, files: Files = no_files) -> None:
        tokenizers = require("tokenizers", extra="compare", purpose="A Hugging Face tokenizer")
        self.name, self.config = name, orjson.loads(text)
        if not isinstance(self.config, dict) or not isinstance(self.config.get("model"), dict):
            raise InputError("it has no 'model', so it is not a tokenizer.json")
        self.dropout = self.config["model"].get("dropout")
        if self.dropout:  # random merges are for training, and would blur the counts
            self.config["model"]["dropout"] = None
            text = json.dumps(self.config)
        if _add_tokens(self.config, files):
            text = json.dumps(self.config)
        self.native = tokenizers.Tokenizer.from_str(text)
        self._compiled = hasattr(self.native, "compile")
        if self._compiled:
            self.native.truncation = self.native.padding = None
            self.native = self.native.compile()
        else:
            self.native.no_truncation()
            self.native.no_padding()
            self.native.encode_special_tokens = True
        self.vocabulary = self._read_vocabulary()

    def __reduce__(self) -> tuple[Any, ...]:
        """The library's own pickle forgets that a special's spelling stays text."""
        return type(self), (self.name, json.dumps(self.config))

    def encode_batch(self, texts: Sequence[str], threads: int | None = None) -> Ragged:
        """The library sizes its thread pool once per process, from RAYON_NUM_THREADS, not from `threads`."""
        if self._compiled:
            rows = self.native.encode_batch(texts, add_special_tokens=False, encode_special_tokens=True)
            return join_ids([np.from_dlpack(row.ids_dlpack) for row in rows])
        rows = self.native.encode_batch_fast(texts, add_special_tokens=False)
        offsets = offsets_of(np.fromiter(map(len, rows), np.int64, len(rows)))
        ids = chain.from_iterable(row.ids for row in rows)
        return Ragged(np.fromiter(ids, np.uint32, offsets[-1]), offsets)

    def decode(self, ids: Array) -> str:
        return self.native.decode(ids.tolist(), skip_special_tokens=False)

    def rules(self) -> bytes:
        return orjson.dumps(self.config)

    def model_type(self) -> str:
        model = self.config["model"]  # older files do not name it
        guess = "BPE" if "merges" in model else "Unigram" if isinstance(model["vocab"], list) else "WordPiece"
        return str(model.get("type", guess)).lower()

    def reading(self, specials: Collection[str]) -> "HuggingFaceTokenizer":
        """A copy that takes the spellings of these special tokens for them."""
        added = self.config.get("added_tokens") or ()
        added = [token | {"special": False} if token["content"] in specials else token for token in added]
        return type(self)(self.name, json.dumps(self.config | {"added_tokens": added}))

    def _read_vocabulary(self) -> Vocabulary:
        ids = self.native.get_vocab(with_added_tokens=False)
        spell = speller(self.config)
        spellings = {i: spell(token) for token, i in ids.items()}
        other_kinds = {}
        for i, token in self.native.get_added_tokens_decoder().items():
            spellings[i] = token.content.encode()
            if token.special:
                other_kinds[i] = Kind.SPECIAL
        model = self.config["model"]
        unknown = (
            self.native.token_to_id(model["unk_token"]) if model.get("unk_token") else model.get("unk_id")
        )
        if unknown is not None:
            other_kinds[unknown] = Kind.UNKNOWN
        return Vocabulary.of(spellings, other_kinds)


def _add_tokens(config: dict[str, Any], files: Files) -> bool:
    """Whether any was added or changed. A new one takes the next id, whatever it claims."""
    own = config.get("added_tokens") or []
    if (tokens := added_tokens(files, own)) == own:
        return False
    vocab = config["model"]["vocab"]
    ids = vocab if isinstance(vocab, dict) else {entry[0]: id for id, entry in enumerate(vocab)}
    following = count(max([len(vocab), *(token["id"] + 1 for token in own)]))
    for token in tokens:
        if "id" not in token:
            token["id"] = ids[token["content"]] if token["content"] in ids else next(following)
    config["added_tokens"] = tokens
    return True


def merge_pairs(model: dict[str, Any]) -> list[Sequence[str]]:
    """Older files write a merge as one string."""
    return [merge.split(" ") if isinstance(merge, str) else merge for merge in model["merges"]]


def stages(config: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Every normaliser, pre-tokenizer and decoder of a `tokenizer.json`, with sequences opened up."""

    def walk(node: Any) -> Iterator[dict[str, Any]]:
        if isinstance(node, dict) and "type" in node:
            yield node
        if isinstance(node, dict | list):
            for child in node.values() if isinstance(node, dict) else node:
                yield from walk(child)

    return walk([config.get(key) for key in ("normalizer", "pre_tokenizer", "piece_normalizer", "decoder")])


def speller(config: dict[str, Any]) -> Callable[[str], bytes]:
    """How a token of this file becomes the bytes that it covers in running text."""
    model, parts = config["model"], list(stages(config))
    byte_level = any(part["type"] == "ByteLevel" for part in parts)
    byte_fallback = model.get("byte_fallback") or any(part["type"] == "ByteFallback" for part in parts)
    space = next(filter(None, map(_space_mark, parts)), None)
    prefix, suffix = model.get("continuing_subword_prefix"), model.get("end_of_word_suffix")
    unmap = {ord(character): byte for byte, character in enumerate(BYTE_CHARACTERS)}

    def spell(token: str) -> bytes:
        if byte_fallback and (match := _BYTE_TOKEN.fullmatch(token)):
            return bytes.fromhex(match[1])
        before = after = b""
        if prefix and token.startswith(prefix) and token != prefix:
            token = token[len(prefix) :]
        elif prefix:
            before = b" "
        if suffix and token.endswith(suffix):
            token, after = token[: -len(suffix)], b" "
        if byte_level:
            try:
                return before + token.translate(unmap).encode("latin-1") + after
            except UnicodeEncodeError:  # outside the byte alphabet, so the library decodes it as it stands
                pass
        return before + (token.replace(space, " ") if space else token).encode() + after

    return spell


def _space_mark(stage: dict[str, Any]) -> str | None:
    """The character that a stage writes for a space, if it does so."""
    if stage["type"].startswith("Metaspace"):
        return stage.get("replacement", "▁")
    if stage["type"] == "Replace" and "▁" in (stage.get("content"), stage.get("pattern", {}).get("String")):
        return "▁"
    return None
