"""The flags with which a script lets its user choose where its calls run."""

from __future__ import annotations

import contextlib
import json
import logging
import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import argparse

    from . import cluster_tools

_STRATEGIES = "multiprocessing", "sequential", "slurm", "slurm+batching"
_BATCH_SIZE = "batch-size", "batch_size"
_EXAMPLE = "--job-resources mem=4G,time=01:00:00"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """Adds --distribution-strategy, --jobs and --job-resources, for get_executor_for_args."""
    parser.add_argument(
        "--distribution-strategy",
        "--distribution_strategy",
        default="multiprocessing",
        choices=(*_STRATEGIES, "local", "debug_sequential"),
        metavar="STRATEGY",
        help=f"where calls run: {', '.join(_STRATEGIES)} (default: %(default)s)",
    )
    parser.add_argument(
        "--jobs",
        "-j",
        "--processes",
        type=int,
        metavar="N",
        help="the number of local workers (default: one for each CPU), or of Slurm jobs under slurm+batching",
    )
    parser.add_argument(
        "--job-resources",
        "--job_resources",
        metavar="RESOURCES",
        help='what a Slurm job asks for, as mem=4G,time=01:00:00 or {"mem": "4G"}',
    )


def get_executor_for_args(
    args: argparse.Namespace | None, executor: cluster_tools.Executor | None = None
) -> contextlib.AbstractContextManager[cluster_tools.Executor]:
    """Returns the executor that the flags ask for. One that is given is used in its place, and left open.

    >>> with get_executor_for_args(parser.parse_args()) as ex:
    ...     wait_and_ensure_success(ex.map_to_futures(downsample, chunks))
    """
    from . import cluster_tools

    if executor is not None:
        return contextlib.nullcontext(executor)
    strategy = getattr(args, "distribution_strategy", None) or "multiprocessing"
    strategy = getattr(strategy, "value", strategy)  # it may be the member of an Enum
    jobs = getattr(args, "jobs", None)
    if jobs is None:
        jobs = getattr(args, "processes", None)
    log = logging.getLogger("jobfan")
    if strategy in ("sequential", "debug_sequential"):
        return cluster_tools.SequentialExecutor()
    if strategy in ("multiprocessing", "local"):
        pool = cluster_tools.MultiprocessingExecutor(max_workers=jobs)
        log.info("Using pool of %d workers.", jobs or _usable_cpus())
        return pool
    if strategy not in _STRATEGIES:
        raise ValueError(f"Unknown distribution strategy: {strategy}; jobfan has {', '.join(_STRATEGIES)}")
    if not (given := getattr(args, "job_resources", None)):
        raise ValueError(f"the strategy {strategy} needs to know what to ask Slurm for, as in {_EXAMPLE}")
    resources, size = _take_batch_size(given)
    if strategy == "slurm" and size is not None:
        raise ValueError("batch-size is for --distribution-strategy slurm+batching")
    if strategy != "slurm" and (size is None) == (jobs is None):
        raise ValueError("slurm+batching needs either --jobs N, the number of jobs, or the resource batch-size=N, but not both")
    log.info("Using slurm cluster.")
    if strategy == "slurm":
        if jobs is not None:  # programs give it by default, so it must not throttle the cluster
            log.warning("--jobs does not limit the strategy slurm, where each call is a job; slurm+batching heeds it")
        return cluster_tools.SlurmExecutor(job_resources=resources)
    inner = {"name": "slurm", "job_resources": resources}
    return cluster_tools.get_executor("batching", executor=inner, batch_size=size, target_job_count=jobs)


def _usable_cpus() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _take_batch_size(given: str | Mapping[str, object]) -> tuple[str | Mapping[str, object], int | None]:
    """Returns the resources without batch-size, which is no option of sbatch, and its value. jobfan reads the rest."""
    if isinstance(given, str) and given.lstrip().startswith("{"):
        try:
            given = dict(json.loads(given))
        except ValueError as error:
            raise ValueError(f"cannot read the resources {given} as JSON: {error}") from None
    rest: str | Mapping[str, object]
    if isinstance(given, str):
        items = [(item, *map(str.strip, item.partition("=")[::2])) for item in given.split(",")]
        sizes = [value for _, key, value in items if key in _BATCH_SIZE]
        rest = ",".join(item for item, key, _ in items if key not in _BATCH_SIZE)
    else:
        sizes = [str(value) for key, value in given.items() if key in _BATCH_SIZE]
        rest = {key: value for key, value in given.items() if key not in _BATCH_SIZE}
    if sizes and not (sizes[-1].isdecimal() and int(sizes[-1]) > 0):
        raise ValueError(f"batch-size is the number of calls in a job, such as 10, and not {sizes[-1]!r}")
    return rest, int(sizes[-1]) if sizes else None
