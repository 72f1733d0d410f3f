"""Leakage power as a function of temperature, and the steady state that the two agree on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from cosim.arrays import Floats
from cosim.errors import ThermalRunawayError

# From each source's dynamic power and temperature to the power that it dissipates in all.
Leakage: TypeAlias = Callable[[Floats, Floats], Floats]

RUNAWAY_K = 1000.0
_MAX_PASSES = 2000


@dataclass(frozen=True)
class LeakageCurve:
    """Watts per block: `high + (low − high) / (1 + (T / midpoint)^steepness)`."""

    low_w: float
    high_w: float
    midpoint_k: float
    steepness: float

    def __call__(self, temperature_k: Floats | float) -> Floats:
        rise: Floats = (np.asarray(temperature_k) / self.midpoint_k) ** self.steepness
        return self.high_w + (self.low_w - self.high_w) / (1 + rise)


# CoMeT's fits, for a core at 1.2 V, a DRAM bank, and a block of a memory's logic die.
CORE_LEAKAGE = LeakageCurve(0.643729, 9.447469, 373.2385, 43.37272)
BANK_LEAKAGE = LeakageCurve(0.00210718, 1.070333, 456.2595, 5.405409)
LOGIC_LEAKAGE = LeakageCurve(0.1402015, 5.482052, 440.6993, 16.57078)


def leakage_w_m2(temperature_k: Floats) -> Floats:
    """HotSpot's law, per area of any block."""
    return 1.5e4 * np.exp(0.036 * (temperature_k - 383.15))


def settle(
    temperature_at: Callable[[Floats], Floats],
    power_at: Callable[[Floats], Floats],
    start_k: Floats,
    tolerance_k: float = 1e-4,
    *,
    rises_only: bool = False,
) -> tuple[Floats, Floats]:
    """The power and temperature of each source when `T = temperature_at(power_at(T))`.

    The two are evaluated in turn until no source moves (or rises) by `tolerance_k`. From a cold
    `start_k` that finds the coolest fixed point, which is the one that a chip warms up to.
    """
    temperature_k = start_k
    for _ in range(_MAX_PASSES):
        power_w = power_at(temperature_k)
        previous_k, temperature_k = temperature_k, temperature_at(power_w)
        if not np.max(temperature_k) < RUNAWAY_K:
            break
        change_k = temperature_k - previous_k
        if np.max(change_k if rises_only else np.abs(change_k)) < tolerance_k:
            return power_w, temperature_k
    raise ThermalRunawayError(
        "thermal runaway: leakage grows faster than the package removes heat "
        f"(no steady state below {RUNAWAY_K:.0f} K); lower the power or improve the cooling"
    )
