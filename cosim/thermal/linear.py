"""Solving `(G + shift·C)·θ = heat` by the method that costs least."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from math import log2, sqrt
from typing import TypeAlias

import numpy as np

from cosim.arrays import Floats
from cosim.errors import AccuracyError, InputError
from cosim.thermal.circuit import Circuit, Sheets
from cosim.thermal.dissection import DissectionSolver
from cosim.thermal.sparse import Banded
from cosim.thermal.spectral import SpectralSolver

Solver: TypeAlias = Callable[[Floats], Floats]  # (vectors, nodes) of heat to the same of rise

# Estimates in seconds only rank the methods; all of them give the same answer.
FLOP_S = 2.5e-11
BANDED_NODE_S = 7e-9
ILL_CONDITIONED = "the network cannot be solved accurately; check the units of sizes and materials"
_MAX_FACTOR_BYTES = 6 * 2**30
_DENSE_NODES = 1500
_RESIDUAL = 1e-10
_MAX_ITERATIONS = 5000


@dataclass(frozen=True)
class Method:
    factorise: Callable[[float], Solver]  # from the shift
    setup_s: float
    call_s: float
    vector_s: float

    def cost_s(self, calls: int, vectors: int = 1) -> float:
        return self.setup_s + calls * (self.call_s + vectors * self.vector_s)


def cheapest_method(circuit: Circuit, calls: int = 1, vectors: int = 1) -> Method:
    """The method for `calls` solves of `vectors` right-hand sides each."""
    return min(methods(circuit), key=lambda method: method.cost_s(calls, vectors))


def methods(circuit: Circuit) -> list[Method]:
    """Every method that applies."""
    return _grid_methods(circuit, circuit.sheets) if circuit.sheets else _block_methods(circuit)


def _block_methods(circuit: Circuit) -> list[Method]:
    nodes = circuit.nodes
    if nodes <= _DENSE_NODES:
        product_s = 2 * nodes**2 * FLOP_S
        return [Method(partial(_dense, circuit), 2 * nodes * product_s, 8 * product_s, product_s)]
    return [Method(partial(sparse_lu, circuit), 0.25, 0.0, 1e-7 * nodes)]


def _grid_methods(circuit: Circuit, sheets: Sheets) -> list[Method]:
    (layers, rows, cols), nodes = sheets.shape, circuit.nodes
    found = []
    links = len(sheets.rim.layers) * (rows + cols) / 2
    setup_s = 1e-3 + 16 * links**3 * FLOP_S + 5e-8 * nodes
    call_s = 2e-4 + 1e-5 * layers + 2e-9 * links**2
    vector_s = nodes * (1e-8 + 4 * (rows + cols) * FLOP_S)
    if sheets.contrast == 1 and not circuit.flowing:
        found.append(Method(partial(SpectralSolver, sheets), setup_s, call_s, vector_s))
    elif circuit.symmetric:
        rounds = min(4 + 11 * sqrt(sheets.contrast - 1), 400)
        iterative = partial(_conjugate_gradients, circuit, sheets)
        costs = (
            setup_s + 2e-7 * nodes,
            0.0,
            rounds * (call_s + vector_s + 2 * BANDED_NODE_S * nodes),
        )
        found.append(Method(iterative, *costs))

    wall = layers * min(rows, cols)
    stored = _factor_values(*sheets.shape)
    if _factors_fit(stored, circuit.symmetric):
        setup_s = 4e-6 * nodes + 20 * nodes * wall * layers * FLOP_S + 1e-8 * stored
        vector_s = 4 * stored * FLOP_S + 2e-8 * nodes
        direct = partial(_dissection, circuit, sheets)
        found.append(Method(direct, setup_s, 2e-7 * nodes + 1e-9 * stored, vector_s))
    return found


def require_factors_to_fit(layers: int, rows: int, cols: int) -> None:
    """For a grid that is neither uniform nor symmetric, and so can only be factorised."""
    if not _factors_fit(_factor_values(layers, rows, cols), symmetric=False):
        raise InputError(
            f"{layers} layers of {rows}x{cols} cells with coolant or one-way links are past the "
            f"limit of {_MAX_FACTOR_BYTES >> 30} GiB for their factors; use a coarser grid"
        )


def _factors_fit(values: float, symmetric: bool) -> bool:
    return 8 * values * (1 if symmetric else 2) <= _MAX_FACTOR_BYTES


def _factor_values(layers: int, rows: int, cols: int) -> float:
    return layers * rows * cols * (50 + 3 * layers * log2(1 + min(rows, cols)))


def _dense(circuit: Circuit, shift_per_s: float) -> Solver:
    matrix = circuit.conductance.dense() + np.diag(shift_per_s * circuit.capacity_j_k)
    inverse = np.linalg.inv(matrix).T
    return lambda heat_w: heat_w @ inverse


def sparse_lu(circuit: Circuit, shift_per_s: float) -> Solver:
    """SuperLU, which assumes nothing about the circuit."""
    from scipy.sparse.linalg import splu

    matrix = circuit.conductance.plus_diagonal(shift_per_s * circuit.capacity_j_k).csr.tocsc()
    factors = splu(matrix, permc_spec="MMD_AT_PLUS_A", diag_pivot_thresh=0.01)
    return lambda heat_w: factors.solve(heat_w.T).T


def _dissection(circuit: Circuit, sheets: Sheets, shift_per_s: float) -> Solver:
    matrix = circuit.conductance.plus_diagonal(shift_per_s * circuit.capacity_j_k)
    return DissectionSolver(matrix, sheets.shape, circuit.symmetric)


def _conjugate_gradients(circuit: Circuit, sheets: Sheets, shift_per_s: float) -> Solver:
    """Iterate on the true grid, with the averaged layers as the preconditioner."""
    averaged = SpectralSolver(sheets, shift_per_s)
    matrix = Banded(circuit.conductance.plus_diagonal(shift_per_s * circuit.capacity_j_k))

    def solve_one(heat_w: Floats) -> Floats:
        rise_k, residual_w = np.zeros(len(heat_w)), heat_w.astype(float)
        direction = averaged(residual_w[None])[0]
        energy = first_energy = residual_w @ direction
        for _ in range(_MAX_ITERATIONS):
            require_finite(energy)
            if energy <= _RESIDUAL**2 * first_energy:
                return rise_k
            response_w = matrix(direction)
            length = energy / (direction @ response_w)
            rise_k += length * direction
            residual_w -= length * response_w
            correction = averaged(residual_w[None])[0]
            previous, energy = energy, residual_w @ correction
            direction = correction + energy / previous * direction
        raise AccuracyError(
            f"the solver does not converge on materials that differ {sheets.contrast:.0e}-fold "
            "within a layer; use a coarser grid"
        )

    return lambda heat_w: np.array([solve_one(vector) for vector in heat_w])


def require_finite(values: Floats) -> None:
    if not np.isfinite(values).all():
        raise AccuracyError("the result is not finite; check the units of power and sizes")
