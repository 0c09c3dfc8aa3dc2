"""A future whose outcome is made from that of another."""

import concurrent.futures
import contextlib
from collections.abc import Callable
from typing import Any, Generic, TypeVar

S = TypeVar("S")
T = TypeVar("T")

_LONGEST_PAUSE = 1.0


class Derived(concurrent.futures.Future[T], Generic[T]):
    """Ends with what convert returns or raises, once the source has ended. It shows the source's other attributes."""

    def __init__(self, source: concurrent.futures.Future[S], convert: Callable[[concurrent.futures.Future[S]], T]) -> None:
        super().__init__()
        self._source = source
        self._job = ""
        source.add_done_callback(lambda _: self._follow(lambda: convert(source)))

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self._source, name)

    def cancel(self) -> bool:
        return self._source.cancel() and super().cancel()

    def running(self) -> bool:
        return not self.done() and (self._source.done() or self._source.running())

    @property
    def cluster_jobid(self) -> str | None:
        """The id of the call's job array on Slurm. It waits until there is one, or the call has ended."""
        return self._await_job().partition("_")[0] or None

    @property
    def cluster_jobindex(self) -> int | None:
        """The job's place in that array."""
        index = self._await_job().partition("_")[2]
        return int(index) if index else None

    def _await_job(self) -> str:
        pause = 0.02
        while True:
            ended = self._source.done()
            self._job = getattr(self._source, "slurm_job", None) or self._job
            if self._job or ended:
                return self._job
            with contextlib.suppress(concurrent.futures.TimeoutError, concurrent.futures.CancelledError):
                self._source.exception(pause)
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _follow(self, outcome: Callable[[], T]) -> None:
        if self._source.cancelled():
            super().cancel()
            self.set_running_or_notify_cancel()
            return
        try:
            value = outcome()
        except BaseException as error:
            self.set_exception(error)
        else:
            self.set_result(value)
