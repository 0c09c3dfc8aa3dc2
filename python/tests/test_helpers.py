"""The helpers of the package itself, and what status and report say of an executor's run."""

import argparse
import concurrent.futures
import json
import logging
import os
import pickle
import re

import pytest
from calls import Gate, command, script, until

import jobfan
from jobfan import cluster_tools


def executor_for(*words):
    parser = argparse.ArgumentParser()
    jobfan.add_arguments(parser)
    return jobfan.get_executor_for_args(parser.parse_args(words))


@pytest.mark.parametrize("flag", ["--jobs", "-j", "--processes"])
def test_the_default_is_a_local_pool(flag, caplog):
    with caplog.at_level(logging.INFO), executor_for(flag, "1") as ex:
        pids = set(jobfan.wait_and_ensure_success([ex.submit(os.getpid) for _ in range(4)], executor=ex))
    assert len(pids) == 1 and os.getpid() not in pids
    assert "Using pool of 1 workers." in caplog.messages


def test_a_given_executor_is_used_and_left_open():
    with executor_for("--distribution_strategy", "debug_sequential") as ex:
        assert ex.submit(os.getpid).result() == os.getpid()
    with jobfan.get_executor_for_args(None) as ex:
        with jobfan.get_executor_for_args(None, ex) as same:
            assert same is ex
        assert ex.submit(abs, -1).result() == 1


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("slurm", "as in --job-resources mem=4G"),
        ("slurm --job-resources mem=1G,batch-size=2", r"is for --distribution-strategy slurm\+batching"),
        ("slurm+batching --job-resources mem=1G", "either --jobs N"),
        ("slurm+batching --job-resources batch-size=2 --jobs 2", "but not both"),
        ("slurm+batching --job-resources batch_size=many", "not 'many'"),
        ("slurm --job-resources {mem", "as JSON"),
    ],
)
def test_bad_flags_are_explained(words, message):
    with pytest.raises(ValueError, match=message):
        executor_for("--distribution-strategy", *words.split())


@pytest.mark.parametrize("resources", ["exclude=n1,n2,batch-size=2,mem=100M", '{"mem": "100M", "batch-size": 2}'])
def test_batch_size_gives_the_calls_in_a_job(resources, slurm):
    with executor_for("--distribution-strategy", "slurm+batching", "--job-resources", resources) as ex:
        assert isinstance(ex, cluster_tools.BatchingExecutor)
        a, b, c = ex.map(lambda _: (os.environ["SLURM_JOB_ID"], os.environ["SLURM_MEM_PER_NODE"]), range(3))
    assert a == b != c
    assert a[1] == "100"


def test_named_partial_keeps_the_name_through_nesting_and_pickle():
    twice = pickle.loads(pickle.dumps(jobfan.named_partial(jobfan.named_partial(pow, 2), mod=5)))
    assert (twice.__name__, twice(3)) == ("pow", 3)


def test_wait_and_ensure_success(capsys):
    first, second, never, failed = (concurrent.futures.Future() for _ in range(4))
    second.set_result(2)
    first.set_result(1)
    failed.set_exception(KeyError("no"))
    assert jobfan.wait_and_ensure_success(iter([first, second]), progress_desc="Working") == [1, 2]
    assert re.fullmatch(r"Working\n(?s:.*)2/2.*\n", capsys.readouterr().err)
    with pytest.raises(KeyError):
        jobfan.wait_and_ensure_success([never, failed])


def test_timers_nest_and_log(caplog):
    with caplog.at_level(logging.DEBUG, "jobfan"):
        jobfan.time_start("step")
        jobfan.time_start("step")
        inner, outer = jobfan.time_stop("step"), jobfan.time_stop("step")
    assert 0 < inner < outer
    assert caplog.messages == ["step started"] * 2 + [f"step took {seconds:.8f}s" for seconds in (inner, outer)]
    with pytest.raises(KeyError, match="call time_start first"):
        jobfan.time_stop("step")


@pytest.mark.parametrize("strategy", ["local", "slurm"])
def test_timers_reach_the_report(strategy, request):
    if strategy == "slurm":
        request.getfixturevalue("slurm")
    program = """
        import sys, jobfan

        def timed(name):
            jobfan.time_start(name)
            return jobfan.time_stop(name)

        timed("before")
        packed = {"pack": 1, "job_resources": "mem=100M"} if sys.argv[1] == "slurm" else {}
        with jobfan.Executor(1, strategy=sys.argv[1], **packed) as ex:
            print(sum(ex.map(timed, ["in a\\ncall"] * 3)))
        timed("after")
    """
    seconds = float(script(program, strategy))
    timers = {timer["name"]: timer for timer in json.loads(command("report", "--json"))["timers"]}
    assert {name: timer["count"] for name, timer in timers.items()} == {"timed": 1, "before": 1, "in a call": 3, "after": 1}
    assert timers["in a call"]["seconds"] == pytest.approx(seconds, abs=2e-6)
    if strategy == "slurm":
        assert re.search(r'NEXT TIME\n.* job_resources="[^"]*mem=\d+M', command("report"))


def test_status_tells_odd_names_apart():
    names = ['a"b', 'a"c', "a\\", ',"func":"a', 'a"b']
    with jobfan.Executor(1) as ex:
        for name in names:
            ex.submit(type(name, (), {"__call__": lambda _: None, "__module__": "__main__"})())
    rows = json.loads(command("status", "--json", ex.run))["functions"]
    assert [(row["name"], row["counts"]["succeeded"]) for row in rows] == [(name, names.count(name)) for name in names[:4]]


def test_status_and_report_have_a_row_for_each_function():
    gate = Gate()

    def rows(verb, field):
        found = json.loads(command(verb, "--json", ex.run))[field]
        return [(row["name"], {state: count for state, count in row["counts"].items() if count}) for row in found]

    with jobfan.Executor(1) as ex:
        concurrent.futures.wait([ex.submit(int, "1"), ex.submit(abs, 1), ex.submit(jobfan.named_partial(int, base=2), "2")])
        ex.submit(gate, 1), ex.submit(gate, 2)
        ended = [("int", {"succeeded": 1, "failed": 1}), ("abs", {"succeeded": 1})]
        try:
            gate.await_calls()
            until(lambda: rows("status", "functions") == [*ended, ("calls.Gate", {"running": 1, "pending": 1})])
            assert re.search(r"\nint +failed +1/2 .*\nabs +succeeded +1 .*\ncalls.Gate +running +0/2 ", command("report", ex.run))
        finally:
            gate.open()
    assert rows("status", "functions") == rows("report", "stages") == [*ended, ("calls.Gate", {"succeeded": 2})]
    table = "FUNCTION    TASKS\nint         1 succeeded, 1 failed\nabs         1 succeeded\ncalls.Gate  2 succeeded\n"
    assert table in command("status", ex.run)
    assert "calls.Gate" in command("report", "--html", "-", ex.run)
