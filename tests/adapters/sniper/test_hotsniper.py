"""On synthetic folders, whose truth is known; see `conftest.py`."""

import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from cosim.errors import InputError


def test_rows_start_at_the_second_interval_and_end_on_a_short_one(hotsniper):
    run, truth = hotsniper()
    recording = run.read()
    assert recording.epoch_s == 1e-4  # although the policy's epoch is 1 ms
    assert_allclose(recording.decisions.edges_s, [*np.arange(13) * 1e-4, 1.25e-3])
    assert_array_equal(recording.decisions.frequency_ghz, truth.ghz)
    assert_allclose(recording.instructions, truth.instructions, rtol=1e-4)
    assert np.isnan(recording.core_dynamic_w[0]).all()


def test_a_migrating_thread_keeps_its_work(hotsniper):
    run, truth = hotsniper()
    recording = run.read()
    assert recording.tasks[0].cores == (0,)
    assert_array_equal(recording.decisions.thread, truth.busy - 1)
    assert_array_equal(recording.decisions.task, truth.busy - 1)
    for part, label in (
        ("compute_s", "base"),
        ("shared_cache_s", "mem-l3"),
        ("dram_s", "mem-dram"),
    ):
        assert_allclose(getattr(recording, part)[1:], truth.time_s[label][1:], rtol=1e-6)


def test_migrations_without_their_log_are_refused(hotsniper):
    run, _ = hotsniper()
    run.remove("execution.log")
    with pytest.raises(InputError, match="threads moved"):
        run.read()


@pytest.mark.parametrize("subcore", [True, False])
def test_power_is_relabelled_and_split_into_dynamic_and_static(hotsniper, subcore):
    run, truth = hotsniper(subcore)
    recording = run.read()
    platform = recording.platform
    assert platform.blocks == (*truth.names[subcore:], *truth.names[:subcore])
    assert_allclose(recording.core_dynamic_w[1:], truth.dynamic_w[1:], rtol=1e-5)
    assert_allclose(platform.cores.static_w[-1], truth.static_w * 1.4**3, rtol=1e-5)
    assert platform.cores.leakage is None
    assert platform.uncore.static_w == (0.25,) * subcore
    assert (recording.temperature_c is None) == subcore  # HotSpot was given the shuffled power
    assert platform.stacks[0].ambient_k == 313.15
    assert_array_equal(recording.start_k[0], 315)


def test_as_logged_keeps_what_hotspot_was_given(hotsniper):
    run, truth = hotsniper()
    recording = run.read(as_logged=True)
    columns = [truth.logged_names.index(name) for name in recording.platform.blocks]
    assert_allclose(recording.logged_total_w[1:], truth.logged_w[1:, columns])
    assert_allclose(recording.temperature_c[1:], 50 + truth.logged_w[1:, columns])
    assert not recording.corrections


def test_without_a_floorplan_a_labelled_stand_in_gets_the_cores_sums(hotsniper, tmp_path, caplog):
    run, truth = hotsniper()
    elsewhere = shutil.move(truth.model, tmp_path / "elsewhere")
    recording = run.read()
    assert recording.platform.name == "stand-in-2core"
    assert "stands in" in caplog.text
    assert_allclose(recording.core_dynamic_w[1:, :, 0], truth.dynamic_w[1:].sum(axis=2), rtol=1e-5)
    assert run.read(elsewhere).platform.cores.parts == 21


def test_the_summary_serves_where_the_database_is_gone(hotsniper):
    run, truth = hotsniper()
    run.remove("sim.stats")
    first, second = truth.instructions.sum(axis=0).round()
    summary = f" | Core 0 | Core 1\n  Instructions | {first} | {second}\n"
    summary += "  Time (ns) | 1250000 | 1250000\n"
    (run.path / "sim.out").write_text(summary)
    assert_allclose(run.read().instructions, truth.instructions, rtol=1e-4)
    (run.path / "sim.out").write_text("")
    with pytest.raises(InputError, match="aborted"):
        run.read()


def test_a_crash_is_named_as_the_cause(hotsniper, caplog):
    run, _ = hotsniper()
    run.edit("execution.log", lambda text: text + "[app0] Pin app terminated abnormally\n")
    run.read()
    assert "may have ended early" in caplog.text
    run.remove("PeriodicCPI", "PeriodicFreq")
    with pytest.raises(InputError, match=r"execution.log:9: the run was aborted: \[app0\] Pin"):
        run.read()


@pytest.mark.parametrize("pinned_ghz", [1, 2.5])
def test_the_steps_go_on_over_all_the_frequencies_that_a_run_used(hotsniper, pinned_ghz):
    folder, _ = hotsniper()
    pinned = f"min_frequency = {pinned_ghz}\nmax_frequency = {pinned_ghz}\ndvfs_epoch"
    folder.replace("sim.cfg", "dvfs_epoch", pinned)
    clock = folder.read().platform.cores.clock
    assert_allclose(clock.levels_ghz, np.arange(10, 41) / 10)
    assert clock.volts(3.9) == pytest.approx(1.38)
