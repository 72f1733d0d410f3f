"""`cosim run`, `compare` and `list` as a user calls them."""

import json
import subprocess
import sys
from dataclasses import asdict, fields

import pytest

from cosim_cli.options import _run_options
from cosim_replay import Options, load_result, run

SUMMARY_KEYS = {
    *("manager", "epochs", "makespan_s", "mean_response_s"),
    *("instructions", "energy_j", "peak_c", "epochs_over_limit"),
}
OWN_MANAGER = """\
import numpy as np
from cosim_replay import Decision, Manager
from neighbour import TOP_GHZ

class Cautious(Manager):
    def __init__(self, slow_ghz=1.0):
        self.slow_ghz = slow_ghz

    def decide(self, seen):
        print("thinking")
        return Decision(frequency_ghz=np.where(seen.peak_c > 0, self.slow_ghz, TOP_GHZ))
"""


def test_run_without_arguments_prints_a_summary(cosim):
    done = cosim("run")
    assert done.returncode == 0, done.stderr
    for words in ("3d-4core under ondemand", "Peak temperature", "bank refresh", "start warm"):
        assert words in done.stdout


def test_written_settings_repeat_the_run(cosim, tmp_path):
    options = ["--limit-c", 68, "--lpm", "3qutm", "--arrivals", "poisson", "--seed", 7]
    managers = ["--manager", "ondemand", "--manager", "lowpower"]
    done = cosim("run", "fp", "stream", *options, *managers, "--out", tmp_path / "r", "--json")
    printed = json.loads(done.stdout)
    assert set(printed) >= SUMMARY_KEYS
    assert printed["manager"] == "ondemand+lowpower"
    assert asdict(run(**load_result(tmp_path / "r").settings).summary) == printed


def test_compare_takes_a_manager_from_a_file(cosim, tmp_path):
    (tmp_path / "mine.py").write_text(OWN_MANAGER)
    (tmp_path / "neighbour.py").write_text("TOP_GHZ = 4.0")
    asked = ["mine.py:Cautious:slow_ghz=2", "fixed:ghz=3", "fixed:ghz=2"]
    done = cosim("compare", "fp", *(f"--manager={name}" for name in asked), "--json", cwd=tmp_path)
    own, fast, slow = rows = json.loads(done.stdout)
    assert [row["manager"] for row in rows] == asked
    assert own["energy_j"] == slow["energy_j"]
    assert (own["rank"], fast["rank"], slow["rank"]) == (2, 1, 2)


def test_compare_has_the_plain_settings_among_its_default_rows(cosim):
    lines = cosim(
        "compare", "--limit-c", 70, "--manager=tsp", "--manager=defaults"
    ).stdout.splitlines()
    rows = {line.split()[1]: line for line in lines[5:] if line}
    assert {"tsp", "best-static", "horizon"} <= set(rows)
    assert "breaks the limit" in rows["fixed"]
    assert "breaks the limit" not in rows["fixed:asleep=all"]


def test_list_names_all_three_kinds(cosim):
    listed = json.loads(cosim("list", "--json").stdout)
    assert "mix" in listed["workloads"]
    assert {"3d-4core", "3d-16core"} <= set(listed["platforms"])
    assert {"fixed", "recorded", "ondemand", "lowpower"} <= set(listed["managers"])


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["--manager", "ondemnad"], "did you mean 'ondemand'"),
        (["--manager", "broken.py:Mine"], "broken.py"),
        (["--manager", "broken:Mine"], "FILE.py:Class"),
        (["no/such/folder"], "no/such/folder"),
        (["--platform", "3d-4cores"], "did you mean '3d-4core'"),
        (["--start", "missing.init"], "missing.init"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(cosim, tmp_path, arguments, complaint):
    (tmp_path / "broken.py").write_text("class Mine(:\n")
    done = cosim("run", *arguments, "--out", "result", "--json", cwd=tmp_path)
    assert (done.returncode, done.stdout) == (1, "")
    assert complaint in done.stderr.splitlines()[-1]
    assert "Traceback" not in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["broken.py"]


def test_the_command_has_every_option_of_the_api_with_its_default():
    offered = dict(zip(_run_options.__annotations__, _run_options.__defaults__, strict=False))
    assert {field.name: field.default for field in fields(Options)}.items() <= offered.items()


def test_help_imports_no_heavy_library():
    code = "import sys, cosim_cli.main; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"numpy", "numba", "scipy", "pandas", "matplotlib"} & set(loaded)
