"""CoreMemDTM (Siddhu, Kedia and Panda, DATE 2022), reconstructed.

Cores and memory each have a slack to their own limit. Only the side with less is treated, since
slowing either also cools the other.
"""

import math
from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.jit import tight_kernel
from cosim.managers.api import Decision, Setup
from cosim.managers.baseline import Baseline, tunable
from cosim.managers.compiled import Count, Gap, Kelvin, Rule, Share
from cosim.managers.groups import bank_places, cores_lie_on_memory, take_lowest
from cosim.managers.stand_in import StandIn

_SPEEDS = (1.0, 5 / 6, 2 / 3, 1 / 2, 1 / 3)  # of the top frequency; the last is only for stalls
_BASE_SLACKS = (1.0, 0.375, 0.25)  # of the trigger: under each, the base speed drops a step
_FEWEST_STALLED, _MOST_STALLED = 3 / 16, 10 / 16  # of the cores, at the trigger and at the limit
_UNEVEN_K = 1.0  # a peak this far over the mean is one core's affair


@dataclass(kw_only=True)
class CoreMem(Baseline):
    """Slows the cores in turn, or puts the hottest memory to sleep."""

    name = "coremem"
    stand_in = StandIn(factor=0.8, core_gap_k=10.0, latches_banks=True)
    decision_us = 2.0

    margin_k: Kelvin = tunable(0.0)  # both sides aim this far under their limits
    core_gap_k: Kelvin = tunable(10.0)  # cores under memory have a limit this much lower
    trigger_k: Gap = tunable(4.0)  # cores with less slack are hot
    window: Count = tunable(5)  # epochs between choices of the base speeds
    step_k: Gap = tunable(0.5)  # from a slack of three such steps down, each adds sleepers
    step_share: Share = tunable(0.125)  # of the memory, for each step
    unit: Literal["channel", "bank"] = tunable("channel")  # what sleeps; a channel is a column

    def rule(self, setup: Setup) -> Rule:
        platform = setup.platform
        clock = platform.cores.clock
        sleeps = self.banks_sleep(setup)
        shape, banks = (setup.runs, platform.cores.count), platform.memory.banks * sleeps
        unit_of = (bank_places(platform)[1] if self.unit == "channel" else np.arange(banks))[:banks]
        units = unit_of.max(initial=-1) + 1
        cores = _Cores(
            speeds_ghz=np.take(clock.levels_ghz, clock.level(np.multiply(_SPEEDS, clock.max_ghz))),
            least_slack_k=np.full(shape, np.inf),
            base=np.zeros(shape, np.int64),
            turn=np.zeros(setup.runs, np.int64),
            stalled=np.zeros(setup.runs, np.int64),
            chosen_ghz=np.zeros(shape),
        )
        asleep = np.zeros((setup.runs, banks), np.bool_)
        memory = _Memory(unit_of, np.zeros(units), np.ones(units), np.arange(units), asleep)
        parameters = self.parameters(
            core_gap_k=self.core_gap_k if cores_lie_on_memory(platform) else 0.0,
            min_ghz=clock.min_ghz,
        )
        decision = Decision(cores.chosen_ghz, asleep if sleeps else None)
        return Rule(_decide, parameters, _Seen, (cores, memory), decision)


class _Seen(NamedTuple):
    epoch: Ints
    limit_c: Floats
    peak_c: Floats
    active: Bools
    core_temperature_c: Floats
    bank_temperature_c: Floats


class _Cores(NamedTuple):
    speeds_ghz: Floats
    least_slack_k: Floats  # (runs, cores): in this window
    base: Ints  # (runs, cores): into `speeds_ghz`
    turn: Ints  # (runs,): the first of the cores that run a step slower
    stalled: Ints  # (runs,): how many do
    chosen_ghz: Floats


class _Memory(NamedTuple):
    unit_of: Ints  # (banks,)
    coolness: Floats  # (units,); this and the next two are scratch
    ones: Floats
    order: Ints
    asleep: Bools


@tight_kernel
def _decide(given: Records, seen: _Seen, cores: _Cores, memory: _Memory) -> None:
    for run in range(len(cores.base)):
        limit_c = seen.limit_c[run, 0] - given.margin_k
        cores_c, chip_slack_k = max(seen.core_temperature_c[run]), limit_c - seen.peak_c[run, 0]
        core_slack_k, memory_slack_k = limit_c - given.core_gap_k - cores_c, math.inf
        if len(memory.unit_of):
            memory_slack_k = limit_c - max(seen.bank_temperature_c[run])
        if chip_slack_k < memory_slack_k:  # a hot spot that sleep cannot reach falls to the cores
            core_slack_k = min(core_slack_k, chip_slack_k)

        cores_hot, memory_hot = core_slack_k < given.trigger_k, memory_slack_k <= 3 * given.step_k
        cores_first = cores_hot and (core_slack_k <= memory_slack_k or not memory_hot)
        # A hot side that has to wait keeps its last setting.
        if cores_first or not cores_hot:
            _treat_cores(given, seen, cores, run, core_slack_k)
        if not (cores_first and memory_hot):
            _treat_memory(given, seen.bank_temperature_c[run], memory, run, memory_slack_k)

        count = cores.base.shape[1]
        cores.turn[run] = (cores.turn[run] + cores.stalled[run]) % count
        for core in range(count):
            stalls = (core - cores.turn[run]) % count < cores.stalled[run]
            runs = seen.active[run, core] and core_slack_k > 0
            speed_ghz = cores.speeds_ghz[cores.base[run, core] + stalls]
            cores.chosen_ghz[run, core] = speed_ghz if runs else given.min_ghz


@tight_kernel
def _treat_cores(given: Records, seen: _Seen, cores: _Cores, run: int, slack_k: float) -> None:
    temperature_c, least_k = seen.core_temperature_c[run], cores.least_slack_k[run]
    peak_c, count = max(temperature_c), len(temperature_c)
    for core in range(count):
        least_k[core] = min(least_k[core], slack_k + peak_c - temperature_c[core])
        if seen.epoch[run, 0] % given.window == 0:
            cores.base[run, core] = 0
            for share in _BASE_SLACKS:
                cores.base[run, core] += least_k[core] < share * given.trigger_k
            least_k[core] = math.inf
    urgency = min(1 - slack_k / given.trigger_k, 1.0)
    stalled = round(count * (_FEWEST_STALLED + urgency * (_MOST_STALLED - _FEWEST_STALLED)))
    stalled -= peak_c - sum(temperature_c) / count > _UNEVEN_K
    cores.stalled[run] = max(stalled, 0) if urgency > 0 else 0


@tight_kernel
def _treat_memory(
    given: Records, temperature_c: Floats, memory: _Memory, run: int, slack_k: float
) -> None:
    asleep, coolness = memory.asleep[run], memory.coolness
    asleep[:] = False
    if slack_k > 3 * given.step_k:
        return
    coolness[:] = math.inf
    for bank, unit in enumerate(memory.unit_of):
        coolness[unit] = min(coolness[unit], -temperature_c[bank])
    steps = math.floor(4 - slack_k / given.step_k)
    wanted = math.ceil(steps * given.step_share * len(coolness))
    for place in range(take_lowest(coolness, memory.ones, wanted, memory.order)):
        coolness[memory.order[place]] = -math.inf
    for bank, unit in enumerate(memory.unit_of):
        asleep[bank] = coolness[unit] == -math.inf
