import subprocess
import sys

import numpy as np
import pytest

from cosim.thermal.layouts import core_die
from cosim_adapters.cache import cached_arrays, cached_epoch_model


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return tmp_path / "cache"


def fetch(key, value):
    return cached_arrays("test", key, lambda: {"x": np.full((9, 99), value)})["x"].sum() / 891


def test_a_key_is_built_once():
    assert [fetch("a", 1), fetch("a", 2), fetch("b", 3)] == [1, 1, 3]


def test_no_damage_gives_a_wrong_result(home):
    fetch("a", 1)
    (entry,) = home.rglob("*.npz")
    whole = entry.read_bytes()
    shape = whole.index(b"(9, 99)")
    for place in (*range(0, len(whole), 97), *range(shape, shape + 8), *range(-150, -1, 3)):
        flipped = whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :]
        for damaged in (whole[:place], flipped):
            entry.write_bytes(damaged)
            assert fetch("a", 1) == 1
    assert fetch("a", 2) == 1


def test_a_cache_that_cannot_be_written_only_costs_time(home):
    home.write_text("a file stands where the folder should be")
    assert [fetch("a", 1), fetch("a", 2)] == [1, 2]


def test_models_are_told_apart_and_load_without_heavy_libraries(home):
    first, second = (cached_epoch_model([core_die()], epoch_s) for epoch_s in (1e-3, 2e-3))
    assert first.decay.max() > second.decay.max()
    code = (
        "import sys; from cosim.thermal.layouts import core_die;"
        "from cosim_adapters.cache import cached_epoch_model;"
        "print(cached_epoch_model([core_die()], 1e-3).states, *sys.modules)"
    )
    states, *modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert int(states) == first.states
    assert not {"scipy", "numba", "cosim.thermal.reduction"} & set(modules)
