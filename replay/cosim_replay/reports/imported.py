"""Reports on what CoMeT, HotSniper and HotSpot wrote: result folders and temperature traces."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from cosim.arrays import Floats
from cosim.errors import InputError
from cosim.recording import Recording
from cosim_adapters.exchange import formats
from cosim_adapters.exchange.series import mark_repeats
from cosim_replay.conversion.files import File
from cosim_replay.conversion.traces import read_series, timed
from cosim_replay.dies import Die, dies_of, kind_of
from cosim_replay.reports.content import Report
from cosim_replay.reports.layouts import schematic
from cosim_replay.timeline import Timeline

_TRACES = ("combined_temperature.trace*", "PeriodicThermal.log*", "full_temperature_*", "*.ttrace*")
_HOTSPOT_FIELD = re.compile(r"\s*(Layer \d+:|t = [\d.]+|\S+[ \t]+\d+\.\d+)\s*\n")
_TOOLS = {"comet": "CoMeT", "hotsniper": "HotSniper", "sniper": "Sniper"}


def recording_report(recording: Recording, limit_c: float | None) -> Report:
    platform, decisions, logged_c = recording.platform, recording.decisions, recording.temperature_c
    columns = {"time_s": decisions.edges_s[1:]}
    columns |= _columns("frequency_ghz", range(platform.cores.count), decisions.frequency_ghz)
    if platform.memory.banks:
        columns |= _columns("low_power", platform.memory.blocks, decisions.low_power)
        columns["sleeping_banks"] = decisions.low_power.sum(axis=1)
    facts = {
        "manager": _TOOLS[recording.tool],
        "platform": platform.name,
        "makespan_s": decisions.edges_s[-1],
        "instructions": round(recording.instructions.sum()),
    }
    notes = []
    if (total_w := recording.logged_total_w) is not None:
        columns["total_power_w"] = np.where(_logged(total_w), np.nansum(total_w, axis=1), np.nan)
        facts |= _energy_j(recording, total_w)
        notes.append(
            "Power and temperatures are as the simulator logged them, with any faults of its own;"
            " `cosim run` replays the folder without those."
        )
    if logged_c is None or not _logged(logged_c).any():
        notes.append("The folder holds no valid temperatures.")
    else:
        columns = {name: values[_logged(logged_c)] for name, values in columns.items()}
        columns |= _temperatures(platform.blocks, logged_c[_logged(logged_c)])
    title = f"{recording.name}, recorded by {_TOOLS[recording.tool]}"
    return _report(title, dies_of(platform.stacks), columns, facts, notes, limit_c)


def trace_report(
    path: Path, dies: Sequence[Die], epoch_ms: float | None, limit_c: float | None
) -> Report:
    """Blocks that `dies` lack are drawn as squares."""
    origin = File(path, _format_of(path))
    named = formats.quantity_in_name(path)
    series = read_series(origin, None, named or "temperature")
    if series.quantity != "temperature":
        raise InputError("it holds no temperatures; `cosim hotspot` makes them from power", path)
    notes = []
    if series.time_s is None and epoch_ms is None:
        notes.append("The trace has no times, so rows are taken as 1 ms apart; see --epoch-ms.")
    if series.time_s is None or epoch_ms is not None:
        series = timed(series, 1.0 if epoch_ms is None else epoch_ms, origin)
    names = mark_repeats(series.names)
    placed = set(mark_repeats([block.name.lower() for die in dies for block in die.blocks]))
    unplaced = [name for name in names if name.lower() not in placed and not _is_filler(name)]
    if dies and not placed & set(map(str.lower, names)):
        raise InputError(f"none of its blocks, such as {names[0]}, is in the floorplan", path)
    if unplaced and dies:
        notes.append(f"The floorplan lacks {len(unplaced):,} blocks, such as {unplaced[0]}.")
    elif unplaced:
        notes.append("The layout is schematic; --platform or --floorplans gives the real one.")
    columns = {"time_s": np.asarray(series.time_s)} | _temperatures(names, series.values)
    facts = {"makespan_s": columns["time_s"][-1]}
    return _report(path.name, (*dies, *schematic(unplaced)), columns, facts, notes, limit_c)


def _format_of(path: Path) -> str:
    """HotSpot's scripts name their traces as they like."""
    if _HOTSPOT_FIELD.match(formats.head_of(path)):
        raise InputError(
            "it holds a steady state or a grid, and is no trace of blocks; to draw its layers,"
            " add --plot FILE.png to the `cosim hotspot` command",
            path,
        )
    try:
        return formats.source_format(path)
    except InputError:
        return "hotspot"


def find_trace(folder: Path) -> Path:
    for pattern in _TRACES:
        if found := [path for path in sorted(folder.glob(pattern)) if path.stat().st_size]:
            if len(found) > 1 and pattern not in _TRACES[:2]:
                raise InputError(f"it holds several traces; name one, such as {found[0]}", folder)
            return found[0]
    raise InputError("it holds no result of cosim, CoMeT or HotSniper, and no trace", folder)


def _report(
    title: str,
    dies: tuple[Die, ...],
    columns: Mapping[str, Any],
    facts: dict[str, Any],
    notes: Sequence[str],
    limit_c: float | None,
) -> Report:
    def read(names: Sequence[str]) -> Floats:
        return np.array([columns[name] for name in names], float)

    facts["epochs"] = len(columns["time_s"])
    if "peak_c" in columns:
        facts["peak_c"] = columns["peak_c"].max()
        if limit_c is not None:
            facts |= {"limit_c": limit_c, "epochs_over_limit": (columns["peak_c"] > limit_c).sum()}
    timeline = Timeline(title, title, dies, tuple(columns), read, limit_c)
    return Report("trace", title, pd.DataFrame([facts]), (timeline,), tuple(notes))


def _columns(quantity: str, names: Sequence[object], rows: Any) -> dict[str, Any]:
    return dict(zip((f"{quantity}.{name}" for name in names), rows.T, strict=True))


def _logged(rows: Floats) -> Any:
    return np.isfinite(rows).any(axis=1)


def _temperatures(names: Sequence[str], rows_c: Floats) -> dict[str, Floats]:
    columns = _columns("temperature_c", names, rows_c)
    columns["peak_c"] = np.fmax.reduce(rows_c, axis=1)
    for kind in ("core", "bank"):
        if own := [index for index, name in enumerate(names) if kind_of(name) == f"{kind}s"]:
            columns[f"hottest_{kind}_c"] = np.fmax.reduce(rows_c[:, own], axis=1)
    return columns


def _energy_j(recording: Recording, total_w: Floats) -> dict[str, float]:
    platform, intervals_s = recording.platform, np.diff(recording.decisions.edges_s)
    total_j = intervals_s @ np.nan_to_num(total_w)
    if recording.logged_dynamic_w is None:
        return {"energy_j": total_j.sum()}
    dynamic_j = intervals_s @ np.nan_to_num(recording.logged_dynamic_w)
    split_j = {"energy_j": total_j.sum(), "other_j": total_j[platform.bank_span.stop :].sum()}
    for kind, span in (("core", platform.core_span), ("bank", platform.bank_span)):
        split_j[f"{kind}_dynamic_j"] = dynamic_j[span].sum()
        split_j[f"{kind}_leakage_j"] = total_j[span].sum() - dynamic_j[span].sum()
    return split_j


def _is_filler(name: str) -> bool:
    return kind_of(name.partition("#")[0]) == "filler"
