"""Named timers, which reach `jobfan report`. docs/timers.md describes their files."""

import collections
import contextlib
import logging
import os
import threading
import time

VARIABLE = "JOBFAN_TIMERS"
_PROGRAM_FILE = "program.timers"
LONGEST_NAME = 200


class _Start:
    def __init__(self) -> None:
        self.thread, self.at, self.clock = threading.get_ident(), time.time(), time.monotonic()


_running: dict[str, list[_Start]] = {}
_lock = threading.Lock()
_run_file = ""
_early: collections.deque[str] = collections.deque(maxlen=1000)  # the lines from before the first run


def time_start(name: str) -> None:
    """Starts a timer. Starts of one name nest.

    >>> time_start("load")
    >>> volume = load(path)
    >>> seconds = time_stop("load")
    """
    logging.getLogger("jobfan").debug("%s started", name)
    with _lock:
        _running.setdefault(name, []).append(_Start())


def time_stop(name: str) -> float:
    """Stops the latest timer of that name, this thread's before any other, and returns its seconds."""
    now = time.monotonic()
    with _lock:
        if not (starts := _running.get(name)):
            raise KeyError(f"no timer {name!r} is running: call time_start first")
        start = next((start for start in reversed(starts) if start.thread == threading.get_ident()), starts[-1])
        starts.remove(start)
        if not starts:
            del _running[name]
    seconds = now - start.clock
    logging.getLogger("jobfan").debug("%s took %.8fs", name, seconds)
    _record(f"{start.at:.6f} {seconds:.9f} {' '.join(name[:LONGEST_NAME].splitlines())}\n")
    return seconds


def note_run(directory: str) -> None:
    """Sends the timers that this process stops outside any task to a new run."""
    global _run_file
    _run_file = os.path.join(directory, _PROGRAM_FILE)
    with contextlib.suppress(IndexError):
        while True:
            _try_to_append(_run_file, _early.popleft())


def _record(line: str) -> None:
    if path := os.environ.get(VARIABLE) or _run_file:
        _try_to_append(path, line)
    else:
        _early.append(line)


def _try_to_append(path: str, line: str) -> None:
    with contextlib.suppress(OSError):  # the run may be gone, and no work should fail for a timer
        append(path, line.encode(errors="backslashreplace"))


def append(path: str, line: bytes) -> None:
    """Makes one write. The file is not kept open, as jobfan removes it after each call."""
    flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
    try:
        file = os.open(path, flags, 0o600)
    except FileNotFoundError:
        if path == _run_file:
            raise
        with contextlib.suppress(FileExistsError):
            os.mkdir(os.path.dirname(path), 0o700)
        file = os.open(path, flags, 0o600)
    try:
        while line:  # after a short write, the next says why
            line = line[os.write(file, line) :]
    finally:
        os.close(file)
