"""The classes that quantise the paper's state: k-means for IPC, DBSCAN for the other two."""

from typing import NamedTuple

import numpy as np

from cosim.arrays import Floats

IPC_CLASSES, UTILISATION_CLASSES, ACCESS_CLASSES = 2, 7, 5

_SAMPLES = 600
_RADII = np.geomspace(0.2, 0.002, 15)  # tried in turn, as shares of the values' range


class Classes(NamedTuple):
    """Rising boundaries. A value's class is the number of them that it exceeds."""

    ipc: Floats
    utilisation: Floats
    accesses_per_s: Floats  # of one bank


def fit_classes(ipc: Floats, utilisation: Floats, accesses_per_s: Floats) -> Classes:
    """Cluster samples of each quantity; accesses span decades, so by their logarithm."""
    log_accesses = _by_density(_thinned(np.log1p(accesses_per_s * 1e-3)), ACCESS_CLASSES)
    return Classes(
        _by_means(_thinned(ipc), IPC_CLASSES),
        _by_density(_thinned(utilisation), UTILISATION_CLASSES),
        np.expm1(log_accesses) * 1e3,
    )


def _thinned(values: Floats) -> Floats:
    """A sorted column with the same distribution."""
    return np.quantile(values, np.linspace(0, 1, _SAMPLES), method="nearest")[:, None].astype(float)


def _by_means(values: Floats, count: int) -> Floats:
    from sklearn.cluster import KMeans

    centres = np.unique(values)
    if len(centres) > count:
        centres = np.sort(
            KMeans(count, n_init=3, random_state=0).fit(values).cluster_centers_[:, 0]
        )
    # With too few distinct values, the highest classes stay empty.
    between = (centres[:-1] + centres[1:]) / 2
    return np.pad(between, (0, count - len(centres)), constant_values=np.inf)


def _by_density(values: Floats, count: int) -> Floats:
    """Split between the largest clusters, at the widest radius that finds enough of them."""
    from sklearn.cluster import DBSCAN

    for radius in _RADII * max(float(np.ptp(values)), 1e-9):
        labels = DBSCAN(radius, min_samples=len(values) // 100).fit_predict(values)
        if labels.max() + 1 >= count:
            largest = np.argsort(np.bincount(labels[labels >= 0]), stable=True)[-count:]
            ends = np.sort([values[labels == label][[0, -1], 0] for label in largest], axis=0)
            return np.asarray((ends[:-1, 1] + ends[1:, 0]) / 2)
    return _by_means(values, count)
