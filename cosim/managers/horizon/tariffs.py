"""From prices per block to what each task would pay at each level, and each bank would save."""

import numpy as np

from cosim.arrays import Floats, Records
from cosim.epoch.power import PowerModel
from cosim.jit import tight_kernel
from cosim.managers.horizon.demand import Demand, Limits
from cosim.managers.horizon.outlook import HELD, NEXT
from cosim.managers.horizon.setting import Search, level_at
from cosim.managers.horizon.vectors import fill

_LATE_EPOCHS = 0.7  # what a core loses if it is wanted while at the lowest levels
_WAKING_CHANCE = 2e-3  # in an epoch, however long a core has been idle


@tight_kernel
def price_tasks(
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
            level = level_at(search, own, core, pace)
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
def order_banks(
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
