"""A sparse matrix that needs only NumPy, because importing SciPy outlasts most small runs."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from cosim.arrays import Floats, Ints


@dataclass(frozen=True, eq=False)
class Sparse:
    """Entries in any order; those at the same place add up."""

    shape: tuple[int, int]
    rows: Ints
    cols: Ints
    values: Floats

    @classmethod
    def of(
        cls, shape: tuple[int, int], parts: Iterable[tuple[ArrayLike, ArrayLike, ArrayLike]]
    ) -> "Sparse":
        """Join parts of (rows, columns, values), each of which is broadcast together."""
        flat = [[array.ravel() for array in np.broadcast_arrays(*part)] for part in parts]
        rows, cols, values = (np.concatenate(arrays) for arrays in zip(*flat, strict=True))
        return cls(shape, rows, cols, values.astype(float, copy=False))

    def __call__(self, vectors: Floats) -> Floats:
        """The product with each vector along the last axis."""
        flat = vectors.reshape(-1, self.shape[1])
        products = np.empty((len(flat), self.shape[0]))
        for vector, product in zip(flat, products, strict=True):
            product[:] = np.bincount(self.rows, self.values * vector[self.cols], self.shape[0])
        return products.reshape(*vectors.shape[:-1], self.shape[0])

    def plus_diagonal(self, diagonal: Floats) -> "Sparse":
        index = np.arange(len(diagonal))
        return Sparse.of(
            self.shape, [(self.rows, self.cols, self.values), (index, index, diagonal)]
        )

    def dense(self) -> Floats:
        places = self.rows * self.shape[1] + self.cols
        summed = np.bincount(places, self.values, self.shape[0] * self.shape[1])
        return np.asarray(summed, float).reshape(self.shape)

    @cached_property
    def csr(self) -> Any:
        """The same matrix as a `scipy.sparse.csr_array`."""
        from scipy.sparse import csr_array

        places = (self.rows.astype(np.int32), self.cols.astype(np.int32))
        return csr_array((self.values, places), shape=self.shape)


class Banded:
    """A square matrix kept as its well-filled diagonals and the rest, for repeated products."""

    def __init__(self, matrix: Sparse, precision: DTypeLike = float) -> None:
        size, offsets = matrix.shape[0], matrix.cols - matrix.rows
        filled = np.bincount(offsets + size, minlength=2 * size) > size / 8
        rest = ~filled[offsets + size] & (offsets != 0)
        self._touched, rows = _distinct(matrix.rows[rest])
        self._rest = Sparse(
            (len(self._touched), size), rows, matrix.cols[rest], matrix.values[rest]
        )

        def diagonal(offset: int) -> Floats:
            on_it = offsets == offset
            return np.bincount(matrix.rows[on_it], matrix.values[on_it], size).astype(precision)

        self._main, self._bands = diagonal(0), []
        for offset in filter(None, (np.flatnonzero(filled) - size).tolist()):
            into = slice(max(0, -offset), size - max(0, offset))
            out_of = slice(into.start + offset, into.stop + offset)
            self._bands.append((into, out_of, diagonal(offset)[into]))

    def __call__(self, vectors: Floats) -> Floats:
        products: Floats = self._main * vectors
        for into, out_of, values in self._bands:
            products[..., into] += values * vectors[..., out_of]
        products.T[self._touched] += self._rest(vectors).T
        return products


def _distinct(indices: Ints) -> tuple[Ints, Ints]:
    """The values that occur, and the place of each index among them."""
    values = np.flatnonzero(np.bincount(indices))
    return values, np.searchsorted(values, indices)


class Links:
    """Collects conductances into the matrix G, whose product `G·T` is the heat leaving nodes."""

    def __init__(self, nodes: int) -> None:
        self._diagonal = np.zeros(nodes)
        self._parts: list[tuple[ArrayLike, ArrayLike, ArrayLike]] = []

    def join(self, first: ArrayLike, second: ArrayLike, conductance_w_k: ArrayLike) -> None:
        self.pull(first, second, conductance_w_k)
        self.pull(second, first, conductance_w_k)

    def pull(self, node: ArrayLike, towards: ArrayLike, conductance_w_k: ArrayLike) -> None:
        """Half a link: `node` feels `towards`, but not the reverse."""
        node, towards, conductance_w_k = np.broadcast_arrays(node, towards, conductance_w_k)
        self.ground(node, conductance_w_k)
        self._parts.append((node, towards, -conductance_w_k))

    def ground(self, node: ArrayLike, conductance_w_k: ArrayLike) -> None:
        node, conductance_w_k = np.broadcast_arrays(node, conductance_w_k)
        self._diagonal += np.bincount(node.ravel(), conductance_w_k.ravel(), len(self._diagonal))

    def add(self, first_node: int, matrix: Floats) -> None:
        """Place a dense matrix on the diagonal, starting at `first_node`."""
        rows, cols = np.nonzero(matrix)
        self._parts.append((first_node + rows, first_node + cols, matrix[rows, cols]))

    def matrix(self) -> Sparse:
        index = np.arange(len(self._diagonal))
        return Sparse.of((len(index), len(index)), [*self._parts, (index, index, self._diagonal)])
