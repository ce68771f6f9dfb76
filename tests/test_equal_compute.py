"""The arithmetic of the study at equal FLOPs."""

from dataclasses import replace

import pytest

from experiments.equal_compute.plan import PLANS, ranking
from experiments.equal_compute.runs import Job
from experiments.equal_compute.tables import stage_table

JOB = Job("english", 8192, "bpe", 1, 4, 256, 1024, 0.75, 65_536, 1e-3, "development", 10**6)


def results(**bits_by_seed):
    return {
        replace(JOB, setting=setting, seed=seed): {"bits": bits and {"development": bits}}
        for setting, values in bits_by_seed.items()
        for seed, bits in enumerate(values)
    }


def test_settings_are_paired_with_bpe_by_seed():
    found = results(bpe=[1.0, 2.0, None], default=[0.99, 1.94, 0.5], phrases=[1.05])
    assert ranking(found) == pytest.approx({"default": -2, "bpe": 0, "phrases": 5})
    rows = stage_table(found, "development").splitlines()[2:]
    assert rows == ["| default | -2.00 ± 12.71 |", "| phrases | +5.00 |"]


def test_the_test_takes_the_best_of_the_search_with_new_seeds():
    plan = PLANS["cpu"]
    rates = {job: {"bits": {"validation": abs(job.rate - 2e-3)}} for job in plan.rates()}
    jobs = list(plan.test(rates, results(bpe=[1.0], phrases=[0.92], robust=[0.9], bias=[0.95])))
    tested = ["bpe", "default", "unconstrained", "portable", "phrases", "robust", "word-pooled"]
    assert [job.setting for job in jobs] == tested * plan.seeds
    assert {job.rate for job in jobs} == {2e-3}
    assert not {job.seed for job in jobs} & {job.seed for job in plan.search(rates)}
