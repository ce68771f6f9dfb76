"""Each extra is enough for its features, and a feature without its extra says so before it reads a corpus.

Nothing is installed. A folder of links to the distributions that an extra brings stands for its environment.
"""

import ast
import base64
import functools
import json
import os
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import numpy as np
import pyarrow
import pyarrow.parquet
import pytest
import safetensors.numpy
import sentencepiece
import tokenizers
from causal_models import save_model
from markets import made_up_bars, write
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name
from prose import prose, write_texts
from sequence_samples import fastq, random_reads

ROOT = Path(__file__).resolve().parents[1]
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
EXTRAS = PROJECT["optional-dependencies"]

CORE = [
    "train corpus.jsonl -o own --vocab-size 300",
    "train corpus.jsonl -o merges --vocab-size 300 --method bpe --split llama3",
    "train corpus.jsonl -o chatty --vocab-size 300 --chat",
    "compare corpus.jsonl -t own",
    "curate corpus.jsonl --dry-run --steps secrets,pii",
    "encode own corpus.jsonl -o shards --format nanogpt",
    "train reads.fastq -o dna --vocab-size 20 --method quality",
]
FEATURES = {
    "parquet": ["count corpus.jsonl table.parquet -o table.counts"],
    "chat": ["encode chatty chat.jsonl -o chats --format megatron"],
    "compare": [
        "certify bert/tokenizer.json corpus.jsonl",
        "compare corpus.jsonl -t pieces.model",
        "compare corpus.jsonl -t bytes.tiktoken#gpt2",
    ],
    "export": ["export merges --format gguf -o merges.gguf"],
    "report": [
        "compare corpus.jsonl -t own --report compared.html",
        "train corpus.jsonl -o reported --vocab-size 300 --report trained.html",
    ],
    "social": [
        "train corpus.jsonl -o posts --vocab-size 300 --method quality --quality-from social"
        " --embedding-model bert"
    ],
    "market": ["train bars.csv -o bars --vocab-size 8000 --method bpe"],
    "curate": [
        "curate corpus.jsonl page.html -o curated",
        *(
            f"curate corpus.jsonl --dry-run --steps {step}"
            for step in ("repair", "language", "profanity", "license")
        ),
        "budget own corpus.jsonl --identify-language",
    ],
    "cluster": ["count file://HERE/corpus.jsonl -o url.counts"],
    "lm": [
        "evaluate -t own --train corpus.jsonl --test test.jsonl --depth 1 --width 64 --context-bytes 64"
        " --train-bytes 2k --batch-bytes 1k --lr 0.01 --seeds 1",
        "tune reads.fastq -o tuned --vocab-size 20 --rounds 1 --policy-steps 0 --score-steps 1",
        "train corpus.jsonl -o tensors --vocab-size 260 --device torch-cpu --gap 50",
    ],
    "adapt": ["adapt llama corpus.jsonl -o adapted --add 9 --train-tokens 1 --test-bytes 1"],
    "classifier": ["curate corpus.jsonl --dry-run --steps profanity --set profanity.model=bert"],
}
CASES = [(extra, command) for extra, commands in FEATURES.items() for command in commands]


@functools.cache
def closure(extra=None):
    """The names of the distributions that pip would install for an extra, or for the core."""
    seen, waiting = set(), [("fewtok", ""), ("fewtok", extra or "")]
    while waiting:
        name, part = wanted = waiting.pop()
        if wanted in seen:
            continue
        seen.add(wanted)
        own = EXTRAS[part] if name == "fewtok" and part else PROJECT["dependencies"]
        for need in map(Requirement, own if name == "fewtok" else metadata.requires(name) or ()):
            if not need.marker or need.marker.evaluate({"extra": part}):
                waiting += [(canonicalize_name(need.name), part) for part in ("", *need.extras)]
    return {name for name, _ in seen} - {"fewtok"}


@functools.cache
def contents(name):
    """What a distribution put at the top of site-packages."""
    installed = metadata.distribution(name)
    tops = {line.replace(",", "/").partition("/")[0] for line in installed.read_text("RECORD").splitlines()}
    return {Path(installed.locate_file(top)) for top in tops - {"..", "__pycache__"}}


@functools.cache
def modules(extra):
    return {path.name.partition(".")[0] for name in closure(extra) for path in contents(name)}


def linked(folder, names):
    folder.mkdir()
    for path in {path for name in names for path in contents(name)}:
        (folder / path.name).symlink_to(path)
    return str(folder)


