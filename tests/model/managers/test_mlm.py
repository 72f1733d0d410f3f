"""Toy problems with known best policies, one for each of MLM's learners."""

import numpy as np
import pytest

from cosim.errors import SettingError
from cosim.managers.mlm import WAY_MOVES, Mlm
from cosim.managers.q_learning import Team, respond

SEEDS = range(3)


def test_q_values_reach_bellmans_fixed_point():
    """Two states with costs e and 1; action 1 changes state. The fall in cost is worth 1."""
    given = Mlm(alpha=0.2, gamma=0.5, epsilon=0.5).parameters()
    team, state = Team.of(np.array([0]), 0, np.array([0]), 2, 2), 0
    for _ in range(3000):
        state ^= respond(given, team, 0, 0, state, (np.e, 1.0)[state])
    assert team.values[0, 0] == pytest.approx(np.array([[0.5, 1.0], [0.0, -0.5]]), abs=1e-6)


def test_exploration_is_uniform_over_the_allowed_actions():
    given, team = Mlm(epsilon=1).parameters(), Team.of(np.array([0]), 0, np.array([0]), 1, 4)
    team.allowed[2] = False
    actions = [respond(given, team, 0, 0, 0, 1.0) for _ in range(3000)]
    assert np.bincount(actions) == pytest.approx([1000, 1000, 0, 1000], rel=0.1)


def test_there_are_nineteen_moves_and_the_first_changes_nothing():
    assert WAY_MOVES.shape == (19, 4) and not WAY_MOVES[0].any()


def late_settings(run, knob, world, epochs=1500):
    """The knob's values in the last third of a run in which `world` answers each setting."""
    setting = getattr(run.seen, knob)[0]
    history = [run.step(**world(setting)) and setting.copy() for _ in range(epochs)]
    return np.array(history[2 * epochs // 3 :])


def clock_world(best_ghz):
    """Work goes as the frequency, and power so that the energy-delay product is least at one."""

    def world(ghz):
        power_w = ghz**2 * (1 + np.abs(ghz - best_ghz))
        return {"instructions": 1e6 * ghz, "core_power_w": power_w, "total_power_w": power_w.sum()}

    return world


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("best_ghz", [2.0, 2.7, 3.2])
@pytest.mark.parametrize(("agents", "knob"), [("cores", "frequency_ghz"), ("uncore", "uncore_ghz")])
def test_clock_agents_find_the_best_frequency(bench, agents, knob, best_ghz, seed):
    run = bench(Mlm(agents=agents), "mlm-4core", seed)
    assert np.mean(late_settings(run, knob, clock_world(best_ghz)) == best_ghz) > 0.85


@pytest.mark.parametrize("best_ghz", [2.0, 3.2])
@pytest.mark.parametrize("shared_table", [True, False])
def test_the_papers_three_states_find_either_end(bench, shared_table, best_ghz):
    manager = Mlm(agents="cores", level_in_state=False, shared_table=shared_table)
    ghz = late_settings(bench(manager, "mlm-4core"), "frequency_ghz", clock_world(best_ghz))
    assert np.mean(ghz == best_ghz) > 0.8


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("reward", "counter", "power"),
    [("traffic", "dram_accesses", -1), ("tpi", "instructions", 1), ("energy", "total_power_w", -1)],
)
def test_the_cache_agent_gives_the_ways_to_the_core_that_uses_them(
    bench, reward, counter, power, seed
):
    def world(ways):
        steady = {"instructions": 1e6, "dram_accesses": 1e3, "total_power_w": 10.0}
        return steady | {counter: steady[counter] * (1 + ways[2]) ** float(power)}

    run = bench(Mlm(agents="cache", cache_reward=reward), "mlm-4core", seed)
    ways = late_settings(run, "cache_ways", world)
    assert ways[:, 2].mean() > 11
    assert ways.min() >= 0 and (ways.sum(axis=1) == 12).all()


def test_an_idle_core_keeps_its_frequency_and_lends_its_ways(bench):
    run, busy = bench(Mlm(epsilon=1), "mlm-4core"), np.array([1, 0, 1, 1])
    for _ in range(50):
        run.step(instructions=1e6 * busy, active=busy, core_power_w=1, total_power_w=9)
        assert (run.ghz[1], run.seen.cache_ways[0, 1], run.seen.cache_ways.sum()) == (3.2, 0, 9)


def test_the_guard_is_on_only_where_cores_lie_on_memory(bench):
    assert bench(Mlm()).heat(banks_c=75).step().ghz == [1.0] * 4
    assert bench(Mlm(), "mlm-4core").heat(banks_c=75).step().ghz == [3.2] * 4


def test_an_agent_without_its_knob_is_refused(bench):
    with pytest.raises(SettingError, match="no uncore agent, as the uncore of 3d-4core has one"):
        bench(Mlm(agents="cores-uncore"))
