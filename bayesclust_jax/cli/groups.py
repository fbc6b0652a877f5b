"""Options that several commands take, declared once as the fields of a named tuple."""

from collections.abc import Callable
from functools import wraps
from inspect import Signature, signature
from typing import Any


def with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """For typer: the command with each named-tuple parameter spread into its fields."""
    declared = signature(command).parameters
    groups = {n: p.annotation for n, p in declared.items() if hasattr(p.annotation, "_fields")}
    spread = [
        each.replace(kind=each.KEYWORD_ONLY)
        for name, own in declared.items()
        for each in (signature(groups[name]).parameters.values() if name in groups else [own])
    ]

    @wraps(command)
    def run(**options: Any) -> None:
        filled = {name: kind(*map(options.pop, kind._fields)) for name, kind in groups.items()}
        command(**filled, **options)

    run.__signature__ = Signature(spread)  # type: ignore[attr-defined]
    run.__annotations__ = {each.name: each.annotation for each in spread}
    return run
