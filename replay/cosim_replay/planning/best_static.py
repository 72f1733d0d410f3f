"""The fastest fixed frequency and fixed set of sleeping banks that keep the limit.

Banks are ranked by what each cools for the time that it costs, which leaves two numbers to choose:
how many sleep, and the frequency. Steady states estimate every pair. They miss the swings of a
real run, so promising pairs are replayed, and each replay corrects the estimates near it. The
winner is then settled as `compare` would settle it.
"""

from functools import cache, lru_cache, partial
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.epoch.tally import RUNAWAY_C
from cosim.managers.api import Manager
from cosim.workload.program import Workload
from cosim_replay.chip import Chip
from cosim_replay.experiment import Experiment
from cosim_replay.managers import NamedManager
from cosim_replay.planning.plans import Held, Setting, plans_for, sleepers
from cosim_replay.settling import settle_batch
from cosim_replay.simulation import Point, Simulation, Start
from cosim_replay.starts import steady_start, steady_states

_SOFTNESS_K = 0.5  # blocks this close to the hottest are worth cooling too
_COUNT_KNOTS, _LEVEL_KNOTS = 32, 9  # where steady states are solved; the rest is interpolated
_DOUBT_K = 0.15  # of an estimate next to a replay; it grows with the root of the distance
_WORTHWHILE = 1e-3  # the least gain in time that does
_SETTLING_ERROR_K = 0.02  # settling from another start may end this much hotter
_RUN_ERROR_K = 1e-3  # and so may a run in another batch, by rounding


class Choice(NamedTuple):
    asleep: int  # the first so many of the ranked banks
    level: int


class Trial(NamedTuple):
    peak_c: float  # once settled, or in the run if that breaks the limit by more
    response_s: float


def best_static(experiment: Experiment) -> Manager:
    """If no setting keeps the limit, it holds the coolest."""
    # A longer run lies between its second pass and the settled state.
    rounds = 1 if experiment.options.duration_s is None else 2
    menu_for = lru_cache(maxsize=1)(partial(Menu, experiment.chip, rounds=rounds))
    plan = cache(lambda point: _plan(menu_for(point.workload), point))
    return Held(partial(plans_for, experiment, plan=plan))


class Menu:
    """Every choice for one workload, with estimates of shape (banks + 1, levels)."""

    def __init__(self, chip: Chip, workload: Workload, rounds: int = 1) -> None:
        self._chip, self._workload, self._rounds = chip, workload, rounds
        self._levels_ghz = np.array(chip.platform.cores.clock.levels_ghz, float)
        self._ranks = _bank_ranks(chip, workload)
        self._steady_starts: dict[Choice, Start] = {}
        self._replays: dict[tuple[Choice, str], Trial] = {}
        self._settled_c: dict[Choice, float] = {}

        counts, levels = sleepers(chip, workload) + 1, len(self._levels_ghz)
        count_knots = np.unique(np.geomspace(1, counts, _COUNT_KNOTS).round().astype(int)) - 1
        level_knots = np.unique(np.linspace(0, levels - 1, _LEVEL_KNOTS).round().astype(int))
        knots = [Choice(asleep, level) for asleep in count_knots for level in level_knots]
        steady = steady_states(chip, workload, *self.settings(knots))
        by_count, by_level = _interpolation(count_knots), _interpolation(level_knots)
        shape = len(count_knots), len(level_knots)
        self.peak_c = by_count @ steady.temperature_c.max(axis=1).reshape(shape) @ by_level.T
        self.response_s = 1 / (by_count @ (1 / steady.response_s).reshape(shape) @ by_level.T)

    def settings(self, choices: list[Choice]) -> Setting:
        asleep, level = np.array(choices).T[..., None]
        cores = self._chip.platform.cores.count
        return Setting(self._levels_ghz[level].repeat(cores, axis=1), self._ranks < asleep)

    def replay(self, choices: list[Choice], point: Point) -> list[Trial]:
        """Each choice from the point's start, and from the steady state of its own mean power."""
        if new := [choice for choice in choices if choice not in self._steady_starts]:
            steady = steady_states(self._chip, self._workload, *self.settings(new))
            for choice, power_w in zip(new, steady.power_w, strict=True):
                self._steady_starts[choice] = steady_start(self._chip, "steady", power_w)
        self._run([(c, start) for c in choices for start in (point.start, self._steady_starts[c])])
        # No setting can be blamed for a start that is too hot already.
        excused_k = max(point.start.temperature_c.max() - point.limit_c, 0.0) or -_RUN_ERROR_K
        trials = []
        for choice in choices:
            peak_c, response_s = self._replays[choice, "steady"]
            run_c = self._replays[choice, point.start.label].peak_c - excused_k
            trials.append(
                Trial(max(peak_c, run_c) if run_c > point.limit_c else peak_c, response_s)
            )
        return trials

    def settled_peak_c(self, choice: Choice) -> float:
        """Of a choice that has been replayed."""
        if choice not in self._settled_c:
            point = Point(self._workload, self._steady_starts[choice])
            held = NamedManager("best-static", Held(lambda _: self.settings([choice])))
            (settled,) = settle_batch(self._chip, [point], held)
            self._settled_c[choice] = (settled.settled_peak_c or RUNAWAY_C) + _SETTLING_ERROR_K
        return self._settled_c[choice]

    def _run(self, cases: list[tuple[Choice, Start]]) -> None:
        cases = [(c, start) for c, start in cases if (c, start.label) not in self._replays]
        if not cases:
            return
        points = [Point(self._workload, start) for _, start in cases]
        simulation = Simulation(self._chip, points, rounds=self._rounds)
        for _ in simulation.epochs(Held(lambda _: self.settings([c for c, _ in cases]))):
            pass
        for (choice, start), run in zip(cases, simulation.state.runs, strict=True):
            response_s = run["response_sum_s"] / run["exits"] if not run["fault"] else None
            trial = Trial(float(run["highest_c"]), response_s or self.response_s[choice])
            self._replays[choice, start.label] = trial


