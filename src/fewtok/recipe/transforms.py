"""From a source's records to its documents: conditions on fields, and templates for those without a text."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from fewtok.corpus import Corpus, Document, ReadOptions, Source
from fewtok.corpus.fields import MISSING, look_up
from fewtok.corpus.messages import quoted_names
from fewtok.corpus.reader_context import Reading, Record
from fewtok.redaction.excerpts import quoted
from fewtok.runtime.errors import InputError

DEFAULT_TURN = "{role}: {content}\n"

_PLACEHOLDER = re.compile(r"(\{\{|\}\}|\{[^{}]+\})")
_ROLE_NAMES, _CONTENT_NAMES = ("role", "from"), ("content", "value", "text")
_DECIMAL_COMMA = re.compile(r"(?![-+]?[1-9]\d{0,2},\d{3}$)[-+]?\d*,\d+(e[-+]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Condition:
    field: str
    values: frozenset[str] | None  # as text, since a CSV file has nothing else
    low: float = -float("inf")
    high: float = float("inf")

    @classmethod
    def all_of(cls, where: Any) -> list["Condition"]:
        example = 'Write it like where = { language = ["en", "de"], quality = { min = 0.5 } }.'
        if not isinstance(where, Mapping):
            raise InputError(f"where is not a table. {example}")
        conditions = []
        for field, wanted in where.items():
            if not isinstance(wanted, Mapping):
                values = wanted if isinstance(wanted, list) else [wanted]
                conditions.append(cls(field, frozenset(map(_as_text, values))))
            elif not wanted.keys() & {"min", "max"}:  # TOML reads meta.lang = "en" as a table in a table
                conditions += cls.all_of({f"{field}.{inner}": value for inner, value in wanted.items()})
            elif wanted.keys() <= {"min", "max"} and all(type(v) in (int, float) for v in wanted.values()):
                conditions.append(cls(field, None, wanted.get("min", cls.low), wanted.get("max", cls.high)))
            else:
                raise InputError(f"the range of {field!r} is not a min and a max, in numbers. {example}")
        return conditions

    def holds(self, document: Document) -> bool:
        value = look_up(document.fields, self.field)
        if self.values is not None:
            return value is not MISSING and _as_text(value) in self.values
        try:
            return self.low <= float(value) <= self.high
        except (TypeError, ValueError, OverflowError):
            if not isinstance(value, str) or not re.search(r"\d", value):  # missing, blank or "n/a"
                return False
        if not _DECIMAL_COMMA.fullmatch(value.strip()):
            raise InputError(
                f"{document.source}, line {document.line}: `where` needs a number in {self.field!r}, which "
                f"holds {quoted(value)}. Write it like 1234.5, with no unit and no mark for thousands."
            )
        return self.low <= float(value.replace(",", ".")) <= self.high


def _as_text(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool) else str(value)


class _RenderError(Exception):
    """A record that a template cannot render. The message ends with the remedy."""


class Template:
    """Text with {field} in it. A field that holds messages is rendered turn by turn."""

    def __init__(self, text: str, turn: str | None = None) -> None:
        self._parts, self._turn = _parse(text), _parse(turn or DEFAULT_TURN)
        if len(self._parts) < 2:
            raise InputError(
                'the template names no field. Put each in single braces, as in "{prompt}\\n{chosen}".'
            )
        if "content" not in self._turn[1::2] or set(self._turn[1::2]) - {"role", "content"}:
            raise InputError("turn takes {content} and, if you wish, {role}. Leave other fields out.")

    @property
    def first_field(self) -> str:
        return self._parts[1]

    def render(self, record: Mapping[str, Any]) -> str:
        """Empty if all its fields are."""
        parts = list(self._parts)
        parts[1::2] = values = [self._field(record, name) for name in parts[1::2]]
        return "".join(parts) if any(values) else ""

    def _field(self, record: Mapping[str, Any], name: str) -> str:
        value = look_up(record, name)
        if value is MISSING:
            raise _RenderError(
                f"there is no field {name!r} (found: {quoted_names(record) or 'none'}). Mend the template"
            )
        if isinstance(value, Mapping | list):
            turns = value if isinstance(value, list) else [value]
            return "".join(self._render_turn(name, turn) for turn in turns)
        return "" if value is None else _as_text(value)

    def _render_turn(self, name: str, turn: Any) -> str:
        keys = turn if isinstance(turn, Mapping) else {}
        role, content = (
            next((keys[key] for key in names if key in keys), MISSING)
            for names in (_ROLE_NAMES, _CONTENT_NAMES)
        )
        if isinstance(content, list) and all(isinstance(part, Mapping) for part in content):
            content = "".join(str(part.get("text") or "") for part in content)
        if not isinstance(role, str) or not isinstance(content, str | None):
            raise _RenderError(
                f"{name!r} holds neither text nor messages with a role and content. Mend the template"
            )
        parts = list(self._turn)
        parts[1::2] = [role if field == "role" else content or "" for field in parts[1::2]]
        return "".join(parts)


def _parse(template: str) -> list[str]:
    """Plain text at the even places, and names of fields between."""
    parts = [""]
    for place, piece in enumerate(_PLACEHOLDER.split(template)):
        if place % 2 and piece not in ("{{", "}}"):
            parts += [piece[1:-1].strip(), ""]
        else:
            parts[-1] += piece[0] if place % 2 else piece
    return parts


class TemplatedCorpus(Corpus):
    def __init__(self, files: list[Source], template: Template, options: ReadOptions) -> None:
        # The readers of tables find their header by this field.
        super().__init__(files, options=replace(options, text_field=template.first_field))
        self._template = template

    def records(self, reading: Reading) -> Iterator[Record]:
        reading.needs_text = False
        for record in super().records(reading):
            assert isinstance(record, tuple)
            line, text, fields = record
            try:
                yield line, self._template.render(fields) if fields or text else None, fields
            except _RenderError as problem:
                reading.reject(line, str(problem))
