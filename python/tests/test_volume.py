"""One program that downsamples a volume three times, under each executor that it could be written for."""

import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from calls import alive, command, started, until

PROGRAM = """
import functools, os, sys, time
import numpy as np

def downsample(level, numbered):
    number, chunk = numbered
    with open("starts", "a") as starts:
        starts.write(f"{level}.{number}\\n")
    while os.path.exists(f"hold-{level}.{number}"):
        time.sleep(0.01)
    z, y, x = chunk.shape
    return chunk.reshape(z // 2, 2, y // 2, 2, x // 2, 2).mean(axis=(1, 3, 5))

def executor(strategy):
    if strategy == "pool":
        return Executor(2)
    return cluster_tools.get_executor(strategy, max_workers=2, job_resources={"mem": "200M"})

if __name__ == "__main__":
    volume = np.load("0.npy")
    with executor(sys.argv[1]) as ex:
        for level in 1, 2, 3:
            chunks, parts = np.split(volume, len(volume) // 16), []
            for part in ex.map(functools.partial(downsample, level), list(enumerate(chunks))):
                print(f"{level}.{len(parts)}", flush=True)
                parts.append(part)
            np.save(f"{level}.npy", volume := np.concatenate(parts))
"""
CALLS = ["1.0", "1.1", "1.2", "1.3", "2.0", "2.1", "3.0"]
STAND_IN = "from jobfan import cluster_tools"


@pytest.fixture
def levels():
    """Saves the volume, whose first chunks are large enough to travel in files, and returns the bytes of each level."""
    volume = np.random.default_rng(1).random((64, 80, 80), dtype=np.float32)
    volume[3, 5, 7] = np.nan
    np.save("0.npy", volume)
    expected = []
    for _ in range(3):
        z, y, x = volume.shape
        volume = volume.reshape(z // 2, 2, y // 2, 2, x // 2, 2).mean(axis=(1, 3, 5))
        expected.append(volume.tobytes())
    return expected


def finish(line, strategy, **env):
    with started(line + PROGRAM, strategy, **env) as program:
        out, err = program.communicate(timeout=300)
    assert (program.returncode, out.split()) == (0, CALLS), err
    return [np.load(f"{level}.npy").tobytes() for level in (1, 2, 3)]


def starts():
    return Counter(Path("starts").read_text().split())


@pytest.mark.parametrize(
    ("line", "strategy"),
    [
        ("from concurrent.futures import ProcessPoolExecutor as Executor", "pool"),
        ("from jobfan import Executor", "pool"),
        ("import cluster_tools", "multiprocessing"),
        (STAND_IN, "multiprocessing"),
        ("import cluster_tools", "slurm"),
        (STAND_IN, "slurm"),
    ],
)
def test_gives_the_same_bytes(line, strategy, levels, request):
    if strategy == "slurm":
        request.getfixturevalue("slurm")
    assert finish(line, strategy) == levels
    assert starts() == Counter(CALLS)


@pytest.mark.parametrize("strategy", ["multiprocessing", "slurm"])
def test_repeats_no_finished_call_after_a_kill(strategy, levels, request):
    if strategy == "slurm":
        request.getfixturevalue("slurm")
    named = {"JOBFAN_CLUSTER_TOOLS_NAME": "volume"}
    hold = Path("hold-2.1")
    hold.touch()
    request.addfinalizer(lambda: command("cancel", "volume-1"))

    with started(STAND_IN + PROGRAM, strategy, **named) as program:
        assert [program.stdout.readline().strip() for _ in range(5)] == CALLS[:5]
        until(lambda: "2.1" in starts())
        coordinator = re.search(r"led by process (\d+)", command("status", "volume-1"))[1]
        program.kill()
    until(lambda: not alive(coordinator))
    assert not Path("2.npy").exists()
    Path("1.npy").unlink()
    hold.unlink()

    assert finish(STAND_IN, strategy, **named) == levels
    # The call that was cut off has gone on in its job, but has died with the program on this machine.
    assert starts() == Counter(CALLS + ["2.1"] * (strategy != "slurm"))
