"""`--device`, from the option to the certificate."""

import json
import subprocess
import sys
from itertools import islice

import pytest
import torch
from prose import prose, write_texts

import fewtok
from fewtok.corpus import Corpus
from fewtok.runtime.errors import InputError, MissingExtra
from fewtok.training.convex.devices import check_device
from fewtok.training.convex.relaxation import Relaxation
from fewtok.training.convex.tensors import TensorRelaxation


@pytest.mark.parametrize("device", ["torch-cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def test_english_reaches_the_defaults_gap_and_verifies(cli, data, tmp_path, device):
    texts = [document.text for document in islice(Corpus(data / "english.jsonl.zst").documents(), 30)]
    corpus, folder = write_texts(tmp_path / "english.jsonl", texts), tmp_path / "tokenizer"
    default = fewtok.train(corpus, vocab_size=4096, gap=0.5, threads=1, device="cpu")
    flags = "--vocab-size", 4096, "--gap", 0.5, "--threads", 1, "--device", device
    assert cli("train", corpus, "-o", folder, *flags).exit_code == 0
    proof = fewtok.verify(folder, corpus)
    assert proof.gap_percent <= 0.5
    assert proof.gap_percent == pytest.approx(default.certificate.gap_percent, abs=0.05)
    assert proof.lower_bound <= default.certificate.tokens
    assert json.loads((folder / "manifest.json").read_text())["options"]["device"] == device
    assert "device" not in default.manifest["options"]


@pytest.fixture
def rounds(monkeypatch):
    """The class of the relaxation in each round. The kernels do the work of both, which is quicker."""
    seen, run = [], Relaxation._run
    for kind in Relaxation, TensorRelaxation:
        monkeypatch.setattr(kind, "_run", lambda self, *args: (seen.append(type(self)), run(self, *args)))
    return seen


@pytest.mark.parametrize(
    "options", [{"phrases": True}, {"robust": True}, {"balance": "lang"}, {"method": "bpe", "certify": True}]
)
def test_every_solve_of_a_run_is_on_the_device(rounds, options):
    records = [{"text": text, "lang": "ab"[index % 2]} for index, text in enumerate(prose(20))]
    fewtok.train(texts=records, vocab_size=300, max_passes=8, threads=1, device="torch-cpu", **options)
    assert set(rounds) == {TensorRelaxation}


def test_a_sweep_is_on_the_device(cli, rounds, tmp_path):
    corpus = write_texts(tmp_path / "prose.jsonl", prose(20))
    assert cli("sweep", corpus, "--sizes", "280,300", "--gap", 5, "--device", "torch-cpu").exit_code == 0
    assert set(rounds) == {TensorRelaxation}


@pytest.mark.parametrize(
    ("options", "message"),
    [({"device": "cuda:999"}, "--device cuda:999"), ({"device": "torch-cpu", "method": "bpe"}, "--certify")],
)
def test_a_device_is_refused_before_the_corpus_is_counted(options, message):
    texts = iter(prose(20))
    with pytest.raises(InputError, match=message):
        fewtok.train(texts=texts, vocab_size=300, **options)
    assert next(texts)


@pytest.mark.parametrize("name", ["gpu", "", "CUDA", "cuda:", "cuda:-1", "cuda:01", "mps", 0])
def test_an_unknown_device_is_refused(name):
    with pytest.raises(InputError, match="Choose from cpu, cuda, cuda:N, torch-cpu"):
        check_device(name)


def test_what_is_missing_is_named(monkeypatch):
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: False)
    with pytest.raises(InputError, match="needs a PyTorch built for CUDA"):
        check_device("cuda")
    monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    check_device("cuda:1")
    with pytest.raises(InputError, match="cuda:2 is absent: PyTorch finds 2"):
        check_device("cuda:2")
    monkeypatch.setitem(sys.modules, "torch", None)
    check_device("cpu")
    with pytest.raises(MissingExtra, match=r"torch-cpu needs the package 'torch'.*\[lm\]"):
        check_device("torch-cpu")


def test_the_default_loads_no_torch():
    train = "fewtok.train(texts=['to be, or not to be'], vocab_size=259, max_passes=1, device='cpu')"
    code = f"import sys, fewtok; print({train}.manifest['solver']['passes'] > 0, 'torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["True", "False"]
