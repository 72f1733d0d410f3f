"""The standing price of each block's power: the cost of the heat that it leaves to later epochs.

At the optimum it is the limit's future multipliers, carried to the block by the thermal
resistances. Past surcharges stand in for those: the recent ones for heat that soon leaves the
stack, and their long mean for heat that stays in the sink.
"""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints, Records
from cosim.jit import tight_kernel
from cosim.managers.api import Setup
from cosim.managers.horizon.signs import Signs
from cosim.managers.horizon.vectors import add_product, fill
from cosim.thermal.epoch_model import EpochModel

LEAST_PRICE = 0.01  # where the search for a surcharge, and the standing price, begin

_SOON_S = 60e-3
_MEMORY_S = 50e-3, 1.0  # of the surcharges, for heat soon and late
_MOST_RISE = 0.2  # of the standing price in an epoch: an emergency says little about the future
_FAR_K = 1.5  # of further slack, that cuts the price of heat that soon leaves to 1/e
_FRESH = 0.1  # the weight of the latest surcharge in `binding_k`
_ENERGY_MEMORY_S = 0.1
_FAIRNESS = 24

_RUN = np.dtype(
    [
        ("slack_k", "f8"),  # of the hottest block under the limit
        ("binding_k", "f8"),  # the slack at which surcharges tend to begin
        ("mean_w", "f8"),
        ("energy_price", "f8"),
    ]
)


class Market(NamedTuple):
    """Each run's prices, in speed per watt."""

    epoch_s: float
    saves_energy: bool
    later_k_w: Floats  # (2, heated block, heating block): after the next epoch; soon and late
    runs: Records
    surcharge: Floats  # (runs, blocks): per kelvin of each, in the last plan
    terms: Floats  # (runs, 2, blocks): of the standing price, for heat soon and late
    standing: Floats  # (runs, blocks)
    asked: Floats  # (2, blocks): scratch

    @classmethod
    def allocate(cls, setup: Setup, model: EpochModel, saves_energy: bool) -> "Market":
        runs, blocks = setup.runs, len(setup.platform.blocks)
        left = model.decay ** np.array([[1], [max(_SOON_S / setup.epoch_s, 1)]])
        after_k_w = (model.steady_state * left[:, None]) @ model.output_gain
        later_k_w = np.maximum([after_k_w[0] - after_k_w[1], after_k_w[1]], 0)
        shapes = (runs, blocks), (runs, 2, blocks), (runs, blocks), (2, blocks)
        return cls(
            float(setup.epoch_s),
            saves_energy,
            np.ascontiguousarray(later_k_w.transpose(0, 2, 1), np.float32),
            np.zeros(runs, _RUN),
            *(np.zeros(shape, np.float32) for shape in shapes),
        )


@tight_kernel
def update_prices(
    market: Market, threads: Records, seen: Signs, elapsed: Ints, temperature_c: Floats
) -> None:
    """Fold the last plan's surcharges into the standing price of the runs that plan."""
    for run, own in enumerate(market.runs):
        if not elapsed[run]:
            continue
        soon, late = market.terms[run, 0], market.terms[run, 1]
        if seen.epoch[run, 0] == 0:
            fill(soon, 0.0)
            fill(late, 0.0)
            own.mean_w = own.energy_price = own.binding_k = 0.0
        else:
            if _fold(market, run, seen.epoch[run, 0], elapsed[run]):
                own.binding_k += (own.slack_k - own.binding_k) * (_FRESH if own.binding_k else 1.0)
            if market.saves_energy:
                weight = elapsed[run] * market.epoch_s / _ENERGY_MEMORY_S
                _price_energy(own, threads[run], seen.power_w[run], weight)
        own.slack_k = np.inf
        for block_c in temperature_c[run]:
            own.slack_k = min(own.slack_k, seen.limit_c[run, 0] - block_c)
        # Far from the limit, heat that soon leaves is gone before it matters.
        nearness = np.exp(min(own.binding_k - own.slack_k, 0.0) / _FAR_K)
        for block in range(len(soon)):
            market.standing[run, block] = nearness * soon[block] + late[block] + own.energy_price


@tight_kernel
def _fold(market: Market, run: int, epoch: int, elapsed: int) -> bool:
    """Update both terms, and say whether there was a surcharge."""
    terms, asked = market.terms[run], market.asked
    standing_sum, asked_sum = LEAST_PRICE * terms.shape[1], 0.0
    for term in range(2):
        fill(asked[term], 0.0)
        add_product(asked[term], market.surcharge[run], market.later_k_w[term])
        for block in range(terms.shape[1]):
            standing_sum += terms[term, block]
            asked_sum += asked[term, block]
    recent = min(market.epoch_s / _MEMORY_S[0], 0.5)
    lasting = min(max(market.epoch_s / _MEMORY_S[1], 2 / epoch), recent)
    trust = min(_MOST_RISE * standing_sum / (recent * asked_sum + 1e-30), 1.0)
    for term, fresh in enumerate((recent, lasting)):
        kept = (1 - fresh) ** elapsed
        for block in range(terms.shape[1]):
            terms[term, block] = kept * terms[term, block] + trust * fresh * asked[term, block]
    return asked_sum > 0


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
