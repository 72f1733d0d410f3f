"""HotSpot's grid model: a node for each cell of each layer."""

from collections.abc import Sequence

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.thermal.circuit import Circuit, Sheets
from cosim.thermal.coolant import add_flow, channel_codes
from cosim.thermal.linear import require_factors_to_fit
from cosim.thermal.raster import Raster
from cosim.thermal.rim import build_rim
from cosim.thermal.rules import Rules
from cosim.thermal.sparse import Links
from cosim.thermal.stack import Grid, Layer, Stack

_WHOLE_CELL = 0.95  # the originals give a cell to a block that covers this much of it
_EDGES = (np.s_[:, 0], np.s_[:, -1], np.s_[0, :], np.s_[-1, :])  # west, east, north, south
# The two cells of every link, by direction.
_PAIRS: dict[str, tuple[tuple[slice, ...], tuple[slice, ...]]] = {
    "east": (np.s_[:, :, :-1], np.s_[:, :, 1:]),
    "south": (np.s_[:, :-1], np.s_[:, 1:]),
    "down": (np.s_[:-1, :], np.s_[1:, :]),
}


def build_grid_circuit(
    stack: Stack, grid: Grid, rasters: Sequence[Raster], rules: Rules
) -> Circuit:
    layers, package, rim = stack.all_layers, stack.package, build_rim(stack, rules)
    shape = (len(layers), grid.rows, grid.cols)
    node = np.arange(np.prod(shape)).reshape(shape)
    links = Links(node.size + stack.rim_nodes)
    width_m, height_m = stack.width_m / grid.cols, stack.height_m / grid.rows
    area_m2, thickness_m = width_m * height_m, _per_layer([x.thickness_m for x in layers])
    conductivity, heat_capacity = _cell_materials(stack, grid, rasters, rules)
    fluid = np.zeros(shape, bool)
    for index, layer in enumerate(layers):
        fluid[index] = layer.channels is not None and channel_codes(layer.channels, grid) > 0
    mixed, flowing = _contrast(conductivity), bool(fluid.any())
    contrast = max(mixed, _contrast(heat_capacity))
    one_way = rules.one_way_solder_rim and stack.secondary is not None
    symmetric = not (flowing or one_way or (rules.neighbour_resistance and mixed > 1))
    if flowing or (contrast > 1 and not symmetric):
        require_factors_to_fit(*shape)

    capacity_j_k = heat_capacity * thickness_m * area_m2
    through_k_w = thickness_m / (conductivity * area_m2)
    ambient_w_k = np.zeros(shape)
    sink_share = area_m2 / package.sink.side_m**2
    capacity_j_k[-1] += package.convection_j_k * sink_share
    through_k_w[-1] += package.convection_k_w / sink_share
    ambient_w_k[-1] = 1 / through_k_w[-1]
    if path := stack.secondary:
        board_share = area_m2 / path.board.side_m**2
        capacity_j_k[0] += path.convection_j_k * board_share
        ambient_w_k[0] = board_share / path.convection_k_w
    capacity_j_k *= stack.capacity_factor
    links.ground(node, ambient_w_k)

    film_m2k_w, inflow_w = np.zeros(shape), np.zeros(node.size + stack.rim_nodes)
    for index, layer in enumerate(layers):
        if channels := layer.channels:
            film_m2k_w[index] = 1 / channels.film_w_m2k
            cell_m = (width_m, height_m, layer.thickness_m)
            inflow_w[node[index]] = add_flow(links, node[index], channels, cell_m, stack, rules)

    def across_k_w(direction: str, near_k_w: Floats, far_k_w: Floats, face_m2: Floats) -> Floats:
        """The two cells' shares in series; against a solid, a fluid's share is its film."""
        near, far = _PAIRS[direction]
        if not flowing:
            return near_k_w[near] + far_k_w[far]
        film_k_w = film_m2k_w / face_m2
        wetted: Bools = fluid[near] != fluid[far]
        near_share = np.where(wetted & fluid[near], film_k_w[near], near_k_w[near])
        return near_share + np.where(wetted & fluid[far], film_k_w[far], far_k_w[far])

    east_k_w = width_m / (conductivity * height_m * thickness_m)
    south_k_w = height_m / (conductivity * width_m * thickness_m)
    lateral = _per_layer([x.lateral or (stack.detailed and rules.coarse_mixing) for x in layers])
    conductances: dict[str, Floats] = {}
    for direction, cell_k_w, face_m2 in (
        ("east", south_k_w if rules.swapped_axes else east_k_w, height_m * thickness_m),
        ("south", east_k_w if rules.swapped_axes else south_k_w, width_m * thickness_m),
    ):
        near, far = _PAIRS[direction]
        forth = back = lateral / across_k_w(direction, cell_k_w / 2, cell_k_w / 2, face_m2)
        if rules.neighbour_resistance:
            forth, back = lateral / cell_k_w[far], lateral / cell_k_w[near]
        links.pull(node[near], node[far], forth)
        links.pull(node[far], node[near], back)
        conductances[direction] = forth

    near_share, far_share = np.ones_like(thickness_m), 0.0
    if rules.half_layer_links and stack.detailed:
        near_share[1:] = far_share = 0.5
    down_w_k = 1 / across_k_w(
        "down", near_share * through_k_w, far_share * through_k_w, np.array(area_m2)
    )
    links.join(node[:-1], node[1:], down_w_k)

    half_cell_k_w = np.repeat([east_k_w[rim.layers, 0, 0], south_k_w[rim.layers, 0, 0]], 2, 0).T / 2
    edge_w_k = 1 / (half_cell_k_w + np.repeat([grid.rows, grid.cols], 2) * rim.entry_k_w)
    for index, ring, sides_w_k in zip(rim.layers, rim.entry_nodes, edge_w_k, strict=True):
        for edge, ring_node, side_w_k in zip(_EDGES, ring, sides_w_k, strict=True):
            links.join(node[index][edge], node.size + ring_node, side_w_k)
    links.add(node.size, rim.conductance)

    per_cell = (capacity_j_k, conductances["east"], conductances["south"], down_w_k, ambient_w_k)
    capacity, east, south, down, ambient = map(_layer_means, per_cell)
    return Circuit(
        np.append(capacity_j_k, rim.capacity_j_k),
        links.matrix(),
        np.append(ambient_w_k, rim.ambient_w_k),
        inflow_w,
        symmetric=symmetric,
        flowing=flowing,
        sheets=Sheets(shape, capacity, east, south, down, ambient, edge_w_k, rim, contrast),
    )


