"""The values that `jobfan results` shows. docs/results.md describes them."""

import json
import logging
import os
import sys
from collections.abc import Mapping
from typing import SupportsFloat, cast

from ._timers import LONGEST_NAME, VARIABLE, append

_LONGEST_VALUE = 1000
_MOST_MEMBERS = 100
_SPACES = " \t\r\n"
_warned = False


def metric(name: str, value: SupportsFloat | str) -> None:
    """Gives the running task a value, which `jobfan results` shows in the column of that name. The last one counts.

    It is a number, a bool or a text; an array or a tensor of one number will do. Outside a task it is only checked.

    >>> metric("loss", 0.25)
    """
    global _warned
    if not isinstance(name, str):
        raise TypeError(f"a metric's name is a str, not {type(name).__name__}")
    if (text := _text(value)) is None:
        raise TypeError(f"the metric {name!r} must be one number, a bool or a str, not {type(value).__name__}")
    key, data = (part.strip(_SPACES).encode(errors="backslashreplace") for part in (name, text))
    if not 0 < len(key) <= LONGEST_NAME or b"=" in key or len(key.splitlines()) > 1:
        raise ValueError(f"a metric's name is one line of 1 to {LONGEST_NAME} bytes with no =, not {name[:60]!r}")
    if not 0 < len(data) <= _LONGEST_VALUE or len(data.splitlines()) > 1:
        raise ValueError(f"the value of the metric {name!r} must be one line of 1 to {_LONGEST_VALUE} bytes, not {text[:60]!r}")
    if path := os.environ.get(VARIABLE):
        try:
            append(path, b"metric %s=%s\n" % (key, data))
        except OSError as error:  # hours of work must not end for a moment's trouble with the disk
            if not _warned:
                logging.getLogger("jobfan").warning("the metric %r was not recorded, and later ones may not be: %s", name, error)
            _warned = True


def _text(value: object) -> str | None:
    """Returns None for what is no single value."""
    if isinstance(value, bool):
        return "true" if value else "false"
    if isinstance(value, str):
        return str.__str__(value)
    if isinstance(value, float):
        return float.__repr__(value)  # NumPy's own has the name of its type
    if isinstance(value, int):
        return int.__repr__(value)
    if isinstance(shape := getattr(value, "shape", None), tuple) and hasattr(value, "item"):
        item = value.item() if all(length == 1 for length in shape) else None
        return _text(item) if isinstance(item, (int, float, str)) else None
    return repr(float(cast("SupportsFloat", value))) if hasattr(value, "__float__") else None


def columns(result: object) -> str:
    """Returns the member of a worker's answer that has the columns of a dict, a named tuple or a dataclass, or else ""."""
    try:
        members = _members(result)
        if not 0 < len(members) <= _MOST_MEMBERS:
            return ""
        texts = {name: _text(value) for name, value in members.items() if isinstance(name, str)}
        flat = {name: text[: _LONGEST_VALUE + 1] for name, text in texts.items() if text is not None}  # jobfan marks the cut
    except Exception:  # the result is good all the same
        return ""
    return ',"columns":' + json.dumps(flat, separators=(",", ":")) if flat else ""


def _members(result: object) -> Mapping[object, object]:
    if isinstance(result, dict):
        return result
    if isinstance(result, tuple):
        return dict(zip(getattr(result, "_fields", ()), result, strict=False))
    if hasattr(type(result), "__dataclass_fields__"):  # so the module has been imported
        return {field.name: getattr(result, field.name) for field in sys.modules["dataclasses"].fields(result)}
    return {}
