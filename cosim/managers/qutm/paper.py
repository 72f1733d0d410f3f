"""The paper's state (Table 1), its 25 memory actions (section 4.2.2) and its reward (eq. 4-7)."""

import math
from collections.abc import Callable

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.jit import bind, tight_kernel
from cosim.managers.api import Observation, Setup
from cosim.managers.qutm.classes import ACCESS_CLASSES, UTILISATION_CLASSES, Classes
from cosim.managers.qutm.controls import (
    Controls,
    Layout,
    Seen,
    bounded,
    hottest_layer,
)
from cosim.units import ZERO_C_K

HOT_SPOT, HOT_LAYER = 0, 1
# Actions 2 to 24: an access class, and how many of its banks sleep.
CLASS_ACTIONS = tuple(
    (access_class, 2**power)
    for access_class, sizes in enumerate((5, 4, 4, 5, 5))
    for power in range(sizes)
)
MEMORY_ACTIONS = 2 + len(CLASS_ACTIONS)  # one more, which wakes every bank, is optional
CANDIDATE_LAYERS = 6  # from the board

COMFORT_GAP_K = 5.0  # T_cr − T_op
REWARD_TERMS = ("throughput", "temperature", "banks", "power")

_POWER_SCALE_W = 100.0
_VIOLATION = -5.0


class PaperControls(Controls):
    """One row of 3·cores + 3 + banks values, with temperatures counted from the limit."""

    def __init__(
        self, setup: Setup, seen: Observation, classes: Classes, memory_actions: int
    ) -> None:
        cores, banks = setup.platform.cores.count, setup.platform.memory.banks
        super().__init__(setup, seen, (1, 3 * cores + 3 + banks), memory_actions)
        self._ambient_c = float(setup.thermal.ambient_k - ZERO_C_K)
        given = self.layout, self.seen
        self.read = bind(_read, *given, classes, self.state)
        self.act = bind(_act, *given, self.state, self.actions, self.frequency_ghz, self.low_power)

    def scorer(self, terms: Floats) -> Callable[[], None]:
        """A function to call after `read`, which fills `terms`, (runs, REWARD_TERMS)."""
        return bind(_score, self.layout, self.seen, self.state, self._ambient_c, terms)


@tight_kernel
def _read(layout: Layout, seen: Seen, classes: Classes, state: Floats) -> None:
    cores, top_ghz = seen.ipc.shape[1], layout.levels_ghz[-1]
    for run in range(len(state)):
        row, limit_c = state[run, 0], seen.limit_c[run, 0]
        for core in range(cores):
            utilisation = _class_of(classes.utilisation, seen.utilisation[run, core])
            row[core] = _class_of(classes.ipc, seen.ipc[run, core])
            row[cores + core] = seen.frequency_ghz[run, core] / top_ghz
            row[2 * cores + core] = utilisation / (UTILISATION_CLASSES - 1)
        _, layer_c = hottest_layer(
            layout, seen.temperature_c[run, layout.first_bank : layout.end_bank]
        )
        row[3 * cores] = bounded((seen.peak_c[run, 0] - limit_c) / COMFORT_GAP_K)
        row[3 * cores + 1] = bounded((layer_c - limit_c) / COMFORT_GAP_K)
        row[3 * cores + 2] = bounded(seen.total_power_w[run, 0] / _POWER_SCALE_W)
        accesses, scaled_class = seen.bank_accesses[run], row[3 * cores + 3 :]
        for bank in range(len(accesses)):
            scaled_class[bank] = 0
        for boundary_per_s in classes.accesses_per_s:
            boundary = np.float32(boundary_per_s * layout.epoch_s)
            for bank in range(len(accesses)):
                scaled_class[bank] += np.float32((accesses[bank] > boundary) / (ACCESS_CLASSES - 1))


