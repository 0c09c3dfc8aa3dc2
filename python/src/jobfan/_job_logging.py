"""In a worker, the logging that a program has asked jobfan.cluster_tools for."""

import functools
import logging
import os
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from ._calls import named_after

T = TypeVar("T")

_set_up = False


def with_logging(
    function: Callable[..., T], config: Mapping[str, Any] | None, setup: Callable[[str], object] | None, directory: str
) -> Callable[..., T]:
    """Returns the function under its own name, but that it first sets logging up. setup gets a path in the directory.

    An initializer would not do, as a worker takes over the caller's levels after that.
    """
    return named_after(function, functools.partial(_call, function, config, setup, directory))


def _call(
    function: Callable[..., T],
    config: Mapping[str, Any] | None,
    setup: Callable[[str], object] | None,
    directory: str,
    /,
    *args: object,
    **kwargs: object,
) -> T:
    global _set_up
    if not _set_up:
        logging.root.handlers.clear()  # or basicConfig would do nothing
        if setup:
            job = "_".join(filter(None, map(os.environ.get, ("SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID"))))
            os.makedirs(directory, exist_ok=True)
            setup(os.path.join(directory, f"slurmpy.{job or os.environ.get('SLURM_JOB_ID')}.log"))
        else:
            logging.basicConfig(**(config or {}))
        _set_up = True
    return function(*args, **kwargs)
