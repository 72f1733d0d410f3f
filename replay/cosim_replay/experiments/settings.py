"""Fixed settings: the 3QUTM paper's motivating example (its Fig. 3), and single banks (5 to 7)."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cosim.platform import LOW_POWER_COSTS
from cosim_replay.experiment import Experiment, prepare
from cosim_replay.experiments.scope import Scope
from cosim_replay.options import Options
from cosim_replay.starts import steady_states

_LIMIT_C = 70.0  # the paper's 78 °C does not bind with our workloads


def _stack(scope: Scope, lpm: str, workload: str) -> Experiment:
    return prepare((*scope.workloads, workload)[0], Options(lpm=lpm))


def motivation(scope: Scope) -> pd.DataFrame:
    """Keeping the limit by frequency alone, against doing so with the first banks asleep."""
    rows = []
    for lpm in LOW_POWER_COSTS:
        experiment = _stack(scope, lpm, "mix")
        platform = experiment.chip.platform
        levels_ghz, banks = np.array(platform.cores.clock.levels_ghz[::-1]), platform.memory.banks
        ladders = {
            "frequency alone": (levels_ghz, np.zeros(len(levels_ghz), int)),
            "banks alone": (np.full(banks + 1, levels_ghz[0]), np.arange(banks + 1)),
        }
        ladders = {"unmanaged": (levels_ghz[:1], np.zeros(1, int))} | ladders
        for name, (ghz, counts) in ladders.items():
            asleep = np.arange(banks) < counts[:, None]
            steady = steady_states(experiment.chip, experiment.workload, ghz, asleep)
            first = np.argmax(steady.temperature_c.max(axis=1) <= _LIMIT_C)
            bank_c = steady.temperature_c[first, platform.bank_span]
            layers_c = bank_c.reshape(platform.memory.grid[2], -1).max(axis=1)
            peaks_c = {f"M{layer}": peak_c for layer, peak_c in enumerate(layers_c)}
            peaks_c["cores"] = steady.temperature_c[first, platform.core_span].max()
            setting = {"lpm": lpm, "setting": name, "ghz": ghz[first], "asleep": counts[first]}
            setting["makespan_s"] = steady.makespan_s[first]
            rows += [setting | {"layer": layer, "peak_c": c} for layer, c in peaks_c.items()]
    return pd.DataFrame(rows)


def draw_motivation(table: pd.DataFrame, figure: Figure) -> None:
    for ax, (lpm, rows) in zip(
        figure.subplots(1, 2, sharey=True), table.groupby("lpm"), strict=True
    ):
        for _, layers in rows.groupby("setting", sort=False):
            ghz, asleep, time_s = layers[["ghz", "asleep", "makespan_s"]].iloc[0]
            label = f"{ghz:g} GHz, {asleep:g} asleep: {time_s * 1e3:.0f} ms"
            ax.plot(layers["layer"], layers["peak_c"], marker="o", label=label)
        ax.axhline(_LIMIT_C, color="black", linestyle="--", linewidth=0.8)
        ax.set(title=f"{lpm} costs", xlabel="Layer, from the board", ylabel="Steady peak, °C")
        ax.legend()


def single_bank(scope: Scope) -> pd.DataFrame:
    """Each bank asleep on its own, against none. The default workload uses its banks unevenly."""
    tables = []
    for lpm in LOW_POWER_COSTS:
        experiment = _stack(scope, lpm, "synthetic-mix")
        platform = experiment.chip.platform
        banks = platform.memory.banks
        top_ghz = np.full(banks + 1, platform.cores.clock.max_ghz)
        asleep = np.eye(banks + 1, banks, -1, dtype=bool)
        steady = steady_states(experiment.chip, experiment.workload, top_ghz, asleep)
        peak_c, accesses = steady.temperature_c.max(axis=1), steady.bank_accesses_per_s[0]
        columns = {
            "bank": np.arange(banks),
            "layer": np.arange(banks) * platform.memory.grid[2] // banks,
            "access_percent": 100 * accesses / accesses.sum(),
            "slowdown_percent": 100 * (steady.response_s[1:] / steady.response_s[0] - 1),
            "cooling_k": peak_c[0] - peak_c[1:],
        }
        tables.append(pd.DataFrame(columns).assign(lpm=lpm))
    return pd.concat(tables, ignore_index=True)


def draw_single_bank(table: pd.DataFrame, figure: Figure) -> None:
    for (slowing, cooling), (lpm, rows) in zip(
        figure.subplots(2, 2), table.groupby("lpm"), strict=True
    ):
        slowing.scatter(rows["access_percent"], rows["slowdown_percent"], s=8, c=rows["layer"])
        slowing.set(title=f"{lpm} costs", xlabel="The bank's accesses, %", ylabel="Slowdown, %")
        dots = cooling.scatter(rows["bank"], rows["cooling_k"], s=8, c=rows["layer"])
        cooling.set(title=f"{lpm} costs", xlabel="Bank", ylabel="Fall of the peak, K")
    figure.colorbar(dots, ax=figure.axes, label="Layer, from the board")
