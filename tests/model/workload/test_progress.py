"""The compiled timing model, against times that can be worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from scipy.optimize import brentq

from cosim.errors import InputError, ManagerError
from cosim.managers.api import Decision
from cosim.platform import LOW_POWER_COSTS
from cosim.platforms import named_platform
from cosim.workload.program import Task

SERVICE_S = 64 / 7.6e9
ACCESS_S = 15e-9 + SERVICE_S
MLM = named_platform("mlm-4core")


def end_s(result):
    return result.summary.makespan_s


def with_curve(program, sizes_kib, factors):
    work = np.repeat(program.work, len(sizes_kib), axis=0)
    for name in ("accesses", "serial_misses"):
        work[name] *= np.reshape(factors, (-1, 1, 1))
    return replace(program, work=work, cache_kib=sizes_kib)


@given(
    cycles=st.lists(st.floats(1e3, 5e6), min_size=1, max_size=40),
    repeats=st.integers(1, 5),
    ghz=st.floats(1, 4),
)
def test_compute_scales_with_the_clock_and_no_work_is_lost(
    make_program, replay, cycles, repeats, ghz
):
    column = np.array(cycles)[:, None]
    program = make_program(len(cycles), compute_cycles=column, instructions=2 * column)
    summary = replay(Task(program, repeats), frequency_ghz=ghz).summary
    assert summary.makespan_s == approx(repeats * sum(cycles) / ghz / 1e9, abs=1e-8)
    assert summary.instructions == approx(2 * repeats * sum(cycles), abs=1)


def test_each_amount_follows_its_own_clock(make_program, replay):
    program = make_program(cache_cycles=2e5, uncore_cycles=4e5, serial_misses=1e3, wait_s=1e-4)
    result = replay(program, platform=MLM, frequency_ghz=2.4, uncore_ghz=2.0)
    slice_s = 1.2e6 / 2.4e9 + 4e5 / 2e9 + 1e3 * (29e-9 + SERVICE_S) + 1e-4
    assert end_s(result) == approx(8 * slice_s)


@pytest.mark.parametrize(("costs", "wake_s"), [("comet", 585e-9), ("3qutm", 9e-9)])
def test_only_serial_misses_to_sleeping_banks_wait(make_program, replay, costs, wake_s):
    banks = np.where(np.arange(128) < 4, 0.25, 0)
    program = make_program(banks=banks, accesses=8e3, serial_misses=1e3)
    platform = named_platform("3d-4core").with_low_power(LOW_POWER_COSTS[costs])
    awake_s = 8 * (0.25e-3 + 1e3 * ACCESS_S)
    for asleep, share in ((np.arange(128) >= 4, 0), (np.arange(128) == 1, 0.25), (True, 1)):
        result = replay(program, platform=platform, low_power=asleep)
        assert end_s(result) == approx(awake_s + 8e3 * share * wake_s)


def test_accesses_heat_the_banks_that_they_go_to(make_program, replay):
    banks = np.zeros((8, 128))
    banks[:4, 3] = banks[4:, 77] = 1
    epochs = replay(make_program(banks=banks, accesses=1e4), frequency_ghz=1.0).epochs
    difference_w = epochs["power_w.B_3"] - epochs["power_w.B_77"]
    assert np.allclose(difference_w, np.repeat([1, -1], 4) * 1e4 * 20.55e-9 / 1e-3, atol=0.01)


@pytest.mark.parametrize("copies", [1, 2, 4])
def test_the_queue_settles_where_its_formula_says(make_program, replay, copies):
    program = make_program(40, accesses=1e5, serial_misses=5e3, queued_misses=5e3)

    def surplus_s(slice_s):
        load = copies * 1e5 * SERVICE_S / 4 / slice_s
        wait_s = SERVICE_S / 2 * load / (1 - load) * (1.5 - 0.5 / copies)
        return 0.25e-3 + 5e3 * (ACCESS_S + wait_s) - slice_s

    limit_s = copies * 1e5 * SERVICE_S / 4
    expected_s = 40 * brentq(surplus_s, limit_s * 1.0001, 1)
    assert end_s(replay(*[program] * copies)) == approx(expected_s, rel=3e-3)


@given(accesses=st.floats(1e5, 1e7), overlap=st.floats(1, 64), ghz=st.floats(1, 4))
def test_traffic_never_passes_the_bandwidth(make_program, replay, accesses, overlap, ghz):
    misses = accesses / overlap
    program = make_program(2, accesses=accesses, serial_misses=misses, queued_misses=misses)
    assert end_s(replay(*[program] * 4, frequency_ghz=ghz)) > 0.997 * 2 * accesses * SERVICE_S


def test_long_epochs_keep_the_queueing_of_bursts(make_program, replay):
    accesses = np.tile([7e4, 3e4], 40)[:, None]
    misses = accesses / 12
    program = make_program(
        80, compute_cycles=2e5, accesses=accesses, serial_misses=misses, queued_misses=misses
    )
    even = make_program(
        80, compute_cycles=2e5, accesses=5e4, serial_misses=5e4 / 12, queued_misses=5e4 / 12
    )
    fine_s, coarse_s = (end_s(replay(program, epoch_ms=epoch_ms)) for epoch_ms in (0.01, 1.0))
    assert abs(coarse_s - fine_s) < abs(end_s(replay(even)) - fine_s)


def test_threads_run_freely_between_meetings(make_program, replay):
    cycles = np.array([[4e6, 1e6], [1e6, 4e6]])
    free = make_program(2, 2, compute_cycles=cycles)
    assert end_s(replay(free, frequency_ghz=1.0)) == approx(5e-3)
    meeting = make_program(2, 2, compute_cycles=cycles, meet=True)
    assert end_s(replay(meeting, frequency_ghz=1.0)) == approx(8e-3)
    assert end_s(replay(meeting, frequency_ghz=[4.0, 1.0, 1.0, 1.0])) == approx(5e-3)


@pytest.mark.parametrize(("serial_share", "slice_ms"), [(0, 1.0), (0.5, 1.125), (1, 1.25)])
def test_a_joint_slice_takes_its_slowest_thread(make_program, replay, serial_share, slice_ms):
    program = make_program(8, 2, joint=True, serial_share=serial_share)
    assert end_s(replay(program, frequency_ghz=[4.0, 1.0, 1.0, 1.0])) == approx(8e-3 * slice_ms)


def test_a_change_of_frequency_stalls_the_core(make_program, replay):
    script = (Decision(frequency_ghz=1.0), Decision(frequency_ghz=3.0))
    epochs = replay(make_program(20), script=script).epochs
    assert list(epochs["instructions.0"][:3]) == approx([1e6, 3 * 998e3, 998e3])


def test_a_move_costs_the_refill_of_the_caches_and_keeps_progress(make_program, replay):
    program = make_program(uncore_accesses=4e3, serial_misses=1e3)
    script = (Decision(), Decision(move_to=[2, 1, 0, 3]), Decision())
    stayed, moved = replay(program), replay(program, script=script)
    assert moved.summary.migrations == 1
    assert end_s(moved) - end_s(stayed) == approx(512 / 4 * ACCESS_S)
    assert moved.summary.instructions == stayed.summary.instructions


def test_misses_follow_a_power_law_between_sizes_and_stay_level_beyond(make_program):
    program = with_curve(make_program(accesses=1e6), (64.0, 1024.0), (1, 1 / 16))
    accesses = [program.work_at(kib)["accesses"][0, 0] for kib in (16, 64, 256, 1024, 4096)]
    assert accesses == approx([1e6, 1e6, 1e6 / 4, 1e6 / 16, 1e6 / 16], rel=1e-4)


def test_private_ways_shield_a_program_from_one_that_streams(make_program, replay):
    missing = {"accesses": 1e4, "serial_misses": 1e4, "uncore_accesses": 1e4}
    reusing = with_curve(make_program(**missing), (64.0, 1024.0), (1, 1 / 16))
    streaming = with_curve(make_program(200, accesses=1e5), (64.0, 1024.0), (1, 1))

    def exit_s(ways):
        return replay(reusing, streaming, platform=MLM, cache_ways=ways).task_times[0].exit_s

    assert exit_s([8, 8, 0, 0]) == approx(8 * (1e6 / 3.2e9 + 1e4 / 8 * 37.42e-9), rel=1e-3)
    assert exit_s([15, 1, 0, 0]) < exit_s([8, 8, 0, 0]) < exit_s([0, 0, 0, 0])


def test_knobs_without_data_are_refused(make_program, replay):
    program = make_program(uncore_accesses=1e4)
    with pytest.raises(ManagerError, match="no miss curve"):
        replay(program, platform=MLM, cache_ways=4)
    with pytest.raises(ManagerError, match="without per-bank access counts"):
        replay(replace(program, bank_shares=None), low_power=True)


def test_another_memory_gets_every_access(make_program, replay):
    program = make_program(accesses=1e4, banks=np.arange(128) / 8128)
    summary = replay(program, platform=named_platform("ddr")).summary
    assert summary.bank_dynamic_j == approx(8e4 * 30e-9, rel=1e-4)


@pytest.mark.parametrize(
    ("amounts", "cause"),
    [
        ({"accesses": -1.0}, "accesses that is negative"),
        ({"miss_s": np.nan}, "miss_s that is negative, huge or not finite"),
        ({"compute_cycles": 0.0}, "does no work"),
        ({"banks": np.ones(128)}, "sum to 1"),
    ],
)
def test_impossible_programs_are_refused(make_program, amounts, cause):
    with pytest.raises(InputError, match=cause):
        make_program(**amounts)
