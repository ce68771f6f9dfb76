"""`fewtok mix`: from a recipe to shuffled stages."""

import time
from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument

import fewtok
from fewtok.cli import options
from fewtok.cli.options import RUNNING, option, switch
from fewtok.cli.output import (
    print_json,
    written,
)
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import path_or_url


class Flags(options.Threaded, total=False):
    tokenizer: Annotated[str, options.tokenizer("Count tokens with it.", "the recipe's")]
    dry_run: Annotated[bool, switch("--dry-run", "Show the plan, and write nothing.")]
    compress: options.Compress
    overwrite: options.Overwrite
    seed: Annotated[int, option("N", "Seeds the draw and the shuffle.", RUNNING, "the recipe's")]


def mix(
    recipe: Annotated[
        Path, Argument(metavar="RECIPE.toml", help="The sources, their weights and the stages.")
    ],
    output: Annotated[Path | None, options.output("DIR", "The folder to write.")] = None,
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Draw sources into shuffled stages by weights in tokens, and hold out validation documents.

    Example: fewtok mix recipe.toml -o mixed
    """
    started = time.monotonic()
    if output is None and not flags.get("dry_run"):
        raise InputError("There is nowhere to write the mix. Give -o DIR, or --dry-run to see the plan.")
    from fewtok.cli.summaries.dataset import print_mix

    result = fewtok.mix(recipe, output, progress=True, **flags)
    folder, seconds = None if flags.get("dry_run") else output, time.monotonic() - started
    if json:
        print_json(result.to_json() | written(output=folder) | {"seconds": seconds})
    else:
        print_mix(
            result,
            f"Saved to {path_or_url(folder)}, after {seconds:.1f} s." if folder else "Nothing was written.",
        )
