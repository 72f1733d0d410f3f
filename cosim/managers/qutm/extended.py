"""Our state, memory actions and reward, which lift what holds the paper's form back."""

import math

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.jit import bind, tight_kernel
from cosim.managers.api import Observation, Setup
from cosim.managers.qutm.controls import (
    Controls,
    Layout,
    Seen,
    bounded,
    hottest_layer,
)

# The memory actions: how many of 128 banks sleep.
SLEEPING_OF_128 = (0, 1, 2, 4, 6, 9, 12, 16, 20, 25, 32, 40, 48, 60, 74, 90, 108, 128)

CORE_FEATURES, CHIP_FEATURES = 9, 19
_AVERAGED = 8  # the chip's features end with the means of this many of the cores'

# Banks go to sleep hottest first, as if each layer further from the board were this much cooler,
_LAYER_K = 1.0
# and a bank with the mean number of accesses this much cooler than an unused one.
_ACCESS_K = 0.5


class ExtendedControls(Controls):
    """A row for each core: its own features, then those of the chip."""

    def __init__(self, setup: Setup, seen: Observation) -> None:
        shape = setup.platform.cores.count, CORE_FEATURES + CHIP_FEATURES
        super().__init__(setup, seen, shape, len(SLEEPING_OF_128))
        given, urgency_k = (self.layout, self.seen), np.zeros_like(seen.bank_accesses[0])
        self.read = bind(_read, *given, self.state)
        self.act = bind(_act, *given, urgency_k, self.actions, self.frequency_ghz, self.low_power)


@tight_kernel
def _read(layout: Layout, seen: Seen, state: Floats) -> None:
    cores = state.shape[1]
    for run in range(len(state)):
        rows, chip = state[run], state[run, 0, CORE_FEATURES:]
        accesses, asleep = seen.bank_accesses[run], seen.low_power[run]
        total, to_sleepers, near_board = 1.0, 0.0, 0.25
        for bank in range(len(accesses)):
            total += accesses[bank]
            to_sleepers += accesses[bank] * asleep[bank]
            near_board += accesses[bank] * (4 * bank < len(accesses))
        miss_s = layout.miss_s + layout.wake_s * to_sleepers / total
        for core in range(cores):
            _read_core(layout, seen, run, core, miss_s, rows[core])

        chip[0] = 2 * math.sqrt(to_sleepers / total) - 1
        chip[1] = 2 * math.sqrt(near_board / total) - 1
        _read_chip(layout, seen, run, chip[2:])
        for feature in range(_AVERAGED):
            total = 0.0
            for core in range(cores):
                total += rows[core, feature]
            chip[CHIP_FEATURES - _AVERAGED + feature] = total / cores
        for core in range(1, cores):
            for feature in range(CHIP_FEATURES):
                rows[core, CORE_FEATURES + feature] = chip[feature]


@tight_kernel
def _read_core(layout: Layout, seen: Seen, run: int, core: int, miss_s: float, row: Floats) -> None:
    """Features 2 to 5 describe the program, whatever the last decision was."""
    ghz, top_ghz = seen.frequency_ghz[run, core], layout.levels_ghz[-1]
    computing = seen.utilisation[run, core] + 1e-3
    kilocycles = computing * layout.epoch_s * ghz * 1e6
    stalled = seen.dram_stall_s[run, core] / layout.epoch_s * layout.miss_s / miss_s
    # The share of its time that it would stall at the top frequency with every bank awake.
    memory_bound = stalled / (stalled + computing * ghz / top_ghz)
    over_k = seen.core_temperature_c[run, core] - seen.limit_c[run, 0]
    row[0] = 2 * ghz / top_ghz - 1
    row[1] = 1.0 if seen.active[run, core] else -1.0
    row[2] = 2 * memory_bound - 0.5
    row[3] = math.log(memory_bound + 0.003) / 2.5 + 1
    row[4] = bounded(math.log1p(seen.dram_accesses[run, core] / kilocycles) / 2 - 1)
    row[5] = bounded(seen.ipc[run, core] / computing - 1.5)
    row[6] = bounded(math.log1p(seen.core_dynamic_w[run, core]) - 1)
    row[7] = bounded((over_k + 8.0) / 8.0)
    row[8] = _squashed(over_k + 1.0, 2.0)


