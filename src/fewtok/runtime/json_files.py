"""Reading stored JSON files into typed records, which msgspec validates. Errors name the file and field."""

import codecs
import json
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TypeVar, overload

import msgspec

from fewtok.runtime.errors import DamagedFile, InputError, LaterFile

T = TypeVar("T")

MAX_BYTES = 1 << 30
MAX_DEPTH = 32  # of lists and objects
LFS_POINTER = b"version https://git-lfs"

# Types for the fields of a record.
Count = Annotated[int, msgspec.Meta(ge=0, le=2**63 - 1)]
Number = Annotated[float, msgspec.Meta(gt=-1e300, lt=1e300)]  # finite; a whole number becomes a float

_Version = Annotated[int, msgspec.Meta(ge=1, lt=2**31)]
_PLACE = re.compile(r"(.*?)(?: - at `(?:key` in `)?\$(.*)`)?", re.DOTALL)
_MISSING = re.compile(r"Object missing required field `(.*)`")


@overload
def convert(value: Any, kind: type[T], place: str = "") -> T: ...
@overload
def convert(value: Any, kind: Any, place: str = "") -> Any: ...
def convert(value: Any, kind: Any, place: str = "") -> Any:
    """Parsed JSON or TOML as a `kind`, such as a `msgspec.Struct`. A ValueError names the field at fault.

    `place` is where `value` stands in its file. A record's `__post_init__` may raise a ValueError too.
    """
    try:
        return msgspec.convert(value, kind)
    except msgspec.ValidationError as error:
        reason, path = _PLACE.fullmatch(str(error)).groups("")  # type: ignore[union-attr]
        if missing := _MISSING.fullmatch(reason):
            path += f".{missing[1]}"
        field = f"{place}{path}".lstrip(".")[:200]
        if error.__cause__:
            raise ValueError(f"in {field!r}, {reason}" if field else reason) from None
        fault = f"{field!r} is missing or wrong" if field else "it holds something else"
        detail = reason[0].lower() + reason[1:200].replace("`", "")
        raise ValueError(fault if missing else f"{fault} ({detail})") from None


@contextmanager
def validating(source: object, remedy: str) -> Iterator[None]:
    """Report a ValueError in the block as damage to this file, with its text as the reason."""
    try:
        yield
    except (DamagedFile, LaterFile):
        raise
    except ValueError as error:
        raise DamagedFile(f"{source} is damaged: {str(error)[:400].removesuffix('.')}. {remedy}") from error


def check_version(source: object, kind: str, version: Any, newest: int) -> None:
    if convert(version, _Version, "version") > newest:
        raise LaterFile(
            f"{source} has {kind} format {version}, from a later fewtok; this one reads up to {newest}. "
            "Upgrade fewtok."
        )


def check_depth(value: Any) -> None:
    """Refuse deep nesting, which may parse and then overflow the stack when it is copied or printed."""
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        holders = [each for each in level if isinstance(each, dict | list)]
        level = [inner for each in holders for inner in (each.values() if isinstance(each, dict) else each)]
    if holders:
        raise ValueError(f"it nests more than {MAX_DEPTH} levels deep")


def read_bytes(path: Path) -> bytes:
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
    """A file's bytes without a byte-order mark, and transcoded if the mark is UTF-16's."""
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return content.decode("utf-16").encode()
    return content.removeprefix(codecs.BOM_UTF8)


def parse(text: str) -> Any:
    """Parse with `json`: a file name that is not UTF-8 holds surrogates, which msgspec and orjson refuse."""
    try:
        value = json.loads(text)
    except RecursionError:
        raise ValueError(f"it nests more than {MAX_DEPTH} levels deep") from None
    check_depth(value)
    return value


def read_json(path: Path, remedy: str, loads: Callable[[str], Any] = parse) -> Any:
    content = read_bytes(path)
    with validating(path, remedy):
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

    def read(self, path: Path, kind: type[T]) -> T:
        """The file as a `kind`. One from a later version is refused before its fields are looked at."""
        fields = read_json(path, self.remedy, self.loads)
        with validating(path, self.remedy):
            self.check_heading(path, fields)
            return convert(fields, kind)

    def check_heading(self, path: Path, fields: Any) -> None:
        if not isinstance(fields, dict) or fields.get(self.key) != self.name:
            raise ValueError(f'it lacks "{self.key}": "{self.name}"')
        check_version(path, self.name.removeprefix("fewtok-"), fields.get("version"), self.version)
