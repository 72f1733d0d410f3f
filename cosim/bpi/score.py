"""Estimates against true powers."""

from dataclasses import dataclass

import numpy as np

from cosim.arrays import Floats
from cosim.bpi.model import Estimate
from cosim.errors import InputError


@dataclass(frozen=True)
class Score:
    mean_error_w: float
    total_percent: float  # summed error over summed power
    peak_percent: float  # mean error over the largest power, as the original authors report it
    within_two_sigma_percent: float  # of the estimates in rows with any power


def score(estimate: Estimate, true_w: Floats) -> Score:
    """Rows without an estimate or a true power are left out."""
    error_w = np.abs(estimate.power_w - true_w)
    known = np.isfinite(error_w).all(axis=1)
    error_w, true_w, sigma_w = error_w[known], true_w[known], estimate.sigma_w[known]
    if not true_w.sum() > 0:
        raise InputError("there is no true power to compare with")
    return Score(
        float(error_w.mean()),
        float(100 * error_w.sum() / true_w.sum()),
        float(100 * error_w.mean() / true_w.max()),
        float(100 * (error_w <= 2 * sigma_w)[true_w.any(axis=1)].mean()),
    )
