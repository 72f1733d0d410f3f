"""Removing from inferred powers the echoes of earlier ones, which wrong dynamics leave behind.

Refitting the model to the powers and the powers to the model also removes them, but takes
hundreds of rounds when the chip is slower than the plateaus. This is the Gauss-Newton short cut.
"""

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.bpi.bins import Bins

_EXPECTED_ECHO = 0.03  # watts inferred for each earlier watt; sets the damping


def echoes_w(
    bins: Bins, inferred_w: Floats, power_w: Floats, idle: Bools, time_constants: Floats
) -> Floats:
    """The echo in each plateau's mean, given the powers inferred for each bin.

    It is the filter of `power_w` that best explains why an inferred power varies along a plateau
    and is not zero in an idle one. Over the cores, echoes add up to nothing.
    """
    plateaus, cores = power_w.shape
    states = bins.filtered(power_w, time_constants).reshape(len(bins.counts), -1)
    table = np.column_stack([states, np.ones(len(states)), inferred_w])
    size = table.shape[1] - cores

    present, firsts = np.unique(bins.plateau, return_index=True)
    rows = np.add.reduceat(bins.counts, firsts)
    means = np.zeros((plateaus, table.shape[1]))
    means[present] = np.add.reduceat(table * bins.counts[:, None], firsts) / rows[:, None]
    within = (table - means[bins.plateau]) * np.sqrt(bins.counts)[:, None]
    squares = (within[:, size:] ** 2).sum(axis=1)
    within /= np.sqrt(1 + (squares / (8 * np.quantile(squares, 0.9) + 1e-18)) ** 2)[:, None]
    levels = means[present] * np.sqrt(rows)[:, None]
    shared = within[:, :size].T @ within

    variance = np.mean(levels[:, size:][idle[present]] ** 2)
    damping = (variance / _EXPECTED_ECHO**2 + 1e-9 * (levels[:, 0] ** 2).sum()) * np.eye(size)
    covariances, free = np.empty((cores, size, size)), np.empty((cores, size))
    for core in range(cores):
        on_face = levels[idle[present, core]]
        known = on_face[:, :size]
        covariances[core] = np.linalg.inv(shared[:, :size] + known.T @ known + damping)
        free[core] = covariances[core] @ (
            shared[:, size + core] + known.T @ on_face[:, size + core]
        )
    price = np.linalg.solve(covariances.sum(axis=0), free.sum(axis=0))
    echo_w: Floats = means[:, :size] @ (free - covariances @ price).T
    return echo_w
