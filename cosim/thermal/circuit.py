"""The equations that every solver works on."""

from dataclasses import dataclass

from cosim.arrays import Floats
from cosim.thermal.rim import Rim
from cosim.thermal.sparse import Sparse


@dataclass(frozen=True, eq=False)
class Sheets:
    """A grid with each layer averaged: values per layer, for one cell or one link."""

    shape: tuple[int, int, int]  # layers, rows, columns
    capacity_j_k: Floats
    east_w_k: Floats
    south_w_k: Floats
    down_w_k: Floats  # to the next layer
    ambient_w_k: Floats
    edge_w_k: Floats  # (the rim's layers, 4): from one edge cell to its ring
    rim: Rim
    contrast: float  # the largest ratio of like values within a layer; 1 if the average is exact


@dataclass(frozen=True, eq=False)
class Circuit:
    """`C·dθ/dt = heat + inflow − G·θ`, where θ is each node's rise above the ambient.

    Nodes are numbered layer by layer, in a grid row by row, and end with the rim.
    """

    capacity_j_k: Floats  # the diagonal of C
    conductance: Sparse  # G, in W/K
    ambient_w_k: Floats  # the part of G's diagonal that leads to the ambient
    inflow_w: Floats  # what coolant brings while every node is at the ambient
    symmetric: bool = True
    flowing: bool = False  # coolant carries heat, so that modes oscillate
    sheets: Sheets | None = None  # grids only

    @property
    def nodes(self) -> int:
        return len(self.capacity_j_k)
