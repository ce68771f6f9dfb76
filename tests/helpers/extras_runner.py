"""Runs commands for test_extras.py, each group with only its own folder of packages added to the core.

It runs under `python -S`. Groups are forks of this process, so that Numba starts once.
"""

import json
import multiprocessing
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from typer.testing import CliRunner

from fewtok.cli.app import build_app


def run(commands, packages=None):
    sys.path += [packages] if packages else []
    outcomes = {}
    for command in commands:
        result = CliRunner().invoke(build_app(), command.split())
        crash = repr(result.exception) if result.exit_code == 1 else ""
        outcomes[command] = result.exit_code, result.stderr + crash
    return outcomes


if __name__ == "__main__":
    plan = json.load(sys.stdin)
    outcomes = run(plan.pop("core"))
    for packages, commands in plan.items():
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as fork:
            outcomes |= fork.submit(run, commands, packages).result()
    Path("outcomes.json").write_text(json.dumps(outcomes))
