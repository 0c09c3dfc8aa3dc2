"""snapshot= freezes imported modules, and makes their content part of a call."""

import subprocess
import sys
from pathlib import Path

import pytest

# No worker has started when the module is edited, so none has the old text loaded.
SCRIPT = """
import pathlib, sys
sys.path.insert(0, {entry!r})
import jobfan
import {module} as model

with jobfan.Executor(1, name="frozen", snapshot={snapshot!r}, **{more!r}) as ex:
    if "edit" in sys.argv:
        pathlib.Path(model.__file__).write_text("def version(): return 'edited'")
    future = ex.submit(model.version)
    print(future.result(), future.skipped)
"""


def project(module="model", entry="src", snapshot="src", **more):
    Path("src").mkdir()
    Path("src/__init__.py").touch()
    Path("src/model.py").write_text("def version(): return 'old'")
    Path("main.py").write_text(SCRIPT.format(module=module, entry=entry, snapshot=snapshot, more=more))


def start(*args):
    return subprocess.run([sys.executable, "main.py", *args], check=True, stdout=subprocess.PIPE, text=True).stdout.split()


@pytest.mark.parametrize(
    ("module", "entry", "snapshot"),
    [("model", "src", "src"), ("model", "src", "."), ("model", "src", ["src/model.py"]), ("src.model", "", "src")],
)
def test_an_edit_in_mid_run_is_not_seen(module, entry, snapshot):
    project(module, entry, snapshot)
    assert start("edit") == ["old", "False"]


def test_without_a_snapshot_it_is_seen():
    project(snapshot=None)
    assert start("edit") == ["edited", "False"]


def test_an_edit_is_not_seen_on_slurm(slurm):
    project(strategy="slurm", job_resources={"mem": "200M"})
    assert start("edit") == ["old", "False"]


def test_a_named_run_runs_again_only_after_an_edit():
    project()
    Path("src/model.py").write_text("import settings\ndef version(): return settings.TEXT\n")
    settings = Path("src/settings.py")
    settings.write_text("TEXT = 'old'")
    assert start() == ["old", "False"]
    settings.touch()
    assert start() == ["old", "True"]
    settings.write_text("TEXT = 'newer'")
    assert start() == ["newer", "False"]
