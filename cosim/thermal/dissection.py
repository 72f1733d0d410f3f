"""A direct solver for any grid, by nested dissection (George, 1973).

The chip is cut in two by a wall of cells through all layers, and so is each half. Eliminating
the halves before their wall takes only dense matrix products, which on many right-hand sides
run about ten times faster than a general sparse LU.
"""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.thermal.sparse import Sparse

_LEAF_NODES = 128


class DissectionSolver:
    """Solves `matrix·θ = heat` for a grid of `shape`, followed by any further nodes."""

    def __init__(self, matrix: Sparse, shape: tuple[int, int, int], symmetric: bool) -> None:
        cells = np.arange(np.prod(shape)).reshape(shape).transpose(1, 2, 0)
        groups = [*_dissect(cells), (np.arange(cells.size, matrix.shape[0]), 1)]
        self._order = np.concatenate([nodes for nodes, _ in groups])
        self._place = np.argsort(self._order)
        bounds = np.cumsum([0, *(len(nodes) for nodes, _ in groups)])
        rows, cols = self._place[matrix.rows], self._place[matrix.cols]
        # An entry is needed by the group that eliminates the earlier of its row and column.
        earlier = np.minimum(rows, cols)
        by_group = np.argsort(earlier)
        shares = np.split(by_group, np.searchsorted(earlier[by_group], bounds[1:-1]))

        self._steps: list[tuple[slice, Ints, Floats, Floats, Floats]] = []
        pending: list[tuple[Ints, Floats]] = []
        for (start, stop), (_, halves), mine in zip(pairwise(bounds), groups, shares, strict=True):
            updates = [pending.pop() for _ in range(halves)]
            involved = [np.arange(start, stop), rows[mine], cols[mine], *(n for n, _ in updates)]
            nodes = np.sort(np.concatenate(involved))
            nodes = nodes[np.append(True, nodes[1:] != nodes[:-1])]
            places = np.searchsorted(nodes, rows[mine]), np.searchsorted(nodes, cols[mine])
            front = Sparse((len(nodes), len(nodes)), *places, matrix.values[mine]).dense()
            for border, update in updates:
                _add_at(front, np.searchsorted(nodes, border), update)
            own = stop - start
            inverse = np.linalg.inv(front[:own, :own])
            upper = inverse @ front[:own, own:]
            lower = upper.T if symmetric else front[own:, :own] @ inverse
            front[own:, own:] -= front[own:, :own] @ upper
            pending.append((nodes[own:], front[own:, own:]))
            self._steps.append((slice(start, stop), nodes[own:], inverse, lower, upper))

    def __call__(self, heat_w: Floats) -> Floats:
        values: Floats = np.ascontiguousarray(heat_w.T)[self._order]
        for own, border, _, lower, _ in self._steps:
            values[border] -= lower @ values[own]
        for own, border, inverse, _, upper in reversed(self._steps):
            values[own] = inverse @ values[own] - upper @ values[border]
        return values[self._place].T


def _dissect(cells: Ints) -> Iterator[tuple[Ints, int]]:
    """Groups of nodes in the order of elimination, each with how many halves it separates."""
    if cells.shape[0] < cells.shape[1]:
        cells = cells.swapaxes(0, 1)
    if cells.size <= _LEAF_NODES or len(cells) < 3:
        yield cells.ravel(), 0
        return
    middle = len(cells) // 2
    yield from _dissect(cells[:middle])
    yield from _dissect(cells[middle + 1 :])
    yield cells[middle].ravel(), 2


def _add_at(matrix: Floats, places: Ints, update: Floats) -> None:
    """`matrix[places × places] += update`, by slices, since places come in a few long runs."""
    cuts = [0, *(np.flatnonzero(np.diff(places) != 1) + 1).tolist(), len(places)]
    runs = [(slice(a, b), slice(places[a], places[a] + b - a)) for a, b in pairwise(cuts)]
    for source_rows, target_rows in runs:
        for source_cols, target_cols in runs:
            matrix[target_rows, target_cols] += update[source_rows, source_cols]
