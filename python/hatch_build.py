"""Puts the jobfan command into the wheel as a script, which an installer moves onto the PATH.

The command is built from the checkout around this directory. scripts/release.sh has built it
already, and says so with JOBFAN_WHEEL_BINARY, JOBFAN_WHEEL_VERSION, GOOS and GOARCH.
"""

import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface

CHECKOUT = Path(__file__).resolve().parent.parent

# The command is static, so any C library will do. Go 1.26 needs macOS 12.
PLATFORMS = {
    "linux/amd64": "manylinux2014_x86_64.manylinux_2_17_x86_64.musllinux_1_1_x86_64",
    "linux/arm64": "manylinux2014_aarch64.manylinux_2_17_aarch64.musllinux_1_1_aarch64",
    "darwin/amd64": "macosx_12_0_x86_64",
    "darwin/arm64": "macosx_12_0_arm64",
}


class VersionHook(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["version"] = python_version(command_version())


class CommandHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._scratch = tempfile.TemporaryDirectory()
        command = os.environ.get("JOBFAN_WHEEL_BINARY") or build_command(self._scratch.name)
        build_data["shared_scripts"] = {command: "jobfan"}
        build_data["tag"] = f"py3-none-{platform_tag()}"
        build_data["pure_python"] = False

    def finalize(self, version: str, build_data: dict[str, Any], artifact_path: str) -> None:
        self._scratch.cleanup()


def build_command(directory: str) -> str:
    if not (CHECKOUT / "go.mod").exists():
        sys.exit("jobfan: the command's source is missing. Build from a whole checkout, and not from a copy of python/ alone.")
    if not shutil.which("go"):
        sys.exit("jobfan: building from source needs Go 1.26, and go is not on the PATH. Install Go, or a wheel of a release.")
    command = os.path.join(directory, "jobfan")
    # These are the flags of scripts/release.sh.
    ldflags = f"-s -w -X github.com/jobfan/jobfan/internal/cli.version={command_version()}"
    build = ["go", "build", "-tags", "urfave_cli_no_docs", "-trimpath", "-buildvcs=false", "-ldflags", ldflags, "-o", command]
    if subprocess.run(build, cwd=CHECKOUT, env={**os.environ, "CGO_ENABLED": "0"}).returncode:
        sys.exit("jobfan: go build failed, for the reason above. It needs Go 1.26, and the modules that go.mod names.")
    return command


def platform_tag() -> str:
    target = "/".join(subprocess.check_output(["go", "env", "GOOS", "GOARCH"], text=True).split())
    return PLATFORMS.get(target) or re.sub(r"[-.]", "_", sysconfig.get_platform())


def command_version() -> str:
    """Returns the commit's tag, as in v1.2.3, or the last tag with the distance and the hash: v1.2.3+4.g0a1b2c3."""
    if given := os.environ.get("JOBFAN_WHEEL_VERSION"):
        return given
    if not (CHECKOUT / ".git").exists() or not shutil.which("git"):
        return "v0.0.0"
    describe = ["git", "describe", "--tags", "--always", "--match", "v[0-9]*.[0-9]*.[0-9]*"]
    name = subprocess.run(describe, cwd=CHECKOUT, stdout=subprocess.PIPE, text=True).stdout.strip()
    if name.startswith("v"):
        return re.sub(r"-(\d+)-(g[0-9a-f]+)$", r"+\1.\2", name)
    return f"v0.0.0+g{name}" if name else "v0.0.0"


def python_version(version: str) -> str:
    """Python knows three kinds of pre-release. It gets any other as a development release, with the name as a label."""
    version, _, label = version.removeprefix("v").partition("+")
    release, _, pre = version.partition("-")
    if re.fullmatch(r"(alpha|beta|rc)\.?\d*", pre):
        release += pre.rstrip(".")
    elif pre:
        release, label = f"{release}.dev0", f"{pre}.{label}"
    label = ".".join(re.findall(r"[0-9A-Za-z]+", label))
    return f"{release}+{label}" if label else release
