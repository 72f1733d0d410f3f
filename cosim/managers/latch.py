"""A thermal trip point with hysteresis, and the hardware throttle built on one."""

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.errors import SettingError
from cosim.jit import kernel, tight_kernel
from cosim.managers.api import Decision, Manager, Observation, Setup


def thresholds_c(
    limit_c: Floats, trip_c: float | None, release_c: float | None, gap_k: float
) -> Floats:
    """A row of (trip, release) per run. They follow the limit unless they are given."""
    trip = limit_c if trip_c is None else np.full(limit_c.shape, trip_c)
    release = trip - gap_k if release_c is None else np.full(limit_c.shape, release_c)
    if not np.all(release <= trip):
        raise SettingError("release_c must not be above trip_c")
    return np.hstack([trip, release], dtype=float)


@tight_kernel
def latched(tripped: bool, temperature_c: float, thresholds_c: Floats) -> bool:
    """Trip above the first threshold; release below the second."""
    return bool(temperature_c > thresholds_c[0] or (tripped and temperature_c >= thresholds_c[1]))


@kernel
def update_latches(tripped: Bools, temperature_c: Floats, thresholds_c: Floats) -> None:
    """One latch for each entry of `temperature_c`, (runs, sensors)."""
    for run in range(tripped.shape[0]):
        for sensor in range(tripped.shape[1]):
            reading_c = temperature_c[run, sensor]
            tripped[run, sensor] = latched(tripped[run, sensor], reading_c, thresholds_c[run])


class Throttled(Manager):
    """Another manager, overruled to the lowest frequency from `trip_c` until 2 K cooler."""

    def __init__(self, manager: Manager, trip_c: float) -> None:
        self.manager, self.trip_c, self.decision_us = manager, trip_c, manager.decision_us

    def start(self, setup: Setup) -> None:
        self.manager.start(setup)
        clock = setup.platform.cores.clock
        self._min_ghz = clock.min_ghz
        self._wanted_ghz = np.full((setup.runs, setup.platform.cores.count), clock.start_ghz)
        self._thresholds_c = thresholds_c(setup.limit_c, self.trip_c, None, gap_k=2.0)
        self._tripped = np.zeros((setup.runs, 1), np.bool_)

    def decide(self, seen: Observation) -> Decision:
        decision = self.manager.decide(seen)
        if decision.frequency_ghz is not None:
            self._wanted_ghz[...] = decision.frequency_ghz
        update_latches(self._tripped, seen.peak_c, self._thresholds_c)
        frequency_ghz = np.where(self._tripped, self._min_ghz, self._wanted_ghz)
        return decision._replace(frequency_ghz=frequency_ghz)
