"""Estimating samples as they arrive."""

from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from cosim.arrays import Floats
from cosim.bpi.estimator import stream
from cosim.bpi.first_order import FirstOrderModel
from cosim.bpi.model import Estimate, Model
from cosim.errors import InputError


class Estimator:
    """Estimates each sample from it and the earlier ones alone.

    Where the model's temperatures trail the total (`delay_rows`), the estimates trail with them.
    """

    def __init__(self, model: Model | FirstOrderModel) -> None:
        self._step_s = model.step_s
        self._temperature_c, self._total_w = np.zeros((1, len(model.sensors))), np.zeros(1)
        self._steps = np.ones(1, np.int64)
        self._totals_w: deque[float] = deque(maxlen=max(model.delay_rows, 0) + 1)
        self._temperatures_c: deque[Floats] = deque(maxlen=max(-model.delay_rows, 0) + 1)
        if isinstance(model, Model):
            self._step = stream(model, self._temperature_c, self._total_w, self._steps)
        else:
            self._step = model.stream(self._temperature_c, self._total_w, self._steps)

    def update(
        self, temperature_c: ArrayLike, total_w: float, elapsed_s: float | None = None
    ) -> Estimate:
        """Take one sample. Pass NaN for a missing reading, and `elapsed_s` after a gap."""
        temperature_c = np.array(temperature_c, np.float64)
        if temperature_c.shape != self._temperature_c.shape[1:]:
            raise InputError(f"expected {self._temperature_c.size} temperatures, one per sensor")
        self._temperatures_c.append(temperature_c)
        self._totals_w.append(total_w)
        self._temperature_c[0], self._total_w[0] = self._temperatures_c[0], self._totals_w[0]
        self._steps[0] = 1 if elapsed_s is None else max(round(elapsed_s / self._step_s), 1)
        power_w, sigma_w = self._step()
        return Estimate(power_w[0].copy(), sigma_w[0].copy())
