"""Machine Learned Machines (Jain, Panda and Subramoney, DATE 2016).

Three kinds of agent lower the energy-delay product. They learn online and do not coordinate. Each
sees how the time per instruction (TPI) has changed, and takes one step: the cores and the uncore
in frequency, and the shared cache by passing ways from core to core.
"""

import math
from dataclasses import dataclass
from itertools import product
from typing import Literal, NamedTuple

import numpy as np

from cosim.arrays import Bools, Floats, Ints, Records
from cosim.errors import SettingError
from cosim.jit import tight_kernel
from cosim.managers.api import Decision, Setup
from cosim.managers.compiled import Compiled, Rule, Share, note_once
from cosim.managers.groups import cores_lie_on_memory
from cosim.managers.latch import latched, thresholds_c
from cosim.managers.q_learning import NO_ACTION, Team, learn, respond

_STEPS = (0, 1, -1)  # the actions on a clock, in levels
_GROUP = 4  # cores to a cache agent
# Each core of a group keeps its ways, gains one or loses one, and as many gain as lose.
WAY_MOVES = np.array([moves for moves in product(_STEPS, repeat=_GROUP) if sum(moves) == 0])
_CPI_STATES, _LOWEST_CPI, _STATES_PER_OCTAVE = 24, 0.25, 4
_GUARD_K = 0.5  # the guard trips this far under the limit, and releases as much lower again
_TRIP_REWARD = -1.0
_CACHE_REWARDS = ("traffic", "tpi", "energy")


