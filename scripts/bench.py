"""The Python rows of bench.sh: bench.py WORK TOOL SIZE."""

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


def peak_kib(pid: str) -> int:
    """Returns the sum of the peaks of a process and all below it."""
    import pathlib

    process = pathlib.Path("/proc", pid)
    own = int((process / "status").read_text().split("VmHWM:")[1].split()[0])
    return own + sum(peak_kib(child) for file in process.glob("task/*/children") for child in file.read_text().split())


def report(*figures: float) -> None:
    """Has bench.sh take these seconds, and KiB if given, in place of the whole program's."""
    with open(os.environ["TOOK"], "w") as file:
        print(*figures, file=file)


def on_hyperqueue(work: str, size: int) -> None:
    """Times one job that keeps no output, on a server and a worker that are up already."""
    import tempfile

    from hyperqueue import Job, LocalCluster
    from hyperqueue.cluster import WorkerConfig

    with tempfile.TemporaryDirectory() as directory, LocalCluster(worker_config=WorkerConfig(cores=2)) as cluster:
        client, first, job = cluster.client(), Job(default_workdir=directory), Job(default_workdir=directory)
        first.program(["/bin/true"], stdout=None, stderr=None)
        client.wait_for_jobs([client.submit(first)])
        for n in range(size):
            if work == "commands":
                job.program(["/bin/true", str(n)], stdout=None, stderr=None)
            else:
                job.function(empty, args=(n,), stdout=None, stderr=None)
        began = time.monotonic()
        client.wait_for_jobs([client.submit(job)])
        report(time.monotonic() - began)


def main(work: str, tool: str, size: int) -> None:
    if tool == "hyperqueue":
        return on_hyperqueue(work, size)
    began = time.monotonic()
    with open_pool(tool) as pool:
        if work == "array":
            import numpy as np

            array = np.ones(size * 1_000_000, np.uint8)
            assert pool.submit(empty, array).result().nbytes == array.nbytes
        elif work == "submit":
            futures = [pool.submit(empty, n) for n in range(size)]
            assert [future.result() for future in futures] == list(range(size))
        else:
            assert sum(pool.map(empty, range(size))) == sum(range(size))
        if work == "first":
            report(time.monotonic() - began)
        if work == "long":
            report(time.monotonic() - began, peak_kib(str(os.getpid())))


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], int(sys.argv[3]))
