"""The errors that fewtok raises on purpose. Anything else that escapes is a bug."""

import importlib
import sys
import traceback
import warnings
from collections.abc import Callable, Mapping
from itertools import takewhile
from types import ModuleType
from typing import Any

from fewtok.runtime.credentials import without_secrets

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


def warn(message: str) -> None:
    """A `FewtokWarning` that points at the caller's line, however deep in fewtok it arises."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    ours = takewhile(lambda frame: frame.f_globals.get("__name__", "").startswith(_PASSED_OVER), frames)
    warnings.warn(without_secrets(message), FewtokWarning, stacklevel=len(list(ours)) + 1)


def require(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or give the command that installs its extra."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        from fewtok.runtime.installation import install_command  # slow to import

        raise MissingExtra(
            f"{purpose} needs the package '{module.partition('.')[0]}'. "
            f"Install it with: {install_command(extra)}"
        ) from error


def lazy_exports(package: str, homes: Mapping[str, str], **needs: str) -> Callable[[str], Any]:
    """A package's `__getattr__`: each name comes from its module on first use, after `require(**needs)`."""

    def imported(name: str) -> Any:
        if name not in homes:
            raise AttributeError(f"module {package!r} has no attribute {name!r}")
        if needs:
            require(**needs)
        return getattr(importlib.import_module(f"{package}.{homes[name]}"), name)

    return imported
