"""Finds the jobfan command."""

import os
import shutil


def find() -> str:
    found = os.environ.get("JOBFAN_BINARY") or shutil.which("jobfan")
    if not found:
        raise FileNotFoundError("the jobfan command is missing: install the package again")
    return found
