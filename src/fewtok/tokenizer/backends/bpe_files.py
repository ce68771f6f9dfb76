"""Editing a BPE tokenizer's own files, so that whatever ran them runs the result.

Only the vocabulary, the merges and the ids that the files name are touched. The rest is copied.
"""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import orjson

from fewtok.runtime.arrays import Array, Ragged
from fewtok.runtime.errors import InputError
from fewtok.runtime.json_files import read_bytes, validating
from fewtok.split import SplitRule
from fewtok.tokenizer import transformers_files as hf
from fewtok.tokenizer.alphabet import to_byte_characters
from fewtok.tokenizer.backends.base import AnyTokenizer
from fewtok.tokenizer.backends.bpe_model import SPACE_MARK, Pair
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, merge_pairs, stages
from fewtok.tokenizer.backends.sentencepiece import SentencePieceTokenizer, parse_proto
from fewtok.tokenizer.backends.tiktoken import TiktokenTokenizer
from fewtok.tokenizer.export import huggingface, tiktoken

VOCAB, MERGES, PROTO = "vocab.json", "merges.txt", "tokenizer.model"
TEMPLATES = "additional_chat_templates"

_SETTINGS = hf.CONFIG, hf.SPECIALS_MAP, hf.ADDED_TOKENS, hf.TEMPLATE, hf.PROCESSOR_TEMPLATE
FILE_NAMES = (*_SETTINGS, hf.TOKENIZER, VOCAB, MERGES, PROTO, tiktoken.RANKS, tiktoken.ARGUMENTS)

# The oldest repositories name no class, and transformers then goes by config.json, which the result lacks.
_CLASSES = {"gpt2": "GPT2Tokenizer", "roberta": "RobertaTokenizer", "bart": "BartTokenizer"}
# What those classes assume where the settings are silent, and the generic class does not.
_END = "<|endoftext|>"
_ROBERTA = {"bos": "<s>", "eos": "</s>", "unk": "<unk>", "sep": "</s>", "pad": "<pad>", "cls": "<s>"}
_CLASS_ROLES = {
    "GPT2Tokenizer": {"bos": _END, "eos": _END, "unk": _END},
    "GPTNeoXTokenizer": {"bos": _END, "eos": _END, "unk": _END, "pad": "<|padding|>"},
    "Qwen2Tokenizer": {"eos": _END, "unk": _END, "pad": _END},
    "RobertaTokenizer": _ROBERTA | {"mask": "<mask>"},
    "BartTokenizer": _ROBERTA | {"mask": "<mask>"},
}
_SPACE_FIRST = {"type": "Metaspace", "replacement": " ", "prepend_scheme": "always", "split": False}
_BYTES_ONLY = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": False}


@dataclass(frozen=True)
class Change:
    """New ids follow the base's: first the tokens, in the order of their ranks, and then the specials."""

    tokens: Mapping[bytes, Pair | None] = field(default_factory=dict)  # with the merge that makes each
    specials: Sequence[str] = ()
    kept: Array | None = None  # the ids that stay, in ascending order, if some go
    split: SplitRule | None = None

    def new_ids(self, size: int) -> dict[int, int]:
        """By the old ids that stay, of `size`."""
        return {old: new for new, old in enumerate(range(size) if self.kept is None else self.kept.tolist())}


def edited_files(base: AnyTokenizer, change: Change) -> dict[str, bytes]:
    size = len(base.vocabulary.tokens)
    if isinstance(base, TiktokenTokenizer):
        return _tiktoken_files(base, change, change.new_ids(size))
    names = (*_SETTINGS, *template_names(base))
    files = {name: read_bytes(path) for name in names if (path := base.files(name))}
    if isinstance(base, SentencePieceTokenizer):
        if max(hf.numbered_tokens(base.files, hf.read_settings(base.files)), default=0) >= size:
            raise InputError(
                f"The files beside {base.name} add ids that its SentencePiece model lacks. "
                "Write a tokenizer.json with `save_pretrained`, and give that folder."
            )
        files[PROTO] = _proto_bytes(base.proto(), change, base)
    else:
        assert isinstance(base, HuggingFaceTokenizer)
        files |= _huggingface_files(base, change, change.new_ids(size))
    return files | _settings_files(base, change, change.new_ids(size))


def class_name(base: AnyTokenizer) -> str | None:
    """The class that transformers loads it with, as far as the files say."""
    named = hf.read_object(base.files, hf.CONFIG).get("tokenizer_class")
    model = {} if named else hf.read_object(base.files, hf.MODEL_CONFIG)
    return named or model.get("tokenizer_class") or _CLASSES.get(str(model.get("model_type")))


