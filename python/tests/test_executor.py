"""What the executor adds to the standard one, and how it ends when something goes wrong."""

import concurrent.futures as cf
import ctypes
import gc
import inspect
import io
import logging
import os
import pickle
import re
import signal
import socket
import sys
import threading
import time
import uuid
import weakref
from concurrent.futures.process import BrokenProcessPool
from pathlib import Path

import pytest
from calls import PATIENCE, Gate, alive, command, parent_of, queued, script, started, stored_sizes, throw, until

import jobfan


@pytest.fixture(params=["local", "slurm"])
def where(request):
    """Keywords for one worker at a time. On Slurm, the comment of its jobs is the test's own."""
    if request.param == "local":
        return {"max_workers": 1}
    request.getfixturevalue("slurm")
    resources = {"mem": "100M", "comment": uuid.uuid4().hex}
    return {"max_workers": 1, "strategy": "slurm", "pack": 1, "job_resources": resources, "max_poll": 1}


def test_future_knows_its_task(where, capsys):
    def second_time():
        print("out")
        print("err", file=sys.stderr)
        if not os.path.exists("tried"):
            Path("tried").touch()
            raise OSError("not yet")
        return os.environ["COLOUR"], os.environ.get("SLURM_JOB_ID"), os.environ.get("SLURMD_NODENAME")

    with jobfan.Executor(**where, retries=1, retry_delay=0, env={"COLOUR": "red"}) as ex:
        future, bad = ex.submit(second_time), ex.submit(throw, KeyError("k"))
        colour, job, node = future.result()
    assert (colour, future.task, future.attempts, future.stdout, future.stderr) == ("red", 1, 2, "out\n", "err\n")
    assert future.host.split(".")[0] == (node or socket.gethostname()).split(".")[0]
    assert bool(future.slurm_job) == bool(job) == ("strategy" in where)
    assert (bad.task, bad.attempts, type(bad.exception())) == (2, 2, KeyError)
    assert "raise error" in str(bad.exception().__cause__)
    assert capsys.readouterr().out == "out\n"
    assert "1 failed" in command("status", ex.run)


def test_kill_stops_a_running_call(where):
    gate = Gate()
    with jobfan.Executor(**where) as ex:
        running, waiting = ex.submit(gate, 1), ex.submit(gate, 2)
        gate.await_calls()
        assert not running.cancel()
        assert waiting.cancel() and running.kill() and running.cancelled()
        assert cf.wait([running, waiting], PATIENCE).done == {running, waiting}
        until(lambda: not alive(gate.entries()[0][1]))
        last = ex.submit(abs, -1)
        assert last.result() == 1 and not last.kill()
    assert len(gate.entries()) == 1


def test_cancel_is_never_true_for_a_call_that_ran():
    with jobfan.Executor(2) as ex:
        futures = []
        for i in range(0, 300, 3):
            futures += [ex.submit(os.mkdir, str(i + j)) for j in range(3)]
            futures[-1].cancel()
            futures[-2].cancel()
            futures[-3].result()
    assert sorted(map(int, os.listdir())) == [i for i, future in enumerate(futures) if not future.cancelled()]


def test_resources_differ_by_call(slurm):
    with jobfan.Executor(strategy="slurm", job_resources={"mem": "100M"}) as ex:
        futures = [view.submit(os.getenv, "SLURM_MEM_PER_NODE") for view in (ex, ex.with_resources({"mem": "150M"}))]
        assert [future.result() for future in futures] == ["100", "150"]


def test_bad_keywords_are_named():
    for keywords, message in [
        ({"retrys": 1}, "^Executor has no keyword retrys; did you mean retries"),
        ({"mem": "1G"}, "^Executor has no keyword mem; .* job_resources"),
        ({"retry_delay": "soon"}, '^retry_delay="soon": want'),
        ({"name": "a", "no_record": True}, "leave out name or no_record=True$"),
        ({"job_resources": {"array": "1-3"}}, "with max_workers$"),
    ]:
        with pytest.raises(ValueError, match=message):
            jobfan.Executor(**keywords)
    with jobfan.Executor(1) as ex, pytest.raises(ValueError, match="plenty"):
        ex.with_resources({"mem": "plenty"}).submit(abs, 1)


def test_help_lists_the_keywords():
    flags = set(re.findall(r"^ .{5}--([a-z-]+)", command("executor", "--help"), re.MULTILINE))
    flags -= {"protocol", "program", "log-format"}
    assert flags == jobfan._flags._KEYWORDS.keys()
    described = jobfan.Executor.__doc__ + str(inspect.signature(jobfan.Executor))
    assert [keyword for keyword in jobfan._flags._KEYWORDS.values() if keyword not in described] == []


def test_what_a_worker_says_of_flags_stays():
    def refuse():
        sys.exit("  give --retries N")

    with jobfan.Executor(1, initializer=refuse) as ex:
        error = ex.submit(abs, 1).exception()
    assert "give --retries N" in str(error)


