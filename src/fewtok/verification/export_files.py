"""Checking that Hugging Face's files in a folder give the ids of the tokenizer that was certified.

They are compared with what fewtok writes and never run, so the answer holds for every text.
"""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import orjson

from fewtok.runtime.arrays import Ragged
from fewtok.runtime.errors import CheckFailed, InputError, warn
from fewtok.runtime.json_files import read_json
from fewtok.runtime.messages import shown
from fewtok.split import SplitRule
from fewtok.split.patterns import RULES
from fewtok.tokenizer import Specials, Tokenizer
from fewtok.tokenizer import transformers_files as hf
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer, merge_pairs
from fewtok.tokenizer.export import huggingface
from fewtok.tokenizer.specials import ROLES

_WRITE_AGAIN = "Write the files again with `fewtok export`, and copy them here."
_REMOVE = "Remove it."

_GENERIC_CLASSES = ("PreTrainedTokenizerFast", "TokenizersBackend")
# Unless it is false or empty, each changes the ids or the decoded text in some version of transformers.
_MUST_BE_OFF = (
    "add_bos_token", "add_eos_token", "add_prefix_space", "chat_control_tokens",
    "clean_up_tokenization_spaces", "fast_tokenizer_files", "fix_mistral_regex", "from_slow", "gguf_file",
    "post_processor", "sanitize_control_tokens", "split_special_tokens", "tokenizer_object",
    "tokenizer_padding", "tokenizer_truncation", "_json_padding", "_json_truncation",
)  # fmt: skip
# What transformers falls back on without a tokenizer.json.
_VOCABULARIES = ("tokenizer.model", "tiktoken.model", "spiece.model", "vocab.json", "vocab.txt", hf.TEKKEN)
# Beside these, AutoTokenizer takes the model's own class whatever the tokenizer's config says.
OVERRULING_TYPES = frozenset(
    {"hyperclovax_vision_v2", "qwen2", "qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp", "siglip2"}
)
# So it does for any type with a class of its own, if the config's `model_name` is one of these.
OVERRULING_NAMES = OVERRULING_TYPES | {
    "arctic", "chatlm", "cohere_asr", "ernie4_5", "ernie4_5_moe", "fuyu", "h2ovl_chat",
    "hyperclovax", "hyperclovax_vlm", "internlm2", "internlm3", "iquestcoder", "jamba", "llava",
    "llava_next", "minicpm3", "minicpmv", "minimax_m2", "modernbert", "modernbert-decoder", "molmo", "molmo2",
    "nemotron", "nvfp4", "opencua", "openvla", "paddleocr_vl", "phi3", "phi3_v", "phimoe", "smolvlm",
    "step3_vl", "vipllava",
}  # fmt: skip


def check_export(tokenizer: Tokenizer, files: hf.Files) -> None:
    """A folder with none of those files passes, since nothing there can give other ids."""
    written = huggingface.files(tokenizer)
    if not (found := next(filter(files, (hf.TOKENIZER, hf.CONFIG, *_VOCABULARIES)), None)):
        return
    if not written:
        raise CheckFailed(f"{found} is another tokenizer's, since that of a market has no export. {_REMOVE}")
    for name in hf.TOKENIZER, hf.CONFIG:
        if not (path := files(name)):
            raise CheckFailed(f"{name} is missing, and transformers would load {found} alone. {_WRITE_AGAIN}")
        with path.open("rb") as file:
            if json.detect_encoding(file.read(4)) != "utf-8":
                warn(f"transformers refuses {name} until it is saved as UTF-8 without a byte-order mark.")
    _check_definition(tokenizer, files, orjson.loads(written[hf.TOKENIZER]))
    config = hf.read_object(files, hf.CONFIG)
    _check_settings(tokenizer, files, config)
    _check_templates(tokenizer, files, config)
    _check_model(tokenizer, files)


