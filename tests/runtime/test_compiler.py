import gc
import itertools
import math
import sys
import weakref

import numba
import numpy as np

from fewtok.runtime.compiler import Pipeline

compiled = numba.njit(pipeline_class=Pipeline)


@numba.njit(pipeline_class=Pipeline, no_cpython_wrapper=True)
def total(values):
    result = 0
    for value in values[1:]:
        result += value
    return result


def counts_references(function):
    return "NRT_decref" in function.inspect_llvm(function.signatures[0])


def test_min_and_max_agree_with_python():
    @compiled
    def extremes(a, b, c):
        return min(a, b), max(a, b), min(a, b, c), max(c, a, b), max(c, 0), min(np.uint16(7), c)

    for given in itertools.product([-1.5, 2.0, math.nan], [0.0, math.nan], [-3, 2**40]):
        np.testing.assert_equal(extremes(*given), (*extremes.py_func(*given)[:5], min(7, given[2])))


def test_only_a_kernel_that_makes_or_returns_an_array_counts_references():
    @compiled
    def borrows(values):
        return total(values[::2]) + len(values)

    @compiled
    def allocates(values):
        doubled = values + values
        values[:2] = doubled[1:3]
        return total(doubled), doubled

    @compiled
    def returns_a_view(values):
        return values[1:]

    values = np.arange(5)
    references, alive = sys.getrefcount(values), weakref.ref(values)
    assert borrows(values) == 11
    result, doubled = allocates(values)
    assert (result, doubled.tolist(), values.tolist()) == (20, [0, 2, 4, 6, 8], [2, 4, 2, 3, 4])
    assert sys.getrefcount(values) == references
    assert [counts_references(borrows), counts_references(allocates)] == [False, True]
    view = returns_a_view(values)
    del values
    assert (view.tolist(), alive() is None) == ([4, 2, 3, 4], False)
    del view
    assert alive() is None
    assert gc.isenabled()
