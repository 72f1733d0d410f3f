"""The installed bridge and its host, under a stand-in for Sniper."""

import runpy
import shutil
import sys
import time
from contextlib import chdir, suppress
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import cosim_replay
from cosim.platforms import named_platform
from cosim_adapters.sniper.folder import read_recording
from cosim_adapters.sniper.notes import noted_accesses
from cosim_adapters.sniper.stats import read_database
from cosim_replay import Observation

STOCK_ONDEMAND = "ondemand:trip_c=80,release_c=78"


def observations(played):
    return [Observation(**np.load(path)) for path in sorted(played.folder.glob("seen-*.npz"))]


def column(seen, field):
    return np.concatenate([getattr(one, field) for one in seen])


def finished(played):
    played.wait()
    assert played.status == 0, played.stderr
    assert "Traceback" not in played.stderr
    return played


def stopped(played):
    played.wait()
    assert played.status == 1
    (message,) = [line for line in played.stderr.splitlines() if "[cosim] error" in line]
    return message


def check_decisions_are_direct_ones(played, probes, scratch):
    manager, cores = runpy.run_path(probes)["Sensitive"](), np.arange(4)
    manager.start(SimpleNamespace(platform=named_platform("3d-4core")))
    applied = zip(*map(played.applied, ("mhz", "awake", "cores")), strict=True)
    for seen, (mhz, awake, placed) in zip(observations(played), applied, strict=True):
        with chdir(scratch):
            decision = manager.decide(seen)
        assert_array_equal(mhz, np.rint(decision.frequency_ghz[0] * 1e3))
        assert_array_equal(~awake, decision.low_power[0])
        cores, living = decision.move_to[0][cores], placed >= 0
        assert_array_equal(placed[living], cores[living])
    assert len(np.unique(played.applied("cores"), axis=0)) > 4


def test_decisions_are_those_of_the_manager_given_the_observations(play, python, probes, tmp_path):
    played = finished(play(f"{probes}:Sensitive", python=python, epochs=20))
    check_decisions_are_direct_ones(played, probes, tmp_path)


@pytest.mark.parametrize("run", ["mix-live", "mix-ondemand"])
def test_decisions_on_whole_recorded_runs(play, python2, probes, shared, run, tmp_path):
    source = shared / "comet/runs" / run
    played = finished(play(f"{probes}:Sensitive", python=python2, source=source))
    check_decisions_are_direct_ones(played, probes, tmp_path)

    # The notes place each bank's accesses as the table does that CoMeT prints at its exit.
    printed = read_recording(source)
    stats = read_database(played.folder / "sim.stats.sqlite3")
    noted = noted_accesses(stats, printed.decisions.edges_s, 128)
    assert np.abs(noted - printed.bank_accesses)[:16].sum() < 0.01 * noted[:16].sum()


def test_ondemand_decides_as_comets_own(play, python2, shared):
    source = shared / "comet/runs/mix-ondemand"
    played = finished(play(STOCK_ONDEMAND, source=source, python=python2))
    own_ghz = read_recording(source).decisions.frequency_ghz
    assert_array_equal(played.applied("mhz"), np.rint(own_ghz * 1e3))


@pytest.fixture
def repeated(play, probes, data, tmp_path):
    """`mix-live` under its own decisions, and that run as replay reads it."""
    recording = read_recording(data / "mix-live")
    made = recording.decisions
    np.savez(tmp_path / "decisions", frequency_ghz=made.frequency_ghz, low_power=made.low_power)
    return finished(play(f"{probes}:Scripted")), recording


