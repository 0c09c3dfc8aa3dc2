"""Functions, values, exceptions and the caller's surroundings reach a worker, and come back."""

import dataclasses
import functools
import logging
import math
import os
import pickle
import sys
import textwrap
import threading
from pathlib import Path

import numpy as np
import pytest
from calls import Gate, script, stored_sizes

import jobfan


@pytest.fixture(scope="module")
def ex():
    with jobfan.Executor(1) as executor:
        yield executor


UNGUARDED = """
    import abc, collections, dataclasses, enum, functools, typing, jobfan
    T = typing.TypeVar("T")
    class Colour(enum.Enum):
        RED = 1
    class Shape(abc.ABC):
        @abc.abstractmethod
        def area(self): ...
    @dataclasses.dataclass(frozen=True)
    class Square(Shape):
        side: int
        def area(self): return self.unscaled * SCALE
        @functools.cached_property
        def unscaled(self): return self.side ** 2
    @dataclasses.dataclass(slots=True)
    class Box(typing.Generic[T]):
        item: T
    class Pair(typing.NamedTuple):
        a: int
    Point = collections.namedtuple("Point", "x y")
    class Mine(Exception): pass
    @functools.lru_cache
    def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
    def adder(n): return lambda x: x + n
    def fail(): raise Mine(Colour.RED)
    SCALE = 2
    print("once")
    with jobfan.Executor(1) as ex:
        values = [Colour.RED, Square(2), Box(Square(1)), Pair(1), Point(1, 2), Square]
        back = list(ex.map(lambda x: x, values))
        assert back == values and list(map(type, back)) == list(map(type, values)), back
        assert ex.submit(lambda s: isinstance(s, Shape) and s.area(), Square(3)).result() == 18
        assert ex.submit(Square(1).area).result() == 2
        assert ex.submit(Square, 4).result() == Square(4)
        assert ex.submit(adder(1), 2).result() == ex.submit(adder, 1).result()(2) == 3
        assert ex.submit(fib, 60).result() == fib(60)
        assert ex.submit(lambda: fib.cache_info().currsize).result() == 61
        error = ex.submit(fail).exception()
        assert type(error) is Mine and error.args == (Colour.RED,) and "in fail" in str(error.__cause__)
"""


@pytest.mark.parametrize("how", ["script.py", "-c", "-"])
def test_definitions_of_main(how):
    assert script(UNGUARDED, how=how) == "once\n"


def test_call_gets_a_class_as_it_was_at_submission(ex):
    class Settings:
        rate = 0

    futures = []
    for Settings.rate in 1, 2, 1:
        futures.append(ex.submit(lambda: Settings.rate))
    assert [future.result() for future in futures] == [1, 2, 1]


def test_workers_stay_loaded(ex):
    assert len({ex.submit(os.getpid).result() for _ in range(3)}) == 1


def test_plain_values(ex):
    values = [None, 10**5000, "\udc80é\n", b"\0", 1j, {1: {2}}, -math.inf, "x" * (1 << 20)]
    assert list(ex.map(lambda x: x, values)) == values
    assert math.isnan(ex.submit(abs, math.nan).result())


def test_arrays(ex):
    big = np.arange(1 << 20, dtype="f8").reshape(1024, 1024)
    arrays = [big, big.T, big[::2, 1::3], big[:0], np.array(3), np.array([np.nan]), np.array([{}, None]), np.zeros(3, "M8[s]")]
    for sent, got in zip(arrays, ex.map(lambda a: a.flags.writeable and a, arrays), strict=True):
        np.testing.assert_array_equal(got, sent, strict=True)
        assert got.flags.writeable


def test_bound_arguments_are_stored_once_for_a_map():
    table = os.urandom(200_000)
    with jobfan.Executor(1) as ex:
        assert list(ex.map(functools.partial(bytes.__getitem__, table), range(50))) == list(table[:50])
        assert list(ex.map(lambda i: table[i], range(50))) == list(table[:50])
        assert len(table) < sum(stored_sizes()) < 4 * len(table)


