"""What a chip is: its clocks, memory, power constants and thermal stacks."""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.errors import InputError
from cosim.thermal.leakage import BANK_LEAKAGE, CORE_LEAKAGE, LeakageCurve
from cosim.thermal.stack import Stack

# A frequency this close under a level counts as that level.
LEVEL_SLACK_GHZ = 1e-6


@dataclass(frozen=True)
class Clock:
    """The operating points of a clock domain. Between two, the lower one's voltage applies."""

    levels_ghz: tuple[float, ...]
    levels_v: tuple[float, ...]
    start_ghz: float
    switch_s: float = 2e-6

    def __post_init__(self) -> None:
        rising = all(low < high for low, high in pairwise((0.0, *self.levels_ghz)))
        if not rising or not 0 < len(self.levels_ghz) == len(self.levels_v):
            raise InputError("a clock needs rising, positive frequencies with one voltage each")

    @property
    def min_ghz(self) -> float:
        return self.levels_ghz[0]

    @property
    def max_ghz(self) -> float:
        return self.levels_ghz[-1]

    def level(self, frequency_ghz: Floats | float) -> Ints:
        """Index of the highest level at or under each frequency, or of the lowest level."""
        above = np.searchsorted(self.levels_ghz, np.add(frequency_ghz, LEVEL_SLACK_GHZ))
        return np.asarray(np.maximum(above - 1, 0))

    def volts(self, frequency_ghz: Floats | float) -> Floats:
        return np.asarray(np.take(self.levels_v, self.level(frequency_ghz)))


def comet_clock(min_ghz: float = 1.0, max_ghz: float = 4.0, step_ghz: float = 0.1) -> Clock:
    """CoMeT's table at 22 nm: V = 0.6 + 0.8·f / f_max."""
    count = round((max_ghz - min_ghz) / step_ghz) + 1
    levels_ghz = tuple(round(min_ghz + index * step_ghz, 6) for index in range(count))
    levels_v = tuple(round(0.6 + 0.8 * ghz / max_ghz, 6) for ghz in levels_ghz)
    return Clock(levels_ghz, levels_v, start_ghz=max_ghz)


@dataclass(frozen=True)
class Cores:
    """Identical cores, each on its own clock and made of one or more thermal blocks (parts).

    A part draws V²·(idle_w + its work's power at 1 V) + static_w + leakage(T)·V/nominal_v.
    """

    blocks: tuple[tuple[str, ...], ...]  # [core][part]: names in the floorplan
    clock: Clock
    idle_w: tuple[float, ...] = (0.41888,)  # [part]: at 1 V; McPAT's does not depend on frequency
    static_w: tuple[tuple[float, ...], ...] = ()  # [level][part]: independent of temperature
    leakage: LeakageCurve | None = CORE_LEAKAGE  # of a whole core; parts share it by area
    nominal_v: float = 1.2
    migration_s: float = 0.0  # lost by a moved thread, on top of its cold caches

    @property
    def count(self) -> int:
        return len(self.blocks)

    @property
    def parts(self) -> int:
        return len(self.idle_w)


@dataclass(frozen=True)
class LowPowerCosts:
    """What a bank's low-power mode costs and saves."""

    name: str
    latency_ns: float  # in place of the normal latency
    dynamic_factor: float
    leakage_factor: float


LOW_POWER_COSTS = {
    costs.name: costs
    for costs in (
        LowPowerCosts("comet", 600.0, 0.1, 0.01),
        LowPowerCosts("3qutm", 24.0, 0.299, 0.01),
    )
}


@dataclass(frozen=True)
class Memory:
    """DRAM. Banks are numbered along x, then y, then layer by layer from the board."""

    blocks: tuple[str, ...] = ()  # [bank]; empty where the memory has no thermal model
    grid: tuple[int, int, int] = (0, 0, 0)
    channels: int = 4
    controllers: int = 4
    controller_gb_per_s: float = 7.6
    latency_ns: float = 15.0
    access_nj: float = 20.55
    refresh_w: float = 3.55e-3 / 7.8  # per bank: one row of 3.55 nJ every 7.8 µs
    leakage: LeakageCurve | None = BANK_LEAKAGE
    low_power: LowPowerCosts = LOW_POWER_COSTS["comet"]

    @property
    def banks(self) -> int:
        return len(self.blocks)


@dataclass(frozen=True)
class Uncore:
    """The network and last-level cache, which draw V²·(idle_w + access_nj·rate) + static_w."""

    clock: Clock = Clock((3.6,), (1.2,), start_ghz=3.6)
    blocks: tuple[str, ...] = ()  # they share the power by area; empty if it is not modelled
    idle_w: float = 0.0
    access_nj: float = 0.0
    static_w: tuple[float, ...] = ()  # [level]
    cache_kib: float = 64.0  # of the last level: shared if `cache_ways` is set, else per core
    cache_ways: int = 0  # ways of a shared cache that a manager can divide among the cores


@dataclass(frozen=True)
class FixedBlock:
    """A block that draws constant power plus leakage, such as a memory's logic die."""

    name: str
    power_w: float
    leakage: LeakageCurve | None = None


@dataclass(frozen=True)
class Platform:
    """A chip. Its stacks exchange no heat; blocks that no part claims draw nothing."""

    name: str
    stacks: tuple[Stack, ...]
    cores: Cores
    memory: Memory = Memory()
    uncore: Uncore = Uncore()
    fixed: tuple[FixedBlock, ...] = ()

    def __post_init__(self) -> None:
        known = {block.name.lower() for stack in self.stacks for block in stack.sources}
        if missing := [name for name in self.blocks if name.lower() not in known]:
            raise InputError(
                f"the floorplans of platform '{self.name}' have no dissipating block {missing[0]}"
            )

    @cached_property
    def blocks(self) -> tuple[str, ...]:
        """Every block that draws power, in the order of all per-block arrays."""
        core_blocks = (name for parts in self.cores.blocks for name in parts)
        fixed_blocks = (block.name for block in self.fixed)
        return (*core_blocks, *self.memory.blocks, *self.uncore.blocks, *fixed_blocks)

    @cached_property
    def source_indices(self) -> Ints:
        """Where each of `blocks` stands among the stacks' sources."""
        names = [block.name.lower() for stack in self.stacks for block in stack.sources]
        position = {name: index for index, name in enumerate(names)}
        return np.array([position[name.lower()] for name in self.blocks])

    @cached_property
    def areas_m2(self) -> Floats:
        sources = [block for stack in self.stacks for block in stack.sources]
        return np.array([block.area_m2 for block in sources])[self.source_indices]

    @property
    def core_span(self) -> slice:
        return slice(0, self.cores.count * self.cores.parts)

    @property
    def bank_span(self) -> slice:
        return slice(self.core_span.stop, self.core_span.stop + self.memory.banks)

    @property
    def uncore_span(self) -> slice:
        return slice(self.bank_span.stop, self.bank_span.stop + len(self.uncore.blocks))

    def with_low_power(self, costs: LowPowerCosts) -> "Platform":
        return replace(self, memory=replace(self.memory, low_power=costs))
