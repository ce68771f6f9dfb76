"""What `--overwrite` may do to a folder, on a disk or at a URL: replace the files that its manifest lists.

Every other file stays. One that is in the new output's way is renamed, as `cp --backup` would rename it.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain, count
from pathlib import Path

from fewtok.runtime.errors import InputError, warn
from fewtok.runtime.urls import spelled

OVERWRITE = "Choose another path, or pass --overwrite (overwrite=True in Python)."


@dataclass(frozen=True)
class FolderKind:
    """The output of one command. All names are paths from the folder, with forward slashes."""

    marker: str  # the file that shows a folder to be of this kind
    listed: Callable[[Path], Iterable[str]] = lambda folder: ()  # its other files, by its manifest
    misleading: tuple[str, ...] = ()  # patterns of names that readers would take for part of a new output

    def files_of(self, folder: Path) -> set[str]:
        """Those that an earlier run wrote there. `folder` may spell a URL."""
        try:
            return {self.marker, *self.listed(folder)}
        except InputError as error:
            raise unknown_files(spelled(folder), self.marker) from error

    def misleads(self, name: str) -> bool:
        return any(fnmatchcase(name, pattern) for pattern in self.misleading)


def not_ours(folder: object) -> InputError:
    return InputError(f"{folder} holds files that this command did not write. Choose a new or empty folder.")


def unknown_files(folder: str, manifest: str) -> InputError:
    return InputError(
        f"{folder}/{manifest} is damaged, of a later version or not fewtok's, so there is no telling which "
        "files --overwrite may replace. Remove the folder yourself, or choose another."
    )


def backup_name(name: str, is_taken: Callable[[str], bool]) -> str:
    """One that ends with a tilde, which no reader of folders takes for data."""
    names = chain([f"{name}~"], (f"{name}.~{number}~" for number in count(2)))
    return next(each for each in names if not is_taken(each))


def warn_renamed(folder: object, renamed: dict[str, str]) -> None:
    for name, backup in renamed.items():
        warn(f"{folder}/{name} was in the way of the new output, and is kept as {backup}.")
