"""Small aids for making calls and for waiting for them."""

import concurrent.futures
import functools
import sys
from collections.abc import Callable, Iterable
from typing import TypeVar

from ._progress import Bar

T = TypeVar("T")


def named_partial(function: Callable[..., T], /, *args: object, **kwargs: object) -> "functools.partial[T]":
    """Is functools.partial, but keeps the function's name.

    >>> named_partial(round, ndigits=2).__name__
    'round'
    """
    return named_after(function, functools.partial(function, *args, **kwargs))


def named_after(function: object, partial: "functools.partial[T]") -> "functools.partial[T]":
    """Gives a new partial the name of a function, under which its calls are then recorded."""
    while isinstance(function, functools.partial) and not hasattr(function, "__name__"):
        function = function.func
    name = getattr(function, "__name__", type(function).__name__)
    vars(partial).update(
        __module__=getattr(function, "__module__", None), __name__=name, __qualname__=getattr(function, "__qualname__", name)
    )
    return partial


def wait_and_ensure_success(
    futures: Iterable[concurrent.futures.Future[T]], executor: object = None, progress_desc: str | None = None
) -> list[T]:
    """Returns the results in the order of the futures, or raises the first failure as soon as there is one.

    The other calls then go on. progress_desc is the title of a progress bar on stderr.

    >>> wait_and_ensure_success([ex.submit(abs, -1), ex.submit(abs, -2)], executor=ex)
    [1, 2]
    """
    futures = list(futures)
    total, bar = len(set(futures)), None
    if progress_desc is not None and futures:
        print(progress_desc, file=sys.stderr)
        bar = Bar()
    as_completed = getattr(executor, "as_completed", concurrent.futures.as_completed)
    for done, future in enumerate(as_completed(futures), 1):
        future.result()
        if bar:
            bar.show(done, 0, 0, total)
    return [future.result() for future in futures]
