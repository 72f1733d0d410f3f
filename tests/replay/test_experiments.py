"""The papers' experiments, at a small size."""

import pandas as pd
import pytest

from cosim.errors import InputError, OutputError, SettingError
from cosim_replay.experiments import rivals
from cosim_replay.experiments.scope import find_recordings
from cosim_replay.experiments.suite import run_experiments

SHORT = ["synthetic-phases:ms=40"]


def test_the_command_writes_a_table_and_a_figure(cosim, tmp_path):
    done = cosim("experiments", "--only", "motivation", "--only", "single-bank", "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "motivation" / "figure.png").stat().st_size > 10_000

    layers = pd.read_parquet(tmp_path / "motivation" / "summary.parquet").query("lpm == '3qutm'")
    settings = layers.groupby("setting").agg({"peak_c": "max", "makespan_s": "first"})
    assert settings["peak_c"]["unmanaged"] > 70 >= settings["peak_c"].drop("unmanaged").max()
    assert settings["makespan_s"]["banks alone"] < settings["makespan_s"]["frequency alone"]

    banks = pd.read_parquet(tmp_path / "single-bank" / "summary.parquet")
    slow, quick = banks.query("lpm == 'comet'"), banks.query("lpm == '3qutm'")
    assert slow["slowdown_percent"].corr(slow["access_percent"]) > 0.5
    # At 600 ns a sleeping bank cools mostly by slowing the program, whatever its layer.
    assert quick["cooling_k"].corr(quick["layer"]) < -0.3


def test_managers_are_compared_on_any_folder_of_recordings(data, tmp_path, monkeypatch):
    monkeypatch.setattr(rivals, "MANAGERS", ("fixed", "lowpower", "horizon"))
    folder = data / "mix-live"
    tables = run_experiments(tmp_path, ["managers"], recordings=[folder], workloads=["fp"])
    table = rivals.slowdowns(tables["managers"], "workload", "lpm", "limit_c")
    assert set(table["workload"]) == {"fp", "mix-live"}
    planned = table.query("manager in ('horizon', 'optimum')")
    assert planned["over_k"].max() == 0
    assert planned["slowdown"].between(0.99, 2).all()


def test_learners_follow_their_settings(tmp_path):
    tiny = {
        "rounds": 1,
        "runs": 2,
        "episode_epochs": 40,
        "updates_per_round": 2,
        "workloads": SHORT,
    }
    names = ["duplicates", "mlm", "epoch-length"]
    tables = run_experiments(tmp_path, names, workloads=SHORT, seeds=1, training=tiny)
    assert tables["duplicates"].groupby("duplicates")["updates"].max().to_dict() == {
        False: 2,
        True: 2,
    }
    assert tables["mlm"]["column"].nunique() == 9
    epochs = tables["epoch-length"].query("manager == 'horizon'")["epochs"]
    assert epochs.is_monotonic_decreasing


def test_mistakes_are_refused(tmp_path):
    with pytest.raises(SettingError, match="did you mean 'motivation'"):
        run_experiments(tmp_path, ["motivaton"])
    with pytest.raises(InputError, match="holds no result folder"):
        find_recordings([tmp_path])
    (tmp_path / "mlm").mkdir()
    (tmp_path / "mlm" / "summary.parquet").touch()
    with pytest.raises(OutputError, match="already exists"):
        run_experiments(tmp_path, ["mlm"])
