"""`horizon` keeps the limit, and beats what it should."""

from dataclasses import replace

import numpy as np
import pytest

from cosim.managers.horizon.manager import Horizon
from cosim.platform import Memory
from cosim.platforms import named_platform
from cosim.workload.program import Task
from cosim_replay import Decision, Manager, bpi, compare, run, run_batch
from cosim_replay.chip import build_chip

LIMITS_C = [75, 70, 65]


def overshoots_k(summaries):
    return np.array([summary.peak_c - summary.limit_c for summary in summaries])


@pytest.mark.parametrize("lpm", ["comet", "3qutm"])
@pytest.mark.parametrize("workload", ["mix", "mix-16"])
def test_no_epoch_passes_the_limit(workload, lpm):
    assert overshoots_k(run_batch(workload, "horizon", limit_c=LIMITS_C, lpm=lpm)).max() <= 0


@pytest.mark.parametrize("lpm", ["comet", "3qutm"])
def test_traffic_that_moves_from_bank_to_bank_keeps_the_limit(lpm):
    workload, limits_c = "synthetic-dnn:seed=2", [75, 72, 70, 68, 65]
    runs = run_batch(workload, "horizon", platform="3d-16core", limit_c=limits_c, lpm=lpm)
    assert overshoots_k(runs).max() <= 0


def test_it_beats_the_best_fixed_setting():
    planned, static = compare("mix", ["horizon", "best-static"], limit_c=65).rows
    assert planned.keeps_limit and static.keeps_limit
    assert planned.settled.sustained_response_s < 0.95 * static.settled.sustained_response_s


def test_it_runs_flat_out_where_the_limit_does_not_bind(hot):
    free, fixed = (
        run(hot, name, limit_c=85).summary for name in ("horizon:decision_us=0", "fixed")
    )
    assert free.mean_response_s == pytest.approx(fixed.mean_response_s, rel=1e-6)


def test_far_from_the_limit_it_hardly_pays_for_decisions(workload, program):
    one_each = workload(*[Task(program(), repeats=20)] * 4)
    every_epoch, held, fixed = (
        run(one_each, name, limit_c=85).summary.makespan_s
        for name in ("fixed:decision_us=50", "horizon:decision_us=50", "fixed")
    )
    assert 0.2 < (held - fixed) / (every_epoch - fixed) < 0.3


def test_a_lone_task_is_kept_off_the_core_that_decides(workload, program):
    lone = workload(Task(program(), repeats=5))
    assert run(lone, "horizon", limit_c=85).summary.makespan_s == pytest.approx(0.05, rel=1e-6)


def test_runs_of_a_batch_hold_their_plans_as_each_would_alone():
    together = run_batch("mix", "horizon", limit_c=LIMITS_C, lpm="3qutm")
    alone = [run("mix", "horizon", limit_c=limit_c, lpm="3qutm").summary for limit_c in LIMITS_C]
    assert [s.mean_response_s for s in together] == [s.mean_response_s for s in alone]


@pytest.mark.parametrize(
    ("recording", "limit_c", "most"),
    [
        ("hotsniper-parsec-4core/bodytrack-2_4GHz", 65, 1.0),
        ("hotsniper-parsec-4core/blackscholes-3_4GHz", 65, 1.05),
        ("comet-3d-16core/fft_ondemand", 65, 0.95),
        ("comet-3d-16core/ocean.ncont_tsp", 67, 1.02),
    ],
)
def test_real_programs_keep_the_limit_at_about_the_best_fixed_speed(
    shared, recording, limit_c, most
):
    folder, lpm = shared / "formats" / "public" / recording, "3qutm" if "3d" in recording else None
    names = ["horizon", "best-static"]
    planned, static = compare(folder, names, limit_c=limit_c, epoch_ms=1, lpm=lpm).rows
    assert planned.keeps_limit
    assert planned.settled.sustained_response_s < most * static.settled.sustained_response_s


def test_it_puts_banks_to_sleep_before_it_slows_a_task_that_needs_none(workload, program):
    computing = workload(*[Task(program(work_w=14.0), repeats=20)] * 4)
    assert run(computing, "horizon:decision_us=0", limit_c=70).summary.makespan_s < 0.2 * 1.03


