"""What `test_docs` calls inside its kernel."""

import os
import shlex
from glob import glob

import jax
from typer.testing import CliRunner

from bayesclust_jax.cli import app


def start_page(folder):
    os.chdir(folder)
    jax.config.update("jax_enable_x64", False)  # a page may have turned it on


def run_command(line):
    """Run `bayesclust LINE` as a shell would, but here, where the compiled code is."""
    words = shlex.split(line, comments=True)
    words = [match for word in words for match in sorted(glob(word)) or [word]]
    if "--out" in words:  # a page's commands are alternatives, which may name the same folder
        words.append("--overwrite")
    result = CliRunner().invoke(app, words, catch_exceptions=False)
    assert result.exit_code == 0, result.output
