"""The experiment reaches into the solver, so a small run shows when a change has broken it."""

import subprocess
import sys
from pathlib import Path

from compared import write_records
from prose import prose


def test_a_small_run_fills_every_table_and_is_resumed(tmp_path):
    records = [{"text": text, "title": f"work {n % 60}"} for n, text in enumerate(prose(300))]
    command = [sys.executable, "-m", "experiments.paper", write_records(tmp_path / "corpus.jsonl", records)]
    command += ["--cache", tmp_path / "cache", "--sizes", "400", "--stability-sizes", "300"]
    command += ["--run", "bpe", "unigram", "roundings", "default"]
    first, second = (
        subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stdout == second.stdout
    assert (" tokens" in first.stderr, " tokens" in second.stderr) == (True, False)
    assert all("GreedTok" in line for line in first.stdout.splitlines() if "–" in line)
    rows = [line.strip("| ").split(" | ") for line in first.stdout.split("\n\n")[1].splitlines()[3:]]
    gaps = {label: float(gap) for label, gap in rows if gap != "–"}
    assert 0 <= gaps["fewtok"] < gaps["BPE"]
    assert 0 <= gaps["`det`"] <= gaps["`int`"]
