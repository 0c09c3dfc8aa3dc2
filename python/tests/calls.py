"""Functions for workers to import, and what the tests of the executor share. It imports no pytest, which is slow."""

import contextlib
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

PATIENCE = 90


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.01)
    return found


class Gate:
    """A call that runs until the test lets it end. It returns its argument."""

    def __init__(self, directory="gate"):
        self.path = Path(directory).absolute()
        self.path.mkdir(exist_ok=True)

    def __call__(self, value=0):
        (self.path / f"{value}-{os.getpid()}").touch()
        until((self.path / "open").exists)
        return value

    def entries(self):
        """Returns the argument and the process of each call that has started."""
        return sorted(tuple(map(int, entry.name.split("-"))) for entry in self.path.glob("*-*"))

    def await_calls(self, count=1):
        until(lambda: len(self.entries()) >= count)

    def open(self):
        (self.path / "open").touch()


def throw(error):
    raise error


def stored_sizes():
    """Returns the size of each file of the test's runs."""
    sizes = []
    for directory, _, names in os.walk(os.environ["JOBFAN_DIR"]):
        for name in names:
            with contextlib.suppress(FileNotFoundError):  # a live run renames files
                sizes.append(os.path.getsize(os.path.join(directory, name)))
    return sizes


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] not in "ZX"
    except (FileNotFoundError, ProcessLookupError):
        return False


def parent_of(pid):
    return int(Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2].split()[1])


def child_of(pid):
    for entry in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):  # it has ended
            if parent_of(entry.name) == pid:
                return int(entry.name)
    raise AssertionError(f"{pid} has no child")


def _environment(more):
    return os.environ | {"PYTHONPATH": os.pathsep.join([os.environ["PYTHONPATH"], os.path.dirname(__file__)])} | more


@contextlib.contextmanager
def started(source, *args, how="script.py", **env):
    """Runs Python in a process group of its own. how is the name of a script, -c, or - for stdin."""
    source = textwrap.dedent(source)
    path = Path(how if how.endswith(".py") else "stdin.txt")
    path.write_text(source)
    words = [sys.executable, "-B", how, *[source] * (how == "-c"), *args]
    with path.open() as stdin:
        pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        # A shell that starts the tests in the background has them ignore Ctrl-C.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        process = subprocess.Popen(words, **pipes, text=True, env=_environment(env), start_new_session=True)
        signal.signal(signal.SIGINT, before)
    with process:
        try:
            yield process
        finally:
            process.kill()


def script(source, *args, **options):
    """Returns the stdout of a script that must succeed."""
    with started(source, *args, **options) as process:
        out, err = process.communicate(timeout=PATIENCE)
    assert process.returncode == 0, out + err
    return out


def command(*words):
    """Returns all that the jobfan command prints."""
    words = [os.environ["JOBFAN_BINARY"], *map(str, words)]
    return subprocess.run(words, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, timeout=PATIENCE).stdout


def queued(comment):
    words = ["squeue", "--noheader", "--format=%k"]
    return comment in subprocess.run(words, capture_output=True, text=True, check=True).stdout.split()
