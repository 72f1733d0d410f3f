"""Thermal safe power, as HotSniper's `tsp` uses it.

The active cores share one budget: the most that each could draw for ever while every block stays
under the limit. With R the steady rise per watt,

    budget = min over blocks i of (limit − ambient − Σ_other R_ji·P_j) / Σ_active R_ji

Each core then takes the highest frequency whose predicted power fits.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.jit import tight_kernel
from cosim.managers.api import Decision, Setup
from cosim.managers.baseline import Baseline, tunable
from cosim.managers.compiled import Amount, Kelvin, Rule
from cosim.units import ZERO_C_K

# HotSniper's line for a core's static power, through 0.27 W at 1 GHz and 0.92 W at 4 GHz.
_STATIC_W_AT_1_GHZ, _STATIC_W_PER_GHZ = 0.27, (0.92 - 0.27) / 3


@dataclass(kw_only=True)
class Tsp(Baseline):
    """Keeps every active core within a power budget that is safe in the steady state."""

    name = "tsp"
    decision_us = 3.0

    margin_k: Kelvin = tunable(0.0)  # the budget is for this much under the limit
    tdp_w: Amount = 100.0  # for all cores together

    def rule(self, setup: Setup) -> Rule:
        thermal, cores = setup.thermal, setup.platform.cores
        resistance_k_w = (thermal.steady_state @ thermal.output_gain).astype(np.float32, order="C")
        chosen_ghz = np.zeros((setup.runs, cores.count))
        scratch = np.zeros((2, len(resistance_k_w)), np.float32)
        arrays = resistance_k_w, scratch, np.array(cores.clock.levels_ghz, float), chosen_ghz
        parameters = self.parameters(ambient_c=thermal.ambient_k - ZERO_C_K, parts=cores.parts)
        return Rule(_decide, parameters, _Seen, arrays, Decision(chosen_ghz))


class _Seen(NamedTuple):
    epoch: Ints
    limit_c: Floats
    active: Bools
    frequency_ghz: Floats
    core_power_w: Floats
    power_w: Floats


@tight_kernel
def _decide(
    given: Records,
    seen: _Seen,
    resistance_k_w: Floats,
    scratch: Floats,
    levels_ghz: Floats,
    chosen_ghz: Floats,
) -> None:
    for run in range(len(chosen_ghz)):
        chosen_ghz[run] = levels_ghz[0]
        if seen.epoch[run, 0] == 0:  # there is no power to predict from yet
            continue
        budget_w = _budget_w(given, seen, run, resistance_k_w, scratch[0], scratch[1])
        for core in range(chosen_ghz.shape[1]):
            now_ghz, now_w = seen.frequency_ghz[run, core], seen.core_power_w[run, core]
            dynamic_w = max(now_w - _static_w(now_ghz), 0.0)
            for ghz in levels_ghz[: len(levels_ghz) * seen.active[run, core]]:
                if _static_w(ghz) + dynamic_w * (ghz / now_ghz) ** 3 <= budget_w:
                    chosen_ghz[run, core] = ghz


@tight_kernel
def _budget_w(
    given: Records, seen: _Seen, run: int, resistance_k_w: Floats, rise_k: Floats, rise_k_w: Floats
) -> float:
    """Other blocks go on as in the last epoch, and a core divides its power as it did then."""
    active, core_w = seen.active[run], seen.core_power_w[run]
    rise_k[:] = rise_k_w[:] = 0
    for source, power_w in enumerate(seen.power_w[run]):
        core = source // int(given.parts)
        if core < len(active) and active[core]:
            _add(rise_k_w, resistance_k_w[source], power_w / max(core_w[core], 1e-9))
        else:
            _add(rise_k, resistance_k_w[source], power_w)

    spare_w, sharers = given.tdp_w, 0
    for core in range(len(active)):
        spare_w, sharers = spare_w - core_w[core] * (not active[core]), sharers + active[core]
    budget_w, room_k = spare_w / max(sharers, 1), seen.limit_c[run, 0] - given.ambient_c
    for block in range(len(rise_k)):
        if rise_k_w[block] > 1e-4:  # no budget helps a block in another package
            budget_w = min(budget_w, (room_k - given.margin_k - rise_k[block]) / rise_k_w[block])
    return float(budget_w)


@tight_kernel
def _add(total: Floats, row: Floats, weight: float) -> None:
    for block in range(len(total)):
        total[block] += np.float32(weight) * row[block]


@tight_kernel
def _static_w(frequency_ghz: float) -> float:
    return _STATIC_W_AT_1_GHZ + _STATIC_W_PER_GHZ * (frequency_ghz - 1)
