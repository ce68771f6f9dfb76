import json
import subprocess
import sys
from contextlib import nullcontext

import pytest

from fewtok.training import precompile
from fewtok.training.options import TrainOptions

TOY_THEN_TEXT = """
import argparse, json, sys
from numba.extending import is_jitted
import fewtok
from fewtok.training.precompile import train_on_toy_counts

def kernels():
    modules = [module for name, module in sys.modules.items() if name.startswith("fewtok.")]
    jitted = {each for module in modules for each in vars(module).values() if is_jitted(each)}
    used = {each for each in jitted if each.signatures and each.stats.cache_path}
    return {f"{each.__module__}.{each.__name__}": len(each.signatures) for each in used}

train_on_toy_counts()
toy = kernels()
fewtok.train(texts=open(argparse.__file__).readlines(), vocab_size=400, threads=1)
print(json.dumps([toy, kernels()]))
"""


def test_the_toy_counts_need_the_kernels_of_text_but_none_that_count():
    toy, text = json.loads(subprocess.check_output([sys.executable, "-c", TOY_THEN_TEXT]))
    assert {name.split(".")[1] for name in toy} == {"training", "tokenizer", "certificate"}
    assert {name: text[name] for name in toy} == toy  # none was needed for other types
    solver = {name for name in text if ".convex." in name}
    assert len(solver - toy.keys()) <= len(solver) // 4


@pytest.mark.parametrize(
    ("changes", "starts"),
    [({}, True), ({"threads": 1}, False), ({"memory": "1GB"}, False), ({"method": "bpe"}, False)],
)
def test_a_second_process_needs_a_core_and_memory(monkeypatch, changes, starts):
    watched = []
    monkeypatch.setattr(precompile, "on_cache_miss", lambda *given: nullcontext(watched.append(given)))
    options = TrainOptions(**{"texts": ["a"], "vocab_size": 300, "threads": 2, "memory": "8GB"} | changes)
    with precompile.precompiling(options):
        assert bool(watched) == starts
