"""`tokenizer.json`, `tokenizer_config.json` and `chat_template.jinja`.

They are written by hand: `tokenizers` 1.0 saves a form that 0.23 cannot read, and both read this one.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import orjson

from fewtok.runtime.errors import InputError
from fewtok.runtime.outputs import FolderKind
from fewtok.split import SplitRule
from fewtok.split.patterns import NAMED
from fewtok.tokenizer import transformers_files as hf
from fewtok.tokenizer.alphabet import to_byte_characters
from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.export import pattern
from fewtok.tokenizer.export.known_splits import Known, known

# What transformers reads beside our files, and lets change their template, roles or ids.
OVERRIDING_FILES = (
    hf.TEMPLATE,
    "additional_chat_templates/*.jinja",
    hf.PROCESSOR_TEMPLATE,
    hf.SPECIALS_MAP,
    hf.ADDED_TOKENS,
    hf.TEKKEN,
)

_BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": False}
_GPT2 = _BYTE_LEVEL | {"use_regex": True}
# The rules that `tokenizers` has built in.
_BUILT_IN: dict[str, dict[str, Any]] = {
    "gpt2:bytelevel": _GPT2,
    "smollm2": {"type": "Sequence", "pretokenizers": [{"type": "Digits", "individual_digits": True}, _GPT2]},
}
_NFC, _BYTES = {"type": "NFC"}, {"type": "ByteLevel"}
_ADDED = {**hf.NO_FLAGS, "special": True}
# Beside some models' config.json, AutoTokenizer takes that model's class, which rebuilds the tokenizer around
# its own pattern. Such a class has a callable `model`, and so refuses a setting of that name. The generic
# class has none, and keeps the setting through `save_pretrained`.
ONLY_GENERIC = {"model": "Load with PreTrainedTokenizerFast. A model's own class would give wrong ids."}
_NEVER_CHOSEN = -1e6
# In this order. Where fewtok refuses a character, Hugging Face reads N: its models cannot refuse.
_BASES = (("a", "A"), ("c", "C"), ("g", "G"), ("[tuU]", "T"), ("[^ACGTN]", "N"))


def _owned_files(folder: Path) -> list[str]:
    """A template's file is ours if the config repeats it."""
    found = hf.files_in(folder)
    with suppress(InputError):
        if hf.read_template(found, hf.TEMPLATE) == hf.read_object(found, hf.CONFIG).get("chat_template"):
            return [hf.CONFIG, hf.TEMPLATE]
    return [hf.CONFIG]


FOLDER = FolderKind(hf.TOKENIZER, _owned_files, OVERRIDING_FILES)


def files(tokenizer: TokenizerDefinition) -> dict[str, bytes]:
    """There are none for a market, whose input is not text."""
    if tokenizer.alphabet.name == "market":
        return {}
    template = tokenizer.specials.chat_template
    return {
        hf.TOKENIZER: orjson.dumps(_tokenizer_json(tokenizer), option=orjson.OPT_APPEND_NEWLINE),
        hf.CONFIG: orjson.dumps(_config(tokenizer), option=orjson.OPT_APPEND_NEWLINE | orjson.OPT_INDENT_2),
        **({} if template is None else {hf.TEMPLATE: template.encode()}),
    }


def own_class(tokenizer: TokenizerDefinition) -> Known:
    """The family whose class in `transformers` gives this tokenizer's ids; an empty one if there is none."""
    return Known() if tokenizer.merges is None or tokenizer.looks_up else known(tokenizer.split)


def patterns_for(split: SplitRule) -> list[str] | None:
    """What `patterns_of` finds in the file of a BPE with this rule."""
    return patterns_of({"pre_tokenizer": _bpe_pre_tokenizer(split)})


def normalizes(definition: dict[str, Any]) -> bool:
    """Whether a `tokenizer.json` has NFC as its only normalizer."""
    return definition.get("normalizer") in (_NFC, _in_sequence(_NFC))


def patterns_of(definition: dict[str, Any]) -> list[str] | None:
    """The patterns by which a byte-level `tokenizer.json` cuts, in turn; None if it does more than that.

    It may normalize to form C.
    """
    if definition.get("normalizer") not in (None, _in_sequence()) and not normalizes(definition):
        return None
    top = definition.get("pre_tokenizer")
    *cutting, last = (top.get("pretokenizers") if isinstance(top, dict) else None) or [top]
    patterns = []
    for stage in cutting:
        match stage:
            case {"type": "Digits", "individual_digits": True}:
                patterns.append(r"\p{N}")
            case {"pattern": {"Regex": str(found)}, "behavior": "Isolated", "invert": False}:
                patterns.append(found)
            case {
                "pattern": {"Regex": str(found)},
                "behavior": "Removed",
                "invert": True,
            }:  # keeps the matches
                patterns.append(found)
            case _:
                return None
    match last:
        case {"type": "ByteLevel", "add_prefix_space": False}:
            return [*patterns, NAMED["gpt2"].pattern] if last.get("use_regex", True) else patterns
    return None


