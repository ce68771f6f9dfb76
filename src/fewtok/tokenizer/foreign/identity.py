"""What tells one tokenizer from another in a manifest."""

import hashlib
import os
from pathlib import Path
from typing import Any

from fewtok.runtime.credentials import unsigned
from fewtok.runtime.urls import url_of
from fewtok.tokenizer.folder import DESCRIPTION
from fewtok.tokenizer.foreign.base import AnyTokenizer, Vocabulary
from fewtok.tokenizer.foreign.locate import could_be_hub_name
from fewtok.tokenizer.foreign.tiktoken import is_encoding_name
from fewtok.tokenizer.transformers_files import TOKENIZER


def identity(tokenizer: AnyTokenizer) -> dict[str, Any]:
    """`vocabulary_sha256` covers what each id means, and `sha256` all that decides the ids."""
    meaning = vocabulary_digest(tokenizer.vocabulary)
    return {
        "name": public_name(tokenizer),
        "vocabulary_sha256": meaning,
        "sha256": hashlib.sha256(meaning.encode() + tokenizer.rules()).hexdigest(),
    }


def pretrained_name(spec: object) -> str | None:
    """What `AutoTokenizer.from_pretrained` loads this tokenizer by from any folder, if anything."""
    if not isinstance(spec, str | os.PathLike):
        return None
    name = os.fspath(spec)
    if os.path.exists(place := os.path.abspath(os.path.expanduser(name))):  # noqa: PTH100, PTH110, PTH111
        path = Path(place)
        folder = path.parent if path.name in (TOKENIZER, DESCRIPTION) else path
        return str(folder) if (folder / TOKENIZER).is_file() else None
    if name == "gpt2":
        return "openai-community/gpt2"
    on_hub = name.startswith("hf:") or (could_be_hub_name(name) and not is_encoding_name(name))
    return name.removeprefix("hf:") if on_hub and "@" not in name else None  # it would take another revision


def public_name(tokenizer: AnyTokenizer) -> str:
    """Its name on the Hub, or the last part of its path or URL."""
    name = tokenizer.name
    file = name.partition("#")[0]  # a tiktoken file may have its split rule after this
    if url_of(file) or name.startswith(("/", "~")) or any(map(os.path.exists, (name, file))):
        name = Path(os.path.abspath(name)).name  # noqa: PTH100 (a link keeps its own name)
    return unsigned(name).encode(errors="replace").decode()


def vocabulary_digest(vocabulary: Vocabulary) -> str:
    digest = hashlib.sha256(vocabulary.tokens.offsets.astype("<i8").tobytes())
    digest.update(vocabulary.tokens.values.tobytes())
    return digest.hexdigest()
