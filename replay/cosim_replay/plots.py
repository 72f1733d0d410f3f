"""Time series of a run, as Matplotlib figures that need no screen."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.arrays import Floats
from cosim_replay.result import Result

_MAX_POINTS = 4000
_MAX_CORE_LINES = 4


def thinned(time: Floats, values: Floats, points: int = _MAX_POINTS) -> tuple[Floats, Floats]:
    """At most about `points` samples, keeping the lowest and highest of each stretch."""
    width = -(-2 * len(values) // points)
    if width <= 2:
        return time, values
    stretches = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    extremes = np.stack([stretches.argmin(axis=1), stretches.argmax(axis=1)])
    kept = np.unique(extremes + np.arange(0, len(values), width))
    return time[kept], values[kept]


def _series(result: Result, *names: str) -> tuple[Floats, Floats]:
    """Times in ms, and a row per name."""
    table = result.read_epochs(["time_s", *names]).to_numpy(float).T
    return table[0] * 1e3, table[1:]


def plot_temperature(result: Result, ax: Axes) -> Axes:
    kinds = ["core", "bank"] if result.platform.memory.banks else ["core"]
    time_ms, rows = _series(result, *(f"hottest_{kind}_c" for kind in kinds))
    for kind, row, colour in zip(kinds, rows, ("tab:blue", "tab:red"), strict=False):
        ax.plot(*thinned(time_ms, row), color=colour, linewidth=1, label=f"hottest {kind}")
    ax.axhline(result.summary.limit_c, color="black", linestyle="--", linewidth=0.8, label="limit")
    ax.set_ylabel("Temperature, °C")
    return ax


def plot_frequency(result: Result, ax: Axes) -> Axes:
    cores = range(result.platform.cores.count)
    time_ms, rows = _series(result, *(f"frequency_ghz.{core}" for core in cores))
    lines = {f"core {core}": rows[core] for core in cores}
    if len(cores) > _MAX_CORE_LINES:
        lines = {
            "fastest": rows.max(axis=0),
            "mean": rows.mean(axis=0),
            "slowest": rows.min(axis=0),
        }
    for label, row in lines.items():
        ax.step(*thinned(time_ms, row), linewidth=1, alpha=0.75, label=label)
    ax.set(ylabel="Frequency, GHz", ylim=(0, 1.08 * result.platform.cores.clock.max_ghz))
    return ax


def plot_sleeping_banks(result: Result, ax: Axes) -> Axes:
    time_ms, (sleeping,) = _series(result, "sleeping_banks")
    ax.fill_between(*thinned(time_ms, sleeping), step="pre", color="tab:purple", alpha=0.6)
    ax.set(ylabel="Sleeping banks", ylim=(0, 1.05 * result.platform.memory.banks))
    return ax


def plot_run(result: Result) -> Figure:
    """Temperature, frequency and, where there are banks, how many sleep."""
    panels = [plot_temperature, plot_frequency, plot_sleeping_banks]
    panels = panels if result.platform.memory.banks else panels[:2]
    figure = Figure(figsize=(9, 2.1 * len(panels)), dpi=120, layout="constrained")
    for draw, ax in zip(panels, figure.subplots(len(panels), sharex=True), strict=True):
        draw(result, ax).grid(alpha=0.3)
        if ax.get_legend_handles_labels()[0]:
            ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    summary = result.summary
    figure.axes[-1].set(xlabel="Time, ms", xlim=(0, summary.makespan_s * 1e3))
    title = f"{summary.workload} on {summary.platform} under {summary.manager}"
    figure.suptitle(title, parse_math=False, wrap=True)
    return figure
