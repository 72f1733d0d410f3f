"""The planners and the baselines in closed loop, on synthetic workloads."""

import logging
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.errors import ManagerError
from cosim.managers.compiled import note_once
from cosim.platform import Cores, Platform, comet_clock
from cosim.thermal import layouts
from cosim.thermal.stack import Block
from cosim.workload.program import Task, Workload
from cosim.workload.synthetic import Phase, program_of
from cosim_replay import compare, run, run_batch
from cosim_replay.experiment import prepare
from cosim_replay.mlm_table import COLUMNS, mlm_table
from cosim_replay.options import Options
from cosim_replay.planning.best_static import Choice, Menu
from cosim_replay.planning.dca_dvfs import knapsack

PHASED = "synthetic-mix:ms=100,seed=3"


def row(workload, manager, **options):
    return compare(workload, [manager], **options).rows[0]


@pytest.fixture(scope="module")
def flat():
    """A 2D chip without memory, whose cores each have a small hot part and a large cool one."""
    die = layouts.core_die((2, 2))
    parts = [
        Block(
            f"{core.name}_{name}",
            core.left_m + at * core.width_m,
            core.bottom_m,
            share * core.width_m,
            core.height_m,
        )
        for core in die.layers[0].blocks
        for name, at, share in (("ALU", 0, 0.25), ("L2", 0.25, 0.75))
    ]
    die = replace(die, layers=(replace(die.layers[0], blocks=tuple(parts)), *die.layers[1:]))
    names = tuple((f"C_{core}_ALU", f"C_{core}_L2") for core in range(4))
    platform = Platform("flat", (die,), Cores(names, comet_clock(), idle_w=(0.3, 0.1)))
    steady = program_of("steady", [Phase(0.1, 0.4, 1e-4, 1, 64, 0.7)], platform)
    hot_part_first = replace(steady, energy_j=steady.energy_j[..., ::-1])
    return Workload("synthetic", (Task(hot_part_first),) * 3, platform)


@pytest.mark.parametrize(("limit_c", "lpm"), [(69, "comet"), (64, "comet"), (66, "3qutm")])
def test_best_static_keeps_the_limit_and_nearly_matches_a_full_search(limit_c, lpm):
    best = row(PHASED, "best-static", limit_c=limit_c, lpm=lpm)
    assert best.keeps_limit

    experiment = prepare(PHASED, Options(limit_c=limit_c, lpm=lpm))
    menu, time_s = Menu(experiment.chip, experiment.workload), best.summary.mean_response_s
    rivals = np.argwhere((menu.peak_c < limit_c + 0.5) & (menu.response_s < 1.01 * time_s))
    trials = menu.replay([Choice(*pair) for pair in rivals.tolist()], experiment.point())
    assert time_s <= 1.015 * min(t.response_s for t in trials if t.peak_c <= limit_c)


def test_best_static_beats_every_plain_fixed_setting_that_keeps_the_limit():
    plain = [f"fixed:ghz={ghz},asleep={n}" for ghz in (2, 2.5, 3, 4) for n in (0, 8, 16, 32)]
    best, *rows = compare(PHASED, ["best-static", *plain], limit_c=67).rows
    safe_s = [other.summary.mean_response_s for other in rows if other.keeps_limit]
    assert 0 < len(safe_s) < len(rows) and best.summary.mean_response_s <= min(safe_s)


def test_best_static_plans_for_each_limit_of_a_batch():
    impossible, low, high, loose = run_batch(PHASED, "best-static", limit_c=[40, 64, 69, 99])
    assert low.peak_c <= 64 < high.peak_c <= 69
    assert loose.makespan_s == pytest.approx(run(PHASED, "fixed").summary.makespan_s, rel=1e-3)
    assert (
        impossible.makespan_s
        == run(PHASED, "fixed:ghz=1,asleep=all", limit_c=40).summary.makespan_s
    )


@pytest.mark.parametrize("options", [{"duration_s": 20}, {"arrivals": "poisson", "seed": 4}])
def test_best_static_keeps_the_limit_in_long_runs_and_with_arrivals(options):
    assert run(PHASED, "best-static", limit_c=67, history=False, **options).summary.peak_c <= 67


