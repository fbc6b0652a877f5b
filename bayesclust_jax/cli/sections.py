"""Plain help, in sections. Typer's boxed help takes as long to draw as all the rest."""

from collections import defaultdict
from typing import Any

from typer.core import TyperCommand


class Sectioned(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections = defaultdict(list)
        for each in self.get_params(ctx):
            heading = getattr(each, "rich_help_panel", None) or f"{each.param_type_name.title()}s"
            sections[heading].append(each.get_help_record(ctx))
        for heading, rows in sections.items():
            with formatter.section(heading):
                formatter.write_dl(rows, col_max=24)
