"""The settings that a plan chooses among, and the one in hand."""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.horizon.demand import Limits
from cosim.managers.horizon.vectors import fill

EXPECTED, LONE_BURST = 2, 3  # rows of power, beside one for each horizon

_SLEEPING_SHARES = np.array([0, 1, 2, 4, 8, 16, 24, 32, 48, 64, 80, 96, 104, 112, 120, 128]) / 128


class Search(NamedTuple):
    """The options, each run's choice, and scratch space."""

    sleeping_counts: Ints
    level_for_share: Ints  # (33, levels): the lowest level with a share n/32 of another's frequency
    stride: int  # the most levels that share a voltage
    switch_cost: float  # of a change of frequency, as a share of an epoch
    frequency_ghz: Floats  # (runs, cores)
    asleep: Bools  # (runs, banks)
    order: Ints  # (runs, banks): in which they go to sleep
    power_w: Floats  # (4, blocks): at worst; over the later horizon; expected; of one bank more
    level: Ints  # (cores,)
    cap: Ints  # (cores,): the highest level that each may take
    pace: Ints  # (2, cores): the best level of each task for the set in hand, and for the best set
    floor: Ints  # (cores,): the level that standing by is worth
    top_pace: Ints  # (cores,): the lowest cap among a task's critical threads
    fixed: Floats  # (cores, levels): the price of a task that does not depend on its speed
    per_speed: Floats  # (cores, levels)
    own: Floats  # (2, levels): those two for one core
    traffic: Floats  # (cores,): a task's accesses at full speed
    saving: Floats  # (2, banks): by sleeping, and that per share of the accesses

    @classmethod
    def allocate(cls, setup: Setup) -> "Search":
        runs, platform, clock = setup.runs, setup.platform, setup.platform.cores.clock
        cores, banks, levels = platform.cores.count, platform.memory.banks, len(clock.levels_ghz)
        sleepers = 0 if "low_power" in setup.missing_knobs else banks
        wanted_ghz = np.outer(np.linspace(0, 1, 33), clock.levels_ghz)
        return cls(
            np.unique(np.ceil(_SLEEPING_SHARES * sleepers).astype(np.int64)),
            np.searchsorted(clock.levels_ghz, wanted_ghz),
            int(np.unique(clock.levels_v, return_counts=True)[1].max()),
            clock.switch_s / setup.epoch_s,
            np.zeros((runs, cores)),
            np.zeros((runs, banks), np.bool_),
            np.tile(np.arange(banks), (runs, 1)),
            np.zeros((4, len(platform.blocks)), np.float32),
            np.zeros(cores, np.int64),
            np.zeros(cores, np.int64),
            np.zeros((2, cores), np.int64),
            np.zeros(cores, np.int64),
            top_pace=np.zeros(cores, np.int64),
            fixed=np.zeros((cores, levels)),
            per_speed=np.zeros((cores, levels)),
            own=np.zeros((2, levels)),
            traffic=np.zeros(cores),
            saving=np.zeros((2, banks)),
        )


@tight_kernel
def level_at(search: Search, own: Records, core: int, pace: int) -> int:
    """The level of a thread when the critical threads of its task are at `pace`."""
    keeping_up = search.level_for_share[int(own.need * (len(search.level_for_share) - 1)), pace]
    floor = search.floor[core] if own.task < 0 else min(search.floor[core], pace)
    return int(min(max(keeping_up, floor), search.cap[core]))


@tight_kernel
def choose_coolest(search: Search, limits: Limits, run: int) -> None:
    fill(search.frequency_ghz[run], limits.levels_ghz[0])
    for bank in range(search.asleep.shape[1]):
        search.asleep[run, bank] = len(search.sleeping_counts) > 1


@tight_kernel
def is_coolest(search: Search, limits: Limits, run: int) -> bool:
    for ghz in search.frequency_ghz[run]:
        if ghz > limits.levels_ghz[0]:
            return False
    sleeping = 0
    for asleep in search.asleep[run]:
        sleeping += asleep
    return bool(sleeping == search.sleeping_counts[len(search.sleeping_counts) - 1])