def write_bert(folder):
    """A model without layers, which serves as a tokenizer, as embeddings and as a classifier."""
    folder.mkdir()
    tokenizer = tokenizers.ByteLevelBPETokenizer()
    tokenizer.train_from_iterator(prose(5), 270, show_progress=False, special_tokens=["[PAD]"])
    tokenizer.save(str(folder / "tokenizer.json"))
    about = {"tokenizer_class": "PreTrainedTokenizerFast", "pad_token": "[PAD]", "model_max_length": 512}
    (folder / "tokenizer_config.json").write_text(json.dumps(about))
    sizes = {"vocab_size": 270, "hidden_size": 4, "num_hidden_layers": 0, "num_attention_heads": 1}
    labels = {"id2label": {0: "fine", 1: "toxic"}}
    (folder / "config.json").write_text(json.dumps({"model_type": "bert"} | sizes | labels))
    rows = {"word": 270, "position": 512, "token_type": 2}
    shapes = {f"bert.embeddings.{name}_embeddings.weight": (count, 4) for name, count in rows.items()}
    layers = {"bert.embeddings.LayerNorm": (4,), "bert.pooler.dense": (4, 4), "classifier": (2, 4)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    random = np.random.default_rng(0)
    weights = {name: random.random(shape, np.float32) for name, shape in shapes.items()}
    safetensors.numpy.save_file(weights, folder / "model.safetensors")


def write_inputs(folder):
    write_texts(folder / "corpus.jsonl", prose(20))
    write(folder / "chat.jsonl", json.dumps({"messages": [{"role": "assistant", "content": "Hello."}]}))
    write_texts(folder / "test.jsonl", prose(2, seed=1))
    write(folder / "broken.jsonl", (folder / "corpus.jsonl").read_text("utf-8") + "{oops\n")
    write(folder / "page.html", f"<html><body><p>{prose(1)[0]}</p></body></html>")
    write(folder / "reads.fastq", fastq(random_reads(60)))
    write(folder / "bars.csv", made_up_bars(300))
    ranks = (f"{base64.b64encode(bytes([rank])).decode()} {rank}\n" for rank in range(256))
    write(folder / "bytes.tiktoken", "".join(ranks))
    pyarrow.parquet.write_table(pyarrow.table({"text": prose(5)}), folder / "table.parquet")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(prose(20)), model_prefix=folder / "pieces", vocab_size=40, minloglevel=2
    )
    write_bert(folder / "bert")
    save_model(folder / "llama")


def doomed(command):
    """With a corpus that cannot be read to its end, so that a late check is never reached."""
    return command.replace("corpus.jsonl", "broken.jsonl") + " --json"


@pytest.fixture(scope="module")
def outcome(tmp_path_factory):
    """Gives the exit code and the messages of a command."""
    folder = tmp_path_factory.mktemp("extras")
    write_inputs(folder)
    plan = {"core": CORE, linked(folder / "nothing", []): [doomed(command) for _, command in CASES]}
    for extra, commands in FEATURES.items():
        plan[linked(folder / f"for-{extra}", closure(extra) - closure())] = commands
    path = os.pathsep.join([str(ROOT / "src"), linked(folder / "core", closure())])
    subprocess.run(
        [sys.executable, "-S", "-P", ROOT / "tests" / "helpers" / "extras_runner.py"],
        input=json.dumps(plan).replace("HERE", str(folder)).encode(),
        cwd=folder,
        env=os.environ | {"PYTHONPATH": path, "OMP_NUM_THREADS": "1"},
        check=True,
    )
    return json.loads((folder / "outcomes.json").read_text().replace(str(folder), "HERE"))


@pytest.mark.parametrize("command", CORE + [command for _, command in CASES])
def test_the_core_or_one_extra_is_enough(outcome, command):
    code, said = outcome[command]
    assert code == 0, said


@pytest.mark.parametrize(("extra", "command"), CASES)
def test_a_missing_extra_is_named_before_the_corpus_is_read(outcome, extra, command):
    code, said = outcome[doomed(command)]
    assert code == 2 and f"[{extra}]" in said.partition("pip install")[2], said


def test_only_the_extras_for_networks_bring_torch():
    assert {extra for extra in (None, *FEATURES) if "torch" in closure(extra)} == {
        "lm",
        "adapt",
        "classifier",
    }


def test_every_extra_is_tested_and_documented_and_in_all():
    for_users = EXTRAS.keys() - {"all", "test", "dev", "bench"}
    assert {extra for extra in for_users if EXTRAS[extra]} == FEATURES.keys()
    assert Requirement(*EXTRAS["all"]).extras == for_users
    page = (ROOT / "docs" / "install.md").read_text("utf-8")
    assert not [extra for extra in for_users if f"| `{extra}` |" not in page]


def test_every_import_is_declared_and_every_require_names_an_extra_that_brings_it():
    # `compression` is the standard library's from Python 3.14, and `backports` serves those before.
    known = modules("all") | sys.stdlib_module_names | {"fewtok", "compression", "backports"}
    for file in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text("utf-8"))):
            match node:
                case ast.Import(names):
                    assert {alias.name.partition(".")[0] for alias in names} <= known, file
                case ast.ImportFrom(module):
                    assert module.partition(".")[0] in known, file
                case ast.Call(ast.Name("require"), [ast.Constant(module)], keywords):
                    given = next(word.value for word in keywords if word.arg == "extra")
                    extra = given.value if isinstance(given, ast.Constant) else "social"  # `hub_file`'s least
                    assert module.partition(".")[0] in modules(extra), f"{file}:{node.lineno}"
