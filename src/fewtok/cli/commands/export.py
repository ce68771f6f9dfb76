"""`fewtok export`: a tokenizer in another program's format."""

from typing import Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import print_fields, print_json, runtime_fields, written
from fewtok.runtime.storage import path_or_url
from fewtok.tokenizer.options import ExportOptions


@flags_of(ExportOptions)
def export(json: Json = False, **keywords: Any) -> None:
    """Write a tokenizer in Hugging Face's or tiktoken's format.

    Example: fewtok export my-tokenizer -o for-hub
    """
    from fewtok.tokenizer.export.runtimes import runtimes_json

    options = ExportOptions(**keywords)
    tokenizer = fewtok.load(options.folder)
    paths = tokenizer.export(options.output, format=options.format, overwrite=options.overwrite)
    files = [path_or_url(path) for path in paths]
    if json:
        result = {"format": options.format, "files": files, "runtimes": runtimes_json(tokenizer)}
        print_json(result | written(output=options.output))
    else:
        print_fields([*(("Saved to", file) for file in files), *runtime_fields(tokenizer.runtimes())])
