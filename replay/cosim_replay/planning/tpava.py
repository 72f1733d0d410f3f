"""TPAVA (Liao, Wen and Chakrabarty, DATE 2015), reconstructed.

Before the run, each core gets a base frequency from the chip's steady temperatures. In the run, a
core steps down when the blocks in line with it near the limit, and back up to its base afterwards.
"""

from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.jit import tight_kernel
from cosim.managers.api import Decision, Setup
from cosim.managers.baseline import Baseline, tunable
from cosim.managers.compiled import Amount, Count, Kelvin, Rule
from cosim.managers.groups import core_groups, hottest_c
from cosim.managers.stand_in import StandIn
from cosim.workload.program import Workload
from cosim_replay.chip import Chip
from cosim_replay.experiment import Experiment
from cosim_replay.planning.plans import Setting, plans_for
from cosim_replay.simulation import Point
from cosim_replay.starts import SteadyStates, steady_states


@dataclass(kw_only=True)
class Tpava(Baseline):
    """Unequal frequencies chosen in advance, lowered in an emergency. No bank sleeps."""

    name = "tpava"
    stand_in = StandIn(factor=0.7)
    decision_us = 1.0

    experiment: Experiment = field(repr=False)
    base_margin_k: Kelvin = tunable(0.0)  # the base frequencies settle this far under the limit
    trip_k: Kelvin = tunable(1.0)  # a core steps down while its group has less slack
    release_k: Amount = tunable(2.0)  # and up while it has this much more
    step_levels: Count = tunable(1)

    def rule(self, setup: Setup) -> Rule:
        clock = setup.platform.cores.clock
        bases = clock.level(plans_for(self.experiment, setup, self._base).frequency_ghz)
        chosen_ghz = np.zeros(bases.shape)
        arrays = core_groups(setup.platform), np.array(clock.levels_ghz, float), bases, bases.copy()
        return Rule(_decide, self.parameters(), _Seen, (*arrays, chosen_ghz), Decision(chosen_ghz))

    def _base(self, point: Point) -> Setting:
        descent = _descent(self.experiment.chip, point.workload)
        keeps = descent.temperature_c.max(axis=1) <= point.limit_c - self.base_margin_k
        first = np.argmax(keeps) if keeps.any() else -1
        return Setting(descent.frequency_ghz[first], descent.low_power[first])


@lru_cache(maxsize=32)
def _descent(chip: Chip, workload: Workload) -> SteadyStates:
    """From the top frequencies to the lowest, always lowering what heats the hot spot most."""
    platform, cores = chip.platform, chip.platform.cores
    levels_ghz = np.array(cores.clock.levels_ghz, float)

    def awake(frequency_ghz: Floats) -> SteadyStates:
        low_power = np.zeros((len(frequency_ghz), platform.memory.banks), bool)
        return steady_states(chip, workload, frequency_ghz, low_power)

    uniform = awake(levels_ghz)
    part_w = uniform.power_w[:, platform.core_span].reshape(len(levels_ghz), cores.count, -1)
    part_k_w = chip.resistance_k_w[platform.core_span].reshape(cores.count, cores.parts, -1)
    rise_k = np.einsum("lcp,cpb->lcb", part_w, part_k_w)
    other_c = uniform.temperature_c - rise_k.sum(axis=1)
    path = [np.full(cores.count, len(levels_ghz) - 1)]
    while (levels := path[-1].copy()).any():
        own_k = rise_k[levels, np.arange(cores.count)]
        hot_spot = np.argmax(own_k.sum(axis=0) + other_c[levels].mean(axis=0))
        # A hot spot in another package feels no core's heat; the fastest core then goes first.
        blame_k = own_k[:, hot_spot] + 1e-6 * levels
        levels[np.argmax(np.where(levels > 0, blame_k, -np.inf))] -= 1
        path.append(levels)
    return awake(levels_ghz[path])


class _Seen(NamedTuple):
    limit_c: Floats
    active: Bools
    temperature_c: Floats


@tight_kernel
def _decide(
    given: Records,
    seen: _Seen,
    groups: Ints,
    levels_ghz: Floats,
    bases: Ints,
    levels: Ints,
    chosen_ghz: Floats,
) -> None:
    for run in range(len(levels)):
        for core in range(len(groups)):
            slack_k = seen.limit_c[run, 0] - hottest_c(seen.temperature_c[run], groups[core])
            if slack_k < given.trip_k:
                levels[run, core] = max(levels[run, core] - given.step_levels, 0)
            elif slack_k > given.trip_k + given.release_k:
                levels[run, core] = min(levels[run, core] + given.step_levels, bases[run, core])
            chosen_ghz[run, core] = levels_ghz[levels[run, core] * seen.active[run, core]]
