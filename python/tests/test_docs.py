"""Runs the python blocks of the manual. CONTRIBUTING.md gives the rules."""

import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

# What a page leaves to its reader: the code before its examples, and the check after them.
AROUND = {
    "README.md": (
        "import numpy\nchunks = [numpy.arange(4) + n for n in range(5)]\ndef downsample(chunk): return chunk[::2]",
        "assert [list(array) for array in arrays] == [[n, n + 2] for n in range(5)]",
    ),
}

BLOCK_OR_HEADING = re.compile(r"^ *```(\w*)\n(.*?)^ *```$|^#+ ", re.MULTILINE | re.DOTALL)
IMPORT = re.compile(r"^(import|from) jobfan\b", re.MULTILINE)
END = "-- the example ends --"


def examples(page):
    """Returns the code of each python block, with its output, or None if the page shows none."""
    parts = [(language, textwrap.dedent(text)) for language, text in BLOCK_OR_HEADING.findall((ROOT / page).read_text())]
    return [
        (code, output if following == "text" else None)
        for (language, code), (following, output) in zip(parts, [*parts[1:], ("", "")], strict=True)
        if language == "python"
    ]


def pages():
    """Returns those that use the package. Python on other pages is some task's program, which docs_test.go runs."""
    manual = ["README.md", *sorted(f"docs/{path.name}" for path in ROOT.glob("docs/*.md"))]
    return [page for page in manual if any(IMPORT.search(code) for code, _ in examples(page))]


def test_the_main_pages_have_examples():
    assert {"README.md", "docs/python.md"} <= set(pages())


@pytest.mark.parametrize("page", pages())
def test_examples(page, slurm):
    found = examples(page)
    before, after = AROUND.get(page, ("", ""))
    script = Path("examples.py")
    script.write_text("\n".join([before, *(f"{code}\nprint({END!r}, flush=True)" for code, _ in found), after]))

    done = subprocess.run([sys.executable, script], stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=300)

    assert done.returncode == 0, done.stderr
    for (code, shown), printed in zip(found, done.stdout.split(END + "\n")[:-1], strict=True):
        assert shown is None or printed == shown, code