def test_sequential_runs_in_the_caller():
    seen = []
    with jobfan.Executor(strategy="sequential", initializer=seen.append, initargs=[0]) as ex:
        assert ex.submit(threading.current_thread).result() is threading.current_thread()
        assert list(ex.map(seen.append, [1, 2])) == [None, None]
        assert isinstance(ex.submit(int, "x").exception(), ValueError)
    assert seen == [0, 1, 2]
    with pytest.warns(UserWarning, match="without retries, retrys$"):
        jobfan.Executor(strategy="sequential", retries=2, retrys=2, pack=2)


def test_crash_fails_that_call_alone(where):
    with jobfan.Executor(**where) as ex:
        futures = [ex.submit(ctypes.string_at, 0), ex.submit(os._exit, 7), ex.submit(os._exit, 0), ex.submit(abs, -1)]
    crashed, exited, left, fine = (future.exception() for future in futures)
    assert isinstance(crashed, jobfan.TaskError) and isinstance(left, jobfan.TaskError) and fine is None
    assert (crashed.cause, crashed.signal, exited.cause, exited.exit_code, exited.task) == ("signal", "SIGSEGV", "exit", 7, 2)


def test_timeout_fails_that_call_alone():
    with jobfan.Executor(1, timeout=0.2) as ex:
        assert ex.submit(time.sleep, PATIENCE).exception().cause == "timeout"
        until(lambda: ex.submit(abs, 1).exception() is None)  # on a busy machine, even this may take too long


def test_out_of_memory_fails_that_call_alone(slurm):
    def hoard():
        blocks = [b"x" * (10 << 20) for _ in range(30)]
        time.sleep(PATIENCE)  # Slurm looks only now and then
        return len(blocks)

    with jobfan.Executor(strategy="slurm", job_resources={"mem": "100M"}, max_poll=1) as ex:
        greedy, modest = ex.submit(hoard), ex.submit(abs, -1)
        assert (greedy.exception().cause, modest.result()) == ("out-of-memory", 1)
    assert 'ask for more with job_resources={"mem"' in str(greedy.exception())


def test_fail_fast_raises_the_failure():
    with jobfan.Executor(1, fail_fast=True) as ex, pytest.raises(FileExistsError):
        list(ex.map(os.mkdir, ["a", "a", "b", "c"]))
    assert os.listdir() == ["a"]
    assert not list(Path(os.environ["JOBFAN_DIR"]).rglob("values"))


def test_run_that_is_not_kept_gives_its_last_results_when_it_fails():
    gate = Gate()
    with jobfan.Executor(1, fail_fast=True, no_record=True) as ex:
        first, large, _ = ex.submit(gate), ex.submit(bytes, 1 << 20), ex.submit(int, "x")
        connection = ex._runner.connection
        first.add_done_callback(lambda _: (until(lambda: connection._silent), time.sleep(0.3)))  # jobfan could exit meanwhile
        gate.open()
    assert len(large.result()) == 1 << 20


def test_failing_initializer_is_explained():
    with jobfan.Executor(1, initializer=int, initargs=["no model"]) as ex, pytest.raises(BrokenProcessPool, match="no model"):
        ex.submit(abs, 1).result()
    with pytest.raises(pickle.PicklingError, match=r"initargs\[1\], which is a _thread.lock"):
        jobfan.Executor(1, initializer=print, initargs=[0, threading.Lock()])


WAITING = """
    import jobfan, calls
    ex = jobfan.Executor(**{where})
    {wait}
"""
WAYS_TO_WAIT = {
    "map": "with ex: list(ex.map(calls.Gate(), range(5)))",
    "shutdown": "with ex: ex.map(calls.Gate(), range(5))",
    "result": "[ex.submit(calls.Gate(), i) for i in range(5)][0].result()",
    "exit": "ex.map(calls.Gate(), range(5))",
}


def interrupt(where, wait, send):
    gate = Gate()
    with started(WAITING.format(where=where, wait=WAYS_TO_WAIT[wait])) as caller:
        gate.await_calls()
        # It has gone to sleep, so it has reached its wait.
        until(lambda: Path(f"/proc/{caller.pid}/stat").read_text().rpartition(") ")[2][0] == "S")
        send(caller.pid, signal.SIGINT)
        assert "KeyboardInterrupt" in caller.communicate(timeout=PATIENCE)[1]
    ((_, worker),) = gate.entries()
    until(lambda: not alive(worker))
    if "strategy" in where:
        until(lambda: not queued(where["job_resources"]["comment"]))


@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_ctrl_c_cancels_the_jobs(where, send):
    interrupt(where, "map", send)


@pytest.mark.parametrize("wait", ["shutdown", "result", "exit"])
def test_ctrl_c_wherever_the_caller_waits(wait):
    interrupt({"max_workers": 1}, wait, os.kill)


