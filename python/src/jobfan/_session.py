"""One run: gives calls to jobfan, and each outcome to whoever waits for it."""

import atexit
import concurrent.futures
import contextlib
import os
import pickle
import queue
import shutil
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from json.encoder import encode_basestring_ascii as quoted
from typing import Protocol, cast

from . import _context, _logs, _shared
from ._blame import blame
from ._connection import Connection, Reply
from ._errors import RemoteTraceback, TaskError
from ._flags import in_keywords
from ._identity import WITH_ARGV, digest
from ._packing import Packed, Packer
from ._progress import Bar
from ._reads import Changes
from ._sending import send
from ._sources import Sources
from ._store import Store

Resources = Mapping[str, object] | str

_CANCELLED_STATUSES = (0, 1, 130, 143)
_START = os.path.join(os.path.dirname(os.path.abspath(__file__)), "_start.py")


class Receiver(Protocol):
    def _settle(self, call: int, outcome: Reply, value: object, error: BaseException | None) -> None: ...


@dataclass(frozen=True)
class Settings:
    flags: Sequence[str]
    initializer: Callable[..., object] | None
    initargs: tuple[object, ...]
    env: Sequence[str]
    named: bool
    on_cluster: bool
    discarded: bool
    quiet: bool
    progress: bool


@dataclass(frozen=True)
class Definition:
    """What jobfan knows a function by, and the directory that it runs in."""

    number: int
    directory: bytes