def _plan(menu: Menu, point: Point) -> Setting:
    limit_c, coolest = point.limit_c, Choice(len(menu.peak_c) - 1, 0)
    trials: dict[Choice, Trial] = {}
    while True:
        while choices := _promising(menu, trials, limit_c, coolest):
            trials |= zip(choices, menu.replay(choices, point), strict=True)
        safe = [choice for choice, trial in trials.items() if trial.peak_c <= limit_c]
        best = min(safe, key=lambda choice: trials[choice].response_s, default=coolest)
        if not safe or (settled_c := menu.settled_peak_c(best)) <= limit_c:
            return Setting(*(rows[0] for rows in menu.settings([best])))
        trials[best] = trials[best]._replace(peak_c=settled_c)


def _bank_ranks(chip: Chip, workload: Workload) -> Ints:
    """Rank next the bank that cools the hottest blocks most for the time that it costs."""
    banks = chip.platform.memory.banks
    ranks = np.full(banks, banks)
    if not sleepers(chip, workload):
        return ranks
    middle_ghz = np.full(banks + 1, np.median(chip.platform.cores.clock.levels_ghz))
    none_then_each = np.eye(banks + 1, banks, -1, dtype=bool)
    probes = steady_states(chip, workload, middle_ghz, none_then_each)
    temperature_c = probes.temperature_c[0]
    cooling_k = temperature_c - probes.temperature_c[1:]
    delay = np.maximum(probes.response_s[1:] / probes.response_s[0] - 1, 0)
    delay += _WORTHWHILE / 10  # smaller delays are the timing model's noise
    for rank in range(banks):
        hotness = np.exp((temperature_c - temperature_c.max()) / _SOFTNESS_K)
        bank = np.argmax(np.where(ranks == banks, cooling_k @ hotness / delay, -np.inf))
        ranks[bank], temperature_c = rank, temperature_c - cooling_k[bank]
    return ranks


def _interpolation(knots: Ints) -> Floats:
    """The matrix that takes values at `knots` to every whole number up to the last."""
    wanted = np.arange(knots[-1] + 1)
    return np.column_stack([np.interp(wanted, knots, unit) for unit in np.eye(len(knots))])


def _promising(
    menu: Menu, trials: dict[Choice, Trial], limit_c: float, coolest: Choice
) -> list[Choice]:
    """A few choices that may beat the best so far, from daring to careful."""
    peak_c, doubt_k, response_s = _corrected(menu, trials)
    undecided: Bools = menu.peak_c <= limit_c + _DOUBT_K  # a run's swings only add to its mean
    for (asleep, level), trial in trials.items():
        undecided[asleep, level] = False
        if trial.peak_c > limit_c:
            undecided[: asleep + 1, level:] = False  # these are hotter still
        else:
            undecided &= response_s < trial.response_s * (1 - _WORTHWHILE)
    failures = sum(trial.peak_c > limit_c for trial in trials.values())
    choices = []
    for allowance_k in (doubt_k, doubt_k / 2, 0.0, -doubt_k, -_DOUBT_K * (3 + failures) ** 2):
        if (hopeful := undecided & (peak_c <= limit_c + allowance_k)).any():
            fastest = np.unravel_index(np.where(hopeful, response_s, np.inf).argmin(), peak_c.shape)
            choices.append(Choice(*map(int, fastest)))
    if not choices and failures == len(trials) and undecided[coolest]:
        return [coolest]
    return list(dict.fromkeys(choices))


def _corrected(menu: Menu, trials: dict[Choice, Trial]) -> tuple[Floats, Floats | float, Floats]:
    """The peak, its doubt and the response time, given the errors of the nearest trial."""
    if not trials:
        return menu.peak_c, _DOUBT_K, menu.response_s
    tried, (peak_c, response_s) = np.array(list(trials)), np.array(list(trials.values())).T
    steps = np.abs(np.indices(menu.peak_c.shape)[..., None] - tried.T[:, None, None]).sum(axis=0)
    nearest, at = steps.argmin(axis=-1), tuple(tried.T)
    return (
        menu.peak_c + (peak_c - menu.peak_c[at])[nearest],
        _DOUBT_K * np.sqrt(steps.min(axis=-1)),
        menu.response_s * (response_s / menu.response_s[at])[nearest],
    )
