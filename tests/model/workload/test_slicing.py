"""From hand-made recordings to programs."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pytest import approx

from cosim.errors import InputError
from cosim.managers.recorded import Recorded
from cosim.recording import RecordedTask
from cosim.workload.energy import INSTRUCTION_NJ, UOP_NJ
from cosim.workload.slicing import workload_from_recording
from cosim_replay import run

SHARES = st.sampled_from([0.0, 0.3, 0.6, 1.0, 1.0])


def program_of(recording):
    return workload_from_recording(recording).tasks[0].program


def own_replay(recording):
    return run(workload_from_recording(recording), Recorded(recording.decisions), start="ambient")


def on_core_0(**values):
    return {name: np.array([value, 0, 0, 0], float) for name, value in values.items()}


@given(
    busy=arrays(float, st.tuples(st.just(6), st.integers(1, 4)), elements=SHARES),
    ghz=arrays(float, (6, 4), elements=st.sampled_from([1.0, 2.5, 4.0])),
    stalled=st.sampled_from([0.0, 0.4]),
)
def test_own_decisions_give_back_the_recorded_time_and_work(make_recording, busy, ghz, stalled):
    busy[0, 0] = 1
    recording = make_recording(busy, ghz, stalled)
    summary = own_replay(recording).summary
    assert summary.makespan_s == approx(6e-3, rel=5e-3)
    assert summary.instructions == approx(recording.instructions.sum(), abs=1)


def test_threads_that_ran_at_unequal_speeds_are_not_held_in_step(make_recording, replay):
    # Equal work: the thread at 4 GHz is done in half the time.
    recording = make_recording([[1, 1]] * 4 + [[0, 1]] * 4, ghz=[4, 2, 2, 2])
    assert replay(program_of(recording), frequency_ghz=4.0).summary.makespan_s == approx(4e-3)


def test_a_serial_part_holds_up_the_workers(make_recording, replay):
    program = program_of(make_recording([[1, 0]] * 3 + [[0, 1]] * 2))
    assert replay(program, frequency_ghz=[1, 4, 4, 4]).summary.makespan_s == approx(7e-3)


def test_a_slow_thread_takes_up_its_own_slack_first(make_recording, replay):
    program = program_of(make_recording([[1, 0.5]] * 4, ghz=4.0))
    for slow_ghz, end_s in ((2.0, 4e-3), (1.0, 8e-3)):
        result = replay(program, frequency_ghz=[4, slow_ghz, 4, 4])
        assert result.summary.makespan_s == approx(end_s)


def test_sleep_follows_no_clock(make_recording, replay):
    program = program_of(make_recording([[0.5]] * 4))
    assert replay(program, frequency_ghz=4.0).summary.makespan_s == approx(3e-3)


def test_counters_tell_serial_misses_from_overlapped_ones(make_recording):
    totals = on_core_0(
        **{
            "interval_timer.numLongLatencyLoads": 5e4,
            "interval_timer.cpiDataCachedram-local": 2e-3,
            "L2.uncore-requests": 4e5,
            "L2.evict-M": 1e5,
        }
    )
    work = program_of(make_recording([[1]] * 4, stalled=0.5, totals=totals)).work
    assert work["serial_misses"].sum() == approx(5e4)
    assert work["accesses"].sum() == approx(5e5)


@pytest.mark.parametrize(("branches_s", "hidden"), [(0, 0), (2e-4, 5e3), (1e-3, 1e4)])
def test_misses_behind_mispredicted_branches_are_serial(make_recording, branches_s, hidden):
    counted = {
        "numLongLatencyLoads": 5e4,
        "cpiDataCachedram-local": 2e-3,
        "numTotalLongLatencyLoadLatency": 4e6,
        "outstandingLongLatencyCycles": 4.8e6,
        "cpiBranchPredictor": branches_s,
    }
    totals = on_core_0(**{f"rob_timer.{name}": value for name, value in counted.items()})
    work = program_of(make_recording([[1]] * 4, stalled=0.5, totals=totals)).work
    assert work["serial_misses"].sum() == approx(5e4 + hidden)


def test_recorded_power_comes_back_and_scales_with_voltage(make_recording, replay):
    power_w = np.full((4, 4, 1), 0.41888)  # 2 GHz runs at 1 V
    power_w[:, 0] += 3
    recording = make_recording([[1]] * 4, core_dynamic_w=power_w)
    assert own_replay(recording).summary.core_dynamic_j == approx(power_w.sum() * 1e-3)
    fast_j = replay(program_of(recording), frequency_ghz=4.0).summary.core_dynamic_j
    assert fast_j == approx(1.4**2 * (3 * 4e-3 + 4 * 0.41888 * 2e-3))


def test_a_gap_in_power_is_filled_at_the_programs_own_rate(make_recording):
    power_w = np.full((3, 4, 1), 0.41888 + 3)
    power_w[2] = np.nan
    program = program_of(make_recording([[1], [1], [0.5]], core_dynamic_w=power_w))
    assert list(program.energy_j.ravel()) == approx([3e-3, 3e-3, 1.5e-3])
    assert not program.modelled_power


def test_without_power_the_activity_model_stands_in_and_says_so(make_recording):
    workload = workload_from_recording(make_recording([[1]] * 4))
    assert "activity model" in workload.origin
    assert workload.tasks[0].program.energy_j.sum() == approx(8e6 * INSTRUCTION_NJ * 1e-9)
    totals = on_core_0(**{"interval_timer.uop_load": 3e6, "interval_timer.uop_branch": 1e6})
    energy_j = program_of(make_recording([[1]] * 4, totals=totals)).energy_j.sum()
    assert energy_j == approx(3e-3 * UOP_NJ["load"] + 1e-3 * UOP_NJ["branch"])


def test_a_task_that_waited_for_the_scheduler_waits_again(make_recording):
    recording = make_recording([[1, 0]] * 4 + [[1, 1]] * 2)
    task, thread = recording.decisions.task.copy(), np.zeros((6, 4), int)
    task[:, 1] = [-1] * 4 + [1] * 2
    recording = replace(
        recording,
        tasks=(RecordedTask("a", 0, 0, 6e-3, (0,)), RecordedTask("b", 1.5e-3, 4e-3, 6e-3, (1,))),
        decisions=replace(recording.decisions, task=task, thread=np.where(task < 0, -1, thread)),
    )
    late = own_replay(recording).task_times[1]
    assert (late.arrival_s, late.start_s, late.exit_s) == approx((1.5e-3, 4e-3, 6e-3))


def test_a_recording_without_work_is_refused(make_recording):
    with pytest.raises(InputError, match="no interval in which a task did any work"):
        workload_from_recording(make_recording([[0]] * 4))
