"""Check a manager's decision and put it into effect."""

import math
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.epoch.state import (
    BAD_COST,
    BAD_FREQUENCY,
    BAD_MOVE,
    BAD_RANK,
    BAD_UNCORE,
    BAD_WAYS,
    State,
)
from cosim.jit import tight_kernel
from cosim.platform import LEVEL_SLACK_GHZ, Platform
from cosim.workload.scheduling import Queue


class Requests(NamedTuple):
    """The settings asked for, by the names of `Decision`. NaN never passes a check."""

    frequency_ghz: Floats  # (runs, cores)
    uncore_ghz: Floats  # (runs, 1)
    cache_ways: Floats  # (runs, cores)
    core_rank: Floats  # (runs, cores)
    move_to: Floats  # (runs, cores); each core's own number once the move is made
    spared_us: Floats  # (runs, 1); 0 once the decision is paid for

    @classmethod
    def allocate(cls, state: State) -> "Requests":
        runs, cores = state.cores.shape
        widths = (1 if name in ("uncore_ghz", "spared_us") else cores for name in cls._fields)
        return cls(*(np.zeros((runs, width)) for width in widths))

    def reset(self, state: State, runs: Ints) -> None:
        """Ask for what the chosen runs have now."""
        self.frequency_ghz[runs] = state.cores["frequency_ghz"][runs]
        self.core_rank[runs] = state.cores["rank"][runs]
        self.uncore_ghz[runs, 0] = state.runs["uncore_ghz"][runs]
        self.cache_ways[runs] = state.cores["cache_ways"][runs]
        self.move_to[runs] = np.arange(state.cores.shape[1])
        self.spared_us[runs] = 0.0


class Actuators(NamedTuple):
    """The range of each knob, and the time that turning it costs."""

    core_levels_ghz: Floats
    uncore_levels_ghz: Floats
    core_switch_s: float
    uncore_switch_s: float
    migration_s: float
    decision_s: float
    cache_ways: int

    @classmethod
    def of(cls, platform: Platform, decision_s: float) -> "Actuators":
        core_clock, uncore_clock = platform.cores.clock, platform.uncore.clock
        return cls(
            np.array(core_clock.levels_ghz, float),
            np.array(uncore_clock.levels_ghz, float),
            float(core_clock.switch_s),
            float(uncore_clock.switch_s),
            float(platform.cores.migration_s),
            float(decision_s),
            int(platform.uncore.cache_ways),
        )


@tight_kernel
def actuate(chip: Actuators, requests: Requests, state: State, queue: Queue) -> None:
    """Apply `requests`, or stop a run with the fault in them. Settings at time 0 cost nothing."""
    for index in range(len(state.runs)):
        run, cores = state.runs[index], state.cores[index]
        if run.done:
            continue
        run.fault = _find_fault(chip, requests, cores, index)
        if run.fault:
            run.done = True
            continue
        for number in range(len(cores)):
            cores[number].rank = requests.core_rank[index, number]
            run.ranked |= cores[number].rank != 0
        if run.epochs == 0 and run.ranked:
            _unplace(run, cores)
        _migrate(chip, requests.move_to[index], run, cores, queue.places[index])

        # The uncore and the shared cache stall every core while they are reconfigured.
        shared_change = requests.uncore_ghz[index, 0] != run.uncore_ghz
        if shared_change:
            run.uncore_ghz = requests.uncore_ghz[index, 0]
            run.uncore_level = level_of(chip.uncore_levels_ghz, run.uncore_ghz)
        for number in range(len(cores)):
            shared_change |= requests.cache_ways[index, number] != cores[number].cache_ways
        for number in range(len(cores)):
            core, lost_s = cores[number], chip.uncore_switch_s * shared_change
            core.cache_ways = int(requests.cache_ways[index, number])
            if requests.frequency_ghz[index, number] != core.frequency_ghz:
                core.frequency_ghz = requests.frequency_ghz[index, number]
                core.level = level_of(chip.core_levels_ghz, core.frequency_ghz)
                lost_s = max(lost_s, chip.core_switch_s)
            if run.epochs > 0 and core.active:
                core.stall_s += lost_s
        if cores[0].active:
            cores[0].stall_s += max(chip.decision_s - 1e-6 * requests.spared_us[index, 0], 0.0)
        requests.spared_us[index, 0] = 0.0

        sleeping = 0
        for bank in range(state.low_power.shape[1]):
            sleeping += state.low_power[index, bank]
        run.sleeping_banks = sleeping


@tight_kernel
def level_of(levels_ghz: Floats, frequency_ghz: float) -> int:
    """Index of the highest level at or under a frequency, or of the lowest level."""
    level = len(levels_ghz) - 1
    while level > 0 and levels_ghz[level] > frequency_ghz + LEVEL_SLACK_GHZ:
        level -= 1
    return level


@tight_kernel
def _in_range(levels_ghz: Floats, frequency_ghz: float) -> bool:
    lowest, highest = levels_ghz[0], levels_ghz[len(levels_ghz) - 1]
    return bool(lowest - LEVEL_SLACK_GHZ <= frequency_ghz <= highest + LEVEL_SLACK_GHZ)


@tight_kernel
def _find_fault(chip: Actuators, requests: Requests, cores: Records, index: int) -> int:
    move_to, private_ways = requests.move_to[index], 0.0
    for core in range(len(cores)):
        ways, target = requests.cache_ways[index, core], move_to[core]
        private_ways += ways
        if not _in_range(chip.core_levels_ghz, requests.frequency_ghz[index, core]):
            return BAD_FREQUENCY
        if not (ways >= 0 and ways == np.floor(ways) and private_ways <= chip.cache_ways):
            return BAD_WAYS
        if not requests.core_rank[index, core] > -math.inf:
            return BAD_RANK
        if target != core and cores[core].task >= 0:
            if not (0 <= target < len(cores) and target == np.floor(target)):
                return BAD_MOVE
            for other in range(len(cores)):
                if other != core and cores[other].task >= 0 and move_to[other] == target:
                    return BAD_MOVE
    if not 0 <= requests.spared_us[index, 0] < math.inf:
        return BAD_COST
    return 0 if _in_range(chip.uncore_levels_ghz, requests.uncore_ghz[index, 0]) else BAD_UNCORE


@tight_kernel
def _unplace(run: Records, cores: Records) -> None:
    """Send the first tasks back to the queue, to be placed by the manager's ranks."""
    run.next_task = run.running = 0
    for core in cores:
        core.task, core.thread, core.active = -1, -1, False


@tight_kernel
def _migrate(chip: Actuators, move_to: Floats, run: Records, cores: Records, places: Ints) -> None:
    for start in range(len(cores)):
        # Swap along each chain of moves until the thread at its start belongs there.
        while move_to[start] != start and cores[start].task >= 0:
            target = int(move_to[start])
            source, destination = cores[start], cores[target]
            source.task, destination.task = destination.task, source.task
            source.thread, destination.thread = destination.thread, source.thread
            source.active, destination.active = destination.active, source.active
            source.position, destination.position = destination.position, source.position
            move_to[start], move_to[target] = move_to[target], target
            for arrived in (target, start):
                core = cores[arrived]
                if core.task >= 0 and move_to[arrived] == arrived:
                    places[core.task, core.thread] = arrived
                    if run.epochs > 0 and core.active:
                        core.moved = True
                        core.stall_s += chip.migration_s
                        run.migrations += 1
        move_to[start] = start
