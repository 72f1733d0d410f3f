"""A platform made ready to step: with its epoch length, thermal model and sensors."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from cosim.arrays import Floats
from cosim.epoch.power import PowerModel
from cosim.platform import Platform
from cosim.sensors import IDEAL, Sensors
from cosim.thermal.epoch_model import EpochModel
from cosim.units import ZERO_C_K
from cosim_adapters.cache import cached_epoch_model


@dataclass(frozen=True, eq=False)
class Chip:
    platform: Platform
    epoch_s: float
    match: str | None
    stack_model: EpochModel  # over all sources of the stacks, in their own order
    sensors: Sensors = IDEAL

    @cached_property
    def thermal(self) -> EpochModel:
        """The model over `platform.blocks`."""
        model, order = self.stack_model, self.platform.source_indices
        return replace(
            model,
            input_gain=model.input_gain[order],
            output_gain=model.output_gain[:, order],
            steady_state=model.steady_state[order],
        )

    @cached_property
    def power(self) -> PowerModel:
        return PowerModel.of(self.platform, self.match)

    @property
    def ambient_c(self) -> float:
        return self.thermal.ambient_k - ZERO_C_K

    @cached_property
    def resistance_k_w(self) -> Floats:
        """The steady rise of each block (column) per watt in each block (row)."""
        return self.thermal.steady_state @ self.thermal.output_gain


@lru_cache(maxsize=8)
def build_chip(
    platform: Platform,
    epoch_s: float = 1e-3,
    match: str | None = None,
    tolerance_k: float = 0.01,
    sensors: Sensors = IDEAL,
) -> Chip:
    model = cached_epoch_model(platform.stacks, epoch_s, match, tolerance_k)
    return Chip(platform, epoch_s, match, model, sensors)
