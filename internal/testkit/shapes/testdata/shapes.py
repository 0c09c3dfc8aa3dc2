"""Tasks that each hold about so many megabytes at their peak: shapes.py SHAPE MEGABYTES."""

import json
import mmap
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable

PARTS = 4
HOLD = 3  # seconds, in which even a busy machine takes a sample


def fill(size: int) -> bytes:
    return b"x" * size


def forks(work: Callable[[], object]) -> None:
    """Has children do the work, and keep what it returns until all have."""
    done, say_done = os.pipe()
    end, say_end = os.pipe()
    for _ in range(PARTS):
        if os.fork() == 0:
            os.close(say_end)
            _kept = work()
            os.write(say_done, b".")
            os.read(end, 1)
            os._exit(0)
    for _ in range(PARTS):
        os.read(done, 1)
    time.sleep(HOLD)
    os.close(say_end)
    for _ in range(PARTS):
        assert os.wait()[1] == 0


def pool(size: int) -> None:
    forks(lambda: fill(size // PARTS))


def inherited(size: int) -> None:
    _kept = fill(size)
    forks(lambda: None)


def spawning(size: int) -> None:
    _kept = fill(size)
    for _ in range(300):
        subprocess.run(["true"], check=True)


def threads(size: int) -> None:
    kept: list[bytes] = []
    for _ in range(PARTS):
        threading.Thread(target=lambda: kept.append(fill(size // PARTS))).start()
    time.sleep(1)


def shared(size: int) -> None:
    memory = mmap.mmap(-1, size)

    def touch() -> None:
        for at in range(0, size, mmap.PAGESIZE):
            memory[at] = 1

    forks(touch)


def write(directory: str, size: int) -> None:
    with tempfile.TemporaryFile(dir=directory) as file:
        for _ in range(size >> 20):
            file.write(fill(1 << 20))
        time.sleep(HOLD)


def spike(size: int) -> None:
    time.sleep(0.5)
    fill(size)
    time.sleep(0.5)


def warm(size: int) -> None:
    """Needs twice as much while it loads as it keeps."""
    _kept = fill(size // 2)
    fill(size // 2)
    with open(3) as requests, open(4, "w", buffering=1) as answers:
        print('{"ready":true}', file=answers)
        for line in requests:
            print(json.dumps({"id": json.loads(line)["id"], "result": 1}), file=answers)


def member(size: int) -> None:
    """The last two members of four are large, and they are not on the head's node."""
    if int(os.environ["JOBFAN_RANK"]) >= 2:
        _kept = fill(size // 2)
    time.sleep(HOLD)


def function(size: int) -> None:
    import jobfan

    options = json.loads(sys.argv[3])
    with jobfan.Executor(strategy="slurm", **options) as executor:
        list(executor.map(pool, [size] * options.get("jobs", 1)))


SHAPES: dict[str, Callable[[int], None]] = {
    "shm": lambda size: write("/dev/shm", size),
    "cache": lambda size: write(".", size),
    **{f.__name__: f for f in (pool, inherited, spawning, threads, shared, spike, warm, member, function)},
}

SHAPES[sys.argv[1]](int(sys.argv[2]) << 20)
