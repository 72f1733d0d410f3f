"""The modes that link many sources to their sensors, from solves at a few poles.

The network is projected on the fields `(G + s·C)⁻¹·b` of every source and sensor b, so the result
interpolates its transfer function H(s) and the slope. The projected matrices are divided
differences of H (Loewner matrices), so no field needs to be kept.
"""

from itertools import product
from math import ceil, log

import numpy as np

from cosim.arrays import Floats
from cosim.thermal.circuit import Circuit
from cosim.thermal.linear import cheapest_method
from cosim.thermal.sparse import Sparse
from cosim.thermal.truncation import pivoted_cholesky

_SLOWEST_POLE_PER_S = 0.3  # the few slower modes come with the steady fields
_POLE_RATIO = 3.5


def interpolate(
    circuit: Circuit, heat_w: Floats, probe: Sparse, step_s: float, least: float
) -> tuple[Floats, Floats, Floats]:
    """Each mode's rate, its steady amplitude under each row of `heat_w`, and `probe`'s readings.

    Fields that add less than `least` to `field·G·field` are left out.
    """
    from scipy.linalg import solve_triangular

    slowest, fastest = min(_SLOWEST_POLE_PER_S, 0.05 / step_s), 6 / step_s
    poles = [0.0, *np.geomspace(slowest, fastest, 1 + ceil(log(fastest / slowest, _POLE_RATIO)))]
    method, root = cheapest_method(circuit, vectors=len(heat_w)), np.sqrt(circuit.capacity_j_k)
    values, slopes, readings = [], [], []
    for pole in poles:
        fields = method.factorise(pole)(heat_w)
        values.append(fields @ heat_w.T)
        readings.append(probe(fields))
        fields *= root
        slopes.append(fields @ fields.T)

    size = len(poles) * len(heat_w)
    capacity, conductance = (np.empty((len(poles), len(heat_w)) * 2) for _ in range(2))
    for i, j in product(range(len(poles)), repeat=2):
        block = slopes[i] if i == j else (values[i] - values[j]) / (poles[j] - poles[i])
        capacity[i, :, j], conductance[i, :, j] = block, values[i] - poles[j] * block
    upper, order = pivoted_cholesky(conductance.reshape(size, size), least)
    kept = order[: len(upper)]
    upper, capacity = upper[:, : len(kept)].copy(), capacity.reshape(size, size)[np.ix_(kept, kept)]
    del conductance

    def orthonormal(rows: Floats) -> Floats:
        solved: Floats = solve_triangular(upper, rows, trans="T", overwrite_b=True)
        return solved

    lag_s, turn = np.linalg.eigh(orthonormal(orthonormal(capacity).T))
    steady, seen = (turn.T @ orthonormal(np.vstack(rows)[kept]) for rows in (values, readings))
    return 1 / lag_s.clip(1e-30), steady.T, seen
