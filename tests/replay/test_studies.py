import numpy as np
import pytest

from cosim.errors import InputError
from cosim_replay.sweeps.study import arguments_of, load_study


@pytest.fixture
def points_of(tmp_path):
    def load(text):
        (tmp_path / "study.toml").write_bytes(text.encode())
        return load_study(tmp_path / "study.toml").points()

    return load


def test_a_grid_spans_every_combination_once(points_of):
    points = points_of("duration_s = 2\n[grid]\nlimit_c = [70, 75, 70.0]\nseed = [1, 2]")
    assert [(p["limit_c"], p["seed"]) for p in points] == [(70, 1), (70, 2), (75, 1), (75, 2)]
    assert {(p["manager"], p["duration_s"]) for p in points} == {("ondemand", 2.0)}


def test_spellings_give_one_study(points_of):
    clean = points_of("[grid]\nlimit_c = [0.1, 0.2, 0.3]\nseed = [0, 1]")
    assert (
        points_of('\ufeff[Grid]\r\nLimit-C = ["0.1", 0.2, 0.3]\r\n\r\nSEED = [0, 1]\r\n') == clean
    )
    ranges = "[grid]\nlimit_c = {from = 0.1, to = 0.3, step = 0.1}\nseed = {from = 0, to = 1}"
    assert points_of(ranges) == clean
    arrays = {"grid": {"limit_c": np.array([0.1, 0.2, 0.3]), "seed": range(2)}}
    assert load_study(arrays).points() == clean


def test_a_managers_parameter_applies_only_to_that_manager(points_of):
    points = points_of(
        '[grid]\nmanager = ["best-static", "fixed:asleep=all+ondemand"]\nfixed.ghz = [1, 2.5]'
    )
    assert [arguments_of(point)["manager"] for point in points] == [
        "best-static",
        "fixed:asleep=all,ghz=1+ondemand",
        "fixed:asleep=all,ghz=2.5+ondemand",
    ]


def test_parameters_are_written_into_their_option(points_of):
    (point,) = points_of("""
        [grid]
        workload = [["fp", "sort"]]
        arrivals = "poisson"
        "arrivals.interval_ms" = 5
        sensors.noise_k = 0.5
        manager = {name = "ondemand:up=0.9", up = 0.5}
        [grid.platform]
        name = "chip.toml"
        cores = [[4, 2]]
        layers = 2
    """)
    assert arguments_of(point) == {
        "workload": ("fp", "sort"),
        "arrivals": "poisson:interval_ms=5",
        "sensors": "noise_k=0.5",
        "manager": "ondemand:up=0.5",
        "platform": "chip.toml:cores=4x2,layers=2",
    }


def test_several_grids_add_up(points_of):
    points = points_of("seed = 3\n[[grid]]\nlimit_c = [70, 75]\n[[grid]]\nlimit_c = 65\nseed = 4")
    assert [(p["limit_c"], p["seed"]) for p in points] == [(70, 3), (75, 3), (65, 4)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("[grid]\nseed = 1\nlimit = [70]", r"study.toml:3: .*did you mean 'limit_c'"),
        ("[grid]\nlayers = [2]", r"study.toml:2: .*did you mean 'platform.layers'"),
        ("[grid]\nplatform.layres = [2]", r"study.toml:2: .*did you mean 'platform.layers'"),
        ("[grid]\nondemnad.up = [0.5]", r"study.toml:2: .*did you mean 'ondemand'"),
        ("[gird]\nseed = [1]", r"study.toml:1: .*did you mean 'grid'"),
        ('[grid]\nmanager = ["fixed"]\nmanager.ghz = [1]', r"study.toml:3: .*quote a dotted one"),
        ('[grid]\nlimit_c = ["hot"]', r"study.toml:2: bad value 'hot' for limit_c"),
        ("[grid]\nseed = [1.5]", r"study.toml:2: bad value 1.5 for seed"),
        ("[grid]\nseed = []", r"study.toml:2: seed has no values"),
        ("[grid]\nseed = {from = 5, to = 1}", r"study.toml:2: .*does not lead"),
        ("[grid]\nseed = {from = 0, to = 1e12}", r"past the limit of 1,000,000"),
        ("[grid]\nseed = {from=1, to=9999}\nlimit_c = {from=1, to=999}", r"9,989,001 points"),
        ("seed = 1", r"needs a \[grid\]"),
    ],
)
def test_a_bad_study_names_its_line(points_of, text, message):
    with pytest.raises(InputError, match=message):
        points_of(text)
