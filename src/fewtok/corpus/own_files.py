"""Telling what fewtok and other programs wrote from the corpus that it lies in."""

import re
from collections.abc import Callable, Collection
from pathlib import PurePath
from typing import TypeVar

from fewtok.corpus.manifests import CURATION, KEPT, MIX, REMOVED, REPORT, SHARDS, VALIDATION
from fewtok.corpus.values import Source
from fewtok.runtime.errors import InputError

P = TypeVar("P", bound=PurePath)

TOKENIZER_MARK = "fewtok.json"
MARKERS = (CURATION, MIX, SHARDS, TOKENIZER_MARK)  # a folder of ours gets its own last
REPORT_MARK = '<meta name="generator" content="fewtok">'
SHARD_SUFFIXES = (".bin", ".idx", ".ds", ".index", ".metadata")  # a test holds these to the layouts
START_BYTES = 256  # as much of a file as tells whose it is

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


def is_clutter(name: str) -> bool:
    """Whether a file or a folder of this name is hidden, or is no work of the user's."""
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


def is_own_output(path: P, is_file: Callable[[P], bool], start_of: Callable[[P], bytes]) -> bool:
    """A report, a shard or a tokenizer's file. Text that a user keeps beside them is not one."""
    if path.name in (MIX, SHARDS) and _is_manifest(start_of(path)):
        return True
    if path.suffix in SHARD_SUFFIXES:  # small ids would pass for UTF-16
        return any(is_file(folder / SHARDS) for folder in path.parents[:2])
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


def of_all_ranks(text: str, found: list[Source]) -> list[Source]:
    """The folder of a job array must hold every rank's output. A glob chooses ranks freely."""
    arrays: dict[tuple[str, int], set[int]] = {}
    for source in () if set(text) & set("*?[") else found:
        if not source.named and (match := _RANK.fullmatch(source.name)):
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
    return found
