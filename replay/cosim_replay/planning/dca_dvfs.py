"""DCA-DVFS (Kang, Jung, Yoo and Kyung, ISQED 2011), reconstructed for DRAM.

Each core has options: a frequency, and how many of the banks in line with it sleep. A knapsack
picks one option per core, for the least delay that cools the hot spot enough. The choice is made
once, from the workload's mean behaviour, and held.
"""

import math
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.jit import kernel, tight_kernel
from cosim.managers.api import Decision, Setup
from cosim.managers.baseline import Baseline, tunable
from cosim.managers.compiled import Amount, Kelvin, Rule
from cosim.managers.groups import bank_places, in_line_with_cores
from cosim.workload.program import Workload
from cosim_replay.chip import Chip
from cosim_replay.experiment import Experiment
from cosim_replay.planning.plans import Setting, plans_for, sleepers
from cosim_replay.simulation import Point
from cosim_replay.starts import steady_states

_STEP_K = 0.025  # the knapsack's resolution
_MAX_CHECKS = 20
_CLOSE_K = 0.1  # a plan this near under its target is not worth improving


@dataclass(kw_only=True)
class DcaDvfs(Baseline):
    """A fixed frequency for each core and fixed sleeping banks, chosen together."""

    name = "dca-dvfs"

    experiment: Experiment = field(repr=False)
    margin_k: Kelvin = tunable(0.0)  # the plan settles this far under the limit
    board_bias: Amount = tunable(1.0)  # each layer from the board counts as this much more used

    def rule(self, setup: Setup) -> Rule:
        frequency_ghz, low_power = plans_for(self.experiment, setup, self._plan)
        chosen_ghz = frequency_ghz.copy()
        decision = Decision(chosen_ghz, low_power if self.banks_sleep(setup) else None)
        parameters = self.parameters(min_ghz=setup.platform.cores.clock.min_ghz)
        return Rule(_decide, parameters, _Seen, (frequency_ghz, chosen_ghz), decision)

    def _plan(self, point: Point) -> Setting:
        target_c = point.limit_c - self.margin_k
        return _solve(self.experiment.chip, point.workload, self.board_bias, target_c)


class _Options(NamedTuple):
    """What each core's level and count of sleepers add to a middling setting's delay and heat."""

    reference_c: Floats  # (blocks,)
    level_delay_s: Floats  # (cores, levels)
    level_rise_k: Floats  # (cores, levels, blocks)
    sleepers: Bools  # (cores, counts, banks)
    sleep_delay_s: Floats  # (cores, counts)
    sleep_rise_k: Floats  # (cores, counts, blocks)


@lru_cache(maxsize=256)
def _solve(chip: Chip, workload: Workload, board_bias: float, target_c: float) -> Setting:
    """Options add up only roughly, so each choice is checked in full and the budget adjusted."""
    options, clock = _options(chip, workload, board_bias), chip.platform.cores.clock
    cores, counts = np.arange(len(options.sleepers)), options.sleepers.shape[1]
    delay_s = options.level_delay_s[:, :, None] + options.sleep_delay_s[:, None]
    best = Setting(np.full(len(cores), clock.min_ghz), options.sleepers[:, -1].max(axis=0))
    best_s, hot_spots = math.inf, [int(options.reference_c.argmax())]
    budget_c, gain, last_slack_k = target_c, 0.5, 0.0
    for _ in range(_MAX_CHECKS):
        # Cooling one hot spot makes another, so the knapsack weighs all that have been met.
        level_k, sleep_k = (
            rise_k[..., hot_spots].mean(axis=2)
            for rise_k in (options.level_rise_k, options.sleep_rise_k)
        )
        rise_k = (level_k[:, :, None] + sleep_k[:, None]).reshape(len(cores), -1)
        least_k = rise_k.min(axis=1, keepdims=True)
        weights = np.rint((rise_k - least_k) / _STEP_K).astype(np.int64)
        coolest_c = options.reference_c[hot_spots].mean() + least_k.sum()
        most = weights.max(1).sum()
        capacity = int(np.clip((budget_c - coolest_c) / _STEP_K, 0, most))
        chosen = knapsack(weights, delay_s.reshape(len(cores), -1), capacity)
        level, count = np.divmod(chosen, counts)

        setting = Setting(np.take(clock.levels_ghz, level), options.sleepers[cores, count].max(0))
        steady = steady_states(chip, workload, setting.frequency_ghz[None], setting.low_power[None])
        slack_k = target_c - steady.temperature_c.max()
        if slack_k >= 0 and steady.response_s[0] < best_s:
            best, best_s = setting, steady.response_s[0]
        if slack_k >= 0 and (slack_k < _CLOSE_K or capacity == most):
            break
        hot_spots.append(int(steady.temperature_c.argmax()))
        # A miss on the same side that has not even halved calls for bolder corrections.
        stuck = last_slack_k != 0 and slack_k / last_slack_k > 0.5
        gain = 1.5 * gain if stuck else max(gain / 2, 0.5) if slack_k * last_slack_k < 0 else gain
        budget_c, last_slack_k = budget_c + gain * (slack_k - _CLOSE_K / 2), slack_k
    return best


