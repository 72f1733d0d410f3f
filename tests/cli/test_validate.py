import json

from pytest import approx


def test_json_and_plot_are_written_once(cosim, data, tmp_path):
    command = ("validate", "mix", data / "mix-live", "--out", tmp_path / "out")
    found = json.loads(cosim(*command, "--json").stdout)
    assert found["makespan_s"]["recorded"] == approx(12.062e-3, rel=1e-4)
    assert abs(found["makespan_s"]["error"]) < 0.03
    assert [task["name"] for task in found["tasks"]] == ["fp", "stream", "chase", "phases"]
    assert (tmp_path / "out" / "validation.png").read_bytes().startswith(b"\x89PNG")

    again = cosim(*command)
    assert again.returncode != 0
    assert "--overwrite" in again.stderr


def test_the_table_has_time_energy_and_temperature(cosim, data):
    printed = cosim("validate", data / "mix-live", data / "mix-live").stdout
    for label in ("End, ms", "task 2", "Energy, mJ", "Peak, °C"):
        assert label in printed


def test_a_missing_target_gets_one_line(cosim, tmp_path):
    failed = cosim("validate", "mix", tmp_path / "none")
    assert failed.returncode != 0
    assert failed.stderr.count("\n") == 1
    assert "must be a result folder" in failed.stderr
