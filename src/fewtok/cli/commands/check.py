"""`fewtok check`: are shards, a mix or a curated corpus still as they were written?"""

from pathlib import Path
from typing import Annotated, Unpack

from typer import Argument

import fewtok
from fewtok.cli import options
from fewtok.cli.output import print_folded, print_json
from fewtok.runtime.messages import counted


def check(
    folder: Annotated[Path, Argument(metavar="DIR", help="A folder that encode, mix or curate wrote.")],
    json: options.Json = False,
    **flags: Unpack[options.Threaded],
) -> None:
    """Check shards, a mix or a curated corpus against the checksums in their manifest. Exits 1 if one fails.

    Example: fewtok check shards
    """
    result = fewtok.check(folder, progress=True, **flags)
    if json:
        print_json(result.to_json())
    else:
        print_folded(f"{folder} is whole: {counted(result.files, 'file')}, {counted(result.bytes, 'byte')}.")
