"""Stands in for the package cluster_tools. docs/cluster-tools.md lists the differences.

>>> from jobfan import cluster_tools
>>> with cluster_tools.get_executor("multiprocessing", max_workers=2) as ex:
...     list(ex.map(abs, [-1, -2]))
[1, 2]
"""

import abc
import concurrent.futures
import functools
import itertools
import os
import pickle
import time
import traceback
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from types import TracebackType
from typing import Any, TypeVar, cast

import cloudpickle

from . import _executor
from ._calls import named_after
from ._derived import Derived
from ._errors import RemoteTraceback, TaskError
from ._job_logging import with_logging
from ._output_store import FileOutputStore, OutputStore

__all__ = [
    "BatchingExecutor",
    "ClusterExecutor",
    "Executor",
    "FileOutputStore",
    "MultiprocessingExecutor",
    "MultiprocessingPickleExecutor",
    "OutputStore",
    "RemoteException",
    "RemoteOutOfMemoryException",
    "RemoteResourceLimitException",
    "RemoteTimeLimitException",
    "SequentialExecutor",
    "SequentialPickleExecutor",
    "SlurmExecutor",
    "get_executor",
]

S = TypeVar("S")
T = TypeVar("T")

_OPTIONS = "__cfut_options"  # the keyword by which submit is told where the output goes
_FOR_POOL = {"max_workers", "start_method", "mp_context", "initializer", "initargs"}
_FOR_SLURM = {
    *("job_resources", "job_name", "additional_setup_lines", "cfut_dir"),
    *("debug", "keep_logs", "logging_config", "logging_setup_fn"),
}
_NAME_VARIABLE = "JOBFAN_CLUSTER_TOOLS_NAME"
_named_runs = itertools.count(1)


class RemoteException(Exception):
    """A call has failed on Slurm. error is its traceback, and __cause__ is what jobfan.Executor would raise."""

    def __init__(self, error: str, job_id: str) -> None:
        super().__init__(error, job_id)
        self.error, self.job_id = error, job_id

    def __str__(self) -> str:
        return f"{self.job_id}\n{self.error.strip()}"


class RemoteResourceLimitException(RemoteException):
    """The job was killed at one of its limits."""


class RemoteOutOfMemoryException(RemoteResourceLimitException):
    """The job needed more memory than it had asked for."""


class RemoteTimeLimitException(RemoteResourceLimitException):
    """The job needed more time than it had asked for."""


class Executor(concurrent.futures.Executor, abc.ABC):
    """What all strategies can do. get_executor makes one."""

    _store: OutputStore = FileOutputStore()

    @abc.abstractmethod
    def _start(self, fn: Callable[..., T], args: Sequence[object], kwargs: Mapping[str, object], key: str | None) -> Future[T]:
        """Schedules a call, whose output is to be stored if it has a key."""

    def _start_each(self, fn: Callable[[S], T], items: Sequence[S], keys: Sequence[str | None]) -> list[Future[T]]:
        return [self._start(fn, (item,), {}, key) for item, key in zip(items, keys, strict=True)]

    def submit(self, fn: Callable[..., T], /, *args: object, **kwargs: object) -> Future[T]:
        options = cast("Mapping[str, str | os.PathLike[str]]", kwargs.pop(_OPTIONS, {}))
        if len(options) > 1 or options.keys() - {"output_key", "output_pickle_path"}:
            raise ValueError(f"{_OPTIONS} takes one of output_key and output_pickle_path, and not {', '.join(options)}")
        return self._start(fn, args, kwargs, self._key(next(iter(options.values()), None)))

    def map_to_futures(
        self,
        fn: Callable[[S], T],
        args: Iterable[S],
        output_pickle_path_getter: Callable[[S], str | os.PathLike[str]] | None = None,
        output_key_getter: Callable[[S], str] | None = None,
    ) -> list[Future[T]]:
        """Returns a future for each item. A getter says where an item's output is to be stored."""
        if output_pickle_path_getter and output_key_getter:
            raise ValueError("an output has one place: leave out output_pickle_path_getter or output_key_getter")
        place, items = output_pickle_path_getter or output_key_getter, list(args)
        return self._start_each(fn, items, [self._key(place(item)) if place else None for item in items])

    def map(  # type: ignore[override]  # as in cluster_tools, it takes one iterable
        self, fn: Callable[[S], T], iterables: Iterable[S], timeout: float | None = None, chunksize: int | None = None
    ) -> Iterator[T]:
        """Yields the result for each item of one iterable, in order."""
        if chunksize not in (None, 1):
            warnings.warn("chunksize has no effect here: group calls with the strategy batching and batch_size", stacklevel=2)
        return _in_order(self.map_to_futures(fn, iterables), None if timeout is None else time.monotonic() + timeout)

    @staticmethod
    def as_completed(futures: Iterable[Future[T]]) -> Iterator[Future[T]]:
        return concurrent.futures.as_completed(futures)

    def forward_log(self, fut: Future[T]) -> T:
        """Waits for a call and returns its result. On Slurm it first prints the call's output."""
        return fut.result()

    def _key(self, place: str | os.PathLike[str] | None) -> str | None:
        if place is None:
            return None
        # The program may have changed its directory by the time that the call ends.
        return os.path.abspath(place) if type(self._store) is FileOutputStore else os.fspath(place)

    def _kept(self, key: str | None, result: T) -> T:
        if key is not None:
            self._store.write(key, _pickled((True, result)), success=True)
        return result


