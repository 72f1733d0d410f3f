"""Reports on cosim's own results: a run, a comparison or a sweep."""

from collections.abc import Sequence
from dataclasses import asdict, replace
from math import isclose
from pathlib import Path
from typing import Any

import pandas as pd

from cosim.errors import CosimError, InputError, SettingError
from cosim_adapters.result_files import COMPARISON, SUMMARY_FILE
from cosim_adapters.sweep_files import read_summary
from cosim_replay.reports.content import Report
from cosim_replay.result import Result, load_result
from cosim_replay.timeline import Timeline, timeline_of

_REPLAYED_MANAGERS = 4


def run_report(result: Result) -> Report:
    timeline = timeline_of(result)
    return Report("run", timeline.title, pd.DataFrame([asdict(result.summary)]), (timeline,))


def comparison_report(
    table: pd.DataFrame, notes: Sequence[str], results: Sequence[Result] = ()
) -> Report:
    title = f"Managers for {table['workload'][0]} on {table['platform'][0]}"
    return Report("comparison", title, table, tuple(map(timeline_of, results)), tuple(notes))


def stored_comparison_report(folder: Path) -> Report:
    with COMPARISON.open(folder / SUMMARY_FILE) as (file, header):
        table, notes = file.read().to_pandas(), list(header["notes"])
    runs = [path.parent for n in table.index for path in folder.glob(f"{n + 1}-*/{SUMMARY_FILE}")]
    if len(runs) < len(table):
        notes.append("The folders of some runs are missing, so these have no time series.")
    return comparison_report(table, notes, list(map(load_result, runs)))


def sweep_report(folder: Path, points: Sequence[int] = ()) -> Report:
    """A sweep keeps no epochs, so the points to show in detail are run again."""
    stored, header = read_summary(folder)
    table = stored.to_pandas()
    if outside := [point for point in points if not 0 <= point < len(table)]:
        raise SettingError(f"the sweep has points 0 to {len(table) - 1}, not {outside[0]}")
    settings = table.columns[1 : table.columns.get_loc("error")]
    swept = tuple(key for key in settings if key != "manager" and table[key].nunique() > 1)
    timelines, notes = [], []
    replay = _Replay(header.get("study"), folder)
    for point in points or _central_points(table, swept):
        try:
            timelines.append(replay.timeline(table.iloc[point], swept, trusted=bool(points)))
        except CosimError as error:
            notes.append(f"Point {point} has no time series: {error}.")
    title = f"Sweep {folder.resolve().name}: {len(table):,} points"
    return Report("sweep", title, table, tuple(timelines), tuple(notes), swept)


def _central_points(table: pd.DataFrame, swept: Sequence[str]) -> list[int]:
    """For each manager, the point with the median of each number and the first of each name."""
    points = []
    for _, own in table[table["error"].isna()].groupby("manager", sort=False):
        for key in swept:
            if len(values := own[key].dropna().unique()):
                numeric = pd.api.types.is_numeric_dtype(own[key])
                central = sorted(values)[(len(values) - 1) // 2] if numeric else values[0]
                own = own[own[key] == central]
        points.append(int(own["point"].iloc[0]))
    return points[:_REPLAYED_MANAGERS]


class _Replay:
    def __init__(self, study: Any, folder: Path) -> None:
        from cosim_replay.sweeps.study import load_study

        try:
            self._folder = Path(study["folder"])
            self._points = load_study({"grid": study["grids"]}).points()
        except (LookupError, TypeError):
            raise InputError("it does not hold its study", folder / SUMMARY_FILE) from None

    def timeline(self, row: "pd.Series[Any]", swept: Sequence[str], *, trusted: bool) -> Timeline:
        from cosim_replay.managers import NamedManager, resolve_manager
        from cosim_replay.runs import run_experiment
        from cosim_replay.sweeps.inputs import ManagerInputs
        from cosim_replay.sweeps.preparation import experiment_of
        from cosim_replay.sweeps.study import arguments_of

        if pd.notna(row["error"]):
            raise SettingError(f"it failed ({row['error']})")
        options = arguments_of(self._points[row["point"]])
        manager = ManagerInputs.of(options.pop("manager"), self._folder)
        if not manager.built_in and not trusted:
            # The summary may come from anyone, and must not decide which code runs.
            raise SettingError(f"it would run the code of {manager.text}; --point allows that")
        experiment = experiment_of(options.pop("workload", ()), options, self._folder)
        built = resolve_manager(manager.located(), experiment).manager
        result = run_experiment(experiment, NamedManager(manager.text, built))
        for figure in ("energy_j", "peak_c", "instructions"):
            if not isclose(getattr(result.summary, figure), row[figure], rel_tol=1e-6):
                raise SettingError("it now gives other numbers; repeat the sweep")
        settings = "".join(f", {key} {row[key]}" for key in swept if pd.notna(row[key]))
        timeline = timeline_of(result)
        return replace(
            timeline,
            title=f"Point {row['point']}: {timeline.title}",
            label=f"{row['point']}: {row['manager']}{settings}",
        )
