"""Running the command line as a user would, and reading what it wrote."""

import os
import subprocess
import sys
from base64 import b64decode
from pathlib import Path

from typer.testing import CliRunner

from bayesclust_jax.cli import app
from tests.output.pages import Page

SAVED = Path(__file__).parents[1] / "saved"


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def run_apart(*arguments, before="", **variables):
    """In a new process, whose home is the working directory."""
    code = f"from bayesclust_jax.cli import app\n{before}\napp()"
    inherited = {name: value for name, value in os.environ.items() if "_CACHE" not in name}
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        env=inherited | {"HOME": os.getcwd()} | variables,
        capture_output=True,
        text=True,
    )


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def assert_refused(result, message, code=2):
    assert result.exit_code == code and result.stdout == ""
    assert message in result.stderr and len(result.stderr.splitlines()) == 1


def report_in(folder):
    """The text of summary.html, which must hold every picture and point to nothing else."""
    page = Page(Path(folder, "summary.html").read_text(encoding="utf-8"))
    assert not page.tags & {"a", "link", "script", "iframe", "b"}
    embedded = {
        f"{image['alt']}.png": b64decode(image["src"].removeprefix("data:image/png;base64,"))
        for image in page.images
    }
    assert embedded and embedded == {p.name: p.read_bytes() for p in Path(folder).glob("*.png")}
    return page.text
