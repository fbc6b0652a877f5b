"""Records as Markdown."""

from collections.abc import Iterable, Sequence
from typing import Any

from benchmarks.cases import WAYS
from benchmarks.runner import Record

COLUMNS = (
    "Case", "Through", "Cold, s", "Peak GB", "Warm, s", "Per second", "Yardstick", "Ratio",
    "By CPU time", "Notes",
)  # fmt: skip
STAGES = ("reading", "fitting", "summaries", "relabelling", "plots and saving")


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return "" if value is None else str(value).replace("|", "/")


def line(cells: Iterable[Any]) -> str:
    return "| " + " | ".join(map(_cell, cells)) + " |"


def heading(title: str, columns: Sequence[str]) -> str:
    return f"\n## {title}\n\n{line(columns)}\n{'|---' * len(columns)}|"


def ratios(ours: Record, peer: Record) -> tuple[float, float, str]:
    """Our speed over the peer's, by wall and by CPU time, in the first unit that both have."""
    unit = next(unit for unit in ours["work"] if unit in peer["work"])
    more = ours["work"][unit] / peer["work"][unit]
    return more * peer["wall"] / ours["wall"], more * peer["cpu"] / ours["cpu"], unit


def row(record: Record) -> str:
    """Beside the fastest yardstick. The notes give the ratios to the others."""
    notes, speed = list(record.get("notes", [])), [None] * 5
    if "work" in record:
        peers = record["peers"]
        notes += [f"no {p['name']}: {p['skipped']}" for p in peers if "skipped" in p]
        measured = sorted((*ratios(record, p), p["name"]) for p in peers if "skipped" not in p)
        notes += [f"{_cell(ratio)}x {name}" for ratio, _, _, name in measured[1:]]
        wall, cpu, unit, name = (*measured, (None, None, next(iter(record["work"])), None))[0]
        rate = f"{_cell(record['work'][unit] / record['wall'])} {unit}"
        speed = [record["wall"], rate, name, wall, cpu]
    notes += [f"{key.upper()}: {record[key]}" for key in ("skipped", "failed") if key in record]
    name = ": ".join(filter(None, [record["case"].name, record["title"]]))
    cold = record.get("cold"), record.get("peak")
    return line([name, WAYS[record["way"]], *cold, *speed, "; ".join(notes)])


def overviews(records: list[Record]) -> Iterable[str]:
    """Tables across the features."""
    sound = [r for r in records if r["way"] == "python" and "cold" in r and "failed" not in r]
    columns = ["Case", "Imports", *map(str.capitalize, STAGES), "Warm sampling", "Warm summaries"]
    yield heading("Where the seconds go", columns)
    for record in sound:
        stages, summaries = record["stages"], record.get("summaries")
        imports = record["cold"] - sum(stages.values())
        sampling = None if summaries is None else record["wall"] - summaries
        yield line([_name(record), imports, *map(stages.get, STAGES), sampling, summaries])

    yield heading("From usual to ten times that", ["Feature", "Time per", "Growth", "Of memory"])
    usual = {r["case"].feature: r for r in sound if r["case"].name == "usual"}
    for large in (r for r in sound if r["case"].name == "large"):
        if (smaller := usual.get(feature := large["case"].feature)) is not None:
            unit = list(large["work"])[-1]
            growth = _seconds_each(large, unit) / _seconds_each(smaller, unit)
            yield line([feature, unit.removesuffix("s"), growth, large["peak"] / smaller["peak"]])

    if both := [r for r in sound if "work" in r and "work" in (r.get("on_cpu") or {})]:
        yield heading("Beside this machine's CPU", ["Case", "Warm, s", "On the CPU", "Speed-up"])
        for record in both:
            cpu = record["on_cpu"]
            yield line([_name(record), record["wall"], cpu["wall"], ratios(record, cpu)[0]])


def failed(record: Record) -> bool:
    parts = record, record.get("on_cpu") or {}, *record.get("peers", [])
    return any("failed" in part for part in parts)


def _name(record: Record) -> str:
    return f"{record['case'].feature}, {record['case'].name}"


def _seconds_each(record: Record, unit: str) -> float:
    return (record["wall"] - record.get("summaries", 0)) / record["work"][unit]
