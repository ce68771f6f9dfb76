"""`export`: a saved tokenizer, or a model that has one, in another program's format."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from fewtok.options import takes
from fewtok.runtime import progress
from fewtok.runtime.storage import path_or_url
from fewtok.tokenizer import transformers_files as hf
from fewtok.tokenizer.backends.pretrained import load
from fewtok.tokenizer.export import gguf
from fewtok.tokenizer.export.compatibility import Runtime, runtimes_json
from fewtok.tokenizer.folder import DEFINITION
from fewtok.tokenizer.options import ExportOptions


@dataclass(frozen=True)
class Exported:
    format: str
    files: list[Path]
    runtimes: list[Runtime]

    def to_json(self) -> dict[str, Any]:
        return {
            "format": self.format,
            "files": [*map(path_or_url, self.files)],
            "runtimes": runtimes_json(self.runtimes),
        }


@takes(ExportOptions)
def export(options: ExportOptions) -> Exported:
    """Write the tokenizer in `folder` in another format. With `gguf`, a model in that folder goes too."""
    files = hf.files_in(options.folder)
    if options.format == "gguf" and (
        files(hf.MODEL_CONFIG) or (files(hf.TOKENIZER) and not files(DEFINITION))
    ):
        with progress.shown(options.progress):
            file = gguf.write_folder(options.folder, options.output, options.overwrite)
        return Exported(options.format, [file], [Runtime("llama.cpp", True)])
    tokenizer = load(options.folder)
    paths = tokenizer.export(options.output, format=options.format, overwrite=options.overwrite)
    return Exported(options.format, paths, tokenizer.runtimes())
