"""`fewtok sweep`: several vocabulary sizes from one count."""

import re
from pathlib import Path
from typing import Annotated, Unpack

import fewtok
from fewtok.cli import numbers, options
from fewtok.cli.options import MODEL, SOLVING, option
from fewtok.cli.output import print_fields, print_json, written
from fewtok.runtime import progress
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import path_or_url


class Flags(options.ReadFlags, options.SpecialFlags, total=False):
    output: Annotated[Path, options.output("DIR", "Save each tokenizer as DIR/SIZE.")]
    split: options.Split
    digits: options.Digits
    overwrite: options.Overwrite
    width: Annotated[int, option("N", "Its hidden size. Names the size that takes the fewest FLOPs.", MODEL)]
    depth: options.Depth
    context: options.Context
    gap: options.Gap
    max_token_length: Annotated[int, option("N", "The most bytes in a learned token.", SOLVING, "32")]
    report: options.Report
    memory: options.Memory
    device: options.SolverDevice


def sweep(
    inputs: options.Inputs,
    sizes: Annotated[list[str], option("A,B", "Vocabulary sizes, such as 8k,16k,50000; k is 1,024.")],
    holdout: options.Holdout = None,
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Choose a vocabulary size: tokens, bound and BPE at each of several, and their cost to a model.

    Example: fewtok sweep corpus.jsonl --sizes 16k,32k,64k,128k --width 2048 --holdout 5%
    """
    from fewtok.cli.summaries.sweep import print_sweep

    for name in inputs:
        if re.fullmatch(r"[0-9]+[kK]?,?", name) and not Path(name).exists():
            raise InputError(f"{name} is no file. Join the --sizes with commas and no spaces: 8k,16k,32k.")
    with progress.shown():
        result = fewtok.sweep(
            inputs, sizes=",".join(sizes), holdout=numbers.share_or_inputs(holdout), **flags
        )
    if json:
        print_json(result.to_json() | written(output=flags.get("output"), report=flags.get("report")))
    else:
        print_sweep(result)
        if output := flags.get("output"):
            print_fields([("Saved to", f"{path_or_url(output)}, a folder for each size")])
