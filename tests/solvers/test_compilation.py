import numba

from solvers.compilation import compiled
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