def rebuilt(export: HuggingFaceTokenizer, tokens: Ragged, split: str) -> Tokenizer:
    """The tokenizer behind an export whose folder is not at hand. Its specials are taken at their word."""
    model, settings = export.config["model"], hf.read_settings(export.files)
    named = {key: token["content"] for key, token in hf.named_tokens(settings)}
    try:
        pairs = merge_pairs(model) if "merges" in model else ()
        vocab, merges = model["vocab"], np.full((len(tokens), 2), -1)
        for left, right in pairs:
            merges[vocab[left + right]] = vocab[left], vocab[right]
        merges = merges[tokens.lengths > 1]
        specials = Specials(
            tuple(export.vocabulary.specials),
            **{role: named.get(f"{role}_token") for role in ROLES},
            chat_template=hf.read_chat_template(export.files),
        )
        rule = split if split in RULES else SplitRule(None, split, {})  # it may since have got a name
        return Tokenizer(rule, tokens, merges=merges if "merges" in model else None, specials=specials)
    except InputError as error:
        raise CheckFailed(f"It is not as fewtok wrote it. {error}") from None


def _check_definition(tokenizer: Tokenizer, files: hf.Files, written: dict[str, Any]) -> None:
    path = files(hf.TOKENIZER)
    assert path
    try:
        found, expected = _canonical(read_json(path, _WRITE_AGAIN, orjson.loads)), _canonical(written)
    except (AttributeError, KeyError, TypeError, RecursionError):
        raise CheckFailed(f"{hf.TOKENIZER} is damaged. {_WRITE_AGAIN}") from None
    if any(found["model"].get(part) != expected["model"].get(part) for part in ("type", "vocab", "merges")):
        raise CheckFailed(f"{hf.TOKENIZER} is damaged, or holds another vocabulary. {_WRITE_AGAIN}")
    for key in expected | found:
        if found.get(key) != expected.get(key):
            is_custom = key == "pre_tokenizer" and tokenizer.split and not tokenizer.split.name
            cause = " An upgrade of `regex` can change the classes of a custom pattern." * bool(is_custom)
            raise CheckFailed(
                f"{hf.TOKENIZER} has another {shown(key)} than fewtok writes.{cause} {_WRITE_AGAIN}"
            )


def _canonical(definition: Any) -> dict[str, Any]:
    """Without the differences that a library makes when it saves the file again."""
    model = {key: value for key, value in definition["model"].items() if _is_set(value)}
    model["dropout"] = model.get("dropout") or None
    if "merges" in model:
        model["merges"] = [each.split(" ") if isinstance(each, str) else each for each in model["merges"]]
    canonical = definition | {"model": model, "pre_tokenizer": _cutting(definition.get("pre_tokenizer"))}
    if _adds_no_ids(definition.get("post_processor")):
        canonical["post_processor"] = None
    if (definition.get("decoder") or {}).get("type") == "ByteLevel":  # as a decoder it reads no option
        canonical["decoder"] = "ByteLevel"
    return canonical


def _is_set(value: Any) -> bool:
    return value is not None and value is not False and value != ""


def _cutting(stage: Any) -> Any:
    if stage and stage["type"] == "Sequence":
        return [*map(_cutting, stage["pretokenizers"])]
    return stage and stage | {"trim_offsets": None}


def _adds_no_ids(processor: Any) -> bool:
    if processor is None or processor["type"] == "ByteLevel":  # which only trims offsets
        return True
    if processor["type"] == "Sequence":
        return all(map(_adds_no_ids, processor["processors"]))
    return processor["type"] == "TemplateProcessing" and all(
        [part.get("Sequence", {}).get("id") for part in processor[kind]] == texts
        for kind, texts in (("single", ["A"]), ("pair", ["A", "B"]))
    )


def _check_settings(tokenizer: Tokenizer, files: hf.Files, config: dict[str, Any]) -> None:
    for fault in _setting_faults(tokenizer, config):
        raise CheckFailed(f"{hf.CONFIG} {fault}. {_WRITE_AGAIN}")
    is_decisive = hf.DECODER in config
    for fault in _numbering_faults(tokenizer, hf.numbered_tokens(files, config) if is_decisive else {}):
        raise CheckFailed(f"{hf.CONFIG} {fault}. {_WRITE_AGAIN}")
    rest = {key: value for key, value in config.items() if key != hf.DECODER}
    merged = rest | hf.read_object(files, hf.SPECIALS_MAP)
    for name, faults in (
        (hf.SPECIALS_MAP, _setting_faults(tokenizer, merged)),
        (hf.ADDED_TOKENS, _numbering_faults(tokenizer, hf.numbered_tokens(files, rest))),
    ):
        if (first := next(faults, None)) and not is_decisive:
            raise CheckFailed(f"{name} {first}. {_REMOVE}")
        if first:
            warn(f"{name} {first}. It is ignored only until `save_pretrained` writes here. {_REMOVE}")


