"""Keeping an output from replacing an input, and from being read as one."""

import functools
import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from fewtok.corpus.documents import STDIN, Source
from fewtok.corpus.duplicate_inputs import refuse_duplicates
from fewtok.corpus.sources import expand, list_sources
from fewtok.options import Inputs
from fewtok.runtime.array_files import is_array_file
from fewtok.runtime.errors import InputError
from fewtok.runtime.outputs import RealPaths, check_distinct, identity_of
from fewtok.runtime.storage import StrPath, path_or_url

_TOKENIZER_SUFFIXES = (".json", ".model", ".tiktoken")


def find_sources(inputs: Inputs, besides: StrPath | None, *, screen: bool = True) -> list[Source]:
    """The files to read, without the counts file, certificate or model at `besides`."""
    own = os.path.realpath(besides) if besides and is_array_file(besides) else None
    real_path = RealPaths()
    return [
        source
        for source in expand(inputs, screen=screen)
        if source.named or not own or real_path(source) != own
    ]


def sources_outside(inputs: Inputs, output: StrPath | None) -> list[Source]:
    """The files to read. An earlier run's folder may lie inside an input folder, and is then left out."""
    if output is None:
        refuse_duplicates(found := list_sources(inputs))
        return found
    found, identity, real_path = list_sources(inputs), identity_of(output), RealPaths()

    @functools.cache
    def is_inside(folder: str) -> bool:
        return identity in map(identity_of, (Path(folder), *Path(folder).parents))

    files = (source for source in found if source.data is None and source.path != STDIN)
    inside = {file for file in files if is_inside(os.path.dirname(real_path(file)))}  # noqa: PTH120
    for source in found:
        if source in inside and (source.named or len(inside) == len(found)):
            raise InputError(
                f"The input {source} lies in the output folder {path_or_url(output)}. Choose another folder."
            )
    refuse_duplicates(outside := [source for source in found if source not in inside])
    return outside


def protect_inputs(
    outputs: Iterable[StrPath | None], sources: Iterable[StrPath], tokenizers: object = ()
) -> None:
    """Refuse an output that would replace an input, a file of one of the tokenizers or another output."""
    if written := [output for output in outputs if output]:
        check_distinct(written, [*sources, *tokenizer_files(tokenizers)])


def tokenizer_files(tokenizers: object) -> list[Path]:
    """The files of a tokenizer, or of a list or dict of them. One that is already loaded has none."""
    if isinstance(tokenizers, Mapping | list | tuple):
        several = tokenizers.values() if isinstance(tokenizers, Mapping) else tokenizers
        return [file for tokenizer in several for file in tokenizer_files(tokenizer)]
    if not isinstance(tokenizers, str | os.PathLike):
        return []
    name = os.fspath(tokenizers)
    try:
        path = Path(name).expanduser()
        if path.is_dir():
            return [file for file in path.iterdir() if file.suffix in _TOKENIZER_SUFFIXES]
        return [file for file in (path, Path(name.partition("#")[0]).expanduser()) if file.is_file()]
    except (OSError, RuntimeError):  # no path at all, which opening the tokenizer will say
        return []
