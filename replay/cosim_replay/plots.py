"""Time series of a run, as Matplotlib figures that need no screen."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.arrays import Floats
from cosim_replay.result import Result
from cosim_replay.timeline import Timeline, timeline_of

Panel: TypeAlias = Callable[[Timeline, Axes], Axes]

_MAX_POINTS = 2000
_MAX_CORE_LINES = 4
_COLOURS = {"core": "tab:blue", "bank": "tab:red", "block": "tab:gray"}


def thinned(time: Floats, values: Floats, points: int = _MAX_POINTS) -> tuple[Floats, Floats]:
    """At most about `points` samples, keeping the lowest and highest of each stretch."""
    width = -(-2 * len(values) // points)
    if width <= 2:
        return time, values
    stretches = np.pad(values, (0, -len(values) % width), mode="edge").reshape(-1, width)
    extremes = np.stack([stretches.argmin(axis=1), stretches.argmax(axis=1)])
    kept = np.unique(extremes + np.arange(0, len(values), width))
    return time[kept], values[kept]


def plain_text(name: object, letters: int = 48) -> str:
    """A user's name as a label: not too long, not read as mathematics, not hidden from legends."""
    text = " ".join(str(name).split())
    text = text if len(text) <= letters else f"{text[: letters // 2]}…{text[1 - letters // 2 :]}"
    return (" " * text.startswith("_") + text).replace("$", r"\$")


def _series(run: Timeline, *names: str) -> tuple[Floats, Floats]:
    """Times in ms, and a row per name."""
    table = run.read(["time_s", *names])
    return table[0] * 1e3, table[1:]


def plot_temperature(run: Result | Timeline, ax: Axes) -> Axes:
    run = timeline_of(run)
    kinds = [kind for kind in ("core", "bank") if f"hottest_{kind}_c" in run.columns]
    time_ms, (peak_c, *rows) = _series(run, "peak_c", *(f"hottest_{kind}_c" for kind in kinds))
    lines = dict(zip(kinds, rows, strict=True))
    if not rows or (peak_c > np.max(rows, axis=0)).any():
        lines = {"block": peak_c} | lines
    for kind, row in lines.items():
        ax.plot(*thinned(time_ms, row), color=_COLOURS[kind], linewidth=1, label=f"hottest {kind}")
    top = np.argmax(peak_c)
    peak = f"peak, {peak_c[top]:.2f} °C"
    ax.plot(time_ms[top], peak_c[top], "kv", markersize=4, clip_on=False, label=peak)
    if run.limit_c is not None:
        ax.axhline(run.limit_c, color="black", linestyle="--", linewidth=0.8, label="limit")
    ax.set_ylabel("Temperature, °C")
    return ax


def plot_frequency(run: Result | Timeline, ax: Axes) -> Axes:
    run = timeline_of(run)
    time_ms, rows = _series(run, *run.named("frequency_ghz"))
    lines = {f"core {core}": row for core, row in enumerate(rows)}
    if len(rows) > _MAX_CORE_LINES:
        lines = {
            "fastest": rows.max(axis=0),
            "mean": rows.mean(axis=0),
            "slowest": rows.min(axis=0),
        }
    for label, row in lines.items():
        ax.step(*thinned(time_ms, row), linewidth=1, alpha=0.75, label=label)
    ax.set(ylabel="Frequency, GHz", ylim=(0, 1.08 * rows.max()))
    return ax


def plot_power(run: Result | Timeline, ax: Axes) -> Axes:
    time_ms, (power_w,) = _series(timeline_of(run), "total_power_w")
    ax.step(*thinned(time_ms, power_w), color="tab:green", linewidth=1)
    ax.set(ylabel="Power, W", ylim=(0, 1.08 * np.nanmax(power_w) or 1))
    return ax


def plot_sleeping_banks(run: Result | Timeline, ax: Axes) -> Axes:
    run = timeline_of(run)
    time_ms, (sleeping,) = _series(run, "sleeping_banks")
    ax.fill_between(*thinned(time_ms, sleeping), step="pre", color="tab:purple", alpha=0.6)
    ax.set(ylabel="Sleeping banks", ylim=(0, 1.05 * len(run.named("low_power"))))
    return ax


def plot_peaks(runs: Sequence[Result | Timeline], ax: Axes) -> Axes:
    """The hottest block of each run."""
    timelines = list(map(timeline_of, runs))
    for index, run in enumerate(timelines):
        time_ms, (peak_c,) = _series(run, "peak_c")
        dashes = ["-", ":", "-."][index // 10 % 3]  # there are ten colours
        ax.plot(
            *thinned(time_ms, peak_c), linestyle=dashes, linewidth=1, label=plain_text(run.label)
        )
    for limit_c in {run.limit_c for run in timelines if run.limit_c is not None}:
        ax.axhline(limit_c, color="black", linestyle="--", linewidth=0.8)
    ax.set(xlabel="Time, ms", ylabel="Hottest block, °C", xlim=(0, None))
    return ax


def plot_run(run: Result | Timeline, *more: Panel) -> Figure:
    """Temperature, frequency, power and sleeping banks, as far as the run has them."""
    run = timeline_of(run)
    needs: dict[str, Panel] = {
        "peak_c": plot_temperature,
        "frequency_ghz.0": plot_frequency,
        "total_power_w": plot_power,
        "sleeping_banks": plot_sleeping_banks,
    }
    panels = [*(panel for column, panel in needs.items() if column in run.columns), *more]
    # Fixed margins draw in half the time of a solved layout, and line figures up on a page.
    height_in = 1.7 * len(panels) + 0.9
    margins = {"left": 0.08, "right": 0.81, "top": 1 - 0.4 / height_in, "bottom": 0.5 / height_in}
    figure = Figure(figsize=(9.5, height_in), dpi=120)
    axes = figure.subplots(
        len(panels), sharex=True, squeeze=False, gridspec_kw=margins | {"hspace": 0.12}
    )[:, 0]
    for draw, ax in zip(panels, axes, strict=True):
        draw(run, ax).grid(alpha=0.3)
        if ax.get_legend_handles_labels()[0]:
            ax.legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False, fontsize=9)
    axes[-1].set(xlabel="Time, ms", xlim=(0, 1e3 * run.read(["time_s"])[0, -1]))
    figure.suptitle(plain_text(run.title, 100), y=1 - 0.1 / height_in)
    return figure