def test_what_cannot_be_pickled_is_named_and_fails_alone(ex):
    class Unloadable:
        def __reduce__(self):
            return int, ("x",)

    lock = threading.Lock()
    failures = {
        r"argument 2\['a'\]\[0\], which is a _thread.lock": ex.submit(print, 1, {"a": [lock]}),
        "the argument end, which": ex.submit(print, end=lock),
        "variable lock, which": ex.submit(lambda: lock),
        r"the result\[1\], which is a builtins.generator": ex.submit(lambda: [1, (i for i in [])]),
        "cannot unpickle the result of task": ex.submit(Unloadable),
    }
    for message, future in failures.items():
        with pytest.raises(pickle.PickleError, match=message):
            future.result()
    assert isinstance(ex.submit(print, Unloadable()).exception(), ValueError)
    results = ex.map(bool, [1, lock])
    assert next(results) is True
    with pytest.raises(pickle.PicklingError, match="argument 1"):
        next(results)


def test_exceptions_with_odd_constructors(ex):
    class Two(Exception):
        def __init__(self, code, *, place):
            super().__init__(f"{code} at {place}")
            self.code, self.lock = code, threading.Lock()

    class Doubling(OSError):
        def __init__(self, word):
            super().__init__(5, f"bad {word}")

    @dataclasses.dataclass(frozen=True)
    class Frozen(Exception):
        code: int

    def fail(make):
        raise make()

    for make in lambda: Two(4, place="x"), lambda: Doubling("disk"), lambda: Frozen(4):
        got, wanted = ex.submit(fail, make).exception(), make()
        assert (type(got), str(got), getattr(got, "code", 0)) == (type(wanted), str(wanted), getattr(wanted, "code", 0))


def test_call_sees_the_surroundings_of_its_submission(ex, monkeypatch, tmp_path):
    gate, futures = Gate(), []
    ex.submit(gate)
    for name in "ab":
        (tmp_path / name).mkdir()
        (tmp_path / name / f"only_in_{name}.py").touch()
        with monkeypatch.context() as patch:
            patch.chdir(tmp_path / name)
            patch.setattr(sys, "argv", ["script", name])
            patch.setattr(sys, "path", [str(tmp_path / name), *sys.path])
            futures.append(ex.submit(lambda m: (__import__(m).__name__, sys.argv, Path.cwd(), sys.executable), f"only_in_{name}"))
    gate.open()
    assert [f.result() for f in futures] == [(f"only_in_{n}", ["script", n], tmp_path / n, sys.executable) for n in "ab"]


def test_call_does_not_inherit_the_directory_of_the_last(ex):
    os.mkdir("gone")
    ex.submit(lambda: (os.chdir("gone"), os.rmdir("../gone"))).result()
    assert ex.submit(os.getcwd).result() == os.getcwd()


def test_level_of_the_caller_wins_over_that_of_an_import():
    Path("library.py").write_text("import logging\nlog = logging.getLogger('library')\nlog.setLevel('ERROR')")
    source = """
        import jobfan, library
        library.log.setLevel(10)
        with jobfan.Executor(1) as ex:
            print(ex.submit(lambda: library.log.level).result())
    """
    assert script(source) == "10\n"


def test_module_that_makes_calls_as_it_is_imported_is_told_so():
    source = """
        import jobfan, os
        def f(): pass
        os.environ["DEPTH"] += "."
        if len(os.environ["DEPTH"]) < 4:
            with jobfan.Executor(1, quiet=True) as ex:
                print(ex.submit(f).exception())
    """
    Path("eager.py").write_text(textwrap.dedent(source))
    assert "makes calls of its own as it is imported" in script("import eager", DEPTH="")


def test_logging(ex, caplog, capsys):
    def talk():
        log = logging.getLogger("volume.chunks")
        log.debug("hidden")
        log.info("chunk %d", 3, extra={"size": 8})
        logging.getLogger("other").info("hidden")
        try:
            int("x")
        except ValueError:
            log.exception("gave up")

    caplog.set_level(logging.INFO, "volume")
    future = ex.submit(talk)
    future.result()
    assert caplog.record_tuples == [("volume.chunks", logging.INFO, "chunk 3"), ("volume.chunks", logging.ERROR, "gave up")]
    assert (caplog.records[0].size, caplog.records[0].funcName) == (8, "talk")
    assert "ValueError" in caplog.text and "chunk 3" in future.stderr
    assert "chunk 3" not in capsys.readouterr().err