@lru_cache(maxsize=32)
def _options(chip: Chip, workload: Workload, board_bias: float) -> _Options:
    platform, banks = chip.platform, chip.platform.memory.banks
    cores, levels_ghz = platform.cores.count, np.array(platform.cores.clock.levels_ghz, float)
    middle_ghz = levels_ghz[len(levels_ghz) // 2]
    reference = steady_states(chip, workload, np.array([middle_ghz]), np.zeros((1, banks), bool))

    def changes(frequency_ghz: Floats, low_power: Bools) -> tuple[Floats, Floats]:
        steady = steady_states(chip, workload, frequency_ghz, low_power)
        rise_k = (steady.temperature_c - reference.temperature_c).reshape(
            cores, -1, len(chip.resistance_k_w)
        )
        return (steady.response_s - reference.response_s).reshape(cores, -1), rise_k

    alone = np.eye(cores, dtype=bool)[:, None]
    each_ghz = np.where(alone, levels_ghz[:, None], middle_ghz).reshape(-1, cores)
    by_level = changes(each_ghz, np.zeros((len(each_ghz), banks), bool))
    sets = _sleeping_sets(chip, reference.bank_accesses_per_s[0], board_bias)
    sets = sets if sleepers(chip, workload) else sets[:, :1]
    each_set = sets.reshape(cores * sets.shape[1], banks)
    by_count = changes(np.full(len(each_set), middle_ghz), each_set)
    return _Options(reference.temperature_c[0], *by_level, sets, *by_count)


def _sleeping_sets(chip: Chip, accesses_per_s: Floats, board_bias: float) -> Bools:
    """(cores, counts, banks): each core's least-used banks. Those over no core are dealt out."""
    platform, cores = chip.platform, np.arange(chip.platform.cores.count)
    in_line = in_line_with_cores(platform)[:, platform.bank_span]
    layer, column = bank_places(platform)
    owner = np.where(in_line.any(axis=0), in_line.argmax(axis=0), column % len(cores))
    order = np.argsort((accesses_per_s + 1) * (1 + board_bias * layer), kind="stable")
    owns = owner == cores[:, None]
    turn = np.cumsum(owns[:, order], axis=1)[:, np.argsort(order)]
    counts = np.arange(owns.sum(axis=1).max() + 1)
    return np.asarray(owns[:, None] & (turn[:, None] <= counts[:, None]))


@kernel
def knapsack(weights: Ints, costs: Floats, capacity: int) -> Ints:
    """One column per row, at the least cost within `capacity`. Each row has a weight of 0."""
    least = np.zeros(capacity + 1)
    taken = np.zeros((len(weights), capacity + 1), np.int64)
    for row in range(len(weights)):
        before, least = least, np.full(capacity + 1, np.inf)
        cheapest = np.inf
        for column in np.argsort(weights[row], kind="mergesort"):
            weight, cost = weights[row, column], costs[row, column]
            if cost >= cheapest:  # a lighter option costs no more
                continue
            cheapest = cost
            for room in range(weight, capacity + 1):
                if before[room - weight] + cost < least[room]:
                    least[room], taken[row, room] = before[room - weight] + cost, column
    chosen = np.zeros(len(weights), np.int64)
    for row in range(len(weights) - 1, -1, -1):
        chosen[row] = taken[row, capacity]
        capacity -= weights[row, chosen[row]]
    return chosen


class _Seen(NamedTuple):
    active: Bools


@tight_kernel
def _decide(given: Records, seen: _Seen, planned_ghz: Floats, chosen_ghz: Floats) -> None:
    for run, core in np.ndindex(chosen_ghz.shape):
        chosen_ghz[run, core] = planned_ghz[run, core] if seen.active[run, core] else given.min_ghz
