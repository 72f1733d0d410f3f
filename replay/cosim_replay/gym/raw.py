"""Raw control: every sensor as the state, and a choice for each core and each bank."""

import numpy as np

from cosim.arrays import Floats
from cosim.jit import bind, tight_kernel
from cosim.managers.api import Decision, Observation, Setup
from cosim.managers.binding import view
from cosim.managers.qutm.controls import Seen, bounded

_CHIP_FEATURES, _CORE_FEATURES, _BANK_FEATURES = 3, 6, 3
_SCALE_K, _CORE_SCALE_W, _CHIP_SCALE_W, _ACCESSES_PER_S = 10.0, 10.0, 100.0, 1e6


class RawControls:
    """As `Controls`. Where banks cannot sleep, the cores' slots are the only ones."""

    def __init__(self, setup: Setup, seen: Observation) -> None:
        platform = setup.platform
        cores, banks = platform.cores.count, platform.memory.banks
        switches = 0 if "low_power" in setup.missing_knobs else banks
        self._levels_ghz = np.array(platform.cores.clock.levels_ghz, float)
        self.choices = np.array([len(self._levels_ghz)] * cores + [2] * switches)
        width = _CHIP_FEATURES + _CORE_FEATURES * cores + _BANK_FEATURES * banks
        self.state: Floats = np.zeros((setup.runs, 1, width), np.float32)
        self.actions = np.zeros((setup.runs, len(self.choices)), np.int64)
        self._frequency_ghz = np.zeros((setup.runs, cores))
        self._low_power = np.zeros((setup.runs, switches), np.bool_)
        self.decision = Decision(self._frequency_ghz, self._low_power if switches else None)
        chip = platform.bank_span.start, float(self._levels_ghz[-1]), float(setup.epoch_s)
        self.read = bind(_read, view(Seen, seen), *chip, self.state)

    def act(self) -> None:
        cores = self._frequency_ghz.shape[1]
        self._frequency_ghz[:] = self._levels_ghz[self.actions[:, :cores]]
        self._low_power[:] = self.actions[:, cores:]


@tight_kernel
def _read(seen: Seen, first_bank: int, top_ghz: float, epoch_s: float, state: Floats) -> None:
    cores, banks = seen.ipc.shape[1], seen.low_power.shape[1]
    for run in range(len(state)):
        row, limit_c = state[run, 0], seen.limit_c[run, 0]
        row[0], row[1] = limit_c / 100, (seen.peak_c[run, 0] - limit_c) / _SCALE_K
        row[2] = seen.total_power_w[run, 0] / _CHIP_SCALE_W
        own = row[_CHIP_FEATURES:]
        for core in range(cores):
            own[core] = seen.frequency_ghz[run, core] / top_ghz
            own[cores + core] = seen.active[run, core]
            own[2 * cores + core] = seen.ipc[run, core]
            own[3 * cores + core] = seen.utilisation[run, core]
            own[4 * cores + core] = seen.core_dynamic_w[run, core] / _CORE_SCALE_W
            own[5 * cores + core] = (seen.core_temperature_c[run, core] - limit_c) / _SCALE_K
        own, bank_c = own[_CORE_FEATURES * cores :], seen.temperature_c[run][first_bank:]
        for bank in range(banks):
            own[bank] = seen.low_power[run, bank]
            own[banks + bank] = seen.bank_accesses[run, bank] / (_ACCESSES_PER_S * epoch_s)
            own[2 * banks + bank] = (bank_c[bank] - limit_c) / _SCALE_K
        for feature in range(len(row)):
            row[feature] = bounded(row[feature])
