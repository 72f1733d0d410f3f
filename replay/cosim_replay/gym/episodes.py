"""What an episode may be: its workload, its limit and the thermal state that it begins from."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from cosim.errors import SettingError, unknown_name
from cosim.workload.program import Workload
from cosim_replay import starts
from cosim_replay.chip import Chip
from cosim_replay.experiment import Experiment, Source, Sources, prepare
from cosim_replay.options import Options
from cosim_replay.simulation import Point, Start

Limits: TypeAlias = float | tuple[float, float]

# A varied start is the steady state of one of these settings, with a peak near the limit.
_FREQUENCIES, _SLEEPING_SHARES = 9, (0, 1 / 8, 1 / 4, 1 / 2, 1)
_UNDER_K, _OVER_K = 5.0, 0.3


class Episodes:
    """Each episode draws one of `workloads`, and a limit if `limit_c` is a range.

    `options` are the fields of `Options`. `start` may also be "varied".
    """

    def __init__(
        self,
        workloads: Source | Sequence[Sources] | None = None,
        limit_c: Limits = Options.limit_c,
        start: str = "warm",
        **options: Any,
    ) -> None:
        if refused := {"seed", "throttle_c"} & options.keys():
            raise SettingError(f"an environment has no option {min(refused)}")
        for name in options.keys() - Options.__annotations__:
            raise SettingError(unknown_name("option", name, Options.__annotations__))
        limits_c = np.ravel(limit_c).tolist()
        if len(limits_c) not in (1, 2) or limits_c[0] > limits_c[-1]:
            raise SettingError(f"limit_c must be a number or (lowest, highest), not {limit_c}")
        self.limits_c = Options(limit_c=limits_c[0]).limit_c, Options(limit_c=limits_c[-1]).limit_c
        self._varied = start == "varied"
        listed = [workloads] if isinstance(workloads, str | os.PathLike | Workload) else workloads
        head, *rest = listed or [None]
        first = prepare(head, Options(start="warm" if self._varied else start, **options))
        self.chip, self.duration_s = first.chip, first.options.duration_s
        alike = replace(first.options, platform=first.chip.platform, start="warm")
        self.experiments = [first]
        self.experiments += [replace(first, workload=prepare(w, alike).workload) for w in rest]

    @property
    def workloads(self) -> list[Workload]:
        return [experiment.workload for experiment in self.experiments]

    def draw(self, rng: np.random.Generator) -> Point:
        experiment = self.experiments[rng.integers(len(self.experiments))]
        limit_c = rng.uniform(*self.limits_c)
        if self._varied:
            experiment = replace(experiment, fixed_start=_varied_start(experiment, limit_c, rng))
        elif not experiment.options.arrivals:
            experiment = _with_start(experiment, limit_c)
        return experiment.point(limit_c, int(rng.integers(2**63)))


@lru_cache(maxsize=64)
def _with_start(experiment: Experiment, limit_c: float) -> Experiment:
    return replace(experiment, fixed_start=experiment.point(limit_c).start)


def _varied_start(experiment: Experiment, limit_c: float, rng: np.random.Generator) -> Start:
    """Equal peaks can hide a cool heat sink or a hot one, and a policy must know both."""
    steady = _steady_states(experiment.chip, experiment.workload)
    over_k = steady.temperature_c.max(axis=1) - limit_c
    near = np.flatnonzero((over_k > -_UNDER_K) & (over_k < _OVER_K))
    chosen = rng.choice(near) if near.size else np.argmin(np.abs(over_k + _UNDER_K / 2))
    return starts.steady_start(experiment.chip, "varied", steady.power_w[chosen])


@lru_cache(maxsize=512)
def _steady_states(chip: Chip, workload: Workload) -> starts.SteadyStates:
    clock, banks = chip.platform.cores.clock, chip.platform.memory.banks
    levels_ghz = np.linspace(clock.min_ghz, clock.max_ghz, _FREQUENCIES)
    ghz, shares = (grid.ravel() for grid in np.meshgrid(levels_ghz, _SLEEPING_SHARES))
    return starts.steady_states(chip, workload, ghz, np.arange(banks) < banks * shares[:, None])
