"""The published methods' model, and their estimate of power from one row and the one before."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from cosim.arrays import Floats, Ints
from cosim.bpi.log import Log
from cosim.bpi.model import Estimate
from cosim.bpi.projection import project


@dataclass(frozen=True, eq=False)
class FirstOrderModel:
    """`T[k] = decay T[k−1] + (I − decay) R p[k]`, with `T` above `offset_c` and `p` above idle."""

    method: str
    sensors: tuple[str, ...]
    step_s: float
    decay: Floats
    resistance_k_per_w: Floats
    offset_c: Floats
    idle_w: Floats
    ambient_c: float
    delay_rows: int
    error_share: Floats  # each core's standard deviation from `simplex`, over the active total

    def estimate_rows(self, before_c: Floats, temperature_c: Floats, total_w: Floats) -> Estimate:
        """A row with a NaN `before_c` is taken as steady; one with a NaN of its own gives NaN."""
        rise_k, before_k = temperature_c - self.offset_c, before_c - self.offset_c
        before_k = np.where(np.isnan(before_k).any(axis=1, keepdims=True), rise_k, before_k)
        direct = self.resistance_k_per_w - self.decay @ self.resistance_k_per_w
        target_w = (rise_k - before_k @ self.decay.T) @ np.linalg.pinv(direct).T
        active_w = (total_w - self.idle_w.sum()).clip(0) + 0 * rise_k.sum(axis=1)
        metric = direct.T @ direct
        metric += 1e-12 * np.trace(metric) * np.eye(len(metric))
        power_w = project(metric, target_w, active_w, np.zeros_like(target_w))
        resting = np.minimum(total_w.clip(0) / (self.idle_w.sum() + 1e-30), 1) + 0 * active_w
        return Estimate(
            power_w + np.outer(resting, self.idle_w), np.outer(active_w, self.error_share)
        )

    def estimate_log(self, log: Log) -> Estimate:
        log = log.aligned(self.delay_rows)
        follows = (log.steps == 1) & (np.arange(len(log)) > 0)
        before_c = np.where(follows[:, None], np.roll(log.temperature_c, 1, axis=0), np.nan)
        return self.estimate_rows(before_c, log.temperature_c, log.total_w)

    def stream(self, temperature_c: Floats, total_w: Floats, steps: Ints) -> Callable[[], Estimate]:
        """A function that estimates whatever single row is in the arrays when it is called."""
        before_c = np.full_like(temperature_c, np.nan)

        def step() -> Estimate:
            known_c = np.where(steps[0] == 1, before_c, np.nan)
            before_c[:] = temperature_c
            return self.estimate_rows(known_c, temperature_c, total_w)

        return step
