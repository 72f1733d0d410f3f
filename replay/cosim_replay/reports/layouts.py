"""Where a trace's blocks are drawn: as HotSpot's files place them, or in a schematic."""

from collections.abc import Sequence
from math import ceil, sqrt
from pathlib import Path

from cosim.errors import InputError
from cosim.thermal.stack import Block, Layer
from cosim_adapters.exchange import formats
from cosim_adapters.hotspot.floorplans import at_origin, read_floorplan
from cosim_adapters.hotspot.layers import read_layers
from cosim_adapters.hotspot.options import Options
from cosim_replay.dies import Die, dies_in, kind_of

_BANKS_PER_LAYER = 16  # of CoMeT's stock stacks


def read_dies(path: Path) -> tuple[Die, ...]:
    """From a floorplan, a layer file, or the layer files or else floorplans in a folder."""
    if path.is_dir():
        files = sorted(path.glob("*.lcf")) or sorted(path.glob("*.flp"))
        if not files:
            raise InputError("it holds no .lcf or .flp file", path)
        return tuple(die for file in files for die in read_dies(file))
    if formats.suffix_of(path) == ".lcf":
        return dies_in([read_layers(path, {}, Options())])
    return dies_in([[Layer(at_origin(read_floorplan(path))[0], 1.0, dissipates=True)]])


def schematic(names: Sequence[str]) -> tuple[Die, ...]:
    """Each kind of block in rows from the bottom left, and banks in layers as CoMeT has them."""
    groups: list[Sequence[str]] = []
    for kind in ("logic", "banks", "cores", "other"):
        own = [name for name in names if kind_of(name) == kind]
        layered = kind == "banks" and len(own) % _BANKS_PER_LAYER == 0
        each = _BANKS_PER_LAYER if layered else max(len(own), 1)
        groups += [own[first : first + each] for first in range(0, len(own), each)]

    def layer(group: Sequence[str]) -> Layer:
        across = ceil(sqrt(len(group)))
        side_m = 0.01 / across
        blocks = (
            Block(name, index % across * side_m, index // across * side_m, side_m, side_m)
            for index, name in enumerate(group)
        )
        return Layer(tuple(blocks), 1.0, dissipates=True)

    return dies_in([[layer(group)] for group in groups])
