"""A reward for what users measure: response time, energy and overshoot."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.epoch.state import State
from cosim.jit import bind, tight_kernel
from cosim.workload.program import Program, Task, Workload
from cosim_replay import starts
from cosim_replay.chip import Chip
from cosim_replay.simulation import Simulation

REWARD_TERMS = ("speed", "energy", "overshoot")

_FASTEST = 4.0  # slices differ in length, so a speed can pass 1
_USUAL_W = 20.0  # a chip at its limit draws about this times the root of its number of cores
_WORST_OVERSHOOT_K = 3.0  # beyond it the penalty grows ever more slowly


class RewardWeights(NamedTuple):
    """Each is in units of speed. Speed itself is linear: a pause costs only its own time."""

    energy: float = 0.08  # for the usual power
    overshoot_per_k: float = 1.5
    margin_k: float = 0.4  # overshoot counts from this far under the limit


class SpeedReward:
    """Fills `terms`, (runs, REWARD_TERMS). Speed is 1 for a task alone at the top frequency."""

    def __init__(self, simulation: Simulation, weights: RewardWeights, terms: Floats) -> None:
        self._simulation = simulation
        self._slice_s = np.zeros(simulation.queue.tasks.shape)
        weights = RewardWeights(*map(float, weights))
        given = simulation.state, simulation.queue.tasks, self._slice_s
        self.score = bind(_score, weights, *given, float(simulation.chip.epoch_s), terms)

    def restart(self, runs: Ints | Sequence[int]) -> None:
        for run in runs:
            tasks, chip = self._simulation.points[run].workload.tasks, self._simulation.chip
            self._slice_s[run, : len(tasks)] = [_fastest_slice_s(chip, t.program) for t in tasks]


@lru_cache(maxsize=1024)
def _fastest_slice_s(chip: Chip, program: Program) -> float:
    platform = chip.platform
    alone = Workload(program.name, (Task(program),), platform)
    top_ghz, awake = np.array([platform.cores.clock.max_ghz]), np.zeros((1, platform.memory.banks))
    steady = starts.steady_states(chip, alone, top_ghz, awake > 0)
    return float(steady.makespan_s[0]) / program.slices


@tight_kernel
def _score(
    weights: RewardWeights,
    state: State,
    tasks: Records,
    slice_s: Floats,
    epoch_s: float,
    terms: Floats,
) -> None:
    for index in range(len(terms)):
        run, cores = state.runs[index], state.cores[index]
        lost = busy = 0.0
        for core in cores:
            if core.task >= 0:
                task = tasks[index, core.task]
                speed = task.stride * slice_s[index, core.task] / max(task.used_s, 1e-30)
                lost += (1 - min(speed, _FASTEST)) / len(cores)
                busy += 1 / len(cores)
        power_w = run.power_w * epoch_s / max(run.span_s, 1e-30)
        over_k = max(run.peak_c - run.limit_c + weights.margin_k, 0.0)
        terms[index, 0] = -lost
        terms[index, 1] = -weights.energy * busy * power_w / (_USUAL_W * math.sqrt(len(cores)))
        terms[index, 2] = -weights.overshoot_per_k * _WORST_OVERSHOOT_K
        terms[index, 2] *= math.log1p(over_k / _WORST_OVERSHOOT_K)
