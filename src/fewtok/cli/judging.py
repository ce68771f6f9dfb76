"""Reading `--holdout` and checking `--report`, for the commands that train."""

import re
from pathlib import Path

from fewtok.cli.paths import check_apart
from fewtok.corpus import Source, expand
from fewtok.runtime.errors import InputError

_SHARE = re.compile(r"([+-]?(?:[0-9]+[.,]?[0-9]*|[.,][0-9]+)(?:[eE]-[0-9]+)?) ?(%?)")


def read_holdout(values: list[str] | None) -> float | list[Source] | None:
    """A number is a share; a file with a number for its name is given as `./5`."""
    if not values:
        return None
    matches = [_SHARE.fullmatch(value) for value in values]
    if not any(matches):
        return expand(values)
    if len(matches) > 1 or not matches[0]:
        raise InputError("--holdout takes one share, or any number of inputs. Leave the others out.")
    number, percent = matches[0].groups()
    return float(number.replace(",", ".")) / (100 if percent else 1)


def check_report(
    report: Path,
    output: Path | None,
    sources: list[Source],
    holdout: float | list[Source] | None,
    overwrite: bool,
) -> None:
    """Refuse a report that could not be written, or that would take the place of something else."""
    from fewtok.measure.report import check_report_output

    check_apart([report], sources + (holdout if isinstance(holdout, list) else []))
    place = report.resolve()
    if output and output.resolve().is_relative_to(place):
        raise InputError(f"{report} is in the way of the folder {output}. Choose another path for --report.")
    if output and place.is_relative_to(output.resolve()) and place.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report} might replace a file of the tokenizer. Give a name that ends in .html.")
    check_report_output(report, overwrite=overwrite)
