"""What the manual shows must run.

Notebooks and pages take turns in one Jupyter kernel, so that they share compiled code. Each starts
with no variables, in an empty folder.
"""

import re
from pathlib import Path

import nbformat
import pytest
from nbclient import NotebookClient

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.S | re.M)
COMMAND = re.compile(r"^(?:uv run )?bayesclust (.*)", re.M)
EXEMPT = re.compile(r"#.*several machines")  # as a block's first line
FRESH_START = "%reset -f\nimport tests.manual\ntests.manual.start_page({!r})"


def examples(text):
    """A page's Python blocks and `bayesclust` commands, in order, as Python."""
    for language, block in FENCED.findall(text):
        if EXEMPT.match(block):
            continue
        if language in ("python", "py"):
            yield block
        else:
            for line in COMMAND.findall(block.replace("\\\n", " ")):
                yield f"tests.manual.run_command({line!r})"


@pytest.fixture(scope="module")
def kernel():
    client = NotebookClient(nbformat.v4.new_notebook(), timeout=600)
    with client.setup_kernel(cwd=ROOT):
        yield client


@pytest.fixture
def run(kernel, tmp_path):
    def run(cells):
        start = nbformat.v4.new_code_cell(FRESH_START.format(str(tmp_path)))
        kernel.nb = nbformat.v4.new_notebook(cells=[start, *cells])
        kernel.reset_execution_trackers()
        return [kernel.execute_cell(cell, at) for at, cell in enumerate(kernel.nb.cells)]

    return run


def outputs(cells):
    return [output for cell in cells for output in cell.get("outputs", [])]


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.name)
def test_a_notebook_runs_and_is_stored_with_its_plots(path, run):
    def plots(cells):
        return sum("image/png" in output.get("data", {}) for output in outputs(cells))

    cells = nbformat.read(path, as_version=4).cells
    stored = plots(cells)
    assert plots(run(cells)) == stored > 0


@pytest.mark.parametrize(
    "path", [page for page in PAGES if any(examples(page.read_text()))], ids=lambda path: path.name
)
def test_a_page_runs_and_its_default_runs_converge(path, run):
    cells = run(map(nbformat.v4.new_code_cell, examples(path.read_text())))
    assert not any("ConvergenceWarning" in output.get("text", "") for output in outputs(cells))


@pytest.mark.parametrize(
    ("page", "error"),
    [
        ("```python\nbc\n```", "NameError"),
        ("```\nuv run bayesclust demo \\\n  --no-such-option\n```", "no-such-option"),
    ],
)
def test_a_broken_example_is_noticed(page, error, run):
    with pytest.raises(Exception, match=error):
        run(map(nbformat.v4.new_code_cell, examples(page)))
