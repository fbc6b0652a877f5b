"""What the manual shows must run."""

import re
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_runs_and_is_stored_with_its_plots(path):
    def plots(notebook):
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        return sum("image/png" in output.get("data", {}) for output in outputs)

    notebook = nbformat.read(path, as_version=4)
    stored = plots(notebook)
    assert plots(NotebookClient(notebook, timeout=600).execute()) == stored > 0


def test_the_sampling_page_runs():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "docs/sampling.md").read_text(), re.S)
    script = "\n".join([*blocks, "assert other.converged and len(fit.labels) == 60"])
    subprocess.run([sys.executable, "-c", script], check=True)
