"""Reconstructions of the three published methods: one pipeline with three starts.

Reda and Belouchrani (DATE 2017) fit `T[k] = A T[k−1] + B p[k]`: `A` from cooling, and
`B = (I − A) R` from a non-negative factorisation `R P` of the steady states. The factorisation
has many exact solutions, so its start decides the answer. BPISS (Said et al., IGSC 2018) and
DBSCAN (Elshamy et al., IGSC 2024) change only that start.
"""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import numpy as np
from scipy.optimize import linear_sum_assignment, nnls

from cosim.arrays import Bools, Floats

# From steady rises (sensors × states) and their totals: R, P, and the states that P describes.
Start: TypeAlias = Callable[[Floats, Floats], tuple[Floats, Floats, Bools]]

_TOLERANCE = 1e-4
_MOST_ITERATIONS = 20_000


def fit_decay(before_k: Floats, after_k: Floats) -> Floats:
    """The non-negative `A` that best takes each row of a cooling chip to the next."""
    triangle = np.linalg.qr(np.hstack([before_k, after_k]), mode="r")[: before_k.shape[1]]
    known, wanted = np.hsplit(triangle, 2)
    return np.array([nnls(known, column, maxiter=1000)[0] for column in wanted.T])


def fit_resistance(rise_k: Floats, total_w: Floats, start: Start) -> Floats:
    resistance, power_w, kept = start(rise_k, total_w)
    resistance, power_w = factorise(rise_k[:, kept], resistance, power_w)
    # Each source goes to the sensor at which it peaks, and is scaled so that the totals agree.
    _, order = linear_sum_assignment(resistance / (resistance.max(axis=0) + 1e-30), maximize=True)
    scales = np.linalg.lstsq(power_w[order].T, total_w[kept])[0]
    scaled: Floats = resistance[:, order] / scales
    return scaled


def factorise(product: Floats, left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """Non-negative factors by alternating projected gradients with momentum (Xu and Yin, 2013)."""
    size = np.linalg.norm(product)
    left, right = (factor * np.sqrt(size) / np.linalg.norm(factor) for factor in (left, right))
    ahead = factors = [left, right]
    curvatures = np.ones(2)
    cost, momentum, stalls = size**2 / 2, 1.0, 0
    for _ in range(_MOST_ITERATIONS):
        left, left_curvature = _descend(ahead[0], right, product)
        turned, right_curvature = _descend(ahead[1].T, left.T, product.T)
        right = turned.T
        new_cost = ((product - left @ right) ** 2).sum() / 2
        stalls = stalls + 1 if abs(new_cost - cost) < _TOLERANCE * (cost + 1) else 0
        if stalls == 3 or np.sqrt(2 * new_cost) < _TOLERANCE * size:
            break
        curvatures, earlier = np.array([left_curvature, right_curvature]), curvatures
        if new_cost >= cost:  # overshot: try again from the last good factors, without momentum
            ahead, right = factors, factors[1]
            continue
        next_momentum = (1 + np.sqrt(1 + 4 * momentum**2)) / 2
        leads = np.minimum((momentum - 1) / next_momentum, np.sqrt(earlier / curvatures))
        ahead = [
            new + lead * (new - old)
            for new, old, lead in zip((left, right), factors, leads, strict=True)
        ]
        factors, cost, momentum = [left, right], new_cost, next_momentum
    return left, right


def _descend(factor: Floats, other: Floats, product: Floats) -> tuple[Floats, float]:
    gram = other @ other.T
    curvature = float(np.linalg.norm(gram, 2))
    return np.maximum(factor - (factor @ gram - product @ other.T) / curvature, 0), curvature


def identity_start(rise_k: Floats, total_w: Floats) -> tuple[Floats, Floats, Bools]:
    """BPI: no coupling, and equal shares."""
    cores = len(rise_k)
    return np.eye(cores), np.tile(total_w / cores, (cores, 1)), np.ones(len(total_w), np.bool_)


def hottest_core_start(rise_k: Floats, total_w: Floats) -> tuple[Floats, Floats, Bools]:
    """BPISS: a core's column is the mean state in which it is hottest; shares follow the rises."""
    shares = rise_k / rise_k.sum(axis=0)
    # A core that is never the hottest takes the state in which it comes nearest.
    is_stressed = (rise_k == rise_k.max(axis=0)) | (shares == shares.max(axis=1, keepdims=True))
    resistance = rise_k @ is_stressed.T / is_stressed.sum(axis=1)
    return resistance, shares * total_w, np.ones(len(total_w), np.bool_)


def cluster_start(
    rise_k: Floats, total_w: Floats, *, solve_powers: bool = False
) -> tuple[Floats, Floats, Bools]:
    """DBSCAN: columns are the centres of dense clusters of rise per watt; outliers are dropped.

    The paper starts the powers at the rises themselves; `solve_powers` starts them at `R⁻¹ T`.
    """
    from sklearn.cluster import DBSCAN

    points, cores = (rise_k / total_w).T, len(rise_k)
    neighbours = cores + 1
    labels = DBSCAN(eps=elbow_radius(points, neighbours), min_samples=neighbours).fit_predict(
        points
    )
    kept = labels >= 0
    centres = np.array([points[labels == label].mean(axis=0) for label in range(labels.max() + 1)])
    columns = []
    for core in range(cores):
        own = centres[centres.argmax(axis=1) == core]
        pool, count = (own, 1) if len(own) and len(centres) > 1 else (points[kept], neighbours)
        columns.append(pool[np.argsort(pool[:, core] / pool.sum(axis=1))[-count:]].mean(axis=0))
    resistance, power_w = np.column_stack(columns), rise_k[:, kept]
    if solve_powers:
        power_w = np.maximum(np.linalg.lstsq(resistance, power_w)[0], 0)
    return resistance, power_w, kept


def elbow_radius(points: Floats, neighbours: int) -> float:
    """Where the sorted distances to the k-th nearest point sag most below their chord."""
    from scipy.spatial import KDTree

    distances = np.sort(KDTree(points).query(points, [neighbours])[0][:, 0])
    chord = np.linspace(distances[0], distances[-1], len(distances))
    return float(distances[np.argmax(chord - distances)]) * (1 + 1e-9) + 1e-12


STARTS: dict[str, Start] = {
    "bpi": identity_start,
    "bpiss": hottest_core_start,
    "dbscan": cluster_start,
    "dbscan-solved": partial(cluster_start, solve_powers=True),
}
