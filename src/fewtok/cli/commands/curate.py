"""`fewtok curate`: from raw files to kept and removed documents."""

import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Unpack

import fewtok
from fewtok.cli import choices, options
from fewtok.cli.options import REPORTING, option, switch
from fewtok.cli.output import (
    amount_read,
    print_fields,
    print_folded,
    print_json,
    written,
)
from fewtok.corpus.ranks import Rank
from fewtok.runtime.storage import path_or_url

if TYPE_CHECKING:
    from fewtok.curation import Curation

_STEPS = "Steps"


class Flags(options.ReadFlags, options.ClusterFlags, total=False):
    dry_run: Annotated[bool, switch("--dry-run", "Audit: write nothing but a --report.")]
    tokenizer: Annotated[str, options.tokenizer("Count tokens with it.", "an estimate")]
    by: Annotated[str, option("FIELD", "The field that names the source.", None, "source, or else the file")]
    compress: options.Compress
    overwrite: options.Overwrite
    config: Annotated[Path, option("FILE.toml", "Steps and their options.", _STEPS)]
    benchmark: Annotated[list[Path], option("FILE", "Remove documents that hold its items.", _STEPS)]
    report: Annotated[Path, option("FILE.html", "Write the report here too.", REPORTING)]
    examples: Annotated[
        int,
        option("N", "Examples of each reason in the report; with 0 it quotes none.", REPORTING, "3", least=0),
    ]


def curate(
    inputs: options.Inputs,
    output: Annotated[
        Path | None, options.output("DIR", "The folder for kept/, removed/ and the report.")
    ] = None,
    steps: Annotated[
        list[str] | None,
        option(
            "A,B",
            f"Any of {options.listing(choices.STEPS)}, which stands for {', '.join(choices.DEFAULT_STEPS)}.",
            _STEPS,
            choices=choices.STEPS,
        ),
    ] = None,
    languages: Annotated[
        list[str] | None, option("A,B", "Keep only these languages, such as en,de.", _STEPS)
    ] = None,
    licenses: Annotated[
        list[str] | None, option("A,B", "Keep only code under these SPDX licences.", _STEPS)
    ] = None,
    assignments: Annotated[
        list[str] | None,
        option("STEP.OPTION=VALUE", "One option, such as near-dedup.threshold=0.9.", _STEPS, names=["--set"]),
    ] = None,
    classifier: Annotated[
        str | None, option("MODULE:FUNCTION", "Your function that scores a text's toxicity, 0 to 1.", _STEPS)
    ] = None,
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Repair, deduplicate, filter and redact a corpus. Each removed document is set aside with its reason.

    Example: fewtok curate corpus.jsonl -o curated --languages en,de
    """
    started = time.monotonic()
    from fewtok.corpus.manifests import REPORT
    from fewtok.curation.config import parse_assignment
    from fewtok.curation.steps.profanity import import_classifier

    result = fewtok.curate(
        inputs,
        output,
        steps=_joined(steps),
        languages=_joined(languages),
        licenses=_joined(licenses),
        options=[parse_assignment(text) for text in assignments or ()],
        classifier=None if classifier is None else import_classifier(classifier),
        progress=True,
        **flags,
    )
    saved, report = None if flags.get("dry_run") else output, flags.get("report")
    if saved and (ranked := Rank.of(flags.get("rank"), flags.get("world_size"))):
        saved = ranked.output(saved, inputs)
    report = report or (saved and saved / REPORT)
    if json:
        seconds = time.monotonic() - started
        print_json(result.to_json() | written(output=saved, report=report) | {"seconds": seconds})
    else:
        _print_summary(result, saved, report)


def _joined(lists: list[str] | None) -> str | None:
    return ",".join(lists) if lists else None


def _print_summary(result: "Curation", folder: Path | None, report: Path | None) -> None:
    from fewtok.curation.stats import finding, remarks, share

    fields = [("Corpus", amount_read(result.manifest))]
    for name, count in result.removed.items():
        removed = f"Removed {count:,} ({share(count, result.documents)}). " if count else ""
        fields.append((name, f"{removed}{result.notes[name].account.summary}".strip() or "Removed none."))
    if folder:
        fields.append(("Saved to", path_or_url(folder)))
    if report:
        fields.append(("Report", path_or_url(report)))
    print_fields(fields)
    for line in (finding(result.manifest), *remarks(result.manifest)):
        print_folded(line)
