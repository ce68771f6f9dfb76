"""Which of the files that a folder or a glob led to are its corpus, on a disk and at URLs alike."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field

from fewtok.corpus import hub_folders, screening
from fewtok.corpus.own_files import START_BYTES, set_aside
from fewtok.runtime.errors import warn

_MAGIC = re.compile(r"[*?[]")


@dataclass(frozen=True)
class Listing:
    """Names are paths from `root`, with forward slashes. That of a folder ends with one, or is empty."""

    root: str
    entries_of: Callable[[str], Collection[str]]  # of a folder
    start_of: hub_folders.StartOf
    glob: list[str] = field(default_factory=list)  # its parts after `root`
    remedy: str | None = None  # for several splits, where one cannot be chosen by its path

    def corpus_among(self, found: Iterable[str]) -> set[str]:
        """Without what datasets and fewtok's outputs hold beside their text. Several splits are refused."""
        kept, unexpected = set(names := sorted(found)), list[str]()
        in_folder: dict[str, list[str]] = {}
        for name in names:
            cut = name.rfind("/") + 1
            in_folder.setdefault(name[:cut], []).append(name[cut:])
        folders = {folder[: at + 1] for folder in in_folder for at, c in enumerate(folder) if c == "/"}
        for folder in sorted({"", *folders}):
            end = bisect_left(names, f"{folder[:-1]}0") if folder else None  # "0" follows "/"
            under = [name[len(folder) :] for name in names[bisect_left(names, folder) : end] if name in kept]
            aside, others = self._no_text(folder, under)
            kept -= {folder + name for name in aside | others}
            unexpected += sorted(self._place(folder + name) for name in others)
            own = [name for name in in_folder.get(folder, ()) if folder + name in kept]
            self._refuse(folder, hub_folders.evident_splits(own, shards_only=bool(folder or self.glob)))
        if self.glob and not kept:  # it was aimed at them
            return set(names)
        warn_left_out(
            unexpected, "other", "The dataset that holds one does not count it as data. Name one to read it."
        )
        return kept

    def _no_text(self, folder: str, names: list[str]) -> tuple[set[str], set[str]]:
        """Of names that start from `folder`: those that such a folder always holds, and any others."""

        def start_of(name: str, size: int = START_BYTES) -> bytes:
            return self.start_of(folder + name, size)

        entries = self.entries_of(folder) if names else ()
        tops = set_aside(entries, start_of) - {*self.glob}
        aside = {name for name in names if name.partition("/")[0] in tops} if tops else set()
        if not screening.is_on():
            return set() if self.glob else aside, set()
        if hub_folders.SAVED_SPLITS in entries:
            self._refuse(folder, {name: name.partition("/")[0] for name in names if "/" in name})
            return aside | {hub_folders.SAVED_SPLITS}, set()
        rest = [name for name in names if name not in aside]
        if (card := hub_folders.card_of(entries, start_of, rest)) is None:
            return aside, set()
        data = hub_folders.data_among(rest)
        declared = hub_folders.declared_splits(card, data)
        self._refuse(folder, declared or hub_folders.named_splits(data))
        aside |= {hub_folders.CARD, hub_folders.INFOS}
        return aside, set(names) - aside - set(declared or data)

    def _refuse(self, folder: str, splits: hub_folders.Splits) -> None:
        if screening.is_on():
            hub_folders.refuse_several(self._place(folder), splits, self.remedy)

    def _place(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name.rstrip('/')}" if name else self.root


def warn_left_out(paths: Sequence[str], kind: str, remedy: str) -> None:
    if paths:
        shown = ", ".join(paths[:3]) + (", ..." if len(paths) > 3 else "")
        noun = "file" if len(paths) == 1 else "files"
        warn(f"Left out {len(paths):,} {kind} {noun} ({shown}). {remedy}")


def entries_by_folder(names: Iterable[str]) -> dict[str, set[str]]:
    """The files and folders in each folder, from the names of all files."""
    entries: dict[str, set[str]] = {}
    for name in names:
        folder = ""
        for part in name.split("/"):
            entries.setdefault(folder, set()).add(part)
            folder += f"{part}/"
    return entries


def literal_parts(parts: Iterable[str]) -> int:
    """How many of a glob's parts come before the first with a wildcard."""
    return next((at for at, part in enumerate(parts) if _MAGIC.search(part)), 0)
