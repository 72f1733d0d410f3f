"""A manager's results under the rules of `compare`, at several limits in one batch."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pandas as pd

from cosim.managers.api import Manager
from cosim_replay.experiment import Experiment
from cosim_replay.managers import resolve_manager
from cosim_replay.runs import simulate
from cosim_replay.settling import MAX_WINDOWS, settle_batch
from cosim_replay.summary import summarise

LIMITS_C = (75.0, 70.0, 65.0)


def standings(
    experiment: Experiment,
    manager: str | Manager,
    limits_c: Sequence[float] = LIMITS_C,
    windows: int = MAX_WINDOWS,
) -> pd.DataFrame:
    """A row per limit: the summary, the settled figures, and the higher peak's `over_k`."""
    named, points = resolve_manager(manager, experiment), list(map(experiment.point, limits_c))
    simulation = simulate(experiment, named.manager, points)
    for _ in simulation.epochs(named.manager, named.name):
        pass
    rows = pd.DataFrame(
        asdict(summarise(simulation, run, named.name)) for run in range(len(points))
    )
    settled = pd.DataFrame(settle_batch(experiment.chip, points, named, windows), dtype=float)
    peak_c = np.maximum(rows["peak_c"], settled["settled_peak_c"].fillna(np.inf))
    return rows.join(settled).assign(over_k=np.maximum(peak_c - rows["limit_c"], 0))
