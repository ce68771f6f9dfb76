"""Which other programs run a tokenizer. Only what has been tried is listed."""

from typing import Any, NamedTuple

from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.export import pattern
from fewtok.tokenizer.export.known_splits import known

_HUGGING_FACE = ("transformers", "tokenizers 0.23", "tokenizers 1.0")
_FEWEST = "it merges by rank, and this one takes the fewest tokens; train with --portable or --method bpe"
_UNKNOWN_SPLIT = "it does not know this split rule; train with --split llama3"
_OTHER_MERGES = "it would also join tokens that these merges leave apart; train with --portable"


class Runtime(NamedTuple):
    """`works` is true if the program gives our ids, false if not, and None if it depends on the pattern."""

    name: str
    works: bool | None
    note: str = ""


def runtimes_json(found: list[Runtime]) -> list[dict[str, Any]]:
    """The key `runtimes` of a command's result."""
    return [runtime._asdict() for runtime in found]


def runtimes(tokenizer: TokenizerDefinition) -> list[Runtime]:
    if tokenizer.alphabet.name == "market":
        return []
    if tokenizer.split is None:
        return [Runtime(name, True) for name in _HUGGING_FACE]
    obstacle = None if tokenizer.split.name else pattern.obstacle(tokenizer.split)
    doubt = f"the split pattern is passed on as written, since it holds {obstacle}" if obstacle else ""
    found = [Runtime(name, None if obstacle else True, doubt) for name in _HUGGING_FACE]
    if obstacle and tokenizer.merges is None:
        found[-1] = Runtime("tokenizers 1.0", False, f"refuses the file: {doubt}")
    only_nfc = ", for text in normal form C" if tokenizer.split.normalizes else ""
    for name, reason, note in (
        ("tiktoken", tiktoken_obstacle(tokenizer), f"after `fewtok export --format tiktoken`{only_nfc}"),
        ("gigatoken", _gigatoken_obstacle(tokenizer), ""),
        ("llama.cpp", llama_cpp_obstacle(tokenizer), f"after `fewtok export --format gguf`{only_nfc}"),
    ):
        found.append(Runtime(name, not reason, reason or note))
    if tokenizer.merges is None:
        found.append(Runtime("fastokens", False, "refuses the file"))
        found.append(Runtime("tokie", False, "loads the file but gives wrong ids"))
    return found


def tiktoken_obstacle(tokenizer: TokenizerDefinition) -> str | None:
    """Why tiktoken would give other ids, and the remedy; None if it gives ours."""
    if tokenizer.split is None:
        return "it cannot fold lower case and IUPAC codes into bases; export to huggingface"
    if tokenizer.merges is None:
        return _FEWEST
    if obstacle := None if tokenizer.split.name else pattern.obstacle(tokenizer.split):
        return f"it might drop text, since the split pattern holds {obstacle}; train with one that does not"
    from fewtok.tokenizer.encoder import follows_ranks  # loads Numba

    return None if follows_ranks(tokenizer.tokens, tokenizer.merges) else _OTHER_MERGES


def llama_cpp_obstacle(tokenizer: TokenizerDefinition) -> str | None:
    names = known(tokenizer.split)
    if tokenizer.merges is None:
        return _FEWEST
    if not names.llama_cpp:
        return _UNKNOWN_SPLIT
    if tokenizer.looks_up and not names.llama_cpp_with_lookup:
        return "it has no whole-piece look-up under this split rule; train with --plain-merges"
    return None


def _gigatoken_obstacle(tokenizer: TokenizerDefinition) -> str | None:
    if tokenizer.merges is None:
        return _FEWEST
    return None if known(tokenizer.split).gigatoken else _UNKNOWN_SPLIT
