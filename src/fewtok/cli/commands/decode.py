"""`fewtok decode`: from shards back to documents."""

import sys
from pathlib import Path
from typing import Annotated, TypedDict, Unpack

from typer import Argument

import fewtok
from fewtok.cli import choices, options
from fewtok.cli.options import option
from fewtok.cli.output import amount_read, print_fields, print_json, written
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import path_or_url


class Flags(TypedDict, total=False):
    format: Annotated[
        str,
        option(
            "NAME",
            f"The shards' format: {options.listing(choices.SHARD_FORMATS)}.",
            None,
            "by the files",
            choices=choices.SHARD_FORMATS,
        ),
    ]
    limit: Annotated[int, option("N", "Only the first documents, and no checksums.", least=0)]
    eos: options.EndToken
    overwrite: options.Overwrite


def decode(
    tokenizer: options.AnyTokenizer,
    shards: Annotated[list[str], Argument(metavar="SHARDS", help="Shard files, folders or globs.")],
    output: Annotated[
        Path | None, options.output("FILE", "The JSON Lines file to write.", "standard output")
    ] = None,
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Write the documents of shards, fewtok's or another tool's, as JSON Lines.

    Example: fewtok decode my-tokenizer shards --limit 3
    """
    if json and not output:
        raise InputError("--json prints a summary where the documents would go. Give a file for them in -o.")
    decoded = fewtok.decode(tokenizer, shards, output=output, progress=True, **flags)
    if not output:
        decoded.write(sys.stdout.buffer)
    elif json:
        print_json(decoded.to_json() | written(output=output))
    else:
        text = amount_read(decoded.to_json())
        print_fields([("Tokens", f"{decoded.tokens:,}"), ("Text", text), ("Saved to", path_or_url(output))])
