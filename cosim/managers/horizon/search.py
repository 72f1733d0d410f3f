"""The best setting when each block's power has a price.

Prices are in speed per watt. Given which banks sleep, each task's best frequency is a search of
its own, so the joint choice costs (sets of banks) × (tasks) × (levels). Banks go to sleep in order
of the price they save per access they slow. The best set is often none or all: a short sleep of
every bank costs less than a long sleep of a few.
"""

import numpy as np

from cosim.arrays import Floats, Records
from cosim.epoch.power import PowerModel
from cosim.jit import tight_kernel
from cosim.managers.horizon.bursts import Bursts
from cosim.managers.horizon.demand import Demand, Limits, speed
from cosim.managers.horizon.forecast import predict_power
from cosim.managers.horizon.outlook import HELD
from cosim.managers.horizon.setting import Search
from cosim.managers.horizon.tariffs import order_banks, price_tasks
from cosim.workload.dram import settled_queue_s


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
    price_tasks(search, limits, power, demand, bursts.worst_nj[run], run, prices)
    order_banks(search, limits, power, demand, bursts.worst_accesses[run], run, prices)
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
    return predict_power(search, limits, power, demand, bursts, run, best_slowness)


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
