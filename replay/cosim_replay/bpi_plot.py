"""Estimated power over time, against the truth where that is known."""

import numpy as np
from matplotlib.figure import Figure

from cosim.bpi.log import Log
from cosim.bpi.model import Estimate

_MOST_CORES = 8
_CHANGES_SHOWN = 30
_MOST_POINTS = 20_000


def plot_estimate(estimate: Estimate, log: Log) -> Figure:
    """Left, each core through the first changes of load; right, its error over the whole log."""
    shown = range(min(len(log.sensors), _MOST_CORES))
    total_w = estimate.power_w.sum(axis=1)
    changes = np.flatnonzero(np.abs(np.diff(total_w)) > 0.1 * np.nanmax(total_w))
    last = max(changes[_CHANGES_SHOWN], 200) if len(changes) > _CHANGES_SHOWN else len(log)
    rows = slice(0, last, 1 + last // _MOST_POINTS)
    sample = slice(None, None, 1 + len(log) // _MOST_POINTS)

    figure = Figure(figsize=(11, 1 + 1.5 * len(shown)), dpi=120, layout="constrained")
    ratios = [4] if log.true_w is None else [4, 1]
    axes = figure.subplots(
        len(shown), len(ratios), sharex="col", squeeze=False, width_ratios=ratios
    )
    for core in shown:
        ax, time_s = axes[core, 0], log.time_s[rows] - log.time_s[0]
        power_w, margin_w = estimate.power_w[rows, core], 2 * estimate.sigma_w[rows, core]
        if log.true_w is not None:
            true_w = log.true_w[:, core]
            ax.step(time_s, true_w[rows], color="0.7", linewidth=3, label="true")
            error_w = (estimate.power_w[:, core] - true_w)[sample]
            axes[core, 1].plot(true_w[sample], error_w, ".", markersize=2, alpha=0.4)
            axes[core, 1].set_ylabel("Error, W")
        ax.step(time_s, power_w, linewidth=1, label="estimated")
        ax.fill_between(
            time_s,
            (power_w - margin_w).clip(0),
            power_w + margin_w,
            step="pre",
            alpha=0.25,
            linewidth=0,
            label="±2σ",
        )
        ax.set_ylabel(f"{log.sensors[core]}, W", parse_math=False)
        ax.margins(x=0)
    for ax, label in zip(axes[-1], ("Time, s", "True power, W"), strict=False):
        ax.set_xlabel(label)
    cut = (
        f"The first {len(shown)} of {len(log.sensors)} cores"
        if len(shown) < len(log.sensors)
        else None
    )
    handles, labels = axes[0, 0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside upper center", ncols=3, frameon=False, title=cut)
    return figure
