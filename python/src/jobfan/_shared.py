"""In a worker, the functions and classes that many calls use, each loaded once."""

import functools

from ._store import Store

store = Store("", durable=False, remote=False)
"""The worker sets it as it starts."""

loading = False
"""Whether the worker is loading a call, which imports the modules that it needs."""


@functools.lru_cache(maxsize=256)
def load(key: str) -> object:
    return store.load("@" + key)
