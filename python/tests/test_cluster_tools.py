"""jobfan.cluster_tools, beside the package that it stands in for."""

import concurrent.futures
import functools
import json
import logging
import os
import pickle
import subprocess
import time
from pathlib import Path

import pytest
from calls import Gate, command, started, until

import jobfan
from jobfan import cluster_tools

SMALL = {"mem": "100M"}

COMMON = """
import concurrent.futures, os, pathlib, pickle, sys

def invert(n):
    return 1 / n

def attempt(action):
    try:
        return action()
    except Exception as error:
        return type(error).__name__, "division by zero" in str(error)

def stored():
    for path in sorted(pathlib.Path("out").iterdir()):
        success, value = pickle.loads(path.read_bytes())
        print(path.name, success, value if success else "ZeroDivisionError" in value)
        path.unlink()

def place(n):
    return pathlib.Path("out", f"{n}.pickle").absolute()

os.makedirs("out", exist_ok=True)
"""

LOCAL = """
if __name__ == "__main__":
    for strategy in "multiprocessing", "multiprocessing_with_pickling", "sequential", "sequential_with_pickling":
        with cluster_tools.get_executor(strategy, max_workers=1, job_resources={"mem": "1M"}, debug=True) as ex:
            print(type(ex).__name__, isinstance(ex, concurrent.futures.Executor), isinstance(ex, cluster_tools.ClusterExecutor))
            print(ex.submit(os.getpid).result() == os.getpid(), ex.submit(int, "11", base=2).result())
            print(ex.map_to_futures(invert, []), ex.forward_log(ex.submit(invert, 8)))
            print(attempt(lambda: type(ex.submit(invert, 0).exception())))
            print(sorted(future.result() for future in ex.as_completed(ex.map_to_futures(invert, [1, 2], place))))
            print(attempt(lambda: ex.map_to_futures(invert, [0], output_pickle_path_getter=place)[0].result()))
            print(ex.submit(invert, 4, __cfut_options={"output_pickle_path": place(4)}).result())
            later = ex.map(invert, [1, 2, 4])
        print(list(later))
        stored()
    for sizes in {"batch_size": 2}, {"target_job_count": 2}:
        with cluster_tools.get_executor("batching", executor={"name": "multiprocessing", "max_workers": 1}, **sizes) as ex:
            print(type(ex).__name__, ex.batch_size, ex.target_job_count, list(ex.map(invert, [1, 2, 4])))
            print([attempt(future.result) for future in ex.map_to_futures(invert, [1, 0, 2, 4])])
            print(ex.submit(invert, 2).result(), ex.map_to_futures(invert, []))
"""

ON_SLURM = """
def greet(_):
    return os.environ["GREETING"], os.environ["SLURM_ARRAY_JOB_ID"], int(os.environ["SLURM_ARRAY_TASK_ID"])

if __name__ == "__main__":
    settings = dict(job_resources={"mem": "100M"}, additional_setup_lines=["export GREETING=hello"], job_name="same")
    with cluster_tools.get_executor("slurm", cfut_dir=os.path.abspath("cfut"), max_workers=1, **settings) as ex:
        print(type(ex).__name__, isinstance(ex, cluster_tools.ClusterExecutor))
        futures, [greeting] = ex.map_to_futures(invert, [0, 2], place), ex.map_to_futures(greet, [0])
        print([attempt(future.result) for future in futures])
        word, job, index = greeting.result()
        print(word, str(greeting.cluster_jobid) == job, greeting.cluster_jobindex == index)
    stored()
"""


def under_both(program):
    """Returns what a program prints, which must be the same under the real package."""
    printed = []
    for line in "import cluster_tools", "from jobfan import cluster_tools":
        with started(line + COMMON + program) as process:
            out, err = process.communicate(timeout=300)
        assert process.returncode == 0, err
        printed.append(out.splitlines())
    assert printed[1] == printed[0]
    return printed[1]


def test_behaves_as_the_real_package_on_this_machine():
    assert under_both(LOCAL).count("4.pickle True 0.25") == 4


def test_behaves_as_the_real_package_on_slurm(slurm):
    assert under_both(ON_SLURM) == [
        "SlurmExecutor True",
        "[('RemoteException', True), 0.5]",
        "hello True True",
        "0.pickle.preliminary False True",
        "2.pickle True 0.5",
    ]


def test_a_map_stores_its_bound_arguments_once():
    gate, large = Gate(), os.urandom(1 << 20)
    with cluster_tools.get_executor("multiprocessing", max_workers=1) as ex:
        futures = ex.map_to_futures(functools.partial(lambda data, n: gate(n) + len(data), large), range(8))
        run = Path(json.loads(command("status", "--json", ex.run))["path"])
        size = sum(path.stat().st_size for path in (run / "values").iterdir())
        gate.open()
    assert len(large) < size < 2 * len(large)
    assert [future.result() - len(large) for future in futures] == list(range(8))


def test_an_item_that_cannot_be_pickled_fails_alone():
    with cluster_tools.get_executor("multiprocessing", max_workers=1) as ex:
        good, bad = ex.map_to_futures(str, [1, (n for n in [])])
    assert good.result() == "1"
    assert isinstance(bad.exception(), pickle.PicklingError)


def test_a_call_with_an_output_path_can_be_cancelled_or_fail_to_be_stored():
    gate = Gate()
    with cluster_tools.get_executor("multiprocessing", max_workers=1) as ex:
        running, waiting = ex.map_to_futures(gate, [1, 2], output_pickle_path_getter=lambda n: f"missing/{n}")
        until(running.running)
        assert (running.cancel(), waiting.cancel()) == (False, True)
        assert concurrent.futures.wait([waiting]).done == {waiting}
        gate.open()
    with pytest.raises(FileNotFoundError, match="missing/1"):
        running.result()