def test_interrupts_in_the_midst_of_submit_leave_it_whole():
    source = """
        import jobfan, signal
        def interrupt(_, frame):
            if armed:
                armed.clear()
                raise KeyboardInterrupt
        def submit_while_armed():  # Python 3.13.0 leaves the jump of a while loop outside the try around it
            while armed:
                ex.submit(abs, 1)
        armed = []
        signal.signal(signal.SIGALRM, interrupt)
        with jobfan.Executor(1) as ex:
            ex.submit(abs, 1).result()
            for i in range(300):
                try:
                    armed.append(True)
                    signal.setitimer(signal.ITIMER_REAL, 1e-5 + i * 1e-6)
                    submit_while_armed()
                except KeyboardInterrupt:
                    pass
            print(ex.submit(abs, -5).result())
    """
    assert script(source) == "5\n"


def test_killed_caller_leaves_no_process_though_its_fork_lives():
    source = """
        import calls, jobfan, os
        ex = jobfan.Executor(1)
        future = ex.submit(calls.Gate())
        if os.fork() == 0:
            try:
                ex.submit(abs, 1)
            except RuntimeError as error:
                print(future.running(), future.cancel(), error, flush=True)
            calls.Gate("fork")()
        else:
            future.result()
    """
    gate, fork = Gate(), Gate("fork")
    with started(source) as caller:
        assert caller.stdout.readline().startswith("False False an executor cannot be used in a fork")
        gate.await_calls()
        ((_, worker),) = gate.entries()
        coordinator = parent_of(worker)
        caller.kill()
        until(lambda: not alive(worker) and not alive(coordinator))
        fork.open()
        caller.communicate(timeout=PATIENCE)  # the fork exits without waiting for its parent's calls


def test_killed_jobfan_breaks_the_pool():
    gate = Gate()
    with jobfan.Executor(1) as ex:
        first, second, results = ex.submit(gate), ex.submit(abs, 1), ex.map(abs, [1])
        first.add_done_callback(sys.exit)
        gate.await_calls()
        coordinator = parent_of(gate.entries()[0][1])
        assert parent_of(coordinator) == os.getpid()
        os.kill(coordinator, signal.SIGKILL)
        for wait in first.result, second.result, results.__next__:
            with pytest.raises(BrokenProcessPool):
                wait()


def test_faulty_callbacks_handlers_and_streams_hold_nothing_up(monkeypatch):
    closed, handler, gate = io.StringIO(), logging.Handler(), Gate()
    closed.close()
    handler.emit = sys.exit
    monkeypatch.setattr(logging.getLogger("faulty"), "handlers", [handler])
    with jobfan.Executor(1, progress=True) as ex, monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", closed)
        patch.setattr(sys, "stderr", closed)
        futures = [ex.submit(gate), ex.submit(print, "x"), ex.submit(logging.getLogger("faulty").error, "x")]
        futures[0].add_done_callback(sys.exit)
        futures.append(ex.submit(lambda: setattr(sys, "stdout", None)))
        gate.open()
        assert [future.result(PATIENCE) for future in futures] == [0, None, None, None]


def test_progress_and_quiet(capsys):
    with jobfan.Executor(1, progress=True, quiet=True) as ex:
        cf.wait([ex.submit(print, "hidden"), ex.submit(int, "x")])
    out, err = capsys.readouterr()
    assert out == "" and "2/2, 1 failed" in err


@pytest.mark.parametrize("no_record", [False, True])
def test_nothing_is_left_behind(no_record):
    gc.collect()
    descriptors, threads = set(os.listdir("/proc/self/fd")), set(threading.enumerate())
    with jobfan.Executor(1, no_record=no_record) as ex:
        future = ex.submit(bytearray, b"x" * (1 << 20))
        assert len(future.result()) == 1 << 20
        assert max(stored_sizes()) < 1 << 20
        reference = weakref.ref(future)
        del future
        until(lambda r=reference: r() is None)
        last = ex.submit(bytes, 1 << 20)
    assert len(last.result()) == 1 << 20
    reference = weakref.ref(ex._runner)
    del ex, last
    until(lambda: set(threading.enumerate()) <= threads and len(os.listdir("/proc/self/fd")) <= len(descriptors))
    until(lambda: (gc.collect(), reference() is None)[1])


def test_a_print_does_not_land_on_the_line_of_the_bar(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    terminal = Terminal()
    monkeypatch.setattr(sys, "stdout", terminal)
    monkeypatch.setattr(sys, "stderr", terminal)
    gate = Gate()
    with jobfan.Executor(1, progress=True) as ex:
        ex.submit(lambda: (gate(), print("printed")))
        until(lambda: "0/1" in terminal.getvalue())
        gate.open()
    assert "printed" in [line.rpartition("\r")[2] for line in terminal.getvalue().split("\n")]
