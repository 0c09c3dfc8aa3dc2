"""The files that a stored result was made from, so that the caller can say when one has changed.

That runs nothing again. A call may use what an earlier one in its worker has read, and then only some of the stale would run.
"""

import contextlib
import json
import os
import stat
import sys

_MOST_FILES = 100  # of one call
_MOST_WARNINGS = 5
_NO_DATA = ".py", ".pyc"
_SYSTEM = "/proc/", "/sys/", "/dev/", "/etc/", "/run/", "/usr/"


def _stamp(path: str) -> str:
    """It is empty for what is no regular file."""
    try:
        found = os.stat(path)
    except (OSError, ValueError):
        return ""
    return f"{found.st_size} {found.st_mtime_ns}" if stat.S_ISREG(found.st_mode) else ""


class Reads:
    """Notes, in a worker, the files that Python opens for reading."""

    def __init__(self, values: str) -> None:
        self._stamps: dict[str, str] = {}
        foreign = *_SYSTEM, os.path.expanduser("~/."), os.path.dirname(os.__file__) + "/"
        project = os.getcwd() + "/"  # which may lie in one of those, as /usr/src/app does
        self._foreign = os.path.dirname(values) + "/", *(prefix for prefix in foreign if not project.startswith(prefix))
        noted = self._note

        def hook(event: str, args: tuple[object, ...]) -> None:
            if event == "open":
                noted(args[0], args[2])

        sys.addaudithook(hook)

    def _note(self, file: object, flags: object) -> None:
        reads = isinstance(flags, int) and flags & os.O_ACCMODE == os.O_RDONLY
        if reads and isinstance(file, (str, bytes, os.PathLike)) and len(self._stamps) < _MOST_FILES:
            with contextlib.suppress(Exception):  # it would come out of the user's open
                path = os.path.abspath(os.fsdecode(file))
                foreign = path.endswith(_NO_DATA) or "-packages/" in path or path.startswith(self._foreign)
                if not foreign and path not in self._stamps and (stamp := _stamp(path)):
                    self._stamps[path] = stamp

    def take(self) -> str:
        """Returns those since the last time, for Changes.check, but for any that the call has gone on to write."""
        stamps, self._stamps = self._stamps, {}
        kept = {path: stamp for path, stamp in stamps.items() if _stamp(path) == stamp}
        return json.dumps(kept) if kept else ""


class Changes:
    """Warns, in the caller, once of each file."""

    def __init__(self) -> None:
        self._stamps: dict[str, str] = {}
        self._warned: set[str] = set()

    def check(self, reads: str) -> list[str]:
        """Returns the warnings for a stored result. A file that has gone, as a temporary one has, gives none."""
        warnings = []
        for path, then in json.loads(reads).items():
            if path not in self._stamps:
                self._stamps[path] = _stamp(path)
            if self._stamps[path] not in (then, "") and path not in self._warned and len(self._warned) < _MOST_WARNINGS:
                self._warned.add(path)
                warnings.append(f"{path} has changed since a stored result was made from it; force=True runs every call again")
        return warnings
