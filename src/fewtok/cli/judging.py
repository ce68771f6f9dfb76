"""Reading `--holdout`, and keeping outputs apart from inputs, for the commands that train."""

import re
from collections.abc import Iterable
from pathlib import Path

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


def training_sources(inputs: Iterable[str], output: Path | None) -> list[Source]:
    """An earlier run's output is no part of the folder or glob that it lies in."""
    return [
        source
        for source in expand(inputs)
        if source.named or not (output and Path(source).resolve().is_relative_to(output.resolve()))
    ]


def check_report(
    report: Path,
    output: Path | None,
    sources: list[Source],
    holdout: float | list[Source] | None,
    overwrite: bool,
) -> None:
    """Refuse a report that could not be written, or that would take the place of something else."""
    from fewtok.measure.report import check_report_output

    place, read = report.resolve(), sources + (holdout if isinstance(holdout, list) else [])
    if any(place == Path(source).resolve() for source in read):
        raise InputError(f"{report} is also an input, and would be lost. Choose another path for --report.")
    if output and output.resolve().is_relative_to(place):
        raise InputError(f"{report} is in the way of the folder {output}. Choose another path for --report.")
    if output and place.is_relative_to(output.resolve()) and place.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{report} might replace a file of the tokenizer. Give a name that ends in .html.")
    check_report_output(report, overwrite=overwrite)
