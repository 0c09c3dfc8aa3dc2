"""Gives every test the package of this checkout, a jobfan command, and a directory of its own."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
SOURCE = str(ROOT / "python" / "src")


def pytest_addoption(parser):
    parser.addoption("--update", action="store_true", help="rewrite Python's lines of testdata/api/next.txt")


def pytest_configure(config):
    # The workers of pytest-xdist start later and inherit all this, so the command is built once.
    scratch = tempfile.TemporaryDirectory(prefix="jobfan-pytest-")
    config.add_cleanup(scratch.cleanup)
    binary = os.environ.get("JOBFAN_BINARY")
    if not binary:
        binary = os.path.join(scratch.name, "jobfan")
        subprocess.run(["go", "build", "-buildvcs=false", "-o", binary, "."], cwd=ROOT, check=True)

    for name in list(os.environ):
        if name.startswith(("JOBFAN_", "SLURM_", "SBATCH_")) and not name.startswith("JOBFAN_TEST_"):
            del os.environ[name]
    os.environ.update(
        JOBFAN_BINARY=os.path.abspath(binary),
        JOBFAN_DIR=os.path.join(scratch.name, "runs"),  # for fixtures that outlive a test
        JOBFAN_SITE_CONFIG=os.devnull,
        XDG_CONFIG_HOME=os.path.join(scratch.name, "config"),
        SLURM_CONF=os.devnull,  # a test that forgets the fixture must not reach the machine's own cluster
        PYTHONPATH=SOURCE,
    )
    sys.path.insert(0, SOURCE)


@pytest.fixture(autouse=True)
def _private_directories(tmp_path, tmp_path_factory, monkeypatch):
    """Works in tmp_path, and keeps runs outside it."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JOBFAN_DIR", str(tmp_path_factory.mktemp("runs")))


@pytest.fixture
def slurm(_private_directories, monkeypatch):
    """Points this process at the cluster of scripts/test.sh, and returns its whole environment.

    Other tests use the cluster at the same time, so touch only your own jobs.
    """
    cluster = os.environ.get("JOBFAN_TEST_CLUSTER")
    if not cluster:
        give_up = pytest.fail if os.environ.get("JOBFAN_TEST_REQUIRE") else pytest.skip
        give_up("no Slurm cluster in JOBFAN_TEST_CLUSTER; scripts/test.sh starts one")
    conf = Path(cluster, "slurm.conf")
    assert conf.exists(), f"JOBFAN_TEST_CLUSTER names no cluster: there is no {conf}"
    monkeypatch.setenv("SLURM_CONF", str(conf))
    return dict(os.environ)
