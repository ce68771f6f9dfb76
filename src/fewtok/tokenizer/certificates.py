"""A tokenizer's certificates, which stay in their files until they are asked for."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewtok.certificate import FILE_NAME, Certificate
from fewtok.runtime.errors import InputError

WHOLE = ""  # the stage of the certificate that speaks of the whole tokenizer

_STAGE = "[a-z0-9][a-z0-9_-]{0,63}"
_STAGE_FILE = re.compile(rf"certificate-({_STAGE})\.safetensors")


def file_name(stage: str) -> str:
    return FILE_NAME if stage == WHOLE else f"certificate-{stage}.safetensors"


def check_stage(stage: str) -> None:
    if not isinstance(stage, str) or not re.fullmatch(_STAGE, stage):
        raise InputError(f"{stage!r} cannot name a stage. Use up to 64 lower-case letters, digits, - and _.")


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
    """One certificate: in memory, in a file, or both."""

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


def saved_in(folder: Path) -> dict[str, LazyCertificate]:
    return {stage: LazyCertificate(file=file) for stage, file in files_in(folder).items()}


def files_in(folder: Path) -> dict[str, CertificateFile]:
    """The certificate files of a folder, by stage."""
    folder = folder.resolve()
    names = sorted(path.name for path in folder.glob("certificate-*"))
    stages = [WHOLE, *(found[1] for found in map(_STAGE_FILE.fullmatch, names) if found)]
    return {stage: file for stage in stages if (file := CertificateFile.find(folder / file_name(stage)))}
