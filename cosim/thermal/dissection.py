"""A direct solver for any grid, by nested dissection (George, 1973).

The chip is cut in two by a wall of cells through all layers, and so is each half. Eliminating
the halves before their wall takes only dense matrix products, which on many right-hand sides
run about ten times faster than a general sparse LU.
"""

from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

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

        self._steps: list[_Step] = []
        pending: list[tuple[Ints, Floats]] = []
        for (start, stop), (_, halves), mine in zip(pairwise(bounds), groups, shares, strict=True):
            updates = [pending.pop() for _ in range(halves)]
            involved = [np.arange(start, stop), rows[mine], cols[mine], *(n for n, _ in updates)]
            nodes = np.sort(np.concatenate(involved))
            nodes = nodes[np.append(True, nodes[1:] != nodes[:-1])]
            places = np.searchsorted(nodes, rows[mine]), np.searchsorted(nodes, cols[mine])
            front = Sparse((len(nodes), len(nodes)), *places, matrix.values[mine]).dense()
            for border, update in updates:
                _add_at(front, np.searchsorted(nodes, border), update, symmetric)
            own = stop - start
            pivot, right, below = front[:own, :own], front[:own, own:], front[own:, :own]
            if symmetric:
                pivot, below = np.where(np.tri(own, dtype=bool), pivot.T, pivot), right.T
            inverse = np.linalg.inv(pivot)
            upper = inverse @ right
            update = below @ upper
            pending.append((nodes[own:], np.subtract(front[own:, own:], update, out=update)))
            lower = None if symmetric else below @ inverse
            self._steps.append(_Step(slice(start, stop), nodes[own:], inverse, upper, lower))

    def __call__(self, heat_w: Floats) -> Floats:
        """Works in the precision of `heat_w`."""
        steps = self._single_steps if heat_w.dtype == np.float32 else self._steps
        values: Floats = np.ascontiguousarray(heat_w.T).take(self._order, axis=0)
        for own, border, _, upper, lower in steps:
            values[border] -= (upper.T if lower is None else lower) @ values[own]
        for own, border, inverse, upper, _ in reversed(steps):
            values[own] = inverse @ values[own] - upper @ values.take(border, axis=0)
        return values.take(self._place, axis=0).T

    @cached_property
    def _single_steps(self) -> list["_Step"]:
        def single(factor: Floats) -> Floats:
            rounded = factor.astype(np.float32)
            rounded += np.float32(1e-18)  # keeps products clear of slow subnormal numbers
            return rounded

        return [
            _Step(own, border, single(inverse), single(upper), None if low is None else single(low))
            for own, border, inverse, upper, low in self._steps
        ]


class _Step(NamedTuple):
    """The elimination of the nodes `own`, which leaves links among those at their `border`."""

    own: slice
    border: Ints
    inverse: Floats
    upper: Floats
    lower: Floats | None  # none if it is the transpose of `upper`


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


def _add_at(matrix: Floats, places: Ints, update: Floats, symmetric: bool) -> None:
    """`matrix[places × places] += update`, by slices, since places come in a few long runs.

    Of symmetric matrices only the upper triangle is kept right.
    """
    cuts = [0, *(np.flatnonzero(np.diff(places) != 1) + 1).tolist(), len(places)]
    runs = [(slice(a, b), slice(places[a], places[a] + b - a)) for a, b in pairwise(cuts)]
    for index, (source_rows, target_rows) in enumerate(runs):
        for source_cols, target_cols in runs[index * symmetric :]:
            matrix[target_rows, target_cols] += update[source_rows, source_cols]
