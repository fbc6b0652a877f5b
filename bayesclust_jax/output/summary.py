"""A run's summary, as text and as one HTML page that needs no other file."""

from base64 import b64encode
from collections.abc import Sequence
from html import escape
from importlib.metadata import version
from pathlib import Path

import pandas as pd

from bayesclust_jax.summaries.report import Report

FILES = ("summary.txt", "summary.html")
PAGE = """<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 15px/1.4 sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em }}
h1 {{ font-size: 1.6em }}
p {{ white-space: pre-line }}
pre, table {{ display: block; overflow-x: auto }}
table {{ border-collapse: collapse; font-variant-numeric: tabular-nums }}
td, th {{ padding: 0.15em 0.6em; text-align: right }}
thead {{ border-bottom: 1px solid #999 }}
img {{ display: block; max-width: 100%; max-height: 95vh; margin: 2em 0 }}
footer {{ margin-top: 3em; color: #5f6670; font-size: 0.9em }}
</style>
<h1>{title}</h1>
{body}
<footer>Written by bayesclust {version}, with {files}.</footer>
</html>
"""

type Part = str | pd.DataFrame | Report | Path  # a path is a PNG file


def write_summary(folder: Path, title: str, parts: Sequence[Part]) -> str:
    """Write both files, after all the others. Returns the text, which has no pictures."""
    text = "\n\n".join(_text(part) for part in parts if not isinstance(part, Path))
    others = sorted(path.name for path in folder.iterdir() if path.suffix != ".png")
    page = PAGE.format(
        title=escape(title),
        body="\n".join(map(_html, parts)),
        version=version("bayesclust-jax"),
        files=escape(", ".join(others)),
    )
    for name, content in zip(FILES, (f"{text}\n", page), strict=True):
        # The name of an input file need not be valid Unicode.
        (folder / name).write_text(content, encoding="utf-8", errors="replace")
    return text


def _text(part: str | pd.DataFrame | Report) -> str:
    if isinstance(part, Report):
        return part.text()
    return part if isinstance(part, str) else part.to_string()


def _html(part: Part) -> str:
    if isinstance(part, Report):
        return part.html()
    if isinstance(part, Path):
        encoded = b64encode(part.read_bytes()).decode()
        return f'<img alt="{escape(part.stem)}" src="data:image/png;base64,{encoded}">'
    return f"<p>{escape(part)}</p>" if isinstance(part, str) else part.to_html(border=0)
