"""Takes the logging records of workers to the caller's handlers, through a file for each worker."""

import contextlib
import json
import logging
import os
import sys

from ._store import random_name

DIRECTORY = "logs"
_PREFIX = "[logging] "
_END = b"{}\n"


class Relay(logging.Handler):
    """The worker's side. It also prints each record, for the task's own log."""

    def __init__(self, values: str) -> None:
        super().__init__()
        self.setFormatter(logging.Formatter("%(levelname)s %(name)s: %(message)s"))
        self.file_name = random_name()
        self.records = 0
        self._path = os.path.join(values, DIRECTORY, self.file_name)

    def emit(self, record: logging.LogRecord) -> None:
        try:
            sys.stderr.write("".join(f"{_PREFIX}{line}\n" for line in self.format(record).splitlines()))
            fields = vars(record) | {"msg": record.getMessage(), "args": None, "exc_info": None}
            self._append(json.dumps(fields, default=repr, skipkeys=True).encode() + b"\n")
            self.records += 1
        except Exception:
            self.handleError(record)

    def close(self) -> None:
        if self.records:
            with contextlib.suppress(OSError):  # the run may be gone by now
                self._append(_END)
        super().close()

    def _append(self, line: bytes) -> None:
        # Only closing a file is sure to show it on other hosts.
        with os.fdopen(os.open(self._path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
            file.write(line)


def without_records(stderr: str) -> str:
    """Returns a task's stderr but for what a Relay has printed."""
    return "".join(line for line in stderr.splitlines(keepends=True) if not line.startswith(_PREFIX))


class Collector:
    """The caller's side."""

    def __init__(self, values: str) -> None:
        self._directory = os.path.join(values, DIRECTORY)
        self._offsets: dict[str, int] = {}
        os.makedirs(self._directory, 0o700, exist_ok=True)
        for name in os.listdir(self._directory):  # an earlier start has had these
            os.remove(os.path.join(self._directory, name))

    def collect_all(self) -> None:
        with contextlib.suppress(OSError):  # the next look may do better
            for name in os.listdir(self._directory):
                self.collect(name)

    def collect(self, name: str) -> None:
        path = os.path.join(self._directory, name)
        with contextlib.suppress(OSError), open(path, "rb") as file:
            file.seek(self._offsets.setdefault(name, 0))
            for line in file:
                if line == _END:
                    del self._offsets[name]
                    os.remove(path)
                    return
                if line.endswith(b"\n"):
                    self._offsets[name] += len(line)
                    _handle(line)


def _handle(line: bytes) -> None:
    try:
        record = logging.makeLogRecord(json.loads(line))
    except ValueError:  # its worker was killed as it wrote
        return
    logging.getLogger(record.name).handle(record)
