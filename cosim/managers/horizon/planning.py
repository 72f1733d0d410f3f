"""One plan: the best setting at the standing prices that also keeps the limit.

A core that would pass the limit by its own heat is capped at the level that does not. For any other
excess, a surcharge on whatever heats the blocks concerned grows until there is none.
"""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.epoch.power import PowerModel
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.horizon.bursts import Bursts, fading
from cosim.managers.horizon.demand import Demand, Limits, core_w
from cosim.managers.horizon.outlook import HELD, NEXT, Foresight
from cosim.managers.horizon.prices import LEAST_PRICE, Market
from cosim.managers.horizon.search import choose
from cosim.managers.horizon.setting import EXPECTED, LONE_BURST, Search, choose_coolest, is_coolest
from cosim.managers.horizon.vectors import add_product, dot, fill

_SAFE = -1
_MAX_TRIALS, _GROWTH = 24, 2.0  # of the search for a surcharge

_RUN = np.dtype(
    [
        ("step", "f8"),  # where the search for a surcharge begins
        ("regret", "f8"),  # what surcharges and outdated caps cost, at the standing prices
    ]
)


class Plans(NamedTuple):
    """Each run's last plan, what links prices to temperatures, and scratch space."""

    response_k_w: Floats  # (horizons, heating block, heated block)
    exposure_k_w: Floats  # the same, transposed
    runs: Records
    headroom_k: Floats  # (runs, horizons, blocks): how much power may add
    spare_k: Floats  # what the plan leaves of that
    expected_w: Floats  # (runs, blocks)
    prices: Floats  # (horizons, blocks)
    capped_k: Floats  # (blocks,): the excess that caps took away
    scratch: Floats  # (blocks,)

    @classmethod
    def allocate(cls, setup: Setup, sight: Foresight) -> "Plans":
        runs, blocks = setup.runs, len(setup.platform.blocks)
        rows = (runs, 2), (runs, 2), (runs,), (2,), (), ()
        return cls(
            sight.response_k_w,
            np.ascontiguousarray(np.maximum(sight.response_k_w, 0).transpose(0, 2, 1)),
            np.zeros(runs, _RUN),
            *(np.zeros((*shape, blocks), np.float32) for shape in rows),
        )


@tight_kernel
def plan(
    plans: Plans,
    market: Market,
    search: Search,
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    bursts: Bursts,
    epochs: Ints,
    elapsed: Ints,
) -> None:
    """Leave in `search` the best safe setting of each run that plans, or else the coolest."""
    prices = plans.prices
    for run, own in enumerate(plans.runs):
        if not elapsed[run]:
            continue
        surcharge, standing = market.surcharge[run], market.standing[run]
        own.step *= epochs[run, 0] > 0
        step, surcharged = max(own.step, LEAST_PRICE), False
        for block in range(len(surcharge)):
            surcharge[block] = prices[NEXT, block] = plans.capped_k[block] = 0.0
            prices[HELD, block] = standing[block]
        fill(search.cap, len(limits.levels_ghz) - 1)
        wanted = allowed = value = 0.0
        for trial in range(_MAX_TRIALS):
            worth = choose(search, limits, power, demand, bursts, run, prices)
            value = worth - dot(standing, search.power_w[EXPECTED])
            wanted = wanted if trial else value
            allowed = allowed if surcharged else value
            broken = _first_broken(plans, search.power_w, run)
            if broken == _SAFE and surcharged:
                own.step = step / _GROWTH**2
            if broken == _SAFE or is_coolest(search, limits, run):
                break
            if not _cap_cores(plans, search, limits, power, demand, run, broken):
                _raise_surcharge(plans, surcharge, run, broken, step)
                step, surcharged = step * _GROWTH, True
        else:
            choose_coolest(search, limits, run)

        # A cap's multiplier is the value that it costs per kelvin.
        capped = max(wanted - allowed, 0.0)
        per_k2 = capped / (dot(plans.capped_k, plans.capped_k) + 1e-6)
        for block in range(len(surcharge)):
            surcharge[block] += per_k2 * plans.capped_k[block]
            plans.expected_w[run, block] = search.power_w[EXPECTED, block]
        own.regret = max(allowed - value, 0.0) + capped * fading(limits, demand.threads[run])


@tight_kernel
def _first_broken(plans: Plans, power_w: Floats, run: int) -> int:
    """The first horizon at which this power passes the limit, or `_SAFE`."""
    burst_k = plans.scratch  # the most that a burst on any one bank adds
    fill(burst_k, 0.0)
    for source, burst_w in enumerate(power_w[LONE_BURST]):
        rise_k_w = plans.response_k_w[NEXT, source]
        for block in range(len(burst_k) if burst_w > 0 else 0):
            burst_k[block] = max(burst_k[block], burst_w * rise_k_w[block])
    for horizon in (NEXT, HELD):
        spare_k, headroom_k = plans.spare_k[run, horizon], plans.headroom_k[run, horizon]
        fill(spare_k, 0.0)
        add_product(spare_k, power_w[horizon], plans.response_k_w[horizon])
        too_hot = 0
        for block in range(len(spare_k)):
            spare_k[block] = headroom_k[block] - spare_k[block] - burst_k[block]
            too_hot += spare_k[block] < 0
        if too_hot:
            return horizon
    return _SAFE


@tight_kernel
def _raise_surcharge(plans: Plans, surcharge: Floats, run: int, horizon: int, step: float) -> None:
    """Share `step` among the blocks that are too hot, and price what heats them."""
    rise, spare_k, total_k = plans.scratch, plans.spare_k[run, horizon], 0.0
    for block in range(len(rise)):
        rise[block] = max(-spare_k[block], 0)
        total_k += rise[block]
    for block in range(len(rise)):
        rise[block] *= step / total_k
        surcharge[block] += rise[block]
    add_product(plans.prices[horizon], rise, plans.exposure_k_w[horizon])


@tight_kernel
def _cap_cores(
    plans: Plans,
    search: Search,
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    run: int,
    horizon: int,
) -> bool:
    """Lower the caps of the cores that are too hot, and say whether any fell."""
    parts, spare_k, change_w = limits.parts, plans.spare_k[run, horizon], plans.scratch

    def keeps_limit(core: int, level: int) -> bool:
        first, planned = core * parts, search.level[core]
        volts = power.core_levels[level].volts / power.core_levels[planned].volts
        scale = volts**2 * limits.levels_ghz[level] / limits.levels_ghz[planned]
        for part in range(parts):
            leak_w = demand.leak_w[run, first + part]
            planned_w = search.power_w[horizon, first + part]
            work_w = planned_w - core_w(power, part, planned, leak_w, 0.0)
            change_w[part] = core_w(power, part, level, leak_w, 0.0) + scale * work_w - planned_w
        for block in range(first, first + parts):
            if dot(change_w[:parts], plans.exposure_k_w[horizon, block, first:]) > spare_k[block]:
                return False
        return True

    lowered = False
    for core, own in enumerate(demand.threads[run]):
        hottest = core * parts
        for block in range(core * parts, (core + 1) * parts):
            hottest = block if spare_k[block] < spare_k[hottest] else hottest
        if spare_k[hottest] >= 0 or search.level[core] == 0:
            continue
        plans.capped_k[hottest] -= spare_k[hottest] * (own.need == 1)
        safe, unsafe = 0, search.level[core]
        while unsafe - safe > 1:
            middle = (safe + unsafe) // 2
            safe, unsafe = (middle, unsafe) if keeps_limit(core, middle) else (safe, middle)
        search.cap[core], lowered = safe, True
    return lowered
