"""Open any tokenizer by its path, URL or name, as `AutoTokenizer` does, and identify it in manifests."""

import hashlib
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import cache, partial
from pathlib import Path
from typing import Any, Protocol, TypeVar

from fewtok.runtime import progress
from fewtok.runtime.errors import DamagedFile, InputError, MissingExtra
from fewtok.runtime.json_files import as_utf8, read_bytes
from fewtok.runtime.messages import reason_of, unsigned
from fewtok.runtime.storage import StrPath, path_or_url, url_of
from fewtok.tokenizer import Tokenizer, load
from fewtok.tokenizer.backends import hub
from fewtok.tokenizer.backends.base import AnyTokenizer, Vocabulary, Wrapper, is_failure
from fewtok.tokenizer.backends.huggingface import HuggingFaceTokenizer
from fewtok.tokenizer.backends.native import FewtokTokenizer, check_nothing_added
from fewtok.tokenizer.backends.sentencepiece import SentencePieceTokenizer
from fewtok.tokenizer.backends.tiktoken import NoSplitRule, TiktokenTokenizer, is_encoding_name
from fewtok.tokenizer.folder import DEFINITION, fetch
from fewtok.tokenizer.transformers_files import TOKENIZER, Files, files_in, no_files

TokenizerSpec = StrPath | Tokenizer | AnyTokenizer
TokenizerSpecs = TokenizerSpec | Iterable[TokenizerSpec] | Mapping[str, TokenizerSpec]


class _Named(Protocol):
    @property
    def name(self) -> str: ...


_Opened = TypeVar("_Opened", bound=_Named)

_RANK_LINE = re.compile(rb"\s*[A-Za-z0-9+/]+=*[ \t]+\d+\s")


def open_tokenizer(spec: TokenizerSpec) -> AnyTokenizer:
    """Open a fewtok folder, a Hugging Face name, folder or `tokenizer.json`, a SentencePiece model, or a
    tiktoken name or file (`FILE#RULE` gives its split rule). A path that exists wins over a name.
    """
    if isinstance(spec, AnyTokenizer):
        return spec
    if isinstance(spec, Wrapper):
        return spec.backend
    if isinstance(spec, Tokenizer):
        return FewtokTokenizer("fewtok", spec)
    name = os.fspath(spec)
    if path := _existing(name):
        return _open_path(name, path)
    file, _, split = name.partition("#")
    if url := url_of(file):
        return _open_path(path_or_url(name), fetch(url), split or None, url)
    if split and (path := _existing(file)):
        return _open_path(name, path, split)
    if not isinstance(spec, str):
        raise hub.no_such_path(name)
    if name == "gpt2":  # tiktoken knows the name too, and gives the same ids
        return _open_on_hub(name, "openai-community/gpt2")
    if name.startswith("tiktoken:") or is_encoding_name(name):
        with _reporting_errors(
            name, "Check the name and the connection, or give the path of its .tiktoken file."
        ):
            return TiktokenTokenizer.named(name, name.removeprefix("tiktoken:"))
    if file.startswith("hf:") or hub.could_be_hub_name(file):
        return _open_on_hub(name, file.removeprefix("hf:"), split or None)
    raise hub.no_such_path(name)


def open_tokenizers(specs: TokenizerSpecs) -> dict[str, AnyTokenizer]:
    """Open one tokenizer, a list of them, or a mapping that names them."""
    return open_each(specs, open_tokenizer)


def open_each(specs: TokenizerSpecs, opener: Callable[[TokenizerSpec], _Opened]) -> dict[str, _Opened]:
    """Open each, by name. Objects that share a name are numbered; a path or name given twice is an error."""
    named: list[tuple[str | None, TokenizerSpec]]
    if isinstance(specs, Mapping):
        named = list(specs.items())
    else:
        named = (
            [(None, specs)]
            if isinstance(specs, str) or not isinstance(specs, Iterable)
            else [(None, spec) for spec in specs]
        )
    if not named:
        raise InputError("There is no tokenizer. Name one or more with -t (tokenizers= in Python).")
    opened: dict[str, _Opened] = {}
    with progress.task("Opening tokenizers", len(named)) as task:
        for given, spec in named:
            each = opener(spec)
            name, copies = given or each.name, 1
            if name in opened and isinstance(spec, str | os.PathLike):
                raise InputError(f"{name} is given twice. Give it once (in Python, name each in a dict).")
            while name in opened:
                copies += 1
                name = f"{each.name} ({copies})"
            opened[name] = each
            task.update(len(opened), f"{len(opened)} of {len(named)}")
    return opened


def _existing(text: str) -> Path | None:
    path = os.path.expanduser(text)  # noqa: PTH111 (Path's methods raise on odd names)
    return Path(path) if os.path.exists(path) else None  # noqa: PTH110