class SequentialExecutor(Executor):
    """Makes each call in the caller's thread. submit itself raises what the call raises."""

    def __init__(self, output_store: OutputStore | None = None, **others: Any) -> None:
        self._store = output_store or self._store
        if unused := sorted(others.keys() - _FOR_POOL - _FOR_SLURM):
            warnings.warn(f"the strategy sequential runs each call as it is, without {', '.join(unused)}", stacklevel=2)

    def _start(self, fn: Callable[..., T], args: Sequence[object], kwargs: Mapping[str, object], key: str | None) -> Future[T]:
        future: Future[T] = Future()
        future.set_result(self._kept(key, self._call(fn, args, kwargs)))
        return future

    def _call(self, fn: Callable[..., T], args: Sequence[object], kwargs: Mapping[str, object]) -> T:
        return fn(*args, **kwargs)

    def map(  # type: ignore[override]  # as in cluster_tools, it takes one iterable
        self, fn: Callable[[S], T], iterables: Iterable[S], timeout: float | None = None, chunksize: int | None = None
    ) -> Iterator[T]:
        """Makes each call when its result is asked for."""
        return (self._call(fn, (item,), {}) for item in iterables)

    @staticmethod
    def as_completed(futures: Iterable[Future[T]]) -> Iterator[Future[T]]:
        futures = list(futures)
        return iter(futures) if all(future.done() for future in futures) else concurrent.futures.as_completed(futures)


class SequentialPickleExecutor(SequentialExecutor):
    """Also takes the function, its arguments and its result through pickle, to show whether they could travel."""

    def _call(self, fn: Callable[..., T], args: Sequence[object], kwargs: Mapping[str, object]) -> T:
        fn, args, kwargs = pickle.loads(pickle.dumps((fn, args, kwargs)))
        return cast(T, pickle.loads(pickle.dumps(fn(*args, **kwargs))))


class _OnWorkers(Executor):
    def _open(self, output_store: OutputStore | None, settings: Mapping[str, Any], others: Mapping[str, Any]) -> None:
        """others are the program's keywords for another strategy, and those of jobfan.Executor, which refuses the rest."""
        self._store = output_store or self._store
        keywords = {**settings, **{name: others[name] for name in others.keys() - _FOR_POOL - _FOR_SLURM}}
        # Tasks inherit the variable, and the executors that they make would all take the same names.
        if (name := os.environ.get(_NAME_VARIABLE)) and "name" not in keywords and "JOBFAN_RUN" not in os.environ:
            keywords["name"] = f"{name}-{next(_named_runs)}"
        if keywords.get("name") is not None and "no_record" in settings:
            del keywords["no_record"]
        self._workers = _executor.Executor(**keywords)

    @property
    def run(self) -> str | None:
        """The run's id, as in `jobfan status RUN`."""
        return self._workers.run

    def _start(self, fn: Callable[..., T], args: Sequence[object], kwargs: Mapping[str, object], key: str | None) -> Future[T]:
        return self._shown(self._workers.submit(self._sent(fn), *args, **kwargs), key)

    def _start_each(self, fn: Callable[[S], T], items: Sequence[S], keys: Sequence[str | None]) -> list[Future[T]]:
        return list(map(self._shown, self._workers._submit_each(self._sent(fn), items), keys))

    def _sent(self, fn: Callable[..., T]) -> Callable[..., T]:
        """Returns what a worker calls for a function."""
        return fn

    def _shown(self, future: Future[T], key: str | None) -> Future[T]:
        """Returns the future that the program gets for a call."""
        return future if key is None else Derived(future, lambda ended: self._kept(key, ended.result()))

    def shutdown(self, wait: bool = True, cancel_futures: bool = False) -> None:
        self._workers.shutdown(wait, cancel_futures=cancel_futures)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, frames: TracebackType | None) -> None:
        self._workers.__exit__(kind, error, frames)


