"""The Python rows of bench.sh: bench.py WORK TOOL."""

# Other modules are imported where they are used, or they would shorten the import of the tool that is timed.
import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from concurrent.futures import Executor


def empty(value: object) -> object:
    return value


def open_pool(tool: str) -> "Executor":
    """Imports only the tool that is timed."""
    if tool == "pool":
        from concurrent.futures import ProcessPoolExecutor

        return ProcessPoolExecutor(2)
    if tool == "loky":
        import loky

        return loky.ProcessPoolExecutor(2)
    if tool == "cluster_tools":
        import cluster_tools

        return cluster_tools.get_executor("multiprocessing", max_workers=2)
    import jobfan

    return jobfan.Executor(strategy="slurm", job_resources={"mem": "200M"}, pack=2) if tool == "slurm" else jobfan.Executor(2)


def peak_mib(pid: str) -> float:
    """Returns the sum of the peaks of a process and all below it."""
    import pathlib

    process = pathlib.Path("/proc", pid)
    own = int((process / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    return own + sum(peak_mib(child) for file in process.glob("task/*/children") for child in file.read_text().split())


def on_hyperqueue() -> None:
    import tempfile

    from hyperqueue import Job, LocalCluster
    from hyperqueue.cluster import WorkerConfig

    with tempfile.TemporaryDirectory() as directory, LocalCluster(worker_config=WorkerConfig(cores=2)) as cluster:
        client, job = cluster.client(), Job(default_workdir=directory)
        for n in range(200):
            job.function(empty, args=(n,))
        client.wait_for_jobs([client.submit(job)])


def main(work: str, tool: str = "") -> None:
    if work == "hyperqueue":
        return on_hyperqueue()
    began = time.monotonic()
    with open_pool(tool) as pool:
        if work == "array":
            import numpy as np

            array = np.ones(200_000_000, np.uint8)
            assert pool.submit(empty, array).result().nbytes == array.nbytes
        elif work == "submit":
            futures = [pool.submit(empty, n) for n in range(50_000)]
            assert [future.result() for future in futures] == list(range(50_000))
        else:
            calls = {"first": 1, "few": 200, "map": 50_000, "million": 1_000_000}[work]
            assert sum(pool.map(empty, range(calls))) == sum(range(calls))
        if work == "first":
            print(time.monotonic() - began)
        if work == "million":
            seconds, peak = time.monotonic() - began, peak_mib(str(os.getpid()))
            print(f"| a map of a million calls; memory of all processes together | jobfan | {seconds:.4g} | | {peak:.1f} |")


if __name__ == "__main__":
    main(*sys.argv[1:])
