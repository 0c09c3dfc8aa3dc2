"""What ProcessPoolExecutor does, jobfan does: each test runs on both."""

import asyncio
import concurrent.futures as cf
import functools
import gc
import multiprocessing
import operator
import os
import queue
import sys
from concurrent.futures.process import BrokenProcessPool

import pytest
from calls import PATIENCE, Gate, alive, script, throw, until

import jobfan

pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")

POOLS = {
    "jobfan": jobfan.Executor,
    "standard": functools.partial(cf.ProcessPoolExecutor, mp_context=multiprocessing.get_context("fork")),
}


@pytest.fixture(params=POOLS, scope="module")
def pool(request):
    return POOLS[request.param]


@pytest.fixture(scope="module")
def ex(pool):
    with pool(2) as executor:
        yield executor


@pytest.fixture
def gate():
    gate = Gate()
    yield gate
    gate.open()


def test_submit(ex):
    future = ex.submit(dict, [("a", 1)], fn=2, self=3)
    assert isinstance(ex, cf.Executor) and isinstance(future, cf.Future)
    assert future.result() == {"a": 1, "fn": 2, "self": 3}
    assert (future.done(), future.running(), future.cancel(), future.exception()) == (True, False, False, None)


def test_wait_and_as_completed(ex, gate):
    slow, bad = ex.submit(gate, 1), ex.submit(int, "x")
    assert cf.wait([slow, bad], return_when=cf.FIRST_EXCEPTION) == ({bad}, {slow})
    with pytest.raises(cf.TimeoutError):
        slow.result(0.01)
    completed = cf.as_completed([slow, bad])
    assert next(completed) is bad
    gate.open()
    assert list(completed) == [slow]


def test_callbacks_may_submit_cancel_and_raise(ex, gate):
    first, got = ex.submit(gate), queue.SimpleQueue()
    first.add_done_callback(lambda _: 1 / 0)
    first.add_done_callback(lambda future: got.put(future.cancel()))
    first.add_done_callback(lambda _: got.put(ex.submit(abs, -3)))
    gate.open()
    assert got.get(timeout=PATIENCE) is False
    assert got.get(timeout=PATIENCE).result() == 3


@pytest.mark.parametrize("chunksize", [1, 3, 100])
def test_map(ex, chunksize):
    assert list(ex.map(pow, range(10), iter([2] * 7), chunksize=chunksize)) == [i**2 for i in range(7)]
    assert list(ex.map(abs, [], chunksize=chunksize)) == []


def test_map_raises_in_its_place(ex):
    results = ex.map(operator.truediv, [1, 1, 1], [1, 0, 2])
    assert next(results) == 1
    with pytest.raises(ZeroDivisionError):
        next(results)
    assert list(results) == []


@pytest.mark.parametrize("chunksize", [1, 2])
def test_map_that_times_out_cancels_the_rest(pool, gate, chunksize):
    with pool(1) as ex:
        results = ex.map(gate, range(20), timeout=0.01, chunksize=chunksize)
        gate.await_calls()
        with pytest.raises(cf.TimeoutError):
            next(results)
        del results
        ex.submit(abs, 1).cancel()  # which is answered only after the map's own request
        gate.open()
    assert len(gate.entries()) < 10


def test_map_that_is_left_cancels_the_rest(pool, gate):
    with pool(1) as ex:
        results = ex.map(operator.methodcaller("__call__"), [int, *(functools.partial(gate, i) for i in range(20))])
        assert next(results) == 0
        results.close()
        ex.submit(abs, 1).cancel()  # as above
        gate.open()
    assert len(gate.entries()) < 10


def test_map_that_is_never_read_runs_whole(pool, gate):
    with pool(1) as ex:
        ex.map(gate, range(8))
        gate.open()
    assert len(gate.entries()) == 8


def test_cancel_and_shutdown(pool, gate):
    ex = pool(1)
    futures = [ex.submit(gate, i) for i in range(10)]
    gate.await_calls()
    assert futures[0].running() and not futures[0].cancel()
    assert futures[8].cancel() and futures[8].cancel() and futures[8].cancelled()
    with pytest.raises(cf.CancelledError):
        futures[8].result()
    ex.shutdown(wait=False, cancel_futures=True)
    until(futures[9].cancelled)
    for refused in ex.submit, lambda f, x: ex.map(f, [x]):
        with pytest.raises(RuntimeError, match="after shutdown"):
            refused(abs, 1)
    gate.open()
    assert futures[0].result() == 0
    ex.shutdown()
    until(lambda: all(future.done() for future in futures))
    assert [i for i, _ in gate.entries()] == [i for i, future in enumerate(futures) if not future.cancelled()]


def test_with_waits_even_after_an_error(pool):
    with pytest.raises(KeyError), pool(1) as ex:
        futures = [ex.submit(os.getpid) for _ in range(5)]
        raise KeyError
    (worker,) = {future.result(0) for future in futures}
    assert not alive(worker)


def test_collected_executor_finishes_and_ends(pool, gate):
    future = pool(1).submit(gate, 4)
    gc.collect()
    gate.open()
    assert future.result() == 4
    until(lambda: not alive(gate.entries()[0][1]))


@pytest.mark.parametrize("name", ["jobfan.Executor", "concurrent.futures.ProcessPoolExecutor"])
def test_exit_with_no_shutdown_and_globals_of_an_initializer(name):
    source = f"""
        import concurrent.futures, jobfan, sys
        model, seen = None, []
        class Cache:
            value = None
        def load(value):
            global model
            model = Cache.value = value
            seen.append(value)
            sys.path.append("added")
        def use():
            return model, seen, Cache.value, sys.path[-1]
        if __name__ == "__main__":
            ex = {name}(1, initializer=load, initargs=[7])
            ex.submit(use).add_done_callback(lambda future: print(future.result()))
    """
    assert script(source) == "(7, [7], 7, 'added')\n"


def test_many_threads(ex):
    def work(n):
        return list(ex.map(operator.neg, range(n, n + 20))), ex.submit(abs, -n).result()

    with cf.ThreadPoolExecutor(8) as threads:
        assert list(threads.map(work, range(32))) == [([-i for i in range(n, n + 20)], n) for n in range(32)]


def test_asyncio(ex):
    async def main():
        run = functools.partial(asyncio.get_running_loop().run_in_executor, ex)
        return await asyncio.gather(run(pow, 2, 3), run(int, "x"), return_exceptions=True)

    value, error = asyncio.run(main())
    assert (value, type(error)) == (8, ValueError)


@pytest.mark.parametrize("error", [SystemExit(3), KeyboardInterrupt(), FileNotFoundError(2, "gone", "a.txt")], ids=repr)
def test_exception_keeps_its_type_and_traceback(ex, error):
    got = ex.submit(throw, error).exception()
    assert (type(got), str(got)) == (type(error), str(error))
    assert "raise error" in str(got.__cause__)


def test_failing_initializer_breaks_the_pool(pool):
    with pool(1, initializer=sys.exit, initargs=["no model"]) as ex:
        with pytest.raises(BrokenProcessPool):
            ex.submit(abs, 1).result()
        with pytest.raises(BrokenProcessPool):
            ex.submit(abs, 1)


def test_bad_arguments(pool, ex):
    with pytest.raises(ValueError, match="max_workers"):
        pool(0)
    with pytest.raises(TypeError, match="initializer"):
        pool(initializer=3)
    with pytest.raises(ValueError, match="chunksize"):
        ex.map(abs, [1], chunksize=0)
