"""The parts of the package that overhang the chip, lumped into rings of four nodes.

Each ring is ordered west, east, north, south. The rings are: spreader, inner sink, outer sink,
and with the secondary path substrate, solder, inner board, outer board.
"""

from dataclasses import dataclass

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.thermal.rules import Rules
from cosim.thermal.sparse import Links
from cosim.thermal.stack import Plate, Stack

_LEAST_OVERHANG_M = 1e-9  # keeps a ring solvable when a plate is no larger than the chip
# Without these, such a ring would be so fast that rounding spoils the slow modes.
_LEAST_SQUARES, _LEAST_CAPACITY_J_K = 1e-3, 3e-6
_RINGS = np.arange(28).reshape(7, 4)


@dataclass(frozen=True, eq=False)
class Rim:
    capacity_j_k: Floats
    ambient_w_k: Floats
    conductance: Floats  # among the rim's nodes, with the ambient on the diagonal
    sink_m2: Floats  # the area of the sink that each node stands for
    layers: list[int]  # the layers whose edges touch a ring
    entry_nodes: Ints  # (those layers, 4)
    entry_k_w: Floats  # (those layers, 4): from the whole edge to the ring's node


def build_rim(stack: Stack, rules: Rules) -> Rim:
    across_m = np.repeat([stack.width_m, stack.height_m], 2)
    along_m = across_m[::-1]
    capacity_j_k, ambient_w_k = np.zeros((2, stack.rim_nodes))
    links = Links(stack.rim_nodes)
    entries: dict[int, tuple[Ints, Floats]] = {}

    def overhang_m(side_m: float, inside_m: Floats | float) -> Floats:
        return np.asarray(side_m - inside_m).clip(_LEAST_OVERHANG_M)

    def sheet_w_k(plate: Plate) -> float:
        return plate.material.conductivity_w_mk * plate.thickness_m

    def through_w_m2k(plate: Plate) -> float:
        return plate.material.conductivity_w_mk / plate.thickness_m

    def inner_ring(ring: Ints, layer: int, plate: Plate, side_m: float) -> Floats:
        gap_m = overhang_m(side_m, across_m)
        area_m2: Floats = (side_m + along_m) * gap_m / 4
        capacity_j_k[ring] = plate.material.heat_capacity_j_m3k * plate.thickness_m * area_m2
        entries[layer] = ring, gap_m / (sheet_w_k(plate) * (side_m + 3 * along_m))
        return area_m2

    def cooled_plate(
        rings: Ints, layer: int, plate: Plate, under_m: float, film_w_m2k: float, extra_j_k: float
    ) -> None:
        """An inner ring as wide as the plate that it carries, and an outer one beyond it."""
        inner, outer = rings
        beyond_m = overhang_m(plate.side_m, under_m)
        outer_m2 = np.full(4, (plate.side_m + under_m) * beyond_m / 4)
        area_m2 = np.array([inner_ring(inner, layer, plate, under_m), outer_m2])
        capacity_j_k[outer] = plate.material.heat_capacity_j_m3k * plate.thickness_m * outer_m2
        capacity_j_k[rings] += extra_j_k * area_m2 / plate.side_m**2
        ambient_w_k[rings] = film_w_m2k * area_m2
        squares = overhang_m(under_m, across_m) / (3 * under_m + along_m)
        squares += beyond_m / (plate.side_m + 3 * under_m)
        links.join(inner, outer, sheet_w_k(plate) / squares.clip(_LEAST_SQUARES))

    package, last = stack.package, len(stack.all_layers) - 1
    spreader, sink = package.spreader, package.sink
    area_m2 = inner_ring(_RINGS[0], last - 1, spreader, spreader.side_m)
    links.join(_RINGS[0], _RINGS[1], through_w_m2k(spreader) * area_m2)
    film_w_m2k = 1 / (1 / through_w_m2k(sink) + package.convection_k_w * sink.side_m**2)
    cooled_plate(_RINGS[1:3], last, sink, spreader.side_m, film_w_m2k, package.convection_j_k)
    sink_m2 = ambient_w_k / film_w_m2k
    if path := stack.secondary:
        inner_ring(_RINGS[3], 2, path.substrate, path.substrate.side_m)
        area_m2 = inner_ring(_RINGS[4], 1, path.solder, path.solder.side_m)
        link = links.pull if rules.one_way_solder_rim else links.join
        link(_RINGS[3], _RINGS[4], through_w_m2k(path.solder) * area_m2)
        links.join(_RINGS[4], _RINGS[5], through_w_m2k(path.board) * area_m2)
        film_w_m2k = 1 / (path.convection_k_w * path.board.side_m**2)
        cooled_plate(_RINGS[5:], 0, path.board, path.solder.side_m, film_w_m2k, path.convection_j_k)
    np.maximum(capacity_j_k, _LEAST_CAPACITY_J_K, out=capacity_j_k)
    if stack.secondary and rules.backward_euler:
        capacity_j_k[_RINGS[3:]] *= 1e-6  # as good as none, and still invertible
    links.ground(np.arange(stack.rim_nodes), ambient_w_k)
    nodes, entry_k_w = map(np.array, zip(*entries.values(), strict=True))
    capacity_j_k *= stack.capacity_factor
    return Rim(
        capacity_j_k, ambient_w_k, links.matrix().dense(), sink_m2, list(entries), nodes, entry_k_w
    )
