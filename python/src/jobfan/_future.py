"""The future of one call."""

import concurrent.futures
from typing import TypeVar, cast

from ._connection import Reply
from ._session import Session

T = TypeVar("T")


class Future(concurrent.futures.Future[T]):
    """A standard future that also knows its task in the run. Executor.submit makes it.

    >>> future = ex.submit(print, "hello")
    >>> future.result(), future.task, future.stdout
    (None, 1, 'hello\\n')
    """

    _call = 0

    def __init__(self, session: Session | None = None) -> None:
        super().__init__()
        self._session = session
        self._outcome: Reply | None = None

    def cancel(self) -> bool:
        """Cancels the call unless it is running or has ended, and tells whether it is now cancelled."""
        return self._stop(kill=False)

    def kill(self) -> bool:
        """Is cancel for a call that may be running. Its worker is stopped, and replaced."""
        return self._stop(kill=True)

    def running(self) -> bool:
        return not self.done() and self._standing().get("state") == "running"

    @property
    def task(self) -> int | None:
        """The call's number in the run, as in `jobfan logs --task`."""
        return self._standing().get("task")

    @property
    def attempts(self) -> int:
        return self._standing().get("attempts", 0)

    @property
    def slurm_job(self) -> str | None:
        """Such as "41_2", once that is known."""
        return self._standing().get("slurm_job")

    @property
    def host(self) -> str | None:
        """Where the last attempt ran, once the call has ended."""
        return (self._outcome or {}).get("host")

    @property
    def skipped(self) -> bool:
        """Whether the result is a stored one."""
        return (self._outcome or {}).get("skipped", False)

    @property
    def stdout(self) -> str:
        """The first MiB that the last attempt printed, once the call has ended."""
        return (self._outcome or {}).get("stdout", "")

    @property
    def stderr(self) -> str:
        return (self._outcome or {}).get("stderr", "")

    def _standing(self) -> Reply:
        asked: Reply = {}
        if self._outcome is None and self._session and self._call:
            asked = self._session.connection.ask({"ask": self._call})
        return self._outcome or asked

    def _stop(self, kill: bool) -> bool:
        if self._session and not self.done() and not self._session.cancel(self._call, kill):
            return self.cancelled()
        return super().cancel()

    def _note(self, call: int) -> None:
        self._call = call

    def _settle(self, call: int, outcome: Reply, value: object, error: BaseException | None) -> None:
        self._outcome = outcome
        try:
            if isinstance(error, concurrent.futures.CancelledError) and outcome.get("state") != "failed":
                super().cancel()
        finally:  # a callback's SystemExit must not keep wait() from hearing of it
            wanted = self.set_running_or_notify_cancel()
        if wanted and error is None:
            self.set_result(cast(T, value))
        elif wanted:
            self.set_exception(error)
