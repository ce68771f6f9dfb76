"""Telling the domain of files from their names and first bytes, and a recipe from a corpus."""

import os
from collections.abc import Sequence
from contextlib import suppress

from fewtok.corpus import ReadOptions, Source, formats
from fewtok.corpus.formats.sequence_detection import SequenceReader
from fewtok.corpus.reader_context import Reading
from fewtok.counts import Counts
from fewtok.runtime.array_files import is_array_file
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath

_MAX_LOOKS = 8
_TABLES = ("csv", "tsv", "parquet")


def find_domain(sources: Sequence[Source], reading: ReadOptions = ReadOptions()) -> str:  # noqa: B008
    """The largest file of each suffix speaks for the others, so a folder of any size costs a few looks.

    Text may hold a few files of another domain, as a source tree does; no other mixture is guessed at.
    """
    formats.check_name(reading)
    if reading.format and reading.format not in _TABLES:
        return "dna" if isinstance(formats.FORMATS[reading.format].read, SequenceReader) else "text"
    groups: dict[str, list[Source]] = {}
    for source in sources:
        if source.size:
            groups.setdefault(formats.suffix_of(source.path), []).append(source)
    found: dict[str, list[Source]] = {}
    for rank, group in enumerate(sorted(groups.values(), key=_size, reverse=True)):
        group.sort(key=lambda source: -(source.size or 0))
        if name := _domain_of(group[0], reading) if rank < _MAX_LOOKS else "text":
            found.setdefault(name, []).extend(group)

    if len(found) <= 1:
        return next(iter(found), "text")
    first, second = sorted(found, key=lambda name: -_size(found[name]))[:2]
    if first == "text" and not any(source.named for source in found[second]):
        return first
    raise InputError(
        f"{found[first][0]} belongs to the domain {first}, and {found[second][0]} to {second}. "
        "Give the files of one, with a glob if need be, or give --domain."
    )


def find_recipe(inputs: Sequence[StrPath], format: str | None) -> str | None:
    """A TOML file that is the only input. Among others it is text, unless it has a recipe's `sources`."""
    named = [item for item in inputs if not isinstance(item, Source) or (item.named and item.data is None)]
    tomls = (os.path.expanduser(path) for path in named if os.fspath(path).lower().endswith(".toml"))  # noqa: PTH111
    paths = [*filter(os.path.isfile, tomls)]
    if not paths or format == "text":
        return None
    if len(inputs) == 1:
        return paths[0]
    from fewtok.corpus.toml_settings import read_toml

    for path in paths:
        try:
            is_recipe = "sources" in read_toml(path)
        except InputError:
            continue
        if is_recipe:
            raise InputError(f"{path} is a recipe. Give it alone, or give --format text to read it as text.")
    return None


def _size(sources: list[Source]) -> int:
    return sum(source.size or 0 for source in sources)


def _domain_of(source: Source, options: ReadOptions) -> str | None:
    """None for a binary file, such as an index, which reading leaves out or refuses."""
    if is_array_file(source):
        with suppress(InputError):  # reading it will name the fault
            alphabet = Counts.peek(source.path).alphabet
            return alphabet["type"] if alphabet else "text"
        return None
    opened = Reading(source, options)
    try:
        opened.open(check_expansion_first=False)
        reader = formats.choose(opened)
    except InputError:  # reading it will name the fault
        return None
    if isinstance(reader, SequenceReader):
        return "dna"
    if any(reader is formats.FORMATS[name].read for name in (*_TABLES, "text")):
        from fewtok.domains.market import is_market

        return "market" if is_market(source, options) else "text"
    return reader and "text"
