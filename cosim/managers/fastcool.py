"""FastCool (Siddhu and Panda, DATE 2019), reconstructed.

As memory heats, it closes channels from the centre outwards and serves their data from off-chip
DRAM. Replay has no second memory, so a closed channel's banks go to low-power mode instead: they
hardly leak and each access is slower, as there, but no time is lost in moving data. Nor can it
stall all memory traffic, so THROTTLE closes every channel and drops the cores to their lowest
frequency.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.errors import SettingError
from cosim.jit import tight_kernel
from cosim.managers.api import Decision, Setup
from cosim.managers.baseline import Baseline, tunable
from cosim.managers.compiled import Amount, Gap, Kelvin, Rule
from cosim.managers.groups import bank_places
from cosim.managers.stand_in import StandIn
from cosim.platform import Platform
from cosim.workload.dram import LINE_BYTES

# Each state closes another quarter of the channels.
NORMAL, E1, E2, E3, THROTTLE = range(5)

# The off-chip DRAM of the delay model: one channel of DDR4-3200.
_SERVED_PER_S, _LATENCY_S, _BANKS = 25.6e9 / LINE_BYTES, 45e-9, 16


@dataclass(kw_only=True)
class FastCool(Baseline):
    """Closes hot memory channels, and throttles as a last resort."""

    name = "fastcool"
    stand_in = StandIn(latches_banks=True)
    decision_us = 1.0

    margin_k: Kelvin = tunable(0.0)  # THROTTLE begins this far under the limit
    step_k: Gap = tunable(1.0)  # and each state before it this much lower
    release_k: Amount = tunable(1.0)  # a state ends this far under where it began
    min_accesses_per_ms: Amount = tunable(16_000.0)  # on the centre channels, for E1 to pay
    max_delay: Amount = tunable(0.8415)  # of their accesses off chip, in epochs

    def rule(self, setup: Setup) -> Rule:
        if reason := setup.missing_knobs.get("low_power"):
            raise SettingError(f"it manages only the memory, and {reason}")
        platform, clock = setup.platform, setup.platform.cores.clock
        chosen_ghz = np.zeros((setup.runs, 1))
        asleep = np.zeros((setup.runs, platform.memory.banks), np.bool_)
        arrays = _closing_states(platform), np.full(setup.runs, NORMAL), chosen_ghz, asleep
        parameters = self.parameters(
            epoch_s=setup.epoch_s, min_ghz=clock.min_ghz, max_ghz=clock.max_ghz
        )
        return Rule(_decide, parameters, _Seen, arrays, Decision(chosen_ghz, asleep))


def _closing_states(platform: Platform) -> Ints:
    """The state from which each bank is closed. A channel is a column of banks."""
    (across, up, _), (_, column) = platform.memory.grid, bank_places(platform)
    y, x = np.indices((up, across)).reshape(2, -1) - np.array([[up - 1], [across - 1]]) / 2
    # Of channels equally far out, those a quarter turn apart close together.
    order = np.lexsort((np.round(np.arctan2(y, x) % (np.pi / 2), 6), x**2 + y**2))
    return np.asarray(E1 + np.argsort(order)[column] * 4 // len(order))


class _Seen(NamedTuple):
    limit_c: Floats
    bank_temperature_c: Floats
    bank_accesses: Floats


@tight_kernel
def _decide(
    given: Records, seen: _Seen, closes_in: Ints, states: Ints, chosen_ghz: Floats, asleep: Bools
) -> None:
    for run in range(len(states)):
        slack_k = seen.limit_c[run, 0] - given.margin_k - max(seen.bank_temperature_c[run])
        entered = THROTTLE - math.ceil(slack_k / given.step_k)
        kept = THROTTLE - math.ceil((slack_k - given.release_k) / given.step_k)
        state = min(max(entered, min(states[run], kept), NORMAL), THROTTLE)
        moves = states[run] == NORMAL and NORMAL < state < THROTTLE
        if moves and not _moving_pays(given, seen.bank_accesses[run], closes_in):
            state = NORMAL
        states[run] = state
        chosen_ghz[run, 0] = given.min_ghz if state == THROTTLE else given.max_ghz
        for bank in range(len(closes_in)):
            asleep[run, bank] = closes_in[bank] <= state


@tight_kernel
def _moving_pays(given: Records, bank_accesses: Floats, closes_in: Ints) -> bool:
    """Whether the centre channels are busy, yet not too busy for off-chip DRAM's M/M/1 queue."""
    accesses = 0.0
    for bank in range(len(closes_in)):
        accesses += bank_accesses[bank] * (closes_in[bank] == E1)
    per_s = accesses / given.epoch_s
    if not 1e3 * given.min_accesses_per_ms <= per_s < _SERVED_PER_S:
        return False
    wait_s = per_s / (_SERVED_PER_S * (_SERVED_PER_S - per_s))
    delay_s = accesses * (1 / _SERVED_PER_S + _LATENCY_S / _BANKS) + wait_s
    return bool(delay_s < given.max_delay * given.epoch_s)