@tight_kernel
def _act(
    layout: Layout,
    seen: Seen,
    state: Floats,
    actions: Ints,
    frequency_ghz: Floats,
    low_power: Bools,
) -> None:
    cores, layer_banks = frequency_ghz.shape[1], layout.layer_banks
    for run in range(len(actions)):
        for core in range(cores):
            frequency_ghz[run, core] = layout.levels_ghz[actions[run, core]]
        asleep = low_power[run]
        bank_c = seen.temperature_c[run, layout.first_bank : layout.end_bank]
        for bank in range(len(asleep)):
            asleep[bank] = False
        action = actions[run, cores]
        if action == HOT_SPOT:
            _sleep_around(layout, _hottest_bank(bank_c), asleep)
        elif action == HOT_LAYER:
            layer, _ = hottest_layer(layout, bank_c)
            for bank in range(layer * layer_banks, (layer + 1) * layer_banks):
                asleep[bank] = True
        elif action < MEMORY_ACTIONS:
            access_class, count = CLASS_ACTIONS[action - 2]
            scaled_class = state[run, 0, 3 * cores + 3 :]
            _sleep_in_class(layer_banks, scaled_class, bank_c, access_class, count, asleep)


@tight_kernel
def _sleep_around(layout: Layout, bank: int, asleep: Bools) -> None:
    """A bank and those that share a face with it."""
    asleep[bank] = True
    axes = (1, layout.columns, layout.layer_banks, len(asleep))
    for axis in range(3):
        stride, span = axes[axis], axes[axis + 1]
        for step in (-stride, stride):
            if 0 <= bank % span + step < span:
                asleep[bank + step] = True


@tight_kernel
def _sleep_in_class(
    layer_banks: int,
    scaled_class: Floats,
    bank_c: Floats,
    access_class: int,
    count: int,
    asleep: Bools,
) -> None:
    """Layer by layer from the board; of the last layer, the hottest."""
    wanted = np.float32(access_class / (ACCESS_CLASSES - 1))
    for first in range(0, min(CANDIDATE_LAYERS * layer_banks, len(asleep)), layer_banks):
        for bank in range(first, first + layer_banks):
            asleep[bank] = scaled_class[bank] == wanted
            count -= asleep[bank]
        for _ in range(-count):
            coolest = -1
            for bank in range(first, first + layer_banks):
                if asleep[bank] and (coolest < 0 or bank_c[bank] <= bank_c[coolest]):
                    coolest = bank
            asleep[coolest] = False
        if count <= 0:
            return


@tight_kernel
def _score(layout: Layout, seen: Seen, state: Floats, ambient_c: float, terms: Floats) -> None:
    cores = seen.ipc.shape[1]
    for run in range(len(terms)):
        row, peak_c, limit_c = state[run, 0], seen.peak_c[run, 0], seen.limit_c[run, 0]
        throughput = compute_bound = 0.0
        for core in range(cores):
            throughput += seen.utilisation[run, core] * seen.ipc[run, core] * row[cores + core]
            compute_bound += row[core]
        if peak_c > limit_c:
            r0 = r1 = _VIOLATION
            weights = (-1 / 10, -1 / 8, -1 / 6, -1 / 4, -1 / 2)
        else:
            comfortable = row[3 * cores + 1] <= -1  # T_hotL ≤ T_op
            # As printed, without the divisor, this is below 1e-6 at any working temperature.
            coolness = math.exp(min(ambient_c - peak_c, 0.0) / max(limit_c - ambient_c, 1.0))
            r0 = throughput / cores * (1.5 if comfortable else 1.0)
            r1 = coolness * (2.0 if comfortable else 1.0)
            weights = (1 / 2, 1 / 4, 1 / 6, 1 / 8, 1 / 10)
            if 2 * compute_bound > cores:
                weights = (1.0, 1.0, 1.0, 1.0, 1.0)
        r2, scaled_class, asleep = 0.0, row[3 * cores + 3 :], seen.low_power[run]
        for access_class in range(ACCESS_CLASSES):
            wanted, sleeping = np.float32(access_class / (ACCESS_CLASSES - 1)), np.int32(0)
            for bank in range(len(asleep)):
                sleeping += np.int32(asleep[bank] & (scaled_class[bank] == wanted))
            r2 += weights[access_class] / sleeping if sleeping else 0.0
        terms[run, 0], terms[run, 1], terms[run, 2] = 0.4 * r0, 0.25 * r1, 0.25 * r2
        terms[run, 3] = 0.1 / max(seen.total_power_w[run, 0], 1.0)


@tight_kernel
def _class_of(boundaries: Floats, value: float) -> int:
    exceeded = 0
    for boundary in boundaries:
        exceeded += value > boundary
    return exceeded


@tight_kernel
def _hottest_bank(bank_c: Floats) -> int:
    hottest = 0
    for bank in range(len(bank_c)):
        if bank_c[bank] > bank_c[hottest]:
            hottest = bank
    return hottest
