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
from cosim.managers.horizon.bursts import Bursts
from cosim.managers.horizon.demand import Demand, Limits, bank_w, core_w, speed
from cosim.managers.horizon.outlook import HELD, HELD_S, NEXT
from cosim.managers.horizon.vectors import fill
from cosim.workload.dram import settled_queue_s

EXPECTED, LONE_BURST = 2, 3  # rows of power, beside one for each horizon

_SLEEPING_SHARES = np.array([0, 1, 2, 4, 8, 16, 24, 32, 48, 64, 80, 96, 104, 112, 120, 128]) / 128
_LASTING = 1.4  # a bank that already sleeps has nothing left against a burst that goes on
_NEIGHBOURS = 1.3  # a burst on one bank tends to reach those beside it too
_LATE_EPOCHS = 0.7  # what a core loses if it is wanted while at the lowest levels
_WAKING_CHANCE = 2e-3  # in an epoch, however long a core has been idle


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
def choose(
    search: Search,
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    bursts: Bursts,
    run: int,
    prices: Floats,
) -> float:
    """Set `frequency_ghz`, `asleep` and `power_w`, and return the worth of the tasks' speeds.

    `prices[NEXT]` is charged on the worst power of the next epoch, `prices[HELD]` on the expected.
    """
    threads, order, share = demand.threads[run], search.order[run], demand.bank_share[run]
    first_bank, access_w = demand.work_w.shape[1], power.bank_access_j / limits.epoch_s
    _price_tasks(search, limits, power, demand, bursts.worst_nj[run], run, prices)
    _order_banks(search, limits, power, demand, bursts.worst_accesses[run], run, prices)
    access_price = 0.0
    for bank in range(len(order)):
        access_price += prices[HELD, first_bank + bank] * share[bank] * access_w

    best_value, best_count, best_slowness, best_wake_s = -np.inf, 0, 1.0, 0.0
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
            best_value, best_count = saved + tasks_value, count
            best_slowness, best_wake_s = slowness, wake_s
            for core in range(len(threads)):
                search.pace[1, core] = search.pace[0, core]

    for place in range(len(order)):
        search.asleep[run, order[place]] = place < best_count
    for own in threads:
        own.waking = best_wake_s / limits.miss_s / best_slowness
    return _predict_power(search, limits, power, demand, bursts, run, best_slowness)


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
    search: Search,
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    worst_nj: Floats,
    run: int,
    prices: Floats,
) -> None:
    """Tabulate each task's price at each level of its critical threads."""
    threads, levels = demand.threads[run], len(limits.levels_ghz)
    fixed, per_speed, waiting = search.own[0], search.own[1], 0
    for own in threads:
        waiting += own.need < 1
    for core, own in enumerate(threads):
        _price_core(search, limits, power, demand, worst_nj, run, core, prices)
        search.floor[core] = 0 if own.need == 1 else _standby_level(search, limits, own, waiting)
        leader = own.leader
        if leader == core:
            search.traffic[core] = 0.0
            fill(search.per_speed[core], 0.0)
            fill(search.fixed[core], 0.0)
            search.pace[0, core], search.top_pace[core] = own.pace, levels - 1
        if own.need == 1:
            search.top_pace[leader] = min(search.top_pace[leader], search.cap[core])
        search.traffic[leader] += own.accesses
        for pace in range(levels):
            level = _level(search, own, core, pace)
            search.fixed[leader, pace] += fixed[level]
            search.per_speed[leader, pace] += per_speed[level]


@tight_kernel
def _price_core(
    search: Search,
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    worst_nj: Floats,
    run: int,
    core: int,
    prices: Floats,
) -> None:
    fixed, per_speed = search.own[0], search.own[1]
    idle = leak = worst = work = 0.0
    fill(fixed, 0.0)
    for part in range(limits.parts):
        block = core * limits.parts + part
        at_worst, expected = prices[NEXT, block], prices[HELD, block]
        idle += (at_worst + expected) * power.core_idle_w[part]
        leak += (at_worst + expected) * demand.leak_w[run, block]
        worst += at_worst * worst_nj[block]
        work += expected * demand.work_w[run, block]
        for level in range(len(fixed)):
            fixed[level] += (at_worst + expected) * power.core_static_w[level, part]
    for level, point in enumerate(power.core_levels):
        busy = idle + worst * limits.levels_ghz[level]
        fixed[level] += point.volts**2 * busy + point.leakage_factor * leak
        per_speed[level] = point.volts**2 * work


@tight_kernel
def _standby_level(search: Search, limits: Limits, own: Records, waiting: int) -> int:
    """A core that is wanted at a low level loses part of an epoch.

    That is less likely the longer it has been idle, and waiting cores tend to wake together.
    """
    levels_ghz = limits.levels_ghz
    chance = limits.epoch_s / (own.idle_s + 2 * limits.epoch_s) + _WAKING_CHANCE
    per_ghz = _LATE_EPOCHS * chance / waiting / levels_ghz[len(levels_ghz) - 1]
    best, best_value = 0, -np.inf
    for level in range(len(levels_ghz)):
        value = per_ghz * levels_ghz[level] - search.own[0, level] - search.own[1, level]
        if value > best_value:
            best, best_value = level, value
    return best


