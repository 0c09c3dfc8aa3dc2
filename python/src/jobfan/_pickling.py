"""What jobfan adds to cloudpickle, which sends the classes and functions of __main__ whole.

Such a class gets a name that is the same each time a script runs. A result
refers to it by that name, so even a stored one is an instance of the caller's own class.
"""

import enum
import functools
import marshal
import sys
import threading
import types
from collections import Counter
from collections.abc import Callable
from typing import Any

import cloudpickle

from . import _shared
from ._store import PROTOCOL, Writable

PLAIN = frozenset({int, float, str, bytes, bool, complex, type(None)})

Cached = functools._lru_cache_wrapper
DEFINITIONS = type, types.FunctionType, Cached

# What a pickler's reducer_override gives: NotImplemented, or a callable, its arguments and up to four more items.
Reduction = Any

_classes: dict[str, type] = {}
_names: dict[int, str] = {}  # by the id of a class
_namesakes: Counter[str] = Counter()
_naming = threading.Lock()
_copies: dict[tuple[str, str], type] = {}  # in a worker, by name and shape
_received: dict[int, str] = {}  # in a worker, the fingerprint of each class that it was sent, by the id of the class

scopes: list[dict[str, object]] | None = None
"""While a worker loads its initializer, the globals of the functions that come with it."""
initialized: dict[object, dict[str, object]] = {}
"""In a worker, the globals that the initializer has left, by the name of their module."""


def is_imported(value: object) -> bool:
    """Tells whether a worker finds a class or a function by its name, in a module that it imports."""
    module = getattr(value, "__module__", "__main__")
    if module == "__main__" or any(f"{module}.".startswith(f"{name}.") for name in cloudpickle.list_registry_pickle_by_value()):
        return False
    found: object = sys.modules.get(module)
    for name in getattr(value, "__qualname__", "").split("."):
        found = getattr(found, name, None)
    return found is value


def travels_whole(reduction: Reduction) -> bool:
    """Tells from cloudpickle's reduction of a class or a function whether it cannot just be imported."""
    return isinstance(reduction, tuple) and len(reduction) == 6


def name_of(cls: type) -> str:
    with _naming:
        while id(cls) not in _names:
            base = f"{cls.__module__}.{cls.__qualname__}"
            _namesakes[base] += 1
            if _classes.setdefault(name := f"{base}#{_namesakes[base]}", cls) is cls:
                _names[id(cls)] = name
        return _names[id(cls)]


def class_named(name: str) -> type:
    return _classes[name]


def receive_class(name: str, shape: str, make: Callable[..., type], args: tuple[object, ...]) -> type:
    """A worker in an adopted job may meet the classes of two starts of a script, with an edit between them."""
    if (name, shape) not in _copies:
        _classes[name] = _copies[name, shape] = cls = make(*args)
        _names[id(cls)] = name
        _received[id(cls)] = ""
    return _copies[name, shape]


def fill_class(fill: Callable[[object, object], None], version: str, cls: type, state: object) -> None:
    """Leaves a class as the initializer and earlier calls have left it, unless the caller has changed it."""
    before, _received[id(cls)] = _received.get(id(cls)), version
    if before != version:
        fill(cls, state)
        if before:  # what was loaded with the other version must bring that back
            _shared.load.cache_clear()


def fill_function(fill: Callable[[object, object], None], function: types.FunctionType, state: object) -> None:
    fill(function, state)
    scope = function.__globals__
    scope.update(initialized.get(scope.get("__name__"), ()))
    if scopes is not None:
        scopes.append(scope)


def _cache(function: Callable[..., object], maxsize: int | None, typed: bool) -> object:
    return functools.lru_cache(maxsize, typed)(function)


class CloudPickler(cloudpickle.Pickler):  # type: ignore[misc]  # cloudpickle has no annotations
    def reducer_override(self, obj: object) -> Reduction:
        if isinstance(obj, types.CodeType):  # cloudpickle may drop its file, which a traceback needs
            return marshal.loads, (marshal.dumps(obj),)
        if isinstance(obj, Cached) and not is_imported(obj):  # it would go by its name
            settings = obj.cache_parameters()
            return _cache, (obj.__wrapped__, settings["maxsize"], settings["typed"]), None, None, None, None
        if type(obj) is functools.cached_property:  # which holds a lock before Python 3.12
            return functools.cached_property, (obj.func,), {"attrname": obj.attrname}
        reduction = super().reducer_override(obj)
        if isinstance(obj, type) and vars(obj).get("__slots__") and travels_whole(reduction) and not issubclass(obj, enum.Enum):
            # cloudpickle's copy would have a __dict__ instead, and its instances would not load as the original's.
            reduction[1][3]["__slots__"] = vars(obj)["__slots__"]
        return reduction


class _Returner(CloudPickler):
    def reducer_override(self, obj: object) -> Reduction:
        if id(obj) in _received:
            return class_named, (_names[id(obj)],)
        return super().reducer_override(obj)


def give_back(value: object, file: Writable) -> None:
    """Pickles for the caller."""
    _Returner(file, PROTOCOL).dump(value)
