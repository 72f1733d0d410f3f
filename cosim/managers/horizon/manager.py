"""The manager itself: track the heat, estimate the tasks, place the threads, and plan."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

import numpy as np

from cosim.epoch.power import PowerModel
from cosim.errors import SettingError
from cosim.jit import bind
from cosim.managers.api import Decision, Observation, Setup
from cosim.managers.binding import Bound, view
from cosim.managers.horizon.bursts import Bursts, foresee
from cosim.managers.horizon.demand import Demand, Limits, estimate
from cosim.managers.horizon.holding import Hold, note_plans, watch
from cosim.managers.horizon.outlook import Foresight, Outlook, look_ahead
from cosim.managers.horizon.placement import Placement, place
from cosim.managers.horizon.planning import Plans, plan
from cosim.managers.horizon.prices import Market, update_prices
from cosim.managers.horizon.setting import Search
from cosim.managers.horizon.signs import Counters, Signs
from cosim.thermal.epoch_model import EpochModel

_WATCHING_SHARE = 0.22  # of a decision's time, that it takes to find that the last plan still holds


class Steps(NamedTuple):
    """In order. The first runs in every epoch, and the others if it calls for a new plan."""

    watch: Callable[[], bool]
    look_ahead: Callable[[], None]
    estimate: Callable[[], None]
    update_prices: Callable[[], None]
    place: Callable[[], None]
    foresee: Callable[[], None]
    plan: Callable[[], None]
    note_plans: Callable[[], None]


@dataclass
class Horizon(Bound):
    """The setting with the most throughput whose predicted temperatures keep the limit."""

    objective: Literal["speed", "edp"] = "speed"
    caution: float = 0.5  # the jump in activity to plan for, beyond the most seen
    margin_k: float = 0.02  # kept under the limit, beside what the sensors' doubt calls for
    credit_k: float = 1.5  # how far it may rely on a sink that is still colder than it will be
    place: bool = True  # map tasks and move threads
    model: EpochModel | None = field(default=None, repr=False)  # the chip's own by default

    def __post_init__(self) -> None:
        if not (min(self.caution, self.margin_k, self.credit_k) >= 0):
            raise SettingError("caution, margin_k and credit_k must be 0 or more")

    def start(self, setup: Setup) -> None:
        super().start(setup)
        model = self.model or setup.thermal
        if model.decay.ndim != 1:
            raise SettingError("horizon needs a thermal model in modal form")
        self._sight = sight = Foresight.of(model, setup.sensors, setup.platform)
        self._outlook = Outlook.allocate(sight, setup.runs, setup.sensors.delay_epochs)
        self._limits, self._power = Limits.of(setup), PowerModel.of(setup.platform)
        self._demand, self._bursts = Demand.allocate(setup), Bursts.allocate(setup, self.caution)
        self._market = Market.allocate(setup, model, self.objective == "edp")
        self._search, self._plans = Search.allocate(setup), Plans.allocate(setup, sight)
        self._placement = placement = Placement.allocate(setup)
        plan_us = self.decision_us * (1 - _WATCHING_SHARE)
        self._hold = Hold.allocate(setup, self.margin_k, plan_us, placement.move_to)
        self._decision = Decision(
            frequency_ghz=self._search.frequency_ghz,
            low_power=None if "low_power" in setup.missing_knobs else self._search.asleep,
            core_rank=placement.core_rank if self.place else None,
            move_to=placement.move_to if self.place else None,
            spared_us=self._hold.spared_us,
        )

    def bound_to(self, seen: Observation) -> Callable[[], object]:
        steps = self._steps(seen, studied=seen)
        planning = [step for step in steps[1:] if step is not steps.place or self.place]
        return lambda: steps.watch() and [step() for step in planning]

    def _steps(self, seen: Observation, studied: Observation) -> Steps:
        """Heat is tracked from `seen`, and the tasks are estimated from `studied`."""
        sight, outlook, hold, plans = self._sight, self._outlook, self._hold, self._plans
        limits, demand, bursts, market = self._limits, self._demand, self._bursts, self._market
        signs, counters = view(Signs, seen), view(Counters, studied)
        chip, now_c = (limits, self._power, demand), np.zeros_like(outlook.room_k)
        due, standing = (seen.epoch, hold.elapsed), market.standing
        return Steps(
            bind(watch, hold, sight, outlook, signs),
            bind(look_ahead, sight, outlook, *due, float(self.credit_k), plans.headroom_k, now_c),
            bind(estimate, *chip, counters, hold.elapsed, now_c),
            bind(update_prices, market, demand.threads, signs, hold.elapsed, now_c),
            bind(place, self._placement, demand, standing, *due),
            bind(foresee, limits, bursts, demand, counters, hold.elapsed),
            bind(plan, plans, market, self._search, *chip, bursts, *due),
            bind(
                note_plans, hold, plans, self._search, *chip, bursts, outlook, standing, seen.epoch
            ),
        )
