"""Metrics, arguments and returned objects as the columns of `jobfan results`."""

import argparse
import collections
import dataclasses
import functools
import json
import math
import sys
from pathlib import Path

import numpy
import pytest
from calls import command

import jobfan


def rows(*words):
    return [json.loads(line) for line in command("results", "--json", *words).splitlines()]


def test_calls_give_columns():
    @dataclasses.dataclass
    class Score:
        loss: float

    def train(data, lr, depth=2, note=""):
        jobfan.metric("epoch", 1)
        jobfan.metric("epoch", numpy.int64(depth))
        return {"loss": numpy.float64(lr), "ok": True, "weights": numpy.zeros(3), "none": None, 3: 4}

    def other(kind):
        pair = collections.namedtuple("Pair", "loss rest")(math.nan, [])
        return [Score(0.5), pair, dict.fromkeys(map(str, range(101)), 1)][kind]

    with jobfan.Executor(1) as ex:
        ex.submit(functools.partial(train, "data"), 0.5, depth=3, note="a, b=c").result()
        ex.submit(train, [1, 2], 0.25).result()
        list(ex.map(other, range(3)))

    assert [(row["inputs"], row["metrics"]) for row in rows("--sort", "loss")] == [
        ({"data": "[1, 2]", "lr": 0.25}, {"epoch": 2, "loss": 0.25, "ok": "true"}),
        ({"lr": 0.5, "depth": 3, "note": "a, b=c"}, {"epoch": 3, "loss": 0.5, "ok": "true"}),
        ({"kind": 0}, {"loss": 0.5}),
        ({"kind": 1}, {"loss": "nan"}),
        ({"kind": 2}, {}),
    ]
    assert [row["task"] for row in rows("--stage", rows()[-1]["stage"])] == [3, 4, 5]


def test_members_of_settings_are_columns():
    @dataclasses.dataclass
    class Config:
        lr: float
        more: object

    def train(cfg):
        pass

    many = {f"option{i}": i for i in range(20)}
    whole = ["f(a=1)", {"a b": 1}, (Config(1, 2),), Config(1, "x" * 1000)]
    with jobfan.Executor(1) as ex:
        list(ex.map(train, [Config(0.1, {"note": "a, b"}), argparse.Namespace(**many), many, *whole]))
    inputs = [row["inputs"] for row in rows()]
    assert inputs[0] == {"cfg.lr": 0.1, "cfg.more.note": "a, b"}
    assert inputs[1] == inputs[2] == {f"cfg.{name}": value for name, value in many.items()}
    assert [list(row) for row in inputs[3:6]] == [["cfg"]] * 3
    assert len(str(inputs[6])) < 200


def test_a_script_reports_as_a_command():
    Path("task.py").write_text("import jobfan, sys\njobfan.metric('twice', 2 * float(sys.argv[1]))\njobfan.metric('name', 'é')\n")
    command("run", sys.executable, "task.py", ":::", "1.5")
    assert rows() == [{"task": 1, "inputs": {"input": 1.5}, "state": "succeeded", "metrics": {"twice": 3.0, "name": "é"}}]


@pytest.mark.parametrize(
    ("name", "value", "error"),
    [
        ("a=b", 1, ValueError),
        ("é" * 101, 1, ValueError),
        ("a", "", ValueError),
        ("a", "two\nlines", ValueError),
        ("a", "x" * 1001, ValueError),
        ("a", None, TypeError),
        ("a", numpy.zeros(2), TypeError),
    ],
    ids=range(7),
)
def test_bad_metrics_are_refused_outside_a_task_too(name, value, error):
    with pytest.raises(error, match="metric"):
        jobfan.metric(name, value)


def test_a_file_that_cannot_be_written_fails_no_work(monkeypatch, caplog):
    monkeypatch.setenv("JOBFAN_TIMERS", "missing/twice/file")
    jobfan.metric("loss", 1)
    jobfan.metric("loss", 2)
    assert len(caplog.messages) == 1 and "'loss' was not recorded" in caplog.messages[0]
