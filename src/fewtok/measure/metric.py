"""A metric's key, label, number format and definition, shared by the terminal and the report."""

from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

Record = dict[str, Any]

# A group with more unknown tokens than this, in percent, is flagged: its text was dropped, not compressed.
MAX_UNKNOWN_PERCENT = 1.0


@dataclass(frozen=True)
class Metric:
    key: str
    label: str
    form: str | Callable[[Any], str] = "{:,}"
    better: Literal["low", "high"] | None = None
    meaning: str = ""
    _: KW_ONLY
    within: str | None = None  # the part of a record that holds `key`
    text_only: bool = False  # left out for DNA and markets
    per_group: bool = True  # also measured for each group of `compare --by`

    def of(self, record: Mapping[str, Any]) -> Any:
        return ((record[self.within] or {}) if self.within else record).get(self.key)

    def format(self, value: Any) -> str:
        if value is None:
            return "–"
        if callable(self.form):
            return self.form(value)
        return (self.form if value else self.form.replace("+", "")).format(value).replace("-", "−")

    def text(self, record: Mapping[str, Any]) -> str:
        return self.format(self.of(record))
