"""Run Python functions on this machine or on a Slurm cluster, as with concurrent.futures.

>>> import jobfan
>>> with jobfan.Executor() as ex:
...     list(ex.map(abs, [-1, -2]))
[1, 2]
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from ._arguments import add_arguments, get_executor_for_args
    from ._calls import named_partial, wait_and_ensure_success
    from ._errors import TaskError
    from ._executor import Executor
    from ._future import Future
    from ._metrics import metric
    from ._timers import time_start, time_stop

__all__ = [
    "Executor",
    "Future",
    "TaskError",
    "add_arguments",
    "get_executor_for_args",
    "metric",
    "named_partial",
    "time_start",
    "time_stop",
    "wait_and_ensure_success",
]

# Each worker imports this package too, and would start a third later if it loaded the caller's side.
_MODULES = "._timers", "._metrics", "._errors", "._future", "._executor", "._calls", "._arguments"

if not TYPE_CHECKING:  # where it would make every misspelt name pass

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        modules = (importlib.import_module(module, __name__) for module in _MODULES)
        globals()[name] = next(getattr(module, name) for module in modules if hasattr(module, name))
        return globals()[name]


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
