"""`--like`: the split rule, merge rules and special tokens of another model's tokenizer."""

import os
from dataclasses import replace
from typing import Any, NamedTuple

from fewtok.options import listing
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.messages import some_of
from fewtok.runtime.storage import StrPath
from fewtok.split import SplitRule
from fewtok.tokenizer import Specials
from fewtok.tokenizer import transformers_files as hf
from fewtok.tokenizer.backends import open_tokenizer
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer
from fewtok.tokenizer.export import huggingface
from fewtok.tokenizer.export.known_splits import KNOWN
from fewtok.tokenizer.specials import END_OF_TEXT, NANOCHAT_SPECIALS, ROLES
from fewtok.training.options import TrainOptions


class Family(NamedTuple):
    split: SplitRule | str
    looks_up: bool
    specials: Specials


_LLAMA3_ROLES = ("<|begin_of_text|>", "<|end_of_text|>", "<|finetune_right_pad_id|>")
_LLAMA3_CHAT = ("<|start_header_id|>", "<|end_header_id|>", "<|eom_id|>", "<|eot_id|>", "<|python_tag|>")

NAMED = {
    "llama3": Family("llama3", True, Specials(_LLAMA3_ROLES + _LLAMA3_CHAT, *_LLAMA3_ROLES)),
    "qwen2": Family(
        "qwen2", False, Specials.of([END_OF_TEXT, "<|im_start|>", "<|im_end|>"], pad=END_OF_TEXT)
    ),
    "gpt2": Family("gpt2:bytelevel", False, Specials.of(bos=END_OF_TEXT)),
    # nanochat parts documents by its BOS.
    "nanochat": Family("nanochat", True, Specials(NANOCHAT_SPECIALS, bos="<|bos|>", eos="<|bos|>")),
}


def following(options: TrainOptions) -> tuple[TrainOptions, Specials]:
    """The options that `--like` stands for, and the family's special tokens."""
    assert options.like is not None
    for name in "split", "digits", "phrases":
        if getattr(options, name):
            raise InputError(f"--like and --{name} both choose the split rule. Leave one of them out.")
    split, looks_up, specials = family_of(options.like)
    plain_merges = options.plain_merges or not looks_up
    return replace(options, split=split, portable=True, plain_merges=plain_merges), specials


def family_of(model: StrPath) -> Family:
    """A path that exists wins over a name."""
    if model in NAMED and not os.path.exists(model):  # noqa: PTH110
        return NAMED[str(model)]
    opened = open_tokenizer(model)
    if isinstance(opened, FewtokTokenizer) and opened.native.split and opened.native.merges is not None:
        return Family(opened.native.split, opened.native.looks_up, opened.native.specials)
    if not isinstance(opened, HuggingFaceTokenizer) or not (split := _split_of(opened.config)):
        raise InputError(
            f"--like cannot follow {opened.name}, which is not a byte-level BPE with one pattern. "
            f"Give such a model, or {listing(tuple(NAMED))}."
        )
    return Family(split, bool(opened.config["model"].get("ignore_merges")), _specials_of(opened))


def _split_of(definition: dict[str, Any]) -> SplitRule | None:
    """A rule that other runtimes know comes first, since its export is spelled as the family's is."""
    patterns, normalizes = huggingface.patterns_of(definition), huggingface.normalizes(definition)
    if not patterns or "merges" not in definition["model"]:
        return None
    for rule in map(SplitRule.of, KNOWN):
        if rule.normalizes == normalizes and huggingface.patterns_for(rule) == patterns:
            return rule
    return SplitRule.of(patterns[0]) if len(patterns) == 1 and not normalizes else None


def _specials_of(opened: HuggingFaceTokenizer) -> Specials:
    added = sorted(opened.config.get("added_tokens") or (), key=lambda token: token["id"])
    named = {key: token["content"] for key, token in hf.named_tokens(hf.read_settings(opened.files))}
    texts = [token["content"] for token in added if token["special"] or token["content"] in named.values()]
    if others := [token["content"] for token in added if token["content"] not in texts]:
        warn(f"{opened.name} also adds {some_of(others)}, not as special tokens. Give --special to keep one.")
    roles: dict[str, Any] = {role: named.get(f"{role}_token") for role in ROLES}
    return Specials.of(texts, **roles, chat_template=hf.read_chat_template(opened.files))
