"""Turns keywords into the flags of the jobfan command, which checks them."""

import datetime
import json
import os
import shlex
import sys
from collections.abc import Iterator, Mapping


def flags_for(keywords: Mapping[str, object]) -> list[str]:
    words = [os.path.basename(sys.orig_argv[0]), *sys.orig_argv[1:]] if sys.orig_argv else ["python"]
    program = " ".join(shlex.join(words).split())[:300]
    return [f"--program={program}", *(flag for name, value in keywords.items() for flag in _flags(name, value))]


def _flags(name: str, value: object) -> Iterator[str]:
    flag = "--" + name.replace("_", "-")
    if value is True:
        yield f"{flag}=true"
    elif isinstance(value, (list, tuple)):
        for item in value:
            yield from _flags(name, item)
    elif isinstance(value, Mapping):
        yield f"{flag}={json.dumps(dict(value), default=os.fspath)}"
    elif isinstance(value, datetime.timedelta):
        yield f"{flag}={value.total_seconds()}"
    elif value is False:
        yield f"{flag}=false"
    elif value is not None:
        yield f"{flag}={os.fspath(value) if isinstance(value, os.PathLike) else value}"
