import numba
import numpy as np
import pytest

from solvers.compilation import by_address, compiled, helper
from solvers.loops import rows


def cache_name():
    def loop(x):
        return x

    loop.__module__, loop.__code__ = rows.__name__, loop.__code__.replace(co_filename=rows.__file__)
    return compiled(loop).py_func.__qualname__


def test_two_versions_of_numba_share_no_cache_file(monkeypatch):
    name = cache_name()
    assert cache_name() == name
    monkeypatch.setattr(numba, "__version__", "0.1.0")
    assert cache_name() != name


def test_a_helper_takes_the_types_of_each_call():
    @helper
    def total(values, start):
        for value in values:
            start += value
        return start

    caller = numba.njit(lambda whole, real: (total(whole, 0), total(real, 0.25)))

    assert caller(np.array([2**60, 1]), np.array([0.5, 1])) == (2**60 + 1, 1.75)


def test_a_call_by_address_passes_on_results_and_errors_and_refuses_other_types():
    @numba.njit
    def above(values, limit):
        if limit < 0:
            raise ValueError("negative")
        count = 0
        for value in values:
            count += value > limit
        return count

    address, call = by_address(above, np.empty(1), 0.0)
    caller = numba.njit(lambda at, values, limit: call(at, (values, limit)))

    assert caller(address(), np.arange(5.0), 1.5) == 3
    with pytest.raises(ValueError, match="negative"):
        caller(address(), np.arange(5.0), -1.0)
    with pytest.raises(numba.TypingError):
        caller(address(), np.arange(5), 1.5)
