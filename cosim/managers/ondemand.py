"""CoMeT's DVFS governor."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cosim.arrays import Bools, Floats, Records
from cosim.epoch.actuation import level_of
from cosim.jit import bind, tight_kernel
from cosim.managers.api import Decision, Observation, Setup
from cosim.managers.binding import Bound
from cosim.managers.latch import latched, thresholds_c


@dataclass
class Ondemand(Bound):
    """Busy cores jump to the top frequency and stalled ones step down; heat slows them all.

    CoMeT's own thresholds are `trip_c=80` and `release_c=78`.
    """

    up: float = 0.7  # utilisation above which a core goes to the top
    down: float = 0.3  # and below which its frequency is multiplied by `factor`
    factor: float = 0.8
    trip_c: float | None = None  # the limit by default
    release_c: float | None = None  # 2 K under `trip_c` by default

    def start(self, setup: Setup) -> None:
        super().start(setup)
        self._levels_ghz = np.array(setup.platform.cores.clock.levels_ghz, float)
        self._thresholds_c = thresholds_c(setup.limit_c, self.trip_c, self.release_c, gap_k=2.0)
        self._throttled = np.zeros(setup.runs, np.bool_)
        self._decision = Decision(np.zeros((setup.runs, setup.platform.cores.count)))

    def bound_to(self, seen: Observation) -> Callable[[], object]:
        return bind(
            govern,
            (float(self.up), float(self.down), float(self.factor)),
            self._levels_ghz,
            self._thresholds_c,
            self._throttled,
            (seen.epoch, seen.peak_c, seen.frequency_ghz, seen.utilisation, seen.active),
            self._decision.frequency_ghz,
        )


@tight_kernel
def govern(
    rule: tuple[float, float, float],
    levels_ghz: Floats,
    thresholds_c: Floats,
    throttled: Bools,
    seen: Records,
    chosen_ghz: Floats,
) -> None:
    up, down, factor = rule
    epoch, peak_c, frequency_ghz, utilisation, active = seen
    for run in range(len(chosen_ghz)):
        throttled[run] = latched(throttled[run], peak_c[run, 0], thresholds_c[run])
        for core in range(chosen_ghz.shape[1]):
            ghz = frequency_ghz[run, core]
            if epoch[run, 0] == 0:
                pass  # there is no utilisation to go by yet
            elif throttled[run] or not active[run, core]:
                ghz = levels_ghz[0]
            elif utilisation[run, core] > up:
                ghz = levels_ghz[len(levels_ghz) - 1]
            elif utilisation[run, core] < down:
                ghz = levels_ghz[level_of(levels_ghz, factor * ghz)]
            chosen_ghz[run, core] = ghz
