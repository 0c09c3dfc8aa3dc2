"""Turns the caller's functions and arguments into what a worker gets."""

import functools
import operator
import pickle
import re
import reprlib
import types
from collections.abc import Callable, Mapping
from typing import NamedTuple

from . import _shared
from ._blame import blame
from ._identity import digest, fingerprint, global_names
from ._pickling import DEFINITIONS, PLAIN, Cached, CloudPickler, Reduction, is_imported, travels_whole
from ._sending import Sender, send
from ._sources import Sources
from ._store import INLINE_LIMIT, PROTOCOL, Store, Writable, inline

_LABEL_LENGTH = 100
_SETTINGS_LENGTH = 1000  # of a dict, a dataclass or the like, whose members become the columns of a sweep
_WHOLE_LABEL_LENGTH = 2000
_REPEATED_LIMIT = 512  # of a pickle that every call of a map holds


class Packed(NamedTuple):
    """A value as a worker gets it, and its identity if the run has a name."""

    text: str
    key: str
    single_use: bool = False
    """Whether it is a function in a file that only one call needs."""


def name_of(function: object) -> str:
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    name = getattr(function, "__qualname__", None) or getattr(function, "__name__", None) or type(function).__qualname__
    module = getattr(function, "__module__", None)
    return f"{module}.{name}" if module and module not in ("__main__", "builtins", "functools") else str(name)


def parameters_of(function: object) -> tuple[str, ...]:
    """Returns the names that the positional arguments of a call have in its results. inspect would be slow."""
    bound = 0
    while isinstance(function, functools.partial):
        bound, function = bound + len(function.args), function.func
    if isinstance(function, types.MethodType):
        function, bound = function.__func__, bound + 1
    if isinstance(function, types.FunctionType) and bound < function.__code__.co_argcount:
        return function.__code__.co_varnames[bound : function.__code__.co_argcount]
    return ("input",)


class Packer:
    def __init__(self, store: Store, sources: Sources | None) -> None:
        """sources is given if the run has a name."""
        self.store = store
        self.sources = sources
        self.named = sources is not None
        self._saved: set[str] = set()
        # For each function that uses only constants: those, and how it was packed.
        self._constant: dict[object, tuple[list[object], Packed]] = {}

    def share(self, value: object) -> str:
        """Saves a value that a worker is to load only once, and returns its key."""
        key = fingerprint(value, sources=self.sources)
        if key not in self._saved:
            self.store.save(value, send, limit=0, name=key)
            self._saved.add(key)
        return key

    def function(self, function: Callable[..., object], many: bool) -> Packed:
        """many says that it is for all the calls of a map."""
        try:
            if not (_is_top_level(function) or (many and isinstance(function, types.FunctionType))):
                return Batch(self, many).pack_callable(function)
            before, packed = self._constant.get(function, ([], None))
            uses = before if packed and not before else _constants_of(function)  # one that is imported uses nothing
            if packed is None or uses is None or len(uses) != len(before) or not all(map(operator.is_, uses, before)):
                key = self.share(function)
                packed = Packed("=" + key, key)
                if uses is not None and _is_top_level(function):
                    self._constant[function] = uses, packed
            return packed
        except Exception as error:
            raise blame([(f"the function {name_of(function)}", function)], error)  # noqa: B904 - blame sets the cause


