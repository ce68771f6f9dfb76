"""Where the records of a curated folder have their text, so that nobody need name it again."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from fewtok.corpus.changes import state_of
from fewtok.corpus.manifests import CURATION, FORMATS, KEPT, REMOVED
from fewtok.corpus.values import ReadOptions, ReadStats, Source
from fewtok.runtime import remote
from fewtok.runtime.errors import InputError
from fewtok.runtime.urls import spelled, url_of

TEXT_FIELD = "text_field"  # in the manifest


def fields_to_note(sources: Sequence[Source], options: ReadOptions, stats: ReadStats) -> list[str]:
    """Those that `curate` read in every record with fields, in their order. None if the records differ."""
    if options.text_fields:
        return list(options.text_fields)
    noted = {source.text_fields for source in sources}
    if len(noted) == 1 and (inherited := noted.pop()) and {*inherited} >= {*stats.text_fields}:
        return list(inherited)
    return list(stats.text_fields) if len(stats.text_fields) == 1 else []


def with_noted_fields(sources: Sequence[Source]) -> Iterator[Source]:
    noted_in = cache(_noted_in)
    for source in sources:
        folder, name = os.path.split(source.path)
        fields = noted_in(folder).get(name) if source.size else None
        yield replace(source, text_fields=fields) if fields else source


def _noted_in(folder: str) -> dict[str, tuple[str, ...]]:
    """By the name of each file that `curate` wrote there."""
    place = Path(folder if url_of(folder) else os.path.abspath(folder))  # noqa: PTH100
    if place.name not in (KEPT, REMOVED) or state_of(spelled(path := place.parent / CURATION)) is None:
        return {}
    with (
        suppress(InputError),  # an earlier release noted nothing
        remote.local_file(path) as file,
        FORMATS[CURATION].reading(file, {TEXT_FIELD: [str], "files": [{"name": str}]}) as manifest,
    ):
        names = (entry["name"].partition("/") for entry in manifest["files"])
        return {name: tuple(manifest[TEXT_FIELD]) for part, _, name in names if part == place.name}
    return {}
