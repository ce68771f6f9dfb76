"""The errors that fewtok raises on purpose. Anything else that escapes is a bug."""

import sys
import traceback
import warnings
from itertools import takewhile

from fewtok.runtime.messages import without_secrets

_PASSED_OVER = ("fewtok.", "contextlib", "functools")


class FewtokError(Exception):
    """A failure whose message is meant for the user; the command line exits with `exit_code`."""

    exit_code = 2

    def __init__(self, *message: object) -> None:
        super().__init__(*(without_secrets(part) if isinstance(part, str) else part for part in message))


class InputError(FewtokError, ValueError):
    """A file, record or option that cannot be used. The message names the place and the remedy."""


class DamagedFile(InputError):
    """A stored file that is cut short, or holds what fewtok cannot have written."""


class LaterFile(InputError):
    """A stored file that a later fewtok wrote."""


class CheckFailed(FewtokError):
    """A certificate that does not prove what it claims."""

    exit_code = 1


class MissingExtra(FewtokError, ImportError):
    """An optional dependency that is not installed."""


class FewtokWarning(UserWarning):
    """A result that differs from what was asked for, such as a smaller vocabulary."""


def no_text(inputs: str = "The inputs") -> InputError:
    return InputError(f"{inputs} hold no text. Check the paths and --text-field.")


def only_for_text(flag: str, domain: str) -> InputError:
    return InputError(f"{flag} is for text, and the inputs are read as {domain}. Leave it out.")


def warn(message: str) -> None:
    """A `FewtokWarning` that points at the caller's line, however deep in fewtok it arises."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = takewhile(lambda frame: frame.f_globals.get("__name__", "").startswith(_PASSED_OVER), frames)
    warnings.warn(without_secrets(message), FewtokWarning, stacklevel=len(list(ours)) + 1)