def _setting_faults(tokenizer: Tokenizer, settings: Mapping[str, Any]) -> Iterator[str]:
    own = huggingface.own_class(tokenizer).tokenizer_class
    if settings.get("tokenizer_class") not in (*_GENERIC_CLASSES, *([own, f"{own}Fast"] if own else [])):
        yield f'has another "tokenizer_class" than {_GENERIC_CLASSES[0]}'
    remote_code = settings.get("auto_map", {})
    if not isinstance(remote_code, dict) or remote_code.get("AutoTokenizer") is not None:
        yield 'names code to run in "auto_map"'
    yield from (f'sets "{key}"' for key in _MUST_BE_OFF if settings.get(key))
    named = {}
    for key, token in hf.named_tokens(settings):
        named[key] = token["content"]
        if token["content"] not in tokenizer.special_ids or any(map(token.get, hf.NO_FLAGS)):
            yield f"adds or alters the token {shown(token['content'])} in {shown(key)}"
    roles, template = tokenizer.specials.roles, tokenizer.specials.chat_template or ""
    ours = {f"{role}_token": roles[role] for role in ROLES if role in roles}
    # A vacant role may go to a special token, as the end token often pads, unless the template writes it.
    for key in ours | named:
        if named.get(key) != ours.get(key) and (key in ours or key in re.findall(r"\w+", template)):
            yield f"has another {shown(key)} than the tokenizer"
    yield from _template_faults(tokenizer, hf.templates_in(settings))


def _numbering_faults(tokenizer: Tokenizer, tokens: Mapping[int, hf.Token]) -> Iterator[str]:
    for id, token in tokens.items():
        text = token["content"]
        if tokenizer.special_ids.get(text) != id or any(map(token.get, hf.NO_FLAGS)) or not token["special"]:
            yield f"adds or alters the token {shown(text)}"


def _check_templates(tokenizer: Tokenizer, files: hf.Files, config: Mapping[str, Any]) -> None:
    """Every copy must agree, since programs differ in which they prefer."""
    found = {name: hf.read_template(files, name) for name in (hf.TEMPLATE, *hf.NAMED_TEMPLATES.values())}
    copies = {name: {"default": template} for name, template in found.items() if template is not None}
    copies[hf.PROCESSOR_TEMPLATE] = hf.templates_in(hf.read_object(files, hf.PROCESSOR_TEMPLATE))
    for name, templates in copies.items():
        for fault in _template_faults(tokenizer, templates):
            raise CheckFailed(f"{name} {fault}. Remove it, or make it the `chat_template` in fewtok.json.")
    if tokenizer.specials.chat_template and not hf.read_chat_template(files):
        raise CheckFailed(f"{hf.TEMPLATE} is missing. {_WRITE_AGAIN}")


def _template_faults(tokenizer: Tokenizer, templates: Mapping[str, Any]) -> Iterator[str]:
    ours = _as_jinja_reads(tokenizer.specials.chat_template)
    if any(_as_jinja_reads(templates[name]) != ours for name in hf.NAMED_TEMPLATES if name in templates):
        yield "holds a chat template that is not the tokenizer's"


def _as_jinja_reads(template: Any) -> Any:
    return re.sub(r"\r\n?", "\n", template).removesuffix("\n") if isinstance(template, str) else template


def _check_model(tokenizer: Tokenizer, files: hf.Files) -> None:
    if files(hf.TEKKEN):
        raise CheckFailed(f"{hf.TEKKEN} takes the place of {hf.TOKENIZER} for Mistral's models. {_REMOVE}")
    model = hf.read_object(files, hf.MODEL_CONFIG)
    for key, names in ("model_type", OVERRULING_TYPES), ("model_name", OVERRULING_NAMES):
        if str(model.get(key)) in names - {*huggingface.own_class(tokenizer).model_types}:
            raise CheckFailed(
                f'{hf.MODEL_CONFIG} has the "{key}" {model[key]}, beside which AutoTokenizer takes that '
                "model's own class, and that cannot run this tokenizer. Keep the tokenizer in its own folder."
            )
