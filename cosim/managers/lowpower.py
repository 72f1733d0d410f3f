"""CoMeT's DRAM policy."""

from dataclasses import dataclass

import numpy as np

from cosim.managers.api import Decision, Manager, Observation, Setup
from cosim.managers.latch import thresholds_c, update_latches


@dataclass
class Lowpower(Manager):
    """Each bank sleeps from when it is too hot until it has cooled.

    CoMeT's own thresholds are `trip_c=68` and `release_c=65`.
    """

    trip_c: float | None = None  # the limit by default
    release_c: float | None = None  # 3 K under `trip_c` by default

    def start(self, setup: Setup) -> None:
        self._thresholds_c = thresholds_c(setup.limit_c, self.trip_c, self.release_c, gap_k=3.0)
        self._asleep = np.zeros((setup.runs, setup.platform.memory.banks), np.bool_)
        self._decision = Decision(low_power=self._asleep)

    def decide(self, seen: Observation) -> Decision:
        update_latches(self._asleep, seen.bank_temperature_c, self._thresholds_c)
        return self._decision
