"""fewtok, Hugging Face, tiktoken and SentencePiece tokenizers behind one interface, `AnyTokenizer`."""

from fewtok.tokenizer.backends.auto import (
    TokenizerSpec,
    TokenizerSpecs,
    open_each,
    open_tokenizer,
    open_tokenizers,
)
from fewtok.tokenizer.backends.base import AnyTokenizer, Kind, Vocabulary, common_alphabet, is_failure

__all__ = [
    "AnyTokenizer",
    "Kind",
    "TokenizerSpec",
    "TokenizerSpecs",
    "Vocabulary",
    "common_alphabet",
    "is_failure",
    "open_each",
    "open_tokenizer",
    "open_tokenizers",
]
