"""Write api.md from the package: `uv run python docs/make_api.py`."""

import inspect
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import Any

import bayesclust_jax as bc

PAGE = Path(__file__).with_name("api.md")
OPENING = """# API

Every public name, after `import bayesclust_jax as bc`. `help(name)` describes the arguments, and \
the [manual](../README.md#manual) shows them at work. `make_api.py` writes this page.
"""
BUILT_BY_USERS = (bc.Mixture, bc.NearestShrunkenCentroids)
RESULTS = (bc.Fit, bc.Optimum, bc.Selection, bc.nsc.Comparison)
TABLE_HEAD = ["", "| Name | Meaning |", "|---|---|"]


class _Named(str):
    """Shows a default that is a function by its name, and not by its address."""

    __repr__ = str.__str__


def signature(value: Any) -> str:
    if not callable(value) or value in (*RESULTS, bc.ConvergenceWarning):
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty, default=_Named(parameter.default.__name__))
        if inspect.isroutine(parameter.default)
        else parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(value).parameters.values()
        if parameter.name != "self"
    ]
    return str(inspect.Signature(parameters)).replace("<factory>", "...").replace("'", '"')


def row(name: str, value: Any) -> str:
    if isinstance(value, dict | tuple):
        meaning = ", ".join(f'`"{key}"`' for key in value)
    else:
        meaning = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split())
    return f"| `{name}{signature(value)}` | {meaning.replace('|', r'\|')} |"


def own_members(cls: type) -> dict[str, Any]:
    """Public methods and properties, less those that come from other libraries."""
    found = {
        name: getattr(cls, name)
        for base in cls.__mro__
        if base.__module__.startswith(bc.__name__)
        for name, value in vars(base).items()
        if isinstance(value, property | cached_property | classmethod)
        or getattr(value, "__module__", "").startswith(bc.__name__)
        if not name.startswith("_")
    }
    return dict(sorted(found.items()))


def rows_of_module(prefix: str, module: ModuleType) -> Iterator[str]:
    for name in sorted(module.__all__):
        value = getattr(module, name)
        if not inspect.ismodule(value):
            yield row(f"{prefix}.{name}", value)


def lines() -> Iterator[str]:
    yield from [OPENING, "## `bc`", *TABLE_HEAD, *rows_of_module("bc", bc)]
    yield row("bc.Product.alike", bc.Product.alike)
    yield row("bc.TimeCourse.direct_defaults", bc.TimeCourse.direct_defaults)
    for name in bc.__all__:
        if inspect.ismodule(module := getattr(bc, name)):
            yield from ["", f"## `bc.{name}`", *TABLE_HEAD, *rows_of_module(f"bc.{name}", module)]
    for cls in (*BUILT_BY_USERS, *RESULTS):
        yield from ["", f"## `{cls.__name__}`", *TABLE_HEAD]
        yield from (row(name, member) for name, member in own_members(cls).items())


def page() -> str:
    return "\n".join(lines()) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
