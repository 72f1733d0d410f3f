"""Against result folders that may not be redistributed, and the ground truth beside them."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from cosim.errors import InputError
from cosim.thermal.epoch_model import build_epoch_model
from cosim_adapters.exchange.reports import script_table
from cosim_adapters.sniper.folder import read_recording

REFUSED = {
    "fmm_aborted": "aborted: .* signal 11",
    "comet-run-directory": "aborted .* no snapshots",
    "comet-spec-temperatures": "temperatures only",
    "hotsniper-64core-interrupted": "aborted .* no roi-end",
}
PARTS = ("compute_s", "private_cache_s", "shared_cache_s", "dram_s")


def work_j(recording):
    cores, decisions = recording.platform.cores, recording.decisions
    at_1v_w = recording.core_dynamic_w.sum(axis=2) / cores.clock.volts(decisions.frequency_ghz) ** 2
    return np.nansum((at_1v_w - sum(cores.idle_w)) * np.diff(decisions.edges_s)[:, None])


def test_every_public_folder_loads_whole_or_is_refused_with_its_cause(shared):
    public = shared / "formats/public"
    folders = {path.parent for path in public.rglob("sim.stats.sqlite3")}
    assert len(folders) == 37
    for folder in sorted(folders | {public / "comet-spec-temperatures"}):
        if folder.name in REFUSED:
            with pytest.raises(InputError, match=REFUSED[folder.name]):
                read_recording(folder)
            continue
        recording = read_recording(folder)
        totals = recording.totals
        busy_s = sum(getattr(recording, part) for part in PARTS)
        exact_s = sum(total.sum() for name, total in totals.items() if "timer.cpi" in name)
        assert busy_s.sum() == pytest.approx(exact_s, rel=0.005), folder
        assert recording.instructions.sum() == pytest.approx(
            totals["performance_model.instruction_count"].sum()
        )
        assert not recording.instructions[recording.decisions.thread < 0].any(), folder
        end_s = max(task.exit_s for task in recording.tasks)
        assert end_s == pytest.approx(recording.decisions.edges_s[-1], abs=1e-6), folder


def test_every_recorded_run_has_its_exit_times_and_instructions(shared):
    folders = sorted(path.parent for path in (shared / "comet/runs").glob("*/exits.csv"))
    assert len(folders) > 60
    for folder in folders:
        recording = read_recording(folder)
        exits = np.loadtxt(folder / "exits.csv", delimiter=",", skiprows=1, ndmin=2)
        exits_s = [recording.tasks[int(program)].exit_s for program in exits[:, 0]]
        assert_allclose(exits_s, exits[:, 1] * 1e-9, rtol=1e-3, err_msg=folder.name)

        truth = np.loadtxt(
            folder / "intervals.csv.gz", delimiter=",", skiprows=1, usecols=(0, 1, 3)
        )
        for core, done in enumerate(recording.instructions.cumsum(axis=0).T):
            time_ns, _, exact = truth[truth[:, 1] == core].T
            expected = np.interp(recording.decisions.edges_s[1:], time_ns * 1e-9, exact)
            assert_allclose(done, expected, atol=2e-3 * exact[-1], err_msg=folder.name)


@pytest.mark.parametrize(
    "twins",
    [
        "comet-3d-16core/blackscholes-simmedium_*",
        "comet-3d-16core/ocean.ncont_*",
        "hotsniper-parsec-4core/blackscholes-[123]_*",
        "hotsniper-parsec-4core/blackscholes+swaptions_*",
    ],
)
def test_twin_recordings_hold_like_energy(shared, twins):
    energies_j = [work_j(read_recording(run)) for run in (shared / "formats/public").glob(twins)]
    assert len(energies_j) > 1
    assert max(energies_j) < 1.05 * min(energies_j)


def test_a_forks_bank_power_is_that_of_its_late_counters(shared):
    folder = shared / "formats/public/comet-3d-16core/cholesky_ondemand"
    counts = script_table(folder / "execution.log.gz").values.reshape(100, 2, 128).sum(axis=1)
    recording = read_recording(folder)
    bank_w = recording.logged_dynamic_w[:100, recording.platform.bank_span]
    assert_allclose(bank_w, counts * 20.55e-6 + 3.55e-3 / 7.8, atol=5.1e-4)


@pytest.mark.parametrize("kind", ["DDR", "3Dmem", "2_5D", "3D"])
def test_leakage_is_comets_on_every_memory_type(shared, tmp_path, kind):
    folder = shared / f"comet/runs/sort-2.0GHz-{kind}"
    for path in folder.iterdir():
        if "total" not in path.name:
            (tmp_path / path.name).symlink_to(path)
    derived_w, logged_w = (read_recording(run).logged_total_w for run in (tmp_path, folder))
    assert_allclose(derived_w[1:], logged_w[1:], atol=0.011)  # the first row needs the init file


def test_hotsnipers_power_as_logged_gives_its_temperatures(shared):
    folder = shared / "formats/public/hotsniper-parsec-4core/bodytrack-1_4GHz"
    recording = read_recording(folder, as_logged=True)
    platform = recording.platform
    model = build_epoch_model(platform.stacks, recording.epoch_s, "hotspot7", 0.01)
    state, power_w = np.zeros(model.states), np.zeros(len(platform.blocks))
    for row in range(1, 14):
        power_w[platform.source_indices] = recording.logged_total_w[row]
        state = model.step(state, power_w)
        heat_c = model.temperature_k(state)[platform.source_indices] - 273.15
        assert_allclose(heat_c, recording.temperature_c[row], atol=0.05)
