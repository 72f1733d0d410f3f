"""Managers against each other: the 3QUTM paper's Figs. 12 to 15 and Table 4."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from cosim.errors import ManagerError
from cosim.platform import LOW_POWER_COSTS
from cosim_replay.experiment import prepare
from cosim_replay.experiments.scope import Scope
from cosim_replay.experiments.standings import LIMITS_C, standings
from cosim_replay.options import Options
from cosim_replay.planning.plans import sleepers
from trace_samples.workloads import names_in

RIVALS = ("coremem", "fastcool", "tpava", "fbtm", "dca-dvfs", "3qutm", "best-static")
MANAGERS = ("fixed", "fixed:asleep=all", "ondemand", "lowpower", "tsp", *RIVALS, "horizon")
FREE_HORIZON = "horizon:decision_us=0"
_OPTIMUM_WINDOWS = 6  # each costs as much as all the other managers' together
_INTERVALS_MS = (10.0, 20.0, 40.0)
_EPOCHS_MS = (1.0, 2.0, 5.0, 10.0)


def held_out(scope: Scope) -> list[str]:
    bundled = ["mix", *names_in("held-out", 4), "mix-16", *names_in("held-out", 16)]
    return [*(scope.workloads or bundled), *scope.recordings]


def managers(scope: Scope) -> pd.DataFrame:
    """Every manager that runs on a workload's chip, at three limits and both sets of costs."""
    return scope.gather(_all_managers, product(held_out(scope), LOW_POWER_COSTS))


def _all_managers(workload: str, lpm: str) -> pd.DataFrame:
    experiment = prepare(workload, Options(lpm=lpm, epoch_ms=1.0, start="warm"))
    if lpm != "comet" and not sleepers(experiment.chip, experiment.workload):
        return pd.DataFrame()  # the same runs again
    tables = []
    for manager in (*MANAGERS, FREE_HORIZON):
        try:
            tables.append(standings(experiment, manager))
        except ManagerError:
            continue  # it needs banks, or a policy for this chip
    # Where the top frequency keeps the limit, nothing is faster.
    if binding_c := tables[0].query("over_k > 0")["limit_c"].tolist():
        tables.append(standings(experiment, "optimum", binding_c, _OPTIMUM_WINDOWS))
    kind = "recordings" if experiment.recording else "bundled"
    return pd.concat(tables).assign(group=f"{experiment.chip.platform.name}, {kind}")


def slowdowns(table: pd.DataFrame, *cell: str) -> pd.DataFrame:
    """With each row's sustained response time as a multiple of that of `fixed` in its cell."""
    fixed_s = table["sustained_response_s"].where(table["manager"] == "fixed")
    top_s = fixed_s.groupby([table[key] for key in cell]).transform("max")
    return table.assign(slowdown=table["sustained_response_s"] / top_s)


def _bars(ax: Axes, table: pd.DataFrame, series: str, unit: str) -> None:
    """Geometric mean slowdowns, hatched where a limit was passed by over 0.25 K."""
    names = [name for name in table["manager"].unique() if name not in ("fixed", FREE_HORIZON)]
    groups = table.groupby(series, sort=False)
    width = 0.8 / len(groups)
    for number, (value, rows) in enumerate(groups):
        each = rows.assign(log=np.log(rows["slowdown"])).groupby("manager")
        places = np.arange(len(names)) + width * (number + 0.5) - 0.4
        means = np.exp(each["log"].mean().reindex(names))
        bars = ax.bar(places, means - 1, width, bottom=1, label=f"{value:g} {unit}")
        for bar, over_k in zip(bars, each["over_k"].max().reindex(names), strict=True):
            bar.set(hatch="////" if over_k > 0.25 else "", edgecolor="white", linewidth=0)
    ax.set_xticks(range(len(names)), names, rotation=40, ha="right", fontsize="small")
    ax.set(yscale="log", ylabel="Time ÷ unmanaged")
    ax.yaxis.set_major_formatter("{x:g}")
    ax.yaxis.set_minor_formatter("{x:g}")
    ax.tick_params(axis="y", which="both", labelsize="x-small")


