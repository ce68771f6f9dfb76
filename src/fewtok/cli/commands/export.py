"""`fewtok export`: a tokenizer in another program's format."""

from pathlib import Path
from typing import Annotated

import fewtok
from fewtok.cli import options
from fewtok.cli.options import option
from fewtok.cli.output import print_fields, print_json, runtime_fields, written
from fewtok.runtime.storage import path_or_url


def export(
    folder: options.Folder,
    output: Annotated[Path, options.output("DIR", "The folder to write.")],
    format: Annotated[
        str,
        option("huggingface|tiktoken", "The format to write; tiktoken takes BPE only.", None, "huggingface"),
    ] = "huggingface",
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Write a tokenizer in Hugging Face's or tiktoken's format.

    Example: fewtok export my-tokenizer -o for-hub
    """
    tokenizer = fewtok.load(folder)
    files = [path_or_url(file) for file in tokenizer.export(output, format=format, overwrite=overwrite)]
    runtimes = tokenizer.runtimes()
    if json:
        result = {"format": format, "files": files, "runtimes": [each._asdict() for each in runtimes]}
        print_json(result | written(output=output))
    else:
        print_fields([*(("Saved to", file) for file in files), *runtime_fields(runtimes)])