class MultiprocessingExecutor(_OnWorkers):
    """Runs calls in processes on this machine."""

    def __init__(
        self,
        *,
        max_workers: int | None = None,
        start_method: str | None = None,
        mp_context: Any = None,
        initializer: Callable[..., object] | None = None,
        initargs: Iterable[object] = (),
        output_store: OutputStore | None = None,
        **others: Any,
    ) -> None:
        if (start_method or (mp_context and mp_context.get_start_method())) == "fork":
            warnings.warn("jobfan's workers are never forks: set the state of imported modules in an initializer", stacklevel=2)
        self._open(output_store, {"max_workers": max_workers, "initializer": initializer, "initargs": initargs}, others)

    def map(  # type: ignore[override]  # as in cluster_tools, it takes one iterable
        self, fn: Callable[[S], T], iterables: Iterable[S], timeout: float | None = None, chunksize: int | None = None
    ) -> Iterator[T]:
        return self._workers.map(fn, iterables, timeout=timeout, chunksize=1 if chunksize is None else chunksize)


class MultiprocessingPickleExecutor(MultiprocessingExecutor):
    """Is the same, as all that reaches a worker is pickled."""


class ClusterExecutor(_OnWorkers):
    """An executor whose calls run on other machines, and fail with a RemoteException."""


class SlurmExecutor(ClusterExecutor):
    """Runs each call in a Slurm job, or with pack=N, all in N jobs."""

    def __init__(
        self,
        debug: bool = False,
        keep_logs: bool = True,
        cfut_dir: str | os.PathLike[str] | None = None,
        job_resources: Mapping[str, object] | str | None = None,
        job_name: str | None = None,
        additional_setup_lines: Sequence[str] | None = None,
        output_store: OutputStore | None = None,
        logging_config: Mapping[str, Any] | None = None,
        logging_setup_fn: Callable[[str], object] | None = None,
        **others: Any,
    ) -> None:
        if any(line.lstrip().startswith("#SBATCH") for line in additional_setup_lines or ()):
            raise ValueError("sbatch does not see additional_setup_lines: put its options into job_resources")
        cfut_dir = cfut_dir or os.environ.get("CFUT_DIR") or None
        self._logging = (logging_config, logging_setup_fn, os.path.abspath(cfut_dir or ".cfut"))
        settings = {
            "strategy": "slurm",
            "max_workers": int(os.environ.get("SLURM_MAX_RUNNING_SIZE") or 0) or None,
            "job_resources": job_resources or {"cpus-per-task": 1},  # jobfan wants some, and this is Slurm's default
            "setup": list(additional_setup_lines or ()),
            "dir": cfut_dir,
            "program": job_name,
            "verbose": debug or None,
            "no_record": not keep_logs,
            "quiet": True,
        }
        self._open(output_store, settings, others)

    def _sent(self, fn: Callable[..., T]) -> Callable[..., T]:
        return with_logging(fn, *self._logging) if any(self._logging[:2]) else fn

    def _shown(self, future: Future[T], key: str | None) -> Future[T]:
        return Derived(future, functools.partial(self._outcome, key))

    def _outcome(self, key: str | None, ended: Future[T]) -> T:
        if (error := ended.exception()) is None:
            return self._kept(key, ended.result())
        remote = _as_remote(error, getattr(ended, "slurm_job", None))
        if key is not None:
            self._store.write(key, _pickled((False, remote.error)), success=False)
        raise remote from error

    def forward_log(self, fut: Future[T]) -> T:
        fut.exception()
        for stream in "stdout", "stderr":
            for line in getattr(fut, stream, "").splitlines():
                print(f"(jid={getattr(fut, 'slurm_job', None)}) {line}")
        return fut.result()


