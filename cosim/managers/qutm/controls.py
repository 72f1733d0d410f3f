"""What stands between a chip and an agent: a state to read, and a choice to make in each slot."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.errors import SettingError
from cosim.jit import tight_kernel
from cosim.managers.api import Decision, Observation, Setup
from cosim.managers.binding import view
from cosim.platform import Platform
from cosim.workload import dram

FREQUENCY_ACTIONS = 16
STATE_BOUND = 10.0  # no value of a state is larger in size

_ON_CHIP_S = 10e-9  # a miss's way to the memory and back


class Layout(NamedTuple):
    """The facts of a chip that states and actions refer to."""

    levels_ghz: Floats  # (FREQUENCY_ACTIONS,)
    first_bank: int  # among the blocks
    end_bank: int
    columns: int  # banks along x
    layer_banks: int
    epoch_s: float
    miss_s: float  # about what a core waits for a miss on an awake bank
    wake_s: float  # and what a sleeping one adds

    @classmethod
    def of(cls, platform: Platform, epoch_s: float) -> "Layout":
        if not platform.memory.banks:
            raise SettingError(f"3QUTM needs memory banks, and {platform.name} has none")
        clock, (columns, rows, _) = platform.cores.clock, platform.memory.grid
        even_ghz = np.linspace(clock.min_ghz, clock.max_ghz, FREQUENCY_ACTIONS)
        levels_ghz = np.array(clock.levels_ghz, float)[clock.level(even_ghz)]
        banks = platform.bank_span.start, platform.bank_span.stop, columns, columns * rows
        miss_s, wake_s = dram.access_s(platform.memory) + _ON_CHIP_S, dram.wake_s(platform.memory)
        return cls(levels_ghz, *banks, float(epoch_s), miss_s, wake_s)


class Seen(NamedTuple):
    """The fields of an `Observation` that 3QUTM reads, in a form that compiled code takes."""

    limit_c: Floats
    peak_c: Floats
    total_power_w: Floats
    frequency_ghz: Floats
    active: Bools
    ipc: Floats
    utilisation: Floats
    dram_stall_s: Floats
    dram_accesses: Floats
    core_dynamic_w: Floats
    core_temperature_c: Floats
    low_power: Bools
    bank_accesses: Floats
    # Of all blocks, since these rows are contiguous and those of the banks alone are not.
    power_w: Floats
    temperature_c: Floats


class Controls:
    """`read()` fills `state`. `act()` turns `actions` into the arrays of `decision`."""

    read: Callable[[], None]
    act: Callable[[], None]

    def __init__(
        self, setup: Setup, seen: Observation, state_shape: tuple[int, int], memory_actions: int
    ) -> None:
        runs, cores = seen.frequency_ghz.shape
        self.layout, self.seen = Layout.of(setup.platform, setup.epoch_s), view(Seen, seen)
        self.choices = np.array([FREQUENCY_ACTIONS] * cores + [memory_actions])  # in each slot
        self.state: Floats = np.zeros((runs, *state_shape), np.float32)  # (runs, rows, width)
        self.actions: Ints = np.zeros((runs, cores + 1), np.int64)  # the memory's comes last
        self.frequency_ghz = np.zeros((runs, cores))
        self.low_power = np.zeros(seen.low_power.shape, np.bool_)
        self.decision = Decision(self.frequency_ghz, self.low_power)


@tight_kernel
def bounded(value: float) -> float:
    return min(max(value, -STATE_BOUND), STATE_BOUND)


@tight_kernel
def hottest_layer(layout: Layout, bank_c: Floats) -> tuple[int, float]:
    """The layer of banks with the highest mean temperature, and that mean."""
    hottest, highest_c = 0, -np.inf
    for layer in range(len(bank_c) // layout.layer_banks):
        sum_c = 0.0
        for reading_c in bank_c[layer * layout.layer_banks : (layer + 1) * layout.layer_banks]:
            sum_c += reading_c
        if sum_c > highest_c:
            hottest, highest_c = layer, sum_c
    return hottest, highest_c / layout.layer_banks
