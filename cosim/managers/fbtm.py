"""FBTM (Shen, Wu and Yan, Electronics 9(2), 2020), reconstructed for DRAM.

First, the memory that is hardly used goes to sleep. Then fuzzy rules on each core's thermal slack
and IPC move its frequency.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.jit import tight_kernel
from cosim.managers.api import Decision, Setup
from cosim.managers.baseline import Baseline, tunable
from cosim.managers.compiled import Amount, Gap, Kelvin, Rule, Share
from cosim.managers.groups import bank_places, core_groups, hottest_c, take_lowest

_WARM = 3 / 8  # where the "warm" set peaks, between "hot" at 0 and "cool" at 1
_LOW_IPC, _HIGH_IPC = 0.5, 1.5  # where the two sets of IPC peak
# Steps of frequency: a row for hot, warm and cool; a column for low and high IPC.
_RULES = ((-3.0, -2.0), (-1.0, 0.0), (1.0, 2.0))


@dataclass(kw_only=True)
class Fbtm(Baseline):
    """Puts the least-used banks to sleep, and sets frequencies by fuzzy control."""

    name = "fbtm"
    decision_us = 3.0

    sleep_share: Share = tunable(0.05)  # of the last epoch's accesses, that sleepers may have had
    board_bias: Amount = tunable(1.0)  # each layer from the board counts as this much more used
    margin_k: Kelvin = tunable(0.0)  # a group this far under the limit is wholly hot
    cool_k: Gap = tunable(8.0)  # and with this much more slack, wholly cool
    step_ghz: Amount = tunable(0.2)  # of the rules; at least one of the clock's levels

    def rule(self, setup: Setup) -> Rule:
        platform = setup.platform
        clock = platform.cores.clock
        sleeps = self.banks_sleep(setup)
        shape, banks = (setup.runs, platform.cores.count), platform.memory.banks * sleeps
        levels_ghz = np.array(clock.levels_ghz, float)
        spacing_ghz = (clock.max_ghz - clock.min_ghz) / max(len(levels_ghz) - 1, 1) or 1.0
        chosen_ghz, asleep = np.zeros(shape), np.zeros((setup.runs, banks), np.bool_)
        bias = 1 + self.board_bias * bank_places(platform)[0]
        memory = _Memory(bias, np.zeros(banks), np.arange(banks), asleep)
        cores = core_groups(platform), levels_ghz, np.full(shape, len(levels_ghz) - 1), chosen_ghz
        parameters = self.parameters(step_levels=max(self.step_ghz / spacing_ghz, 1.0))
        decision = Decision(chosen_ghz, asleep if sleeps else None)
        return Rule(_decide, parameters, _Seen, (memory, *cores), decision)


class _Seen(NamedTuple):
    epoch: Ints
    limit_c: Floats
    active: Bools
    ipc: Floats
    bank_accesses: Floats
    temperature_c: Floats


class _Memory(NamedTuple):
    bias: Floats  # (banks,)
    use: Floats  # (banks,); this and the next are scratch
    order: Ints
    asleep: Bools


@tight_kernel
def _decide(
    given: Records,
    seen: _Seen,
    memory: _Memory,
    groups: Ints,
    levels_ghz: Floats,
    levels: Ints,
    chosen_ghz: Floats,
) -> None:
    for run in range(len(levels)):
        if seen.epoch[run, 0] > 0:  # before that, every bank looks unused
            _rest_unused_banks(given, seen.bank_accesses[run], memory, run)
        for core in range(len(groups)):
            group_c = hottest_c(seen.temperature_c[run], groups[core])
            slack = (seen.limit_c[run, 0] - given.margin_k - group_c) / given.cool_k
            step = round(given.step_levels * fuzzy_steps(slack, seen.ipc[run, core]))
            if seen.active[run, core]:
                levels[run, core] = min(max(levels[run, core] + step, 0), len(levels_ghz) - 1)
            chosen_ghz[run, core] = levels_ghz[levels[run, core] * seen.active[run, core]]


@tight_kernel
def _rest_unused_banks(given: Records, accesses: Floats, memory: _Memory, run: int) -> None:
    total = 0.0
    for bank in range(len(memory.use)):
        memory.use[bank] = (accesses[bank] + 1) * memory.bias[bank]
        total += accesses[bank]
    count = take_lowest(memory.use, accesses, given.sleep_share * total * (1 + 1e-9), memory.order)
    for place, bank in enumerate(memory.order):
        memory.asleep[run, bank] = place < count


@tight_kernel
def fuzzy_steps(slack: float, ipc: float) -> float:
    """The mean of the rules, each weighted by the lesser of its two memberships."""
    hot, cool = _ramp(slack, _WARM, 0.0), _ramp(slack, _WARM, 1.0)
    high = _ramp(ipc, _LOW_IPC, _HIGH_IPC)
    steps = weights = 0.0
    for row, heat in enumerate((hot, 1 - hot - cool, cool)):
        for column, pace in enumerate((1 - high, high)):
            steps += min(heat, pace) * _RULES[row][column]
            weights += min(heat, pace)
    return steps / weights


@tight_kernel
def _ramp(value: float, none_at: float, all_at: float) -> float:
    return min(max((value - none_at) / (all_at - none_at), 0.0), 1.0)
