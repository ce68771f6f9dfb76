"""`fewtok compare`: any number of tokenizers on any corpus."""

import os
from pathlib import Path
from typing import Annotated

from typer import Option
from typer.models import OptionInfo

from fewtok.cli import options
from fewtok.cli.output import print_json
from fewtok.cli.paths import check_apart
from fewtok.corpus import expand
from fewtok.runtime import progress
from fewtok.runtime.files import check_file_output

_GROUPS, _OUTPUT = "Groups", "Output"


def _option(metavar: str, help: str, panel: str) -> OptionInfo:
    return Option(metavar=metavar, help=help, rich_help_panel=panel)


def compare(
    inputs: options.Inputs,
    tokenizer: Annotated[
        list[str],
        Option(
            "--tokenizer",
            "-t",
            metavar="TOKENIZER",
            help="A fewtok folder; a Hugging Face name, folder or tokenizer.json; a SentencePiece model; "
            "a tiktoken name or file. Repeat it; the first is the baseline.",
        ),
    ],
    by: Annotated[
        str | None,
        _option("FIELD", "Also measure each value of a field, such as lang, or each file.", _GROUPS),
    ] = None,
    reference: Annotated[
        str | None,
        _option("GROUP", "On parallel text, what costs are set against; English unasked.", _GROUPS),
    ] = None,
    align: Annotated[
        str, _option("FIELD", "On parallel text, the field that translations share.", _GROUPS)
    ] = "id",
    metric: Annotated[
        list[str] | None,
        _option("KEY", "A metric to print for each group, such as fertility. Repeat it.", _GROUPS),
    ] = None,
    report: Annotated[
        Path | None, _option("FILE.html", "Write the report, one offline HTML file.", _OUTPUT)
    ] = None,
    csv: Annotated[
        Path | None, _option("FILE.csv", "Write every metric, for all groups, as CSV.", _OUTPUT)
    ] = None,
    passages: Annotated[
        int, _option("N", "Passages of the corpus to show in the report; with 0 it quotes none.", _OUTPUT)
    ] = 6,
    context: Annotated[int, Option(min=1, metavar="TOKENS", help="The context window's size.")] = 8192,
    seed: Annotated[int, Option(metavar="N", help="Seeds the intervals and the sample of passages.")] = 0,
    text_field: options.TextField = None,
    on_error: options.OnErrorOption = options.OnError.stop,
    encoding: options.Encoding = None,
    format: options.Format = None,
    threads: options.Threads = None,
    overwrite: options.Overwrite = False,
    json: options.Json = False,
) -> None:
    """Measure tokenizers on a corpus: compression, fairness, fidelity and speed, overall and by any field."""
    from fewtok.measure import compare as measure
    from fewtok.measure.report import check_report_output
    from fewtok.measure.terminal import check_group_metrics, print_comparison

    check_group_metrics(metric or [], by)
    if report:
        check_report_output(report, overwrite=overwrite)
    if csv:
        check_file_output(csv, overwrite=overwrite)
    sources = expand(inputs)
    check_apart([report, csv], sources, tokenizer)
    if threads:  # Hugging Face's library takes its thread count from here alone, at its first batch
        os.environ["RAYON_NUM_THREADS"] = str(threads)

    with progress.shown():
        result = measure(
            sources,
            tokenizer,
            by=by,
            reference=reference,
            align=align,
            context=context,
            passages=passages,
            seed=seed,
            text_field=text_field,
            on_error=on_error,
            encoding=encoding,
            format=format,
            threads=threads,
        )
        for path, save in ((csv, result.save_csv), (report, result.save_report)):
            if path:
                save(path, overwrite=overwrite)
                progress.note(f"Wrote {path}")
    if json:
        print_json(result.to_json())
    else:
        print_comparison(result, metric or [])