class BatchingExecutor(Executor):
    """Gives another executor the items of a map in batches, each of which succeeds or fails whole."""

    def __init__(self, executor: Executor, *, batch_size: int | None = None, target_job_count: int | None = None) -> None:
        _check_batching(batch_size, target_job_count)
        self.batch_size, self.target_job_count = batch_size, target_job_count
        self._executor, self._singly = executor, batch_size == 1

    def _start(self, fn: Callable[..., T], args: Sequence[object], kwargs: Mapping[str, object], key: str | None) -> Future[T]:
        return self._executor._start(fn, args, kwargs, key)

    def _key(self, place: str | os.PathLike[str] | None) -> str | None:
        return self._executor._key(place)

    def map_to_futures(
        self,
        fn: Callable[[S], T],
        args: Iterable[S],
        output_pickle_path_getter: Callable[[S], str | os.PathLike[str]] | None = None,
        output_key_getter: Callable[[S], str] | None = None,
    ) -> list[Future[T]]:
        if self._singly:
            return self._executor.map_to_futures(fn, args, output_pickle_path_getter, output_key_getter)
        if output_pickle_path_getter or output_key_getter:
            raise NotImplementedError("the items of a batch have no outputs of their own: leave out the getter, or the batching")
        items = list(args)
        size = self.batch_size or max(1, -(-len(items) // (self.target_job_count or 1)))
        batches = [items[first : first + size] for first in range(0, len(items), size)]
        futures = self._executor.map_to_futures(named_after(fn, functools.partial(_run_batch, fn)), batches)
        return [
            Derived(future, functools.partial(_result_at, index))
            for future, batch in zip(futures, batches, strict=True)
            for index in range(len(batch))
        ]

    def forward_log(self, fut: Future[T]) -> T:
        return self._executor.forward_log(fut)

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._executor.shutdown(wait, cancel_futures=cancel_futures)

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, frames: TracebackType | None) -> None:
        self._executor.__exit__(kind, error, frames)


def _batching(
    executor: Mapping[str, Any] | None = None, batch_size: int | None = None, target_job_count: int | None = None, **others: Any
) -> BatchingExecutor:
    if not isinstance(executor, Mapping) or "name" not in executor:
        raise ValueError('batching needs to know where its batches run, as in executor={"name": "slurm", "job_resources": {...}}')
    _check_batching(batch_size, target_job_count)
    keywords = {name: others[name] for name in others.keys() - _FOR_POOL - _FOR_SLURM}
    keywords |= {name: value for name, value in executor.items() if name != "name"}
    if executor["name"] == "slurm" and target_job_count:  # packed jobs share the calls out, and each has a record of its own
        keywords.setdefault("pack", target_job_count)
        packed = BatchingExecutor(SlurmExecutor(**keywords), target_job_count=target_job_count)
        packed._singly = True
        return packed
    return BatchingExecutor(get_executor(executor["name"], **keywords), batch_size=batch_size, target_job_count=target_job_count)


_STRATEGIES: dict[str, Callable[..., Executor]] = {
    "multiprocessing": MultiprocessingExecutor,
    "multiprocessing_with_pickling": MultiprocessingPickleExecutor,
    "sequential": SequentialExecutor,
    "sequential_with_pickling": SequentialPickleExecutor,
    "slurm": SlurmExecutor,
    "batching": _batching,
}


def get_executor(environment: str, **kwargs: Any) -> Executor:
    """Returns the executor of a strategy. It ignores the keywords that are meant for another."""
    if environment not in _STRATEGIES:
        raise ValueError(f"jobfan has no strategy {environment!r}: choose one of {', '.join(_STRATEGIES)}")
    return _STRATEGIES[environment](**kwargs)


def _check_batching(batch_size: int | None, target_job_count: int | None) -> None:
    given = [number for number in (batch_size, target_job_count) if number is not None]
    if len(given) != 1 or given[0] < 1:
        raise ValueError("batching needs either batch_size or target_job_count, of at least 1, but not both")


def _run_batch(fn: Callable[[S], T], batch: list[S]) -> list[T]:
    return [fn(item) for item in batch]


def _result_at(index: int, batch: Future[list[T]]) -> T:
    return batch.result()[index]


def _in_order(futures: list[Future[T]], deadline: float | None) -> Iterator[T]:
    futures.reverse()
    while futures:  # a result that has been taken is let go
        yield futures.pop().result(None if deadline is None else deadline - time.monotonic())


def _as_remote(error: BaseException, job: str | None) -> RemoteException:
    kind, text = RemoteException, "".join(traceback.format_exception_only(error))
    if isinstance(error.__cause__, RemoteTraceback):
        text = error.__cause__.args[0]
    elif isinstance(error, TaskError):
        kind = {"out-of-memory": RemoteOutOfMemoryException, "time-limit": RemoteTimeLimitException}.get(error.cause, kind)
    return kind(text, job or "no job")


def _pickled(value: object) -> bytes:
    try:
        return pickle.dumps(value)
    except (pickle.PicklingError, AttributeError):  # it holds a lambda or a local class, which pickle can still load
        return cast(bytes, cloudpickle.dumps(value))
