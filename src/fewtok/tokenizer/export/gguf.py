"""GGUF, the file of llama.cpp: a vocabulary alone, or a whole model with it.

The vocabulary is read from Hugging Face's files, since those are all that a trained model's folder has.
"""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import msgspec
import orjson

from fewtok.runtime import progress
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.imports import require
from fewtok.runtime.json_files import Count, convert, validating
from fewtok.runtime.outputs import FolderKind, atomic_file, atomic_folder
from fewtok.runtime.storage import StrPath, path_or_url
from fewtok.split import SplitRule
from fewtok.tokenizer import transformers_files as hf
from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.export import huggingface
from fewtok.tokenizer.export.compatibility import llama_cpp_obstacle
from fewtok.tokenizer.export.known_splits import KNOWN

SUFFIX = ".gguf"
FOLDER = FolderKind(f"model{SUFFIX}")

_NORMAL, _CONTROL, _USER_DEFINED, _UNUSED = 1, 3, 4, 5  # the kinds of token
_MAX_UNUSED = 1 << 18
_REMEDY = "Save the tokenizer again."
_CONVERTER = "For a pretrained model's own tokenizer, use llama.cpp's convert_hf_to_gguf.py."


class _Bpe(msgspec.Struct):
    vocab: dict[str, Count]
    merges: list[str | tuple[str, str]]
    ignore_merges: bool = False


@dataclass(frozen=True)
class _Vocabulary:
    pre_tokenizer: str
    tokens: Mapping[int, tuple[str, int]]  # the text and kind of each id
    merges: list[str]
    roles: Mapping[str, int]
    adds_bos: bool
    chat_template: str | None


def write_vocabulary(tokenizer: TokenizerDefinition, path: StrPath, overwrite: bool) -> Path:
    require("gguf", extra="export", purpose="A GGUF file")
    if obstacle := llama_cpp_obstacle(tokenizer):
        raise InputError(f"llama.cpp cannot run this tokenizer: {obstacle}.")
    files = huggingface.files(tokenizer)
    definition, settings = (orjson.loads(files[name]) for name in (hf.TOKENIZER, hf.CONFIG))
    template = tokenizer.specials.chat_template
    vocabulary = _vocabulary(hf.TOKENIZER, definition, definition["added_tokens"], settings, template)
    return _write(path, overwrite, vocabulary)


def write_folder(folder: StrPath, path: StrPath, overwrite: bool) -> Path:
    """`folder` holds a tokenizer and perhaps its model, as `save_pretrained` writes them."""
    require("gguf", extra="export", purpose="A GGUF file")
    from fewtok.tokenizer.export.gguf_weights import Weights

    files, name = hf.files_in(folder), f"{path_or_url(folder)}/{hf.TOKENIZER}"
    if not files(hf.TOKENIZER):
        raise InputError(f"{name} is missing. Save the model's tokenizer there with `save_pretrained`.")
    definition, settings = hf.read_object(files, hf.TOKENIZER), hf.read_settings(files)
    with validating(name, _REMEDY):
        own = convert(definition.get("added_tokens") or [], list[hf.AddedToken], "added_tokens")
    added = hf.added_tokens(files, msgspec.to_builtins(own))
    vocabulary = _vocabulary(name, definition, added, settings, hf.read_chat_template(files))
    if not files(hf.MODEL_CONFIG):
        return _write(path, overwrite, vocabulary)
    weights = Weights(folder)
    if not 0 <= weights.vocab_size - 1 - max(vocabulary.tokens) <= _MAX_UNUSED:
        raise InputError(
            f"{name} has {max(vocabulary.tokens) + 1:,} ids, and the model {weights.vocab_size:,}. "
            "Put the tokenizer that the model was trained with beside it."
        )
    if "eos" not in vocabulary.roles:
        warn("The tokenizer has no end token, so llama.cpp takes id 11 for one. Give it an `eos_token`.")
    return _write(path, overwrite, _with_ends_of_turn(vocabulary, files), weights)


