"""A warm worker that answers calls of Python functions."""

import functools
import io
import json
import logging
import os
import pickle
import sys
import traceback
import types
from collections.abc import Callable
from typing import TypedDict, cast

from . import _context, _pickling, _shared
from ._blame import blame
from ._errors import portable
from ._logs import Relay
from ._store import PROTOCOL, Store, inline

_FAILURE_LIMIT = 16 << 10  # jobfan keeps only so much beside an error
_SMALL = frozenset({int, float, bool, type(None)})


class Parameters(TypedDict):
    directory: str
    context: str
    """Changes when the caller has saved another."""


def main(values: str, setup: str, durability: str) -> None:
    requests, answers = open(3, "rb"), open(4, "wb")  # noqa: SIM115 - they last as long as the process
    os.set_inheritable(3, False)
    os.set_inheritable(4, False)
    if isinstance(sys.stdout, io.TextIOWrapper):  # or a call that is killed would lose its last lines
        sys.stdout.reconfigure(line_buffering=True)
    _shared.store = store = Store(values, durable=durability == "durable", remote="SLURM_JOB_ID" in os.environ)
    relay = Relay(values)
    logging.root.addHandler(relay)
    _take_context(store)
    _initialize(*cast("tuple[Callable[..., object] | None, tuple[object, ...], object]", store.load("@" + setup))[:2])
    answers.write(b'{"ready":true}\n')
    answers.flush()

    parameters: Parameters | None = None
    for line in requests:
        request = json.loads(line)
        records, error = relay.records, ""
        try:
            if request["parameters"] != parameters:
                os.chdir(request["parameters"]["directory"])
                _take_context(store)
                parameters = request["parameters"]
            result = _save_result(store, _call(store, request["data"]))
        except BaseException as failure:
            text = _traceback_of(failure)
            result = store.save((portable(failure, _copy), text), _pickling.give_back, _FAILURE_LIMIT)
            error = ',"error":' + json.dumps(text)
        if relay.records != records:
            result += " " + relay.file_name
        for stream in sys.stdout, sys.stderr:
            if not stream.closed:
                stream.flush()
        answers.write(f'{{"id":{request["id"]},"result":"{result}"{error}}}\n'.encode())
        answers.flush()


def _take_context(store: Store) -> None:
    cast(_context.Context, store.load("@" + _context.FILE)).apply()


def _initialize(initializer: Callable[..., object] | None, args: tuple[object, ...]) -> None:
    if initializer is None:
        return
    bare = initializer
    while isinstance(bare, functools.partial):
        bare = bare.func
    scope: dict[str, object] = getattr(bare, "__globals__", {})
    before = scope.copy()
    initializer(*args)

    def may_have_set(name: str, value: object) -> bool:
        fixed = type(value) in _pickling.PLAIN or isinstance(value, (type, types.FunctionType, types.ModuleType))
        return not name.startswith("__") and not (fixed and name in before and before[name] is value)

    # Each function that travels whole brings globals of its own, where the caller's all share one.
    _pickling.initialized[bare.__module__] = {name: value for name, value in scope.items() if may_have_set(name, value)}


def _call(store: Store, data: str) -> object:
    function_text, arguments_text = data.split(" ")
    loaded = _shared.load(function_text[1:]) if function_text[0] == "=" else store.load(function_text)
    function, arguments = cast("Callable[..., object]", loaded), store.load(arguments_text)
    if isinstance(arguments, tuple):
        return function(*arguments)
    args, kwargs = cast("tuple[tuple[object, ...], dict[str, object]]", arguments)
    return function(*args, **kwargs)


def _save_result(store: Store, value: object) -> str:
    if type(value) in _SMALL:
        return inline(pickle.dumps(value, PROTOCOL))
    try:
        return store.save(value, _pickling.give_back)
    except Exception as error:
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
