"""McPAT's report, as text (`power.txt`) or as Sniper's Python copy of it (`power.py`)."""

import ast
import math
import re
from pathlib import Path
from typing import TypeAlias

from cosim.errors import InputError
from cosim_adapters.files import read_text
from cosim_adapters.sniper.logs import parse_number

# Per kind of component ("Core", "L3"), each instance's figures by path, in W and mm².
Report: TypeAlias = dict[str, list[dict[str, float]]]

DYNAMIC = "Runtime Dynamic"
MAX_REPORT_BYTES = 2**25
_FIGURE = re.compile(r"([^=]+)=\s*(\S+?)\s*(?:W|mm\^2)\s*")


def static_w(figures: dict[str, float]) -> float:
    """What Sniper counts as a component's static power."""
    gated = figures.get("Subthreshold Leakage with power gating")
    leakage_w = figures.get("Subthreshold Leakage", 0.0) if gated is None else gated
    return leakage_w + figures.get("Gate Leakage", 0.0)


def read_report(path: Path) -> Report:
    text = read_text(path, MAX_REPORT_BYTES)
    report = _from_literal(text, path) if ".py" in path.suffixes else _from_text(text, path)
    if not report.get("Core") or not all(DYNAMIC in core for core in report["Core"]):
        raise InputError("expected a McPAT report; it is truncated, or has no core's power", path)
    return report


def _from_text(text: str, path: Path) -> Report:
    report: Report = {}
    for section in re.split(r"^\*{20,}\s*$", text, flags=re.MULTILINE):
        title, *lines = [line for line in section.splitlines() if line.strip()] or [""]
        figures: dict[str, float] = {}
        parents: list[tuple[int, str]] = []
        for line in lines:
            indent = len(line) - len(line.lstrip())
            if found := _FIGURE.fullmatch(line):
                # A cache's figures stand level with its heading, and all others' deeper.
                parents = [parent for parent in parents if parent[0] <= indent]
                # Parts of no area report nan.
                if (value := 0.0 if "nan" in found[2] else parse_number(found[2])) is None:
                    number = text.count("\n", 0, text.index(line)) + 1
                    raise InputError(f"expected a number, found '{found[2][:40]}'", path, number)
                figures["/".join([*(name for _, name in parents), found[1].strip()])] = value
            elif "=" not in line:
                name = re.split("[(:]", line)[0].strip()
                parents = [*(parent for parent in parents if parent[0] < indent), (indent, name)]
        if figures:
            report.setdefault(title.strip(": \t"), []).append(figures)
    return report


def _from_literal(text: str, path: Path) -> Report:
    """The assignment's right side is parsed as a literal; nothing is run."""
    try:
        components = ast.literal_eval(text.partition("=")[2].strip())
        report = {
            str(kind): [
                {str(name): float(value) for name, value in figures.items()}
                for figures in (instances if isinstance(instances, list) else [instances])
            ]
            for kind, instances in components.items()
        }
    except (ValueError, SyntaxError, TypeError, AttributeError, RecursionError, MemoryError):
        raise InputError("expected `power = {...}` holding only names and numbers", path) from None
    if not all(math.isfinite(v) for kind in report.values() for one in kind for v in one.values()):
        raise InputError("it holds a figure that is not finite", path)
    return report