class Batch:
    """Packs values between which the caller's classes and functions do not change."""

    def __init__(self, packer: Packer, many: bool = False) -> None:
        self._packer = packer
        self._many = many
        self._keys: dict[int, tuple[object, str | None]] = {}

    def arguments(self, args: tuple[object, ...], kwargs: Mapping[str, object]) -> tuple[Packed, str]:
        """Returns them packed, and as a reader is to see them."""
        if not kwargs and PLAIN.issuperset(map(type, args)):
            data = pickle.dumps(args, PROTOCOL)
            if len(data) <= _LABEL_LENGTH:  # the usual call of a large map
                return Packed(inline(data), digest(data) if self._packer.named else ""), ", ".join(map(repr, args))
        try:
            packed = self._pack([args, kwargs], INLINE_LIMIT)
        except Exception as error:
            named = [(f"argument {i}", arg) for i, arg in enumerate(args, 1)]
            raise blame(named + [(f"the argument {name}", arg) for name, arg in kwargs.items()], error)  # noqa: B904 - as above
        return packed, _label(args, kwargs)

    def pack_callable(self, function: object) -> Packed:
        """Packs a callable with a state, which each call gets afresh."""
        packed = self._pack(function, _REPEATED_LIMIT if self._many else INLINE_LIMIT)
        return Packed(packed.text, packed.key, single_use=not self._many and packed.text[0] == "@")

    def key_of(self, definition: object) -> str | None:
        """Shares a class or a function that cannot be imported, and returns its key."""
        if id(definition) not in self._keys:
            shares = self._many or isinstance(definition, type) or _is_top_level(definition)
            whole = shares and travels_whole(_probe.reducer_override(definition))
            self._keys[id(definition)] = definition, self._packer.share(definition) if whole else None
        return self._keys[id(definition)][1]

    def _pack(self, value: object, limit: int) -> Packed:
        key = fingerprint(value, self.key_of, self._packer.sources) if self._packer.named else ""
        return Packed(self._packer.store.save(value, self._dump, limit, key), key)

    def _dump(self, value: object, file: Writable) -> None:
        _SharingSender(file, self).dump(value)


class _SharingSender(Sender):
    def __init__(self, file: Writable, batch: Batch) -> None:
        super().__init__(file, PROTOCOL)
        self._batch = batch

    def reducer_override(self, obj: object) -> Reduction:
        key = self._batch.key_of(obj) if isinstance(obj, DEFINITIONS) else None
        return (_shared.load, (key,)) if key else super().reducer_override(obj)


_probe = CloudPickler(types.SimpleNamespace(write=len), PROTOCOL)


def _is_top_level(function: object) -> bool:
    if isinstance(function, Cached):
        function = function.__wrapped__
    if isinstance(function, types.FunctionType):
        return "<" not in function.__qualname__
    return isinstance(function, types.BuiltinFunctionType) and isinstance(function.__self__, types.ModuleType)


def _constants_of(function: object) -> list[object] | None:
    """Returns all that a function uses, if none of it can change but by being replaced.

    Comparing those takes a fraction of the time that pickling it for each submit would.
    """
    uses: list[object] = []
    functions = [function]
    for used in functions:  # which grows
        if is_imported(used):
            continue
        if isinstance(used, Cached):
            used = used.__wrapped__
        if not isinstance(used, types.FunctionType) or used.__closure__ or used.__kwdefaults__ or vars(used):
            return None
        values = (*map(used.__globals__.get, global_names(used.__code__)), *(used.__defaults__ or ()))
        uses += used.__code__, *values
        for value in values:
            if isinstance(value, (*DEFINITIONS, types.BuiltinFunctionType)):
                functions += [value] * (value not in functions)
            elif not (type(value) in PLAIN or isinstance(value, types.ModuleType)):
                return None
    return uses


def _label(args: tuple[object, ...], kwargs: Mapping[str, object]) -> str:
    try:
        shown = [*map(_show, args[:10]), *(f"{name}={_show(arg)}" for name, arg in kwargs.items())]
    except Exception:  # as for an integer of thousands of digits, which is no reason to fail the call
        return "..."
    label = ", ".join(shown)
    return label if len(label) <= _WHOLE_LABEL_LENGTH else label[:_WHOLE_LABEL_LENGTH] + "..."


def _show(value: object) -> str:
    if type(value) is dict and len(value) <= _settings.maxdict and len(text := _settings.repr(value)) <= _SETTINGS_LENGTH:
        return text
    if len(text := _brief.repr(value)) >= _LABEL_LENGTH and re.match(r"[\w.<>]+\(\w+=", text):
        return whole if len(whole := repr(value)) <= _SETTINGS_LENGTH else text
    return text


class _Brief(reprlib.Repr):
    def repr_instance(self, x: object, level: int) -> str:
        if isinstance(shape := getattr(x, "shape", None), tuple) and shape:  # an array prints slowly, and at length
            return f"{type(x).__name__}{shape}"
        return super().repr_instance(x[: self.maxother] if isinstance(x, (bytes, bytearray)) else x, level)


_brief, _settings = _Brief(), _Brief()
_brief.maxstring = _brief.maxother = _settings.maxstring = _settings.maxother = _LABEL_LENGTH
_settings.maxdict = 50
