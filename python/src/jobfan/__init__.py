"""Run Python functions on this machine or on a Slurm cluster, as with concurrent.futures.

>>> import jobfan
>>> with jobfan.Executor() as ex:
...     list(ex.map(abs, [-1, -2]))
[1, 2]
"""

from ._errors import TaskError
from ._executor import Executor
from ._future import Future

__all__ = ["Executor", "Future", "TaskError"]