def test_a_later_success_replaces_a_stored_failure():
    store = cluster_tools.FileOutputStore()
    store.write("key", b"failure", success=False)
    assert (os.listdir(), store.poll(["key", "other"]), store.read("key")) == (["key.preliminary"], {"key"}, b"failure")
    cluster_tools.get_executor("sequential").map_to_futures(abs, [-1], output_key_getter=lambda _: "key")
    assert (os.listdir(), pickle.loads(store.read("key"))) == (["key"], (True, 1))


def test_sequential_with_pickling_shows_what_could_not_travel():
    with pytest.raises(TypeError, match="generator"):
        cluster_tools.get_executor("sequential_with_pickling").submit(str, (n for n in []))


@pytest.mark.parametrize(
    ("strategy", "keywords", "message"),
    [
        ("pbs", {}, "no strategy 'pbs': choose one of multiprocessing"),
        ("multiprocessing", {"retrys": 1}, "retries"),
        ("slurm", {"additional_setup_lines": ["#SBATCH --mem=1G"]}, "put its options into job_resources"),
        ("batching", {"batch_size": 2}, "where its batches run"),
        ("batching", {"executor": {"name": "sequential"}}, "either batch_size or target_job_count"),
    ],
)
def test_refuses_what_it_cannot_do(strategy, keywords, message):
    with pytest.raises(ValueError, match=message):
        cluster_tools.get_executor(strategy, **keywords)


def test_warns_of_what_has_no_effect():
    with pytest.warns(UserWarning, match="without retries"):
        cluster_tools.get_executor("sequential", retries=2)
    with pytest.warns(UserWarning, match="never forks"):
        cluster_tools.get_executor("multiprocessing", start_method="fork").shutdown()
    with pytest.warns(UserWarning, match="chunksize"):
        batching = cluster_tools.get_executor("batching", executor={"name": "sequential"}, batch_size=2)
        assert list(batching.map(abs, [-1], chunksize=5)) == [1]


def test_the_job_is_known_while_a_call_waits_and_runs(slurm, capsys):
    gate = Gate()

    def speak():
        logging.getLogger("inside").info("configured")
        print(os.environ["SLURM_ARRAY_JOB_ID"], os.environ["SLURM_ARRAY_TASK_ID"], sep="_")
        return gate(7)

    config = {"level": logging.INFO, "format": "<%(message)s>"}
    with cluster_tools.get_executor("slurm", job_resources=SMALL | {"begin": "now+1hour"}, logging_config=config) as ex:
        future = ex.submit(speak)
        try:
            job = f"{future.cluster_jobid}_{future.cluster_jobindex}"
            assert not future.running()
            subprocess.run(["scontrol", "update", f"JobId={job}", "StartTime=now"], check=True)
            until(future.running)
            assert future.slurm_job == job
        except BaseException:
            future.kill()
            raise
        gate.open()
        assert ex.forward_log(future) == 7
    assert capsys.readouterr().out.splitlines() == [f"(jid={job}) {job}", f"(jid={job}) <configured>"]


def test_keywords_of_slurm(slurm, monkeypatch):
    def log_to(path):
        logging.basicConfig(filename=path, format="%(message)s")

    def work(_):
        logging.warning("at work")
        words = ["squeue", "--noheader", "--format=%K", f"--jobs={os.environ['SLURM_ARRAY_JOB_ID']}", "--states=RUNNING"]
        return len(subprocess.run(words, capture_output=True, check=True).stdout.split())

    monkeypatch.setenv("SLURM_MAX_RUNNING_SIZE", "1")
    with cluster_tools.get_executor("slurm", cfut_dir="cfut", job_name="mine", keep_logs=False, logging_setup_fn=log_to) as ex:
        futures = ex.map_to_futures(work, range(2))
        assert jobfan.wait_and_ensure_success(futures) == [1, 1]
        assert "command    mine\n" in command("status", "--dir", "cfut", ex.run)
    assert not list(Path("cfut").rglob("run.json"))
    assert [Path(f"cfut/slurmpy.{future.slurm_job}.log").read_text() for future in futures] == ["at work\n"] * 2


def test_a_target_job_count_packs_the_calls(slurm):
    gate, inner = Gate(), {"name": "slurm", "job_resources": SMALL}
    with cluster_tools.get_executor("batching", executor=inner, target_job_count=1) as ex:
        futures = ex.map_to_futures(lambda n: 1 / gate(n), [1, 0, 2])
        job = until(lambda: futures[0].slurm_job)
        gate.open()
    assert [future.slurm_job for future in futures] == [job] * 3
    assert [future.exception() is None for future in futures] == [True, False, True]


def test_running_out_of_memory_has_its_own_exception(slurm):
    def swell():
        held = b"x" * (300 << 20)
        time.sleep(120)  # Slurm may only look now and then
        return len(held)

    with cluster_tools.get_executor("slurm", job_resources=SMALL) as ex:
        error = ex.submit(swell).exception()
    assert type(error) is cluster_tools.RemoteOutOfMemoryException
    assert error.job_id == error.__cause__.slurm_job


def test_the_time_limit_has_its_own_exception():
    # Slurm's shortest limit is a minute, and the tests of the command wait for it.
    error = cluster_tools._as_remote(jobfan.TaskError("it reached its limit", "time-limit", 1), "5_0")
    assert type(error) is cluster_tools.RemoteTimeLimitException
    assert str(pickle.loads(pickle.dumps(error))).startswith("5_0\n")
