"""Plots across runs. Each takes a table with a row per run, as comparisons and sweeps have."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from cosim_replay.plots import plain_text, thinned

ENERGY_PARTS = {
    "core_dynamic_j": "#d9641e",
    "core_leakage_j": "#f3b88b",
    "bank_dynamic_j": "#1f5fa8",
    "bank_refresh_j": "#12355b",
    "bank_leakage_j": "#9cc3e8",
    "other_j": "#999999",
}
MEASURES = {
    "speed_gips": "Speed, G instructions/s",
    "peak_c": "Peak temperature, °C",
    "instruction_nj": "Energy per instruction, nJ",
}
_MAX_MANAGERS = 30
_MAX_VECTOR_POINTS = 1000
_MAX_CATEGORIES = 24
_MAX_BANDS = 4  # more would hide the lines


def with_measures(table: pd.DataFrame) -> pd.DataFrame:
    """The runs that finished, with figures that compare whether or not they had a duration."""
    runs = table[table["energy_j"].notna()]
    keeps = runs["keeps_limit"] if "keeps_limit" in runs else runs["epochs_over_limit"] == 0
    return runs.assign(
        speed_gips=runs["instructions"] / runs["makespan_s"] / 1e9,
        instruction_nj=1e9
        * runs["energy_j"]
        / runs["instructions"].where(runs["instructions"] > 0),
        keeps_limit=keeps,
        manager_number=runs["manager"].factorize()[0],  # for one colour in all plots
    )


def plot_energy(table: pd.DataFrame, ax: Axes) -> Axes:
    """Where each manager's energy goes; the mean, if it has several runs."""
    parts = [part for part in ENERGY_PARTS if part in table and table[part].sum() > 0]
    means_j = table.groupby("manager", sort=False)[parts].mean().dropna().head(_MAX_MANAGERS)
    places, total_j = np.arange(len(means_j)), np.zeros(len(means_j))
    for part in parts:
        label = part.removesuffix("_j").replace("_", " ")
        bars = ax.barh(places, means_j[part], 0.7, total_j, color=ENERGY_PARTS[part], label=label)
        total_j = total_j + means_j[part].to_numpy()
    ax.bar_label(bars, [f"{energy_j:,.4g}" for energy_j in total_j], padding=3, size=9)
    ax.set_yticks(places, [plain_text(name, 32) for name in means_j.index])
    ax.set(xlabel="Energy, J", xlim=(0, 1.1 * total_j.max()), ylim=(len(places) - 0.4, -0.6))
    return ax


def plot_trade_offs(table: pd.DataFrame) -> Figure:
    """Speed against peak temperature and against energy."""
    runs = with_measures(table)
    figure = Figure(figsize=(9.5, 4.2), dpi=120, layout="constrained")
    axes = figure.subplots(1, 2, sharey=True)
    size = 7 if len(runs) < 100 else 3
    for ax, cost in zip(axes, ("peak_c", "instruction_nj"), strict=True):
        for label, own, style in _by_manager(runs):
            style |= {"linestyle": "", "ms": size, "rasterized": len(runs) > _MAX_VECTOR_POINTS}
            kept, broken = own[own["keeps_limit"]], own[~own["keeps_limit"]]
            ax.plot(kept[cost], kept["speed_gips"], label=label, **style)
            ax.plot(broken[cost], broken["speed_gips"], mfc="none", mew=size / 6, **style)
        ax.set_xlabel(MEASURES[cost])
        ax.locator_params(axis="x", nbins=6)
        ax.grid(alpha=0.3)
    axes[0].set_ylabel(MEASURES["speed_gips"])
    if runs["limit_c"].nunique() == 1:
        limit_c = runs["limit_c"].iloc[0]
        axes[0].axvline(limit_c, color="black", linestyle="--", linewidth=0.8, label="limit")
    if not runs["keeps_limit"].all():
        axes[0].plot([], [], "ko", mfc="none", label="hollow: breaks the limit")
    _add_legend(figure, axes[0])
    return figure


def plot_setting(table: pd.DataFrame, key: str) -> Figure:
    """How speed, temperature and energy follow one setting: the mean, and the range of the rest."""
    runs = with_measures(table).dropna(subset=key)
    words = not pd.api.types.is_numeric_dtype(runs[key]) or runs[key].dtype == bool
    names = pd.Index(runs[key].unique()[:_MAX_CATEGORIES]) if words else None
    if names is not None:
        runs = runs[runs[key].isin(names)]
    places = runs[key] if names is None else pd.Series(names.get_indexer(runs[key]), runs.index)
    managers = runs["manager_number"].max() + 1
    figure = Figure(figsize=(9.5, 3.3 + 0.6 * words), dpi=120, layout="constrained")
    for ax, (measure, title) in zip(figure.subplots(1, 3), MEASURES.items(), strict=True):
        for label, own, style in _by_manager(runs):
            spread = own[measure].groupby(places).agg(["mean", "min", "max"])
            at, (middle, low, high) = spread.index.to_numpy(float), spread.to_numpy(float).T
            style |= {"ms": 4 * (len(at) <= 30), "linestyle": "" if words else "-", "linewidth": 1}
            if words:  # side by side, so that no manager hides another
                at = at + 0.6 * ((own["manager_number"].iloc[0] + 0.5) / managers - 0.5)
            ax.plot(*thinned(at, middle), label=label, **style)
            if words:
                ax.vlines(at, low, high, color=style["color"], alpha=0.4)
            elif managers <= _MAX_BANDS:
                dense = len(at) > _MAX_VECTOR_POINTS
                ax.fill_between(at, low, high, fc=style["color"], alpha=0.15, rasterized=dense)
        if names is not None:
            labels = [plain_text(name, 20) for name in names]
            ax.set_xticks(range(len(names)), labels, rotation=30, ha="right", size=8)
            ax.set_xlim(-0.5, len(names) - 0.5)
        ax.set(xlabel=plain_text(key), ylabel=title)
        ax.grid(alpha=0.3)
    _add_legend(figure, figure.axes[0])
    return figure


def _by_manager(runs: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, dict[str, Any]]]:
    """Each manager's label, runs and style."""
    for _, own in runs.groupby("manager_number"):
        index = int(own["manager_number"].iloc[0])
        style = {"color": f"C{index}", "marker": "osD^vP*"[index % 7]}
        label = plain_text(own["manager"].iloc[0], 36)
        yield label if index < _MAX_MANAGERS else "_unlisted", own, style


def _add_legend(figure: Figure, ax: Axes) -> None:
    handles, labels = ax.get_legend_handles_labels()
    across = max(min(len(labels), 100 // (max(map(len, labels), default=0) + 8)), 1)
    figure.legend(handles, labels, loc="outside lower center", ncols=across, frameon=False)
    figure.set_figheight(figure.get_figheight() + 0.22 * ((len(labels) - 1) // across))