@tight_kernel
def _read_chip(layout: Layout, seen: Seen, run: int, chip: Floats) -> None:
    limit_c, power_w = seen.limit_c[run, 0], seen.total_power_w[run, 0]
    bank_c = seen.temperature_c[run, layout.first_bank : layout.end_bank]
    hottest_core_c, hottest_bank_c, sum_c, sleeping = -np.inf, bank_c[0], 0.0, 0
    for core_c in seen.core_temperature_c[run]:
        hottest_core_c = max(hottest_core_c, core_c)
    for bank in range(len(bank_c)):
        hottest_bank_c = max(hottest_bank_c, bank_c[bank])
        sum_c += bank_c[bank]
        sleeping += seen.low_power[run, bank]
    _, layer_c = hottest_layer(layout, bank_c)
    chip[0] = _squashed(hottest_bank_c - limit_c + 0.7, 1.0)
    chip[1] = _squashed(hottest_bank_c - limit_c + 2.0, 5.0)
    chip[2] = _squashed(layer_c - limit_c + 1.0, 3.0)
    chip[3] = bounded((sum_c / len(bank_c) - limit_c + 5.0) / 5.0)
    chip[4] = _squashed(hottest_core_c - limit_c + 1.0, 3.0)
    chip[5] = 2 * math.sqrt(sleeping / len(bank_c)) - 1
    chip[6] = bounded(math.log((power_w + 10.0) / 60.0))
    chip[7] = bounded((limit_c - 70.0) / 10.0)
    chip[8] = power_w == 0  # no epoch has been seen yet


@tight_kernel
def _squashed(value: float, scale: float) -> float:
    """Linear within `scale` of zero, and never past ±2."""
    return 2 * value / (abs(value) + scale)


@tight_kernel
def _act(
    layout: Layout,
    seen: Seen,
    urgency_k: Floats,
    actions: Ints,
    frequency_ghz: Floats,
    low_power: Bools,
) -> None:
    cores, banks = frequency_ghz.shape[1], low_power.shape[1]
    for run in range(len(actions)):
        for core in range(cores):
            frequency_ghz[run, core] = layout.levels_ghz[actions[run, core]]
        bank_c = seen.temperature_c[run, layout.first_bank : layout.end_bank]
        accesses = seen.bank_accesses[run]
        total = 0.0
        for bank in range(banks):
            total += accesses[bank]
        access_k = _ACCESS_K / (total / banks + 1e3 * layout.epoch_s)
        for first in range(0, banks, layout.layer_banks):
            layer_k = _LAYER_K * (first // layout.layer_banks)
            for bank in range(first, first + layout.layer_banks):
                urgency_k[bank] = bank_c[bank] - layer_k - access_k * accesses[bank]
        count = (SLEEPING_OF_128[actions[run, cores]] * banks + 127) // 128
        _mark_largest(urgency_k, count, low_power[run])


@tight_kernel
def _mark_largest(values: Floats, count: int, marked: Bools) -> None:
    """Bisect for the threshold, which unlike sorting runs in vector registers."""
    low, high = np.float32(-512), np.float32(512)
    for _ in range(32):
        middle, above = np.float32(0.5) * (low + high), np.int32(0)
        for index in range(len(values)):
            above += np.int32(values[index] > middle)
        low, high = (middle, high) if above > count else (low, middle)
        if above == count:
            break
    for index in range(len(values)):
        marked[index] = values[index] > high
        count -= marked[index]
    for index in range(len(values) if count else 0):  # ties go to the first
        if count > 0 and low < values[index] <= high:
            marked[index], count = True, count - 1
