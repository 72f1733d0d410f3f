"""What all planners share: a plan for each run of a batch, and a setting that is held."""

from collections.abc import Callable
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.managers.api import Decision, Manager, Observation, Setup
from cosim.workload.library import missing_knobs
from cosim.workload.program import Workload
from cosim_replay.chip import Chip
from cosim_replay.experiment import Experiment
from cosim_replay.simulation import Point


class Setting(NamedTuple):
    """One fixed setting, or a row for each of several."""

    frequency_ghz: Floats  # (cores,)
    low_power: Bools  # (banks,)


def sleepers(chip: Chip, workload: Workload) -> int:
    """How many banks a plan may put to sleep: all, or none if the recording cannot answer."""
    missing = missing_knobs([task.program for task in workload.tasks], chip.platform)
    return 0 if "low_power" in missing else chip.platform.memory.banks


def points_for(experiment: Experiment, setup: Setup) -> list[Point]:
    """Runs with the same limit and arrivals are given the same point."""
    seeds = setup.seeds * (experiment.options.arrivals is not None)
    cases = zip(setup.limit_c[:, 0].tolist(), seeds.tolist(), strict=True)
    return [_point(experiment, limit_c, seed) for limit_c, seed in cases]


def plans_for(experiment: Experiment, setup: Setup, plan: Callable[[Point], Setting]) -> Setting:
    """A row for each run."""
    settings = map(plan, points_for(experiment, setup))
    return Setting(*map(np.array, zip(*settings, strict=True)))


_point = lru_cache(maxsize=1024)(Experiment.point)


class Held(Manager):
    """Keeps each run at the setting that `settings` gives it."""

    def __init__(self, settings: Callable[[Setup], Setting]) -> None:
        self.settings = settings

    def start(self, setup: Setup) -> None:
        frequency_ghz, low_power = self.settings(setup)
        self._decision = Decision(frequency_ghz, low_power if low_power.any() else None)

    def decide(self, seen: Observation) -> Decision:
        return self._decision
