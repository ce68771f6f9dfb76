"""Parts of the errors and warnings about inputs."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from fewtok.redaction.excerpts import Quote
from fewtok.runtime.errors import InputError, warn


class NoTextField(InputError):
    """A record or a table in which no one field holds the text."""


class BadChat(Exception):
    """A record of messages that cannot be rendered. The message ends with the remedy."""


@dataclass(frozen=True)
class Remedies:
    """How error messages name the reading options: as flags by default, or as a recipe's keys."""

    text_field: str = "--text-field"
    on_error: str = "--on-error"
    skip: str = "--on-error skip"
    encoding: str = "--encoding"
    format: str = "--format"
    wanted: str | None = None  # for a file that takes no options: the advice where its text is not found

    @classmethod
    def of_side_file(cls, wanted: str) -> "Remedies":
        """For a file beside the corpus, to which the reading flags do not apply."""
        return cls(format="its suffix", wanted=wanted)

    def or_skip(self, problem: str) -> str:
        return problem if self.wanted else f"{problem}, or pass {self.skip} to leave such records out"

    def for_encoding(self, guess: str | None) -> str:
        hint = f" (it looks like {guess})" if guess else ""
        return "Save it as UTF-8" if self.wanted else f"Name the file's encoding in {self.encoding}{hint}"

    def give_format(self, name: str) -> str:
        return f"give it the suffix of a {name} file" if self.wanted else f"give {self.format} {name}"


def quoted_names(names: Iterable[str]) -> str:
    """Field names for a message. They are redacted: in a table without a header they are data."""
    names = list(names)
    return ", ".join(repr(Quote.of(str(name), 0, 40).redacted()) for name in names[:20]) + (
        ", ..." if len(names) > 20 else ""
    )


def warn_left_out(paths: Sequence[str], kind: str, remedy: str) -> None:
    if paths:
        shown = ", ".join(paths[:3]) + (", ..." if len(paths) > 3 else "")
        noun = "file" if len(paths) == 1 else "files"
        warn(f"Left out {len(paths):,} {kind} {noun} ({shown}). {remedy}")
