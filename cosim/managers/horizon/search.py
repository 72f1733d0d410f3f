"""The best setting when each block's power has a price, and the power that it would draw.

Prices are in speed per watt. Given which banks sleep, each task's best frequency is a search of
its own, so the joint choice costs (sets of banks) × (tasks) × (levels). Banks go to sleep in order
of the price they save per access they slow. The best set is often none or all: a short sleep of
every bank costs less than a long sleep of a few.
"""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.epoch.power import PowerModel
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.horizon.demand import Demand, Limits, resting_w, speed
from cosim.managers.horizon.outlook import HELD, NEXT, fill
from cosim.workload.dram import settled_queue_s

_SLEEPING_SHARES = np.array([0, 1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 128]) / 128
_STANDBY_WORTH = 0.02  # of an idle core's readiness, relative to a task's speed


class Search(NamedTuple):
    """The options, each run's choice, and scratch space."""

    sleeping_counts: Ints
    level_for_share: Ints  # (33, levels): the lowest level with a share n/32 of another's frequency
    switch_cost: float  # of a change of frequency, as a share of an epoch
    frequency_ghz: Floats  # (runs, cores)
    asleep: Bools  # (runs, banks)
    order: Ints  # (runs, banks): in which they go to sleep
    power_w: Floats  # (horizons, blocks): at worst in the next epoch; expected with banks asleep
    pace: Ints  # (2, cores): the best level of each task for the set in hand, and for the best set
    floor: Ints  # (cores,): the level that standing by is worth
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
            clock.switch_s / setup.epoch_s,
            np.zeros((runs, cores)),
            np.zeros((runs, banks), np.bool_),
            np.tile(np.arange(banks), (runs, 1)),
            np.zeros((2, len(platform.blocks)), np.float32),
            np.zeros((2, cores), np.int64),
            np.zeros(cores, np.int64),
            fixed=np.zeros((cores, levels)),
            per_speed=np.zeros((cores, levels)),
            own=np.zeros((2, levels)),
            traffic=np.zeros(cores),
            saving=np.zeros((2, banks)),
        )


@tight_kernel
def choose(
    search: Search, limits: Limits, power: PowerModel, demand: Demand, run: int, prices: Floats
) -> None:
    """Set `frequency_ghz`, `asleep` and `power_w`.

    `prices[NEXT]` is charged on the worst power of the next epoch, `prices[HELD]` on the expected.
    """
    threads, order, share = demand.threads[run], search.order[run], demand.bank_share[run]
    first_bank, access_w = demand.work_w.shape[1], power.bank_access_j / limits.epoch_s
    _price_tasks(search, limits, power, demand, run, prices)
    _order_banks(search, limits, power, demand, run, prices)
    access_price = 0.0
    for bank in range(len(order)):
        access_price += prices[HELD, first_bank + bank] * share[bank] * access_w

    best_value, best_count, best_slowness = -np.inf, 0, 1.0
    count, saved, wake_s, queue_s, tasks_value = 0, 0.0, 0.0, 0.0, np.inf
    for goal in search.sleeping_counts:
        for bank in order[count:goal]:
            saved += search.saving[0, bank]
            wake_s += share[bank] * limits.wake_s
            cheaper_w = share[bank] * access_w * (1 - power.low_power_dynamic)
            access_price -= prices[HELD, first_bank + bank] * cheaper_w
        count = goal
        if saved + tasks_value <= best_value:
            continue  # it would not win even if the tasks were no slower than with the last set
        queue_s = _queue_s(search, limits, threads, wake_s, queue_s)
        tasks_value, slowness = 0.0, 1 + (wake_s + queue_s) / limits.miss_s
        for core, own in enumerate(threads):
            if own.leader == core and own.task >= 0:
                worth = own.worth - access_price * search.traffic[core]
                tasks_value += _best_pace(search, limits, core, own, worth, slowness)
        if saved + tasks_value > best_value:
            best_value, best_count, best_slowness = saved + tasks_value, count, slowness
            for core in range(len(threads)):
                search.pace[1, core] = search.pace[0, core]

    for place in range(len(order)):
        search.asleep[run, order[place]] = place < best_count
    _predict_power(search, limits, power, demand, run, best_slowness)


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


@tight_kernel
def _price_tasks(
    search: Search, limits: Limits, power: PowerModel, demand: Demand, run: int, prices: Floats
) -> None:
    """Tabulate each task's price at each level of its critical threads."""
    threads, parts, levels_ghz = demand.threads[run], len(limits.design_nj), limits.levels_ghz
    fixed, per_speed = search.own[0], search.own[1]
    standby_per_ghz = _STANDBY_WORTH / levels_ghz[len(levels_ghz) - 1]
    for core in range(len(threads)):
        fill(fixed, 0.0)
        fill(per_speed, 0.0)
        for part in range(parts):
            block = core * parts + part
            at_worst, expected = prices[NEXT, block], prices[HELD, block]
            for level in range(len(levels_ghz)):
                squared = power.core_levels[level].volts ** 2
                rest_w = resting_w(power, part, level, demand.leak_w[run, block])
                worst_w = squared * demand.worst_nj[run, block] * levels_ghz[level]
                fixed[level] += (at_worst + expected) * rest_w + at_worst * worst_w
                per_speed[level] += expected * squared * demand.work_w[run, block]
        floor = 0
        for level in range(len(levels_ghz)):
            gain = standby_per_ghz * (levels_ghz[level] - levels_ghz[floor])
            floor = (
                level
                if gain > fixed[level] - fixed[floor] + per_speed[level] - per_speed[floor]
                else floor
            )
        search.floor[core] = floor

        leader = threads[core].leader
        if leader == core:
            search.traffic[core] = 0.0
            fill(search.per_speed[core], 0.0)
            fill(search.fixed[core], 0.0)
            search.pace[0, core] = threads[core].pace
        search.traffic[leader] += threads[core].accesses
        for pace in range(len(levels_ghz)):
            level = _level(search, threads[core].need, core, pace)
            search.fixed[leader, pace] += fixed[level]
            search.per_speed[leader, pace] += per_speed[level]


