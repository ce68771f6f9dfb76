"""`ReadOptions`: how a `Corpus` reads its inputs."""

import codecs
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from dataclasses import fields as dataclass_fields
from typing import Any

from fewtok.corpus import limits
from fewtok.corpus.messages import Remedies
from fewtok.options import InputOptions
from fewtok.runtime.errors import InputError


@dataclass(frozen=True, kw_only=True)
class ReadOptions(InputOptions):
    """The user's `text_field`, `on_error`, `encoding` and `format`, and what each command adds to them."""

    extract_html: bool = False  # whether an HTML file gives its main text, and not its markup
    remedies: Remedies = field(default=Remedies(), compare=False, repr=False)
    # For records that will be written again: numbers keep their digits, and a repeated name is refused.
    verbatim: bool = field(default=False, compare=False)
    # Leave out dataset cards, and refuse mixed splits, duplicate files and a text field that holds labels.
    # Certificates of format 1 and 2 describe a corpus that was read without this.
    screen: bool = field(default=True, compare=False, repr=False)
    domain_is_guessed: bool = field(default=False, compare=False, repr=False)  # no --domain was given
    memory_bytes: int | None = field(default=None, compare=False, repr=False)  # --memory, if it was given
    memory_per_byte: int = field(default=limits.MEMORY_PER_RECORD_BYTE, compare=False, repr=False)
    # The length of a document's first piece that has more than so many bytes, or 0. Only --memory needs it.
    long_piece: Callable[[bytes, int], int] | None = field(default=None, compare=False, repr=False)
    # Gives the document of a record of `messages`, or raises `BadChat`. Without it they are no special case.
    chats: Callable[[Mapping[str, Any]], str | bytes] | None = field(default=None, compare=False, repr=False)
    text_fields: tuple[str, ...] = field(default=(), init=False, compare=False, repr=False)

    def check(self) -> None:
        given = () if self.text_field is None else self.text_field
        names = given if isinstance(given, list | tuple) else [given]
        if not all(isinstance(name, str) for name in names):
            raise InputError(f"{self.remedies.text_field} is {given!r}; give a name, or a list of names.")
        paths = tuple(dict.fromkeys(names))
        # One spelling for each meaning, since checkpoints are known by their options.
        object.__setattr__(self, "text_field", paths[0] if len(paths) == 1 else paths or None)
        object.__setattr__(self, "text_fields", paths)
        if self.on_error not in ("stop", "skip"):
            raise InputError(f"{self.remedies.on_error} is {self.on_error!r}; give stop or skip.")
        if self.encoding not in (None, "auto"):
            try:
                "".encode(codecs.lookup(self.encoding).name)  # refuses codecs such as base64
            except (LookupError, ValueError):
                raise InputError(
                    f"{self.remedies.encoding} {self.encoding!r} is unknown. "
                    "Give a name such as utf-16 or cp1252, or auto."
                ) from None

    @property
    def max_record_bytes(self) -> int:
        return self._within_memory(limits.RECORD_BYTES, self.memory_per_byte)

    @property
    def max_record_values(self) -> int:
        return self._within_memory(limits.RECORD_VALUES, limits.MEMORY_PER_VALUE)

    @property
    def max_piece_bytes(self) -> int:
        return self._within_memory(limits.RECORD_BYTES, limits.MEMORY_PER_PIECE_BYTE)

    def _within_memory(self, most: int, memory_for_each: int) -> int:
        return most if self.memory_bytes is None else min(most, self.memory_bytes // memory_for_each)

    def to_json(self) -> dict[str, Any]:
        values = {each.name: getattr(self, each.name) for each in dataclass_fields(self) if each.compare}
        return {name: list(value) if type(value) is tuple else value for name, value in values.items()}