def test_observation_and_recording_are_replays(repeated, data):
    played, recording = repeated
    seen, past, epoch_s = observations(played)[1:], slice(0, 48), recording.epoch_s
    made, dram_s = recording.decisions, recording.dram_s[past]
    assert_allclose(column(seen, "time_s")[:, 0], made.edges_s[1:49])
    assert_allclose(column(seen, "frequency_ghz"), made.frequency_ghz[past])
    assert_array_equal(column(seen, "low_power"), made.low_power[past])
    assert_allclose(column(seen, "instructions"), recording.instructions[past], rtol=5e-3, atol=50)
    # CoMeT's own figure leaves out each part of the CPI stack that is under 1 %.
    assert_allclose(column(seen, "utilisation"), recording.compute_s[past] / epoch_s, atol=0.03)
    assert_allclose(column(seen, "dram_stall_s"), dram_s, atol=5e-3 * epoch_s)
    accesses = recording.bank_accesses[past].sum(axis=1)
    assert_allclose(column(seen, "bank_accesses").sum(axis=1), accesses, rtol=1e-4)
    assert_allclose(column(seen, "dram_accesses").sum(), accesses.sum(), rtol=0.03)
    assert_allclose(column(seen, "temperature_c"), recording.temperature_c[past], atol=1e-4)
    assert_allclose(column(seen, "core_dynamic_w"), recording.logged_dynamic_w[past, :4], rtol=1e-5)
    # The log has two decimals; and the first epoch's leakage is of the test tree's cold start.
    assert_allclose(column(seen, "power_w")[1:], recording.logged_total_w[1:48], atol=6e-3)
    alive = made.edges_s[1:49, None] < [task.exit_s for task in recording.tasks]
    assert_array_equal(column(seen, "active"), alive)

    # The steering has left no trace.
    last = (played.folder / "combined_insttemperature.trace").read_text().splitlines()[1]
    assert_allclose(np.array(last.split(), float), recording.temperature_c[47])

    # The notes alone, with no log of any kind, give back the run.
    for path in played.folder.glob("*.trace"):
        path.unlink()
    again = read_recording(played.folder)
    assert [task.name for task in again.tasks] == ["fp", "stream", "chase", "phases"]
    assert_allclose([t.exit_s for t in again.tasks], [t.exit_s for t in recording.tasks], atol=1e-9)
    assert_allclose(again.decisions.frequency_ghz, made.frequency_ghz)
    assert_array_equal(again.decisions.low_power, made.low_power)
    assert_allclose(again.instructions, recording.instructions)
    assert_allclose(again.bank_accesses[past].sum(axis=1), accesses, rtol=1e-4)


def test_records_with_no_manager_under_comets_own_policies(play, python):
    settings = {"scheduler/open/dvfs/logic": "ondemand"}
    played = finished(play("", settings, python=python, rival_at_ns=500_000))
    assert not played.applied("awake").all()  # the policy has seen true temperatures
    recording = read_recording(played.folder)
    assert_allclose(recording.decisions.frequency_ghz[:4, 0], [2, 2, 1.1, 1.1])
    result = cosim_replay.run(played.folder, "recorded")
    assert result.summary.makespan_s == pytest.approx(recording.decisions.edges_s[-1], rel=0.01)


def test_new_threads_go_to_cores_that_are_really_free(play, probes, tmp_path):
    """The scheduler believes core 1 free, though the manager has moved thread 0 there."""
    np.savez(tmp_path / "decisions", move_to=[[1, 0, 2, 3], *[[0, 1, 2, 3]] * 3])
    threads = [
        {"task": 0, "core": 0, "until_ns": 10**6},
        {"task": 1, "core": 1, "until_ns": 10**6, "from_ns": 600_000},
    ]
    settings = {"traceinput/num_apps": 2, "scheduler/open/explicitArrivalTimes": "0,300000"}
    played = finished(play(f"{probes}:Scripted", settings, threads=threads, epochs=4))
    assert played.applied("cores").tolist() == [[1, -1], [1, -1], [1, -1], [1, 0]]
    seen = observations(played)
    assert column(seen, "waiting_tasks")[:, 0].tolist() == [0, 0, 1, 0]
    assert column(seen, "next_task")[:, 0].tolist() == [1, 1, 1, 2]


def test_planners_use_a_named_recording(play, data):
    settings = {"cosim/workload": data / "mix-live", "cosim/limit_c": 60}
    played = finished(play("best-static", settings, epochs=2))
    planned = cosim_replay.run(
        data / "mix-live", "best-static", limit_c=60, start="ambient"
    ).epochs.iloc[1]
    assert_allclose(played.applied("mhz")[1] / 1e3, planned.filter(like="frequency_ghz").tolist())
    assert_array_equal(~played.applied("awake")[1], planned.filter(like="low_power.").tolist())


