"""A sweep as a table for a terminal."""

from fewtok.cli.tables import print_finding, print_table
from fewtok.training.sweep_result import Sweep
from fewtok.training.wording import sweep_figures, sweep_finding, sweep_remarks


def print_sweep(result: Sweep) -> None:
    figures = sweep_figures(result)
    print_table(
        [figure.label for figure in figures],
        ([figure.text(row) for figure in figures] for row in result.sizes),
    )
    print_finding(sweep_finding(result), sweep_remarks(result))
