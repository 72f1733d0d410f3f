"""The MLM paper's Table I, on any workloads."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from cosim.arrays import Floats
from cosim_replay.experiment import Experiment, Sources, prepare
from cosim_replay.managers import resolve_manager
from cosim_replay.options import Options
from cosim_replay.runs import simulate

# The paper's columns, as parameters of `mlm`.
COLUMNS = {
    "Prior": "agents=cores,signal=cpi,shared_table=false",
    "Prior+SL": "agents=cores,signal=cpi",
    "TPI": "agents=cores,shared_table=false",
    "TPI+SL": "agents=cores",
    "Core+uncore": "agents=cores-uncore",
    "Cache, TPI": "agents=cache,cache_reward=tpi",
    "Cache, energy": "agents=cache,cache_reward=energy",
    "Cache, traffic": "agents=cache",
    "MLM": "agents=all",
}


def mlm_table(
    workloads: Sequence[Sources],
    seeds: Sequence[int] = range(5),
    columns: Mapping[str, str] = COLUMNS,
    energy: Literal["system", "processor"] = "system",
    **options: Any,
) -> pd.DataFrame:
    """A row per workload, column and seed: `edp`, `time` and `energy` over those of `fixed`.

    `energy` is both what the agents try to save and what is counted. `options` are as for `run`,
    but default to the paper's platform and interval.
    """
    chosen = Options(**{"platform": "mlm-4core", "epoch_ms": 0.5, **options})
    tables = []
    for workload in workloads:
        experiment = prepare(workload, chosen)
        fixed_s, fixed_j, _ = _outcomes(experiment, "fixed", seeds, energy)
        for column, parameters in columns.items():
            manager = f"mlm:energy={energy},{parameters}"
            time_s, energy_j, peak_c = _outcomes(experiment, manager, seeds, energy)
            rows = {"workload": experiment.workload.name, "column": column, "seed": seeds}
            ratios = {"time": time_s / fixed_s, "energy": energy_j / fixed_j}
            edp = ratios["time"] * ratios["energy"]
            tables.append(pd.DataFrame({**rows, "edp": edp, **ratios, "peak_c": peak_c}))
    return pd.concat(tables, ignore_index=True)


def _outcomes(
    experiment: Experiment, manager: str, seeds: Sequence[int], energy: str
) -> tuple[Floats, Floats, Floats]:
    """Time and energy per instruction, and the peak, for each seed."""
    name, built = resolve_manager(manager, experiment)
    simulation = simulate(experiment, built, [experiment.point(seed=seed) for seed in seeds])
    platform, state = experiment.chip.platform, simulation.state
    counted = np.full(len(platform.blocks), float(energy == "system"))
    counted[platform.core_span] = counted[platform.uncore_span] = 1
    energy_j, live = np.zeros(len(seeds)), np.ones(len(seeds), bool)
    for _ in simulation.epochs(built, name):
        energy_j += state.power_w @ counted * live * experiment.chip.epoch_s
        live = ~state.runs["done"]
    simulation.raise_faults(name)
    work = state.runs["instructions"]
    return state.runs["time_s"] / work, energy_j / work, state.runs["highest_c"]
