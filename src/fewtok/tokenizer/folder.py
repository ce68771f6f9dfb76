"""The tokenizer folder: `fewtok.json`, the manifest, the certificates and Hugging Face's files.

Only `fewtok.json` is needed to load it.
"""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec

from fewtok.certificate import FILE_NAME as CERTIFICATE
from fewtok.certificate import Certificate
from fewtok.runtime import storage
from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.json_files import JsonFormat
from fewtok.runtime.outputs import FolderKind, atomic_folder, check_folder_output
from fewtok.runtime.storage import StrPath, url_of
from fewtok.tokenizer.export import huggingface
from fewtok.tokenizer.manifest import Manifest
from fewtok.tokenizer.transformers_files import CONFIG, TOKENIZER, files_in

DEFINITION = "fewtok.json"
MANIFEST = "manifest.json"
ID_MAP = "id_map.json"
POLICY = "policy.safetensors"
TUNING = "tuning.json"

_FILES = "files"  # in the manifest's file alone: what was written with it, and so may be replaced
_FETCHED = (".json", ".model", ".tiktoken", ".jinja")
_MANIFEST = JsonFormat("format", "fewtok-manifest", 1, "Restore it from a copy.")
_OWNED = frozenset({DEFINITION, MANIFEST, ID_MAP, POLICY, TUNING, CERTIFICATE, TOKENIZER, CONFIG})

WHOLE = ""  # the stage of the certificate that speaks of the whole tokenizer

_STAGE = "[a-z0-9][a-z0-9_-]{0,63}"
_STAGE_FILE = re.compile(rf"certificate-({_STAGE})\.safetensors")


def certificate_name(stage: str) -> str:
    return CERTIFICATE if stage == WHOLE else f"certificate-{stage}.safetensors"


@dataclass(frozen=True)
class CertificateFile:
    """A certificate left on disk. Its size and time tell if another has since taken its place."""

    path: Path
    stamp: tuple[int, int]

    @classmethod
    def find(cls, path: Path) -> "CertificateFile | None":
        try:
            status = path.stat()
        except OSError:
            return None
        return cls(path, (status.st_size, status.st_mtime_ns))

    @property
    def is_unchanged(self) -> bool:
        return self.find(self.path) == self

    def load(self) -> Certificate:
        self._check_unchanged()
        return Certificate.load(self.path)

    def to_bytes(self) -> bytes:
        self._check_unchanged()
        try:
            return self.path.read_bytes()
        except OSError as error:
            raise InputError(f"Cannot read {self.path}: {error.strerror}. Check its permissions.") from error

    def _check_unchanged(self) -> None:
        if not self.is_unchanged:
            raise InputError(
                f"{self.path} was removed or replaced while its tokenizer was in use. Load the folder again."
            )


@dataclass
class LazyCertificate:
    """A certificate in memory, in a file, or both. A file is read on first use."""

    loaded: Certificate | None = None
    file: CertificateFile | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        """A saved certificate is pickled as its path."""
        return type(self), (None if self._is_on_disk else self.loaded, self.file)

    def get(self) -> Certificate:
        if self.loaded is None:
            assert self.file
            self.loaded = self.file.load()
        return self.loaded

    def to_bytes(self) -> bytes:
        source = self.loaded or self.file
        assert source
        return source.to_bytes()

    def saved_as(self, file: CertificateFile) -> None:
        if not self._is_on_disk:
            self.file = file

    @property
    def _is_on_disk(self) -> bool:
        return self.file is not None and self.file.is_unchanged


class _FileList(msgspec.Struct):
    files: list[str]


def _owned_files(folder: Path) -> list[str]:
    """The files that `--overwrite` may replace: the manifest's list, or those that every folder has."""
    with suppress(InputError), storage.local_file(folder / MANIFEST) as file:
        return _MANIFEST.read(file, _FileList).files
    return [MANIFEST, TOKENIZER, CONFIG]


_FOLDER = FolderKind(
    DEFINITION, _owned_files, (*_OWNED, certificate_name("*"), *huggingface.OVERRIDING_FILES)
)
# What `extend` and `shrink` make of another library's files has no definition of ours.
_RESIZED = FolderKind(
    ID_MAP, _owned_files, (*_FOLDER.misleading, "vocab.json", "merges.txt", "tokenizer.model")
)


def is_resized(path: StrPath) -> bool:
    files = files_in(path)
    return not files(DEFINITION) and bool(files(ID_MAP))


