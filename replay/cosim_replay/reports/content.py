"""What a report shows, and its figures."""

from dataclasses import dataclass, field
from typing import Literal

import pandas as pd
from matplotlib.animation import FuncAnimation
from matplotlib.figure import Figure

from cosim.errors import SettingError
from cosim_replay import plots
from cosim_replay.reports import charts, heat_maps
from cosim_replay.timeline import Timeline


@dataclass(frozen=True, eq=False)
class Report:
    kind: Literal["run", "comparison", "sweep", "trace"]
    title: str
    table: pd.DataFrame = field(repr=False)  # a row per run, with the summary's keys that are known
    timelines: tuple[Timeline, ...] = field(repr=False)  # of a sweep, those of a few points
    notes: tuple[str, ...] = ()
    swept: tuple[str, ...] = ()  # the settings that differ within a sweep

    def figures(self) -> dict[str, Figure]:
        """Every plot, by name. With several runs, the names of their own plots end in a number."""
        figures = self.overview()
        for number, run in enumerate(self.timelines, start=1):
            ending = f"-{number}" * (len(self.timelines) > 1)
            figures[f"series{ending}"] = plot_series(run)
            if "peak_c" in run.columns:
                figures[f"heat-map{ending}"] = heat_maps.plot_heat_map(run)
        return figures

    def overview(self) -> dict[str, Figure]:
        """The plots that take in all runs."""
        figures: dict[str, Figure] = {}
        table = self.table
        if self.kind in ("comparison", "sweep") and table["energy_j"].notna().any():
            figures["trade-offs"] = charts.plot_trade_offs(table)
            for key in self.swept:
                if charts.with_measures(table)[key].nunique() > 1:
                    figures[f"setting-{key}"] = charts.plot_setting(table, key)
        if table.filter(list(charts.ENERGY_PARTS)).sum().sum() > 0:
            bars = min(table["manager"].nunique(), 30)
            figures["energy"] = _alone(1.2 + 0.3 * bars)
            charts.plot_energy(table, figures["energy"].axes[0])
            figures["energy"].legend(loc="outside upper center", ncols=6, frameon=False, fontsize=9)
        if len(self.timelines) > 1:
            figures["peaks"] = _alone(max(3.2, 0.21 * len(self.timelines)))
            plots.plot_peaks(self.timelines, figures["peaks"].axes[0]).grid(alpha=0.3)
            figures["peaks"].legend(loc="outside right upper", frameon=False, fontsize=9)
        return figures

    def main_figure(self) -> Figure:
        """The trade-offs among several runs, or the hottest moment of one."""
        if self.kind in ("comparison", "sweep") and self.table["energy_j"].notna().any():
            return charts.plot_trade_offs(self.table)
        return heat_maps.plot_heat_map(self.timeline())

    def animation(self, run: int = 0, frames: int = 100) -> FuncAnimation:
        """The heat maps of one of `timelines`."""
        return heat_maps.animate_heat_map(self.timeline(run), frames)

    def timeline(self, run: int = 0) -> Timeline:
        if not 0 <= run < len(self.timelines):
            raise SettingError(
                " ".join([f"there are no epochs of run {run} to draw.", *self.notes])
            )
        return self.timelines[run]


def plot_series(run: Timeline) -> Figure:
    """`plot_run`, and which banks sleep if any do."""
    sleeps = "sleeping_banks" in run.columns and run.read(["sleeping_banks"]).any()
    return plots.plot_run(run, *[heat_maps.plot_sleep_map] * bool(sleeps))


def _alone(height_in: float) -> Figure:
    figure = Figure(figsize=(9.5, height_in), dpi=120, layout="constrained")
    figure.add_subplot()
    return figure