def template_names(base: AnyTokenizer) -> set[str]:
    """A template has a file of its own only beside the default's."""
    if not (default := base.files(hf.TEMPLATE) or base.files(hf.NAMED_TEMPLATES["default"])):
        return set(filter(base.files, hf.NAMED_TEMPLATES.values()))
    folder = default.parent if default.parent.name == TEMPLATES else default.parent / TEMPLATES
    here = (f"{TEMPLATES}/{path.name}" for path in folder.glob("*.jinja"))
    return {*hf.NAMED_TEMPLATES.values(), *here, *base.remote_names(TEMPLATES)}


def _huggingface_files(
    base: HuggingFaceTokenizer, change: Change, ids: Mapping[int, int]
) -> dict[str, bytes]:
    config = orjson.loads(orjson.dumps(base.config))
    model, first = config["model"], len(ids)
    by_character = not any(part["type"] == "ByteLevel" for part in stages(config))

    def names(tokens: Sequence[bytes]) -> list[str]:
        return [*map(_marked, tokens)] if by_character else to_byte_characters(Ragged.of_bytes(tokens))

    # The library numbers an added token that the model lacks after all of the model's, whatever id it claims.
    real = {token.content: id for id, token in base.native.get_added_tokens_decoder().items()}
    added = [token | {"id": ids[real[token["content"]]]} for token in config.get("added_tokens") or ()]
    vocab = {name: ids[id] for name, id in model["vocab"].items() if id in ids}
    if change.tokens or change.specials:
        vocab |= {token["content"]: token["id"] for token in added}
        vocab |= {name: id for id, name in enumerate([*names([*change.tokens]), *change.specials], first)}
    added += ({"id": vocab[text], **_special(text)} for text in change.specials)
    pairs = [pair for pair in merge_pairs(model) if all(name in vocab for name in (*pair, "".join(pair)))]
    sides = names([side for pair in change.tokens.values() for side in pair or ()])
    pairs += zip(sides[::2], sides[1::2], strict=True)
    as_text = any(isinstance(merge, str) for merge in model["merges"][:1])
    model |= {"vocab": vocab, "merges": [*map(" ".join, pairs)] if as_text else pairs}
    model |= {"dropout": base.dropout} if base.dropout else {}
    config["added_tokens"] = added
    _renumber([config.get("post_processor"), config.get("padding")], ids)
    if change.split:
        _set_split(config, change.split)

    files = {hf.TOKENIZER: orjson.dumps(config, option=orjson.OPT_APPEND_NEWLINE)}
    if not change.split and base.files(VOCAB) and base.files(MERGES):  # which hold no pattern
        lines = ["#version: 0.2", *map(" ".join, pairs), ""]
        files |= {VOCAB: orjson.dumps(vocab), MERGES: "\n".join(lines).encode()}
    if by_character and (path := base.files(PROTO)):
        files[PROTO] = _proto_bytes(_matching_proto(base, path), change, base)
    return files


def _matching_proto(base: HuggingFaceTokenizer, path: Path) -> Any:
    """It must have the ids of the `tokenizer.json`, but for added tokens, which may differ."""
    content = read_bytes(path)
    with validating(path, f"Remove it from a copy of the folder, to build on {hf.TOKENIZER} alone."):
        proto, added = parse_proto(content), base.native.get_added_tokens_decoder()
        names = {id: name for name, id in base.config["model"]["vocab"].items() if id not in added}
        if names != {id: piece.piece for id, piece in enumerate(proto.pieces) if id not in added}:
            raise ValueError(f"its pieces are not those of {hf.TOKENIZER}")
    return proto


def _special(text: str) -> hf.Token:
    return {"content": text, **hf.NO_FLAGS, "special": True}


def _marked(token: bytes) -> str:
    return token.decode().replace(" ", SPACE_MARK)


def _nodes(node: Any) -> Iterator[dict[str, Any]]:
    if isinstance(node, dict):
        yield node
    for child in node.values() if isinstance(node, dict) else node if isinstance(node, list) else ():
        yield from _nodes(child)


def _renumber(settings: Any, ids: Mapping[int, int]) -> None:
    """The ids that post-processors and padding name."""
    for node in _nodes(settings):
        match node:
            case {"ids": [*old]}:
                node["ids"] = [ids.get(id, id) for id in old]
            case {"sep": [sep, sep_id], "cls": [cls, cls_id]}:
                node |= {"sep": [sep, ids.get(sep_id, sep_id)], "cls": [cls, ids.get(cls_id, cls_id)]}
            case {"pad_id": id}:
                node["pad_id"] = ids.get(id, id)


