"""A stack of uniform layers in 3D-ICE, as the very network of HotSpot 7 with `-detailed_3D on`.

Both link the layers' mid-planes. HotSpot counts the convection as part of the sink's thickness,
which an anisotropic sink repeats. 3D-ICE's lengths are in µm.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from benchmarks.measuring import best_launch
from cosim.arrays import Floats
from cosim.thermal.stack import Stack
from cosim_adapters.exchange.floorplans import Element
from cosim_adapters.exchange.ice import ice_text


def ice_transient(
    emulator: Path,
    steps: int,
    stack: Stack,
    power_w: Floats,
    row_s: float,
    written_rows: float = np.inf,
) -> tuple[float, Floats]:
    """CPU seconds and the sources' temperatures; of a longer run than `written_rows`, the last."""
    dies = [index for index, layer in enumerate(stack.layers) if layer.dissipates]
    when, columns = "slot" if len(power_w) <= written_rows else "final", iter(power_w.T.tolist())
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for die in dies:
            blocks = stack.layers[die].blocks
            elements = [Element(b.name, (b,), power_w=tuple(next(columns))) for b in blocks]
            (folder / f"{die}.flp").write_text(ice_text(elements))
        (folder / "chip.stk").write_text(
            f"{_stack_text(stack)}\n"
            f"solver: transient step {row_s / steps:e}, slot {row_s:e};"
            f" initial temperature {stack.ambient_k}; numofcores 1;\noutput:\n"
            + "".join(f'Tflp(E{die}, "{die}.txt", average, {when});\n' for die in dies)
        )
        used_s = best_launch([emulator, "chip.stk"], folder).cpu_s
        tables = (np.loadtxt(folder / f"{die}.txt", comments="%", ndmin=2) for die in dies)
        return used_s, np.hstack([table[:, 1:] for table in tables])


def _stack_text(stack: Stack) -> str:
    assert stack.grid
    package, area_m2 = stack.package, stack.width_m * stack.height_m
    sink_m2k_w = package.sink.thickness_m / package.sink.material.conductivity_w_mk
    sink_m2k_w += package.convection_k_w * area_m2
    materials, layers, dies, elements = [], [], [], []
    for index, layer in enumerate(stack.all_layers):
        along = across = layer.material.conductivity_w_mk
        capacity, height_um = layer.material.heat_capacity_j_m3k, layer.thickness_m * 1e6
        if index == len(stack.all_layers) - 1:
            across = layer.thickness_m / sink_m2k_w
            capacity += package.convection_j_k / (area_m2 * layer.thickness_m)
        materials.append(
            f"material M{index}: thermal conductivity"
            f" {along / 1e6:e}, {along / 1e6:e}, {across / 1e6:e};"
            f" volumetric heat capacity {capacity * stack.capacity_factor / 1e18:e};"
        )
        if layer.dissipates:
            dies.append(f"die L{index}: source {height_um:g} M{index};")
            elements.append(f'die E{index} L{index} floorplan "{index}.flp";')
        else:
            layers.append(f"layer L{index}: height {height_um:g}; material M{index};")
            elements.append(f"layer E{index} L{index};")
    length_um, width_um = stack.width_m * 1e6, stack.height_m * 1e6
    return "\n".join(
        [
            *materials,
            f"top heat sink: heat transfer coefficient {2 / sink_m2k_w / 1e12:e};",
            f"temperature {stack.ambient_k};",
            f"dimensions: chip length {length_um:g}, width {width_um:g};",
            f"cell length {length_um / stack.grid.cols:g}, width {width_um / stack.grid.rows:g};",
            *layers,
            *dies,
            "stack:",
            *reversed(elements),
        ]
    )
