"""The executor."""

import concurrent.futures
import copy
import functools
import itertools
import os
import time
import warnings
import weakref
from collections.abc import Callable, Iterable, Iterator, Mapping
from types import TracebackType
from typing import ParamSpec, TypeVar, cast

from . import _timers
from ._connection import Reply
from ._flags import flags_for
from ._future import Future
from ._packing import Batch, name_of, parameters_of
from ._results import Results
from ._session import Resources, Session, Settings

P = ParamSpec("P")
T = TypeVar("T")
Self = TypeVar("Self", bound="Executor")

_IN_PROCESS = ("sequential", "debug_sequential")
# These only say where and how workers run. Any other promises something that calls in the caller's process do not get.
_ABOUT_WORKERS = {"pack", "linger", "use_allocation", "max_requeues", "max_queued", "max_poll", "load_timeout", "grace"}
_ABOUT_WORKERS |= {"dir", "no_record", "force", "retry_delay", "verbose"}


class Executor(concurrent.futures.Executor):
    """Runs functions in processes on this machine or on Slurm, as ProcessPoolExecutor does here.

    >>> with Executor(strategy="slurm", job_resources={"mem": "1G"}, pack=4, retries=2) as ex:
    ...     arrays = list(ex.map(downsample, chunks))

    With name=, a script that is started again gets its stored results. quiet keeps what
    calls print out of the caller's stdout and stderr, and progress draws a bar.

    These keywords mean what the flags of `jobfan run` do: name, force, dir, no_record,
    snapshot, setup, delay, load, memfree, timeout, load_timeout, grace, retries, retry_delay,
    fail_fast, max_failures, pack, linger, use_allocation, max_requeues, max_queued, max_poll,
    verbose.
    """

    def __init__(
        self,
        max_workers: int | None = None,
        *,
        strategy: str = "local",
        job_resources: Resources | None = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[object] = (),
        env: Mapping[str, str] | None = None,
        quiet: bool = False,
        progress: bool = False,
        **flags: object,
    ) -> None:
        if max_workers is not None and max_workers <= 0:
            raise ValueError("max_workers must be greater than 0")
        if initializer is not None and not callable(initializer):
            raise TypeError("initializer must be a callable")
        self._resources: Resources | None = None
        self._whole: Executor | None = None
        self._runner: Session | _InProcess
        if strategy in _IN_PROCESS:
            given = flags | {"env": env, "quiet": quiet, "progress": progress}
            if unheeded := [name for name, value in given.items() if value and name not in _ABOUT_WORKERS]:
                warnings.warn(f"the strategy {strategy} runs each call as it is, without {', '.join(unheeded)}", stacklevel=2)
            self._runner = _InProcess(initializer and functools.partial(initializer, *initargs))
            return
        on_cluster = strategy.startswith("slurm")
        keywords = {"distribution_strategy": strategy, "jobs": max_workers, "job_resources": job_resources} | flags
        self._runner = session = Session(
            Settings(
                flags=flags_for(keywords),
                initializer=initializer,
                initargs=tuple(initargs),
                env=[f"{name}={value}" for name, value in (env or {}).items()],
                named=flags.get("name") is not None,
                on_cluster=on_cluster,
                discarded=bool(flags.get("no_record")),
                quiet=quiet,
                progress=progress,
            )
        )
        _timers.note_run(os.path.dirname(session.connection.values))
        weakref.finalize(self, session.close).atexit = False
        try:
            session.prepare_workers()
        except BaseException:
            self.shutdown()
            raise

    @property
    def run(self) -> str | None:
        """The run's id, as in `jobfan status RUN`. A sequential executor has none."""
        return self._runner.connection.run if isinstance(self._runner, Session) else None

    def with_resources(self: Self, resources: Resources) -> Self:
        """Returns the same executor, but that its calls ask for these resources over job_resources.

        >>> ex.with_resources({"mem": "16G"}).submit(merge, parts)
        """
        view = copy.copy(self)
        view._resources = resources if isinstance(resources, str) else dict(resources)
        view._whole = self  # which shuts down when it is collected
        return view

    def submit(self, fn: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> Future[T]:
        """Schedules fn(*args, **kwargs), with the arguments as they are now."""
        session = self._runner
        session.check_open()
        if isinstance(session, _InProcess):
            return session.submit(functools.partial(fn, *args, **kwargs))
        where = session.define(name_of(fn), parameters_of(fn), self._resources)
        future: Future[T] = Future(session)
        try:
            function = session.packer.function(fn, many=False)
            arguments, label = Batch(session.packer).arguments(args, kwargs)
        except Exception as error:
            future._settle(0, {}, None, error)
        else:
            session.call(future, future._note, where, function, arguments, label)
        return future

    def _submit_each(self, fn: Callable[..., T], items: Iterable[object]) -> list[Future[T]]:
        """Is submit for each item, but that the function and its bound arguments are stored once, as for map."""
        session = self._runner
        assert isinstance(session, Session)
        session.check_open()
        where, batch, function = session.define(name_of(fn), parameters_of(fn), self._resources), Batch(session.packer), None
        futures: list[Future[T]] = []
        for item in items:
            future: Future[T] = Future(session)
            futures.append(future)
            try:
                function = function or session.packer.function(fn, many=True)
                arguments, label = batch.arguments((item,), {})
            except Exception as error:
                future._settle(0, {}, None, error)
            else:
                session.call(future, future._note, where, function, arguments, label)
        return futures

    def map(
        self, fn: Callable[..., T], *iterables: Iterable[object], timeout: float | None = None, chunksize: int = 1
    ) -> Iterator[T]:
        """Schedules a call for each item at once, and yields the results in order.

        With a chunksize, so many calls make one task, and so succeed or fail together.
        """
        if chunksize < 1:
            raise ValueError("chunksize must be >= 1.")
        session = self._runner
        session.check_open()
        if isinstance(session, _InProcess):
            return super().map(fn, *iterables, timeout=timeout)
        deadline = None if timeout is None else time.monotonic() + timeout
        calls: Iterator[tuple[object, ...]] = zip(*iterables, strict=False)
        if chunksize == 1:
            return cast(Iterator[T], self._map(session, name_of(fn), fn, calls).in_order(deadline))
        chunks = iter(lambda: tuple(itertools.islice(calls, chunksize)), ())
        results = self._map(session, name_of(fn), functools.partial(_run_chunk, fn), chunks)
        return _flatten(cast(Iterator[list[T]], results.in_order(deadline)))

    def _map(self, session: Session, name: str, fn: Callable[..., object], calls: Iterator[tuple[object, ...]]) -> Results:
        where, results, batch = session.define(name, parameters_of(fn), self._resources), Results(session), Batch(session.packer)
        try:
            function = session.packer.function(fn, many=True)
        except Exception as error:
            if next(calls, None) is not None:
                results.fail_next(error)
            return results
        try:
            for args in calls:
                try:
                    arguments, label = batch.arguments(args, {})
                except Exception as error:
                    results.fail_next(error)
                else:
                    session.call(results, results.note, where, function, arguments, label)
        except BaseException as error:  # nobody will get these results
            results.cancel(kill=isinstance(error, KeyboardInterrupt))
            raise
        return results

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        """Takes no more calls. cancel_futures cancels those that have not started."""
        self._runner.close(cancel_futures)
        if wait and isinstance(self._runner, Session):
            self._runner.wait()

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, frames: TracebackType | None) -> None:
        if isinstance(error, KeyboardInterrupt) and isinstance(self._runner, Session):
            self._runner.abort()
        self.shutdown()


class _InProcess:
    """Makes each call at once, in the caller's thread, where a debugger can stop it."""

    def __init__(self, initializer: Callable[[], object] | None) -> None:
        self._closed = False
        if initializer:
            initializer()

    def check_open(self) -> None:
        if self._closed:
            raise RuntimeError("cannot schedule new futures after shutdown")

    def close(self, cancel: bool) -> None:
        self._closed = True

    def submit(self, call: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        outcome: Reply = {"attempts": 1, "host": os.uname().nodename}
        try:
            future._settle(0, outcome, call(), None)
        except Exception as error:
            future._settle(0, {**outcome, "state": "failed"}, None, error)
        return future


def _run_chunk(fn: Callable[..., T], *chunk: tuple[object, ...]) -> list[T]:
    return [fn(*args) for args in chunk]


def _flatten(chunks: Iterator[list[T]]) -> Iterator[T]:
    for chunk in chunks:
        yield from chunk