class Session:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.connection = connection = Connection(settings.flags)
        self._store = Store(connection.values, durable=settings.named, remote=settings.on_cluster)
        self.packer = Packer(self._store, Sources(connection.snapshots) if settings.named else None)
        self._logs = _logs.Collector(connection.values)
        self._bar = Bar() if settings.progress else None
        self._changes = Changes()

        self._defining = threading.Lock()
        self._context: _context.Context | None = None
        self._context_name = ""
        self._contexts: dict[str, _context.Context] = {}  # as workers get them
        self._worker: list[str] = []
        self._definitions: dict[tuple[str, tuple[str, ...], str, str, str], Definition] = {}

        self._calling = threading.Lock()
        self._receivers: list[Receiver | None] = [None]  # by the number of the call
        self._files: dict[int, tuple[str, ...]] = {}  # that can go when their call has ended
        self._done = self._failed = self._cancelled = self._skipped = 0
        self._closed = self._end_sent = self._exited = False

        self._ended = threading.Event()
        self._settler = threading.Thread(target=self._settle_all, name="jobfan_settle", daemon=True)
        self._settler.start()
        _live.add(self)

    def prepare_workers(self) -> None:
        """Saves what a worker starts with. All of it is part of each call's identity."""
        settings = self._settings
        try:
            setup = self.packer.share((settings.initializer, settings.initargs, (sys.version, self.connection.snapshots)))
        except Exception as error:
            raise blame([("the initializer", settings.initializer), ("initargs", settings.initargs)], error)  # noqa: B904
        optimize = ["-O"] * sys.flags.optimize
        self._worker = [
            sys.executable,
            *optimize,
            _START,
            self._store.directory,
            setup,
            "durable" if settings.named else "casual",
        ]
        if settings.named and WITH_ARGV in setup:
            self._worker.append(self._argv())

    def _argv(self) -> str:
        return "@" + self.packer.share(sys.argv)

    def check_open(self) -> None:
        if self._closed:
            raise RuntimeError("cannot schedule new futures after shutdown")
        if self.connection.in_fork:
            raise RuntimeError("an executor cannot be used in a fork of the process that made it: make another there")
        if self._exited and self.connection.status() not in _CANCELLED_STATUSES:
            raise self._why_exited()

    def define(self, name: str, parameters: tuple[str, ...], resources: Resources | None) -> Definition:
        if _shared.loading:  # its workers would import that module too, and so on without end
            raise RuntimeError(
                "a module that a worker has to import makes calls of its own as it is imported: "
                'move them into a function, or under if __name__ == "__main__"'
            )
        context, directory = _context.current(), os.getcwd()
        with self._defining:
            if context != self._context:
                frozen = context.frozen(self.connection.snapshots)
                known_as = next((known for known, other in self._contexts.items() if other == frozen), _context.new_name())
                self._contexts.pop(known_as, None)
                self._contexts[known_as] = frozen
                self._store.save(self._contexts, send, limit=0, name=_context.FILE)
                self._context, self._context_name = context, known_as
            key = name, parameters, repr(resources), directory, self._context_name
            if key not in self._definitions:
                number = len(self._definitions) + 1
                question = {
                    "define": number,
                    "name": name,
                    "names": parameters,
                    "worker": self._worker,
                    "env": self._settings.env,
                    "parameters": {"directory": directory, "context": self._context_name},
                }
                if error := self.connection.ask(question | ({"resources": resources} if resources else {})).get("error"):
                    raise ValueError(in_keywords(error))
                self._definitions[key] = Definition(number, os.fsencode(directory))
            return self._definitions[key]

    def call(
        self, receiver: Receiver, note: Callable[[int], None], where: Definition, function: Packed, arguments: Packed, label: str
    ) -> None:
        """note is told the call's number before it can have an outcome."""
        rest = f',"function":{where.number},"label":{quoted(label)},"data":"{function.text} {arguments.text}'
        if arguments.key:
            key = f" {function.key} {arguments.key}"
            if WITH_ARGV in key:
                argv = " " + self._argv()
                rest, key = rest + argv, key + argv
            rest += f'","key":"{digest(where.directory + key.encode())}'
        with self._calling:
            self.check_open()
            number, exited = len(self._receivers), self._exited
            line = f'{{"call":{number}{rest}"}}\n'
            if not arguments.key and (arguments.text[0] == "@" or function.single_use):
                self._files[number] = (arguments.text, function.text) if function.single_use else (arguments.text,)
            note(number)
            if exited:
                self._receivers.append(None)
            else:
                # With no call between these two, no KeyboardInterrupt can leave a number that jobfan never gets.
                self._receivers += (receiver,)
                self.connection.send(line)
        if exited:
            receiver._settle(number, {}, None, self._why_exited())
        self.connection.keep_pace(len(line))

    def cancel(self, call: int, kill: bool) -> bool:
        """Tells whether the call was stopped."""
        return "cancelled" in self.connection.ask({"kill" if kill else "cancel": [[call, call]]})

    def cancel_all(self, calls: Iterable[int], kill: bool = False) -> None:
        spans: list[list[int]] = []
        for call in calls:
            if call >= len(self._receivers) or self._receivers[call] is None:
                continue
            if spans and spans[-1][1] == call - 1:
                spans[-1][1] = call
            else:
                spans.append([call, call])
        if spans:
            self.connection.tell({"kill" if kill else "cancel": spans})

    def close(self, cancel: bool = False) -> None:
        """Takes no more calls. The run ends with the last of them."""
        self._closed = True
        if cancel:
            with self._calling:
                self.cancel_all(range(len(self._receivers)))
        self.connection.outcomes.put([])  # the collector of garbage may be the caller, so no lock can be taken here

    def abort(self) -> None:
        self._closed = True
        self.connection.tell({"abort": True})

    def wait(self) -> None:
        if threading.current_thread() is self._settler or self.connection.in_fork:
            return
        try:
            self._ended.wait()
        except KeyboardInterrupt:
            self.abort()
            self._ended.wait()
            raise
        self._tidy()  # the run may have ended first, as under fail_fast

    def _settle_all(self) -> None:
        try:
            self._follow()
        except BaseException:  # jobfan would wait for an end that nobody sends
            self.abort()
            raise
        finally:
            try:
                self._finish()
            finally:
                _live.discard(self)
                self._ended.set()

    def _follow(self) -> None:
        """Settles calls until jobfan has no more to say."""
        pause, looked = 2.0 if self._settings.on_cluster else 0.2, time.monotonic()
        while True:
            try:
                outcomes = self.connection.outcomes.get(timeout=pause)
            except queue.Empty:
                outcomes = []
            if outcomes is None:
                return
            for outcome in outcomes:
                self._settle(outcome)
            del outcomes
            with _reporting_errors():
                if time.monotonic() - looked >= pause:
                    self._logs.collect_all()
                    looked = time.monotonic()
                if self._bar:
                    self._bar.show(self._done, self._failed, self._cancelled, len(self._receivers) - 1)
            if self._closed and not self._end_sent:
                self._send_end()

    def _send_end(self) -> None:
        with self._calling:
            # A run that is not kept takes the files of results with it.
            if not self._settings.discarded or self._done == len(self._receivers) - 1:
                self._end_sent = True
                self.connection.tell({"end": True})

    def _settle(self, outcome: Reply) -> None:
        call, value, error, remote = outcome["call"], None, None, ""
        result, _, reads = outcome.pop("result", "").partition("\n")
        text, _, log = result.partition(" ")
        try:
            if outcome["state"] == "succeeded":
                value = self._load(text, outcome)
            else:
                error, remote = self._error_of(text, outcome)
        except BaseException as failure:
            error = failure
        if log or error is not None or "stdout" in outcome or "stderr" in outcome:
            self._pass_on(outcome, log, remote)
        if "skipped" in outcome:
            self._skipped += 1
            for warning in self._changes.check(reads) if reads else ():
                self._say("warning: " + warning)
        self._done += 1
        self._failed += outcome["state"] == "failed"
        self._cancelled += outcome["state"] == "cancelled"
        if self._files:
            for file in self._files.pop(call, ()):
                self._store.discard(file)
        self._deliver(call, outcome, value, error)

    def _say(self, text: str) -> None:
        with _reporting_errors():
            if self._bar:
                self._bar.make_way()
            sys.stderr.write(f"jobfan: {text}\n")

    def _deliver(self, call: int, outcome: Reply, value: object, error: BaseException | None) -> None:
        receiver, self._receivers[call] = self._receivers[call], None
        try:
            if receiver is not None:
                receiver._settle(call, outcome, value, error)
        except BaseException:  # such as a callback's SystemExit, which must not end this thread
            _report_error()

    def _error_of(self, text: str, outcome: Reply) -> tuple[BaseException, str]:
        """Returns why a call has no result, and the worker's traceback if there is one."""
        if outcome["state"] == "cancelled":
            return concurrent.futures.CancelledError(outcome["error"]), ""
        if not text:
            details = outcome.get("exit_code"), outcome.get("signal"), outcome.get("slurm_job")
            return TaskError(outcome["error"], outcome["cause"], outcome["task"], *details), ""
        error, remote = cast("tuple[BaseException, str]", self._load(text, outcome))
        object.__setattr__(error, "__cause__", RemoteTraceback(remote))  # it may be a frozen dataclass
        return error, remote

    def _pass_on(self, outcome: Reply, log: str, remote: str) -> None:
        """Passes on what a call has logged and printed."""
        with _reporting_errors():
            if self._bar:
                self._bar.make_way()
            if log:
                self._logs.collect(log)
            elif outcome["state"] == "failed" and not remote:  # its worker could not name its log
                self._logs.collect_all()
        if self._settings.quiet:
            return
        stderr = _logs.without_records(outcome.get("stderr", "").removesuffix(remote))
        for stream, text in (sys.stdout, outcome.get("stdout")), (sys.stderr, stderr):
            if text:
                with _reporting_errors():
                    stream.write(text)

    def _load(self, text: str, outcome: Reply) -> object:
        try:
            return self._store.load(text)
        except Exception as error:
            cure = "; force=True runs every call again" * outcome.get("skipped", False)
            what = "result" if outcome["state"] == "succeeded" else f"exception ({outcome['error']})"
            raise pickle.UnpicklingError(f"cannot unpickle the {what} of task {outcome['task']}: {error!r}{cure}") from error
        finally:
            if text[:1] == "@" and not self._settings.named:
                self._store.discard(text)

    def _finish(self) -> None:
        self.connection.hang_up()
        with self._calling:
            self._exited = True
        with _reporting_errors():
            self._logs.collect_all()
        if self._skipped:  # what they printed comes again, so nothing else shows it
            calls = len(self._receivers) - 1
            self._say(f"skipped {self._skipped} of {calls} call{'s' * (calls > 1)}, which had succeeded before")
        for call, receiver in enumerate(self._receivers):
            if receiver is not None:
                self._deliver(call, {}, None, self._why_exited())
        self._tidy()

    def _tidy(self) -> None:
        if self._closed and not self._settings.named:  # nothing will ever ask for them
            shutil.rmtree(self._store.directory, ignore_errors=True)

    def _why_exited(self) -> BaseException:
        if self.connection.status() in _CANCELLED_STATUSES:
            return concurrent.futures.CancelledError(f"the run {self.connection.run} was cancelled")
        from concurrent.futures.process import BrokenProcessPool  # which is slow to import

        return BrokenProcessPool(self.connection.last_words())


@contextlib.contextmanager
def _reporting_errors() -> Iterator[None]:
    """Keeps a fault in the user's streams or handlers from holding up results."""
    try:
        yield
    except BaseException:
        _report_error()


def _report_error() -> None:
    with contextlib.suppress(BaseException):  # stderr may be what is at fault
        traceback.print_exc()


_live: set[Session] = set()


@atexit.register
def _wait_for_all() -> None:
    interrupted = isinstance(getattr(sys, "last_value", None), KeyboardInterrupt) and not hasattr(sys, "ps1")
    sessions = list(_live)
    for session in sessions:
        if interrupted:
            session.abort()
        else:
            session.close()
    for session in sessions:
        session.wait()