@dataclass(kw_only=True)
class Mlm(Compiled):
    """By default, it runs every kind of agent that the platform and the recording support."""

    decision_us = 1.0

    agents: Literal[
        "all", "cores", "uncore", "cache", "cores-uncore", "cores-cache", "uncore-cache"
    ] = "all"
    shared_table: bool = True  # among the cores
    signal: Literal["tpi", "cpi"] = "tpi"  # the cores' state; "cpi" is the paper's prior scheme
    level_in_state: bool = True  # the agents on clocks see their level too, unlike the paper's
    cache_reward: Literal["traffic", "tpi", "energy"] = "traffic"
    shared_share: Share = 0.25  # of the cache's ways, that no core can own
    energy: Literal["system", "processor"] = "system"  # "processor" leaves out the memory
    guard: bool | None = None  # a trip point; by default, only where cores lie on memory
    alpha: Share = 0.1
    gamma: Share = 0.5
    epsilon: Share = 0.1
    band: Share = 0.02  # a smaller relative change in TPI counts as none

    def rule(self, setup: Setup) -> Rule:
        platform, kinds, runs = setup.platform, self._kinds(setup), setup.runs
        count, ways = platform.cores.count, platform.uncore.cache_ways
        states = _CPI_STATES if self.signal == "cpi" else 3
        tables = np.arange(count * ("cores" in kinds)) * (not self.shared_table)
        cores = self._clocks(setup, 0, platform.cores.clock.levels_ghz, tables, states)
        tables = np.arange(int("uncore" in kinds))
        uncore = self._clocks(setup, 1, platform.uncore.clock.levels_ghz, tables, 3)
        tables = np.arange(math.ceil(count / _GROUP) * ("cache" in kinds))
        owned = np.full((runs, count), int(ways * (1 - self.shared_share)) // count)
        team = Team.of(setup.seeds, 2, tables, 2**_GROUP, len(WAY_MOVES))
        cache = _Cache(team, WAY_MOVES, owned, owned.astype(float))

        guarded = cores_lie_on_memory(platform) if self.guard is None else self.guard
        trips_c = thresholds_c(
            setup.limit_c - _GUARD_K, None if guarded else np.inf, None, _GUARD_K
        )
        instructions, ratios = np.zeros((2, runs, count + 1))
        past = _Past(instructions, ratios, trips_c, np.zeros(runs, np.bool_))
        parameters = self.parameters(
            by_cpi=self.signal == "cpi",
            cache_reward=_CACHE_REWARDS.index(self.cache_reward),
            counts_memory=self.energy == "system",
            uncore_start=platform.uncore_span.start,
            uncore_stop=platform.uncore_span.stop,
        )
        decision = Decision(
            frequency_ghz=cores.chosen_ghz if "cores" in kinds else None,
            uncore_ghz=uncore.chosen_ghz if "uncore" in kinds else None,
            cache_ways=cache.chosen if "cache" in kinds else None,
        )
        return Rule(_decide, parameters, _Seen, (past, cores, uncore, cache), decision)

    def _kinds(self, setup: Setup) -> list[str]:
        platform, missing = setup.platform, setup.missing_knobs
        lacks = {
            "cores": None,
            "uncore": missing.get("uncore_ghz"),
            "cache": missing.get("cache_ways"),
        }
        if len(platform.uncore.clock.levels_ghz) == 1:
            lacks["uncore"] = f"the uncore of {platform.name} has one frequency"
        asked = list(lacks) if self.agents == "all" else self.agents.split("-")
        kinds = [kind for kind in asked if not lacks[kind]]
        reasons = "; ".join(f"no {kind} agent, as {lacks[kind]}" for kind in asked if lacks[kind])
        if reasons and self.agents != "all":
            raise SettingError(f"there can be {reasons}")
        if reasons:
            note_once(f"mlm runs the agents of the {' and the '.join(kinds)}: {reasons}")
        return kinds

    def _clocks(
        self, setup: Setup, kind: int, levels_ghz: tuple[float, ...], tables: Ints, states: int
    ) -> "_Clocks":
        states *= len(levels_ghz) if self.level_in_state else 1
        team = Team.of(setup.seeds, kind, tables, states, len(_STEPS))
        top = np.full(team.agents.shape, len(levels_ghz) - 1)
        return _Clocks(team, np.array(levels_ghz, float), top, np.zeros(top.shape))


class _Seen(NamedTuple):
    peak_c: Floats
    total_power_w: Floats
    instructions: Floats
    ipc: Floats
    dram_accesses: Floats
    active: Bools
    core_power_w: Floats
    power_w: Floats


class _Past(NamedTuple):
    instructions: Floats  # (runs, cores + 1): of each core, then of all
    tpi_ratio: Floats  # the same shape: this epoch's TPI over the last's
    thresholds_c: Floats
    tripped: Bools


class _Clocks(NamedTuple):
    team: Team
    levels_ghz: Floats
    levels: Ints  # (runs, agents)
    chosen_ghz: Floats


class _Cache(NamedTuple):
    team: Team
    moves: Ints
    owned: Ints  # (runs, cores): private ways
    chosen: Floats  # the same, but an idle core lends its ways to all


@tight_kernel
def _decide(
    given: Records, seen: _Seen, past: _Past, cores: _Clocks, uncore: _Clocks, cache: _Cache
) -> None:
    """Epochs are equally long, so TPI goes as 1 / instructions, and energy as power."""
    for run in range(len(past.tripped)):
        each, ratios = seen.instructions[run], past.tpi_ratio[run]
        total, working = sum(each), 0
        for core in range(len(ratios)):
            now, before = each[core] if core < len(each) else total, past.instructions[run, core]
            ratios[core] = before / now if min(before, now) > 0 else 1.0
            past.instructions[run, core] = now
            working += core < len(each) and now > 0
        cores_w = sum(seen.core_power_w[run])
        power_w = cores_w + sum(seen.power_w[run, int(given.uncore_start) : int(given.uncore_stop)])
        power_w = seen.total_power_w[run, 0] if given.counts_memory else power_w
        past.tripped[run] = latched(past.tripped[run], seen.peak_c[run, 0], past.thresholds_c[run])

        for core in range(cores.levels.shape[1]):
            # A slower core also keeps the rest of the system waiting, so it bears a share of that.
            own_w = seen.core_power_w[run, core] + (power_w - cores_w) / max(working, 1)
            state = _cpi_state(seen.ipc[run, core]) if given.by_cpi else _trend(given, ratios[core])
            _step_clock(given, cores, run, core, state, own_w, each[core], past.tripped[run])
        for agent in range(uncore.levels.shape[1]):
            state = _trend(given, ratios[len(each)])
            _step_clock(given, uncore, run, agent, state, power_w, total, past.tripped[run])
        for group in range(cache.team.agents.shape[1]):
            _pass_ways(given, seen, cache, run, group, ratios, power_w)


@tight_kernel
def _trend(given: Records, tpi_ratio: float) -> int:
    return int(tpi_ratio >= 1 - given.band) + int(tpi_ratio > 1 + given.band)


@tight_kernel
def _cpi_state(ipc: float) -> int:
    octaves = -math.log2(max(ipc, 1e-9) * _LOWEST_CPI)
    return min(max(int(octaves * _STATES_PER_OCTAVE), 0), _CPI_STATES - 1)


@tight_kernel
def _step_clock(
    given: Records,
    clocks: _Clocks,
    run: int,
    agent: int,
    state: int,
    power_w: float,
    instructions: float,
    tripped: bool,
) -> None:
    level, levels = clocks.levels[run, agent], len(clocks.levels_ghz)
    state = state * levels + level if given.level_in_state else state
    if tripped:
        learn(given, clocks.team, run, agent, state, _TRIP_REWARD)
    elif instructions > 0:
        action = respond(given, clocks.team, run, agent, state, power_w / instructions**2)
        level = clocks.levels[run, agent] = min(max(level + _STEPS[action], 0), levels - 1)
    else:
        clocks.team.agents[run, agent].action = NO_ACTION
    clocks.chosen_ghz[run, agent] = clocks.levels_ghz[0 if tripped else level]


@tight_kernel
def _pass_ways(
    given: Records, seen: _Seen, cache: _Cache, run: int, group: int, ratios: Floats, power_w: float
) -> None:
    first, allowed = group * _GROUP, cache.team.allowed
    last = min(first + _GROUP, cache.owned.shape[1])
    owned, active = cache.owned[run, first:last], seen.active[run, first:last]
    state = 0
    for core in range(len(owned)):
        state |= (ratios[first + core] > 1) << core
    allowed[:] = True
    for action, core in np.ndindex(cache.moves.shape):
        move = cache.moves[action, core]
        if move != 0:
            possible = core < len(owned) and active[core] and owned[core] + move >= 0
            allowed[action] = allowed[action] and possible

    instructions = sum(seen.instructions[run, first:last])
    if instructions > 0:
        traffic = 1.0 + sum(seen.dram_accesses[run, first:last])
        spent = (traffic, 1.0, power_w)[int(given.cache_reward)]
        action = respond(given, cache.team, run, group, state, spent / instructions)
    else:
        action, cache.team.agents[run, group].action = 0, NO_ACTION
    for core in range(len(owned)):
        owned[core] += cache.moves[action, core]
        cache.chosen[run, first + core] = owned[core] * active[core]
