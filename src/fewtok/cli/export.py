"""`fewtok export`: a tokenizer in another program's format."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Option

from fewtok.cli.options import Folder, Json, Overwrite
from fewtok.cli.output import print_fields, print_json
from fewtok.cli.tokens import runtime_fields


class Format(StrEnum):
    huggingface = "huggingface"
    tiktoken = "tiktoken"


def export(
    folder: Folder,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder to write.")],
    format: Annotated[Format, Option(help="tiktoken takes BPE tokenizers only.")] = Format.huggingface,
    overwrite: Overwrite = False,
    json: Json = False,
) -> None:
    """Write a tokenizer in Hugging Face's or tiktoken's format.

    Example: fewtok export my-tokenizer -o for-hub
    """
    from fewtok.tokenizer import load

    tokenizer = load(folder)
    files = [str(file) for file in tokenizer.export(output, format=format.value, overwrite=overwrite)]
    runtimes = tokenizer.runtimes()
    if json:
        print_json({"format": format, "files": files, "runtimes": [each._asdict() for each in runtimes]})
    else:
        print_fields([*(("Saved to", file) for file in files), *runtime_fields(runtimes)])
