"""Packed jobs that wait for more calls."""

import os
import subprocess
import time

import jobfan

CLUSTER = {"strategy": "slurm", "job_resources": {"mem": "200M"}, "pack": 1}


def place():
    return lambda _: (os.environ["SLURM_JOB_ID"], os.getpid())


def test_one_map_after_another_keeps_the_job_and_its_worker(slurm):
    with jobfan.Executor(**CLUSTER) as ex:
        assert len({where for _ in range(3) for where in ex.map(place(), range(5))}) == 1


def test_an_idle_job_makes_room_and_ends_with_the_executor(slurm):
    with jobfan.Executor(**CLUSTER, linger="1h") as ex:
        small, _ = ex.submit(place(), 0).result()
        large, _ = ex.with_resources({"mem": "300M"}).submit(place(), 0).result()
    assert small != large
    deadline = time.monotonic() + 120
    while {small, large} & set(subprocess.check_output(["squeue", "--noheader", "--format=%A"], text=True).split()):
        assert time.monotonic() < deadline, "a job lingers after the shutdown"
        time.sleep(0.1)