@pytest.mark.parametrize(
    ("manager", "settings", "words"),
    [
        ("fixed", {"scheduler/open/dvfs/logic": "ondemand"}, "-g scheduler/open/dvfs/logic=off"),
        ("fixed:asleep=all", {"scheduler/open/dram/dtm": "off"}, "cannot set low_power"),
        ("ondemnd", {}, "did you mean 'ondemand'"),
        ("best-static", {}, "-g cosim/workload=FOLDER"),
    ],
)
def test_refusals_come_before_the_first_epoch(play, manager, settings, words):
    played = play(manager, settings)
    assert words in stopped(played)
    assert "Traceback" not in played.stderr
    assert len(played.applied("mhz")) == 0


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ({"hotspot_fails_at": 2}, "McPAT or HotSpot failed"),
        ({"rival_at_ns": 300_000}, "sets frequencies"),
        ({"dram_epoch_ns": 0}, "not in the modes that the manager chose"),
    ],
)
def test_stops_when_the_simulator_does_not_follow(play, trouble, words):
    played = play("fixed:asleep=4", **trouble)
    assert words in stopped(played)
    assert len(played.applied("mhz")) == 2


def survivors(group):
    """The processes of a group that still run after a few seconds. A zombie does not."""

    def members():
        for stat in Path("/proc").glob("[0-9]*/stat"):
            with suppress(OSError):
                state, _, own_group = stat.read_text().rpartition(")")[2].split()[:3]
                if own_group == group and state != "Z":
                    yield stat.parent.name

    deadline_s = time.monotonic() + 10
    while (left := list(members())) and time.monotonic() < deadline_s:
        time.sleep(0.05)
    return left


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("raises", "ValueError: the kettle is too hot: 100 °C (probes.py:"),
        ("errs", "frequency_ghz must lie between 1 and 4; got nan"),
        ("exits", "its process died (exit status 0)"),
        ("dies", "its process died (signal 9)"),
        ("hangs", "it gave no answer within 3 s"),
    ],
)
def test_a_failing_manager_stops_the_simulation(play, request, probes, how, words):
    try:
        python = {"python": request.getfixturevalue("python2")}
    except pytest.skip.Exception:
        python = {}
    settings = {"cosim/timeout_s": 3} if how == "hangs" else {}
    played = play(f"{probes}:Failing:how={how}", settings, **python)
    assert f"Failing:how={how}', epoch 2: {words}" in stopped(played)
    assert "Traceback" not in played.stderr
    assert len(played.applied("mhz")) == 2
    assert not survivors((played.folder / "group").read_text())
    assert "C_0" in (played.folder / "combined_insttemperature.trace").read_text()


@pytest.mark.parametrize("how", ["hangs", "idles"])
def test_a_killed_simulator_takes_the_manager_and_its_children_with_it(play, probes, how):
    played = play(f"{probes}:Failing:how={how}", stalls_at_ns=510_000)
    while not (played.folder / "group").exists():
        assert played.process.poll() is None
        time.sleep(0.05)
    time.sleep(0.2)
    played.process.kill()
    assert not survivors((played.folder / "group").read_text())
    played.wait()


def test_answers_that_arrive_together_are_told_apart(play, tree, tmp_path):
    """The host's first two need no report between them, so one read can bring both."""
    host, bridge = tmp_path / "host", tmp_path / "bridge.py"
    host.write_text('#!/bin/sh\nprintf \'{"start_timeout_s": 9}\\n{"error": "second"}\\n\'\n')
    host.chmod(0o755)
    text = (tree / "scripts/cosim_bridge.py").read_text()
    bridge.write_text(text.replace(sys.executable, str(host)))
    assert stopped(play("", bridge=str(bridge))).endswith("error: second")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ('PROTOCOL = "1"', 'PROTOCOL = "0"', "from another cosim"),
        ("PYTHON = b'", "PYTHON = b'/gone", "run `cosim comet install` again"),
    ],
)
def test_a_stale_bridge_says_so(play, tree, tmp_path, old, new, words):
    bridge = Path(shutil.copy(tree / "scripts/cosim_bridge.py", tmp_path))
    bridge.write_text(bridge.read_text().replace(old, new))
    assert words in stopped(play("fixed", bridge=str(bridge)))