def _set_split(config: dict[str, Any], split: SplitRule) -> None:
    """After a `Split`, ByteLevel would put its space before every piece, so Metaspace takes that over."""
    old = stages({"pre_tokenizer": config.get("pre_tokenizer")})
    first = [_SPACE_FIRST] * any(part.get("add_prefix_space") or part == _SPACE_FIRST for part in old)
    cut = {"type": "Split", "pattern": {"Regex": split.pattern}, "behavior": "Isolated", "invert": False}
    config["pre_tokenizer"] = {"type": "Sequence", "pretokenizers": [*first, cut, _BYTES_ONLY]}


def _settings_files(base: AnyTokenizer, change: Change, ids: Mapping[int, int]) -> dict[str, bytes]:
    """Those that have to change."""
    old = {name: hf.read_object(base.files, name) for name in (hf.CONFIG, hf.SPECIALS_MAP, hf.ADDED_TOKENS)}
    new = {name: dict(fields) for name, fields in old.items()}
    config, first = new[hf.CONFIG], len(ids) + len(change.tokens)
    if name := class_name(base):
        config["tokenizer_class"] = name
    if change.split:  # a family's class would put its own pattern back
        roles = _CLASS_ROLES.get(str(name).removesuffix("Fast"), {})
        for role, text in roles.items():
            if text in base.vocabulary.specials:
                config.setdefault(f"{role}_token", text)
        config |= {"tokenizer_class": "PreTrainedTokenizerFast", **huggingface.ONLY_GENERIC}
        config |= {"add_prefix_space": False} if config.get("add_prefix_space") else {}
    if isinstance(config.get("vocab_size"), int) and (
        change.tokens or change.specials or change.kept is not None
    ):
        config["vocab_size"] = first + len(change.specials)
    if hf.DECODER in config:
        config[hf.DECODER] = {str(ids.get(int(id), id)): token for id, token in config[hf.DECODER].items()}
        config[hf.DECODER] |= {str(id): _special(text) for id, text in enumerate(change.specials, first)}
    new[hf.ADDED_TOKENS] = {text: ids.get(id, id) for text, id in old[hf.ADDED_TOKENS].items()}
    for fields in filter(None, (config, new[hf.SPECIALS_MAP])) if change.specials else ():
        is_new_form = isinstance(fields.get(hf.EXTRA), list) and fields[hf.EXTRA]
        key = hf.EXTRA if is_new_form else hf.ADDITIONAL
        fields[key] = [*(fields.get(key) or ()), *change.specials]
    # The standard library, because `model_max_length` may be 10^30.
    return {
        name: (json.dumps(fields, indent=2, ensure_ascii=False) + "\n").encode()
        for name, fields in new.items()
        if fields != old[name]
    }


def _proto_bytes(proto: Any, change: Change, base: AnyTokenizer) -> bytes:
    """A piece's place is its id and its score its rank, so added tokens after the last must be pieces too."""
    kinds, vocabulary = proto.SentencePiece, base.vocabulary
    for id in range(len(proto.pieces), len(vocabulary.tokens)):
        kind = kinds.USER_DEFINED if vocabulary.ordinary[id] else kinds.CONTROL
        proto.pieces.add(piece=vocabulary.tokens[id].tobytes().decode(errors="replace"), type=kind)
    if change.kept is not None:
        pieces = [proto.pieces[id] for id in change.kept.tolist()]
        del proto.pieces[:]
        proto.pieces.extend(pieces)
    score = np.float32(min(-1.0, *(piece.score for piece in proto.pieces)))
    for text in map(_marked, change.tokens):
        score = min(score - 1, np.nextafter(score, -np.inf, dtype=np.float32))  # Llama's lowest is -1e9
        proto.pieces.add(piece=text, score=score, type=kinds.NORMAL)
    for text in change.specials:
        proto.pieces.add(piece=text, type=kinds.CONTROL)
    proto.trainer_spec.vocab_size = len(proto.pieces)
    return proto.SerializeToString()


def _tiktoken_files(base: TiktokenTokenizer, change: Change, ids: Mapping[int, int]) -> dict[str, bytes]:
    vocabulary, first = base.vocabulary, len(ids)
    spelled = vocabulary.tokens.to_bytes()
    ranks = {spelled[old]: new for old, new in ids.items() if vocabulary.ordinary[old]}
    ranks |= {token: id for id, token in enumerate(change.tokens, first)}
    specials = {text: ids[id] for text, id in vocabulary.specials.items()}
    specials |= {text: id for id, text in enumerate(change.specials, first + len(change.tokens))}
    pattern = change.split.pattern if change.split else base.pattern
    return tiktoken.files_of(ranks, {"name": "fewtok", "special_tokens": specials, "pat_str": pattern})
