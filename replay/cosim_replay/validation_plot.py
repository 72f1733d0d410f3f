"""A validation over time: recorded in grey, predicted in colour."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim.arrays import Floats
from cosim_replay.logged_power import recorded_power_w
from cosim_replay.plots import thinned
from cosim_replay.validation import Validation, predicted_blocks


def plot_validation(validation: Validation) -> Figure:
    """Instructions done and, where the target has them, its power and peak temperature."""
    result, target = validation.result, validation.target
    per_core = [f"instructions.{core}" for core in range(result.platform.cores.count)]
    done = np.asarray(result.read_epochs(per_core), float), target.instructions
    panels = {"Instructions done, million": [values.sum(1).cumsum() / 1e6 for values in done]}
    if (power_w := recorded_power_w(target, result.settings["match"])) is not None:
        logged_w = np.where(np.isfinite(power_w).any(1), np.nansum(power_w, 1), np.nan)
        # The last epoch is short, and its power a mean over a whole one.
        panels["Power, W"] = [predicted_blocks(result, "power_w", power_w).sum(1)[:-1], logged_w]
    if validation.peak_c and target.temperature_c is not None:
        predicted_c = predicted_blocks(result, "temperature_c", target.temperature_c)
        panels["Peak temperature, °C"] = [
            np.fmax.reduce(values, axis=1) for values in (predicted_c, target.temperature_c)
        ]

    figure = Figure(figsize=(9, 0.8 + 2.1 * len(panels)), dpi=120, layout="constrained")
    axes = figure.subplots(len(panels), sharex=True, squeeze=False)[:, 0]
    time_ms = np.asarray(result.read_epochs(["time_s"]), float)[:, 0] * 1e3
    for ax, (label, (predicted, recorded)) in zip(axes, panels.items(), strict=True):
        _line(ax, target.decisions.edges_s[1:] * 1e3, recorded, "recorded", "0.7", 3)
        _line(ax, time_ms, predicted, "predicted", "tab:blue", 1)
        ax.set_ylabel(label)
        ax.grid(alpha=0.3)
    axes[0].legend(frameon=False)
    axes[-1].set(xlabel="Time, ms", xlim=(0, None))
    title = f"{validation.target.name} predicted from {validation.source}"
    figure.suptitle(title, parse_math=False, wrap=True)
    return figure


def _line(ax: Axes, time_ms: Floats, values: Floats, label: str, colour: str, width: int) -> None:
    ax.plot(*thinned(time_ms[: len(values)], values), label=label, color=colour, linewidth=width)
