"""Sniper's table of whole-run totals, `sim.out`."""

from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.files import read_text
from cosim_adapters.sniper.stats import INSTRUCTIONS, Stats


def read_summary(path: Path) -> dict[str, Floats]:
    """The rows of `sim.out` by label. Labels repeat, so each carries those above it: `a/b/c`."""
    rows: dict[str, Floats] = {}
    parents: list[tuple[int, str]] = []
    for number, line in enumerate(read_text(path).splitlines(), 1):
        label, *cells = line.split("|")
        if not label.strip():
            continue
        indent = len(label) - len(label.lstrip())
        parents = [*(above for above in parents if above[0] < indent), (indent, label.strip())]
        if any(cells := [cell.strip().removesuffix("%") for cell in cells]):
            try:
                values = np.array([float(cell or "nan") for cell in cells])
            except ValueError:
                raise InputError(
                    f"expected numbers after '{label.strip()}'", path, number
                ) from None
            rows["/".join(name for _, name in parents)] = values
    return rows


def stats_from_summary(path: Path, cores: int) -> Stats:
    """Whole-run totals. The table's cycles and IPC assume the start frequency, and are left out."""
    rows = read_summary(path)
    if any(len(rows.get(label, ())) != cores for label in ("Instructions", "Time (ns)")):
        raise InputError("the run was aborted: its summary is empty or incomplete", path)
    totals = {INSTRUCTIONS: rows["Instructions"]}
    for label, values in rows.items():
        if label.endswith("num dram accesses") and len(values) == cores:
            totals["dram.reads"] = np.nan_to_num(values)  # with the writes
    return Stats(
        path,
        np.array([0.0, rows["Time (ns)"].max() * 1e-9]),
        {name: np.stack([0 * values, values]) for name, values in totals.items()},
    )
