import re
import warnings
from pathlib import Path

import gymnasium
import numpy as np
import pytest
from gymnasium.error import InvalidAction, ResetNeeded
from gymnasium.utils.env_checker import check_env
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from cosim.errors import SettingError
from cosim_replay import run
from cosim_replay.gym.envs import ThermalEnv, ThermalVectorEnv

ID = "cosim_replay.gym:Cosim-v0"
SHORT = "synthetic-mix:ms=10"


def episode(env, action):
    env.reset(seed=0)
    steps = [env.step(action)]
    while not any(steps[-1][2:4]):
        steps.append(env.step(action))
    return steps


@pytest.mark.parametrize(
    ("interface", "platform", "shape", "slots"),
    [
        ("paper", "3d-4core", (143,), 5),
        ("paper", "3d-16core", (179,), 17),
        ("extended", "3d-4core", (4, 28), 5),
        ("raw", "3d-4core", (411,), 132),
        ("raw", "ddr", (75,), 20),
    ],
)
def test_gymnasiums_checker_has_no_complaint(interface, platform, shape, slots):
    env = gymnasium.make(
        ID, workloads=SHORT, interface=interface, platform=platform, limit_c=(65, 75)
    )
    assert (env.observation_space.shape, env.action_space.shape) == (shape, (slots,))
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        check_env(env.unwrapped)


def test_an_episode_is_the_run_that_its_actions_describe():
    env = ThermalEnv(SHORT, "raw", limit_c=70)
    steps = episode(env, [15] * 4 + [1] * 16 + [0] * 112)
    expected = run(SHORT, "fixed:ghz=2.5,asleep=16", limit_c=70).summary
    assert steps[-1][2:4] == (True, False)
    assert len(steps) == expected.epochs
    for figure in ("makespan_s", "energy_j", "peak_c"):
        assert getattr(env.summary(), figure) == getattr(expected, figure)
    with pytest.raises(ResetNeeded):
        env.step(env.action_space.sample())


def test_a_duration_truncates():
    steps = episode(ThermalEnv(SHORT, "extended", duration_s=0.05), [0] * 5)
    assert (len(steps), *steps[-1][2:4]) == (50, False, True)


def test_thermal_runaway_terminates(workload, program):
    furnace = workload(*[program(work_w=1000)] * 4)
    env = ThermalEnv(furnace, "extended", start="ambient", duration_s=1)
    *_, terminated, truncated, info = episode(env, [15] * 4 + [0])[-1]
    assert (terminated, truncated) == (True, False)
    assert info["peak_c"] >= 200


@pytest.mark.parametrize(("level", "speed"), [(15, 1.0), (5, 0.5), (0, 0.25)])
def test_the_speed_reward_is_the_share_of_full_speed_that_is_lost(workload, program, level, speed):
    env = ThermalEnv(workload(*[program(40)] * 4), "extended", limit_c=60, start="ambient")
    _, reward, _, _, info = episode(env, [level] * 4 + [0])[3]
    assert info["reward_speed"] == pytest.approx(speed - 1, abs=1e-3)
    assert info["reward_energy"] == pytest.approx(-0.08 * info["power_w"] / 40)
    assert info["reward_overshoot"] == 0
    assert reward == pytest.approx(info["reward_speed"] + info["reward_energy"])


def test_overshoot_is_penalised_from_just_under_the_limit(hot):
    steps = episode(ThermalEnv(hot, "extended", limit_c=66), [15] * 4 + [0])
    over_k = np.array([info["peak_c"] - 66 for *_, info in steps])
    penalty = np.array([info["reward_overshoot"] for *_, info in steps])
    assert over_k.max() > 1
    assert (np.diff(penalty[np.argsort(over_k)]) <= 0).all()
    assert (penalty[over_k > -0.2] < 0).all()


@pytest.mark.parametrize("interface", ["paper", "extended", "raw"])
def test_runs_of_a_batch_end_and_restart_as_separate_environments_do(interface):
    given = {"workloads": SHORT, "interface": interface, "lpm": "3qutm"}
    native = RecordEpisodeStatistics(gymnasium.make_vec(ID, 3, **given))
    apart = gymnasium.make_vec(ID, 3, vectorization_mode="sync", **given)
    assert isinstance(native.unwrapped, ThermalVectorEnv)
    np.testing.assert_array_equal(native.reset(seed=0)[0], apart.reset(seed=0)[0])
    native.action_space.seed(0)
    for _ in range(60):
        actions = native.action_space.sample()
        (*ours, _), (*theirs, _) = native.step(actions), apart.step(actions)
        for one, other in zip(ours, theirs, strict=True):
            np.testing.assert_array_equal(one, other)
        assert ours[0] in native.observation_space
    assert native.episode_count >= 6


def test_episodes_draw_workloads_and_limits_from_the_seed():
    env = ThermalVectorEnv(32, ["fp", "sort"], "extended", limit_c=(65, 75), start="varied")
    _, info = env.reset(seed=1)
    assert {env.summary(index).workload for index in range(32)} == {"fp", "sort"}
    assert 65 <= info["limit_c"].min() < 68 < 72 < info["limit_c"].max() <= 75
    assert (info["peak_c"] < info["limit_c"] + 0.3).all()
    assert (env.reset(seed=1)[1]["peak_c"] == info["peak_c"]).all()
    assert (env.reset(seed=2)[1]["limit_c"] != info["limit_c"]).all()


@pytest.mark.parametrize("action", [[16, 0, 0, 0, 0], [0, 0, 0, 0, -1], [0.5] * 5, [0] * 4])
def test_invalid_actions_are_refused(action):
    env = ThermalEnv(SHORT, "extended")
    with pytest.raises(ResetNeeded):
        env.step([0] * 5)
    env.reset()
    with pytest.raises(InvalidAction):
        env.step(action)


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"interface": "papr"}, "did you mean 'paper'"),
        ({"limit_c": (75, 65)}, "lowest, highest"),
        ({"throttle_c": 80}, "no option throttle_c"),
        ({"limitc": 80}, "did you mean 'limit_c'"),
        ({"num_envs": 0}, "at least 1"),
    ],
)
def test_bad_arguments_are_named(given, message):
    with pytest.raises(SettingError, match=message):
        ThermalVectorEnv(**given)


def test_the_documented_agent_trains():
    pytest.importorskip("stable_baselines3")
    page = (Path(__file__).parents[2] / "docs" / "gymnasium.md").read_text(encoding="utf-8")
    (example,) = (code for code in re.findall(r"```python\n(.*?)```", page, re.S) if "PPO" in code)
    names = {}
    exec(example.replace("20_000", "5_000"), names)
    assert names["after"] > names["before"] + 20
