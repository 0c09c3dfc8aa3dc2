"""Named timers, which reach `jobfan report`. docs/timers.md describes their files."""

import collections
import contextlib
import logging
import os
import threading
import time

_PROGRAM_FILE = "program.timers"
_LONGEST_NAME = 200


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
    _record(f"{start.at:.6f} {seconds:.9f} {' '.join(name[:_LONGEST_NAME].splitlines())}\n")
    return seconds


def note_run(directory: str) -> None:
    """Sends the timers that this process stops outside any task to a new run."""
    global _run_file
    _run_file = os.path.join(directory, _PROGRAM_FILE)
    with contextlib.suppress(IndexError):
        while True:
            _append(_run_file, _early.popleft())


def _record(line: str) -> None:
    if path := os.environ.get("JOBFAN_TIMERS"):
        with contextlib.suppress(OSError):
            os.mkdir(os.path.dirname(path), 0o700)
        _append(path, line)
    elif _run_file:
        _append(_run_file, line)
    else:
        _early.append(line)


def _append(path: str, line: str) -> None:
    # The run may be gone, and no work should fail for a timer. The file is not kept open, as jobfan removes it after each call.
    with contextlib.suppress(OSError), os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600), "wb") as file:
        file.write(line.encode(errors="backslashreplace"))
