"""The ways in which a call fails, and how an exception travels."""

import linecache
import pickle
import re
from collections.abc import Callable
from dataclasses import dataclass

_AGAIN = "or add retries=2, which doubles it each time"
_CURES = {
    "out-of-memory": f'ask for more with job_resources={{"mem": SIZE}}, {_AGAIN}',
    "time-limit": f'ask for more with job_resources={{"time": "H:MM:SS"}}, {_AGAIN}',
    **dict.fromkeys(["preempted", "node-failure"], "max_requeues= sets how often such a call is started again"),
}
_KILLED = (
    "KILL mostly comes from the system, when memory runs out: "
    'lower max_workers, or say what a call needs with job_resources={"mem": SIZE}'
)


@dataclass(eq=False, repr=False)
class TaskError(Exception):
    """A call ended with no result and no exception of its own, as by a crash or a timeout."""

    message: str
    cause: str
    """Such as "exit", "signal", "timeout", "out-of-memory" or "time-limit"."""
    task: int
    exit_code: int | None = None
    signal: str | None = None
    slurm_job: str | None = None

    def __post_init__(self) -> None:
        self.args = (self.message, self.cause, self.task)  # from which pickle makes a copy

    def __str__(self) -> str:
        cure = _KILLED if (self.cause, self.signal) == ("signal", "SIGKILL") else _CURES.get(self.cause)
        return f"{self.message} (task {self.task}, cause: {self.cause})" + (f"\n{cure}" if cure else "")


class RemoteTraceback(Exception):
    """The __cause__ of an exception that was raised in a worker."""

    def __str__(self) -> str:
        return f'\n"""\n{_BARE_FRAME.sub(_with_source, self.args[0])}"""'


_BARE_FRAME = re.compile(r'^  File "(.+)", line (\d+), in .+\n(?!    )', re.MULTILINE)


def _with_source(frame: re.Match[str]) -> str:
    """The text of a notebook's cell is in no file, so only the caller has it."""
    source = linecache.getline(frame[1], int(frame[2])).strip()
    return frame[0] + f"    {source}\n" * bool(source)


def portable(error: BaseException, copy: Callable[[object], object]) -> object:
    """Returns what unpickles as the error. copy takes a value through pickle and back.

    pickle calls an exception's class with its args, which fails or garbles the
    message for any whose __init__ takes other arguments.
    """

    def survives(value: object) -> bool:
        try:
            copy(value)
        except Exception:
            return False
        return True

    try:
        if type(again := copy(error)) is type(error) and str(again) == str(error):
            return error
    except Exception:
        pass
    args = tuple(arg if survives(arg) else repr(arg) for arg in error.args)
    fields = {name: value if survives(value) else repr(value) for name, value in vars(error).items()}
    rebuilt = _Rebuilt(type(error), args, fields)
    return rebuilt if survives(rebuilt) else pickle.PicklingError(f"cannot pickle the exception {error!r}")


@dataclass
class _Rebuilt:
    kind: type[BaseException]
    args: tuple[object, ...]
    fields: dict[str, object]

    def __reduce__(self) -> tuple[object, ...]:
        return _rebuild, (self.kind, self.args, self.fields)


def _rebuild(kind: type[BaseException], args: tuple[object, ...], fields: dict[str, object]) -> BaseException:
    builtin = next(base for base in kind.__mro__ if base.__module__ == "builtins" and issubclass(base, BaseException))
    error: BaseException = builtin.__new__(kind, *args)
    builtin.__init__(error, *args)
    vars(error).update(fields)
    return error
