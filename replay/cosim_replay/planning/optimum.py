"""A yardstick for managers: the best schedule found with the whole recording known.

It is no true bound. It is `horizon`'s planner freed from doubt: each epoch is first tried on a twin
of the run, so that it needs no margin, and the tasks' priorities are searched over whole runs.
"""

from collections.abc import Callable, Sequence
from functools import cache, partial

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.errors import SettingError
from cosim.managers.api import Manager, Observation, Setup
from cosim.managers.horizon.manager import Horizon, Steps
from cosim.managers.horizon.outlook import HELD, NEXT
from cosim.sensors import IDEAL
from cosim_replay.chip import Chip
from cosim_replay.experiment import Experiment
from cosim_replay.horizon import modal_model
from cosim_replay.planning.plans import points_for
from cosim_replay.simulation import ENDLESS, Point, Simulation

_PLANS = 2  # for each epoch, each from a trial of the one before
_MARGIN_K = 0.02  # for what a plan changes about the activity that it was made for
_BANK_MARGIN_K = 0.3  # for the epochs after the next, of which it knows no more than `horizon`
_GENERATIONS, _CANDIDATES = 2, 8
_SPREAD = 0.4  # of the priorities' logarithms in the first generation


def optimum(experiment: Experiment) -> Manager:
    chip = experiment.chip
    if chip.sensors != IDEAL:
        raise SettingError("the optimum knows everything, so it takes no --sensors")
    planned = cache(lambda point: (point, _best_worth(chip, point)))
    return Clairvoyant(chip, lambda setup: list(map(planned, points_for(experiment, setup))))


class Clairvoyant(Horizon):
    """`priorities` gives each run its point, and the worth of each of its tasks."""

    def __init__(
        self, chip: Chip, priorities: Callable[[Setup], Sequence[tuple[Point, Floats]]]
    ) -> None:
        super().__init__(margin_k=_MARGIN_K, model=modal_model(chip))
        self._chip, self._priorities = chip, priorities

    def start(self, setup: Setup) -> None:
        super().start(setup)
        points, worth = zip(*self._priorities(setup), strict=True)
        self._worth = np.array(worth)
        self._twin = twin = Simulation(self._chip, points, rounds=ENDLESS)
        self._bytes = [array.reshape(-1).view(np.uint8) for array in (*twin.state, *twin.queue)]

    def bound_to(self, seen: Observation) -> Callable[[], object]:
        return partial(self._decide, seen, self._steps(seen, studied=self._twin.observation))

    def _decide(self, seen: Observation, steps: Steps) -> None:
        twin, search, bursts, threads = self._twin, self._search, self._bursts, self._demand.threads
        steps.watch()
        self._hold.elapsed[:] = 1
        steps.look_ahead()
        self._plans.headroom_k[:, HELD, self._chip.platform.bank_span] -= _BANK_MARGIN_K
        steps.update_prices()
        steps.place()
        twin.state.temperature_c[:] = seen.temperature_c
        twin.state.runs["done"] = False
        self._saved = [array.copy() for array in self._bytes]
        levels_ghz, parts = self._limits.levels_ghz, self._chip.platform.cores.parts
        safe_ghz = np.full_like(search.frequency_ghz, levels_ghz[0])
        safe_asleep, found = np.ones_like(search.asleep), np.zeros(len(safe_ghz), bool)
        self._try(np.full_like(safe_ghz, levels_ghz[-1]), ~safe_asleep)
        for _ in range(_PLANS):
            steps.estimate()
            threads["worth"] = np.take_along_axis(self._worth, threads["task"], axis=1)
            cycles = twin.requests.frequency_ghz.repeat(parts, axis=1) * 1e9 * self._chip.epoch_s
            bursts.worst_nj[:] = 1e9 * twin.state.work_energy_j / cycles
            bursts.worst_accesses[:] = twin.state.bank_accesses
            steps.plan()
            self._try(search.frequency_ghz, search.asleep)
            safe = self._kept_limit()
            safe_ghz[safe], safe_asleep[safe] = search.frequency_ghz[safe], search.asleep[safe]
            found |= safe
        if not found.all():
            self._try(search.frequency_ghz, np.ones_like(safe_asleep))
            rescued = self._kept_limit() & ~found
            safe_ghz[rescued] = search.frequency_ghz[rescued]
        self._try(safe_ghz, safe_asleep)

    def _try(self, frequency_ghz: Floats, asleep: Bools) -> None:
        """Make this the decision, and run the coming epoch under it on the twin."""
        for array, saved in zip(self._bytes, self._saved, strict=True):
            array[:] = saved
        low_power = None if self._decision.low_power is None else asleep
        self._decision = self._decision._replace(frequency_ghz=frequency_ghz, low_power=low_power)
        self._twin.step(self._decision)

    def _kept_limit(self) -> Bools:
        power_w, response_k_w = self._twin.state.power_w, self._sight.response_k_w[NEXT]
        rise_k = np.einsum("rb,bt->rt", power_w, response_k_w)
        room_k = self._plans.headroom_k[:, NEXT] + 0.9 * _MARGIN_K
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