def _open_on_hub(name: str, repository: str, split: str | None = None) -> AnyTokenizer:
    file, files = hub.file_on_hub(repository), cache(partial(hub.hub_file, repository))
    tokenizer = _with_files(_open_file(name, file, split, files), files)
    tokenizer.repository = repository
    return tokenizer


def _open_path(name: str, path: Path, split: str | None = None, url: str | None = None) -> AnyTokenizer:
    """`url` is what `path` is a copy of."""
    files = files_in(url or path) if path.is_dir() else files_in(path.parent)
    if split is None and _is_ours(path):
        own = load(path)
        check_nothing_added(name, own, files if path.is_dir() else no_files)
        return _with_files(FewtokTokenizer(name, own), files)
    if path.is_dir():
        return _with_files(_open_file(name, hub.file_in_folder(path), split, files), files)
    return _with_files(_open_file(name, path, split, no_files), files)


def _is_ours(path: Path) -> bool:
    """A folder with a `fewtok.json`, or that file under any name."""
    if path.name == DEFINITION or not path.is_file():
        return path.name == DEFINITION or (path / DEFINITION).is_file()
    with suppress(OSError), path.open("rb") as file:
        return bool(re.search(rb'"format"\s*:\s*"fewtok-tokenizer"', file.read(100)))
    return False


def _with_files(tokenizer: AnyTokenizer, files: Files) -> AnyTokenizer:
    tokenizer.files = files
    return tokenizer


def _open_file(name: str, file: Path, split: str | None, files: Files) -> AnyTokenizer:
    """`files` may add tokens. A file that is named itself is taken alone, as `AutoTokenizer` takes it."""
    remedy = "Give a tokenizer.json, a SentencePiece model or a tiktoken file, whole and unchanged."
    content = read_bytes(file)
    with _reporting_errors(str(file), remedy):
        content = as_utf8(content)
        if _RANK_LINE.match(content):
            return TiktokenTokenizer.of_file(name, file, content, split)
        if split:
            raise InputError("only a tiktoken file takes #RULE")
        if re.match(rb'\s*\{\s*"', content):
            return HuggingFaceTokenizer(name, content.decode(), files)
        if content.startswith(b"\n"):  # a protocol buffer that opens with field 1, the pieces
            return SentencePieceTokenizer(name, content, files)
        raise InputError("it is in none of the known formats")


@contextmanager
def _reporting_errors(source: str, remedy: str) -> Iterator[None]:
    """Turn whatever a library raises on a bad file into an error that names the file."""
    try:
        yield
    except BaseException as error:
        is_bad_file = is_failure(error) or isinstance(error, MemoryError)
        if isinstance(error, MissingExtra | DamagedFile | NoSplitRule | hub.HubError) or not is_bad_file:
            raise
        reason = reason_of(error)
        raise InputError(f"Cannot open {source} as a tokenizer: {reason}. {remedy}") from error


def identity(tokenizer: AnyTokenizer) -> dict[str, Any]:
    """A tokenizer's manifest entry. `vocabulary_sha256` hashes its tokens, and `sha256` its rules too."""
    meaning = vocabulary_digest(tokenizer.vocabulary)
    return {
        "name": public_name(tokenizer),
        "vocabulary_sha256": meaning,
        "sha256": hashlib.sha256(meaning.encode() + tokenizer.rules()).hexdigest(),
    }


def pretrained_name(spec: object) -> str | None:
    """The absolute path or Hub name that `AutoTokenizer.from_pretrained` takes for it, if any."""
    if not isinstance(spec, str | os.PathLike):
        return None
    name = os.fspath(spec)
    if os.path.exists(place := os.path.abspath(os.path.expanduser(name))):  # noqa: PTH100, PTH110, PTH111
        path = Path(place)
        folder = path.parent if path.name in (TOKENIZER, DEFINITION) else path
        return str(folder) if (folder / TOKENIZER).is_file() else None
    if name == "gpt2":
        return "openai-community/gpt2"
    on_hub = name.startswith("hf:") or (hub.could_be_hub_name(name) and not is_encoding_name(name))
    return name.removeprefix("hf:") if on_hub and "@" not in name else None  # it would take another revision


def public_name(tokenizer: AnyTokenizer) -> str:
    """A name that is safe to publish: the Hub name, or the last part of its path or URL."""
    name = tokenizer.name
    file = name.partition("#")[0]  # a tiktoken file may have its split rule after this
    if url_of(file) or name.startswith(("/", "~")) or any(map(os.path.exists, (name, file))):
        name = Path(os.path.abspath(name)).name  # noqa: PTH100 (a link keeps its own name)
    return unsigned(name).encode(errors="replace").decode()


def vocabulary_digest(vocabulary: Vocabulary) -> str:
    digest = hashlib.sha256(vocabulary.tokens.offsets.astype("<i8").tobytes())
    digest.update(vocabulary.tokens.values.tobytes())
    return digest.hexdigest()
