"""Finds the jobfan command. The one installed with this package comes before the PATH's, which may be of another version."""

import os
import sys
from collections.abc import Iterator


def find() -> str:
    if given := os.environ.get("JOBFAN_BINARY"):
        return _which(given, f"JOBFAN_BINARY is {given}, which is no program: correct it, or unset it")
    for site in _sites():
        command = os.path.join(_prefix(site), "bin", "jobfan")
        if _is_program(command):
            return command
    return _which(
        "jobfan",
        "the jobfan command is neither installed with this package nor on the PATH: "
        "install the package with pip, or set JOBFAN_BINARY to the command's path",
    )


def _sites() -> Iterator[str]:
    """Yields where the package may have been installed. importlib.metadata knows, but is slow to import."""
    yield os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
    for entry in sys.path:  # an editable install leaves the code in its checkout
        try:
            names = os.listdir(entry)
        except OSError:
            continue
        if any(name.startswith("jobfan-") and name.endswith(".dist-info") for name in names):
            yield os.path.abspath(entry)


def _prefix(site: str) -> str:
    """Packages go to PREFIX/lib/pythonX.Y/site-packages, except that pip's --target puts them beside bin."""
    if os.path.basename(site) in ("site-packages", "dist-packages") and not _is_program(os.path.join(site, "bin", "jobfan")):
        return os.path.normpath(os.path.join(site, "../../.."))
    return site


def _is_program(path: str) -> bool:
    return os.path.isfile(path) and os.access(path, os.X_OK)


def _which(command: str, complaint: str) -> str:
    import shutil  # most starts do without it

    found = shutil.which(command)
    if not found:
        raise FileNotFoundError(complaint)
    return os.path.abspath(found)
