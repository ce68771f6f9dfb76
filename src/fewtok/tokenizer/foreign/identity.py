"""What tells one tokenizer from another in a manifest."""

import hashlib
import os
from pathlib import Path
from typing import Any

from fewtok.runtime.credentials import unsigned
from fewtok.runtime.urls import url_of
from fewtok.tokenizer.foreign.base import AnyTokenizer, Vocabulary


def identity(tokenizer: AnyTokenizer) -> dict[str, Any]:
    """`vocabulary_sha256` covers what each id means, and `sha256` all that decides the ids."""
    name = tokenizer.name
    if url_of(name):
        name = Path(name).name
    elif os.path.isabs(name) or os.path.exists(name):  # noqa: PTH110, PTH117 (Path's raise on odd names)
        name = Path(os.path.abspath(name)).name  # noqa: PTH100 (a link keeps its own name)
    meaning = vocabulary_digest(tokenizer.vocabulary)
    return {
        "name": unsigned(name).encode(errors="replace").decode(),
        "vocabulary_sha256": meaning,
        "sha256": hashlib.sha256(meaning.encode() + tokenizer.rules()).hexdigest(),
    }


def vocabulary_digest(vocabulary: Vocabulary) -> str:
    digest = hashlib.sha256(vocabulary.tokens.offsets.astype("<i8").tobytes())
    digest.update(vocabulary.tokens.values.tobytes())
    return digest.hexdigest()
