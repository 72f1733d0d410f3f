"""Input past a stated limit is refused before it is held in memory."""

import gzip
import os
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from cosim.errors import InputError, SettingError
from cosim.thermal.epoch_model import build_epoch_model
from cosim.thermal.layouts import cores_beside_memory
from cosim.thermal.stack import Grid
from cosim_adapters import parquet
from cosim_adapters.files import read_bytes
from cosim_replay import bpi, convert
from cosim_replay.hotspot import hotspot

LAYERS = "".join(f"{number}\nY\nY\n1e6\n0.01\n1e-5\na.flp\n" for number in range(1025))
SENSORS = ",".join(["time_s,total_power_w", *(f"c{core}" for core in range(129))])


def solve(flags):
    return lambda _: hotspot(f"{flags} -p a.ptrace -f a.flp".split())


def to_parquet(path):
    convert(path, "out.parquet")


@pytest.fixture(autouse=True)
def inside(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("a.flp").write_text("a 0.004 0.008 0 0\n")
    Path("a.ptrace").write_text("a\n1\n")


@contextmanager
def refused(message, error=InputError, most_mib=100):
    tracemalloc.start()
    try:
        with pytest.raises(error, match=message):
            yield
        assert tracemalloc.get_traced_memory()[1] < most_mib * 2**20
    finally:
        tracemalloc.stop()


def refuse(read, path, limit):
    with refused(f"{path}: .* limit of {limit}"):
        read(Path(path))


@pytest.mark.parametrize(
    ("name", "read", "limit"),
    [
        ("a.flp", solve(""), "128 MiB"),
        ("a.ptrace", solve(""), "16,777,216 characters in a line"),
        ("a.ptrace", to_parquet, "1,024 MiB"),
    ],
)
def test_a_huge_file(name, read, limit):
    os.truncate(name, 2**30 + 1)
    refuse(read, name, limit)


def test_a_small_file_that_unpacks_to_a_huge_one():
    Path("a.gz").write_bytes(gzip.compress(bytes(2**20)) * 129)
    refuse(lambda path: read_bytes(path, 2**27), "a.gz", "128 MiB")
    assert len(read_bytes(Path("a.gz"), 129 * 2**20)) == 129 * 2**20


@pytest.mark.parametrize(
    ("name", "text", "read", "limit"),
    [
        ("a.flp", "\n" * (2**20 + 1), solve(""), "1,048,576 lines"),
        ("a.lcf", LAYERS, solve("-model_type grid -grid_layer_file a.lcf"), "1,024 layers"),
        ("a.csv", f"{SENSORS}\n0{',50' * 130}\n", bpi.read_log, "128 sensors"),
    ],
    ids=["lines", "layers", "sensors"],
)
def test_too_many(name, text, read, limit):
    Path(name).write_text(text)
    refuse(read, name, limit)


def test_parquets_values_are_counted_inside_lists_too(monkeypatch):
    monkeypatch.setattr(parquet, "_MAX_VALUES", 99)
    pq.write_table(pa.table({"a": [np.zeros(100)]}), "a.parquet")
    refuse(to_parquet, "a.parquet", "99 values")


def test_a_grid_whose_factors_would_not_fit():
    Path("a.flp").write_text("a 0.004 0.008 0 0\nb 0.004 0.008 0.004 0 4e6 0.25\n")
    Path("a.ptrace").write_text("a b\n1 1\n")
    Path("a.lcf").write_text("0\nY\nY\n1e6\n0.01\n1e-4\na.flp\n")
    grid = "-model_type grid -detailed_3D on -grid_rows 1024 -grid_cols 1024"
    with refused("limit of 6 GiB", most_mib=300):  # the cells' materials tell that it is mixed
        hotspot(f"{grid} -grid_layer_file a.lcf -p a.ptrace".split(), "comet")


def test_a_chip_with_too_many_modes_for_the_closed_loop():
    stack = cores_beside_memory(banks=(16, 16, 12), grid=Grid(32, 32))
    with refused("coupled modes, past .* limit of 12,000", SettingError):
        build_epoch_model([stack], 1e-3)