@tight_kernel
def _level(search: Search, own: Records, core: int, pace: int) -> int:
    """The level of a thread when the critical threads of its task are at `pace`."""
    keeping_up = search.level_for_share[int(own.need * (len(search.level_for_share) - 1)), pace]
    floor = search.floor[core] if own.task < 0 else min(search.floor[core], pace)
    return int(min(max(keeping_up, floor), search.cap[core]))


@tight_kernel
def _order_banks(
    search: Search,
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    worst_accesses: Floats,
    run: int,
    prices: Floats,
) -> None:
    order, saving, first_bank = search.order[run], search.saving, demand.work_w.shape[1]
    cheaper_w = power.bank_access_j / limits.epoch_s * (1 - power.low_power_dynamic)
    for bank in range(len(order)):
        block = first_bank + bank
        leak_w = demand.leak_w[run, block] * (1 - power.low_power_leakage)
        worst_w = leak_w + cheaper_w * worst_accesses[bank]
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

    # Speed is concave in frequency and power convex, so climb from the last best level. Several
    # levels may share a voltage, so a step that loses does not end the climb.
    top = search.top_pace[core]
    best = min(search.pace[0, core], top)
    best_value = value(best)
    for step in (1, -1):
        level = best + step
        while 0 <= level <= top and abs(level - best) <= search.stride:
            next_value = value(level)
            if next_value > best_value:
                best, best_value = level, next_value
            level += step
    best_value -= search.switch_cost * own.worth
    kept_value = value(own.pace)
    if own.pace <= top and kept_value >= best_value:
        best, best_value = own.pace, kept_value
    search.pace[0, core] = best
    return best_value


@tight_kernel
def _predict_power(
    search: Search,
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    bursts: Bursts,
    run: int,
    slowness: float,
) -> float:
    threads, parts, power_w = demand.threads[run], limits.parts, search.power_w
    leak_w, accesses, worth = demand.leak_w[run], 0.0, 0.0
    for core, own in enumerate(threads):
        pace = search.pace[1, own.leader]
        level = search.level[core] = _level(search, own, core, pace)
        ghz = search.frequency_ghz[run, core] = limits.levels_ghz[level]
        expected = speed(limits, own.on_core, limits.levels_ghz[pace], slowness)
        accesses += expected * own.accesses
        own.stalled = expected * (1 - own.on_core) * slowness
        worth += expected * own.worth * (own.leader == core and own.task >= 0)
        for part in range(parts):
            block = core * parts + part
            worst_w = bursts.worst_nj[run, block] * ghz
            work_w = expected * demand.work_w[run, block]
            power_w[NEXT, block] = core_w(power, part, level, leak_w[block], worst_w)
            power_w[HELD, block] = core_w(power, part, level, leak_w[block], work_w)
            power_w[EXPECTED, block] = power_w[HELD, block]

    first_bank, per_s = len(threads) * parts, 1 / limits.epoch_s
    can_sleep, first_share = len(search.sleeping_counts) > 1, min(limits.epoch_s / HELD_S, 1.0)
    for bank, asleep in enumerate(search.asleep[run]):
        block, expected_per_s = first_bank + bank, accesses * demand.bank_share[run, bank] * per_s
        lone_per_s = bursts.worst_accesses[run, bank] * per_s
        worst_per_s = min(lone_per_s, bursts.worst_spread[run, 0] * per_s)
        # Banks that are awake may all burst at once; of those asleep, only one in a column.
        burst_per_s = _LASTING * worst_per_s if asleep else lone_per_s
        power_w[NEXT, block] = bank_w(power, block, asleep, leak_w[block], burst_per_s)
        lone_w = (
            _LASTING * (lone_per_s - worst_per_s) * power.bank_access_j * power.low_power_dynamic
        )
        power_w[LONE_BURST, block] = _NEIGHBOURS * lone_w * asleep
        # The first epoch is as planned. In the others all banks sleep, and one may see a burst.
        later_per_s = expected_per_s + min(2 * first_share, 1.0) * (worst_per_s - expected_per_s)
        later_w = bank_w(power, block, can_sleep, leak_w[block], later_per_s)
        power_w[HELD, block] = later_w + first_share * (power_w[NEXT, block] - later_w)
        power_w[EXPECTED, block] = bank_w(power, block, asleep, leak_w[block], expected_per_s)
    for block in range(first_bank + search.asleep.shape[1], power_w.shape[1]):
        for row in (NEXT, HELD, EXPECTED):
            power_w[row, block] = demand.other_w[run, block]
    return worth
