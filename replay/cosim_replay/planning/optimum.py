"""A yardstick for managers: the best schedule found with the whole recording known.

It is no true bound. It is `horizon`'s planner freed from doubt: each epoch is first tried on a twin
of the run, so that it needs no margin, and the tasks' priorities are searched over whole runs.
"""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.errors import SettingError
from cosim.managers.api import Decision, Manager, Observation, Setup
from cosim.managers.horizon.manager import Horizon
from cosim.managers.horizon.outlook import NEXT
from cosim.sensors import IDEAL
from cosim_replay.chip import Chip
from cosim_replay.experiment import Experiment
from cosim_replay.horizon import modal_model
from cosim_replay.planning.plans import points_for
from cosim_replay.simulation import ENDLESS, Point, Simulation

_PLANS = 2  # for each epoch, each from a trial of the one before
_MARGIN_K = 0.02  # for what a plan changes about the activity that it was made for
_GENERATIONS, _CANDIDATES = 2, 8
_SPREAD = 0.4  # of the priorities' logarithms in the first generation


def optimum(experiment: Experiment) -> Manager:
    chip = experiment.chip
    if chip.sensors != IDEAL:
        raise SettingError("the optimum knows everything, so it takes no --sensors")
    planned = cache(lambda point: (point, _best_worth(chip, point)))
    return Clairvoyant(chip, lambda setup: list(map(planned, points_for(experiment, setup))))


class Clairvoyant(Horizon):
    """`plans` gives each run its point, and the worth of each of its tasks."""

    def __init__(
        self, chip: Chip, plans: Callable[[Setup], Sequence[tuple[Point, Floats]]]
    ) -> None:
        super().__init__(margin_k=_MARGIN_K, credit_k=np.inf, place=False, model=modal_model(chip))
        self._chip, self._plans = chip, plans

    def start(self, setup: Setup) -> None:
        super().start(setup)
        points, worth = zip(*self._plans(setup), strict=True)
        self._worth = np.array(worth)
        self._twin = twin = Simulation(self._chip, points, rounds=ENDLESS)
        self._bytes = [array.reshape(-1).view(np.uint8) for array in (*twin.state, *twin.queue)]

    def decide(self, seen: Observation) -> Decision:
        twin, demand, search = self._twin, self._demand, self._search
        if seen is not self._bound_to:
            self._bind(seen, studied=twin.observation)
        self._track()
        self._update_prices()
        twin.state.temperature_c[:] = seen.temperature_c
        twin.state.runs["done"] = False
        self._saved = [array.copy() for array in self._bytes]
        levels_ghz, parts = self._limits.levels_ghz, self._chip.platform.cores.parts
        safe_ghz = np.full_like(search.frequency_ghz, levels_ghz[0])
        safe_asleep = np.ones_like(search.asleep)
        self._try(np.full_like(safe_ghz, levels_ghz[-1]), ~safe_asleep)
        for _ in range(_PLANS):
            self._estimate()
            demand.threads["worth"] = np.take_along_axis(
                self._worth, demand.threads["task"], axis=1
            )
            cycles = twin.requests.frequency_ghz.repeat(parts, axis=1) * 1e9 * self._chip.epoch_s
            demand.worst_nj[:] = 1e9 * twin.state.work_energy_j / cycles
            demand.worst_accesses[:] = twin.state.bank_accesses
            self._plan()
            self._try(search.frequency_ghz, search.asleep)
            safe = self._kept_limit()
            safe_ghz[safe], safe_asleep[safe] = search.frequency_ghz[safe], search.asleep[safe]
        return self._try(safe_ghz, safe_asleep)

    def _try(self, frequency_ghz: Floats, asleep: Bools) -> Decision:
        """Run the coming epoch on the twin."""
        for array, saved in zip(self._bytes, self._saved, strict=True):
            array[:] = saved
        decision = Decision(frequency_ghz, None if self._decision.low_power is None else asleep)
        self._twin.step(decision)
        return decision

    def _kept_limit(self) -> Bools:
        power_w, response_k_w = self._twin.state.power_w, self._sight.response_k_w[NEXT]
        rise_k = np.einsum("rb,bt->rt", power_w, response_k_w)
        room_k = self._outlook.headroom_k[:, NEXT] + 0.9 * _MARGIN_K
        return np.asarray((rise_k <= room_k).all(axis=1))


def _best_worth(chip: Chip, point: Point) -> Floats:
    """Priorities by random search, from equal ones and from those that favour short tasks."""
    rng, tasks = np.random.default_rng(0), point.workload.tasks
    shortness = -np.log([task.recorded_s for task in tasks])
    earliness = np.linspace(_SPREAD, -_SPREAD, len(tasks))
    guesses = [0 * shortness, shortness, earliness, shortness + earliness, 2 * earliness]
    for generation in range(_GENERATIONS):
        spread = _SPREAD / (generation + 1)
        others = guesses[0] + rng.normal(0, spread, (_CANDIDATES - len(guesses), len(tasks)))
        logs = np.vstack([guesses, others])
        worths = np.exp(logs - logs.mean(axis=1, keepdims=True))
        best = _quickest(chip, point, worths)
        guesses = [logs[best]]
    return np.asarray(worths[best])


def _quickest(chip: Chip, point: Point, worths: Floats) -> int:
    simulation = Simulation(chip, [point] * len(worths))
    simulation.finish(Clairvoyant(chip, lambda _: [(point, worth) for worth in worths]), "optimum")
    return int(np.argmin(simulation.state.runs["response_sum_s"]))
