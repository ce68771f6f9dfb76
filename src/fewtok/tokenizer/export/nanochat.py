"""nanochat's tokenizer folder: a pickled `tiktoken.Encoding`, and the bytes behind each id as a tensor."""

import io
import pickle

import numpy as np

from fewtok.runtime.errors import warn
from fewtok.runtime.imports import require
from fewtok.runtime.outputs import FolderKind
from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.export import tiktoken
from fewtok.tokenizer.specials import NANOCHAT_SPECIALS

ENCODING, TOKEN_BYTES = "tokenizer.pkl", "token_bytes.pt"
FOLDER = FolderKind(ENCODING, lambda folder: [TOKEN_BYTES])


def files(tokenizer: TokenizerDefinition) -> dict[str, bytes]:
    """nanochat sizes its model by this file, so the special tokens that it needs can follow the last id."""
    library = require("tiktoken", extra="export", purpose="nanochat's tokenizer")
    torch = require("torch", extra="lm", purpose="nanochat's tokenizer")
    arguments = tiktoken.arguments(tokenizer)
    missing = [text for text in NANOCHAT_SPECIALS if text not in tokenizer.special_ids]
    size = arguments["explicit_n_vocab"] = tokenizer.vocab_size + len(missing)
    arguments["special_tokens"] |= zip(missing, range(tokenizer.vocab_size, size), strict=True)
    if missing:
        warn(
            f"nanochat needs {len(missing)} more special tokens, so its copy has {size:,} ids. "
            "To have them within --vocab-size, train with --like nanochat."
        )
    encoding = library.Encoding(mergeable_ranks=tiktoken.ranks(tokenizer), **arguments)
    lengths = io.BytesIO()
    torch.save(torch.from_numpy(np.pad(tokenizer.token_lengths, (0, len(missing))).astype(np.int32)), lengths)
    return {ENCODING: pickle.dumps(encoding, protocol=4), TOKEN_BYTES: lengths.getvalue()}
