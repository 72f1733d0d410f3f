"""One decision: the prices at which the best setting also keeps the limit.

Each block's power carries a standing price for the heat that it leaves to later epochs. If the
best setting at that price would pass the limit, a surcharge on whatever heats the blocks concerned
grows until it does not. The standing price is the recent mean of the surcharges, carried to every
block by the thermal resistances. At the optimum, that is what the constraints' multipliers obey.
"""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Records
from cosim.epoch.power import PowerModel
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.horizon.demand import Counters, Demand, Limits
from cosim.managers.horizon.outlook import HELD, NEXT, Foresight, add_product, fill
from cosim.managers.horizon.search import Search, choose, choose_coolest, is_coolest

_MAX_TRIALS, _GROWTH = 20, 2.0  # of the search for a surcharge
_LEAST_PRICE = 0.01  # where that search, and the standing price, begin
_PRICE_MEMORY_S = 20e-3
_MOST_RISE = 0.1  # of the standing price in an epoch: an emergency says little about the future
_ENERGY_MEMORY_S = 0.1
_FAIRNESS = 24

_RUN = np.dtype([("step", "f8"), ("mean_w", "f8"), ("energy_price", "f8")])


class Market(NamedTuple):
    """Each run's prices, in speed per watt, with what links them and scratch space."""

    epoch_s: float
    saves_energy: bool
    response_k_w: Floats  # (horizons, heating block, heated block)
    exposure_k_w: Floats  # the same, transposed
    later_k_w: Floats  # (heated block, heating block): summed over the epochs after the next
    runs: Records
    standing: Floats  # (runs, blocks)
    surcharge: Floats  # (runs, blocks): per kelvin of each, in the last plan
    prices: Floats  # (horizons, blocks)
    excess_k: Floats  # (horizons, blocks)

    @classmethod
    def allocate(cls, setup: Setup, sight: Foresight, saves_energy: bool) -> "Market":
        runs, blocks = setup.runs, len(setup.platform.blocks)
        later_k_w = np.maximum(sight.steady_k_w - sight.response_k_w[NEXT], 0)
        return cls(
            float(setup.epoch_s),
            saves_energy,
            sight.response_k_w,
            np.ascontiguousarray(np.maximum(sight.response_k_w, 0).transpose(0, 2, 1)),
            np.ascontiguousarray(later_k_w.T),
            np.zeros(runs, _RUN),
            *(np.zeros((rows, blocks), np.float32) for rows in (runs, runs, 2, 2)),
        )


@tight_kernel
def plan(
    market: Market,
    search: Search,
    limits: Limits,
    power: PowerModel,
    demand: Demand,
    headroom_k: Floats,
) -> None:
    """Leave each run's best safe setting in `search`, or the coolest if none is safe."""
    prices, excess_k = market.prices, market.excess_k
    for run, own in enumerate(market.runs):
        surcharge, step = market.surcharge[run], max(own.step, _LEAST_PRICE)
        for block in range(len(surcharge)):
            surcharge[block] = prices[NEXT, block] = 0.0
            prices[HELD, block] = market.standing[run, block] + own.energy_price
        for trial in range(_MAX_TRIALS):
            choose(search, limits, power, demand, run, prices)
            total_k = _excess(market, search.power_w, headroom_k[run])
            if total_k == 0 and trial > 0:
                own.step = step / _GROWTH**2
            if total_k == 0 or is_coolest(search, limits, run):
                break
            for horizon in (NEXT, HELD):
                for block in range(len(surcharge)):
                    excess_k[horizon, block] *= step / total_k
                    surcharge[block] += excess_k[horizon, block]
                add_product(prices[horizon], excess_k[horizon], market.exposure_k_w[horizon])
            step *= _GROWTH
        else:
            choose_coolest(search, limits, run)


@tight_kernel
def _excess(market: Market, power_w: Floats, headroom_k: Floats) -> float:
    """Note by how much this power would take each block past the limit, and return the sum.

    The later horizon is looked at only once the first is safe.
    """
    total_k = np.float32(0)
    for horizon in (NEXT, HELD):
        excess_k = market.excess_k[horizon]
        fill(excess_k, 0.0)
        if total_k > 0:
            continue
        add_product(excess_k, power_w[horizon], market.response_k_w[horizon])
        for block in range(len(excess_k)):
            excess_k[block] = max(excess_k[block] - headroom_k[horizon, block], np.float32(0))
            total_k += excess_k[block]
    return float(total_k)


@tight_kernel
def update_prices(market: Market, threads: Records, seen: Counters) -> None:
    """Fold the last plan's surcharges into the standing price."""
    memory, asked = min(market.epoch_s / _PRICE_MEMORY_S, 0.5), market.excess_k[NEXT]
    for run, own in enumerate(market.runs):
        standing = market.standing[run]
        if seen.epoch[run, 0] == 0:
            fill(standing, 0.0)
            own.step = own.mean_w = own.energy_price = 0.0
            continue
        fill(asked, 0.0)
        add_product(asked, market.surcharge[run], market.later_k_w)
        standing_sum, asked_sum = _LEAST_PRICE * len(standing), 1e-30
        for block in range(len(standing)):
            standing_sum += standing[block]
            asked_sum += asked[block]
        weight = min(memory, _MOST_RISE * standing_sum / asked_sum)
        for block in range(len(standing)):
            standing[block] = (1 - memory) * standing[block] + weight * asked[block]
        if market.saves_energy:
            _price_energy(own, threads[run], seen.power_w[run], market.epoch_s / _ENERGY_MEMORY_S)


@tight_kernel
def _price_energy(own: Records, threads: Records, power_w: Floats, weight: float) -> None:
    """Energy × delay goes as power / speed², so a watt is worth speed / (2 · power).

    The delay is that of the last task to finish, so the tasks slowed most count most.
    """
    weight, slowest, total_w = min(weight, 1.0), 1.0, 0.0
    for thread in threads:
        if thread.speed > 0:
            thread.mean_share += weight * (thread.speed / thread.free_speed - thread.mean_share)
            slowest = min(slowest, thread.mean_share)
    worth_sum = 0.0
    for core, thread in enumerate(threads):
        urgency = (slowest / max(thread.mean_share, slowest)) ** _FAIRNESS
        thread.worth = urgency / thread.free_speed
        worth_sum += urgency * thread.mean_share * (thread.leader == core and thread.task >= 0)
    for block_w in power_w:
        total_w += block_w
    own.mean_w += (weight if own.mean_w else 1.0) * (total_w - own.mean_w)
    own.energy_price = max(worth_sum, slowest) / (2 * own.mean_w)
