"""A stack's equations, with the maps between its blocks and the nodes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.errors import InputError
from cosim.thermal.block_circuit import build_block_circuit
from cosim.thermal.circuit import Circuit
from cosim.thermal.floorplan import worst_overlap
from cosim.thermal.grid_circuit import build_grid_circuit
from cosim.thermal.raster import Raster, rasterise
from cosim.thermal.rules import Rules, rules_for
from cosim.thermal.sparse import Sparse
from cosim.thermal.stack import Block, Stack


@dataclass(frozen=True, eq=False)
class Sensors:
    """Reads blocks from nodes: a linear `probe`, then for `min` and `max` a choice in groups."""

    probe: Sparse
    choose: np.ufunc | None = None
    groups: Sequence[int] = ()

    def finish(self, probed: Floats) -> Floats:
        return self.choose.reduceat(probed, self.groups, axis=-1) if self.choose else probed

    def __call__(self, field: Floats) -> Floats:
        return self.finish(self.probe(field))


@dataclass(frozen=True, eq=False)
class Network:
    """A *field* has a value per node of the circuit, and *named* values one per `node_names`."""

    stack: Stack
    rules: Rules
    circuit: Circuit
    cover: Sparse  # (nodes, named): the share of each node that a named block covers, by block
    central: Bools  # the entries of `cover` at the middle of their block

    @cached_property
    def heating(self) -> Sparse:
        """(nodes, sources): where each source's watts go."""
        entries, source, _ = self._entries_of(self.stack.source_nodes)
        share = self.cover.values[entries]
        shape = (self.circuit.nodes, len(self.stack.sources))
        share = share / np.bincount(source, share)[source]
        return Sparse(shape, self.cover.rows[entries], source, share)

    @cached_property
    def source_sensors(self) -> Sensors:
        return self._sensors(self.stack.source_nodes)

    @cached_property
    def named_sensors(self) -> Sensors:
        return self._sensors(range(self.cover.shape[1]))

    def spread(self, named_rise_k: Floats) -> Floats:
        """The field in which each cell has the temperature of the blocks over it."""
        field_k, covered = self.cover(named_rise_k), self.cover(np.ones(self.cover.shape[1]))
        if self.rules.cold_gaps and not self.stack.gap_material:
            return field_k + self.stack.ambient_k * (covered - 1)
        bare = covered < 1e-9
        if bare.any():  # cells in a gap take their layer's mean
            layer = np.nonzero(bare)[0] // self.cells(covered)[0].size
            sums = [
                self.cells(values).sum(axis=(-2, -1))[..., layer] for values in (field_k, covered)
            ]
            field_k[..., bare], covered[bare] = sums
        return field_k / covered

    def cells(self, field: Floats) -> Floats:
        """A view of a grid's field as (..., layers, rows, columns), with row 0 at the top."""
        if not (sheets := self.circuit.sheets):
            raise InputError("the block model has no cells; use the grid model")
        return field[..., : -self.stack.rim_nodes].reshape(*field.shape[:-1], *sheets.shape)

    def _entries_of(self, named: Sequence[int]) -> tuple[Ints, Ints, int]:
        """The entries of `cover` that belong to `named`, and each one's place among those."""
        place = np.full(self.cover.shape[1], -1)
        place[list(named)] = np.arange(len(named))
        entries = np.flatnonzero(place[self.cover.cols] >= 0)
        return entries, place[self.cover.cols[entries]], len(named)

    def _sensors(self, named: Sequence[int]) -> Sensors:
        mode = self.stack.grid.map_mode if self.stack.grid else "avg"
        entries, block, count = self._entries_of(named)
        if mode == "center":
            block, entries = block[self.central[entries]], entries[self.central[entries]]
        nodes, sizes = self.cover.rows[entries], np.bincount(block)
        if mode in ("center", "avg"):
            return Sensors(Sparse((count, self.circuit.nodes), block, nodes, 1 / sizes[block]))
        each = np.arange(len(nodes))
        probe = Sparse((len(nodes), self.circuit.nodes), each, nodes, np.ones(len(nodes)))
        choose = np.minimum if mode == "min" else np.maximum
        return Sensors(probe, choose, (np.cumsum(sizes) - sizes).tolist())


def build_network(stack: Stack, match: str | None = None) -> Network:
    """Assemble `stack` without defects, or as the program `match` does."""
    return assemble(stack, rules_for(match))


def assemble(stack: Stack, rules: Rules) -> Network:
    @cache
    def raster_of(blocks: tuple[Block, ...]) -> Raster:
        if (overlap := worst_overlap(blocks)) and overlap.excessive:
            raise InputError(overlap.describe(blocks))
        if stack.grid:
            return rasterise(blocks, stack.width_m, stack.height_m, stack.grid)
        return _one_to_one(len(blocks))

    rasters = [raster_of(layer.blocks) for layer in stack.all_layers]
    if stack.grid:
        circuit = build_grid_circuit(stack, stack.grid, rasters, rules)
    else:
        circuit = build_block_circuit(stack, rules)
    per_layer = (circuit.nodes - stack.rim_nodes) // len(rasters)
    rasters.append(_one_to_one(stack.rim_nodes))
    first_named = np.cumsum([0, *(len(layer.blocks) for layer in stack.all_layers)])
    cover = Sparse.of(
        (circuit.nodes, len(stack.node_names)),
        [
            (index * per_layer + raster.cell, first_named[index] + raster.block, raster.share)
            for index, raster in enumerate(rasters)
        ],
    )
    return Network(stack, rules, circuit, cover, np.concatenate([x.central for x in rasters]))


def _one_to_one(count: int) -> Raster:
    return Raster(np.arange(count), np.arange(count), np.ones(count), np.ones(count, bool))
