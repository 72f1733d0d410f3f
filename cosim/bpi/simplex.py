"""Unmixing powers by the rows in which cores idle.

Temperatures and totals fix the powers only up to a mixing that keeps their sum. But no power is
negative, so the plateaus fill a cone (cut at one total, a simplex), and those in which a core
idles lie on one of its faces. Finding the faces undoes the mixing.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import linear_sum_assignment, minimize

from cosim.arrays import Bools, Floats

_OUTSIDE_SHARE = 0.04  # of the points may lie beyond a face of the first, rough cone
_APEX_BLUR = 0.3  # keeps the likelihood of points at the apex finite
_MOST_POINTS = 4000


@dataclass(frozen=True)
class Faces:
    """The unmixed powers are `points @ unmixing + shift_w`."""

    unmixing: Floats
    shift_w: Floats
    power_w: Floats  # points × cores
    idle: Bools
    thickness_w: Floats  # the scatter of each core's idle points
    typical_w: Floats


def rough_faces(points_w: Floats, weights: Floats, least_total_w: float) -> Faces:
    """The faces of the tightest cone, each moved inwards to where its points crowd."""
    unmixing, shift_w = _enclose(points_w, weights, least_total_w)
    lifted = np.column_stack([points_w, np.ones(len(points_w))])
    for _ in range(3):
        affine = np.vstack([unmixing, shift_w])
        faces = _sorted(lifted, weights, affine, np.full(len(shift_w), np.inf))
        near = faces.idle * weights[:, None] + 1e-30
        shift_w = shift_w - np.quantile(
            faces.power_w, 0.5, axis=0, weights=near, method="inverted_cdf"
        )
    return _sorted(lifted, weights, np.vstack([unmixing, shift_w]), 0.08 * faces.typical_w)


def _enclose(points_w: Floats, weights: Floats, least_total_w: float) -> tuple[Floats, Floats]:
    """The unmixing and shift of the tightest cone that holds nearly all the points.

    It maximises their likelihood if every split of a total were as likely as any other,
    `log det Q − (n − 1) log(total above the apex)`, less a penalty on negative powers. The apex
    lies between `least_total_w` and the lowest total.
    """
    stride = -(-len(points_w) // _MOST_POINTS)
    points_w, weights = points_w[::stride], weights[::stride] / weights[::stride].sum()
    cores, centre_w = points_w.shape[1], weights @ points_w
    variances, axes = np.linalg.eigh(np.cov(points_w.T, aweights=weights))
    whitening = axes / np.sqrt(variances.clip(1e-9 * variances[-1])) @ axes.T
    white = (points_w - centre_w) @ whitening
    # The unit of power is the mean core's with the apex at its lowest, so `level` is at most 1.
    totals_w = points_w.sum(axis=1)
    scale_w = (centre_w.sum() - min(least_total_w, totals_w.min())) / cores
    surplus = (totals_w - centre_w.sum()) / (cores * scale_w)
    row_sums = np.linalg.solve(whitening, np.ones(cores)) / scale_w

    def unpack(unknowns: Floats) -> tuple[Floats, Floats]:
        """Powers over `level`. Each row's sum is fixed, so that the total is kept."""
        free, level = unknowns[:-1].reshape(cores + 1, cores), unknowns[-1]
        sums = np.append(row_sums / level, cores)
        affine = free + (sums - free.sum(axis=1))[:, None] / cores
        return affine[:-1], affine[-1]

    def cost(unknowns: Floats, softness: float) -> tuple[float, Floats]:
        (unmixing, means), level = unpack(unknowns), unknowns[-1]
        outside = -(white @ unmixing + means) / softness
        # A smooth ramp, so that stray points pull no harder than near ones.
        root = np.sqrt(outside**2 + 1)
        heights = 1 + _APEX_BLUR + surplus / level
        value = softness * (weights @ (outside + root)).sum() / (2 * _OUTSIDE_SHARE)
        value += (cores - 1) * weights @ np.log(heights) - np.log(level)
        value -= np.linalg.slogdet(unmixing)[1]
        pull = weights[:, None] * (1 + outside / root) / (2 * _OUTSIDE_SHARE)
        slope = np.vstack([-white.T @ pull - np.linalg.pinv(unmixing).T, -pull.sum(axis=0)])
        by_sum = slope.mean(axis=1)
        by_level = by_sum[:-1] @ row_sums + (cores - 1) * weights @ (surplus / heights) + level
        return float(value), np.append(slope - by_sum[:, None], -by_level / level**2)

    levels = min(-surplus.min(), 1.0), 1.0
    # Start from a cone about the mixed powers' own axes.
    own_axes = np.linalg.inv(whitening) / (points_w.std(axis=0) + 1e-30)
    unknowns = np.concatenate([own_axes.ravel(), np.ones(cores), [np.mean(levels)]])
    bounds = [(None, None)] * (len(unknowns) - 1) + [levels]
    for softness in (0.2, 0.05, 0.015):
        unknowns = minimize(
            cost,
            unknowns,
            (softness,),
            "L-BFGS-B",
            True,
            bounds=bounds,
            options={"maxiter": 150, "ftol": 1e-7},
        ).x
    unmixing, means = unpack(unknowns)
    scale_w *= unknowns[-1]
    unmixing = scale_w * whitening @ unmixing
    # Each source belongs to the sensor that it heats most.
    heating = np.linalg.pinv(unmixing)
    _, order = linear_sum_assignment(
        (heating / heating.std(axis=1, keepdims=True)).T, maximize=True
    )
    return unmixing[:, order], (scale_w * means - centre_w @ unmixing)[order]


