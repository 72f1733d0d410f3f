from math import prod

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cosim.design import STOCK_DESIGNS, Design
from cosim.errors import InputError
from cosim.platforms import named_platform
from cosim.thermal.floorplan import worst_overlap
from cosim.thermal.stack import Block
from cosim.tuning import Tuning

PARTS = (Block("ALU", 0, 0, 0.5e-3, 1e-3), Block("L1", 0.5e-3, 0, 1.5e-3, 1e-3))
counts = st.tuples(st.integers(1, 5), st.integers(1, 5))


@pytest.mark.parametrize("name", STOCK_DESIGNS)
def test_stock_designs_are_the_named_platforms(name):
    assert STOCK_DESIGNS[name].build() == named_platform(name)


@given(st.sampled_from(["3d", "2.5d", "off-chip", "2d"]), counts, counts, st.booleans())
def test_every_layer_is_tiled_without_gaps_or_overlaps(kind, cores, banks, divided):
    layers = 1 if kind == "2d" else 3
    subcore = PARTS if divided else None
    platform = Design(kind=kind, cores=cores, banks=banks, layers=layers, subcore=subcore).build()
    assert (platform.cores.count, platform.memory.banks) == (prod(cores), prod(banks) * layers)
    assert len(set(platform.blocks)) == len(platform.blocks)
    for stack in platform.stacks:
        for layer in stack.layers:
            covered_m2 = sum(block.area_m2 for block in layer.blocks)
            assert covered_m2 == pytest.approx(stack.width_m * stack.height_m)
            assert not worst_overlap(layer.blocks)


def test_a_bare_count_is_the_total():
    assert Design(cores=(48,), core_layers=2).core_counts == (6, 4, 2)
    assert Design(banks=(128,), layers=16).bank_counts == (4, 2, 16)
    assert Design(banks=(4, 4, 8), layers=2).bank_counts == (4, 4, 2)


def test_many_cores_enlarge_the_die_rather_than_shrink():
    platform = Design(cores=(64,), layers=16).build()
    assert platform.areas_m2[0] == pytest.approx(named_platform("3d-16core").areas_m2[0])


def test_parts_keep_a_cores_place_and_idle_power():
    whole, divided = Design(core_mm=(2, 1)).build(), Design(subcore=PARTS).build()
    assert divided.cores.blocks[3] == ("C_3_ALU", "C_3_L1")
    assert divided.cores.idle_w == pytest.approx(np.array([0.25, 0.75]) * whole.cores.idle_w[0])
    assert divided.stacks[0].layers[-1].blocks[-1] == Block("C_3_L1", 2.5e-3, 1e-3, 1.5e-3, 1e-3)


def test_cooling_reaches_the_package_that_it_names():
    cores, memory = Design(
        kind="off-chip", ambient_c=0.0, convection_k_w=0.3, memory_convection_k_w=2.0, sink_mm=80.0
    ).build().stacks  # fmt: skip
    assert (cores.ambient_k, memory.ambient_k) == (273.15, 273.15)
    assert (cores.package.convection_k_w, memory.package.convection_k_w) == (0.3, 2.0)
    assert cores.package.sink.side_m == 0.08 != memory.package.sink.side_m


def test_a_clock_follows_comets_voltage_rule():
    clock = Design(min_ghz=1.0, max_ghz=2.0, step_ghz=0.5).build().cores.clock
    assert (clock.levels_ghz, clock.levels_v) == ((1.0, 1.5, 2.0), (1.0, 1.2, 1.4))
    with pytest.raises(InputError, match="only at its own frequencies"):
        Tuning(max_ghz=3.0).apply(named_platform("mlm-4core"))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"kind": "3-d"}, "did you mean '3d'"),
        ({"cores": (0, 4)}, "cores must lie between"),
        ({"layers": 0}, "layers must lie between"),
        ({"core_mm": (0.003414,)}, "core_mm must lie between"),
        ({"ambient_c": 318.15}, "ambient_c must lie between"),
        ({"convection_k_w": float("nan")}, "convection_k_w must lie between"),
        ({"banks": (100,)}, "does not divide"),
        ({"cores": (1000, 1000)}, "past the limit of 4,096"),
        ({"core_mm": (1.0,), "bank_mm": (1.0,)}, "must be 0.5x0.5 mm"),
        ({"core_mm": (1.0,), "subcore": PARTS}, "the subcore is 2x1 mm"),
        ({"kind": "2d", "layers": 2}, "2d has one"),
        ({"kind": "2.5d", "core_layers": 2}, "core_layers must be 1"),
        ({"gap_mm": 3.0}, "only to kind 2.5d"),
        ({"memory_convection_k_w": 1.0}, "package of its own"),
        ({"spreader_mm": 5.0}, "less than the chip's 6.828 mm"),
        ({"step_ghz": 0.7}, "whole steps"),
    ],
)
def test_an_impossible_chip_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        Design(**keys).build()
