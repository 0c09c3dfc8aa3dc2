"""What a worker takes over from the caller's interpreter."""

import logging
import os
import sys
import time
from collections.abc import Mapping
from typing import NamedTuple, cast

from ._store import Store

FILE = "context"
"""It maps a name to each context that this start of the caller has had, the latest last. Names sort by age."""


class Context(NamedTuple):
    path: list[str]
    argv: list[str]
    levels: dict[str, int]
    disabled: int

    def frozen(self, snapshots: Mapping[str, str]) -> "Context":
        """Points the entries of sys.path that lie in a snapshot, or just above it, to its copy."""

        def moved(entry: str) -> list[str]:
            real = os.path.realpath(entry)
            for path, copy in snapshots.items():
                if os.path.commonpath([real, path]) == path and os.path.exists(new := copy + real[len(path) :]):
                    return [new]
            # A frozen module or package is found from the directory above it. The copy has only a part of that.
            above = {os.path.dirname(copy) for path, copy in snapshots.items() if os.path.dirname(path) == real}
            return [*above, entry]

        return self._replace(path=[new for entry in self.path for new in moved(entry)]) if snapshots else self

    def apply(self) -> None:
        sys.path[:], sys.argv[:] = self.path, self.argv
        for name in current().levels.keys() | self.levels.keys():
            logging.getLogger(name).setLevel(self.levels.get(name, logging.NOTSET))
        logging.disable(self.disabled)


def new_name() -> str:
    return f"{time.time_ns() // 1000:014x}"


def saved(store: Store, name: str) -> Context:
    """A call from an earlier start of the caller gets the latest."""
    contexts: dict[str, Context] = {}
    for _ in store.looks():  # a shared file system may still show the file without this name
        contexts = cast("dict[str, Context]", store.load("@" + FILE))
        if name <= max(contexts):
            break
    return contexts.get(name) or contexts.popitem()[1]


def current() -> Context:
    loggers = logging.root.manager.loggerDict.copy()  # another thread may add to it
    levels = {name: logger.level for name, logger in loggers.items() if isinstance(logger, logging.Logger) and logger.level}
    levels[""] = logging.root.level
    return Context(sys.path.copy(), sys.argv.copy(), levels, logging.root.manager.disable)