def _cell_materials(stack: Stack, grid: Grid, rasters: Sequence[Raster], rules: Rules) -> Floats:
    """Conductivity and volumetric heat capacity, as (2, layers, rows, columns)."""
    layers, cells = stack.all_layers, grid.rows * grid.cols
    values = np.empty((2, len(layers), cells))
    first_chip_layer = 3 if stack.secondary else 0
    for index, (layer, raster) in enumerate(zip(layers, rasters, strict=True)):
        values[:, index] = [
            [layer.material.conductivity_w_mk],
            [layer.material.heat_capacity_j_m3k],
        ]
        in_chip = 0 <= index - first_chip_layer < len(stack.layers)
        if in_chip and (stack.detailed or stack.gap_material):
            values[:, index] = _mix(stack, layer, raster, cells, rules)
    return values.reshape(2, len(layers), grid.rows, grid.cols)


def _mix(stack: Stack, layer: Layer, raster: Raster, cells: int, rules: Rules) -> Floats:
    """The materials in each cell of one layer, weighted by area."""
    own = [(stack.detailed and block.material) or layer.material for block in layer.blocks]
    materials = [*own, stack.gap_material or layer.material]
    *blocks, gap = np.array([(m.conductivity_w_mk, m.heat_capacity_j_m3k) for m in materials])
    entries = np.array(blocks)[raster.block].T
    covered = np.bincount(raster.cell, raster.share, cells)
    summed = np.array([np.bincount(raster.cell, raster.share * row, cells) for row in entries])
    mixed: Floats = (summed + gap[:, None] * (1 - covered).clip(0)) / covered.clip(1)
    if rules.coarse_mixing and not stack.gap_material:
        mixed[0] = np.where(covered > 1e-9, summed[0], mixed[0])
        mixed[1] = layer.material.heat_capacity_j_m3k
        whole = np.flatnonzero(raster.share >= _WHOLE_CELL)[::-1]  # the first such block wins
        mixed[:, raster.cell[whole]] = entries[:, whole]
    # Rounding must not make a layer of one material look mixed.
    uniform = np.ptp(mixed, axis=1, keepdims=True) < 1e-5 * mixed[:, :1]
    return np.where(uniform, mixed.max(axis=1, keepdims=True), mixed)


def _per_layer(values: Sequence[float]) -> Floats:
    return np.array(values, float)[:, None, None]


def _layer_means(values: Floats) -> Floats:
    means: Floats = values.sum(axis=(1, 2)) / max(values[0].size, 1)
    return means


def _contrast(values: Floats) -> float:
    return float((values.max(axis=(1, 2)) / values.min(axis=(1, 2))).max())
