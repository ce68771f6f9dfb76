"""`fewtok count`: from a corpus to a counts file."""

from typing import Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import amount_read, print_fields, print_json, written
from fewtok.corpus.ranks import Rank
from fewtok.domains.options import CountOptions
from fewtok.runtime.storage import path_or_url


@flags_of(CountOptions)
def count(json: Json = False, **keywords: Any) -> None:
    """Count a corpus once, to train from the counts many times. Counts files given as inputs are merged.

    Example: fewtok count corpus.jsonl -o corpus.counts
    """
    counts, output = fewtok.count(**keywords, progress=True), keywords["output"]
    if rank := Rank.of(keywords.get("rank"), keywords.get("world_size")):
        output = rank.output(output, keywords["inputs"], ".counts")
    result: dict[str, Any] = counts.stats.to_json() | {"pieces": counts.total, "distinct_pieces": len(counts)}
    result["split"] = str(counts.split) if counts.split else None
    if counts.alphabet:
        result |= {"domain": counts.alphabet["type"], "symbols": int(counts.pieces.lengths @ counts.counts)}
    if json:
        print_json(result | written(output=output))
        return
    made_for = counts.extras.aims.flags
    print_fields(
        [
            ("Corpus", amount_read(result, result.get("domain", "text"))),
            ("Pieces", f"{result['pieces']:,}"),
            ("Distinct pieces", f"{result['distinct_pieces']:,}"),
            ("Split rule", result["split"] or "none"),
            *([("Made for", made_for)] if made_for else []),
            ("Saved to", path_or_url(output)),
        ]
    )
