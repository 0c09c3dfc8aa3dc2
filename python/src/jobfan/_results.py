"""The results of one map. It has no futures, as a million of them would take gigabytes."""

import array
import bisect
import concurrent.futures
import threading
import time
from collections.abc import Iterator
from typing import NamedTuple

from ._connection import Reply
from ._session import Session

_PENDING = object()


class _Failure(NamedTuple):
    error: BaseException


class Results:
    def __init__(self, session: Session) -> None:
        self._session = session
        self._calls = array.array("q")
        self._values: list[object] = []
        self._wanted = -1
        self._arrived = threading.Event()
        self._first_failure: BaseException | None = None
        self._abandoned = False

    def note(self, call: int) -> None:
        self._values.append(_PENDING)
        self._calls.append(call)

    def fail_next(self, error: BaseException) -> None:
        """Takes the place of a call that could not be made."""
        self._values.append(_Failure(error))
        self._calls.append(self._calls[-1] if self._calls else 0)

    def _settle(self, call: int, outcome: Reply, value: object, error: BaseException | None) -> None:
        if self._abandoned:
            return
        if outcome.get("state") == "failed":
            self._first_failure = self._first_failure or error
        position = bisect.bisect_left(self._calls, call)
        self._values[position] = value if error is None else _Failure(error)
        if position == self._wanted:
            self._arrived.set()

    def in_order(self, deadline: float | None) -> Iterator[object]:
        """Yields each result, and cancels the rest if it is left early."""
        values, position, interrupted = self._values, 0, False
        try:
            for position in range(len(values)):
                if values[position] is _PENDING:
                    self._await(position, deadline)
                yield self._take(position)
        except KeyboardInterrupt:
            interrupted = True
            raise
        finally:
            self.cancel(position, kill=interrupted)

    def cancel(self, position: int = 0, kill: bool = False) -> None:
        self._abandoned = True
        self._session.cancel_all(self._calls[position:], kill)

    def _await(self, position: int, deadline: float | None) -> None:
        self._wanted = position
        while self._values[position] is _PENDING:
            if not self._arrived.wait(None if deadline is None else deadline - time.monotonic()):
                raise concurrent.futures.TimeoutError
            self._arrived.clear()

    def _take(self, position: int) -> object:
        value, self._values[position] = self._values[position], None
        if not isinstance(value, _Failure):
            return value
        if isinstance(value.error, concurrent.futures.CancelledError) and self._first_failure:
            raise self._first_failure  # as under fail_fast, where that is what cancelled it
        raise value.error