def fit_faces(points_w: Floats, weights: Floats, unmixing: Floats, shift_w: Floats) -> Faces:
    """From a rough cone, fit each face to the points on it, until these no longer change."""
    cores = points_w.shape[1]
    lifted = np.column_stack([points_w, np.ones(len(points_w))])
    affine = np.vstack([unmixing, shift_w])
    faces = _sorted(lifted, weights, affine, 0.1 * _typical_w(lifted @ affine, weights))
    faces = replace(faces, thickness_w=0.1 * faces.typical_w)
    for _ in range(30):
        misses = faces.power_w * np.sqrt(weights)[:, None] / (3 * faces.thickness_w)
        trust = weights[:, None] / (1 + misses**2 * misses**2)
        design = np.column_stack([faces.power_w / faces.typical_w, lifted[:, -1]])
        planes = np.column_stack(
            [
                _plane(design[idle], trust[idle, core], core)
                for core, idle in enumerate(faces.idle.T)
            ]
        )
        affine = affine / faces.typical_w @ planes[:-1]
        affine[-1] += planes[-1]
        affine *= np.linalg.solve(affine[:-1], np.ones(cores))  # to add up to the total again
        faces, before = _sorted(lifted, weights, affine, faces.thickness_w), faces
        if (np.abs(faces.power_w - before.power_w).mean(axis=0) < 0.05 * faces.thickness_w).all():
            break
    return faces


def faces_as_they_are(power_w: Floats, weights: Floats) -> Faces:
    """The faces of powers that need no more unmixing."""
    lifted = np.column_stack([power_w, np.ones(len(power_w))])
    thickness_w = 0.1 * _typical_w(power_w, weights)
    for _ in range(5):
        faces = _sorted(lifted, weights, np.eye(lifted.shape[1])[:, :-1], thickness_w)
        thickness_w = faces.thickness_w
    return faces


def _sorted(lifted: Floats, weights: Floats, affine: Floats, thickness_w: Floats) -> Faces:
    """Tell idle from running by the faces' last thickness, and measure that anew."""
    power_w, precision = lifted @ affine, np.sqrt(weights)[:, None]
    cores, typical_w = power_w.shape[1], _typical_w(power_w, weights)
    idle = power_w < np.clip(3 * thickness_w / precision, 0.02 * typical_w, 0.35 * typical_w)
    on_face = idle & ~idle.all(axis=1, keepdims=True) & (precision > 0.3)
    thickness_w = 1e-4 * typical_w
    for core, misses_w in enumerate((np.abs(power_w) * precision).T):
        # A plane bends towards some of its points, which therefore say nothing of the scatter.
        if (spare_w := np.sort(misses_w[on_face[:, core]])[(cores - 1) // 2 :]).size:
            thickness_w[core] = max(thickness_w[core], 1.4826 * spare_w[len(spare_w) // 2])
    return Faces(affine[:-1], affine[-1], power_w, idle, thickness_w, typical_w)


def _typical_w(power_w: Floats, weights: Floats) -> Floats:
    """The power at which each core spends its energy: idle points do not count."""
    size_w = np.abs(power_w)
    typical_w: Floats = weights @ size_w**2 / (weights @ size_w + 1e-30) + 1e-12
    return typical_w


def _plane(design: Floats, trust: Floats, core: int) -> Floats:
    """Coefficients that make the rows of `design` zero, with 1 on the `core`'s own column."""
    gram = design.T @ (design * trust[:, None])
    gram += (1e-8 * np.trace(gram) / len(gram) + 1e-12) * np.eye(len(gram))
    plane = np.zeros(len(gram))
    others = np.arange(len(gram)) != core
    plane[others] = -np.linalg.solve(gram[np.ix_(others, others)], gram[others, core])
    plane[core] = 1
    return plane