def _kind(path: StrPath, overwrite: bool) -> FolderKind:
    """Of the folder that is there. A URL is asked only if it may be replaced."""
    return _RESIZED if (overwrite or not url_of(path)) and is_resized(path) else _FOLDER


def check_output(path: StrPath, overwrite: bool = False) -> None:
    """Refuse a folder that `Tokenizer.save` would refuse, before training is spent on it."""
    check_folder_output(path, _kind(path, overwrite), overwrite=overwrite)


def contents(
    files: Mapping[str, bytes], manifest: Manifest, certificates: Mapping[str, LazyCertificate]
) -> dict[str, bytes]:
    """The whole folder by name: `files`, the certificates, and the manifest that lists them all."""
    files = dict(files)
    for stage, certificate in certificates.items():
        try:
            files[certificate_name(stage)] = certificate.to_bytes()
        except InputError as error:
            warn(f"Saving without a certificate. {error}")
    return files | {MANIFEST: _manifest_bytes({**manifest.to_json(), _FILES: sorted({*files, MANIFEST})})}


def write(
    path: StrPath, files: Mapping[str, bytes], certificates: Mapping[str, LazyCertificate], *, overwrite: bool
) -> list[Path]:
    """Write the folder, tell each certificate where it now lies, and name the files."""
    with atomic_folder(path, _kind(path, overwrite), overwrite=overwrite) as folder:
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_bytes(content)
    for stage, file in _certificate_files(Path(path)).items():
        if stage in certificates:
            certificates[stage].saved_as(file)
    return [Path(path) / name for name in files]


def fetch(url: str) -> Path:
    """A local copy of the tokenizer at a URL, ours or another's, without the model that may lie beside it."""
    return storage.fetch(url, lambda name: name.endswith(_FETCHED) or name.startswith("certificate"))


def locate(source: StrPath) -> Path:
    """The `fewtok.json` that a folder, file or URL stands for."""
    path = fetch(url) if (url := url_of(source)) else Path(source)
    if not path.exists():
        raise InputError(
            f"{path}: no such tokenizer. Give the folder that `fewtok train` wrote; "
            "it is `compare` and `certify` that take other people's."
        )
    if (path / TOKENIZER).is_file() and not (path / DEFINITION).is_file():
        raise InputError(
            f"{path} has no {DEFINITION}, which `save_pretrained` and `fewtok export` do not write. "
            "Give the folder that `fewtok train` wrote; `compare` and `certify` take this one as it is."
        )
    if path.is_dir() and not (path / DEFINITION).is_file():
        raise InputError(f"{path} has no {DEFINITION}. Give the folder that `fewtok train` wrote.")
    if not path.is_dir() and (path.suffix != ".json" or path.name in _OWNED - {DEFINITION}):
        raise InputError(f"{path} is not a {DEFINITION}. Give the folder that `fewtok train` wrote.")
    return path / DEFINITION if path.is_dir() else path


def _manifest_bytes(manifest: dict[str, Any]) -> bytes:
    # The standard library, because a file name that is not UTF-8 holds surrogates, which orjson refuses.
    return (json.dumps(manifest | _MANIFEST.heading, indent=2, sort_keys=True) + "\n").encode()


def read_manifest(folder: Path) -> Manifest:
    """The manifest only records history, so a damaged one costs a warning and no more."""
    if not (path := folder / MANIFEST).is_file():
        return Manifest()
    try:
        return _MANIFEST.read(path, Manifest)
    except InputError as error:
        warn(f"{error} The tokenizer is loaded without it.")
        return Manifest()


def check_stage(stage: str) -> None:
    if not isinstance(stage, str) or not re.fullmatch(_STAGE, stage):
        raise InputError(f"{stage!r} cannot name a stage. Use up to 64 lower-case letters, digits, - and _.")


def read_certificates(folder: Path) -> dict[str, LazyCertificate]:
    return {stage: LazyCertificate(file=file) for stage, file in _certificate_files(folder).items()}


def _certificate_files(folder: Path) -> dict[str, CertificateFile]:
    """The certificate files of a folder, by stage."""
    folder = folder.resolve()
    names = sorted(path.name for path in folder.glob("certificate-*"))
    stages = [WHOLE, *(found[1] for found in map(_STAGE_FILE.fullmatch, names) if found)]
    return {
        stage: file for stage in stages if (file := CertificateFile.find(folder / certificate_name(stage)))
    }