def _tokenizer_json(tokenizer: TokenizerDefinition) -> dict[str, Any]:
    normalizer, pre_tokenizer = _normalizer_and_pre_tokenizer(tokenizer)
    return {
        "version": "1.0",
        "truncation": None,
        "padding": None,
        "added_tokens": [{"id": id, "content": text, **_ADDED} for text, id in tokenizer.special_ids.items()],
        "normalizer": normalizer,
        "pre_tokenizer": pre_tokenizer,
        "post_processor": None,
        "decoder": _BYTE_LEVEL if tokenizer.alphabet.is_bytes else {"type": "Fuse"},
        "model": _model(tokenizer),
    }


def _normalizer_and_pre_tokenizer(
    tokenizer: TokenizerDefinition,
) -> tuple[dict[str, Any] | None, dict[str, Any] | None]:
    if tokenizer.split is None:
        steps = [{"type": "Replace", "pattern": {"Regex": old}, "content": new} for old, new in _BASES]
        return _in_sequence(*steps), None
    split, normalizer = tokenizer.split, _NFC if tokenizer.split.normalizes else None
    with suppress(pattern.Untranslatable):
        if tokenizer.merges is None:
            # `tokenizers` 1.0 refuses a ByteLevel pre-tokenizer before a Unigram model. So the bytes are
            # mapped first, by the normalizer, and the pattern has to match them in that form.
            mapping = _in_sequence(_NFC, _BYTES) if normalizer else _BYTES
            return mapping, _split(pattern.translate(split, pattern.as_bytes))
        return normalizer, _bpe_pre_tokenizer(split)
    return None, _then_bytes(split.pattern)


def _bpe_pre_tokenizer(split: SplitRule) -> dict[str, Any]:
    return _BUILT_IN.get(split.name or "") or _then_bytes(pattern.for_bpe(split))


def _in_sequence(*normalizers: dict[str, Any]) -> dict[str, Any]:
    return {"type": "Sequence", "normalizers": [*normalizers]}


def _then_bytes(expression: str) -> dict[str, Any]:
    return {"type": "Sequence", "pretokenizers": [_split(expression), _BYTE_LEVEL]}


def _split(expression: str) -> dict[str, Any]:
    return {"type": "Split", "pattern": {"Regex": expression}, "behavior": "Isolated", "invert": False}


def _model(tokenizer: TokenizerDefinition) -> dict[str, Any]:
    spelled = to_byte_characters(tokenizer.alphabet.spell_rows(tokenizer.tokens))
    specials = {id: text for text, id in tokenizer.special_ids.items()} | tokenizer.retired
    # A special among the tokens must hold its place in the model, or the ids after it would move.
    inner = {id: text for id, text in specials.items() if id < len(spelled)}
    if tokenizer.merges is None:
        # With equal scores, the likeliest segmentation is the one with the fewest tokens.
        vocab = [(token, -1.0) for token in spelled]
        for id, text in inner.items():
            vocab[id] = (text, _NEVER_CHOSEN)
        return {"type": "Unigram", "unk_id": None, "byte_fallback": False, "vocab": vocab}
    return {
        "type": "BPE",
        "dropout": None,
        "unk_token": None,
        "continuing_subword_prefix": None,
        "end_of_word_suffix": None,
        "fuse_unk": False,
        "byte_fallback": False,
        "ignore_merges": tokenizer.looks_up,
        "vocab": {inner.get(id, token): id for id, token in enumerate(spelled)},
        "merges": [(spelled[left], spelled[right]) for left, right in tokenizer.merges.tolist() if left >= 0],
    }


def _config(tokenizer: TokenizerDefinition) -> dict[str, Any]:
    specials = tokenizer.specials
    config: dict[str, Any] = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **({} if own_class(tokenizer).tokenizer_class else ONLY_GENERIC),
        "clean_up_tokenization_spaces": False,
        "model_input_names": ["input_ids", "attention_mask"],
        **{f"{role}_token": text for role, text in specials.roles.items()},
        hf.DECODER: {str(id): {"content": text, **_ADDED} for text, id in tokenizer.special_ids.items()},
    }
    if others := [text for text in specials if text not in specials.roles.values()]:
        config["additional_special_tokens"] = others
    if specials.chat_template is not None:
        config["chat_template"] = specials.chat_template
    return config
