"""Datasets as the Hugging Face Hub and `save_to_disk` lay them out: which files are data, and of which split.

The rules are those by which `datasets` loads a folder. Names are paths from the dataset's folder.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator
from fnmatch import fnmatchcase
from typing import Any

from fewtok.runtime.errors import InputError

StartOf = Callable[[str, int], bytes]  # so many bytes of a file, by its name
Splits = dict[str, str]  # the split of each file that has one

CARD, INFOS, SAVED_SPLITS = "README.md", "dataset_infos.json", "dataset_dict.json"
CARD_BYTES = 4 << 20

_FRONT_MATTER = re.compile(rb"(?:\xef\xbb\xbf)?\s*---\s*?\n(.*?\n)(?:---|\Z)", re.DOTALL)
_CARD_KEYS = re.compile(
    rb"^(?:configs|dataset_info|license|pretty_name|(?:task|size)_categories|source_datasets):", re.MULTILINE
)
_METADATA = re.compile(
    r"(?:.*/)?(?:README\.md|dataset_(?:infos?|dict)\.json|dummy_data\.zip)"
    r"|config\.json|(?i:LICEN[CS]E|COPYING|CITATION|NOTICE)[^/]*"
)
_TABLE = re.compile(r".*\.(?:jsonl?|ndjson|parquet|arrow|[ct]sv|txt)(?:\.(?:gz|zstd?|xz|bz2))?")
_MEDIA = re.compile(r"(?i).*\.(?:png|jpe?g|gif|webp|svg|pdf|wav|mp[34]|flac|zip|tar|tar\.gz)")
_SHARD = re.compile(r"(.+)[-.]\d{5}-of-\d{5}[^/]*")
_KEYWORDS = {
    "train": "train|training",
    "validation": "validation|valid|dev|val",
    "test": "test|testing|eval|evaluation",
}
_WORDS = {
    split: re.compile(rf"(?<![^-._ 0-9/])(?:{words})(?![^-._ 0-9/])") for split, words in _KEYWORDS.items()
}


def front_matter(start: bytes) -> bytes | None:
    """The YAML front matter of a dataset card; None for any other README."""
    found = _FRONT_MATTER.match(start)
    return found[1] if found and _CARD_KEYS.search(found[1]) else None


def card_of(entries: Collection[str], start_of: StartOf, names: Iterable[str]) -> bytes | None:
    """The front matter, which may be empty, if a folder with these entries is a dataset from the Hub.

    Notes and programs have a licence in their README too, so the `names` of its files must then bear it out.
    """
    card = (CARD in entries and front_matter(start_of(CARD, CARD_BYTES))) or b""
    if INFOS in entries or set(_CARD_KEYS.findall(card)) - {b"license:"}:
        return card
    is_clone = ".gitattributes" in entries and b"*.arrow filter=lfs" in start_of(".gitattributes", 256)
    return card if (card or is_clone) and _are_tables(names) else None


def _are_tables(names: Iterable[str]) -> bool:
    """Whether at least half of the text and code files are tables."""
    texts = [name for name in names if not _METADATA.fullmatch(name) and not _MEDIA.fullmatch(name)]
    return 2 * sum(bool(_TABLE.fullmatch(name)) and "requirements" not in name for name in texts) >= len(
        texts
    )


def data_among(names: Iterable[str]) -> list[str]:
    """The data files: not the card or the licence, nor a script or Markdown page beside tables."""
    others = [name for name in names if not _METADATA.fullmatch(name)]
    has_tables = any(map(_TABLE.fullmatch, others))
    return [name for name in others if not (has_tables and name.endswith((".py", ".md")) and "/" not in name)]


def declared_splits(card: bytes, names: Collection[str]) -> Splits:
    """Splits by the card's `data_files`. A file that they leave out is no part of the dataset."""
    splits: Splits = {}
    for split, pattern in dict.fromkeys(_data_files(card)):
        whole, flat = pattern.removeprefix("./"), pattern.removeprefix("./").replace("**/", "")
        splits |= {name: split for name in names if fnmatchcase(name, whole) or fnmatchcase(name, flat)}
    return splits


def named_splits(names: Collection[str]) -> Splits:
    """Splits where the card declares none: by the names of shards, else of folders, else of files."""
    sharded = {n: found[1] for n in names if n.startswith("data/") and (found := _SHARD.fullmatch(n[5:]))}
    by_folder = {name: split for name in names if (split := _split_in(name.rpartition("/")[0]))}
    by_file = {name: split for name in names if (split := _split_in(name.rpartition("/")[2]))}
    others = dict.fromkeys(filter(_TABLE.fullmatch, names), "train")
    return sharded or others | (by_folder or by_file)


def evident_splits(names: Iterable[str], *, shards_only: bool) -> Splits:
    """Splits that show in any folder's file names: `train-00000-of-00002.parquet`, or `train.jsonl`."""
    splits: Splits = {}
    for name in filter(_TABLE.fullmatch, names):
        label = shard[1] if (shard := _SHARD.fullmatch(name)) else name.partition(".")[0]
        if (split := _split_in(label)) and (shard or (not shards_only and _WORDS[split].fullmatch(label))):
            splits[name] = split
    return splits if "train" in splits.values() else {}


def refuse_several(folder: str, splits: Splits, remedy: str | None = None) -> None:
    """Refuse a dataset with several splits, and suggest the path of one."""
    if len(found := sorted(set(splits.values()))) < 2:
        return
    chosen = "train" if "train" in found else found[0]
    example = _pattern_of([name for name, split in splits.items() if split == chosen])
    remedy = remedy or f"Choose a split, as in {folder.rstrip('/')}/{example}"
    raise InputError(f"{folder} holds the splits {', '.join(found[:20])} of a dataset. {remedy}.")


def _pattern_of(names: list[str]) -> str:
    """A folder or a glob for files that are named alike."""
    first, start = min(names), os.path.commonprefix(names)  # noqa: RUF071
    if start.partition("/")[0] in _KEYWORDS and "/" in start:
        return start.partition("/")[0]
    folder, slash, name = first.rpartition("/")
    return f"{folder}{slash}{shard[1]}[-.][0-9]*" if (shard := _SHARD.fullmatch(name)) else first


def _split_in(text: str) -> str | None:
    return next((split for split, words in _WORDS.items() if words.search(text)), None)


def _data_files(card: bytes) -> Iterator[tuple[str, str]]:
    import yaml

    try:
        front = yaml.safe_load(card)
    except (yaml.YAMLError, RecursionError, ValueError):
        return
    for config in _items(front.get("configs") if isinstance(front, dict) else None, dict):
        folder = config.get("data_dir")
        for entry in _items(config.get("data_files"), dict | str):
            split, paths = (
                (entry.get("split"), entry.get("path")) if isinstance(entry, dict) else ("train", entry)
            )
            for path in _items(paths, str) if isinstance(split, str) else ():
                yield str(split), f"{folder.rstrip('/')}/{path}" if isinstance(folder, str) else path


def _items(value: Any, kind: Any) -> list[Any]:
    """YAML gives one value or a list of them. Its aliases can repeat an item any number of times."""
    items = value if isinstance(value, list) else [value]
    return list({id(item): item for item in items if isinstance(item, kind)}.values())
