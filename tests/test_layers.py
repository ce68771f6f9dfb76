import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import fewtok
import fewtok.certificate

LAYERS = [
    "version", "runtime", "options", "redaction", "corpus", "split", "counts", "certificate",
    "tokenizer", "domains", "recipe", "objective", "measure", "verification", "training",
    "curation", "dataset", "learn", "cli",
]  # fmt: skip
PACKAGE = Path(fewtok.__file__).parent


def imported(file):
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file}: imports are absolute, so that kernels' caches can follow them"
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def test_imports_point_one_way():
    for file in PACKAGE.glob("*/**/*.py"):
        allowed = LAYERS[: LAYERS.index(file.relative_to(PACKAGE).parts[0]) + 1]
        for package, *inner in (module.split(".") for module in imported(file)):
            layer = inner[0] if inner else "cli"  # only the commands may use the public names
            assert package != "fewtok" or layer in allowed, f"{file} imports {inner}"


def test_there_is_no_import_circle():
    """Imports inside functions and under TYPE_CHECKING count too. A CycleError lists the modules."""
    files = {
        ".".join(file.relative_to(PACKAGE.parent).with_suffix("").parts).removesuffix(".__init__"): file
        for file in PACKAGE.rglob("*.py")
    }
    graph = {
        module: {name if name in files else name.rpartition(".")[0] for name in imported(file)} & files.keys()
        for module, file in files.items()
    }
    assert "fewtok.curation.step" in graph["fewtok.curation.executor"]
    TopologicalSorter(graph).prepare()


def test_the_checker_knows_nothing_of_the_solver():
    code = "import sys, fewtok; fewtok.verify; print([m for m in sys.modules if 'fewtok.training' in m])"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_the_solver_uses_none_of_the_code_that_computes_a_bound():
    """It shares the data of a certificate and the token trie, as docs/method.md says."""
    names = {name for file in (PACKAGE / "training").glob("[cm]*/*.py") for name in imported(file)}
    used = {name.split(".")[2] for name in names if name.startswith("fewtok.certificate.")}
    assert used - set(fewtok.certificate.__all__) == {"certificate", "constraints", "token_trie"}


def test_import_and_help_load_nothing_heavy():
    log = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fewtok", "--help"],
        capture_output=True,
        text=True,
        check=True,
    ).stderr
    loaded = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "fewtok" in loaded
    assert not loaded & {"numba", "numpy", "torch"}


def test_every_public_name_resolves():
    for name in fewtok.__all__:
        assert callable(getattr(fewtok, name)) or name == "__version__"
