"""A real Jupyter kernel, which is reached through files and not through ports."""

import sys
import tempfile

import pytest
from calls import PATIENCE
from jupyter_client import KernelManager
from jupyter_client.kernelspec import KernelSpec


@pytest.fixture
def cell(slurm, tmp_path):
    """Runs a cell, and returns what it shows, but for stderr, where jobfan may say why a job waits."""
    with tempfile.TemporaryDirectory(dir="/tmp") as sockets:  # whose paths must be short
        manager = KernelManager(transport="ipc", ip=f"{sockets}/kernel", connection_file=f"{sockets}/kernel.json")
        manager._kernel_spec = KernelSpec(argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"])
        manager.start_kernel(env=slurm | {"IPYTHONDIR": str(tmp_path / "ipython")})
        client = manager.client()

        def run(source):
            messages = []
            client.execute_interactive(source, output_hook=messages.append, timeout=PATIENCE)
            contents = [message["content"] for message in messages if message["content"].get("name") != "stderr"]
            return "".join(content.get("text", "") + "\n".join(content.get("traceback", [])) for content in contents)

        try:
            client.start_channels()
            client.wait_for_ready(PATIENCE)
            yield run
        finally:
            client.stop_channels()
            manager.shutdown_kernel(now=True)


def test_function_of_a_cell_runs_on_slurm(cell):
    assert cell("import jobfan, os\nex = jobfan.Executor(1, strategy='slurm', pack=1, job_resources={'mem': '200M'})") == ""
    cell("def share(n):\n    print('in job', 'SLURM_JOB_ID' in os.environ)\n    return 12 // n")
    shown = cell("print(list(ex.map(share, [1, 2])))")
    assert shown.count("in job True") == 2 and "[12, 6]" in shown
    shown = cell("ex.submit(share, 0).result()")
    assert "ZeroDivisionError" in shown and "line 3, in share" in shown and "return 12 // n" in shown
    cell("def share(n):\n    return -n")
    assert cell("print(ex.submit(share, 1).result())\nex.shutdown()") == "-1\n"
