"""`fewtok count` and `curate`: the commands that read a corpus and need no tokenizer."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any

import fewtok
from fewtok.cli.flags import Json, flags_of
from fewtok.cli.output import amount_read, print_fields, print_folded, print_json, written
from fewtok.corpus.ranks import Rank
from fewtok.curation.options import STEPS_PANEL, CurateOptions
from fewtok.domains.options import CountOptions
from fewtok.options import Flag
from fewtok.runtime.storage import StrPath, path_or_url

if TYPE_CHECKING:
    from fewtok.curation import Curation

_SET = Flag(
    "STEP.OPTION=VALUE",
    "One option, such as near-dedup.threshold=0.9.",
    STEPS_PANEL,
    names=["--set"],
    repeats=True,
)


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


@flags_of(CurateOptions)
def curate(assignments: Annotated[Sequence[str], _SET] = (), json: Json = False, **keywords: Any) -> None:
    """Repair, deduplicate, filter and redact a corpus. Each removed document is set aside with its reason.

    Example: fewtok curate corpus.jsonl -o curated --languages en,de
    """
    started = time.monotonic()
    from fewtok.corpus.output_manifests import REPORT
    from fewtok.curation.config import parse_assignment
    from fewtok.curation.steps.profanity import import_classifier

    for name in keywords.keys() & {"steps", "languages", "licenses"}:
        keywords[name] = ",".join(keywords[name])
    if "classifier" in keywords:
        keywords["classifier"] = import_classifier(keywords["classifier"])
    result = fewtok.curate(**keywords, options=list(map(parse_assignment, assignments)), progress=True)
    report = keywords.get("report") or (result.folder and result.folder / REPORT)
    if json:
        seconds = time.monotonic() - started
        print_json(result.to_json() | written(output=result.folder, report=report) | {"seconds": seconds})
    else:
        _print_curation(result, report)


def _print_curation(result: "Curation", report: StrPath | None) -> None:
    from fewtok.curation.manifest import share

    fields = [("Corpus", amount_read(result.manifest))]
    for name, count in result.removed.items():
        removed = f"Removed {count:,} ({share(count, result.documents)}). " if count else ""
        fields.append((name, f"{removed}{result.steps[name].account.summary}".strip() or "Removed none."))
    if result.folder:
        fields.append(("Saved to", path_or_url(result.folder)))
    if report:
        fields.append(("Report", path_or_url(report)))
    print_fields(fields)
    for line in (result.stats.headline(), *result.stats.remarks()):
        print_folded(line)
