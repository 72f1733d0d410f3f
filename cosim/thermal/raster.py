"""Which cells of a grid a layer's blocks cover."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.thermal.floorplan import corners
from cosim.thermal.stack import Block, Grid

_ON_GRID_LINE = 1e-6  # of a cell


@dataclass(frozen=True, eq=False)
class Raster:
    """One entry for each block and each cell of the rectangle around it, in block order."""

    block: Ints
    cell: Ints  # row × columns + column, with row 0 at the top
    share: Floats  # of the cell's area
    central: Bools  # among the 1, 2 or 4 cells at the block's middle


def rasterise(blocks: Sequence[Block], width_m: float, height_m: float, grid: Grid) -> Raster:
    counts = np.array([[grid.cols], [grid.rows]])
    low, high = (corner * counts / [[width_m], [height_m]] for corner in corners(blocks))
    first = np.floor(low + _ON_GRID_LINE).astype(int).clip(0, counts - 1)
    spans = np.ceil(high - _ON_GRID_LINE).astype(int).clip(first + 1, counts) - first
    sizes = spans.prod(axis=0)
    block = np.repeat(np.arange(len(blocks)), sizes)
    within = np.arange(len(block)) - (np.cumsum(sizes) - sizes)[block]
    offset = np.array(np.divmod(within, spans[0, block])[::-1])
    place = first[:, block] + offset
    covered = np.minimum(high[:, block], place + 1) - np.maximum(low[:, block], place)
    covered[covered > 1 - _ON_GRID_LINE] = 1
    return Raster(
        block,
        cell=(grid.rows - 1 - place[1]) * grid.cols + place[0],
        share=covered.clip(1e-12).prod(axis=0),
        central=(np.abs(2 * offset + 1 - spans[:, block]) <= 1).all(axis=0),
    )
