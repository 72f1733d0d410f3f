"""The closed loop against physics, and against runs that can be worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.errors import ManagerError, ThermalRunawayError
from cosim.managers.api import Combined
from cosim.thermal.leakage import BANK_LEAKAGE, CORE_LEAKAGE
from cosim.workload.program import Task
from cosim_replay import Decision, Manager, Options, run, run_batch
from cosim_replay.chip import build_chip
from cosim_replay.experiment import prepare
from cosim_replay.simulation import Simulation


@given(ghz=st.floats(1, 4), epoch_ms=st.sampled_from([0.25, 1]))
def test_computing_takes_time_in_inverse_proportion_to_frequency(workload, program, ghz, epoch_ms):
    summary = run(workload(program()), f"fixed:ghz={ghz}", epoch_ms=epoch_ms).summary
    assert summary.makespan_s == pytest.approx(0.010 * 4 / ghz)
    assert summary.instructions == 40e6


def test_a_run_that_ends_on_an_epoch_takes_no_further_one(hot):
    assert run(replace(hot, tasks=hot.tasks[:2]), "fixed").summary.epochs == 200


def test_dynamic_energy_follows_the_square_of_the_voltage(workload, program):
    for ghz, volts in ((4, 1.4), (2, 1.0), (1, 0.8)):
        summary = run(workload(program(work_w=6.0)), f"fixed:ghz={ghz}").summary
        work_j, idle_j = 6.0 * 0.010 / 1.4**2, 4 * 0.41888 * summary.makespan_s
        assert summary.core_dynamic_j == pytest.approx(volts**2 * (work_j + idle_j), rel=1e-5)


def test_leakage_follows_the_last_temperatures_the_voltage_and_the_bank_mode(hot):
    epochs = run(hot, "fixed:ghz=3,asleep=16", start="ambient").epochs
    kelvin = epochs.filter(like="temperature_c.").to_numpy(float)[49] + 273.15
    factors = np.where(np.arange(128) < 16, 0.01, 1)
    assert epochs["core_leakage_w"][50] == pytest.approx(CORE_LEAKAGE(kelvin[:4]).sum(), rel=1e-4)
    assert epochs["bank_leakage_w"][50] == pytest.approx(BANK_LEAKAGE(kelvin[4:]) @ factors, 1e-4)


@pytest.mark.parametrize(("costs", "factor"), [("comet", 0.1), ("3qutm", 0.299)])
def test_low_power_mode_slows_accesses_and_makes_them_cheaper(workload, program, costs, factor):
    stalled = workload(program(stalled=0.5))
    awake, asleep = (run(stalled, f"fixed:asleep={n}", lpm=costs).summary for n in (0, "all"))
    assert awake.bank_dynamic_j == pytest.approx(10 * 128 * 50 * 20.55e-9, rel=1e-4)
    assert asleep.bank_dynamic_j == pytest.approx(factor * awake.bank_dynamic_j, rel=1e-4)
    assert asleep.bank_refresh_j == pytest.approx(128 * 3.55e-3 / 7.8 * asleep.makespan_s, 1e-4)
    assert asleep.makespan_s > awake.makespan_s
    assert asleep.lpm == costs


def test_energy_is_counted_once(hot):
    result = run(hot, "ondemand+lowpower", limit_c=66)
    block_w = result.epochs.filter(regex=r"^power_w\.").to_numpy(float)
    assert result.summary.energy_j == pytest.approx(block_w.sum() * 1e-3, rel=1e-5)


@pytest.mark.parametrize("match", [None, "comet"])
def test_single_precision_steps_agree_with_the_model_in_double(hot, match):
    epochs = run(hot, "ondemand+lowpower", limit_c=55, start="ambient", match=match).epochs
    model = build_chip(hot.platform, 1e-3, match).thermal
    state, expected_c = np.zeros(model.states), []
    for power_w in epochs.filter(regex=r"^power_w\.").to_numpy(float):
        state = model.step(state, power_w)
        expected_c.append(model.temperature_k(state) - 273.15)
    assert epochs.filter(like="temperature_c.").to_numpy() == pytest.approx(
        np.array(expected_c), abs=1e-4
    )


def test_a_warm_start_is_the_steady_state_of_the_fastest_setting_within_the_limit(
    workload, program
):
    steady = workload(*[program(length_ms=100, work_w=9.0)] * 4)
    start = run(steady, limit_c=68).summary.start
    ghz = float(start.removeprefix("warm (").removesuffix(" GHz)"))
    peak_c = run(steady, f"fixed:ghz={ghz}", limit_c=68).epochs["peak_c"][:-1]
    assert peak_c.max() <= 68
    assert np.ptp(peak_c) < 0.005
    faster = run(steady, f"fixed:ghz={ghz + 0.1}", limit_c=68, duration_s=30, history=False)
    assert faster.summary.peak_c > 68


def test_banks_start_asleep_if_no_frequency_keeps_the_limit(hot):
    assert "banks asleep" in run(hot, limit_c=58).summary.start


def test_a_limit_out_of_reach_is_pointed_out(hot, caplog):
    run(hot, limit_c=40)
    assert "no fixed setting keeps 40 °C" in caplog.text


def test_a_run_gives_the_same_bits_alone_and_in_any_batch(hot):
    limits_c = [64.0, 66.0, 67.0, 68.0, 75.0]
    batch = run_batch(hot, "ondemand+lowpower", limit_c=limits_c)
    assert len({summary.epochs for summary in batch}) > 2
    assert batch == [run(hot, "ondemand+lowpower", limit_c=c).summary for c in limits_c]


def test_restarting_one_run_leaves_the_others_alone(hot):
    experiment = prepare(hot, Options())
    simulation = Simulation(experiment.chip, [experiment.point()] * 2)
    for epoch in range(30):
        if epoch == 20:
            early = simulation.state.temperature_c[0].copy()
            simulation.restart(np.array([1]), [experiment.point()])
        simulation.step(Decision(frequency_ghz=2.0))
    assert simulation.observation.epoch[:, 0].tolist() == [30, 10]
    for _ in range(10):
        simulation.step(Decision())
    assert np.array_equal(simulation.state.temperature_c[1], early)


def test_a_duration_repeats_the_workload(workload, program):
    summary = run(workload(program()), "fixed", duration_s=0.0355).summary
    assert (summary.epochs, summary.makespan_s, summary.tasks_finished) == (36, 0.0355, 3)
    assert summary.instructions == pytest.approx(3.55 * 40e6)
    assert summary.mean_response_s == pytest.approx(0.010)


def test_a_decision_costs_its_stated_time(workload, program):
    summary = run(workload(program(length_ms=90)), "fixed:decision_us=100").summary
    assert summary.makespan_s == pytest.approx(0.100, rel=2e-3)


class Thrifty(Manager):
    decision_us = 100.0

    def __init__(self, spared_us):
        self.spared_us = spared_us

    def decide(self, seen):
        return Decision(spared_us=self.spared_us if seen.epoch[0, 0] % 2 else None)


def test_a_decision_pays_only_for_what_it_does_not_spare(workload, program):
    both = Combined(Thrifty(100.0), Thrifty(60.0))  # 200 µs and 40 µs by turns
    summary = run(workload(program(length_ms=88)), both).summary
    assert summary.makespan_s == pytest.approx(0.100, rel=2e-3)


@pytest.mark.parametrize("spared_us", [-1.0, np.nan])
def test_a_decision_cannot_spare_less_than_nothing(workload, program, spared_us):
    with pytest.raises(ManagerError, match="epoch 1: spared_us must be 0 or more"):
        run(workload(program()), Thrifty(spared_us))


@pytest.mark.parametrize("start", ["warm", "ambient"])
def test_thermal_runaway_is_an_error(workload, program, start):
    furnace = workload(*[Task(program(work_w=5000.0), repeats=100)] * 4)
    with pytest.raises(ThermalRunawayError, match="thermal runaway"):
        run(furnace, "fixed", start=start)