def _legend(figure: Figure) -> None:
    bars, labels = figure.axes[0].get_legend_handles_labels()
    plain = [Patch(color=f"C{number}") for number in range(len(bars))]
    over = Patch(facecolor="grey", edgecolor="white", hatch="////")
    figure.legend(
        [*plain, over], [*labels, "0.25 K over the limit"], loc="outside upper center", ncols=4
    )


def draw_managers(table: pd.DataFrame, figure: Figure) -> None:
    table = slowdowns(table, "workload", "lpm", "limit_c")
    panels = table[~table["manager"].isin(["optimum", "fixed:asleep=all"])].groupby(
        ["group", "lpm"], sort=False
    )
    figure.set_size_inches(11, 2.9 * -(-len(panels) // 2))
    for number, ((group, lpm), rows) in enumerate(panels, start=1):
        ax = figure.add_subplot(-(-len(panels) // 2), 2, number)
        _bars(ax, rows, "limit_c", "°C")
        ax.set_title(f"{group}, {lpm} costs", parse_math=False)
    _legend(figure)


def arrivals(scope: Scope) -> pd.DataFrame:
    """21 synthetic inference jobs that arrive at random on 16 cores, at a limit of 70 °C."""
    return scope.gather(_open_system, product(LOW_POWER_COSTS, _INTERVALS_MS, range(scope.seeds)))


def _open_system(lpm: str, interval_ms: float, seed: int) -> pd.DataFrame:
    pattern = f"poisson:interval_ms={interval_ms}"
    options = Options("3d-16core", lpm=lpm, arrivals=pattern, seed=seed)
    experiment = prepare("synthetic-dnn:tasks=21,threads=4,ms=40", options)
    tables = (standings(experiment, name, LIMITS_C[1:2]) for name in ("fixed", *RIVALS, "horizon"))
    return pd.concat(tables).assign(interval_ms=interval_ms)


def draw_arrivals(table: pd.DataFrame, figure: Figure) -> None:
    panels = slowdowns(table, "lpm", "interval_ms", "seed").groupby("lpm")
    for ax, (lpm, rows) in zip(figure.subplots(1, 2), panels, strict=True):
        _bars(ax, rows, "interval_ms", "ms apart")
        ax.set_title(f"{lpm} costs")
    _legend(figure)


def epoch_length(scope: Scope) -> pd.DataFrame:
    """Longer epochs cost fewer decisions and allow more overshoot. The limit is 70 °C."""
    return scope.gather(_at_epoch, product(scope.workloads or ("mix", "mix-16"), _EPOCHS_MS))


def _at_epoch(workload: str, epoch_ms: float) -> pd.DataFrame:
    experiment = prepare(workload, Options(lpm="3qutm", epoch_ms=epoch_ms, start="warm"))
    names = "coremem", "3qutm", "horizon"
    return pd.concat(standings(experiment, name, LIMITS_C[1:2]) for name in names)


def draw_epoch_length(table: pd.DataFrame, figure: Figure) -> None:
    peaks, times = figure.subplots(1, 2)
    for (workload, manager), rows in table.groupby(["workload", "manager"], sort=False):
        peak_c = rows[["peak_c", "settled_peak_c"]].max(axis=1)
        peaks.plot(rows["epoch_ms"], peak_c, marker="o", label=f"{manager}, {workload}")
        times.plot(rows["epoch_ms"], rows["sustained_response_s"] * 1e3, marker="o")
    peaks.axhline(LIMITS_C[1], color="black", linestyle="--", linewidth=0.8)
    peaks.set(xlabel="Epoch, ms", ylabel="Peak, °C")
    times.set(xlabel="Epoch, ms", ylabel="Sustained mean response time, ms")
    figure.legend(loc="outside right upper")