def _vocabulary(
    name: str, definition: dict[str, Any], added: list[hf.Token], settings: dict[str, Any], template: Any
) -> _Vocabulary:
    with validating(name, _REMEDY):
        is_bpe = "merges" in convert(definition.get("model"), dict, "model")
        model = convert(definition["model"], _Bpe, "model") if is_bpe else None
    if model is None or not model.merges:
        raise InputError(f"llama.cpp cannot run {name}, which has no merges. Train with --portable.")
    tokens = {id: (text, _NORMAL) for text, id in model.vocab.items()}
    for token in added:
        id = token.get("id", model.vocab.get(token["content"], max(tokens, default=-1) + 1))
        tokens[id] = token["content"], _CONTROL if token["special"] else _USER_DEFINED
    if max(tokens, default=0) >= len(tokens) + _MAX_UNUSED:
        raise InputError(f"{name} leaves more than {_MAX_UNUSED:,} ids unused. {_REMEDY}")
    ids = {text: id for id, (text, _) in tokens.items()}
    named = {key: ids[text] for key, token in hf.named_tokens(settings) if (text := token["content"]) in ids}
    roles = {role: named[f"{role}_token"] for role in ("bos", "eos", "pad") if f"{role}_token" in named}
    return _Vocabulary(
        _pre_tokenizer(name, definition, model.ignore_merges),
        tokens,
        [merge if isinstance(merge, str) else " ".join(merge) for merge in model.merges],
        roles,
        "bos" in roles and bool(settings.get("add_bos_token") or _starts_with_special(definition)),
        template if isinstance(template, str) else None,
    )


def _pre_tokenizer(name: str, definition: dict[str, Any], looks_up: bool) -> str:
    """GGUF has no key for a pattern or for the look-up, only a name for both."""
    with validating(name, _REMEDY):
        patterns = huggingface.patterns_of(definition)
    for split, known in KNOWN.items() if patterns else ():
        if patterns == huggingface.patterns_for(SplitRule.of(split)):
            if found := known.llama_cpp_with_lookup if looks_up else known.llama_cpp:
                return found
            raise InputError(
                f"llama.cpp cannot run {name}: it has no whole-piece look-up under the split {split}. "
                "Train with --plain-merges."
            )
    raise InputError(
        f"llama.cpp does not know the normalizer or pre-tokenizer of {name} by any name that fewtok knows. "
        f"Train with --portable and no --split. {_CONVERTER}"
    )


def _starts_with_special(definition: dict[str, Any]) -> bool:
    match definition.get("post_processor"):
        case {"processors": list(several)}:
            return any(_starts_with_special({"post_processor": each}) for each in several)
        case {"single": [{"SpecialToken": _}, *_]}:
            return True
    return False


def _with_ends_of_turn(vocabulary: _Vocabulary, files: hf.Files) -> _Vocabulary:
    """Other special tokens at which `generate` stops. An ordinary one is a config's default, left in."""
    given = hf.read_object(files, "generation_config.json").get("eos_token_id")
    specials = {id for id, (_, kind) in vocabulary.tokens.items() if kind == _CONTROL}
    ends = [
        id for id in (given if isinstance(given, list) else [given]) if type(id) is int and id in specials
    ]
    others = (id for id in ends if id != vocabulary.roles.get("eos"))
    return replace(vocabulary, roles={**vocabulary.roles, **dict(zip(("eot", "eom"), others, strict=False))})


def _write(path: StrPath, overwrite: bool, vocabulary: _Vocabulary, weights: Any = None) -> Path:
    """A path that ends with the suffix names the file, and any other a folder for it."""
    from gguf import GGUFWriter

    is_file = os.fspath(path).lower().endswith(SUFFIX)
    with ExitStack() as stack:
        if is_file:
            file = stack.enter_context(atomic_file(path, overwrite=overwrite))
        else:
            file = stack.enter_context(atomic_folder(path, FOLDER, overwrite=overwrite)) / FOLDER.marker
        writer = GGUFWriter(file, weights.architecture if weights else "llama")
        stack.callback(writer.close)
        _add_vocabulary(writer, vocabulary, weights.vocab_size if weights else max(vocabulary.tokens) + 1)
        if weights:
            weights.describe(writer)
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        with progress.task("Writing tensors", len(weights or ())) as task:
            for done, tensor in enumerate(weights or (), 1):
                writer.write_tensor_data(tensor)
                task.update(done)
    return Path(path) if is_file else Path(path) / FOLDER.marker


def _add_vocabulary(writer: Any, vocabulary: _Vocabulary, size: int) -> None:
    """llama.cpp wants a token for each row of the embeddings."""
    tokens = [vocabulary.tokens.get(id, (f"<|unused row {id}|>", _UNUSED)) for id in range(size)]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(vocabulary.pre_tokenizer)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges(vocabulary.merges)
    roles = vocabulary.roles
    # Without a BOS, llama.cpp would start an empty prompt with id 11.
    for role, id in (({"bos": roles["eos"]} if "eos" in roles else {}) | dict(roles)).items():
        getattr(writer, f"add_{role}_token_id")(id)
    writer.add_add_bos_token(vocabulary.adds_bos)
    if vocabulary.chat_template:
        writer.add_chat_template(vocabulary.chat_template)
