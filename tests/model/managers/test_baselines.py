"""Each baseline's rules, against decisions worked out by hand from its description."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.errors import SettingError
from cosim.managers.coremem import CoreMem
from cosim.managers.fastcool import FastCool
from cosim.managers.fbtm import Fbtm, fuzzy_steps
from cosim.managers.groups import core_groups, take_lowest
from cosim.managers.tsp import Tsp
from cosim.managers.tuned import TUNED
from cosim.platform import LOW_POWER_COSTS, Memory
from cosim.platforms import named_platform

BANKS = np.arange(128)


def columns(*numbers):
    return np.flatnonzero(np.isin(BANKS % 16, numbers)).tolist()


def hot_spot_c(peak_c):
    """Bank 5 is the hottest, then 6, 7 and so on."""
    return peak_c - 0.1 * ((BANKS - 5) % 128)


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 9)), min_size=1), st.integers(0, 60))
def test_take_lowest_equals_sorting(entries, budget):
    keys, weights = np.array(entries, float).T.copy()
    ranked, order = np.argsort(keys, kind="stable"), np.arange(len(keys))[::-1].copy()
    count = take_lowest(keys, weights, float(budget), order)
    assert sorted(order[:count]) == sorted(ranked[np.cumsum(weights[ranked]) <= budget])
    assert sorted(order) == list(range(len(keys)))


def test_a_group_is_a_core_with_the_banks_in_line_or_else_with_all():
    assert set(core_groups(named_platform("3d-4core"))[1]) == {1, *np.add(columns(2, 3, 6, 7), 4)}
    assert set(core_groups(named_platform("ddr"))[1]) == {1, *range(4, 20)}


@pytest.mark.parametrize(("slack_k", "channels"), [(1.6, 0), (1.4, 2), (0.9, 4), (0.4, 6), (0, 8)])
def test_coremem_puts_more_of_the_hottest_channels_to_sleep(bench, slack_k, channels):
    run = bench(CoreMem(form="untuned")).heat(banks_c=hot_spot_c(75 - slack_k)).step()
    assert run.asleep == columns(*range(5, 5 + channels))
    assert run.ghz == [4.0] * 4


def test_coremem_treats_only_the_side_with_less_slack(bench):
    cores_first = bench(CoreMem(form="untuned")).heat(64.5, hot_spot_c(74)).step()
    assert not cores_first.asleep and min(cores_first.ghz) < 4
    memory_first = bench(CoreMem(form="untuned")).heat(63, hot_spot_c(74)).step()
    assert memory_first.asleep and min(memory_first.ghz) == 4


def test_coremem_spreads_its_stalls_evenly_and_sets_bases_once_a_window(bench):
    run = bench(CoreMem(form="untuned")).heat(cores_c=62)
    early = np.array([run.step().ghz for _ in range(4)])
    late = np.array([run.step().ghz for _ in range(4)])
    assert np.sort(early, axis=0).tolist() == [[3.3] * 4] + [[4.0] * 4] * 3
    assert np.sort(late, axis=0).tolist() == [[2.6] * 4] + [[3.3] * 4] * 3
    assert run.heat(cores_c=65.1).step().ghz == [1.0] * 4


def test_coremem_gives_cores_beside_their_memory_the_whole_limit(bench):
    assert bench(CoreMem(form="untuned"), "ddr").heat(cores_c=70).step().ghz == [4.0] * 4


def test_coremem_as_compared_is_two_separate_latches(bench):
    run = bench(CoreMem(form="compared"))
    assert run.step(utilisation=[1, 0.5, 0.1, 1], active=[1, 1, 1, 0]).ghz == [4, 4, 3.2, 1]
    run.heat(65.5, hot_spot_c(75.15)).step()
    assert (run.ghz, run.asleep) == ([1.0] * 4, [5, 6])
    assert (run.heat(60.5, 70.5).step().ghz, run.asleep) == ([1.0] * 4, [5, 6])
    assert (run.heat(59.5, 69.5).step().ghz[0], run.asleep) == (4.0, [])


def test_fastcool_closes_from_the_centre_and_opens_a_kelvin_lower(bench):
    run, counts = bench(FastCool(form="untuned")), []
    for peak_c in (71.9, 72.1, 73.1, 74.1, 75.1, 74.1, 73.9, 72.9, 71.9, 70.9):
        counts.append(len(run.heat(banks_c=peak_c).step(bank_accesses=1000).asleep) // 8)
        assert run.ghz == [1.0 if counts[-1] == 16 else 4.0] * 4
        if counts[-1] in (4, 12):
            expected = {4: columns(5, 6, 9, 10), 12: np.setdiff1d(BANKS, columns(0, 3, 12, 15))}
            assert run.asleep == list(expected[counts[-1]])
    assert counts == [0, 4, 8, 12, 16, 16, 12, 8, 4, 0]


@pytest.mark.parametrize("accesses", [100, 6000, 20_000], ids=["few", "slow", "unstable"])
def test_fastcool_moves_nothing_when_it_would_not_pay(bench, accesses):
    assert not bench(FastCool(form="untuned")).heat(banks_c=73).step(bank_accesses=accesses).asleep


@pytest.mark.parametrize(
    ("slack", "ipc", "steps"),
    [
        (-1, 0, -3),
        (0, 2, -2),
        (3 / 8, 0, -1),
        (3 / 8, 2, 0),
        (1, 0, 1),
        (2, 2, 2),
        (3 / 16, 1, -1.5),
    ],
)
def test_fbtm_follows_its_rule_table(slack, ipc, steps):
    assert fuzzy_steps(float(slack), float(ipc)) == pytest.approx(steps)


def test_fbtm_rests_the_least_used_banks_and_slows_only_the_hot_group(bench):
    run = bench(Fbtm(form="untuned")).heat(banks_c=np.where(BANKS == 0, 75, 45))
    assert run.step(bank_accesses=100, ipc=2).asleep == list(range(6))
    assert run.ghz == [3.6, 4.0, 4.0, 4.0]
    assert run.step(bank_accesses=np.where(BANKS < 5, 100, 0)).asleep == list(range(5, 128))


def test_tsp_takes_the_highest_frequency_within_hotsnipers_budget(bench):
    chip = named_platform("ddr")
    run = bench(Tsp(form="untuned"), replace(chip, stacks=chip.stacks[:1], memory=Memory()))
    active, power_w = np.array([True, True, False, True]), np.array([20, 30, 0.27, 40])
    run.step(limit_c=60, active=active, core_power_w=power_w, power_w=power_w)

    resistance = run.chip.resistance_k_w
    budget_w = np.min((15 - 0.27 * resistance[2]) / resistance[active].sum(axis=0))
    levels_ghz = np.array(chip.cores.clock.levels_ghz)
    static_w = np.interp(levels_ghz, [1, 4], [0.27, 0.92])
    fits = static_w + (power_w[:, None] - 0.92) * (levels_ghz / 4) ** 3 <= budget_w
    assert run.ghz == np.where(active, (fits * levels_ghz).max(axis=1), 1.0).tolist()
    assert 1 < run.ghz[3] < run.ghz[1] < run.ghz[0] < 4


def test_a_given_parameter_wins_over_the_tuning_for_the_platform():
    platform = named_platform("3d-16core").with_low_power(LOW_POWER_COSTS["3qutm"])
    filled, tuning = CoreMem(window=7).on(platform), TUNED["coremem"]["3d-16core 3qutm"]
    assert {name: getattr(filled, name) for name in tuning} == tuning | {"window": 7}
    assert CoreMem().on(named_platform("ddr")) == CoreMem(**CoreMem.untuned())


@pytest.mark.parametrize(
    ("kind", "parameters", "cause"),
    [
        (CoreMem, {"step_k": 0}, "bad value 0 for step_k"),
        (CoreMem, {"margin_k": float("nan")}, "bad value nan for margin_k"),
        (CoreMem, {"form": "compared", "window": 3}, "has no parameter window"),
        (Fbtm, {"form": "compared"}, "no 'compared' form"),
        (Fbtm, {"sleep_share": 2}, "sleep_share"),
    ],
)
def test_bad_parameters_are_named(kind, parameters, cause):
    with pytest.raises(SettingError, match=cause):
        kind(**parameters)
