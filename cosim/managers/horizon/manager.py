"""The manager itself: track the heat, estimate the tasks, place the threads, and plan."""

from dataclasses import dataclass, field
from typing import Literal

from cosim.epoch.power import PowerModel
from cosim.errors import SettingError
from cosim.jit import bind
from cosim.managers.api import Decision, Manager, Observation, Setup
from cosim.managers.horizon.demand import Counters, Demand, Limits, estimate
from cosim.managers.horizon.outlook import Foresight, Outlook, track
from cosim.managers.horizon.placement import Placement, place
from cosim.managers.horizon.planning import Market, plan, update_prices
from cosim.managers.horizon.search import Search
from cosim.thermal.epoch_model import EpochModel


@dataclass
class Horizon(Manager):
    """The setting with the most throughput whose predicted temperatures keep the limit."""

    objective: Literal["speed", "edp"] = "speed"
    caution: float = 0.5  # plan for a jump in activity: 0 to the most seen, 1 to the most possible
    margin_k: float = 0.02  # kept under the limit, beside what the sensors' doubt calls for
    credit_k: float = 1.5  # how far it may rely on a sink that is still colder than it will be
    place: bool = True  # map tasks and move threads
    model: EpochModel | None = field(default=None, repr=False)  # the chip's own by default

    def __post_init__(self) -> None:
        if not (min(self.caution, self.margin_k, self.credit_k) >= 0):
            raise SettingError("caution, margin_k and credit_k must be 0 or more")

    def start(self, setup: Setup) -> None:
        model = self.model or setup.thermal
        if model.decay.ndim != 1:
            raise SettingError("horizon needs a thermal model in modal form")
        self._sight = Foresight.of(model, setup.sensors, setup.platform)
        self._outlook = Outlook.allocate(self._sight, setup.runs, setup.sensors.delay_epochs)
        self._limits, self._power = Limits.of(setup, self.caution), PowerModel.of(setup.platform)
        self._demand, self._search = Demand.allocate(setup), Search.allocate(setup)
        self._market = Market.allocate(setup, self._sight, self.objective == "edp")
        self._placement = Placement.allocate(setup)
        self._decision = Decision(
            frequency_ghz=self._search.frequency_ghz,
            low_power=None if "low_power" in setup.missing_knobs else self._search.asleep,
            core_rank=self._placement.core_rank if self.place else None,
            move_to=self._placement.move_to if self.place else None,
        )
        self._bound_to: Observation | None = None

    def decide(self, seen: Observation) -> Decision:
        if seen is not self._bound_to:
            self._bind(seen, studied=seen)
        self._track()
        self._estimate()
        self._update_prices()
        if self.place:
            self._place()
        self._plan()
        return self._decision

    def _bind(self, seen: Observation, studied: Observation) -> None:
        """Heat is tracked from `seen`, and the tasks are estimated from `studied`."""
        self._bound_to, sight, outlook, market = seen, self._sight, self._outlook, self._market
        margins_k = float(self.margin_k), float(self.credit_k)
        chip = self._limits, self._power, self._demand
        self._track = bind(track, sight, outlook, Counters.of(seen), *margins_k)
        self._estimate = bind(estimate, *chip, Counters.of(studied), outlook.temperature_c)
        self._update_prices = bind(update_prices, market, self._demand.threads, Counters.of(seen))
        self._place = bind(place, self._placement, self._demand, market.standing, seen.epoch)
        self._plan = bind(plan, market, self._search, *chip, outlook.headroom_k)
