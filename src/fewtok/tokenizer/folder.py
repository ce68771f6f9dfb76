"""The tokenizer folder: ours and Hugging Face's at once. Only `fewtok.json` is needed to load it."""

import json
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import orjson

from fewtok.certificate import FILE_NAME as CERTIFICATE
from fewtok.certificate import Certificate
from fewtok.runtime.errors import FewtokWarning, InputError
from fewtok.runtime.files import StrPath, atomic_folder, check_folder_output
from fewtok.tokenizer import description
from fewtok.tokenizer.export import huggingface

if TYPE_CHECKING:
    from fewtok.tokenizer.model import Tokenizer

DESCRIPTION = "fewtok.json"
MANIFEST = "manifest.json"
MAX_JSON_BYTES = 1 << 30

_MANIFEST_HEAD = {"format": "fewtok-manifest", "version": 1}
_OWNED = frozenset({DESCRIPTION, MANIFEST, CERTIFICATE, huggingface.TOKENIZER, huggingface.CONFIG})


@dataclass(frozen=True)
class CertificateFile:
    """A certificate left on disk. Its size and time tell if another has since taken its place."""

    path: Path
    stamp: tuple[int, int]

    @classmethod
    def find(cls, folder: Path) -> "CertificateFile | None":
        path = folder.resolve() / CERTIFICATE
        try:
            status = path.stat()
        except OSError:
            return None
        return cls(path, (status.st_size, status.st_mtime_ns))

    @property
    def is_unchanged(self) -> bool:
        return self.find(self.path.parent) == self

    def load(self) -> "Certificate":
        self._check_unchanged()
        return Certificate.load(self.path)

    def to_bytes(self) -> bytes:
        self._check_unchanged()
        return _read(self.path)

    def _check_unchanged(self) -> None:
        if not self.is_unchanged:
            raise InputError(
                f"{self.path} was removed or replaced while its tokenizer was in use. Load the folder again."
            )


def check_output(path: StrPath, overwrite: bool = False) -> None:
    """Refuse a folder that `Tokenizer.save` would refuse, before training is spent on it."""
    check_folder_output(path, overwrite=overwrite, marker=DESCRIPTION)


def write(
    path: StrPath,
    tokenizer: "Tokenizer",
    certificate: "Certificate | CertificateFile | None",
    *,
    overwrite: bool,
) -> CertificateFile | None:
    """Write the folder, and say where its certificate now lies."""
    check_output(path, overwrite)
    files = {
        DESCRIPTION: description.describe(tokenizer),
        MANIFEST: _manifest_bytes(tokenizer.manifest),
        **huggingface.files(tokenizer),
    }
    if certificate is not None:
        try:
            files[CERTIFICATE] = certificate.to_bytes()
        except InputError as error:
            warnings.warn(f"Saving {path} without a certificate. {error}", FewtokWarning, stacklevel=3)
    with atomic_folder(path, overwrite=overwrite, marker=DESCRIPTION, owned=_OWNED) as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)
    return CertificateFile.find(Path(path))


def read(path: StrPath, build: Callable[..., "Tokenizer"]) -> tuple["Tokenizer", CertificateFile | None]:
    file = _locate(Path(path))
    fields = _read_json(file)
    try:
        tokenizer = build(**description.parse(fields))
    except description.Unsupported as error:
        raise InputError(f"Cannot load {file}. {error} Upgrade fewtok.") from None
    except InputError as error:
        fault = str(error).removesuffix(".")
        raise InputError(
            f"Cannot load {file}. {fault}. Correct the file, or restore it from a copy."
        ) from None
    if file.name != DESCRIPTION:  # a copy under another name has no claim to the files around it
        return tokenizer, None
    tokenizer.manifest = _read_manifest(file.with_name(MANIFEST))
    return tokenizer, CertificateFile.find(file.parent)


def _locate(path: Path) -> Path:
    if not path.exists():
        raise InputError(f"{path}: no such tokenizer. Give the folder that `fewtok train` wrote.")
    if (path / huggingface.TOKENIZER).is_file() and not (path / DESCRIPTION).is_file():
        raise InputError(
            f"{path} has no {DESCRIPTION}, which `save_pretrained` and `fewtok export` do not write. "
            "Give the folder that `fewtok train` wrote; `compare` and `certify` take this one as it is."
        )
    if path.is_dir() and not (path / DESCRIPTION).is_file():
        raise InputError(f"{path} has no {DESCRIPTION}. Give the folder that `fewtok train` wrote.")
    if not path.is_dir() and (path.suffix != ".json" or path.name in _OWNED - {DESCRIPTION}):
        raise InputError(f"{path} is not a {DESCRIPTION}. Give the folder that `fewtok train` wrote.")
    return path / DESCRIPTION if path.is_dir() else path


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check its permissions.") from error


def _read_json(path: Path) -> Any:
    if path.stat().st_size > MAX_JSON_BYTES:
        raise InputError(
            f"{path} is over {MAX_JSON_BYTES >> 30} GiB, too large for a tokenizer. Check the path."
        )
    content = _read(path)
    if content.startswith(b"version https://git-lfs"):
        raise InputError(f"{path} is a Git LFS pointer. Fetch the file with `git lfs pull`.")
    try:
        # An editor may have saved it with a byte-order mark, or as UTF-16.
        return orjson.loads(content.decode(json.detect_encoding(content)))
    except orjson.JSONDecodeError as error:
        place = f"line {error.lineno}: {error.msg}"
    except UnicodeDecodeError as error:
        place = f"byte {error.start}: not {error.encoding.upper()}"
    raise InputError(f"{path} is not valid JSON ({place}). Correct the file, or restore it from a copy.")


def _manifest_bytes(manifest: dict[str, Any]) -> bytes:
    # The standard library, because a file name that is not UTF-8 holds surrogates, which orjson refuses.
    return (json.dumps(manifest | _MANIFEST_HEAD, indent=2, sort_keys=True) + "\n").encode()


def _read_manifest(path: Path) -> dict[str, Any]:
    """The manifest only records history, so a damaged one costs a warning and no more."""
    if not path.is_file():
        return {}
    try:
        fields = json.loads(_read(path))
        if all(fields[name] == value for name, value in _MANIFEST_HEAD.items()):
            return {name: value for name, value in fields.items() if name not in _MANIFEST_HEAD}
    except (ValueError, KeyError, TypeError, RecursionError):
        pass
    warnings.warn(
        f"{path} is damaged or from a later fewtok; loading without it.", FewtokWarning, stacklevel=4
    )
    return {}
