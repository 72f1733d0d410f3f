"""`horizon` on a chip that reports only temperatures and its total power."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from cosim.bpi.model import Model
from cosim.bpi.streaming import Estimator
from cosim.errors import SettingError
from cosim.managers.api import Manager, Observation, Setup
from cosim.managers.binding import Bound
from cosim.thermal.epoch_model import EpochModel
from cosim.units import ZERO_C_K


class Blind(Bound):
    """Shows `manager` an identified model and estimated powers in place of the true ones.

    The model's sensors are the cores, in order, and the meter is on the cores' supply.
    """

    def __init__(self, manager: Manager, identified: Model) -> None:
        self.manager, self.identified, self.decision_us = manager, identified, manager.decision_us

    def start(self, setup: Setup) -> None:
        platform, identified = setup.platform, self.identified
        cores = platform.cores.count
        if platform.cores.parts > 1 or len(identified.sensors) != cores:
            raise SettingError(f"the model must have a sensor on each of {cores} one-block cores")
        if not math.isclose(identified.step_s, setup.epoch_s, rel_tol=0.01):
            raise SettingError(
                f"the model saw a row every {identified.step_s:g} s;"
                f" fit it to a log with a row every {setup.epoch_s:g} s"
            )
        # The model knows nothing of other blocks, so the manager is shown the cores alone.
        memory = replace(platform.memory, blocks=(), grid=(0, 0, 0))
        uncore = replace(platform.uncore, blocks=())
        self.manager.decision_us = self.decision_us
        self.manager.start(
            replace(
                setup,
                platform=replace(platform, memory=memory, uncore=uncore, fixed=()),
                thermal=_epoch_model(identified, setup.epoch_s),
                missing_knobs=setup.missing_knobs | {"low_power": "the model has no banks"},
            )
        )
        super().start(setup)

    def bound_to(self, seen: Observation) -> Callable[[], object]:
        power_w = np.zeros(seen.core_power_w.shape, np.float32)
        estimators = [Estimator(self.identified) for _ in power_w]
        shown = replace(
            seen,
            power_w=power_w,
            core_power_w=power_w,
            temperature_c=seen.temperature_c[:, : len(self.identified.sensors)],
            low_power=seen.low_power[:, :0],
            bank_accesses=seen.bank_accesses[:, :0],
        )

        def update() -> None:
            for run, estimator in enumerate(estimators):
                if seen.epoch[run, 0] > 0:
                    metered_w = float(seen.core_power_w[run].sum())
                    power_w[run] = estimator.update(seen.core_temperature_c[run], metered_w).power_w
            self._decision = self.manager.decide(shown)

        return update


def _epoch_model(identified: Model, epoch_s: float) -> EpochModel:
    decay, inputs, outputs = identified.state_space(epoch_s)
    idle_rise_k = identified.resistance_k_per_w @ identified.idle_w
    ambient_k = float(np.mean(identified.offset_c - idle_rise_k)) + ZERO_C_K
    return EpochModel(
        decay, inputs.T, outputs.T, inputs.T / (1 - decay), ambient_k, np.nan, epoch_s
    )