@given(st.data())
def test_the_knapsack_equals_trying_everything(data):
    grid = st.lists(st.lists(st.integers(0, 9), min_size=3, max_size=3), min_size=3, max_size=3)
    weights, costs = np.array(data.draw(grid)), np.array(data.draw(grid), float)
    weights -= weights.min(axis=1, keepdims=True)
    capacity, rows = data.draw(st.integers(0, 20)), np.arange(3)
    fitting = [c for c in product(range(3), repeat=3) if weights[rows, c].sum() <= capacity]
    chosen = tuple(knapsack(weights, costs, capacity))
    assert chosen in fitting
    assert costs[rows, chosen].sum() == min(costs[rows, other].sum() for other in fitting)


@pytest.mark.parametrize("manager", ["tpava:form=untuned,trip_k=-9", "dca-dvfs:form=untuned"])
def test_a_plan_for_a_steady_workload_keeps_the_limit_nearly_as_well_as_best_static(
    workload, program, manager
):
    steady = workload(*[program(100, stalled=0.1, work_w=9)] * 4)
    planned, best = compare(steady, [manager, "best-static"], limit_c=67).rows
    assert planned.settled.settled_peak_c < 67.1
    if manager.startswith("tpava"):  # its steps are fine, but it cannot put banks to sleep
        assert planned.settled.settled_peak_c > 66.4
    else:
        assert planned.summary.mean_response_s < 1.06 * best.summary.mean_response_s


def test_tpava_slows_the_core_that_heats_most(workload, program):
    uneven = workload(*(program(100, work_w=work_w) for work_w in (12, 4, 4, 4)))
    exits_s = run(uneven, "tpava:form=untuned,trip_k=-9", limit_c=68).tasks["exit_s"]
    assert exits_s[0] > 1.05 * exits_s[1:].max()


@pytest.mark.parametrize("manager", ["coremem", "fastcool", "tpava", "fbtm", "dca-dvfs", "tsp"])
def test_tuned_baselines_hold_a_limit_that_binds(manager):
    unmanaged, managed = compare(PHASED, ["fixed", manager], limit_c=68).rows
    assert unmanaged.settled.settled_peak_c > 71
    assert max(managed.summary.peak_c, managed.settled.settled_peak_c) < 68.75


MEAN_POWER = pytest.mark.xfail(strict=True, reason="a core that ends early has a low mean power")


# Where a pass ends within an epoch, tsp and fbtm misjudge the next, so their one run is judged.
@pytest.mark.parametrize(
    ("manager", "peak"),
    [
        *product(["best-static", "coremem", "tpava", "horizon"], ["settled_peak_c"]),
        *product(["best-static", "tsp", "fbtm", "tpava", "horizon"], ["peak_c"]),
        pytest.param("dca-dvfs", "peak_c", marks=MEAN_POWER),
    ],
)
def test_they_hold_a_flat_chip_with_sub_core_blocks(flat, manager, peak):
    limit_c = row(flat, "fixed").settled.settled_peak_c - 6
    managed, slowest = compare(flat, [manager, "fixed:ghz=1"], limit_c=limit_c).rows
    assert managed.as_dict()[peak] < limit_c + 1
    assert managed.settled.sustained_response_s < 0.6 * slowest.settled.sustained_response_s


@pytest.mark.parametrize("manager", ["fastcool", "fastcool:form=compared"])
def test_a_memory_manager_refuses_a_chip_without_memory(flat, manager):
    with pytest.raises(ManagerError, match="only the memory, and flat has no memory banks"):
        run(flat, manager)


def test_mlm_says_which_agents_it_runs(caplog):
    note_once.cache_clear()
    with caplog.at_level(logging.INFO, "cosim"):
        run(PHASED, "mlm", history=False)
    assert "mlm runs the agents of the cores: no uncore agent" in caplog.text


def test_mlm_lowers_the_processors_edp_more_than_any_of_its_parts():
    table = mlm_table(["mix-cache"], energy="processor")
    edp = table.groupby("column")["edp"].mean()
    assert len(table) == 5 * len(COLUMNS)
    assert edp["MLM"] < min(edp.drop("MLM").min(), 0.9)


def test_the_tables_ratios_are_those_of_two_runs():
    table = mlm_table(["mix-cache"], seeds=[3], columns={"MLM": COLUMNS["MLM"]})
    mlm, fixed = (run("mix-cache", m, epoch_ms=0.5, seed=3).summary for m in ("mlm", "fixed"))
    expected = mlm.energy_j * mlm.makespan_s / (fixed.energy_j * fixed.makespan_s)
    assert table["edp"].item() == pytest.approx(expected, rel=1e-5)
