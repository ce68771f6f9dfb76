"""`fewtok compare`: any number of tokenizers on any corpus."""

from pathlib import Path
from typing import Annotated, Unpack

import fewtok
from fewtok.cli import options
from fewtok.cli.options import MODEL, REPORTING, RUNNING, option
from fewtok.cli.output import print_json, written
from fewtok.runtime import progress
from fewtok.runtime.storage import path_or_url

_GROUPS = "Groups"


class Flags(options.ReadFlags, total=False):
    by: Annotated[str, option("FIELD", "Also measure each value of a field, such as lang, or each file.")]
    reference: Annotated[
        str, option("GROUP", "On parallel text, what costs are set against.", _GROUPS, "English")
    ]
    align: Annotated[
        str, option("FIELD", "On parallel text, the field that translations share.", _GROUPS, "id")
    ]
    context: Annotated[int, option("N", "Its context, in tokens.", MODEL, "8192", least=1)]
    report: options.Report
    csv: Annotated[Path, option("FILE.csv", "Write every metric, for all groups, as CSV.", REPORTING)]
    passages: options.Passages
    seed: Annotated[int, option("N", "Seeds the intervals and the sample of passages.", RUNNING, "0")]
    scheduler: options.Scheduler
    overwrite: options.Overwrite


def compare(
    inputs: options.Inputs,
    tokenizers: Annotated[
        list[str], options.tokenizer(f"{options.ANY_TOKENIZER} The first is the baseline.")
    ],
    metric: Annotated[
        list[str] | None, option("KEY", "A metric to print for each group, such as fertility.", _GROUPS)
    ] = None,
    json: options.Json = False,
    **flags: Unpack[Flags],
) -> None:
    """Measure tokenizers on a corpus: compression, fairness, fidelity and speed, overall and by any field.

    Example: fewtok compare corpus.jsonl -t openai-community/gpt2 -t my-tokenizer --report report.html
    """
    from fewtok.cli.summaries.comparison import print_comparison
    from fewtok.measure.compare.catalogue import check_group_metrics

    check_group_metrics(metric or [], flags.get("by"))
    with progress.shown():
        result = fewtok.compare(inputs, tokenizers, **flags)
        if path := flags.get("csv"):
            progress.note(f"Wrote {path_or_url(path)}")
    if json:
        print_json(result.to_json() | written(report=flags.get("report")))
    else:
        print_comparison(result, metric or [])
