"""Microchannels: laminar flow between the fluid cells of a layer, and the heat it carries."""

from dataclasses import replace

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.errors import InputError
from cosim.thermal.rules import Rules
from cosim.thermal.sparse import Links
from cosim.thermal.stack import Block, Channels, Grid, Layer, Material, Stack, require_positive

INLET, OUTLET = 2, 3


def channel_layer(
    channels: Channels, width_m: float, height_m: float, thickness_m: float, wall: Material
) -> Layer:
    """A layer with a block `Cell_<row>_<column>` of coolant or wall for each cell of the map."""
    rows, cols = len(channels.cells), len(channels.cells[0])
    cell = Block("", 0.0, 0.0, width_m / cols, height_m / rows)
    blocks = tuple(
        replace(
            cell,
            name=f"Cell_{i}_{j}",
            left_m=j * cell.width_m,
            bottom_m=(rows - 1 - i) * cell.height_m,
            material=wall if code == "0" else channels.coolant,
        )
        for i, row in enumerate(channels.cells)
        for j, code in enumerate(row)
    )
    return Layer(blocks, thickness_m, wall, channels=channels)


def channel_codes(channels: Channels, grid: Grid) -> Ints:
    if [len(row) for row in channels.cells] != [grid.cols] * grid.rows:
        raise InputError(
            f"the channel map is {len(channels.cells)}x{len(channels.cells[0])}, "
            f"but the grid is {grid.rows}x{grid.cols}"
        )
    return np.array([[int(code) for code in row] for row in channels.cells])


def add_flow(
    links: Links,
    node: Ints,
    channels: Channels,
    cell_m: tuple[float, float, float],
    stack: Stack,
    rules: Rules,
) -> Floats:
    """Add advection by central differences; return the heat that each cell gains at ambient."""
    codes = channel_codes(channels, Grid(*node.shape)).ravel()
    cell = np.arange(node.size).reshape(node.shape)
    # Every ordered pair of fluid neighbours: to the north, then south, west and east.
    sides = [(cell[1:], cell[:-1]), (cell[:, 1:], cell[:, :-1])]
    sides = [pair for side in sides for pair in (side, side[::-1])]
    here, there = (np.concatenate([side[end].ravel() for side in sides]) for end in (0, 1))
    width_m, height_m, thickness_m = cell_m
    along_row = here // node.shape[1] == there // node.shape[1]
    duct = np.full(len(here), _duct_m3(width_m, thickness_m, height_m))
    if not rules.square_ducts:
        duct[along_row] = _duct_m3(height_m, thickness_m, width_m)
    wet = (codes[here] > 0) & (codes[there] > 0)
    viscosity_pa_s = channels.coolant.viscosity_pa_s or 0.0
    require_positive("coolant", viscosity=viscosity_pa_s)
    here, there, duct = here[wet], there[wet], duct[wet] / viscosity_pa_s

    pressure_pa = _pressures(codes, here, there, duct, channels)
    if rules.single_outlet_feed:
        first = np.zeros(len(here), bool)
        first[np.unique(here, return_index=True)[1]] = True
        counted = first | (codes[here] != OUTLET)
        here, there, duct = here[counted], there[counted], duct[counted]
    out_w_k = channels.coolant.heat_capacity_j_m3k * duct * (pressure_pa[here] - pressure_pa[there])
    # What an outlet drains is what flows into it, so its net outflow is zero.
    net_w_k = np.where(codes == OUTLET, 0.0, np.bincount(here, out_w_k, node.size))
    # q·(T₁ + T₂)/2 leaves a cell, which is q·T₁ − (q/2)·(T₁ − T₂).
    flat = node.ravel()
    links.pull(flat[here], flat[there], -out_w_k / 2)
    links.ground(flat, net_w_k)
    gained_w = np.where(codes == INLET, net_w_k * (channels.inlet_k - stack.ambient_k), 0.0)
    return gained_w.reshape(node.shape)


def _duct_m3(width_m: float, depth_m: float, length_m: float) -> float:
    """Flow × viscosity per pressure drop in a rectangular duct."""
    short_m, long_m = sorted((width_m, depth_m))
    shape = 0.42229 if short_m == long_m else 1 - 0.63 * short_m / long_m
    return shape * short_m**3 * long_m / (12 * length_m)


def _pressures(codes: Ints, here: Ints, there: Ints, duct: Floats, channels: Channels) -> Floats:
    """Volume is conserved between the pump and the outlets, which are at pressure 0."""
    from scipy.sparse.csgraph import connected_components
    from scipy.sparse.linalg import spsolve

    pipes = Links(len(codes))
    pipes.pull(here, there, duct)
    inlet, pressure_pa = codes == INLET, np.zeros(len(codes))
    _, channel = connected_components(pipes.matrix().csr, directed=False)
    # Fluid that does not join an inlet to an outlet stands still.
    moving = np.isin(channel, np.intersect1d(channel[inlet], channel[codes == OUTLET]))
    if not moving.any():
        raise InputError("no channel of the map leads from an inlet (2) to an outlet (3)")
    unknown = moving & (codes != OUTLET)
    if channels.pump_resistance_pa_s_m3:
        pipes.ground(np.flatnonzero(inlet), 1 / channels.pump_resistance_pa_s_m3)
        supply = inlet * channels.pump_pressure_pa / channels.pump_resistance_pa_s_m3
    else:
        pressure_pa[inlet & moving] = channels.pump_pressure_pa
        supply, unknown = -pipes.matrix()(pressure_pa), unknown & ~inlet
    if unknown.any():
        pressure_pa[unknown] = spsolve(pipes.matrix().csr[unknown][:, unknown], supply[unknown])
    return pressure_pa
