"""Says whether two calls are the same, though they were made by different starts of a script.

A pickle will not do: it holds line numbers, the order of sets and random names.
So values go through a pickler of their own, whose output is hashed and never read.
"""

import dis
import enum
import functools
import hashlib
import os
import pickle
import sys
import types
from collections.abc import Callable
from typing import TypeVar

from ._pickling import DEFINITIONS, PLAIN, Cached, CloudPickler, Reduction, name_of, travels_whole
from ._sources import ANY_NAME, Sources, imported_from
from ._store import PROTOCOL, random_name

# These come and go in a class without changing what it does.
_INCIDENTAL = frozenset({"__dict__", "__weakref__", "__doc__", "__firstlineno__", "__slotnames__", "_abc_impl"})
_CALLED = "__call__", "__init__"
_READS_ARGV = frozenset({"argv", "parse_args", "parse_known_args"})
_MOST_ITEMS = 1000  # of a module's list or dict that counts as a constant

WITH_ARGV = "v"
"""Ends the fingerprint of what reads sys.argv, which is then part of the call. It is no hexadecimal digit."""


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


def fingerprint(value: object, known: Callable[[object], str | None] | None = None, sources: Sources | None = None) -> str:
    """Returns a name that only equal values share. known may give that of a class or function within it.

    With sources, the code that the value reaches in the user's own modules is part of it.
    """
    try:
        return _Fingerprinter(known, sources).of(value)
    except Exception:  # in doubt it is like no other
        return random_name()


@functools.lru_cache(maxsize=4096)
def global_names(code: types.CodeType) -> tuple[str, ...]:
    """Returns the globals that code uses, itself or in the functions inside it."""
    names = {op.argval for op in dis.get_instructions(code) if op.opname.endswith("_GLOBAL") or op.opname == "LOAD_NAME"}
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            names.update(global_names(constant))
    return tuple(sorted(names))


@functools.lru_cache(maxsize=4096)
def _imports_of(code: types.CodeType, package: str) -> tuple[str, ...]:
    """Returns the modules that code may import as it runs, itself or in the functions inside it."""
    ops = [op for op in dis.get_instructions(code) if op.opname != "EXTENDED_ARG"]
    found = [name for inner in code.co_consts if isinstance(inner, types.CodeType) for name in _imports_of(inner, package)]
    for level, names, op in zip(ops, ops[1:], ops[2:], strict=False):
        if op.opname == "IMPORT_NAME":
            found += imported_from(op.argval, level.argval, names.argval or (), package)
    return tuple(found)


def surroundings(function: types.FunctionType) -> dict[str, object]:
    """Returns the globals and the variables of enclosing functions that a function uses, by name."""
    found = {name: function.__globals__[name] for name in global_names(function.__code__) if name in function.__globals__}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        if cell != types.CellType():
            found[name] = cell.cell_contents
    return found


def _stands_for(*parts: object) -> None:
    """Takes the place of a constructor in a pickle that is never read."""


class _Hash:
    def __init__(self) -> None:
        self.sum = hashlib.sha256()

    def write(self, data: bytes, /) -> None:
        self.sum.update(pickle.PickleBuffer(data).raw())


