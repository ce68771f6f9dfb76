"""A tokenizer in other programs' formats.

A format is a name in `EXPORT_FORMATS`. Most have a module of that name here, whose `files(tokenizer)` gives
the contents by file name, and whose `FOLDER` says which files `--overwrite` may replace.
"""

import importlib
from pathlib import Path

from fewtok.options import listing
from fewtok.runtime.errors import InputError
from fewtok.runtime.outputs import atomic_folder
from fewtok.runtime.storage import StrPath
from fewtok.tokenizer.definition import TokenizerDefinition
from fewtok.tokenizer.options import EXPORT_FORMATS


def write(tokenizer: TokenizerDefinition, path: StrPath, format: str, *, overwrite: bool) -> list[Path]:
    if format not in EXPORT_FORMATS:
        raise InputError(f"There is no export format {format!r}. Choose {listing(EXPORT_FORMATS)}.")
    if tokenizer.alphabet.name == "market":
        raise InputError(
            "A market tokenizer has no export: other libraries take text, and cannot put events into "
            "its bins. Open it with `fewtok.load`, or write its ids with `fewtok encode`."
        )
    exporter = importlib.import_module(f"{__name__}.{format}")
    if format == "gguf":  # a single file, which is written as a stream
        return [exporter.write_vocabulary(tokenizer, path, overwrite)]
    files = exporter.files(tokenizer)
    with atomic_folder(path, exporter.FOLDER, overwrite=overwrite) as folder:
        for name, content in files.items():
            (folder / name).write_bytes(content)
    return [Path(path) / name for name in files]
