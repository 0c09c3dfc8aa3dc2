"""Which command the package runs, in each layout that pip makes. scripts/check-install.sh runs pip itself."""

import sys

import pytest

from jobfan import _binary

SITE = "lib/python3.10/site-packages"


def program(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch(0o755)
    return str(path)


@pytest.fixture
def package_in(tmp_path, monkeypatch):
    monkeypatch.delenv("JOBFAN_BINARY")
    monkeypatch.setenv("PATH", str(tmp_path / "path"))
    monkeypatch.setattr(sys, "path", [p for p in sys.path if not p.endswith("-packages")])
    return lambda site: monkeypatch.setattr(_binary, "__file__", str(tmp_path / site / "jobfan" / "_binary.py"))


@pytest.mark.parametrize(
    ("site", "scripts"),
    [
        (f"venv/{SITE}", "venv/bin"),
        ("usr/local/lib/python3.11/dist-packages", "usr/local/bin"),
        ("target", "target/bin"),
        ("target/site-packages", "target/site-packages/bin"),
    ],
)
def test_the_installed_command_comes_before_the_path(package_in, tmp_path, site, scripts):
    package_in(site)
    on_path = program(tmp_path / "path/jobfan")
    assert _binary.find() == on_path
    installed = program(tmp_path / scripts / "jobfan")
    assert _binary.find() == installed


def test_an_editable_install_has_its_command_in_the_environment(package_in, tmp_path):
    package_in("checkout/python/src")
    program(tmp_path / "bin/jobfan")
    program(tmp_path / "other/bin/jobfan")
    (tmp_path / "other" / SITE).mkdir(parents=True)
    (tmp_path / "venv" / SITE / "jobfan-1.0.dist-info").mkdir(parents=True)
    sys.path += [str(tmp_path / "other" / SITE), str(tmp_path / "venv" / SITE)]
    installed = program(tmp_path / "venv/bin/jobfan")
    assert _binary.find() == installed


def test_the_variable_comes_first_and_must_be_right(package_in, tmp_path, monkeypatch):
    package_in("target")
    program(tmp_path / "target/bin/jobfan")
    monkeypatch.setenv("JOBFAN_BINARY", "./mine")
    with pytest.raises(FileNotFoundError, match=r"JOBFAN_BINARY is \./mine"):
        _binary.find()
    mine = program(tmp_path / "mine")
    assert _binary.find() == mine


def test_a_missing_command_names_the_cure(package_in):
    package_in("target")
    with pytest.raises(FileNotFoundError, match="install the package with pip"):
        _binary.find()
