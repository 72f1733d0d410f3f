"""The latches that stand in for three of the baselines in the 3QUTM authors' fork of CoMeT."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.errors import SettingError
from cosim.jit import tight_kernel
from cosim.managers.api import Decision, Setup
from cosim.managers.compiled import Compiled, Rule
from cosim.managers.latch import thresholds_c, update_latches
from cosim.managers.ondemand import Ondemand, govern

_GAP_K = 5.0  # between trip and release, in every latch


class _Seen(NamedTuple):
    epoch: Ints
    peak_c: Floats
    frequency_ghz: Floats
    utilisation: Floats
    active: Bools
    core_temperature_c: Floats
    bank_temperature_c: Floats


@dataclass
class StandIn(Compiled):
    """The on-demand governor under a latch on the peak, a latch on each bank, or both."""

    factor: float = 0.0  # the governor's step down; 0 leaves the frequency alone
    core_gap_k: float = (
        0.0  # if set, the governor's latch is on the cores, this far under the limit
    )
    latches_banks: bool = False

    def rule(self, setup: Setup) -> Rule:
        platform, no_sleep = setup.platform, setup.missing_knobs.get("low_power")
        if no_sleep and not self.factor:
            raise SettingError(f"it manages only the memory, and {no_sleep}")
        chosen_ghz = np.zeros((setup.runs, platform.cores.count))
        sleeps = self.latches_banks and not no_sleep
        asleep = np.zeros((setup.runs, platform.memory.banks * sleeps), np.bool_)
        arrays = (
            np.array(platform.cores.clock.levels_ghz, float),
            thresholds_c(setup.limit_c - self.core_gap_k, None, None, _GAP_K),
            thresholds_c(setup.limit_c, None, None, _GAP_K),
            np.zeros((setup.runs, 1)),
            np.zeros(setup.runs, np.bool_),
        )
        decision = Decision(chosen_ghz if self.factor else None, asleep if sleeps else None)
        parameters = self.parameters(up=Ondemand.up, down=Ondemand.down)
        return Rule(_decide, parameters, _Seen, (*arrays, chosen_ghz, asleep), decision)


@tight_kernel
def _decide(
    given: Records,
    seen: _Seen,
    levels_ghz: Floats,
    governor_thresholds_c: Floats,
    bank_thresholds_c: Floats,
    watched_c: Floats,
    throttled: Bools,
    chosen_ghz: Floats,
    asleep: Bools,
) -> None:
    for run in range(len(watched_c)):
        cores_c = max(seen.core_temperature_c[run])
        watched_c[run, 0] = cores_c if given.core_gap_k else seen.peak_c[run, 0]
    govern(
        (given.up, given.down, given.factor),
        levels_ghz,
        governor_thresholds_c,
        throttled,
        (seen.epoch, watched_c, seen.frequency_ghz, seen.utilisation, seen.active),
        chosen_ghz,
    )
    update_latches(asleep, seen.bank_temperature_c, bank_thresholds_c)
