"""Which files of a folder or a glob are its corpus: not clutter, manifests, outputs or dataset cards."""

import re
from bisect import bisect_left
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import PurePath, PurePosixPath

from fewtok.corpus import hub_folders
from fewtok.corpus.documents import Source
from fewtok.corpus.messages import warn_left_out
from fewtok.corpus.output_manifests import CURATION, KEPT, MIX, REMOVED, REPORT, SHARDS, VALIDATION
from fewtok.runtime.errors import InputError

TOKENIZER_MARK = "fewtok.json"
MARKERS = (CURATION, MIX, SHARDS, TOKENIZER_MARK)  # each is the last file written to its folder
REPORT_MARK = '<meta name="generator" content="fewtok">'
SHARD_SUFFIXES = (".bin", ".idx", ".ds", ".index", ".metadata", ".parquet")  # a test holds to the layouts
START_BYTES = 256  # enough of a file to tell whether fewtok wrote it

_DATASET = "dataset_info.json"
# By a folder's manifest: what it holds beside its corpus. Those are read only by name.
_SET_ASIDE = {
    CURATION: re.compile("|".join(map(re.escape, (REMOVED, CURATION, REPORT)))),
    MIX: re.compile("|".join(map(re.escape, (VALIDATION, MIX)))),
    # `datasets` caches what it derives from a saved dataset beside it.
    _DATASET: re.compile(r"dataset_info\.json|state\.json|cache-.*\.arrow"),
}

# What Windows, macOS, Office, editors, browsers and Spark leave beside a user's files.
_CLUTTER = re.compile(
    r"\.(?!\.$).*|__MACOSX|Icon\r|Thumbs\.db|desktop\.ini|\$RECYCLE\.BIN|System Volume Information"
    r"|~\$.*|.*~|.*[:\uf03a]Zone\.Identifier|.*\.crdownload|_(?:common_)?metadata",
    re.IGNORECASE | re.DOTALL,
)
_RANK = re.compile(r"(|.*/)rank-(\d{5})-of-(\d{5})(?:/.*|\.counts)")


@dataclass(frozen=True)
class Selector:
    """Chooses the corpus among the files under `root`.

    Names are paths from `root`, with forward slashes. A folder's name ends with one, or is empty.
    """

    root: str
    entries_of: Callable[[str], Collection[str]]  # of a folder
    start_of: hub_folders.StartOf
    glob: Sequence[str] = ()  # its parts after `root`
    screen: bool = True  # see `ReadOptions`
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
            aside, others = self._not_data(folder, under)
            kept -= {folder + name for name in aside | others}
            unexpected += sorted(self._place(folder + name) for name in others)
            own = [name for name in in_folder.get(folder, ()) if folder + name in kept]
            self._refuse(folder, hub_folders.evident_splits(own, shards_only=bool(folder or self.glob)))
        if self.glob and not kept:  # the glob asked for exactly these
            return set(names)
        warn_left_out(
            unexpected, "other", "The dataset that holds one does not count it as data. Name one to read it."
        )
        return kept

    def _not_data(self, folder: str, names: list[str]) -> tuple[set[str], set[str]]:
        """The files under `folder` that are no data: the expected ones, and those that merit a warning."""

        def start_of(name: str, size: int = START_BYTES) -> bytes:
            return self.start_of(folder + name, size)

        entries = self.entries_of(folder) if names else ()
        tops = set_aside(entries, start_of) - {*self.glob}
        aside = {name for name in names if name.partition("/")[0] in tops} if tops else set()
        if not self.screen:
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
        if self.screen:
            hub_folders.refuse_several(self._place(folder), splits, self.remedy)

    def _place(self, name: str) -> str:
        return f"{self.root.rstrip('/')}/{name.rstrip('/')}" if name else self.root


def entries_by_folder(names: Iterable[str]) -> dict[str, set[str]]:
    """The files and folders in each folder, from the names of all files."""
    entries: dict[str, set[str]] = {}
    for name in names:
        folder = ""
        for part in name.split("/"):
            entries.setdefault(folder, set()).add(part)
            folder += f"{part}/"
    return entries


def is_clutter(name: str) -> bool:
    """Whether a name is hidden, or is one that an operating system or an editor leaves behind."""
    return bool(_CLUTTER.fullmatch(name))


def set_aside(names: Collection[str], start_of: Callable[[str], bytes]) -> set[str]:
    """Which of a folder's entries are no part of its corpus. `start_of` reads the start of one."""
    if CURATION in names and KEPT in names:
        manifest = CURATION
    elif MIX in names and _is_manifest(start_of(MIX)):
        manifest = MIX
    elif _DATASET in names:
        manifest = _DATASET
    else:
        return set()
    return set(filter(_SET_ASIDE[manifest].fullmatch, names))


def is_own_output(
    path: PurePosixPath, is_file: Callable[[PurePosixPath], bool], start_of: Callable[[PurePosixPath], bytes]
) -> bool:
    """Whether a file is a report, a shard or part of a tokenizer. A user's text beside them is not."""
    if path.name in (MIX, SHARDS) and _is_manifest(start_of(path)):
        return True
    if path.suffix in SHARD_SUFFIXES:  # small ids would pass for UTF-16
        return any(is_file(folder / SHARDS) for folder in (*path.parents, PurePosixPath(".."))[:2])
    if path.suffix in (".json", ".safetensors"):
        return is_file(path.with_name(TOKENIZER_MARK))
    return is_page(path) and REPORT_MARK.encode() in start_of(path)


def is_page(path: PurePath) -> bool:
    return path.suffix.lower() in (".html", ".htm")


def _is_manifest(start: bytes) -> bool:
    return b'"fewtok":' in start[:16]


def rank_name(number: int, world_size: int) -> str:
    """Of one task's output, in the folder of a job array."""
    return f"rank-{number:05}-of-{world_size:05}"


def check_ranks(text: str, found: list[Source]) -> None:
    """Refuse the folder of a job array unless it holds every rank's output."""
    arrays: dict[tuple[str, int], set[int]] = {}
    for source in found:
        if match := _RANK.fullmatch(source.name):
            arrays.setdefault((match[1], int(match[3])), set()).add(int(match[2]))
    for (folder, size), ranks in arrays.items():
        if sum(other == folder for other, _ in arrays) > 1:
            raise InputError(f"{text} holds the outputs of several values of --world-size. Keep one's.")
        if missing := sorted(set(range(size)) - ranks):
            shown = ",".join(map(str, missing[:20])) + (",..." if len(missing) > 20 else "")
            raise InputError(
                f"{text} lacks the output of {len(missing):,} of its {size:,} ranks ({shown}). "
                "Run those again, or choose the others with a glob."
            )
