"""What runs and comparisons leave behind."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from cosim.errors import InputError, ManagerError, OutputError, SettingError
from cosim.workload.program import Task
from cosim_adapters.result_files import SUMMARY
from cosim_replay import compare, history, load_result, run
from cosim_replay.plots import thinned


def test_a_folder_gives_back_the_result(hot, tmp_path):
    fresh = run(hot, "ondemand+lowpower", limit_c=66, out=tmp_path / "a", comet_traces=True)
    loaded = load_result(tmp_path / "a")
    assert (loaded.summary, loaded.platform) == (fresh.summary, fresh.platform)
    pd.testing.assert_frame_equal(loaded.epochs, run(hot, "ondemand+lowpower", limit_c=66).epochs)
    pd.testing.assert_frame_equal(loaded.tasks, fresh.tasks)
    assert (tmp_path / "a" / "run.png").read_bytes().startswith(b"\x89PNG")

    def trace(kind):
        return pd.read_csv(tmp_path / "a" / f"combined_{kind}.trace", sep="\t")

    epochs = loaded.epochs
    assert list(trace("power")) == list(fresh.platform.blocks)
    assert np.allclose(trace("temperature")["B_7"], epochs["temperature_c.B_7"], atol=0.0051)
    leakage_w = (trace("power_total") - trace("power")).sum(axis=1)
    assert np.allclose(leakage_w, epochs["core_leakage_w"] + epochs["bank_leakage_w"], atol=2e-3)


@pytest.mark.parametrize("rows", [7, 50])
def test_streaming_in_chunks_changes_nothing(hot, tmp_path, monkeypatch, rows):
    whole = run(hot, duration_s=0.1).epochs
    monkeypatch.setattr(history, "_CHUNK_VALUES", 132 * rows)
    pd.testing.assert_frame_equal(run(hot, duration_s=0.1).epochs, whole)
    pd.testing.assert_frame_equal(run(hot, duration_s=0.1, out=tmp_path).epochs, whole)


def test_earlier_results_and_other_files_are_safe(hot, tmp_path):
    out = tmp_path / "out"
    run(hot, "fixed", out=out)
    with pytest.raises(OutputError, match="already exists"):
        run(hot, out=out)
    with pytest.raises(ManagerError):
        run(hot, "fixed:ghz=9", out=out, overwrite=True)
    assert load_result(out).summary.manager == "fixed"
    assert list(tmp_path.iterdir()) == [out]
    run(hot, out=out, overwrite=True)
    assert load_result(out).summary.manager == "ondemand"
    (out / "thesis.tex").touch()
    with pytest.raises(OutputError, match=r"thesis\.tex is not part of a result"):
        run(hot, out=out, overwrite=True)


def test_damaged_and_newer_results_are_refused(tmp_path):
    path = tmp_path / "summary.parquet"
    SUMMARY._replace(version=2).write(path, pa.table({"a": [1]}), {})
    with pytest.raises(InputError, match="version 2; upgrade"):
        load_result(tmp_path)
    path.write_bytes(path.read_bytes()[:-20])
    with pytest.raises(InputError, match="damaged"):
        load_result(tmp_path)


def test_thinning_keeps_the_extremes():
    values = np.random.default_rng(0).normal(size=100_003)
    time, kept = thinned(np.arange(len(values)), values)
    assert len(kept) <= 4000
    assert (kept.min(), kept.max()) == (values.min(), values.max())
    assert np.array_equal(values[time], kept)


@pytest.mark.parametrize("option", [{"limit_c": np.nan}, {"epoch_ms": 0}, {"duration_s": -1}])
def test_impossible_options_are_refused(hot, option):
    with pytest.raises(SettingError, match="must lie between"):
        run(hot, **option)


@pytest.mark.parametrize("manager", ["fixed", "ondemand"])
def test_the_settled_figures_are_those_of_a_very_long_run(workload, program, manager):
    busy = workload(*[Task(program(work_w=10.0), repeats=3)] * 4)
    options = {"limit_c": 70, "start": "ambient"}
    (row,) = compare(busy, [manager], **options).rows
    assert row.summary.peak_c < 60
    # The board takes an hour to settle, but at steady power long epochs lose nothing.
    long = {"epoch_ms": 100, "duration_s": 8000} if manager == "fixed" else {"duration_s": 300}
    summary = run(busy, manager, history=False, **options, **long).summary
    assert row.settled.settled_peak_c == pytest.approx(summary.peak_c, abs=0.1)
    assert row.settled.sustained_response_s == pytest.approx(summary.mean_response_s, rel=0.1)
    assert not row.keeps_limit


def test_rows_rank_by_sustained_speed_with_ties_and_breakers_last(workload, program, tmp_path):
    busy = workload(*[program(work_w=10.0)] * 4)
    managers = ["fixed", "fixed:ghz=1.5", "fixed:ghz=2", "fixed:ghz=2.01"]
    compared = compare(busy, managers, limit_c=68, out=tmp_path / "out")
    assert compared.table["manager"].tolist() == managers
    assert compared.table["rank"].tolist() == [4, 3, 1, 1]
    assert compared.table["start"].nunique() == 1
    assert compared.notes == ()
    assert pd.read_parquet(tmp_path / "out" / "summary.parquet")["rank"].tolist() == [4, 3, 1, 1]
    assert "never binds" in compare(busy, ["fixed"], limit_c=120).notes[0]
    assert "No fixed setting keeps" in compare(busy, ["fixed"], limit_c=46).notes[0]
