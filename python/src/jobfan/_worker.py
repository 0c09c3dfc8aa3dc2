"""A warm worker that answers calls of Python functions."""

import contextlib
import functools
import io
import json
import logging
import os
import pickle
import sys
import traceback
import types
from collections.abc import Callable, Iterator
from typing import TypedDict, cast

from . import _context, _pickling, _shared
from ._errors import portable
from ._logs import Relay
from ._metrics import columns
from ._reads import Reads
from ._store import PROTOCOL, Store, inline

_FAILURE_LIMIT = 16 << 10  # jobfan keeps only so much beside an error
_SMALL = frozenset({int, float, bool, type(None)})


class Parameters(TypedDict):
    directory: str
    context: str


def main(values: str, setup: str, durability: str, argv: str = "") -> None:
    """argv is given if the initializer's identity holds it."""
    requests, answers = open(3, encoding="utf-8"), open(4, "wb")  # noqa: SIM115 - they last as long as the process
    os.set_inheritable(3, False)
    os.set_inheritable(4, False)
    if isinstance(sys.stdout, io.TextIOWrapper):  # or a call that is killed would lose its last lines
        sys.stdout.reconfigure(line_buffering=True)
    _shared.store = store = Store(values, durable=durability == "durable", remote="SLURM_JOB_ID" in os.environ)
    reads = Reads(values) if durability == "durable" else None
    relay = Relay(values)
    logging.root.addHandler(relay)
    context = _context.saved(store, "")
    context.apply()
    with _pinned(store, argv) if argv else contextlib.nullcontext():
        _initialize(store, setup, context.levels)
    levels = _context.current().levels
    answers.write(b'{"ready":true}\n')
    answers.flush()

    parameters: Parameters | None = None
    decode = json.JSONDecoder().raw_decode  # which takes half the time of json.loads
    for line in requests:
        request, _ = decode(line)
        records, extra, stamps = relay.records, "", ""
        try:
            if request["parameters"] != parameters:
                before, context = context, _context.saved(store, request["parameters"]["context"])
                if context != before:  # or it would undo what the initializer has set
                    context.apply()
                    levels = context.levels
                parameters = request["parameters"]
            _enter(request["parameters"]["directory"])
            result, extra = _save_result(store, _call(store, levels, *request["data"].split(" ")))
            stamps = reads.take() if reads else ""
        except BaseException as failure:
            text = _traceback_of(failure)
            result = store.save((portable(failure, _copy), text), _pickling.give_back, _FAILURE_LIMIT)
            extra = ',"error":' + json.dumps(text)
        if relay.records != records:
            result += " " + relay.file_name
        if stamps:
            result += json.dumps("\n" + stamps)[1:-1]
        for stream in sys.stdout, sys.stderr:
            try:  # noqa: SIM105 - suppress is slow
                stream.flush()
            except Exception:  # the call has closed or replaced it
                pass
        answers.write(f'{{"id":{request["id"]},"result":"{result}"{extra}}}\n'.encode())
        answers.flush()


def _enter(directory: str) -> None:
    """The last call may have left it, even for one that is gone. To look costs less than to go there."""
    try:
        if os.getcwd() == directory:
            return
    except OSError:
        pass
    os.chdir(directory)


@contextlib.contextmanager
def _pinned(store: Store, argv: str) -> Iterator[None]:
    """Gives a call the sys.argv that it is known by, though a later start of the caller may have another."""
    before, sys.argv[:] = sys.argv[:], cast("list[str]", store.load(argv))
    try:
        yield
    finally:
        sys.argv[:] = before


def _restore(levels: dict[str, int]) -> None:
    """A module may set its logger's level as it is imported. In the caller, that came first."""
    for name, level in levels.items():
        logging.getLogger(name).setLevel(level)


def _initialize(store: Store, setup: str, levels: dict[str, int]) -> None:
    """Each function that travels whole brings globals of its own, so what the initializer sets is kept for them."""
    scopes = _pickling.scopes = []
    _shared.loading = True
    initializer, args, _ = cast("tuple[Callable[..., object] | None, tuple[object, ...], object]", store.load("@" + setup))
    _pickling.scopes, _shared.loading = None, False
    _restore(levels)
    if initializer is None:
        return
    bare = initializer
    while isinstance(bare, functools.partial):
        bare = bare.func
    scopes.append(getattr(bare, "__globals__", {}))
    copies = {id(scope): (scope, scope.copy()) for scope in scopes}
    initializer(*args)
    for scope, before in copies.values():
        left = _pickling.initialized.setdefault(scope.get("__name__"), {})
        for name, value in scope.items():
            fixed = type(value) in _pickling.PLAIN or isinstance(value, (type, types.FunctionType, types.ModuleType))
            if not name.startswith("__") and not (fixed and name in before and before[name] is value):
                left[name] = value


def _call(store: Store, levels: dict[str, int], function_text: str, arguments_text: str, argv: str = "") -> object:
    if argv:
        with _pinned(store, argv):
            return _call(store, levels, function_text, arguments_text)
    modules, _shared.loading = len(sys.modules), True
    try:
        loaded = _shared.load(function_text[1:]) if function_text[0] == "=" else store.load(function_text)
        function, arguments = cast("Callable[..., object]", loaded), store.load(arguments_text)
    finally:
        _shared.loading = False
    if len(sys.modules) != modules:
        _restore(levels)
    if isinstance(arguments, tuple):
        return function(*arguments)
    args, kwargs = cast("tuple[tuple[object, ...], dict[str, object]]", arguments)
    return function(*args, **kwargs)


def _save_result(store: Store, value: object) -> tuple[str, str]:
    """Also returns its columns, as jobfan cannot read a pickle."""
    if type(value) in _SMALL:
        return inline(pickle.dumps(value, PROTOCOL)), ""
    try:
        return store.save(value, _pickling.give_back), columns(value)
    except Exception as error:
        from ._blame import blame  # which few workers need

        raise blame([("the result", value)], error)  # noqa: B904 - blame sets the cause


def _copy(value: object) -> object:
    file = io.BytesIO()
    _pickling.give_back(value, file)
    return pickle.loads(file.getbuffer())


def _traceback_of(error: BaseException) -> str:
    frames = error.__traceback__
    while frames and frames.tb_next and frames.tb_frame.f_globals is globals():
        frames = frames.tb_next
    text = "".join(traceback.format_exception(type(error), error, frames))
    return text.encode(errors="backslashreplace").decode()
