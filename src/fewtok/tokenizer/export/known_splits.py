"""The split rules that other runtimes know. They take no pattern of the user's, but pick a built-in one."""

from typing import NamedTuple

from fewtok.split import SplitRule


class Known(NamedTuple):
    llama_cpp: str | None = None  # `tokenizer.ggml.pre`, which stands for the pattern and for plain merges
    llama_cpp_with_lookup: str | None = None
    # Whether a BPE's `tokenizer.json` spells the rule as its family does, and so leaves the Unicode tables to
    # the reader. Only then does gigatoken know it.
    is_spelled: bool = False
    gigatoken: bool = False
    # The class of `transformers` that has the rule built in, and the models for which AutoTokenizer insists
    # on that class. Such a class drops the whole-piece look-up.
    tokenizer_class: str | None = None
    model_types: tuple[str, ...] = ()


_QWEN35_TYPES = ("qwen3_5", "qwen3_5_moe", "qwen3_5_moe_text", "qwen4_exp")

KNOWN = {
    "llama3": Known("dbrx", "llama-bpe", True, True),
    "llama3:digits=1": Known("qwen2", None, True, True),
    "qwen2": Known("qwen2", None, True, True, "Qwen2Tokenizer", ("qwen2",)),
    "qwen35": Known("qwen35", None, True, True, "Qwen3_5Tokenizer", _QWEN35_TYPES),
    "gpt2:bytelevel": Known("gpt-2", None, True, True, "GPT2Tokenizer", ("hyperclovax_vision_v2",)),
    "smollm2": Known("smollm", None, True),
    "superbpe": Known("superbpe", None, True),
    # These cut as one of the above does.
    "gpt2": Known("gpt-2"),
    "nanochat:digits=3": Known("dbrx", "llama-bpe"),
    "nanochat:digits=1": Known("qwen2"),
    "words:digits=1": Known("qwen35"),
}


def known(split: SplitRule | None) -> Known:
    return KNOWN.get((split and split.name) or "", Known())
