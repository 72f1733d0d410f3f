"""Replay against real runs of CoMeT and HotSniper."""

from dataclasses import replace

import pytest
from pytest import approx

from cosim.errors import CosimError
from cosim_adapters.sniper.folder import read_recording
from cosim_replay import fit, run, validate
from cosim_replay.calibration import fit_recordings
from cosim_replay.comparison import TIE_SHARE
from cosim_replay.validation import validate_workload

START = "thermal/reference/comet-3d-single/hotspot/3D/stack.init"


@pytest.fixture(scope="module")
def runs(shared):
    return shared / "comet" / "runs"


def worst(validation):
    return max(abs(check.error) for check in validation.exits_s)


def test_a_run_gives_back_its_own_exits_and_energy(data):
    found = validate(data / "mix-live", data / "mix-live")
    exits_s = [check.predicted for check in found.exits_s]
    assert exits_s == approx([4.381584e-3, 4.170422e-3, 12.061983e-3, 4.742576e-3], rel=5e-3)
    assert abs(found.energy_j.error) < 0.02
    assert abs(validate(data / "mix-live", data / "mix-live", match=None).energy_j.error) < 0.005


def test_the_bundled_kernels_predict_a_mix_under_random_decisions(data):
    found = validate("mix", data / "mix-live")
    assert worst(found) < 0.05
    assert abs(found.energy_j.error) < 0.05


def test_a_twin_with_other_power_is_flagged(data):
    good = read_recording(data / "mix-live")
    bad = replace(good, name="doubled", core_dynamic_w=2 * good.core_dynamic_w)
    for source, target in ((good, bad), (bad, good)):
        notes = validate_workload(fit_recordings(source, []), target, None).notes
        assert any("the power of doubled is suspect" in note for note in notes)
    notes = validate_workload(fit_recordings(good, []), good, None).notes
    assert not any("suspect" in note for note in notes)


def test_runs_of_other_programs_are_refused(data):
    mix, gemm = data / "mix-live", data / "gemm-2.0GHz-l2-1024k"
    with pytest.raises(CosimError, match="cannot predict that run"):
        validate(mix, gemm)
    with pytest.raises(CosimError, match="not runs of one program"):
        fit(mix, [gemm])
    with pytest.raises(CosimError, match="among the runs to fit to"):
        validate(mix, gemm, fit=[gemm])


@pytest.mark.parametrize("name", ["mix-2.0GHz", "mix-lowpower", "mix-lowpower-68-65"])
def test_own_decisions_give_back_every_exit(runs, name):
    lines = (runs / name / "exits.csv").read_text().split()[1:]
    exits_s = [int(line.split(",")[1]) * 1e-9 for line in sorted(lines)]
    assert list(run(runs / name, "recorded").tasks["exit_s"]) == approx(exits_s, rel=5e-3)


@pytest.mark.parametrize(("twin", "end_s"), [("ondemand", 0.209), ("tsp", 0.449)])
def test_blackscholes_under_its_twins_decisions(shared, twin, end_s):
    stem = f"{shared}/formats/public/comet-3d-16core/blackscholes-simmedium"
    result = run(f"{stem}_4GHz_stale-temperature", f"recorded:run={stem}_{twin}")
    assert result.summary.makespan_s == approx(end_s, rel=0.03)
    assert not any("suspect" in n for n in validate(f"{stem}_{twin}", f"{stem}_tsp").notes)


@pytest.mark.parametrize(
    ("source", "target"),
    [
        ("comet-3d-16core/ocean.ncont_ondemand", "ocean.ncont_tsp"),
        ("comet-3d-16core/ocean.ncont_tsp", "ocean.ncont_ondemand"),
        ("hotsniper-parsec-4core/blackscholes-2_4GHz", "blackscholes-2_ondemand_coldestCore"),
    ],
)
def test_threads_with_barriers_and_migrations(shared, source, target):
    folder = shared / "formats" / "public" / source
    assert abs(validate(folder, folder.with_name(target)).makespan_s.error) < TIE_SHARE


@pytest.mark.parametrize(
    ("source", "target", "aim"),
    [
        ("chase-2.0GHz", "chase-4.0GHz", 0.05),
        ("stream-2.0GHz", "stream-4.0GHz", 0.05),
        ("stream-2.0GHz", "stream-2.0GHz-lpm", 0.1),
        ("sort-2.0GHz", "sort-2.0GHz-lpm", 0.1),
        ("gemm-2.0GHz", "gemm-2.0GHz-uncore1.2", 0.05),
        ("stream-2.0GHz", "stream4-2.0GHz", 0.1),
    ],
)
def test_one_recording_predicts_other_settings(runs, source, target, aim):
    assert worst(validate(runs / source, runs / target)) < aim


@pytest.mark.parametrize("target", ["mix-4.0GHz", "mix-live", "mix-lowpower"])
def test_the_mix_under_other_decisions(shared, runs, target):
    found = validate(runs / "mix-2.0GHz", runs / target, start=str(shared / START))
    assert worst(found) < 0.05
    assert abs(found.energy_j.error) < 0.05
    assert abs(found.peak_c.difference) < 0.5


def test_calibration_finds_the_misses_that_counters_leave_out(runs):
    base, target = runs / "sort-2.0GHz", runs / "sort-2.0GHz-lpm"
    others = [runs / f"sort-{name}" for name in ("1.0GHz", "4.0GHz", "2.0GHz-lpm24")]
    assert worst(validate(base, target, fit=others)) < 0.05 < worst(validate(base, target))
    assert worst(validate(fit(base, others), base)) < 1e-3


def test_a_cache_size_needs_a_miss_curve(runs):
    base, target = runs / "gemm-2.0GHz", runs / "gemm-2.0GHz-l2-256k"
    with pytest.raises(CosimError, match="no miss curve"):
        validate(base, target)
    others = [runs / f"gemm-2.0GHz-l2-{size}k" for size in (128, 1024)]
    assert worst(validate(base, target, fit=others)) < 0.1


def test_power_is_lent_by_a_run_that_has_it(runs):
    lender = fit(runs / "mix-2.0GHz").tasks[2].program
    program = fit(runs / "chase-1.0GHz", [runs / "mix-2.0GHz"]).tasks[0].program
    assert not program.modelled_power
    assert program.energy_j.sum() == approx(lender.energy_j.sum())


def test_an_uncore_that_the_chip_lacks_is_refused(runs):
    with pytest.raises(CosimError, match=r"uncore ran at 1\.2 GHz"):
        run(runs / "gemm-2.0GHz", f"recorded:run={runs / 'gemm-2.0GHz-uncore1.2'}")


@pytest.mark.parametrize(
    "name",
    [
        "comet-3d-16core/dedup-simsmall_tsp",  # pipelines
        "comet-3d-16core/radix_tsp",
        "hotsniper-parsec-4core/blackscholes+swaptions_A4",  # a late start
        "hotsniper-parsec-4core/x264-2_4GHz",  # threads that come and go
        "sniper-fft-periodic",
        "sniper-plain",
    ],
)
def test_public_runs_give_back_their_own_exits(shared, name):
    folder = shared / "formats" / "public" / name
    assert worst(validate(folder, folder)) < 5e-3


def test_the_folders_alone_give_the_peak(runs):
    assert abs(validate(runs / "mix-2.0GHz", runs / "mix-lowpower").peak_c.difference) < 0.5
