"""The power that the setting in hand would draw, as expected and at worst."""

from cosim.epoch.power import PowerModel
from cosim.jit import tight_kernel
from cosim.managers.horizon.bursts import Bursts
from cosim.managers.horizon.demand import Demand, Limits, bank_w, core_w, speed
from cosim.managers.horizon.outlook import HELD, HELD_S, NEXT
from cosim.managers.horizon.setting import EXPECTED, LONE_BURST, Search, level_at

_LASTING = 1.4  # a bank that already sleeps has nothing left against a burst that goes on
_NEIGHBOURS = 1.3  # a burst on one bank tends to reach those beside it too


@tight_kernel
def predict_power(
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
        level = search.level[core] = level_at(search, own, core, pace)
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
