"""Run Python functions on this machine or on a Slurm cluster, as with concurrent.futures.

>>> import jobfan
>>> with jobfan.Executor() as ex:
...     list(ex.map(abs, [-1, -2]))
[1, 2]
"""

from ._arguments import add_arguments, get_executor_for_args
from ._calls import named_partial, wait_and_ensure_success
from ._errors import TaskError
from ._executor import Executor
from ._future import Future
from ._timers import time_start, time_stop

__all__ = [
    "Executor",
    "Future",
    "TaskError",
    "add_arguments",
    "get_executor_for_args",
    "named_partial",
    "time_start",
    "time_stop",
    "wait_and_ensure_success",
]
