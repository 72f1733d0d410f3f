"""The identified thermal model."""

from dataclasses import dataclass
from typing import ClassVar, NamedTuple

import numpy as np

from cosim.arrays import Floats
from cosim.bpi.noise import Noise


class Estimate(NamedTuple):
    """Each core's power, and one standard deviation of its error. Powers add up to the total."""

    power_w: Floats
    sigma_w: Floats


@dataclass(frozen=True, eq=False)
class Model:
    """A linear model with one source under each sensor, and poles that all of them share.

    With `d` the active power, which is what each core draws beyond idling:

        x[m] ← poles[m] x[m] + (1 − poles[m]) d
        T = offset_c + Σ gains_k_per_w[m] x[m]
        power = d + idle_w + leakage_w_per_k (T − offset_c)

    The gains already hold the feedback through leakage.
    """

    method: ClassVar[str] = "simplex"
    sensors: tuple[str, ...]
    step_s: float
    time_constants_s: Floats  # the first is 0: the part of the response that is over in one step
    gains_k_per_w: Floats  # poles × sensors × sources
    offset_c: Floats  # where the sensors settle when every core idles
    idle_w: Floats
    leakage_w_per_k: float
    ambient_c: float
    delay_rows: int  # by how many rows the temperatures trail the total
    noise: Noise
    typical_w: Floats  # each core's mean active power while it ran
    idle_spread_w: float  # how much an idle core's power varies
    idle_error_w: Floats  # standard deviations of the model's own error: in each idle power ...
    error_share: Floats  # ... and in each active power, as a share of their total

    @property
    def poles(self) -> Floats:
        return self.poles_at(self.step_s)

    @property
    def resistance_k_per_w(self) -> Floats:
        """The steady rise of each sensor (row) for each core's active watt (column)."""
        resistance: Floats = self.gains_k_per_w.sum(axis=0)
        return resistance

    def poles_at(self, step_s: float) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(np.exp(-step_s / self.time_constants_s))

    def step_response_k_per_w(self, time_s: float) -> Floats:
        """The rise of each sensor, `time_s` after each core's power rose by one watt."""
        return np.tensordot(1 - self.poles_at(time_s), self.gains_k_per_w, axes=1)

    def state_space(self, step_s: float | None = None) -> tuple[Floats, Floats, Floats]:
        """`a`, `B` and `C` of `x ← a∘x + B d`, `T = offset_c + C x`."""
        poles, cores = self.poles_at(step_s or self.step_s), len(self.sensors)
        inputs = np.kron(1 - poles[:, None], np.eye(cores))
        return np.repeat(poles, cores), inputs, np.hstack(list(self.gains_k_per_w))
