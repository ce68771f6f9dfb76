"""Stored JSON files, as they come back from editors and from git."""

import codecs
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewtok.runtime.errors import InputError
from fewtok.runtime.shapes import MAX_DEPTH, blaming, check_depth, check_version, checked

MAX_BYTES = 1 << 30
LFS_POINTER = b"version https://git-lfs"


def read_whole(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            size = os.fstat(file.fileno()).st_size  # 0 for a pipe
            content = b"" if size > MAX_BYTES else file.read(size or MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read {path}: {error.strerror}. Check the path and its permissions."
        ) from error
    if max(size, len(content)) > MAX_BYTES:
        raise InputError(
            f"{path} is over the limit of {MAX_BYTES >> 30} GiB for such a file. Check the path."
        )
    check_not_pointer(path, content)
    return content


def check_not_pointer(path: object, start: bytes) -> None:
    if start.startswith(LFS_POINTER):
        raise InputError(f"{path} is a Git LFS pointer. Fetch the file with `git lfs pull`.")


def as_utf8(content: bytes) -> bytes:
    """Without the byte-order mark that an editor may have added, and from UTF-16 if that says so."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16").encode()
    return content.removeprefix(codecs.BOM_UTF8)


def parse(text: str) -> Any:
    """By the standard library: a file name that is not UTF-8 holds surrogates, which orjson refuses."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError(f"it nests more than {MAX_DEPTH} levels deep") from None
    check_depth(value)
    return value


def read_json(path: Path, remedy: str, loads: Callable[[str], Any] = parse) -> Any:
    content = read_whole(path)
    with blaming(path, remedy):
        try:
            return loads(content.decode(json.detect_encoding(content)))
        except json.JSONDecodeError as error:
            raise ValueError(f"it is not valid JSON (line {error.lineno}: {error.msg})") from None
        except UnicodeDecodeError as error:
            raise ValueError(
                f"it is not valid JSON (byte {error.start}: not {error.encoding.upper()})"
            ) from None


@dataclass(frozen=True)
class JsonFormat:
    """A file whose field `key` holds the `name` of its format, beside a `version`."""

    key: str
    name: str
    version: int
    remedy: str
    loads: Callable[[str], Any] = parse

    @property
    def heading(self) -> dict[str, Any]:
        return {self.key: self.name, "version": self.version}

    @contextmanager
    def reading(self, path: Path, shape: Any = dict) -> Iterator[dict[str, Any]]:
        """Yield all the file's fields, once they fit `shape`. A ValueError in the block blames the file."""
        fields = read_json(path, self.remedy, self.loads)
        with blaming(path, self.remedy):
            self.check_heading(path, fields)
            checked(fields, shape)
            yield fields

    def check_heading(self, path: Path, fields: Any) -> None:
        if not isinstance(fields, dict) or fields.get(self.key) != self.name:
            raise ValueError(f'it lacks "{self.key}": "{self.name}"')
        check_version(path, self.name.removeprefix("fewtok-"), fields.get("version"), self.version)
