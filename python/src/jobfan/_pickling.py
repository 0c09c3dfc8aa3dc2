"""What jobfan adds to cloudpickle, which sends the classes and functions of __main__ whole.

Such a class gets a name that is the same each time a script runs. A result
refers to it by that name, so even a stored one is an instance of the caller's own class.
"""

import functools
import marshal
import threading
import types
from collections import Counter
from collections.abc import Callable
from typing import Any

import cloudpickle

from ._store import PROTOCOL, Writable

PLAIN = frozenset({int, float, str, bytes, bool, complex, type(None)})

# What a pickler's reducer_override gives: NotImplemented, or a callable, its arguments and up to four more items.
Reduction = Any

_classes: dict[str, type] = {}
_names: dict[int, str] = {}  # by the id of a class
_namesakes: Counter[str] = Counter()
_naming = threading.Lock()
_received: set[int] = set()

initialized: dict[str, dict[str, object]] = {}
"""In a worker, the globals that the initializer has left, by the name of their module."""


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


def _receive_class(name: str, make: Callable[..., type], args: tuple[object, ...]) -> type:
    if name not in _classes:
        _classes[name] = cls = make(*args)
        _names[id(cls)] = name
        _received.add(id(cls))
    return _classes[name]


def _receive_function(fill: Callable[[object, object], None], function: types.FunctionType, state: object) -> None:
    fill(function, state)
    function.__globals__.update(initialized.get(function.__module__, ()))


class CloudPickler(cloudpickle.Pickler):  # type: ignore[misc]  # cloudpickle has no annotations
    def reducer_override(self, obj: object) -> Reduction:
        if isinstance(obj, types.CodeType):  # cloudpickle may drop its file, which a traceback needs
            return marshal.loads, (marshal.dumps(obj),)
        return super().reducer_override(obj)


class Sender(CloudPickler):
    """Pickles for a worker."""

    def reducer_override(self, obj: object) -> Reduction:
        reduction = super().reducer_override(obj)
        if not travels_whole(reduction):
            return reduction
        make, args, state, _, _, fill = reduction
        if isinstance(obj, type):
            return _receive_class, (name_of(obj), make, args), state, None, None, fill
        return make, args, state, None, None, functools.partial(_receive_function, fill)


class _Returner(CloudPickler):
    def reducer_override(self, obj: object) -> Reduction:
        if id(obj) in _received:
            return class_named, (_names[id(obj)],)
        return super().reducer_override(obj)


def send(value: object, file: Writable) -> None:
    Sender(file, PROTOCOL).dump(value)


def give_back(value: object, file: Writable) -> None:
    """Pickles for the caller."""
    _Returner(file, PROTOCOL).dump(value)
