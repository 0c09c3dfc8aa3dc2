"""Finds the value that keeps a whole from being pickled."""

import functools
import itertools
import pickle
import types
from collections.abc import Iterable

from ._identity import surroundings
from ._sending import send

_MOST_DEPTH = 12
_MOST_PARTS = 10_000


class _Nowhere:
    def write(self, data: bytes, /) -> None:
        pass


def blame(named: Iterable[tuple[str, object]], cause: Exception) -> Exception:
    """Returns the error for values of which one could not be saved, or cause if pickle takes each."""
    seen: set[int] = set()
    path, culprit = "", None
    for _ in range(_MOST_DEPTH):
        parts = itertools.islice(named, _MOST_PARTS)
        found = next(((step, part) for step, part in parts if id(part) not in seen and _fails(part)), None)
        if found is None:
            break
        path, culprit = path + found[0], found[1]
        seen.add(id(culprit))
        named = _parts_of(culprit)
    if not path:
        return cause
    kind = type(culprit)
    error = pickle.PicklingError(f"cannot pickle {path}, which is a {kind.__module__}.{kind.__qualname__}: {cause}")
    error.__cause__ = cause
    return error


def _fails(value: object) -> bool:
    try:
        send(value, _Nowhere())
    except Exception:
        return True
    return False


def _parts_of(value: object) -> Iterable[tuple[str, object]]:
    if isinstance(value, dict):
        return ((f"[{key!r}]", part) for key, part in value.items())
    if isinstance(value, (list, tuple)):
        return ((f"[{i}]", part) for i, part in enumerate(value))
    if isinstance(value, types.FunctionType):
        return ((f"'s variable {name}", part) for name, part in surroundings(value).items())
    if isinstance(value, functools.partial):
        return [(".func", value.func), (".args", value.args), (".keywords", value.keywords)]
    if isinstance(value, types.MethodType):
        return [(".__self__", value.__self__), ("", value.__func__)]
    return ((f".{name}", part) for name, part in getattr(value, "__dict__", {}).items() if not name.startswith("__"))
