import json
from dataclasses import asdict

import numpy as np
import pytest

from cosim.thermal import layouts
from cosim.thermal.block_leakage import CometLeakage
from cosim.thermal.floorplan import worst_overlap
from cosim.thermal.leakage import BANK_LEAKAGE, CORE_LEAKAGE, LOGIC_LEAKAGE
from cosim.thermal.rules import rules_for
from cosim_adapters.hotspot.stacks import read_stack

STOCK = {
    "comet-3d-chain/hotspot/3D/stack": layouts.cores_on_memory(),
    "comet-3d-16core-chain/hotspot/3D_16core/stack": layouts.cores_on_memory((4, 4)),
    "comet-2.5d-chain/hotspot/2_5D/stack": layouts.cores_beside_memory(),
    "comet-3dmem-chain/hotspot/3Dmem/mem": layouts.memory_on_logic(),
    "comet-3dmem-chain/hotspot/3Dmem/cores": layouts.core_die(),
    "comet-ddr-chain/hotspot/DDR/mem": layouts.flat_memory(),
}


@pytest.mark.parametrize("name", STOCK)
def test_layouts_equal_comets_files(shared, name):
    stem = shared / "thermal/reference" / name
    flags = {"model_type": "grid", "model_secondary": 1, "detailed_3D": "on"}
    assert read_stack(f"{stem}_hotspot.config", layers=f"{stem}.lcf", **flags) == STOCK[name]


@pytest.mark.parametrize(
    "stack",
    [
        layouts.cores_on_memory((3, 2, 2), (2, 4, 3)),
        layouts.cores_beside_memory((4, 4)),
        layouts.cores_beside_memory((1, 1), (4, 4, 2)),
        layouts.cores_beside_memory(core_m=(3.414e-3, 3.414e-3)),
    ],
)
def test_every_layer_is_tiled_exactly(stack):
    for layer in stack.layers:
        assert worst_overlap(layer.blocks) is None
        area_m2 = sum(block.area_m2 for block in layer.blocks)
        assert area_m2 == pytest.approx(stack.width_m * stack.height_m)
    assert json.loads(json.dumps(asdict(stack)))["grid"]["rows"] == 8


def test_leakage_curves_have_comets_values():
    found_w = [curve(340.0) for curve in (BANK_LEAKAGE, LOGIC_LEAKAGE, CORE_LEAKAGE)]
    assert found_w == pytest.approx([0.183075, 0.211801, 0.795159], abs=1e-6)


def test_leakage_follows_a_blocks_kind_on_any_stack_height():
    stack = layouts.cores_on_memory((2, 1), (2, 1, 2))
    settings = CometLeakage("3D", [True, False], [0.5], [1, 1, 0.01, 1])
    power_w, at_k = np.ones(6), np.full(6, 340.0)
    bank_w, core_w = BANK_LEAKAGE(340.0), CORE_LEAKAGE(340.0)
    right_w = settings.law(stack, rules_for(None))(power_w, at_k)
    assert right_w - 1 == pytest.approx([bank_w, 0, bank_w / 100, 0, core_w / 2, core_w])
    comets_w = settings.law(stack, rules_for("comet"))(power_w, at_k)
    assert comets_w == pytest.approx([1 + bank_w, 0, 1 + bank_w / 100, 0, 1 + bank_w, 0])