class _Fingerprinter(CloudPickler):
    def __init__(self, known: Callable[[object], str | None] | None, sources: Sources | None) -> None:
        self._hash = _Hash()
        self._known = known
        self._sources = sources
        self._modules: set[str] = set()  # that a worker imports for the value
        self._names: set[str] = set()  # that its code mentions
        self._in_globals: set[str] = set()  # modules of which that code shows what it uses
        self._with_argv = False
        super().__init__(self._hash, PROTOCOL)

    def of(self, value: object) -> str:
        self.dump(value)
        if self._sources and self._modules:
            packages = list(self._in_globals)
            for package in packages:  # which grows, for a function that says package.module.name
                packages += [module for name in self._names if (module := f"{package}.{name}") in sys.modules]
            self._hash.write(self._sources.digest(self._modules.union(packages), self._names))
        return self._hash.sum.hexdigest()[:32] + WITH_ARGV * self._with_argv

    def _part(self, name: str) -> str:
        self._with_argv |= WITH_ARGV in name
        return name

    def persistent_id(self, obj: object) -> object:
        if type(obj) is str:  # or it would count whether two equal strings are one object
            return b"str " + obj.encode(errors="surrogatepass")
        if type(obj) is set or type(obj) is frozenset:
            members = (_Fingerprinter(self._known, self._sources).of(member) for member in obj)
            return [type(obj).__name__, *sorted(map(self._part, members))]
        return None

    def reducer_override(self, obj: object) -> Reduction:
        if obj is _stands_for:
            return NotImplemented
        if isinstance(obj, types.CodeType):
            self._with_argv |= not _READS_ARGV.isdisjoint(obj.co_names)
            self._names.update(obj.co_names)
            return _stands_for, _meaning_of(obj)
        if isinstance(obj, types.ModuleType):
            self._modules.add(obj.__name__)
            if obj.__name__ not in self._in_globals:
                self._names.add(ANY_NAME)
        if isinstance(obj, TypeVar):  # which cloudpickle may give a random name
            return _stands_for, (obj.__name__,)
        if not isinstance(obj, DEFINITIONS):
            return super().reducer_override(obj)
        if self._known and (name := self._known(obj)):
            return _stands_for, (self._part(name),)
        reduction = super().reducer_override(obj)
        function = obj.__wrapped__ if isinstance(obj, Cached) else obj
        if self._sources:
            self._note_modules(function, travels_whole(reduction))
        if isinstance(function, types.FunctionType):
            known_by = function is obj, function.__module__, function.__qualname__, function.__code__
            return _stands_for, known_by, _state_of(function, travels_whole(reduction))
        if not isinstance(obj, type):
            return reduction
        if not travels_whole(reduction):
            # No pickle holds the code that runs when an imported class, or an instance of it, is called.
            call, init = (next((vars(base)[m] for base in obj.__mro__ if m in vars(base)), None) for m in _CALLED)
            code = call if isinstance(call, types.FunctionType) else None, getattr(init, "__code__", None)
            return (_stands_for, (obj.__module__, obj.__qualname__), code) if any(code) else reduction
        members = {name: member for name, member in vars(obj).items() if name not in _INCIDENTAL}
        if not str(obj.__doc__).startswith(obj.__name__ + "("):  # a dataclass writes its own, with addresses in it
            members["__doc__"] = obj.__doc__
        return _stands_for, (name_of(obj), type(obj), obj.__bases__), (members, _enumerated(obj))

    def _note_modules(self, definition: object, whole: bool) -> None:
        if not whole:
            self._modules.add(str(definition.__module__))
            self._names.add(getattr(definition, "__qualname__", ""))
        elif isinstance(definition, types.FunctionType):
            self._modules.update(_imports_of(definition.__code__, definition.__globals__.get("__package__") or ""))
            self._in_globals.update(used.__name__ for used in surroundings(definition).values() if type(used) is types.ModuleType)


def shape_of(cls: type) -> str:
    """Returns the fingerprint of all that cannot be changed in a class once it is made."""
    shapes = [(base, type(base), vars(base).get("__slots__"), _enumerated(base)) for base in cls.__mro__]
    return fingerprint(shapes, lambda part: getattr(part, "__qualname__", None))


def _enumerated(cls: type) -> list[tuple[str, object]]:
    """The pickle of an enum's member may hold only its name."""
    return [(name, member.value) for name, member in cls.__members__.items()] if issubclass(cls, enum.Enum) else []


def _meaning_of(code: types.CodeType) -> tuple[object, ...]:
    """Returns all of code but for where it stands in its file."""
    return (
        (code.co_code, getattr(code, "co_exceptiontable", b""), code.co_consts, code.co_flags),
        (code.co_names, code.co_varnames, code.co_freevars, code.co_cellvars),
        (code.co_argcount, code.co_posonlyargcount, code.co_kwonlyargcount),
    )


def _state_of(function: types.FunctionType, whole: bool) -> tuple[object, ...]:
    used = surroundings(function)
    if whole:
        described = function.__name__, function.__doc__, function.__annotations__
        return used, function.__defaults__, function.__kwdefaults__, vars(function), described
    # A worker imports it. Of what it then finds, only its module's code and constants can be known here.
    used |= {str(i): value for i, value in enumerate(function.__defaults__ or ())} | (function.__kwdefaults__ or {})
    used["__wrapped__"] = getattr(function, "__wrapped__", None)
    return tuple((name, value if _is_constant(value) or _is_sibling(value, function) else None) for name, value in used.items())


def _is_constant(value: object) -> bool:
    if isinstance(value, (list, set, dict)) and len(value) > _MOST_ITEMS:
        return False
    if type(value) is dict:
        return all(map(_is_constant, value.items()))
    if type(value) is tuple or type(value) is list or type(value) is set or type(value) is frozenset:
        return all(map(_is_constant, value))
    return type(value) in PLAIN or (isinstance(value, os.PathLike) and type(value).__module__.startswith("pathlib"))


def _is_sibling(value: object, function: types.FunctionType) -> bool:
    return isinstance(value, (types.FunctionType, Cached)) and value.__module__ == function.__module__
