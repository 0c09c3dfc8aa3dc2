"""The jobfan process, and the lines that go to it and come from it. docs/protocol.md describes them."""

import collections
import contextlib
import itertools
import json
import os
import queue
import subprocess
import sys
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from typing import TypedDict

from . import _binary
from ._flags import in_keywords

_PROTOCOL = 1
_USAGE_STATUS = 2
_MOST_UNSENT = 8 << 20


class Reply(TypedDict, total=False):
    """An outcome, the answer to a question, or jobfan's last line."""

    end: bool
    answer: int
    cancelled: int
    call: int
    task: int
    state: str
    result: str
    cause: str
    exit_code: int
    signal: str
    error: str
    attempts: int
    skipped: bool
    host: str
    slurm_job: str
    stdout: str
    stderr: str


class Connection:
    """Its threads never run the user's code, so a question is answered whoever asks it."""

    def __init__(self, flags: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            [_binary.find(), "executor", f"--protocol={_PROTOCOL}", *flags],
            bufsize=0,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            # In a terminal, Ctrl-C is for jobfan too. In a notebook it may be meant for any cell.
            start_new_session="ipykernel" in sys.modules,
        )
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._pipes = self._stdin, self._stdout, self._stderr = self._process.stdin, self._process.stdout, self._process.stderr
        _open.add(self)
        self.outcomes: queue.SimpleQueue[list[Reply] | None] = queue.SimpleQueue()
        """Ends with None, after jobfan's last line."""
        self._unsent: queue.SimpleQueue[str | None] = queue.SimpleQueue()
        self.send = self._unsent.put
        """Queues a line. It runs no Python, so a KeyboardInterrupt cannot come half-way."""
        self._backlog = 0
        self._caught_up = threading.Event()
        self._questions = itertools.count(1)
        self._askers: dict[int, queue.SimpleQueue[Reply]] = {}
        self._silent = False
        self.in_fork = False
        self._said: collections.deque[str] = collections.deque(maxlen=40)
        self._greeted = threading.Event()
        self._relaying = _start(self._relay)
        greeting = self._await_greeting()
        self.run: str = greeting["run"]
        self.values: str = greeting["values"]
        self.snapshots: Mapping[str, str] = greeting.get("snapshots", {})
        _start(self._write)
        _start(self._read)

    def keep_pace(self, sent: int) -> None:
        """Counts so many more bytes, and waits while much is unsent."""
        self._backlog += sent
        while self._backlog > _MOST_UNSENT and not self._unsent.empty() and not self._silent:
            self._caught_up.wait(0.1)
            self._caught_up.clear()

    def ask(self, question: Mapping[str, object]) -> Reply:
        """The answer is empty if jobfan has exited."""
        number = next(self._questions)
        answer: queue.SimpleQueue[Reply] = queue.SimpleQueue()
        self._askers[number] = answer
        try:
            self.tell({"question": number, **question})
            return {} if self._silent else answer.get()
        finally:
            del self._askers[number]

    def tell(self, request: Mapping[str, object]) -> None:
        """Takes no lock, and so is safe in a finalizer."""
        self.send(json.dumps(request, default=os.fspath) + "\n")

    def hang_up(self) -> None:
        """Lets jobfan exit after its last line. Until then, the files of its results stay."""
        self._unsent.put(None)
        self._stdout.close()
        self._process.wait()
        self._relaying.join(5)  # a daemon that a task has left may hold the pipe

    def status(self) -> int:
        return self._process.wait()

    def last_words(self) -> str:
        return "".join(self._said).strip().removeprefix("jobfan: ") or f"jobfan exited with status {self.status()}"

    def _await_greeting(self) -> "_Greeting":
        line = b""
        try:
            while not line.endswith(b"\n") and (more := self._stdout.read(1 << 16)):
                line += more
        finally:
            if not line:
                self._stdin.close()
        if not line:
            self._relaying.join()
            self._stdout.close()
            kind = ValueError if self.status() == _USAGE_STATUS else RuntimeError
            raise kind(self.last_words())
        self._greeted.set()
        greeting: _Greeting = json.loads(line)
        return greeting

    def _relay(self) -> None:
        """Passes on what jobfan says, through sys.stderr, which a notebook shows."""
        with open(self._stderr.fileno(), errors="replace", closefd=False) as lines:
            ours = False
            for text in lines:
                # What a worker has printed stays as it is, also where jobfan quotes it.
                ours = text.startswith("jobfan: ") or (ours and text.startswith("  "))
                line = in_keywords(text) if ours else text
                ours = ours and not text.endswith(":\n")
                self._said.append(line)
                # What it says before it refuses to start becomes the exception.
                if self._greeted.wait(0.05 * (len(self._said) == 1)) or self._process.poll() is None:
                    with contextlib.suppress(Exception):  # jobfan must not wait for a stream that is closed
                        sys.stderr.write(line)
        self._stderr.close()

    def _write(self) -> None:
        with contextlib.suppress(OSError), open(self._stdin.fileno(), "w", closefd=False) as pipe:
            while True:
                self._backlog = 0
                lines = [self._unsent.get() for _ in range(max(1, self._unsent.qsize()))]
                self._caught_up.set()
                if None in lines:
                    break
                pipe.write("".join(filter(None, lines)))
                pipe.flush()
        self._stdin.close()

    def _read(self) -> None:
        try:
            self._read_replies()
        finally:  # whatever has ended it, nobody may wait for more
            self._silent = True
            for asker in list(self._askers.values()):
                asker.put({})
            self.outcomes.put(None)

    def _read_replies(self) -> None:
        unfinished, ended = bytearray(), False
        while not ended and (data := self._stdout.read(1 << 16)):
            whole, newline, rest = data.rpartition(b"\n")
            if newline:
                replies: list[Reply] = json.loads(b"[" + unfinished + whole.replace(b"\n", b",") + b"]")
                unfinished.clear()
                outcomes = [reply for reply in replies if "call" in reply]
                self.outcomes.put(outcomes)
                for reply in replies if len(outcomes) < len(replies) else ():
                    if "answer" in reply and (asker := self._askers.get(reply["answer"])):
                        asker.put(reply)
                    ended = ended or "end" in reply
            unfinished += rest

    def _let_go(self) -> None:
        self.in_fork = self._silent = True
        with open(os.devnull, "r+b") as nothing:
            for pipe in self._pipes:
                if not pipe.closed:
                    os.dup2(nothing.fileno(), pipe.fileno(), inheritable=False)


class _Greeting(TypedDict):
    run: str
    values: str
    snapshots: dict[str, str]


def _start(work: Callable[[], None]) -> threading.Thread:
    thread = threading.Thread(target=work, name="jobfan" + work.__name__, daemon=True)
    thread.start()
    return thread


_open: "weakref.WeakSet[Connection]" = weakref.WeakSet()


def _after_fork() -> None:
    """jobfan learns from its stdin that the caller has died, so no child may keep that open."""
    for connection in _open:
        connection._let_go()


os.register_at_fork(after_in_child=_after_fork)
