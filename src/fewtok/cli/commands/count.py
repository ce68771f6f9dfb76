"""`fewtok count`: from a corpus to a counts file."""

from pathlib import Path
from typing import Annotated, Any, Unpack

import fewtok
from fewtok.cli import options
from fewtok.cli.options import SPECIALS, option, switch
from fewtok.cli.output import amount_read, print_fields, print_json, written
from fewtok.corpus.ranks import Rank
from fewtok.domains.keywords import SymbolKeywords
from fewtok.runtime.storage import path_or_url


class Flags(options.ReadFlags, options.ClusterFlags, SymbolKeywords, total=False):
    domain: options.Domain
    split: options.Split
    digits: options.Digits
    special: Annotated[
        list[str],
        option("TEXT", "A special token, whose spelling is not counted.", SPECIALS, "<|endoftext|>"),
    ]
    no_special: Annotated[bool, switch("--no-special", "Count <|endoftext|> as text.", SPECIALS)]
    overwrite: options.Overwrite


def count(
    inputs: options.Inputs,
    output: Annotated[Path, options.output("FILE", "The counts file to write.")],
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Count a corpus once, to train from the counts many times. Counts files given as inputs are merged.

    Example: fewtok count corpus.jsonl -o corpus.counts
    """
    counts = fewtok.count(inputs, output=output, progress=True, **flags)
    if ranked := Rank.of(flags.get("rank"), flags.get("world_size")):
        output = ranked.output(output, inputs, ".counts")
    result: dict[str, Any] = counts.stats.to_json() | {"pieces": counts.total, "distinct_pieces": len(counts)}
    result["split"] = str(counts.split) if counts.split else None
    if counts.alphabet:
        result |= {"domain": counts.alphabet["type"], "symbols": int(counts.pieces.lengths @ counts.counts)}
    if json:
        print_json(result | written(output=output))
        return
    print_fields(
        [
            ("Corpus", amount_read(result, result.get("domain", "text"))),
            ("Pieces", f"{result['pieces']:,}"),
            ("Distinct pieces", f"{result['distinct_pieces']:,}"),
            ("Split rule", result["split"] or "none"),
            ("Saved to", path_or_url(output)),
        ]
    )
