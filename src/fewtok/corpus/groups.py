"""The group or the class that a field, as in `--by lang`, puts a document in."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from fewtok.corpus.documents import Document
from fewtok.corpus.encodings import to_utf8
from fewtok.corpus.fields import MISSING, look_up
from fewtok.corpus.messages import quoted_names
from fewtok.runtime.errors import InputError

NO_VALUE = "(none)"  # the name of the documents that have no group
OTHERS = "(others)"  # and of those whose groups came after the last that is counted
MAX_NAME_LENGTH = 200

_FILE_FIELDS = ("file", "source")
_WHOLE_NUMBER = re.compile(r"^(-?\d+)\.0$")


def group_of(fields: Mapping[str, Any], source: str, by: str) -> str | None:
    """`by` is found as --text-field is. `file` and `source` name the input, where a record has neither."""
    name = label_of(look_up(fields, by))
    return to_utf8(source).decode() if name is None and by in _FILE_FIELDS else name


def one_group_of(document: Document, field: str) -> str:
    """For --balance, where every document must have one."""
    name = group_of(document.fields, document.source, field)
    if name is None or isinstance(look_up(document.fields, field), list | dict):
        raise InputError(
            f"{document.source}, line {document.line}: the field {field!r} names no group "
            f"(the record has: {quoted_names(document.fields) or 'only text'}). "
            "Give --balance a field that every record has, or `file`."
        )
    return name


def label_of(value: Any) -> str | None:
    """A field's value as a name; None if it is missing or blank."""
    if type(value) is not str:
        if value is None or value is MISSING:
            return None
        is_nested = isinstance(value, list | dict)
        value = json.dumps(value, ensure_ascii=False, default=str) if is_nested else str(value)
    name = value.strip()[:MAX_NAME_LENGTH]
    return (name if name.isascii() else to_utf8(name).decode()) or None


def class_of(value: object) -> str | None:
    """For --label-field. In a column with a gap, pandas writes the gap as NaN and the class 1 as 1.0."""
    label = None if isinstance(value, float) and math.isnan(value) else label_of(value)
    return label and _WHOLE_NUMBER.sub(r"\1", label)