@tight_kernel
def _level(search: Search, need: float, core: int, pace: int) -> int:
    """The level of a thread when the critical threads of its task are at `pace`."""
    keeping_up = search.level_for_share[int(need * (len(search.level_for_share) - 1)), pace]
    return int(max(keeping_up, search.floor[core]))


@tight_kernel
def _order_banks(
    search: Search, limits: Limits, power: PowerModel, demand: Demand, run: int, prices: Floats
) -> None:
    order, saving, first_bank = search.order[run], search.saving, demand.work_w.shape[1]
    cheaper_w = power.bank_access_j / limits.epoch_s * (1 - power.low_power_dynamic)
    for bank in range(len(order)):
        block = first_bank + bank
        leak_w = demand.leak_w[run, block] * (1 - power.low_power_leakage)
        worst_w = leak_w + cheaper_w * demand.worst_accesses[run, bank]
        saving[0, bank] = prices[HELD, block] * leak_w + prices[NEXT, block] * worst_w
        saving[1, bank] = saving[0, bank] / demand.bank_share[run, bank]
    # The last order is nearly right, which makes insertion the quickest sort.
    for place in range(1, len(order)):
        bank = order[place]
        while place > 0 and saving[1, order[place - 1]] < saving[1, bank]:
            order[place] = order[place - 1]
            place -= 1
        order[place] = bank


@tight_kernel
def _queue_s(
    search: Search, limits: Limits, threads: Records, wake_s: float, queue_s: float
) -> float:
    """The wait at the controllers at the last frequencies, from a guess."""
    for _ in range(2):
        load, relief_per_s, slowness = 1e-9, 0.0, 1 + (wake_s + queue_s) / limits.miss_s
        for core, own in enumerate(threads):
            if own.leader == core and own.task >= 0:
                pace = speed(limits, own.on_core, limits.levels_ghz[own.pace], slowness)
                own_load = pace * search.traffic[core] / limits.bandwidth
                load += own_load
                relief_per_s += own_load * pace * (1 - own.on_core) / limits.miss_s
        queue_s = settled_queue_s(limits.service_s, queue_s, load, relief_per_s / load + 1.0)
    return queue_s


@tight_kernel
def _best_pace(
    search: Search, limits: Limits, core: int, own: Records, worth: float, slowness: float
) -> float:
    """Note the best level of the task that `core` leads, and return its worth less its price."""

    def value(level: int) -> float:
        pace = speed(limits, own.on_core, limits.levels_ghz[level], slowness)
        return float(pace * (worth - search.per_speed[core, level]) - search.fixed[core, level])

    # Speed is concave in frequency and power convex, so climb from the last best level.
    best = search.pace[0, core]
    best_value = value(best)
    for step in (1, -1):
        while 0 <= best + step < len(limits.levels_ghz):
            next_value = value(best + step)
            if next_value <= best_value:
                break
            best, best_value = best + step, next_value
    best_value -= search.switch_cost * own.worth
    if value(own.pace) >= best_value:
        best, best_value = own.pace, value(own.pace)
    search.pace[0, core] = best
    return best_value


@tight_kernel
def _predict_power(
    search: Search, limits: Limits, power: PowerModel, demand: Demand, run: int, slowness: float
) -> None:
    threads, parts, power_w = demand.threads[run], len(limits.design_nj), search.power_w
    accesses = 0.0
    for core in range(len(threads)):
        own = threads[core]
        pace = search.pace[1, own.leader]
        level = _level(search, own.need, core, pace)
        search.frequency_ghz[run, core] = limits.levels_ghz[level]
        expected = speed(limits, own.on_core, limits.levels_ghz[pace], slowness)
        accesses += expected * own.accesses
        squared = power.core_levels[level].volts ** 2
        for part in range(parts):
            block = core * parts + part
            rest_w = resting_w(power, part, level, demand.leak_w[run, block])
            worst_w = demand.worst_nj[run, block] * limits.levels_ghz[level]
            power_w[NEXT, block] = rest_w + squared * worst_w
            power_w[HELD, block] = rest_w + squared * expected * demand.work_w[run, block]

    first_bank, access_w = len(threads) * parts, power.bank_access_j / limits.epoch_s
    can_sleep = len(search.sleeping_counts) > 1
    for bank in range(search.asleep.shape[1]):
        block = first_bank + bank
        for horizon, asleep, count in (
            (NEXT, search.asleep[run, bank], demand.worst_accesses[run, bank]),
            (HELD, can_sleep, accesses * demand.bank_share[run, bank]),
        ):
            dynamic_w = count * access_w * (power.low_power_dynamic if asleep else 1.0)
            leak_w = demand.leak_w[run, block] * (power.low_power_leakage if asleep else 1.0)
            power_w[horizon, block] = dynamic_w + leak_w + power.blocks[block].fixed_w
    for block in range(first_bank + search.asleep.shape[1], power_w.shape[1]):
        power_w[NEXT, block] = power_w[HELD, block] = demand.other_w[run, block]
