"""Which other programs run a tokenizer. Only what has been tried is listed."""

from typing import Any, NamedTuple

from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.export import pattern

_HUGGING_FACE = ("transformers", "tokenizers 0.23", "tokenizers 1.0")


class Runtime(NamedTuple):
    """`works` is true if the program gives our ids, false if not, and None if it depends on the pattern."""

    name: str
    works: bool | None
    note: str = ""


def runtimes_json(tokenizer: TokenizerDefinition) -> list[dict[str, Any]]:
    """The key `runtimes` of a command's result."""
    return [runtime._asdict() for runtime in runtimes(tokenizer)]


def runtimes(tokenizer: TokenizerDefinition) -> list[Runtime]:
    if tokenizer.alphabet.name == "market":
        return []
    if tokenizer.split is None:
        return [Runtime(name, True) for name in _HUGGING_FACE]
    fewest = tokenizer.merges is None
    obstacle = None if tokenizer.split.name else pattern.obstacle(tokenizer.split)
    works = None if obstacle else True
    doubt = f"the split pattern is passed on as written, since it holds {obstacle}" if obstacle else ""
    found = [Runtime(name, works, doubt) for name in _HUGGING_FACE]
    if not fewest:
        if obstacle:
            return [*found, Runtime("tiktoken", False, f"no export: the split pattern holds {obstacle}")]
        found.append(Runtime("tiktoken", True, "after `fewtok export --format tiktoken`"))
        refusal = Runtime("gigatoken", False, "refuses a split pattern that it does not know by its spelling")
        return [*found, refusal] if tokenizer.split.name else found
    if obstacle:
        found[-1] = Runtime("tokenizers 1.0", False, f"refuses the file: {doubt}")
    return [
        *found,
        Runtime("tiktoken", False, "merges by rank, which gives far more tokens"),
        Runtime("gigatoken", False, "refuses the file"),
        Runtime("fastokens", False, "refuses the file"),
        Runtime("tokie", False, "loads the file but gives wrong ids"),
        Runtime("llama.cpp", False, "its source has no such tokenizer"),
    ]
