"""Advancing a whole field over one interval of constant heat, without smaller steps."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from math import ceil, sqrt
from typing import TypeAlias

import numpy as np

from cosim.arrays import Floats
from cosim.thermal.circuit import Circuit
from cosim.thermal.linear import BANDED_NODE_S, FLOP_S, cheapest_method, require_finite
from cosim.thermal.modes import Projector, whole_modes
from cosim.thermal.sparse import Banded, Sparse

# From (fields, nodes) of rise, and the same of heat, to the rise after the interval.
Stepper: TypeAlias = Callable[[Floats, Floats], Floats]

STEP_TOLERANCE_K = 3e-4


@dataclass(frozen=True)
class Stepping:
    prepare: Callable[[], Stepper]
    cost_s: float


def cheapest_stepping(
    circuit: Circuit, step_s: float, steps: int, backward_euler: bool = False, fields: int = 1
) -> Stepping:
    """The way to take `steps` steps of `fields` fields each."""
    return min(ways(circuit, step_s, steps, backward_euler, fields), key=lambda way: way.cost_s)


def ways(
    circuit: Circuit, step_s: float, steps: int, backward_euler: bool, fields: int = 1
) -> list[Stepping]:
    """Every way that applies."""
    if backward_euler:
        method = cheapest_method(circuit, steps, fields)

        def prepare() -> Stepper:
            solve, inertia_w_k = method.factorise(1 / step_s), circuit.capacity_j_k / step_s
            return lambda rise_k, heat_w: solve(heat_w + inertia_w_k * rise_k)

        return [Stepping(prepare, method.cost_s(steps, fields))]

    nodes, uses = circuit.nodes, steps * fields
    projector = Projector(circuit, step_s, 1, inputs=1, uses=uses)
    dense_s = (12 if circuit.symmetric else 110) * nodes**3 * FLOP_S + uses * 1e-9 * nodes**2
    found = [
        Stepping(partial(_dense, circuit, step_s), dense_s),
        Stepping(partial(_krylov, circuit, step_s, steps, projector), projector.cost_s),
    ]
    # A real series bears only a slight oscillation, so flowing coolant takes several pieces.
    wave_per_s, rate_per_s = _fastest_wave_per_s(circuit), _fastest_rate_per_s(circuit)
    require_finite(np.array([wave_per_s, rate_per_s]))
    pieces = ceil(step_s * wave_per_s) or 1
    reach = step_s / pieces * rate_per_s
    products = uses * pieces * (4 + 3.2 * sqrt(reach)) * (1 + circuit.flowing)
    cost_s = products * (3e-5 + 1.2 * BANDED_NODE_S * nodes) + 2e-7 * nodes
    found.append(Stepping(partial(_chebyshev, circuit, step_s / pieces, reach, pieces), cost_s))
    return found


def _dense(circuit: Circuit, step_s: float) -> Stepper:
    modes = whole_modes(circuit, np.eye(circuit.nodes))
    response_k_w = modes.field(modes.steady * -np.expm1(-step_s * modes.rate_per_s))
    return lambda rise_k, heat_w: rise_k + (heat_w - circuit.conductance(rise_k)) @ response_k_w


def _krylov(circuit: Circuit, step_s: float, steps: int, projector: Projector) -> Stepper:
    tolerance_k = STEP_TOLERANCE_K / min(max(steps / 8, 1), 100)  # errors add up in slow modes

    def change_k(surplus_w: Floats) -> Floats:
        modes = projector(surplus_w[None], tolerance_k)
        return modes.field(modes.steady[0] * -np.expm1(-step_s * modes.rate_per_s))

    def step(rise_k: Floats, heat_w: Floats) -> Floats:
        changes_k: Floats = np.array([change_k(x) for x in heat_w - circuit.conductance(rise_k)])
        return rise_k + changes_k

    return step


def _fastest_rate_per_s(circuit: Circuit) -> float:
    """An upper bound on the eigenvalues of C⁻¹G: Gershgorin's, after a diagonal scaling."""
    matrix = circuit.conductance
    magnitude = Sparse(matrix.shape, matrix.rows, matrix.cols, np.abs(matrix.values))
    scale = circuit.capacity_j_k**-0.5
    return float((magnitude(scale) * scale).max())


def _fastest_wave_per_s(circuit: Circuit) -> float:
    """The same bound on their imaginary parts, from the skew part of G."""
    if not circuit.flowing:
        return 0.0
    matrix, scale = circuit.conductance.csr, circuit.capacity_j_k**-0.5
    return float((abs(matrix - matrix.T) @ scale * scale).max() / 2)


def _chebyshev(circuit: Circuit, step_s: float, reach: float, pieces: int) -> Stepper:
    """`θ + φ(Δ·C⁻¹G)·Δ·dθ/dt`, with `φ(z) = (1 − e⁻ᶻ)/z` as a Chebyshev series on [0, reach]."""
    terms = 32 + 8 * round(sqrt(reach))
    z = reach * np.cos(np.pi * np.arange(2 * terms) / (2 * terms)) ** 2 + 1e-300
    series = np.fft.rfft(-np.expm1(-z) / z).real[:terms] / terms
    series[0] /= 2
    remainder = np.cumsum(np.abs(series[::-1]))[::-1]

    matrix, gain_k_w = circuit.conductance, step_s / circuit.capacity_j_k
    scaled = matrix.values * gain_k_w[matrix.rows] * 4 / reach
    # Twice the matrix whose eigenvalues are z mapped onto [−1, 1].
    doubled = Sparse(matrix.shape, matrix.rows, matrix.cols, scaled)
    doubled = doubled.plus_diagonal(np.full(circuit.nodes, -2.0))
    banded = cache(partial(Banded, doubled))

    # Off the real axis, the polynomials that are left out grow up to e⁹-fold.
    tolerance_k = STEP_TOLERANCE_K / pieces / (1e4 if circuit.flowing else 1)

    def piece(rise_k: Floats, heat_w: Floats) -> Floats:
        older = heat_w * gain_k_w - reach * (banded(np.float64)(rise_k) / 4 + rise_k / 2)
        allowed = max(tolerance_k / max(np.abs(older).max(), 30.0), 1e-14)
        # Single precision is twice as fast, and its rounding is amplified by at most `reach`.
        precision = np.float32 if 2e-8 * reach < allowed else np.float64
        times, older, weights = banded(precision), older.astype(precision), series.astype(precision)
        newer = times(older) / 2
        change_k: Floats = weights[0] * older + weights[1] * newer
        for coefficient in weights[2 : np.count_nonzero(remainder > allowed)]:
            older, newer = newer, np.subtract(times(newer), older, out=older)
            change_k += coefficient * newer
        return rise_k + change_k

    def step(rise_k: Floats, heat_w: Floats) -> Floats:
        for _ in range(pieces):
            rise_k = piece(rise_k, heat_w)
        return rise_k

    return step
