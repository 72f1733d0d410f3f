"""Which of a layer's blocks meet, and how far they overlap."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.thermal.stack import TOUCHING_M, Block

_MAX_OVERLAP = 0.1  # of the smaller block
# HotSniper's stock floorplan overlaps by 10 µm, which is half of its thinnest block.
_SLIVER_M = 10.5e-6
_MAX_SLIVER_OVERLAP = 0.55


def corners(blocks: Sequence[Block]) -> tuple[Floats, Floats]:
    """The (x, y) of each block's bottom left and top right corners, as (2, blocks) arrays."""
    edges_m = np.array([(b.left_m, b.bottom_m, b.right_m, b.top_m) for b in blocks]).T
    return edges_m[:2], edges_m[2:]


def meetings(blocks: Sequence[Block]) -> Iterator[tuple[Ints, Ints, Floats]]:
    """Batches of the pairs of blocks that touch or overlap, with their common (width, height)."""
    low_m, high_m = corners(blocks)
    order = np.argsort(low_m[0], kind="stable")
    reach = np.searchsorted(low_m[0, order], high_m[0, order] + TOUCHING_M, side="right")
    for start in range(0, len(blocks), 128):
        batch = np.arange(start, min(start + 128, len(blocks)))
        later = np.arange(start, reach[batch].max())
        first, second = order[batch, None], order[None, later]
        common_m = np.minimum(high_m[:, first], high_m[:, second])
        common_m -= np.maximum(low_m[:, first], low_m[:, second])
        i, j = np.nonzero((common_m > -TOUCHING_M).all(axis=0) & (later > batch[:, None]))
        yield first[i, 0], second[0, j], common_m[:, i, j]


class Overlap(NamedTuple):
    excessive: bool
    share: float  # of the smaller block
    earlier: int
    later: int

    def describe(self, blocks: Sequence[Block]) -> str:
        names = f"block {blocks[self.later].name} overlaps {blocks[self.earlier].name}"
        verdict = f"the limit is {100 * _MAX_OVERLAP:.0f} %" if self.excessive else "accepted"
        return f"{names} by {100 * self.share:.3g} % of the smaller one; {verdict}"


def worst_overlap(blocks: Sequence[Block]) -> Overlap | None:
    """An excessive overlap, or else the worst that is more than a rounding of coordinates."""
    area_m2 = np.array([block.area_m2 for block in blocks])
    found = []
    for first, second, common_m in meetings(blocks):
        share = common_m.clip(0).prod(axis=0) / np.minimum(area_m2[first], area_m2[second])
        depth_m = common_m.min(axis=0)
        sliver = (depth_m < _SLIVER_M) & (share < _MAX_SLIVER_OVERLAP)
        excessive = (share > _MAX_OVERLAP + 1e-9) & ~sliver
        badness = excessive + share * (excessive | (depth_m > 1.5 * TOUCHING_M))
        if badness.any():
            pair = badness.argmax()
            both = sorted((int(first[pair]), int(second[pair])))
            found.append(Overlap(bool(excessive[pair]), float(share[pair]), *both))
            if excessive[pair]:  # it will be refused, and there may be millions more
                break
    return max(found, default=None)
