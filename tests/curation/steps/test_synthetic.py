import random

import numpy as np
import pytest
from checked import reasons, run
from corpus_samples import jsonl, save
from hypothesis import given
from hypothesis import strategies as st

from experiments import curate_checks as checks
from experiments import curate_planted as planted
from fewtok.curation.step import Page
from fewtok.curation.steps import synthetic
from fewtok.runtime.errors import InputError


def slow_longest(symbols):
    best = 0
    for period in range(1, len(symbols) // synthetic.MIN_LOOP_REPEATS + 1):
        same = "".join("01"[a == b] for a, b in zip(symbols, symbols[period:], strict=False))
        length = period + max(map(len, same.split("0")))
        best = max(best, length * (length >= synthetic.MIN_LOOP_REPEATS * period))
    return best if best >= synthetic.MIN_LOOP_LETTERS else 0


@given(st.integers(0, 999), st.integers(1, 50), st.integers(0, 250))
def test_loops_agree_with_their_slow_twin(seed, period, length):
    rng = np.random.default_rng(seed)
    start, unit, end = (rng.integers(26, size=size, dtype=np.uint32) for size in (20, period, 20))
    symbols = np.concatenate([start, np.resize(unit, length), end])
    loop = synthetic.longest_loop(symbols)
    assert (loop.length if loop else 0) == slow_longest(symbols.tolist())


def test_counting_on_is_a_loop_in_prose_and_a_table_in_code():
    counting = "\n".join(f"{n}. Check the value of item {n}" for n in range(30))
    pages = [counting, Page(counting, "a.py"), "我不知道该说什么。" * 30, " ".join(map(str, range(500)))]
    assert reasons("synthetic", pages, max_template_share=1) == ["loop", None, "loop", None]


def test_a_template_needs_enough_documents():
    rng = random.Random(0)
    texts = [
        planted.TEMPLATES[0].format(*(planted.noise(rng, 8, "abcdef") for _ in range(4))) for _ in range(20)
    ]
    assert reasons("synthetic", texts, memory_mib=1) == ["template"] * 20
    assert not any(reasons("synthetic", texts[:19], memory_mib=1))


def test_diversity_against_a_reference(data, tmp_path):
    real = [page.text[:1000] for page in checks.Data(data, most=300).pages("english")]
    reference = save(tmp_path / "reference.jsonl", jsonl(real[:150]))
    rng, words = random.Random(0), " ".join(real[150:]).split()
    stale = [f"{planted.templated(rng, words)} {text}" for text in real[150:]]
    fair, low = (
        run("synthetic", texts, reference=[reference], max_template_share=1)["diversity"]
        for texts in (real[150:], stale)
    )
    assert (fair["low"], low["low"]) == (False, True)
    assert fair["ratio"] == pytest.approx(1, abs=0.03)
    assert low["corpus"]["distinct_openings"] < 0.05 < 0.9 < low["reference"]["distinct_openings"]
    with pytest.raises(InputError, match="holds no text"):
        run("synthetic", real, reference=[save(tmp_path / "empty.txt", "")])
