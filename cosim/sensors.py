"""Temperature sensors as real chips have them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import numpy as np

from cosim.arrays import Bools, Floats, Ints
from cosim.errors import SettingError
from cosim.platform import Platform

MAX_DELAY_EPOCHS = 1000


@dataclass(frozen=True)
class Sensors:
    """What managers read in place of the true temperatures. The defaults are ideal."""

    noise_k: float = 0.0  # the standard deviation of independent Gaussian noise
    step_k: float = 0.0  # readings are rounded to multiples of this
    delay_epochs: int = 0
    blocks: str = "*"  # patterns of the blocks that have one, joined by |, such as C_*|B_?

    def __post_init__(self) -> None:
        if not all(0 <= value < math.inf for value in (self.noise_k, self.step_k)):
            raise SettingError("the sensors' noise_k and step_k must be 0 or more")
        if not 0 <= self.delay_epochs <= MAX_DELAY_EPOCHS:
            raise SettingError(f"the sensors' delay_epochs must be from 0 to {MAX_DELAY_EPOCHS}")

    @property
    def variance_k2(self) -> float:
        return self.noise_k**2 + self.step_k**2 / 12

    def placed(self, platform: Platform) -> Bools:
        """Which of the platform's blocks have a sensor."""
        names = [name.lower() for name in platform.blocks]
        placed = np.zeros(len(names), np.bool_)
        for pattern in self.blocks.split("|"):
            matches = [fnmatchcase(name, pattern.strip().lower()) for name in names]
            if not any(matches):
                raise SettingError(f"no block of {platform.name} matches '{pattern}' for a sensor")
            placed |= matches
        return placed


IDEAL = Sensors()


class Readings:
    """The sensors of a batch of runs. A block without one shows the nearest one's reading."""

    def __init__(self, sensors: Sensors, platform: Platform, true_c: Floats) -> None:
        placed = sensors.placed(platform)
        self.shown_c = np.zeros_like(true_c)
        self._sensors, self._true_c = sensors, true_c
        self._placed, self._nearest = np.flatnonzero(placed), _nearest(platform, placed)
        self._pipeline_c = np.zeros((sensors.delay_epochs + 1, len(true_c), placed.sum()))
        self._turn = 0
        self._generators: dict[int, np.random.Generator] = {}

    def restart(self, runs: Ints, seeds: Sequence[int]) -> None:
        for run, seed in zip(runs, seeds, strict=True):
            # A stream of its own, apart from the arrivals and the manager of the same seed.
            self._generators[run] = np.random.default_rng([seed, *b"sensors"])
        self._pipeline_c[:, runs] = self._true_c[runs][:, self._placed]
        self._show(runs)

    def update(self) -> None:
        self._pipeline_c[self._turn] = self._true_c[:, self._placed]
        self._turn = (self._turn + 1) % len(self._pipeline_c)
        self._show(np.arange(len(self._true_c)))

    def _show(self, runs: Ints) -> None:
        sensors, read_c = self._sensors, self._pipeline_c[self._turn, runs]
        if sensors.noise_k:
            for row_c, run in zip(read_c, runs, strict=True):
                row_c += self._generators[run].normal(0, sensors.noise_k, len(row_c))
        if sensors.step_k:
            read_c = np.rint(read_c / sensors.step_k) * sensors.step_k
        self.shown_c[runs] = read_c[:, self._nearest]


def _nearest(platform: Platform, placed: Bools) -> Ints:
    """For each block, the number of the sensor closest to its centre, in its stack if it can be."""
    centres_m = []
    for number, stack in enumerate(platform.stacks):
        heights_m = np.cumsum([layer.thickness_m for layer in stack.layers])
        centres_m += [
            (block.left_m + block.width_m / 2, block.bottom_m + block.height_m / 2, z_m, number)
            for layer, z_m in zip(stack.layers, heights_m, strict=True)
            if layer.dissipates
            for block in layer.blocks
        ]
    centres = np.array(centres_m)[platform.source_indices]
    return np.asarray(np.linalg.norm(centres[:, None] - centres[placed], axis=2).argmin(axis=1))
