"""Reading one file: going through an archive's members, choosing each one's format, and yielding records."""

import copy
from collections.abc import Callable, Container, Generator
from pathlib import PurePath, PurePosixPath

from fewtok.corpus import archives, duplicate_inputs, formats, hub_folders
from fewtok.corpus.documents import Source
from fewtok.corpus.encodings import unsupported_type
from fewtok.corpus.file_selection import (
    REPORT_MARK,
    START_BYTES,
    Selector,
    entries_by_folder,
    is_clutter,
    is_page,
)
from fewtok.corpus.formats.sequence_detection import SequenceReader
from fewtok.corpus.messages import warn_left_out
from fewtok.corpus.output_manifests import MIX
from fewtok.corpus.reader_context import NO_FIELDS, Item, Reading
from fewtok.corpus.streams import RawFile, decompress
from fewtok.runtime.errors import InputError
from fewtok.runtime.messages import unsigned
from fewtok.runtime.storage import path_or_url, url_of

OnSequences = Callable[[Source, bool], None]  # a file, and whether most of its input is like it

_LAYOUT_FILES = (hub_folders.CARD, MIX)  # by their content, what kind of folder they lie in
_METADATA_FILES = (hub_folders.INFOS, hub_folders.SAVED_SPLITS)


def read_file(
    reading: Reading, raw: RawFile, on_sequences: OnSequences, inputs: Container[str]
) -> Generator[Item, None, bool]:
    """Yield a file's records; return False if it is left out. `inputs` are all the paths of the corpus."""
    from fewtok.runtime.array_files import is_array_file, starts_as_array_file

    source, head = reading.source, reading.stream.peek(START_BYTES)
    if url_of(source) and not source.named:  # where listing does not look into every file
        if is_page(PurePath(source)) and REPORT_MARK.encode() in head:
            return False
        if starts_as_array_file(head) and not is_array_file(source):
            raise InputError(
                f"{source} holds data of fewtok's, and no text. If it is counts, end its name with .counts."
            )
    if is_array_file(source):
        problem = "holds counts or other data of fewtok's, and no text. Give the text itself"
    elif archives.is_archive(reading):
        if (yield from _read_members(reading, raw, on_sequences, inputs)):
            return True
        problem = "is an archive with no file of text in it. Check the path, or unpack the archives inside"
    elif (yield from _read_format(reading, on_sequences)):
        return True
    elif kind := unsupported_type(head):
        problem = f"is {kind}"
    else:
        flags = reading.remedies
        remedy = flags.wanted or f"Give {flags.format} and {flags.encoding} if it is text after all"
        problem = f"is a binary file, not text. {remedy}"
    if source.named:
        raise InputError(f"{source} {problem}.")
    return False


def _read_format(reading: Reading, on_sequences: OnSequences) -> Generator[Item, None, bool]:
    if not reading.stream.peek(1):
        yield 1, None, NO_FIELDS
    elif (reader := formats.choose(reading)) is None:
        return False
    elif isinstance(reader, SequenceReader):
        on_sequences(reading.source, True)
        yield from reader.blocks(reading) if reading.wants_blocks else reader(reading)
    else:
        yield from reader(reading)
    return True


def _read_members(
    reading: Reading, raw: RawFile, on_sequences: OnSequences, inputs: Container[str]
) -> Generator[Item, None, bool]:
    """Read an archive by the rules for a folder."""
    outer = copy.copy(reading)
    archive = outer.source
    hidden, binary = [], []
    with_sequences: list[Source] = []
    starts: dict[str, bytes] = {}
    described: set[str] = set()
    texts = 0
    for name, content in archives.members(outer):
        member = Source(f"{archive}/{name}", unsigned(f"{archive.name}/{name}"), None, named=False)
        if content is None or any(map(is_clutter, name.parts)):
            hidden.append(member.path)
            continue
        starts[str(name)] = content.peek(hub_folders.CARD_BYTES) if name.name in _LAYOUT_FILES else b""
        is_card = name.name == hub_folders.CARD and hub_folders.front_matter(starts[str(name)])
        if (is_card or name.name in _METADATA_FILES) and reading.options.screen:
            described.add(str(name))
            continue
        reading.start_member(member, decompress(content, raw, member=member))
        for twin in filter(
            inputs.__contains__, _unpacked_places(archive, name) if reading.options.screen else ()
        ):
            duplicate_inputs.refuse_unpacked_copy(
                twin, str(archive), reading.stream.peek(duplicate_inputs.COMPARED_BYTES)
            )
        if (yield from _read_format(reading, lambda source, _: with_sequences.append(source))):
            texts += 1
            for _ in reading.stream:  # to reach the member's checksum
                pass
        else:
            binary.append(member.path)
    reading.start_member(archive, outer.stream)
    if reading.options.screen:
        _check_layout(archive, starts, described)
    if with_sequences:
        on_sequences(with_sequences[0], 2 * len(with_sequences) >= texts)
    if texts:
        warn_left_out(hidden, "hidden or special", "Unpack the archive to read one.")
        warn_left_out(binary, "binary", "Unpack the archive, and convert them to text, to read them.")
    return bool(texts)


def _check_layout(archive: Source, starts: dict[str, bytes], described: set[str]) -> None:
    """Refuse an archive that held files which a folder would leave out. A tar shows that only at its end."""
    entries, remedy = entries_by_folder(starts), "Unpack it, and give the folder or one split of it"
    selector = Selector(
        str(archive), entries.__getitem__, lambda name, size: starts[name][:size], remedy=remedy
    )
    if others := starts.keys() - described - selector.corpus_among(starts.keys() - described):
        raise InputError(f"{archive} holds {min(others)}, which is no part of its corpus. {remedy}.")


def _unpacked_places(archive: Source, name: PurePosixPath) -> list[str]:
    """Where the usual tools put a member: beside the archive, or in a folder named after it."""
    path = PurePath(archive.path)
    return [path_or_url(path.parent / folder / name) for folder in ("", path.stem.removesuffix(".tar"))]
