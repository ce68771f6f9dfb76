"""Where the report of a training run may go."""

from collections.abc import Iterable
from numbers import Real
from pathlib import Path

from fewtok.corpus import Source, expand
from fewtok.corpus.output_guard import protect_inputs
from fewtok.runtime.errors import InputError
from fewtok.runtime.storage import StrPath
from fewtok.runtime.validation import as_number, is_percent
from fewtok.training.holdout import Holdout


def checked_holdout(
    holdout: Holdout, sources: list[Source], report: StrPath | None, output: StrPath | None, overwrite: bool
) -> Holdout:
    """`holdout` as a share or as its files, which a report must not replace either."""
    held: list[Source] = []
    if is_percent(holdout) and (share := as_number(holdout)) is not None:
        holdout = share
    if holdout is not None and not isinstance(holdout, Real | float):
        holdout = held = expand(holdout)
    if report:
        check_report(report, output, sources + held, overwrite)
    return holdout


def check_report(report: StrPath, output: StrPath | None, read: Iterable[StrPath], overwrite: bool) -> None:
    """Refuse a report that could not be written, or that would take the place of something else."""
    from fewtok.measure.report import check_report_output

    protect_inputs([report], read)
    place, folder = Path(report).resolve(), Path(output).resolve() if output else None
    if folder and folder.is_relative_to(place):
        raise InputError(f"{report} is in the way of the folder {output}. Choose another path for --report.")
    if folder and place.is_relative_to(folder) and place.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report} might replace a file of the tokenizer. Give a name that ends in .html.")
    check_report_output(report, overwrite=overwrite)
