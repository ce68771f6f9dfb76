"""What a shell offers at the Tab key."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from typer.testing import CliRunner

from fewtok.cli.app import COMMANDS, build_app


def offered(line):
    words = line.split(" ")
    asking = {"_FEWTOK_COMPLETE": "complete_bash", "COMP_WORDS": line, "COMP_CWORD": str(len(words) - 1)}
    return CliRunner().invoke(build_app(), [], env=asking, prog_name="fewtok").stdout.split()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("", list(COMMANDS)),
        ("c", ["certify", "compare", "count", "curate", "check"]),
        ("word-pooled ", ["train", "score", "generate"]),
        ("train a.txt --voc", ["--vocab-size"]),
        ("train --method ", ["convex", "bpe", "quality"]),
        ("train --vocab-size 8k --split gp", ["gpt2", "gpt4"]),
        ("train --domain d", ["dna"]),
        ("count --format js", ["jsonl", "json"]),
        ("encode --format ", ["megatron", "datatrove", "nanogpt", "llmc", "parquet"]),
        ("word-pooled train --preset d1", ["d12"]),
        ("curate --steps pii,p", ["pii,profanity"]),
        ("train ", []),  # so the shell offers paths
        ("train a.txt -o ", []),
        ("train --holdout ", []),
        ("--version tr", ["train"]),
    ],
)
def test_what_is_offered(line, expected):
    assert offered(f"fewtok {line}") == expected


def test_the_choices_are_the_librarys():
    from fewtok.corpus.formats import FORMATS
    from fewtok.curation.options import STEPS
    from fewtok.dataset.options import DUPLICATES
    from fewtok.dataset.shard_formats import LAYOUTS
    from fewtok.domains import DOMAINS
    from fewtok.split.patterns import GROUPINGS, NAMED
    from fewtok.training.merges.quality import ASSOCIATIONS
    from fewtok.training.methods import METHODS
    from fewtok.training.options import ROUNDINGS

    for line, known in {
        "train --method": METHODS,
        "train --rounding": ROUNDINGS,
        "train --association": ASSOCIATIONS,
        "train --split": NAMED,
        "train --digits": GROUPINGS,
        "train --domain": DOMAINS,
        "train --format": FORMATS,
        "decode --format": LAYOUTS,
        "budget --duplicates": DUPLICATES,
        "curate --steps": [*STEPS, "default"],
    }.items():
        assert set(offered(f"fewtok {line} ")) == set(known), line


def test_the_choices_for_models_are_the_librarys():
    from fewtok.learn.evaluation.tasks import TASKS

    assert set(offered("fewtok evaluate --task ")) == {*TASKS, "all"}


def test_bash_completes_with_the_script_and_nothing_heavy_is_loaded(unavailable):
    program = Path(sys.executable).with_name("fewtok")
    if not (shutil.which("bash") and program.exists()):
        unavailable("there is no bash, or no installed fewtok command")
    program = shlex.quote(str(program))
    script = f"""
        eval "$(_FEWTOK_COMPLETE=source_bash {program})"
        complete -p fewtok
        export PYTHONPROFILEIMPORTTIME=1
        COMP_WORDS=(fewtok tune --domain m) COMP_CWORD=3
        _fewtok_completion {program} && echo "${{COMPREPLY[@]}}"
    """
    run = subprocess.run(["bash", "-c", script], capture_output=True, text=True, env=os.environ, check=True)
    assert run.stdout.splitlines() == ["complete -o default -F _fewtok_completion fewtok", "market"]
    loaded = {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}
    assert "typer" in loaded
    assert not loaded & {"numpy", "numba", "torch"}


def test_counting_starts_without_numbas_compiler():
    """A kernel that calls one of NumPy's allocating functions would load it, even from the cache."""
    code = "import sys, fewtok; fewtok.count(texts=['a <|endoftext|>']); print(*sys.modules)"
    runs = [subprocess.run([sys.executable, "-c", code], capture_output=True, check=True) for _ in range(2)]
    assert b"numba.np.arrayobj" not in runs[1].stdout.split()


def test_no_command_loads_numpy_until_it_runs():
    code = "import sys, fewtok.cli.app as app; app.every_command(); print('numpy' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "False"
