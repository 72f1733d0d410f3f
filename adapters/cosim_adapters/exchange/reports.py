"""Sniper's other outputs as tables: counters, summaries, CPI stacks and its scripts' traces."""

import re
from pathlib import Path

import numpy as np

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim_adapters.exchange.series import Series
from cosim_adapters.sniper import mcpat
from cosim_adapters.sniper.logs import numbered_lines, parse_rows, read_cpi_stack, read_log
from cosim_adapters.sniper.stats import read_database
from cosim_adapters.sniper.summary import read_summary

_PREFIXED = re.compile(r"\[(?:STAT:([^\]]+)|IPC)\]")
_UNTIMED = "dram.bank_"  # CoMeT prints these with no time in front


def _by_index(path: Path, groups: dict[str, Floats], time_s: Floats | None = None) -> Series:
    """Arrays of (rows, n), side by side as columns `name[0]` to `name[n-1]`."""
    if len({len(values) for values in groups.values()}) != 1:
        counts = ", ".join(f"{len(values)} of {name}" for name, values in groups.items())
        raise InputError(
            f"expected equally many rows of each figure, found {counts or 'none'}", path
        )
    names = (f"{name}[{i}]" for name, values in groups.items() for i in range(values.shape[1]))
    return Series(tuple(names), np.hstack(list(groups.values())), "other", time_s)


def counter_table(path: Path) -> Series:
    """Each counter's increase between snapshots."""
    stats = read_database(path)
    steps = {name: np.diff(total, axis=0) for name, total in sorted(stats.counters.items())}
    return _by_index(path, steps, stats.times_s[1:].round(15))


def summary_table(path: Path) -> Series:
    """`sim.out`, as one row."""
    rows = read_summary(path)
    if not rows:
        raise InputError("the summary is empty: the run was aborted", path)
    finite = {label: np.where(np.isinf(row), np.nan, row)[None] for label, row in rows.items()}
    return _by_index(path, finite)


def cpi_table(path: Path) -> Series:
    return _by_index(path, read_cpi_stack(read_log(path)))


def mcpat_table(path: Path) -> Series:
    """Every figure of a report, in W and mm², as one row."""
    figures = {
        f"{kind}[{index}]/{name}": value
        for kind, instances in mcpat.read_report(path).items()
        for index, instance in enumerate(instances)
        for name, value in instance.items()
    }
    return Series(tuple(figures), np.array([list(figures.values())]), "other")


def script_table(path: Path) -> Series:
    """What `stattrace` and `ipctrace` write, to their own file or among a run's other output."""
    lines = numbered_lines(path)
    streams: dict[str, dict[int, str]] = {}
    for number, line in lines.items():
        if found := _PREFIXED.search(line):
            streams.setdefault(found[1] or "ipc", {})[number] = line[found.end() :]
    if not streams and lines:
        streams["ipc" if "ipc" in path.name.lower() else "per_ns"] = lines

    groups, time_s = {}, None
    for name, rows in streams.items():
        values = parse_rows(rows, len(next(iter(rows.values())).split()), path)
        if not name.startswith(_UNTIMED):
            stamps_s, values = values[:, 0] / 1e9, values[:, 1:]
            if time_s is not None and not np.array_equal(time_s, stamps_s):
                raise InputError(
                    f"{name} has other times than the figure before it", path, min(rows)
                )
            time_s = stamps_s
        groups[name] = values
    return _by_index(path, groups, time_s)