@pytest.mark.parametrize(
    "sensors", ["noise_k=0.5", "step_k=1", "delay_epochs=2", "noise_k=0.5,blocks=C_*|B_?"]
)
def test_poor_sensors_cost_little_overshoot(sensors):
    assert (
        overshoots_k(run_batch("mix", "horizon", limit_c=LIMITS_C, sensors=sensors)).max() <= 0.25
    )


@pytest.mark.parametrize("factor", [0.9, 1.1])
def test_a_wrong_model_costs_little_overshoot(hot, factor):
    model = build_chip(hot.platform).thermal
    wrong = Horizon(model=replace(model, output_gain=factor * model.output_gain))
    assert -1 < overshoots_k(run_batch("mix", wrong, limit_c=[70, 65])).max() <= 0.25


def test_it_does_not_race_on_a_cold_sink():
    def duration_s(manager):
        return run("mix", manager, limit_c=65, start="ambient").summary.mean_response_s

    (row,) = compare("mix", ["horizon"], limit_c=65).rows
    sustained_s = row.settled.sustained_response_s
    assert sustained_s - duration_s("horizon") < 0.8 * (
        sustained_s - duration_s("horizon:credit_k=inf")
    )


@pytest.mark.parametrize(("workload", "lpm"), [("fp", "comet"), ("train-compute", "3qutm")])
def test_the_second_objective_lowers_energy_times_delay(workload, lpm):
    def product(manager):
        summary = run(workload, manager, limit_c=90, lpm=lpm).summary
        return summary.energy_j * summary.makespan_s

    rivals = ["horizon", *(f"fixed:ghz={ghz}" for ghz in (2, 3, 4))]
    assert product("horizon:objective=edp") < min(map(product, rivals))


def test_it_finds_the_misses_that_a_cpi_stack_books_as_computing():
    # Most of sort's misses feed branches; taking them for computing would keep its banks asleep.
    top_s, saving_s = (
        run("sort", name).summary.makespan_s for name in ("fixed", "horizon:objective=edp")
    )
    assert saving_s < 0.7 * run("sort", "fixed:asleep=all").summary.makespan_s
    assert saving_s >= top_s


@pytest.fixture(scope="module")
def blind_rows(tmp_path_factory):
    """With the true model, with an identified one and estimated powers, and unmanaged."""
    tmp_path = tmp_path_factory.mktemp("blind")

    class Shuffler(Manager):
        def start(self, setup):
            self.rng = np.random.default_rng(0)

        def decide(self, seen):
            if seen.epoch[0, 0] % 100:
                return Decision()
            return Decision(self.rng.integers(1, 5, 4), move_to=self.rng.permutation(4))

    ddr = named_platform("ddr")
    chip = replace(ddr, stacks=ddr.stacks[:1], memory=Memory())
    logged = run(["fp", "fp"], Shuffler(), platform=chip, duration_s=20, start="ambient")
    bpi.save_model(bpi.fit(logged), tmp_path / "model")
    names = ["horizon", f"horizon:bpi={tmp_path / 'model'}", "fixed"]
    return compare("mix", names, platform=chip, limit_c=52).rows


def test_an_identified_model_keeps_the_limit(blind_rows):
    _, blind, fixed = blind_rows
    assert fixed.settled.settled_peak_c > 54
    assert max(blind.summary.peak_c, blind.settled.settled_peak_c) < 52.5


def test_an_identified_model_is_nearly_as_fast(blind_rows):
    true, blind, _ = blind_rows
    assert blind.settled.sustained_response_s < 1.03 * true.settled.sustained_response_s


def test_it_holds_the_coolest_setting_if_nothing_keeps_the_limit(hot, caplog):
    epochs = run(hot, "horizon", limit_c=45, duration_s=0.02).epochs
    assert (epochs.filter(like="frequency_ghz.") == 1).all(axis=None)
    assert (epochs["sleeping_banks"] == 128).all()
    assert "no fixed setting keeps 45 °C" in caplog.text


def test_the_optimum_keeps_the_limit_and_gains_from_knowing_the_future():
    workload = "synthetic-dnn:ms=60"
    best, online = (run(workload, name, limit_c=65).summary for name in ("optimum", "horizon"))
    assert best.epochs_over_limit == 0
    assert best.mean_response_s < online.mean_response_s
