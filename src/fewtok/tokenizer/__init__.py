"""A tokenizer: encoding, decoding, its folder, and its export to other runtimes."""

from typing import TYPE_CHECKING

from fewtok.runtime.imports import lazy_exports

if TYPE_CHECKING:
    from fewtok.tokenizer.alphabet import Alphabet
    from fewtok.tokenizer.batch import Batch
    from fewtok.tokenizer.folder import check_output
    from fewtok.tokenizer.specials import Specials
    from fewtok.tokenizer.tokenizer import Tokenizer, load
else:
    __getattr__ = lazy_exports(
        __name__,
        {
            "Alphabet": "alphabet",
            "Batch": "batch",
            "check_output": "folder",
            "Specials": "specials",
            "Tokenizer": "tokenizer",
            "load": "tokenizer",
        },
    )

__all__ = ["Alphabet", "Batch", "Specials", "Tokenizer", "check_output", "load"]
