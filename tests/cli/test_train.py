import json

import pytest

pytest.importorskip("torch")

TINY = ("--rounds", 2, "--set", "runs=4,episode_epochs=10,updates_per_round=3,capacity=100")


def test_training_reports_each_round_and_writes_a_policy_that_runs(cosim, tmp_path):
    done = cosim("train", "3qutm", "fp", "sort", *TINY, "--lpm", "3qutm", "--json", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    content = json.loads(done.stdout)
    assert content["settings"]["workloads"] == ["fp", "sort"]
    assert [score["updates"] for score in content["curve"]] == [0, 3, 6]
    assert "round   2 of 2: reward" in done.stderr
    assert (tmp_path / "3qutm" / "curve.png").read_bytes().startswith(b"\x89PNG")

    done = cosim("run", "fp", "--lpm", "3qutm", "--manager", "3qutm:model=3qutm", cwd=tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    done = cosim("train", "3qutm", cwd=tmp_path)
    assert done.returncode == 1
    assert done.stderr == "error: 3qutm already exists; choose another name or pass --overwrite\n"
