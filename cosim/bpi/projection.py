"""The nearest powers that are possible: none below zero, and adding up to the total."""

import numpy as np

from cosim.arrays import Bools, Floats
from cosim.jit import kernel, tight_kernel


@kernel
def project(metric: Floats, target_w: Floats, total_w: Floats, least_w: Floats) -> Floats:
    """For each row, minimise `(p − target)ᵀ metric (p − target)` with `p ≥ 0`, `Σ p = total`.

    A core that would get less than its `least_w` is taken to be idle.
    """
    rows, cores = target_w.shape
    power_w = np.zeros((rows, cores))
    pull, work = np.empty(cores), np.empty((cores, cores + 2))
    running = np.empty(cores, np.bool_)
    for row in range(rows):
        if not total_w[row] > 0:
            continue
        power = power_w[row]
        hottest = 0
        for i in range(cores):
            pull[i] = 0.0
            for j in range(cores):
                pull[i] += metric[i, j] * target_w[row, j]
            running[i] = target_w[row, i] > least_w[row, i]
            if target_w[row, i] > target_w[row, hottest]:
                hottest = i
        running[hottest] = True
        # An active-set method that starts from a good guess, and seldom needs a second pass.
        for attempt in range(10 * cores):
            price = _solve_running(metric, pull, total_w[row], running, work, power)
            change, worst = -1, -1e-12 * total_w[row]
            for i in range(cores):
                if running[i] and power[i] < worst:
                    change, worst = i, power[i]
            if change < 0 and attempt < 8 * cores:
                for i in range(cores):
                    if not running[i]:
                        slope = -pull[i] - price
                        for j in range(cores):
                            slope += metric[i, j] * power[j]
                        if slope / metric[i, i] + least_w[row, i] < worst:
                            change, worst = i, slope / metric[i, i] + least_w[row, i]
            if change < 0:
                break
            running[change] = not running[change]
        for i in range(cores):
            power[i] = max(power[i], 0.0)
    return power_w


@tight_kernel
def _solve_running(
    metric: Floats, pull: Floats, total_w: float, running: Bools, work: Floats, power_w: Floats
) -> float:
    """The best powers of the running cores, of any sign. Returns the total's multiplier."""
    size = 0
    for i in range(len(pull)):
        if running[i]:
            work[size, 0], work[size, 1] = pull[i], 1.0
            column = 2
            for j in range(len(pull)):
                if running[j]:
                    work[size, column] = metric[i, j]
                    column += 1
            size += 1
    # Elimination from the last column back; the metric is positive definite, so no pivoting.
    for i in range(size - 1, 0, -1):
        for j in range(i):
            factor = work[j, i + 2] / work[i, i + 2]
            for column in range(i + 2):
                work[j, column] -= factor * work[i, column]
    free_w = per_price_w = 0.0
    for i in range(size):
        for j in range(i):
            work[i, 0] -= work[i, j + 2] * work[j, 0]
            work[i, 1] -= work[i, j + 2] * work[j, 1]
        work[i, 0] /= work[i, i + 2]
        work[i, 1] /= work[i, i + 2]
        free_w += work[i, 0]
        per_price_w += work[i, 1]
    price = (total_w - free_w) / per_price_w
    size = 0
    for i in range(len(pull)):
        power_w[i] = work[size, 0] + price * work[size, 1] if running[i] else 0.0
        size += running[i]
    return price
